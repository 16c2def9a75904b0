"""What release 0.2.0 did not keep of a case, worked out from what it did."""

import json
import re
from pathlib import Path, PureWindowsPath
from typing import Any

from ..errors import InputError
from .cases import Case, image_digests
from .store import RECORD, Record, digest_of
from .summary import JSON_REPORT

_MOST_FRAMES = 16


def read_report(folder: Path) -> dict[str, Any]:
    """The case's JSON report, which was its only account of the result."""
    try:
        return dict(json.loads((folder / JSON_REPORT).read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / JSON_REPORT} is missing or damaged; restore it.") from error


def scan_place(record: Record) -> str:
    """The case's image file or DICOM folder, below the cohort's folder."""
    name, parts = record.row["case"].split("/"), PureWindowsPath(record.row["scan"]).parts
    # A study that shared its folder was named after its first file.
    depth = len(name) if parts[-1].startswith(name[-1]) else len(name) - 1
    return "/".join(parts[len(parts) - depth :])


def series_uid(record: Record) -> str | None:
    """The DICOM series that was read, which a later release might not choose."""
    found = re.search(r"slices, UID ([\w.]+)\)", record.row["note"] or "")
    return found[1] if found else None


def matching_frames(folder: Path, record: Record, case: Case) -> list[int | None] | None:
    """Whether the scan's files are those that were segmented, by making the record's key again.

    Returns
    -------
    list or None
        The frame that was read, if they are; no frame, if they are not. None if that cannot be told, because the key
        also covered a reference or a choice of atlases that is not known now.
    """
    report, row, digests = read_report(folder), record.row, case.content_digests()
    scored = row["dice"] is not None or "Not scored" in (row["message"] or "")
    if scored and case.reference:
        # The data files of detached headers came last.
        reference, own = image_digests(case.reference), len(case.dicom_files) or 1
        digests = digests[:own] + reference[:1] + digests[own:] + reference[1:]
    settings = {"library": None, "library_fingerprint": report["library"]["fingerprint"], "atlases": None}
    for frame in (None, *range(_MOST_FRAMES)):
        options = settings | {"parameters": report["parameters"], "frame": frame}
        if digest_of([report["software"]["version"], options, row["psa"], digests]) == record.key:
            return [frame]
    written = (folder / RECORD).stat().st_mtime
    is_newer = any(path.is_file() and path.stat().st_mtime > written for path in case.dicom_files or [case.path])
    return [] if is_newer and (case.reference or not scored) else None
