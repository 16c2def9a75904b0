"""The DICOM series that an export refers to, and what every export of it shares."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, dcmread
from pydicom.errors import InvalidDicomError
from pydicom.uid import generate_uid
from pydicom.valuerep import DA, TM

from ... import __version__
from ..._shared.arrays import Array
from ...errors import InputError
from ...imaging.geometry import to_lps
from ...io.reading import Scan
from ...structures import PRODUCT
from ..result import Result

_LINKS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPClassUID", "SOPInstanceUID", "FrameOfReferenceUID")
#: Attributes that an export must have but may leave empty, with the check that a value must pass.
_MAY_BE_EMPTY: dict[str, Any] = {
    "PatientID": str,
    "PatientName": str,
    "PatientBirthDate": DA,
    "PatientSex": ("M", "F", "O").index,
    "AccessionNumber": str,
    "ReferringPhysicianName": str,
    "StudyID": str,
    "StudyDate": DA,
    "StudyTime": TM,
    "PositionReferenceIndicator": str,
}
_UNICODE = "ISO_IR 192"
_TOLERANCE_MM = 1.5


@dataclass(frozen=True)
class Frame:
    """One slice of the series."""

    header: Dataset
    #: Its number in a multi-frame file, from 1.
    number: int | None
    #: Its index along the scan's stack, from 0.
    index: int
    origin_mm: Array
    #: The LPS steps to the next row and to the next column.
    steps_mm: Array


@dataclass(frozen=True)
class Source:
    """The headers of a series, and its slices in the order in which those headers hold them."""

    headers: list[Dataset]
    frames: list[Frame]
    orientation: str
    slice_mm: float

    def planes(self, mask: sitk.Image) -> Array:
        """A mask on the scan's grid, in any voxel order, as (frame, row, column)."""
        return np.asarray(
            sitk.GetArrayFromImage(sitk.DICOMOrient(mask, self.orientation))[[f.index for f in self.frames]]
        )


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the remarks of pydicom and highdicom on the source's values, which quote patients' names."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


@quietly()
def read_source(scan: Scan) -> Source:
    """Read a scan's DICOM headers, and refuse unless an export can refer to them slice for slice."""
    if not scan.dicom_files:
        raise InputError("DICOM SEG and RTSTRUCT refer to the scan's DICOM files; give the scan as a DICOM series.")
    headers = [_read_header(path) for path in scan.dicom_files]
    _prepare_for_copying(headers[0])
    places = [(header, *place) for header in headers for place in _places(header)]
    steps = places[0][3]
    normal = np.cross(steps[1], steps[0])
    ranks = np.argsort(np.argsort([normal @ origin for _, _, origin, _ in places]))
    frames = [Frame(h, n, int(rank), origin, s) for (h, n, origin, s), rank in zip(places, ranks, strict=True)]
    axes = np.column_stack([steps[1], steps[0], normal])
    orientation = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(
        (axes / np.linalg.norm(axes, axis=0)).ravel().tolist()
    )
    image = sitk.DICOMOrient(scan.image, orientation)
    _check_grid(image, frames)
    return Source(headers, frames, orientation, image.GetSpacing()[2])


def new_series(result: Result, number: int) -> dict[str, Any]:
    """The keywords of highdicom's objects that identify a new series and its maker."""
    return {
        "series_instance_uid": generate_uid(),
        "series_number": number,
        "series_description": "Prostate outline (research" + (", doubtful)" if result.quality.doubtful else ")"),
        "sop_instance_uid": generate_uid(),
        "instance_number": 1,
        "manufacturer": PRODUCT,
        "manufacturer_model_name": PRODUCT,
        "software_versions": __version__,
    }


def algorithm_type(result: Result) -> str:
    return "SEMIAUTOMATIC" if result.corrected else "AUTOMATIC"


def save(dataset: Dataset, path: Path) -> None:
    """Write an export, whose copied names may be in any script."""
    dataset.SpecificCharacterSet = _UNICODE
    try:
        dataset.save_as(path)
    except OSError as error:
        # pydicom rewraps a failed write with a traceback as its text.
        raise OSError(error.errno, "the write did not complete") from error


@quietly()
def holds_a_scan(path: Path) -> bool:
    """Whether a file is DICOM other than a segmentation or structure set."""
    with suppress(OSError, InvalidDicomError):
        return dcmread(path, specific_tags=["Modality"]).get("Modality") not in ("SEG", "RTSTRUCT")
    return False


def _read_header(path: Path) -> Dataset:
    try:
        header = dcmread(path, stop_before_pixels=True, force=True)
    except OSError as error:
        raise InputError(f"Cannot read the scan's file {path} any more; put it back and export again.") from error
    for keyword in _LINKS:
        if not header.get(keyword):
            raise InputError(
                f"The scan's DICOM files have no {keyword}, which SEG and RTSTRUCT must refer to; "
                "anonymise the series again with its UIDs replaced, not removed."
            )
    return header


def _prepare_for_copying(header: Dataset) -> None:
    """Make the patient and study attributes complete, valid and Unicode, whatever an anonymiser left."""
    header.remove_private_tags()
    header.decode()
    header.SpecificCharacterSet = _UNICODE
    for keyword, check in _MAY_BE_EMPTY.items():
        try:
            check(header[keyword].value)
        except (KeyError, ValueError):
            setattr(header, keyword, "")


def _places(header: Dataset) -> list[tuple[int | None, Array, Array]]:
    """The number, origin and pixel steps of each slice in a file."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence")
    places = []
    for number, own in enumerate(per_frame or [Dataset()], 1):
        groups = [own, *header.get("SharedFunctionalGroupsSequence", [])]
        position, orientation, measures = (
            next((group[name][0] for group in groups if group.get(name)), header)
            for name in ("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence")
        )
        directions = np.array(orientation.ImageOrientationPatient, float).reshape(2, 3)[::-1]
        steps = directions * np.array(measures.PixelSpacing, float)[:, None]
        places.append((number if per_frame else None, np.array(position.ImagePositionPatient, float), steps))
    return places


def _check_grid(image: sitk.Image, frames: list[Frame]) -> None:
    rows, columns = frames[0].header.Rows, frames[0].header.Columns
    corners = np.array([[0, 0], [rows - 1, 0], [0, columns - 1]])
    if image.GetSize() != (columns, rows, len(frames)) or any(
        np.abs(to_lps(image, np.insert(corners, 0, f.index, axis=1)) - f.origin_mm - corners @ f.steps_mm).max()
        > _TOLERANCE_MM
        for f in frames
    ):
        raise InputError(
            "The scan's slices are not exactly those of its DICOM files, so SEG and RTSTRUCT cannot refer to them; "
            "segment a series that holds the T2 alone, neither cropped nor moved."
        )
