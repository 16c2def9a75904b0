"""The values of DICOM slices."""

import math
import os
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ..._shared.files import scratch_folder
from ...errors import InputError
from ..formats.itk import itk_path, itk_settings
from ..stored import check_size, damaged, is_out_of_memory
from .files import Opener, on_disk, seekable
from .header import PIXEL_KEYWORDS
from .series import Slice

_PIXEL_MODULE = """SOPInstanceUID SamplesPerPixel NumberOfFrames Rows Columns BitsAllocated BitsStored HighBit
    PixelRepresentation"""
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7.3"


class Pixels:
    """Decodes each file once."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._frames: dict[Path, Array] = {}

    def stored(self, piece: Slice) -> Array:
        """A slice's (row, column) values as the file holds them."""
        path = piece.header.path
        if path not in self._frames:
            self._frames[path] = _stored_frames(piece, self._opener)
        if piece.index >= len(self._frames[path]):
            raise damaged(str(path))
        return np.asarray(self._frames[path][piece.index])

    def of(self, piece: Slice) -> Array:
        """A slice's values, rescaled, with bright for high signal."""
        values = self.stored(piece)
        slope, intercept = piece.number("RescaleSlope") or 1, piece.number("RescaleIntercept")
        if piece.text("PhotometricInterpretation") == "MONOCHROME1":
            slope, intercept = -slope, -intercept
        return np.asarray(values if (slope, intercept) == (1, 0) else values * np.float64(slope) + intercept)


def _stored_frames(piece: Slice, opener: Opener) -> Array:
    header, bits = piece.header, int(piece.number("BitsAllocated"))
    if piece.number("SamplesPerPixel", 1) != 1 or "PALETTE" in piece.text("PhotometricInterpretation"):
        raise InputError(f"{header.path} is a colour picture and not a scan; give the original T2 series.")
    if bits not in (8, 16, 32):
        raise InputError(f"{header.path} stores {bits} bits a pixel; convert the series to NIfTI or NRRD first.")
    shape = [int(piece.number(keyword, 1)) for keyword in ("NumberOfFrames", "Rows", "Columns")]
    check_size(shape, str(header.path))
    with opener.open(header.path) as file, warnings.catch_warnings(action="ignore"):
        content = seekable(file)
        try:
            frames = _decoded(content, piece, shape, bits)
        except Exception as error:
            if is_out_of_memory(error):
                raise MemoryError from error
            raise InputError(
                f"The pixels of {header.path} are damaged or cannot be decoded; export the series again, uncompressed."
            ) from error
    # Bits above those stored may hold an overlay, or no copy of the sign.
    unused = int(np.clip(bits - piece.number("BitsStored", bits), 0, bits - 1))
    return np.asarray(frames if frames.dtype.kind == "f" else frames << unused >> unused)


def _decoded(file: IO[bytes], piece: Slice, shape: list[int], bits: int) -> Array:
    from pydicom import dcmread, uid

    dataset = dcmread(file, force=True, specific_tags=[*_PIXEL_MODULE.split(), *PIXEL_KEYWORDS])
    dataset.PhotometricInterpretation = "MONOCHROME2"
    if dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value.is_compressed:
        return _decompressed(dataset, piece).reshape(shape)
    # Some writers pad with zeros. Any other surplus means that the stated size is wrong.
    if dataset.get("PixelData", b"")[math.prod(shape) * bits // 8 + 1 :].strip(b"\0"):
        raise ValueError("more pixels than stated")
    return np.asarray(dataset.pixel_array.reshape(-1, *shape[1:]))


def _decompressed(dataset: Any, piece: Slice) -> Array:
    """GDCM reads only files, and rescales by rules of its own. So it gets one of the pixels alone, if need be."""
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = _SECONDARY_CAPTURE
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("pixels"), "wb") as memory:
            dataset.save_as(memory)
            memory.flush()
            return _read_by_gdcm(Path(f"/proc/self/fd/{memory.fileno()}"))
    path = piece.header.path
    if on_disk(path) == path and _is_plain(piece):
        return _read_by_gdcm(path)
    with scratch_folder() as folder:
        dataset.save_as(bare := folder / "pixels.dcm")
        return _read_by_gdcm(bare)


def _is_plain(piece: Slice) -> bool:
    """Whether GDCM would leave the values of a slice's file as they are stored. Philips also rescales privately."""
    return (
        (piece.number("RescaleSlope", 1), piece.number("RescaleIntercept")) == (1, 0)
        and piece.text("PhotometricInterpretation") == "MONOCHROME2"
        and "PerFrameFunctionalGroupsSequence" not in piece.tags
        and "philips" not in piece.text("Manufacturer").lower()
    )


def _read_by_gdcm(path: Path) -> Array:
    with itk_settings(), itk_path(path) as name:
        return sitk.GetArrayFromImage(sitk.ReadImage(name, imageIO="GDCMImageIO"))
