"""The attributes of a DICOM file, read by pydicom."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

from .files import Opener, is_file, seekable

_KEYWORDS = """
    MediaStorageSOPClassUID MediaStorageSOPInstanceUID SOPClassUID SOPInstanceUID PatientID StudyInstanceUID
    SeriesInstanceUID SeriesNumber InstanceNumber Modality ImageType FrameType AcquisitionContrast SeriesDescription
    ProtocolName ScanningSequence ScanOptions SequenceName RepetitionTime EchoTime EffectiveEchoTime DiffusionBValue
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices NumberOfFrames Rows
    Columns SamplesPerPixel PhotometricInterpretation BitsAllocated BitsStored RescaleIntercept RescaleSlope
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence MRTimingAndRelatedParametersSequence MREchoSequence
    MRDiffusionSequence MRImageFrameTypeSequence PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence
    PixelValueTransformationSequence FrameOfReferenceUID StudyDate Manufacturer InversionTime EchoPlanarPulseSequence
    SpectrallySelectedSuppression RescaleType RealWorldValueMappingSequence RealWorldValueSlope RealWorldValueIntercept
    MeasurementUnitsCodeSequence CodeValue LossyImageCompression
"""
#: Of the creator "Philips MR Imaging DD 005": the rescaling as it was before an export removed it.
_PRIVATE = {
    0x20051409: ("PhilipsRescaleIntercept", "DS"),
    0x2005140A: ("PhilipsRescaleSlope", "DS"),
    0x2005140B: ("PhilipsRescaleType", "LO"),
}
PIXEL_KEYWORDS = ("PixelData", "FloatPixelData")
#: Objects that are no scan, by their modality.
_OBJECTS = {
    "SEG": "a DICOM segmentation (SEG)",
    "RTSTRUCT": "a DICOM structure set (RTSTRUCT)",
    "RTDOSE": "a DICOM dose (RTDOSE)",
    "RTPLAN": "a DICOM treatment plan (RTPLAN)",
    "SR": "a DICOM structured report (SR)",
    "KO": "a DICOM key object selection (KO)",
    "PR": "a DICOM presentation state (PR)",
    "REG": "a DICOM registration (REG)",
    "DOC": "a DICOM document (DOC)",
}
_STANDARD_ROOT = "1.2.840.10008."
#: The storage classes of CT and MR images, plain and enhanced.
_IMAGE_CLASSES = tuple(f"{_STANDARD_ROOT}5.1.4.1.1.{end}" for end in ("2", "2.1", "2.2", "4", "4.1", "4.4"))
_NUMBERS = ("DS", "IS", "US", "FD")
_PLAIN_TEXT = re.compile(rb"[ -}\0]*")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_DEFLATED = "1.2.840.10008.1.2.1.99"


@dataclass
class Header:
    """A file's attributes by keyword: text as a string, numbers as a tuple, a sequence as a list of the same."""

    path: Path
    tags: dict[str, Any]
    #: Whether the file could be followed to the end of its pixels.
    whole: bool

    @property
    def storage_class(self) -> str:
        return str(self.tags.get("SOPClassUID", self.tags.get("MediaStorageSOPClassUID", "")))

    @property
    def instance(self) -> str:
        return str(self.tags.get("SOPInstanceUID", self.tags.get("MediaStorageSOPInstanceUID", "")))

    @property
    def other_object(self) -> str | None:
        """What the file is, in words, unless it is an image or was one before it was damaged."""
        if named := _OBJECTS.get(self.tags.get("Modality", "")):
            return named
        # An anonymiser may have replaced the class.
        unknown_image = "Rows" in self.tags and not self.storage_class.startswith(_STANDARD_ROOT)
        if self.whole or unknown_image or self.storage_class in ("", *_IMAGE_CLASSES):
            return None
        return "a DICOM object without an image"


