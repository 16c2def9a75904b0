"""The few DICOM attributes that reading needs (PS3.5, section 7).

Importing pydicom takes longer than reading a whole study this way, and GDCM gives neither the
attributes of each frame nor word of a truncated file.
"""

import mmap
import struct
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

IMPLICIT, EXPLICIT = "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"
DEFLATED, BIG_ENDIAN = "1.2.840.10008.1.2.1.99", "1.2.840.10008.1.2.2"

# Tag: keyword and value representation, which a file with implicit VR leaves out. All text is LO here.
ATTRIBUTES = {
    0x00020002: ("MediaStorageSOPClassUID", "LO"),
    0x00020003: ("MediaStorageSOPInstanceUID", "LO"),
    0x00020010: ("TransferSyntaxUID", "LO"),
    0x00080008: ("ImageType", "LO"),
    0x00080016: ("SOPClassUID", "LO"),
    0x00080018: ("SOPInstanceUID", "LO"),
    0x00080060: ("Modality", "LO"),
    0x0008103E: ("SeriesDescription", "LO"),
    0x00089007: ("FrameType", "LO"),
    0x00089209: ("AcquisitionContrast", "LO"),
    0x00100020: ("PatientID", "LO"),
    0x00180020: ("ScanningSequence", "LO"),
    0x00180022: ("ScanOptions", "LO"),
    0x00180024: ("SequenceName", "LO"),
    0x00180050: ("SliceThickness", "DS"),
    0x00180080: ("RepetitionTime", "DS"),
    0x00180081: ("EchoTime", "DS"),
    0x00180088: ("SpacingBetweenSlices", "DS"),
    0x00181030: ("ProtocolName", "LO"),
    0x00189082: ("EffectiveEchoTime", "FD"),
    0x00189087: ("DiffusionBValue", "FD"),
    0x00189112: ("MRTimingAndRelatedParametersSequence", "SQ"),
    0x00189114: ("MREchoSequence", "SQ"),
    0x00189117: ("MRDiffusionSequence", "SQ"),
    0x00189226: ("MRImageFrameTypeSequence", "SQ"),
    0x0020000D: ("StudyInstanceUID", "LO"),
    0x0020000E: ("SeriesInstanceUID", "LO"),
    0x00200011: ("SeriesNumber", "DS"),
    0x00200013: ("InstanceNumber", "DS"),
    0x00200032: ("ImagePositionPatient", "DS"),
    0x00200037: ("ImageOrientationPatient", "DS"),
    0x00209113: ("PlanePositionSequence", "SQ"),
    0x00209116: ("PlaneOrientationSequence", "SQ"),
    0x00280002: ("SamplesPerPixel", "US"),
    0x00280004: ("PhotometricInterpretation", "LO"),
    0x00280008: ("NumberOfFrames", "DS"),
    0x00280010: ("Rows", "US"),
    0x00280011: ("Columns", "US"),
    0x00280030: ("PixelSpacing", "DS"),
    0x00280100: ("BitsAllocated", "US"),
    0x00280101: ("BitsStored", "US"),
    0x00280103: ("PixelRepresentation", "US"),
    0x00281052: ("RescaleIntercept", "DS"),
    0x00281053: ("RescaleSlope", "DS"),
    0x00289110: ("PixelMeasuresSequence", "SQ"),
    0x00289145: ("PixelValueTransformationSequence", "SQ"),
    0x52009229: ("SharedFunctionalGroupsSequence", "SQ"),
    0x52009230: ("PerFrameFunctionalGroupsSequence", "SQ"),
}
_PIXEL_DATA, _ITEM, _ITEM_END, _SEQUENCE_END = 0x7FE00010, 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_UNDEFINED = 0xFFFFFFFF
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_MAX_INFLATED_BYTES = 1 << 28
_MAX_VALUE_BYTES = 1024
_LAYOUTS = {order: tuple(struct.Struct(order + part) for part in ("HH2sH", "I")) for order in "<>"}

Content = bytes | mmap.mmap


@dataclass
class Header:
    """A file's attributes by keyword: text as a string, numbers as a tuple, a sequence as a list of the same."""

    path: Path
    tags: dict[str, Any] = field(default_factory=dict)
    #: Whether the file could be followed to the end of its pixels.
    whole: bool = False

    @property
    def syntax(self) -> str:
        return str(self.tags.get("TransferSyntaxUID", IMPLICIT))

    @property
    def storage_class(self) -> str:
        return str(self.tags.get("SOPClassUID", self.tags.get("MediaStorageSOPClassUID", "")))

    @property
    def instance(self) -> str:
        return str(self.tags.get("SOPInstanceUID", self.tags.get("MediaStorageSOPInstanceUID", "")))


