"""What every DICOM object that is written shares: its place in the study, its references and its structures."""

import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import DA, TM

from ... import __version__
from ..._shared.arrays import Array
from ...imaging.geometry import volume_ml
from ...imaging.masks import structures
from ...io.dicom.series import Slice
from ...io.dicom.stack import Stack
from ...result.case import Result
from ...result.region import Region
from ...structures import GLAND, PRODUCT, Structure
from .items import item
from .source import check_names, stacked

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


@dataclass(frozen=True, eq=False)
class Segment:
    """A structure as the SEG and the RTSTRUCT hold it, both under the same number."""

    #: From 1.
    number: int
    structure: Structure
    #: Non-zero in the structure, with the voxels in the order of the stack.
    mask: sitk.Image
    #: AUTOMATIC, SEMIAUTOMATIC or MANUAL.
    algorithm_type: str
    #: The same in every export of a series, as long as the structure keeps its name.
    tracking_uid: str
    volume_ml: float
    #: None for the gland and its zones.
    region: Region | None

    @property
    def planes(self) -> Array:
        """A view of `mask` as (slice, row, column)."""
        return np.asarray(sitk.GetArrayViewFromImage(self.mask))


def segments(result: Result, stack: Stack) -> list[Segment]:
    """The gland, the zones that it has, and then each further region."""
    check_names(region.structure.name for region in result.regions)
    parts: list[tuple[Structure, sitk.Image, Region | None]] = [
        *((structure, mask, None) for structure, mask in structures(result.gland, result.zones).items()),
        *((_described(region), region.mask, region) for region in result.regions),
    ]
    found, uses = [], Counter[str]()
    for number, (structure, mask, region) in enumerate(parts, 1):
        uses[structure.name] += 1
        tracking_uid = uid_of(f"{stack.series.uid} {uses[structure.name]} {structure.name}")
        made = "MANUAL" if region else _algorithm_type(result, structure)
        found.append(Segment(number, structure, stacked(mask, stack), made, tracking_uid, volume_ml(mask), region))
    return found


def _algorithm_type(result: Result, structure: Structure) -> str:
    """A library that outlined no gland has estimated the zones within a person's outline."""
    if result.library is None or (result.quality.estimated_dice is None and structure == GLAND):
        return "MANUAL"
    return "SEMIAUTOMATIC" if result.corrected else "AUTOMATIC"


def uid_of(text: str) -> str:
    """A UID that is always the same for the same text."""
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, text).int}"


def _described(region: Region) -> Structure:
    """A lesion's description gives the reader's category."""
    if region.category is None:
        return region.structure
    return region.structure._replace(description=f"PI-RADS {region.category}")


@contextmanager
def quietly() -> Iterator[None]:
    """Silence pydicom's remarks on the source's values, which quote patients' names."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def new_object(
    result: Result, stack: Stack, sop_class: str, modality: str, series_number: int, subject: str
) -> Dataset:
    """The first instance of a new series in the scan's study, with no content yet.

    Patient and study attributes are complete and valid, whatever an anonymiser left. The series description gives
    the ``subject``, the state of review, and any doubt.
    """
    dataset, now = deepcopy(stack.patient_and_study), datetime.now()
    dataset.pop("PositionReferenceIndicator", None)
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
            SeriesDescription=f"Prostate {subject} (research, {result.review}{', doubtful' * result.quality.doubtful})",
            Manufacturer=PRODUCT,
            ManufacturerModelName=PRODUCT,
            DeviceSerialNumber="0",
            SoftwareVersions=__version__,
        )
    )
    return dataset


def new_outline(result: Result, stack: Stack, sop_class: str, modality: str, series_number: int) -> Dataset:
    """A `new_object` that lies in the scan's frame of reference."""
    dataset = new_object(result, stack, sop_class, modality, series_number, "outline")
    dataset.FrameOfReferenceUID = stack.series.frame_of_reference
    dataset.PositionReferenceIndicator = stack.patient_and_study.get("PositionReferenceIndicator", "")
    return dataset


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