def read_header(path: Path, opener: Opener | None = None) -> Header | None:
    """What can be read of a DICOM file.

    Parameters
    ----------
    path
        Any file, which may lie in a zip.
    opener
        Shared by calls on many files of one zip.

    Returns
    -------
    Header or None
        None for a file that is not DICOM.
    """
    if not is_file(path):
        return None
    with Opener() as own, (opener or own).open(path) as file:
        start = file.read(132)
        header = Header(path, {}, False)
        if start[128:] == b"DICM" or start[:2] in (b"\x02\x00", b"\x08\x00"):
            _parse(seekable(file), header)
    claims_dicom = start[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")
    return header if claims_dicom or "SeriesInstanceUID" in header.tags else None


def _parse(file: IO[bytes], header: Header) -> None:
    from pydicom.filereader import dcmread, read_dataset, read_preamble
    from pydicom.tag import Tag

    size, pixel_tags = file.seek(0, os.SEEK_END), [Tag(keyword) for keyword in PIXEL_KEYWORDS]
    with warnings.catch_warnings(action="ignore"):
        with ignoring_damage():
            dataset = dcmread(seekable(file), defer_size=1024, force=True, specific_tags=[*_wanted(), *pixel_tags])
            pixels: Any = next(element for tag, element in dataset.items() if tag in pixel_tags)
            header.tags = _attributes(dataset)
            header.whole = (
                pixels.length == _UNDEFINED_LENGTH
                or dataset.file_meta.get("TransferSyntaxUID") == _DEFLATED
                or pixels.value_tell + pixels.length <= size
            )
        if header.tags:
            return
        with ignoring_damage():
            start: Any = seekable(file)
            read_preamble(start, force=False)
            header.tags = _attributes(read_dataset(start, False, True, stop_when=lambda tag, *_: tag.group != 2))
        with ignoring_damage():
            header.tags |= _attributes(dcmread(seekable(file), stop_before_pixels=True, force=True))


@contextmanager
def ignoring_damage() -> Iterator[None]:
    """Pass over what pydicom cannot parse. It meets damage with errors of every kind."""
    try:
        yield
    except MemoryError:
        raise
    except Exception:
        return


@cache
def _wanted() -> dict[Any, tuple[str, str]]:
    """The keyword and the standard's value representation of each tag."""
    from pydicom.datadict import dictionary_VR
    from pydicom.tag import Tag

    standard = {Tag(keyword): (keyword, dictionary_VR(keyword)) for keyword in _KEYWORDS.split()}
    return standard | {Tag(number): meaning for number, meaning in _PRIVATE.items()}


def _attributes(dataset: Any) -> dict[str, Any]:
    """Empty, malformed and truncated values are left out."""
    found: dict[str, Any] = {}
    for tag, raw in list(dataset.items()):
        if tag not in _wanted() or (raw.is_raw and raw.value and len(raw.value) < raw.length):
            continue
        keyword, kind = _wanted()[tag]
        with ignoring_damage():
            if kind == "SQ":
                found[keyword] = [_attributes(item) for item in dataset[tag].value]
            elif raw.is_raw and raw.value and (kind in _NUMBERS or _PLAIN_TEXT.fullmatch(raw.value)):
                found[keyword] = _plain_value(raw._replace(value_tell=0, VR=kind if tag.is_private else raw.VR), kind)
            else:
                found[keyword] = _value(dataset[tag], kind)
    return {keyword: value for keyword, value in found.items() if value}


@lru_cache(maxsize=256)
def _plain_value(raw: Any, kind: str) -> str | tuple[float, ...]:
    """A value that no character set changes. The files of a series share most of theirs, so each is decoded once."""
    from pydicom import Dataset

    return _value(Dataset({raw.tag: raw})[raw.tag], kind)


def _value(element: Any, kind: str) -> str | tuple[float, ...]:
    values = element.value if element.VM > 1 else [element.value][: element.VM]
    if kind not in _NUMBERS:
        return "".join(filter(str.isprintable, "\\".join(values))).strip()
    # Some exporters write the decimal comma of their locale.
    numbers = tuple(float(str(value).replace(",", ".")) for value in values)
    return numbers if all(abs(number) < 1e30 for number in numbers) else ()