def read_header(path: Path) -> Header | None:
    """What can be read of a DICOM file; None for any other file.

    ``PixelData`` is the start and end of the pixels within what `dataset_bytes` returns.
    """
    header = Header(path)
    with path.open("rb") as file:
        start = file.read(132)
        has_preamble = start[128:] == b"DICM"
        claims_dicom = has_preamble or path.suffix.lower() in (".dcm", ".ima")
        if len(start) < 132 or not (has_preamble or start[:2] in (b"\x02\x00", b"\x08\x00")):
            return header if claims_dicom else None
        with (
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            suppress(struct.error, ValueError, RecursionError, zlib.error),
        ):
            body, position = dataset_bytes(content, header)
            _dataset(body, position, len(body), header.tags, ">" if header.syntax == BIG_ENDIAN else "<")
            header.whole = "PixelData" in header.tags
    return header if claims_dicom or "SeriesInstanceUID" in header.tags else None


def dataset_bytes(content: Content, header: Header) -> tuple[Content, int]:
    """Read the file meta information; return the bytes that hold the data set, and where it starts."""
    position = _dataset(content, 132 * (content[128:132] == b"DICM"), len(content), header.tags, "<", meta=True)
    if header.syntax == DEFLATED:
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(content[position:], _MAX_INFLATED_BYTES), 0
    return content, position


def _dataset(content: Content, position: int, end: int, tags: dict[str, Any], order: str, meta: bool = False) -> int:
    """Gather attributes up to ``end``, the item's delimiter or the pixels, and return the position reached."""
    short, long = _LAYOUTS[order]
    # Judged by its first element, since private sequences switch to implicit VR and some files misstate theirs.
    first_vr = content[position + 4 : position + 6]
    explicit = first_vr.isalpha() and first_vr.isupper()
    while position < end:
        group, element, vr, length = short.unpack_from(content, position)
        tag = group << 16 | element
        if meta and group != 2:
            break
        position += 8
        if tag == _ITEM_END:
            break
        if not explicit:
            (length,) = long.unpack_from(content, position - 4)
        elif vr in _LONG_VRS:
            (length,) = long.unpack_from(content, position)
            position += 4
        start = position
        keyword, kind = ATTRIBUTES.get(tag, ("", ""))
        if length == _UNDEFINED or kind == "SQ":
            items, position = _items(content, start, length, order, kind == "SQ")
        else:
            position += length
        if position > len(content) or tag == 0:
            raise ValueError("truncated")
        if tag == _PIXEL_DATA:
            tags["PixelData"] = (start, position)
            if end == len(content):
                break
        elif kind == "SQ":
            tags[keyword] = items
        elif kind and length <= _MAX_VALUE_BYTES and (value := _value(content[start:position], kind, order)):
            tags[keyword] = value
    return position


def _items(content: Content, position: int, length: int, order: str, wanted: bool) -> tuple[list[dict[str, Any]], int]:
    """The items of a sequence or the fragments of compressed pixels, and the position after them."""
    items: list[dict[str, Any]] = []
    end = position + length
    while position < end:
        group, element, size = struct.unpack_from(order + "HHI", content, position)
        position += 8
        if group << 16 | element == _SEQUENCE_END:
            break
        if group << 16 | element != _ITEM:
            raise ValueError("not an item")
        if wanted or size == _UNDEFINED:
            items.append({})
            position = _dataset(content, position, position + size, items[-1], order)
        else:
            position += size
    return items, position


def _value(raw: bytes, kind: str, order: str) -> str | tuple[float, ...]:
    """An attribute's value; empty if it is absent or malformed."""
    text = raw.decode(errors="replace").strip("\0 ")
    if kind == "LO":
        return "".join(filter(str.isprintable, text))
    try:
        if kind == "DS":
            # Some exporters write the decimal comma of their locale.
            numbers = tuple(map(float, text.replace(",", ".").split("\\")))
        else:
            numbers = struct.unpack(order + {"US": "H", "FD": "d"}[kind], raw)
    except (ValueError, struct.error):
        return ()
    return numbers if all(abs(number) < 1e30 for number in numbers) else ()
