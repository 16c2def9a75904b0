"""The attributes of a DICOM file, read by pydicom."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_KEYWORDS = """
    MediaStorageSOPClassUID MediaStorageSOPInstanceUID SOPClassUID SOPInstanceUID PatientID StudyInstanceUID
    SeriesInstanceUID SeriesNumber InstanceNumber Modality ImageType FrameType AcquisitionContrast SeriesDescription
    ProtocolName ScanningSequence ScanOptions SequenceName RepetitionTime EchoTime EffectiveEchoTime DiffusionBValue
    ImagePositionPatient ImageOrientationPatient PixelSpacing SliceThickness SpacingBetweenSlices NumberOfFrames Rows
    Columns SamplesPerPixel PhotometricInterpretation BitsAllocated BitsStored RescaleIntercept RescaleSlope
    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence MRTimingAndRelatedParametersSequence MREchoSequence
    MRDiffusionSequence MRImageFrameTypeSequence PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence
    PixelValueTransformationSequence
"""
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


def read_header(path: Path) -> Header | None:
    """What can be read of a DICOM file; None for any other file."""
    with path.open("rb") as file:
        start = file.read(132)
    claims_dicom = start[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")
    if not (claims_dicom or start[:2] in (b"\x02\x00", b"\x08\x00")):
        return None
    from pydicom.filereader import dcmread, read_file_meta_info
    from pydicom.tag import Tag

    wanted, header = _wanted(), Header(path, {}, False)
    # pydicom meets damage with errors of every kind.
    with warnings.catch_warnings(action="ignore"):
        with suppress(Exception):
            dataset = dcmread(path, defer_size=1024, force=True, specific_tags=[*wanted, Tag("PixelData")])
            pixels: Any = dict(dataset.items())[Tag("PixelData")]
            header.tags = _attributes(dataset)
            header.whole = (
                pixels.length == _UNDEFINED_LENGTH
                or dataset.file_meta.get("TransferSyntaxUID") == _DEFLATED
                or pixels.value_tell + pixels.length <= path.stat().st_size
            )
        if not header.tags:
            with suppress(Exception):
                header.tags = _attributes(read_file_meta_info(path))
                header.tags |= _attributes(dcmread(path, stop_before_pixels=True))
    return header if claims_dicom or "SeriesInstanceUID" in header.tags else None


@cache
def _wanted() -> dict[Any, tuple[str, str]]:
    """The keyword and the standard's value representation of each tag."""
    from pydicom.datadict import dictionary_VR
    from pydicom.tag import Tag

    return {Tag(keyword): (keyword, dictionary_VR(keyword)) for keyword in _KEYWORDS.split()}


def _attributes(dataset: Any) -> dict[str, Any]:
    """Empty, malformed and truncated values are left out."""
    found: dict[str, Any] = {}
    for tag, raw in list(dataset.items()):
        if tag not in _wanted() or (raw.is_raw and raw.value and len(raw.value) < raw.length):
            continue
        keyword, kind = _wanted()[tag]
        with suppress(Exception):
            element = dataset[tag]
            values = element.value if kind == "SQ" or element.VM > 1 else [element.value][: element.VM]
            if kind == "SQ":
                found[keyword] = [_attributes(item) for item in values]
            elif kind in ("DS", "IS", "US", "FD"):
                # Some exporters write the decimal comma of their locale.
                numbers = tuple(float(str(value).replace(",", ".")) for value in values)
                found[keyword] = numbers if all(abs(number) < 1e30 for number in numbers) else ()
            else:
                found[keyword] = "".join(filter(str.isprintable, "\\".join(values))).strip()
    return {keyword: value for keyword, value in found.items() if value}
