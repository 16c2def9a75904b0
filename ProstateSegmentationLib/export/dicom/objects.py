"""What every DICOM object that is written shares: its place in the study, and its references to the scan."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import DA, TM

from ... import __version__
from ...io.dicom.series import Slice
from ...io.dicom.stack import Stack
from ...structures import PRODUCT
from ..findings import Findings
from ..patient import patient_and_study
from .items import item

#: Attributes that an object must have but may leave empty, with the check that a value must pass.
_MAY_BE_EMPTY: dict[str, Callable[[Any], object]] = {
    "PatientID": str,
    "PatientName": str,
    "PatientBirthDate": DA,
    "PatientSex": ("M", "F", "O").index,
    "AccessionNumber": str,
    "ReferringPhysicianName": str,
    "StudyID": str,
    "StudyDate": DA,
    "StudyTime": TM,
}
_UNICODE = "ISO_IR 192"
_SHORT_TEXT = ("CS", "SH", "LO")


@contextmanager
def quietly() -> Iterator[None]:
    """Silence pydicom's remarks on the source's values, which quote patients' names."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def new_object(
    findings: Findings, stack: Stack, sop_class: str, modality: str, series_number: int, subject: str
) -> Dataset:
    """The first instance of a new series in the scan's study, with no content yet.

    Patient and study attributes are complete and valid, whatever an anonymiser left. The series description gives
    the ``subject``, the state of review, and any doubt.
    """
    dataset, now = patient_and_study(stack), datetime.now()
    state = f"{findings.review}, doubtful" if findings.result.quality.doubtful else findings.review
    dataset.pop("PositionReferenceIndicator", None)
    for element in dataset.iterall():
        # Anonymisers write some of their codes as plain text, which validators refuse.
        if element.keyword and element.VR in _SHORT_TEXT and dictionary_VR(element.tag) in _SHORT_TEXT:
            element.VR = dictionary_VR(element.tag)
    for keyword, check in _MAY_BE_EMPTY.items():
        try:
            check(dataset[keyword].value)
        except (KeyError, ValueError):
            setattr(dataset, keyword, "")
    dataset.update(
        item(
            SpecificCharacterSet=_UNICODE,
            SOPClassUID=sop_class,
            SOPInstanceUID=generate_uid(None),
            InstanceCreationDate=f"{now:%Y%m%d}",
            InstanceCreationTime=f"{now:%H%M%S}",
            InstanceNumber=1,
            Modality=modality,
            SeriesInstanceUID=generate_uid(None),
            SeriesNumber=series_number,
            SeriesDate=f"{now:%Y%m%d}",
            SeriesTime=f"{now:%H%M%S}",
            SeriesDescription=f"Prostate {subject} (research, {state})",
            Manufacturer=PRODUCT,
            ManufacturerModelName=PRODUCT,
            DeviceSerialNumber="0",
            SoftwareVersions=__version__,
        )
    )
    return dataset


def new_outline(findings: Findings, stack: Stack, sop_class: str, modality: str, series_number: int) -> Dataset:
    """A `new_object` that lies in the scan's frame of reference."""
    dataset = new_object(findings, stack, sop_class, modality, series_number, "outline")
    dataset.FrameOfReferenceUID = stack.series.frame_of_reference
    dataset.PositionReferenceIndicator = stack.patient_and_study.get("PositionReferenceIndicator", "")
    return dataset


def reader_name(findings: Findings) -> str:
    """The reader's name as typed, or "". It loses the delimiters of DICOM's names only if it has too many for one."""
    name = findings.reader or ""
    is_valid = name.count("=") <= 2 and all(group.count("^") <= 4 for group in name.split("="))
    return name if is_valid else " ".join(re.sub("[=^]", " ", name).split())


def approval_time(findings: Findings) -> datetime:
    """In local time, like an object's other times. An approval that recorded no time is given the present one."""
    return datetime.fromisoformat(findings.approved_at).astimezone() if findings.approved_at else datetime.now()


def save(dataset: Dataset, path: Path, transfer_syntax: UID = ExplicitVRLittleEndian) -> None:
    """Write a dataset as a DICOM file, in a little-endian transfer syntax."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = transfer_syntax
    # pydicom takes the rest of the file meta information from the dataset.
    whole_file: Any = {"write_like_original": False} if pydicom.__version__ < "3" else {"enforce_file_format": True}
    try:
        dataset.save_as(path, **whole_file)
    except OSError as error:
        # pydicom rewraps a failed write with a traceback as its text.
        raise OSError(error.errno, "the write did not complete") from error


def file_reference(piece: Slice) -> Dataset:
    """A reference to the file of a slice."""
    return item(ReferencedSOPClassUID=piece.header.storage_class, ReferencedSOPInstanceUID=piece.header.instance)


def series_reference(stack: Stack, keyword: str) -> Dataset:
    """A reference to the scan's series, with its files in the sequence of that keyword."""
    files = {piece.header.instance: file_reference(piece) for piece in stack.slices}
    return item(SeriesInstanceUID=stack.series.uid, **{keyword: list(files.values())})


def slice_reference(piece: Slice) -> Dataset:
    """A reference to a slice, with its frame number if its file has several."""
    reference = file_reference(piece)
    if "PerFrameFunctionalGroupsSequence" in piece.tags:
        reference.ReferencedFrameNumber = piece.index + 1
    return reference
