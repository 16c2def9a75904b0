"""Opening a label of any format."""

import os
import warnings
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import SimpleITK as sitk

from ..._shared.files import PathLike
from ...errors import InputError
from ..dicom.files import Opener, files_under, is_zip, seekable
from ..dicom.header import read_header
from ..formats import suffix
from ..reading import Scan, read_stored, source_name
from ..stored import damaged
from .dicom import check_same_study, dicom_label_kind
from .fingerprint import FINGERPRINT_FIELD, check_same_scan
from .images import image_label
from .rtstruct import rtstruct_label
from .seg import seg_label
from .segments import Label

#: A label file, a folder or a zip that holds one DICOM label, or an image in memory.
LabelSource = PathLike | sitk.Image

_UNDEFINED_LENGTH = 0xFFFFFFFF
_MOST_FILES = 5000


def is_dicom_label(path: PathLike) -> bool:
    """Whether a file is a DICOM Segmentation or an RT Structure Set, whatever its name. It reads only the start."""
    with Opener() as opener:
        return _is_dicom_label(Path(path), opener)


def _is_dicom_label(path: Path, opener: Opener) -> bool:
    return not suffix(path) and dicom_label_kind(path, opener) is not None


def dicom_labels_in(path: Path) -> list[Path]:
    """The DICOM Segmentations and RT Structure Sets in a zip, or in a folder and below, or the one that a file is."""
    with Opener() as opener:
        files: Iterable[Path] = [path]
        if path.is_dir():
            files = files_under(path)
        elif is_zip(path) and zipfile.is_zipfile(path):
            files = opener.members(path)
        return [file for file in islice(files, _MOST_FILES) if _is_dicom_label(file, opener)]


def open_label(
    source: LabelSource, scan: Scan | sitk.Image | None = None, kind: str = "label", *, of_lesions: bool = False
) -> Label:
    """The segments of a label.

    Parameters
    ----------
    source
        A label of any format.
    scan
        If it is a `Scan`, a label that says whose it is must be of this one, or of its study and frame of reference.
    kind
        What a refusal calls an image in memory.
    of_lesions
        Whether an image's values may be grades or confidences, with interpolated edges.
    """
    name = source_name(source, kind)
    path = _dicom_file(Path(source)) if isinstance(source, str | os.PathLike) else None
    if path is None:
        _refuse_other_object(source)
        stored = read_stored(source)
        label = image_label(stored, name, of_lesions=of_lesions)
        label = replace(label, fingerprint=stored.fields.get(FINGERPRINT_FIELD, ""))
    else:
        label = _read_dicom(path, name, scan.image if isinstance(scan, Scan) else scan)
    if isinstance(scan, Scan):
        series = {one.uid for one in (scan.dicom.series, *scan.dicom.siblings)} if scan.dicom else set()
        check_same_study(label, {scan.study_uid}, {scan.frame_of_reference_uid}, "the scan", series)
        check_same_scan(label, scan.image)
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
        with warnings.catch_warnings(action="ignore"), Opener() as opener:
            with opener.open(path) as file:
                dataset = dcmread(seekable(file), force=True)
            for _, raw in dataset.items():
                if isinstance(raw, RawDataElement) and len(raw.value or b"") < raw.length < _UNDEFINED_LENGTH:
                    raise damaged(name)
            if dicom_label_kind(path, opener) == "SEG":
                return seg_label(dataset, name, image)
            return rtstruct_label(dataset, name)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pydicom meets damage with errors of every kind.
        raise damaged(name) from error
