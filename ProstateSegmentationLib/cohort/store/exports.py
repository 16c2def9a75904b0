"""Which further files a batch run can write for each case, and whether a case has them."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

from ...export.formats import FORMATS, check_formats
from ..layout import DATASET, SCAN

#: The scan and its masks, for nnU-Net and pyradiomics.
DATASET_EXPORT = "scan"
#: Every case has these formats.
_ALWAYS = ("report", "nifti")


def check_exports(names: str | Iterable[str]) -> set[str]:
    """The further exports in a list, or in a text with commas."""
    return set(check_formats(names, (*FORMATS, DATASET_EXPORT))).difference(_ALWAYS)


def needs_dicom(export: str) -> bool:
    """Whether an export refers to the scan's DICOM files."""
    return export in FORMATS and FORMATS[export].needs_dicom


def is_exported(folder: Path, export: str) -> bool:
    """Whether the case in a folder has an export."""
    if export == DATASET_EXPORT:
        return (folder / SCAN).exists() or (folder.parents[1] / DATASET / dataset_image(folder.name)).exists()
    return FORMATS[export].files[0].path(folder).exists()


def dataset_name(case_folder: str) -> str:
    """What the data set calls a case. It is ASCII, as ITK opens no other names on Windows."""
    name = unicodedata.normalize("NFKD", case_folder).encode("ascii", "ignore").decode().lstrip("_-")
    return name if "-" in name else f"case-{name}"


def dataset_image(case_folder: str) -> str:
    """Where the data set has a case's T2."""
    return f"imagesTr/{dataset_name(case_folder)}_0000.nii.gz"
