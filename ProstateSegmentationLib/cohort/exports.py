"""The further files that a batch run can write for each case."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .._shared.files import replacing
from ..errors import InputError
from .table import Row, cell

if TYPE_CHECKING:
    from ..export.outputs import Outputs
    from ..result.case import Result


class Export(NamedTuple):
    #: Of `Outputs`; empty for the scan, which is written here.
    keyword: str
    #: In the case's folder.
    file: str
    needs_dicom: bool = False


EXPORTS = {
    "seg": Export("dicom_seg", "seg.dcm", needs_dicom=True),
    "rtstruct": Export("rtstruct", "rtstruct.dcm", needs_dicom=True),
    "sr": Export("dicom_sr", "sr.dcm", needs_dicom=True),
    "pages": Export("dicom_report", "pages", needs_dicom=True),
    "stl": Export("surface", "gland.stl"),
    "sectors": Export("sectors", "sectors.nii.gz"),
    "scan": Export("", "scan.nii.gz"),
}
#: Holds every scan and its mask in two flat folders, laid out as a data set of nnU-Net.
DATASET = "nifti-export"
_LABEL = "label.nii.gz"
_FLAT = {EXPORTS["scan"].file: "imagesTr/{}_0000.nii.gz", _LABEL: "labelsTr/{}.nii.gz"}


def check_exports(names: str | Iterable[str]) -> set[str]:
    """The names of `EXPORTS` in a list, or in a text with commas."""
    given = {name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)} - {""}
    if unknown := sorted(given - EXPORTS.keys()):
        raise InputError(f"There is no export {unknown[0]!r}; choose among {', '.join(EXPORTS)}.")
    return given


def place(folder: Path, file: str) -> Path:
    """Where a file of the case in ``folder`` is kept."""
    return folder.parents[1] / DATASET / _FLAT[file].format(folder.name) if file in _FLAT else folder / file


def write_exports(result: "Result", names: Iterable[str], folder: Path, common: "Outputs") -> list[str]:
    """Write what can be written in a scratch folder, and return a sentence on whatever cannot.

    ``common`` holds the PSA and the case's name.
    """
    from ..io.writing import write_image

    wanted = {name: export for name, export in EXPORTS.items() if name in names}
    messages = []
    if wanted.pop("scan", None):
        write_image(result.scan.image, folder / EXPORTS["scan"].file)
        write_image(result.gland != 0, folder / _LABEL)
    if not result.scan.dicom_files and (lacking := [name for name, export in wanted.items() if export.needs_dicom]):
        messages.append(f"Not exported as {', '.join(lacking)}: the scan is not DICOM.")
        wanted = {name: export for name, export in wanted.items() if name not in lacking}

    def failure(exports: Iterable[Export]) -> str:
        try:
            files: dict[str, Any] = {export.keyword: folder / export.file for export in exports}
            replace(common, **files).write(result)
        except InputError as refusal:
            return str(refusal)
        except Exception as error:  # No export is worth the case.
            return f"{type(error).__name__}: {error}."
        return ""

    # Together if possible, as a structured report refers to the segmentation that is written with it.
    if wanted and failure(wanted.values()):
        causes = {name: failure([export]) for name, export in wanted.items()}
        messages += [f"Not exported as {name}: {cause}" for name, cause in causes.items() if cause]
    return messages


def describe_dataset(output: Path, rows: Sequence[Row]) -> None:
    """Write the index files of nnU-Net and pyradiomics, if any scan was exported."""
    dataset = output / DATASET
    labels = {path.relative_to(dataset).as_posix() for path in dataset.glob(_FLAT[_LABEL].format("*"))}
    if not labels:
        return
    description = {
        "channel_names": {"0": "T2"},
        "labels": {"background": 0, "prostate": 1},
        "numTraining": len(labels),
        "file_ending": ".nii.gz",
    }
    pairs = io.StringIO()
    writer = csv.writer(pairs)
    writer.writerow(["case", "status", "review", "Image", "Mask"])
    for row in rows:
        image, mask = (form.format(Path(row["folder"] or "").name) for form in _FLAT.values())
        if mask in labels:
            writer.writerow([cell(row["case"]), row["status"], row["review"], image, mask])
    for name, text in (("dataset.json", json.dumps(description, indent=2)), ("pyradiomics.csv", pairs.getvalue())):
        with replacing(dataset / name) as scratch:
            scratch.write_bytes(text.encode("utf-8", "backslashreplace"))
