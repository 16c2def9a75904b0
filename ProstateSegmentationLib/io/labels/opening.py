"""Opening a label of any format."""

import os
import warnings
from itertools import islice
from pathlib import Path

import SimpleITK as sitk

from ..._shared.files import PathLike
from ...errors import InputError
from ..dicom.files import files_under
from ..dicom.header import read_header
from ..formats import suffix
from ..reading import Scan, read_stored, source_name
from ..stored import damaged
from .dicom import check_same_study, dicom_label_kind
from .images import image_label
from .rtstruct import rtstruct_label
from .seg import seg_label
from .segments import Label

#: A label file, a folder that holds one DICOM label, or an image in memory.
LabelSource = PathLike | sitk.Image

_UNDEFINED_LENGTH = 0xFFFFFFFF
_MOST_FILES = 5000


def is_dicom_label(path: PathLike) -> bool:
    """Whether a file is a DICOM Segmentation or an RT Structure Set, whatever its name. It reads only the start."""
    return not suffix(Path(path)) and dicom_label_kind(Path(path)) is not None


def dicom_labels_in(path: Path) -> list[Path]:
    """The DICOM Segmentations and RT Structure Sets in a folder and below it, or the one that a file is."""
    files = islice(files_under(path), _MOST_FILES) if path.is_dir() else [path]
    return [file for file in files if is_dicom_label(file)]


def open_label(source: LabelSource, scan: Scan | sitk.Image | None = None, kind: str = "label") -> Label:
    """The segments of a label. A DICOM label must be of the study and frame of reference of a DICOM ``scan``."""
    name = source_name(source, kind)
    path = _dicom_file(Path(source)) if isinstance(source, str | os.PathLike) else None
    if path is None:
        _refuse_other_object(source)
        return image_label(read_stored(source), name)
    label = _read_dicom(path, name, scan.image if isinstance(scan, Scan) else scan)
    if isinstance(scan, Scan):
        check_same_study(label, {scan.study_uid}, {scan.frame_of_reference_uid}, "the scan")
    return label


def _refuse_other_object(source: LabelSource) -> None:
    """Such as the report that comes with a segmentation."""
    if isinstance(source, str | os.PathLike) and Path(source).is_file() and not suffix(Path(source)):
        header = read_header(Path(source))
        if header and header.other_object:
            raise InputError(
                f"{source} is {header.other_object}, not a label; give a DICOM Segmentation or an RT Structure Set."
            )


def _dicom_file(path: Path) -> Path | None:
    found = dicom_labels_in(path)
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} DICOM labels, such as {found[0].name}; give the one you mean.")
    return found[0] if found else None


def _read_dicom(path: Path, name: str, image: sitk.Image | None) -> Label:
    from pydicom import dcmread
    from pydicom.dataelem import RawDataElement

    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = dcmread(path, force=True)
            for _, raw in dataset.items():
                if isinstance(raw, RawDataElement) and len(raw.value or b"") < raw.length < _UNDEFINED_LENGTH:
                    raise damaged(name)
            if dicom_label_kind(path) == "SEG":
                return seg_label(dataset, name, image)
            return rtstruct_label(dataset, name)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pydicom meets damage with errors of every kind.
        raise damaged(name) from error
