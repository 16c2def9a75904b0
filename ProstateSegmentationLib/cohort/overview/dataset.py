"""The scans and masks of a cohort in flat folders, as nnU-Net and pyradiomics read them.

The folders follow the table. A case's T2 is large, so it moves here from the case's folder and back; its masks and its
ADC map are copied.
"""

import csv
import io
import json
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..._shared.files import explained, move, replacing, write_bytes
from ...structures import ZONES as ZONE_STRUCTURES
from ..inputs.digests import file_digest
from ..layout import ADC, CASES, DATASET, GLAND, SCAN, ZONES, adc_mask
from ..sentences import some
from ..store.exports import dataset_image, dataset_name
from ..store.folder import Store
from ..store.rows import Row, has_result
from .table import cell

#: For each copy, what it was made from and its hash.
_MANIFEST = ".copies.json"
_COPY_FOLDERS = ("labelsTr", "masks", "adc")
#: Gets a copy that is not as it was written, in place of deleting it.
_REPLACED = "replaced"
#: The hash that ends a case's name, in the name of any of its files.
_OWN_FILE = re.compile(r".*-([0-9a-f]{10})(_0000|-[\w-]+)?\.nii\.gz")
_RADIOMICS_COLUMNS = ("case", "status", "review", "Image", "Mask", "Label", "structure", "sequence")


def update_dataset(store: Store, rows: Sequence[Row]) -> list[str]:
    """Bring the data set into line with a table's rows, if any scan was exported. Returns what the user should know."""
    dataset = store.output / DATASET
    exported = [row for row in rows if has_result(row) and row["has_scan"]]
    if not (exported or dataset.exists()):
        return []
    doubtful = [row["case"] for row in exported if row["status"] == "doubtful" and row["review"] != "approved"]
    with explained(dataset):
        cases = _place_images(store, [row for row in exported if row["case"] not in doubtful])
        has_zones = bool(cases) and all(_has_zones(row) for row in cases)
        _update_copies(store, cases, has_zones)
    labels = {zone.key: zone.label for zone in ZONE_STRUCTURES} if has_zones else {"prostate": 1}
    description = {
        "channel_names": {"0": "T2"},
        "labels": {"background": 0, **labels},
        "numTraining": len(cases),
        "file_ending": ".nii.gz",
    }
    write_bytes(dataset / "dataset.json", json.dumps(description, indent=2).encode())
    write_bytes(dataset / "pyradiomics.csv", _radiomics_list(cases))
    notes = [f"{DATASET} leaves out {some(doubtful)} until approved, as doubtful."] if doubtful else []
    if not has_zones and any(map(_has_zones, cases)):
        lacking = [row["case"] for row in cases if not _has_zones(row)]
        notes.append(f"{DATASET} labels the whole gland, as there are no zones for {some(lacking)}.")
    return notes


def _has_zones(row: Row) -> bool:
    return any(structure["file"] == ZONES for structure in row["structures"])


def _folder(row: Row) -> str:
    return Path(row["folder"]).name


def _own_files(folder: Path) -> dict[Path, str]:
    """The files that are named after a case, each with that case's hash."""
    return {path: found[1] for path in folder.glob("*") if (found := _OWN_FILE.fullmatch(path.name))}


def _place_images(store: Store, rows: Sequence[Row]) -> list[Row]:
    """Move the T2 of these cases into the data set, and any other back to its case. Returns the cases that have one."""
    dataset = store.output / DATASET
    (dataset / "imagesTr").mkdir(parents=True, exist_ok=True)
    wanted = {dataset / dataset_image(_folder(row)): row for row in rows}
    for image, key in _own_files(dataset / "imagesTr").items():
        if image not in wanted:
            owner = next((store.output / CASES).glob(f"*-{key}"), None)
            if owner is None:
                image.unlink()
                continue
            with store.locked_folder(owner):
                if (owner / SCAN).exists():
                    image.unlink()
                else:
                    move(image, owner / SCAN)
    for image, row in wanted.items():
        if (store.output / row["folder"] / SCAN).exists():
            move(store.output / row["folder"] / SCAN, image)
    return [row for image, row in wanted.items() if image.exists()]


def _mask(row: Row, file: str, folder: str = "masks") -> str:
    # A region's file begins with its number.
    kind = "-".join(file.removesuffix(".nii.gz").split("-")[:2])
    return f"{folder}/{dataset_name(_folder(row))}-{kind}.nii.gz"


def _adc(row: Row) -> str:
    return f"adc/{dataset_name(_folder(row))}.nii.gz"


def _update_copies(store: Store, rows: Sequence[Row], has_zones: bool) -> None:
    dataset = store.output / DATASET
    wanted: dict[str, tuple[Row, str]] = {}
    for row in rows:
        wanted[f"labelsTr/{dataset_name(_folder(row))}.nii.gz"] = row, ZONES if has_zones else GLAND
        wanted |= {_mask(row, structure["file"]): (row, structure["file"]) for structure in row["structures"]}
        for file in {structure["file"] for structure in row["structures"] if structure["has_adc"]}:
            wanted |= {_adc(row): (row, ADC), _mask(row, file, "adc"): (row, adc_mask(file))}
    origins = {name: f"{row['stamp']} {file}" for name, (row, file) in wanted.items()}
    manifest: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        manifest = json.loads((dataset / _MANIFEST).read_bytes())
    current = {}
    for path in (path for folder in _COPY_FOLDERS for path in _own_files(dataset / folder)):
        name = path.relative_to(dataset).as_posix()
        origin, digest = manifest.get(name, ("", ""))
        if origin == origins.get(name):
            current[name] = manifest[name]
        elif (found := file_digest(path)) == digest:
            path.unlink()
        else:
            (dataset / _REPLACED).mkdir(exist_ok=True)
            move(path, dataset / _REPLACED / f"{found[:8]}-{path.name}")
    for name, (row, file) in wanted.items():
        source = store.output / row["folder"] / file
        if name not in current and source.exists():
            (dataset / name).parent.mkdir(exist_ok=True)
            with replacing(dataset / name) as scratch:
                shutil.copyfile(source, scratch)
            current[name] = [origins[name], file_digest(dataset / name)]
    if current != manifest:
        write_bytes(dataset / _MANIFEST, json.dumps(current).encode())


def _radiomics_list(rows: Sequence[Row]) -> bytes:
    """In ASCII, since pyradiomics reads it in the computer's own encoding."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_RADIOMICS_COLUMNS)
    for row in rows:
        for structure in row["structures"]:
            pairs = {"T2": (dataset_image(_folder(row)), _mask(row, structure["file"]))}
            if structure["has_adc"]:
                pairs["ADC"] = _adc(row), _mask(row, structure["file"], "adc")
            for sequence, files in pairs.items():
                case = cell(row["case"]), row["status"], row["review"]
                writer.writerow([*case, *files, structure["label"], cell(structure["name"]), sequence])
    return text.getvalue().encode("ascii", "backslashreplace")
