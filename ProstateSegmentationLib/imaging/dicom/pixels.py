"""The values of DICOM slices."""

import math
import struct
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...arrays import Array
from ...errors import InputError
from ..stored import check_size, damaged
from .elements import BIG_ENDIAN, DEFLATED, EXPLICIT, IMPLICIT, Header, dataset_bytes
from .series import Slice


class Pixels:
    """Decodes each file once."""

    def __init__(self) -> None:
        self._frames: dict[Path, Array] = {}

    def of(self, piece: Slice) -> Array:
        """A slice's values, rescaled, with bright for high signal."""
        path = piece.header.path
        if path not in self._frames:
            self._frames[path] = _stored_frames(piece)
        if piece.index >= len(self._frames[path]):
            raise damaged(str(path))
        values = self._frames[path][piece.index]
        slope, intercept = piece.number("RescaleSlope") or 1, piece.number("RescaleIntercept")
        if piece.text("PhotometricInterpretation") == "MONOCHROME1":
            slope, intercept = -slope, -intercept
        return np.asarray(values if (slope, intercept) == (1, 0) else values * np.float64(slope) + intercept)


def _stored_frames(piece: Slice) -> Array:
    header, bits = piece.header, int(piece.number("BitsAllocated"))
    if piece.number("SamplesPerPixel", 1) != 1 or "PALETTE" in piece.text("PhotometricInterpretation"):
        raise InputError(f"{header.path} is a colour picture and not a scan; give the original T2 series.")
    if bits not in (8, 16, 32):
        raise InputError(f"{header.path} stores {bits} bits a pixel; convert the series to NIfTI or NRRD first.")
    shape = [int(piece.number(keyword, 1)) for keyword in ("NumberOfFrames", "Rows", "Columns")]
    check_size(shape, str(header.path))
    order = ">" if header.syntax == BIG_ENDIAN else "<"
    dtype = np.dtype(f"{order}{'i' if piece.number('PixelRepresentation') else 'u'}{bits // 8}")
    content, _ = dataset_bytes(header.path.read_bytes(), header)
    data = content[slice(*header.tags["PixelData"])]
    if header.syntax not in (IMPLICIT, EXPLICIT, DEFLATED, BIG_ENDIAN):
        data = _decompressed(header, data, shape, dtype, int(piece.number("BitsStored", bits)))
    count = math.prod(shape)
    # Some writers pad with zeros. Any other surplus means that the stated size is wrong.
    if len(data) < count * dtype.itemsize or data[count * dtype.itemsize + 1 :].strip(b"\0"):
        raise damaged(str(header.path))
    frames = np.frombuffer(data, dtype, count).reshape(shape)
    # Bits above those stored may hold an overlay, or no copy of the sign.
    unused = int(np.clip(bits - piece.number("BitsStored", bits), 0, bits - 1))
    return np.asarray(frames << unused >> unused)


def _element(tag: int, vr: bytes, value: bytes | str | int) -> bytes:
    raw = struct.pack("<H", value) if isinstance(value, int) else value.encode() if isinstance(value, str) else value
    raw += (b"\0" if vr == b"UI" else b" ") * (len(raw) % 2)
    return struct.pack("<HH2sH", tag >> 16, tag & 0xFFFF, vr, len(raw)) + raw


def _decompressed(header: Header, fragments: bytes, shape: list[int], dtype: np.dtype, stored_bits: int) -> bytes:
    """Have GDCM decode the pixels, from a file that holds nothing else.

    So it applies no rescaling of its own, and never sees a name or an attribute that it cannot cope with.
    """
    secondary_capture = "1.2.840.10008.5.1.4.1.1.7.3"
    meta = _element(0x00020002, b"UI", secondary_capture) + _element(0x00020010, b"UI", header.syntax)
    parts = [
        bytes(128) + b"DICM",
        _element(0x00020000, b"UL", struct.pack("<I", len(meta))) + meta,
        _element(0x00080016, b"UI", secondary_capture),
        _element(0x00280002, b"US", 1),
        _element(0x00280004, b"CS", "MONOCHROME2"),
        _element(0x00280008, b"IS", str(shape[0])),
        _element(0x00280010, b"US", shape[1]),
        _element(0x00280011, b"US", shape[2]),
        _element(0x00280100, b"US", 8 * dtype.itemsize),
        _element(0x00280101, b"US", stored_bits),
        _element(0x00280102, b"US", max(stored_bits - 1, 0)),
        _element(0x00280103, b"US", int(dtype.kind == "i")),
        _element(0x7FE00010, b"OB", b"") + b"\xff" * 4 + fragments,
    ]
    with tempfile.TemporaryDirectory() as folder:
        bare = Path(folder, "pixels.dcm")
        bare.write_bytes(b"".join(parts))
        try:
            image = sitk.ReadImage(str(bare), imageIO="GDCMImageIO")
        except RuntimeError as error:
            raise InputError(
                f"The compressed pixels of {header.path} cannot be decoded; export the series again, uncompressed."
            ) from error
    return sitk.GetArrayViewFromImage(image).astype(dtype).tobytes()
