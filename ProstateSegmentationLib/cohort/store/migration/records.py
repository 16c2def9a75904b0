"""Read the records, drafts and listings of earlier releases. Nothing here imports an imaging package."""

import json
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from ....errors import InputError
from ....structures import GLAND as GLAND_STRUCTURE
from ....structures import ZONES as ZONE_STRUCTURES
from ...inputs.case import Case
from ...inputs.digests import digest_of, image_digests
from ...layout import GLAND, JSON_REPORT, RECORD, REGION, SCAN, ZONES
from ..records import Draft, Record, revision_of
from ..rows import Row, blank_row

#: Release 0.3.0 kept the rest of a result here.
STATE = ".result.json"
#: Finds what a killed run of release 0.2.0 left.
SCRATCH_FOLDERS = ".partial-" + "[0-9a-f]" * 32
#: Those that release 0.3.0 recorded with a case, but kept in the data set.
_DATASET_FILES = (SCAN, "label.nii.gz")
_MOST_FRAMES = 16


def read_json(path: Path) -> dict[str, Any]:
    """One of the files in which an earlier release kept a result."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path} is missing or damaged; restore it.") from error


def is_of_0_2(record: Record) -> bool:
    """Whether release 0.2.0 wrote a record. It had only the files, the row and one key."""
    return bool(record.original and record.original.get("key"))


def upgraded_record(old: dict[str, Any], folder: Path) -> Record:
    """The record that release 0.2.0 or 0.3.0 wrote in a case's folder, in the present form."""
    stamp, files = revision_of(old["files"]), old["files"]
    row = blank_row(review="automatic", automatic_volume_ml=old["row"]["volume_ml"]) | old["row"]
    row |= {"stamp": stamp, "revision": old.get("follows") or stamp, "has_scan": SCAN in files}
    if row["review"] == "automatic":
        row["automatic_dice"] = row["dice"]
    has_regions = any(file.startswith(REGION) for file in files)
    row |= _structures(folder, files, has_regions)
    alike = {key: old[key] for key in ("settings", "version", "typed_psa", "labels", "exports", "scene") if key in old}
    return Record(
        row,
        {file: digest for file, digest in files.items() if file not in _DATASET_FILES},
        input_digest=old.get("scan", ""),
        first_file=old.get("first_file") or scan_place(row),
        is_reviewed=row["review"] != "automatic" or has_regions or bool(old.get("follows")),
        reference=old.get("reference"),
        reference_digest=old.get("reference_digest", ""),
        original=old,
        **alike,
    )


def _structures(folder: Path, files: dict[str, str], has_regions: bool) -> Row:
    masks = [(GLAND_STRUCTURE.name, GLAND, 1)]
    masks += [(zone.name, ZONES, zone.label) for zone in ZONE_STRUCTURES if ZONES in files]
    lesions = []
    if has_regions:
        with suppress(InputError):
            lesions = read_json(folder / JSON_REPORT)["lesions"]
            names = {one["structure"]["name"]: file for file, one in read_json(folder / STATE)["regions"].items()}
            masks += [(lesion["name"], names[lesion["name"]], 1) for lesion in lesions]
    structures = [{"name": name, "file": file, "label": label, "has_adc": False} for name, file, label in masks]
    return {"lesions": lesions, "lesion_count": len(lesions), "structures": structures}


def upgraded_draft(path: Path, old: dict[str, Any], record: Record) -> Draft:
    """A draft of release 0.3.0. Its result stays in that release's form, which `results.read_result` reads."""
    typed_psa = record.typed_psa or old["psa"] != record.row["psa"]
    return Draft(path.name, old["content"]["result"]["review"], old["psa"], typed_psa, old["content"], format=2)


def upgraded_row(old: Row, record: Record | None) -> Row:
    """A row of release 0.3.0's listing, whose revision was what the stamp is now."""
    row = blank_row() | old
    if record is None or row["status"] == "pending":
        return row
    if not row["folder"]:
        return row | {"stamp": record.row["stamp"]}
    if row["revision"] != record.row["stamp"]:
        return row
    return record.row | old | {"revision": record.row["revision"]}


def rows_from_table(lines: list[dict[str, str]], records: list[Record]) -> list[Row]:
    """The rows of a folder that has no listing, as release 0.2.0 kept none."""
    rows = {record.row["case"]: record.row for record in records}
    for line in lines:
        if line.get("status") in ("refused", "failed") and line.get("case"):
            name = line["case"].removeprefix("'")
            cells = {key: line.get(key) for key in ("status", "message", "scan")}
            rows[name] = blank_row(**cells, case=name, stamp=rows.get(name, {}).get("stamp"))
            with suppress(KeyError, ValueError):
                rows[name]["psa"] = float(line["psa"].replace(",", "."))
    return [rows[name] for name in sorted(rows)]


def scan_place(row: Row) -> str:
    """The image file or DICOM folder of a case of release 0.2.0, below the cohort's folder."""
    name, parts = row["case"].split("/"), PureWindowsPath(row["scan"]).parts
    # A study that shared its folder was named after its first file.
    depth = len(name) if parts[-1].startswith(name[-1]) else len(name) - 1
    return "/".join(parts[len(parts) - depth :])


def may_be_same_input(folder: Path, record: Record, case: Case) -> bool:
    """Whether a record of release 0.2.0, which has no hash of the scan's files alone, may be of these."""
    with suppress(InputError):
        return is_of_0_2(record) and matching_frames(folder, record, case) != []
    return False


def matching_frames(folder: Path, record: Record, case: Case) -> list[int | None] | None:
    """Whether the scan's files are those that release 0.2.0 segmented, by making the record's key again.

    Returns
    -------
    list or None
        The frame that was read, if they are; no frame, if they are not. None if that cannot be told, because the key
        also covered a reference or a choice of atlases that is not known now.
    """
    assert record.original
    report, row, digests = read_json(folder / JSON_REPORT), record.row, case.content_digests()
    scored = row["dice"] is not None or "Not scored" in (row["message"] or "")
    if scored and case.reference:
        # The data files of detached headers came last.
        reference, own = image_digests(case.reference), len(case.dicom_files) or 1
        digests = digests[:own] + reference[:1] + digests[own:] + reference[1:]
    settings = {"library": None, "library_fingerprint": report["library"]["fingerprint"], "atlases": None}
    for frame in (None, *range(_MOST_FRAMES)):
        options = settings | {"parameters": report["parameters"], "frame": frame}
        if digest_of([report["software"]["version"], options, row["psa"], digests]) == record.original["key"]:
            return [frame]
    written = (folder / RECORD).stat().st_mtime
    is_newer = any(path.is_file() and path.stat().st_mtime > written for path in case.dicom_files or [case.path])
    return [] if is_newer and (case.reference or not scored) else None
