"""The values of DICOM slices."""

import math
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ...errors import InputError
from ..formats.itk import itk_settings
from ..stored import check_size, damaged
from .series import Slice

_PIXEL_MODULE = """SOPInstanceUID SamplesPerPixel NumberOfFrames Rows Columns BitsAllocated BitsStored HighBit
    PixelRepresentation PixelData"""
_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7.3"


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
    from pydicom import dcmread, uid

    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = dcmread(header.path, force=True, specific_tags=_PIXEL_MODULE.split())
            dataset.PhotometricInterpretation = "MONOCHROME2"
            if dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value.is_compressed:
                frames = _decompressed(dataset).reshape(shape)
            # Some writers pad with zeros. Any other surplus means that the stated size is wrong.
            elif dataset.PixelData[math.prod(shape) * bits // 8 + 1 :].strip(b"\0"):
                raise ValueError("more pixels than stated")
            else:
                frames = dataset.pixel_array.reshape(-1, *shape[1:])
    except Exception as error:
        raise InputError(
            f"The pixels of {header.path} are damaged or cannot be decoded; export the series again, uncompressed."
        ) from error
    # Bits above those stored may hold an overlay, or no copy of the sign.
    unused = int(np.clip(bits - piece.number("BitsStored", bits), 0, bits - 1))
    return np.asarray(frames << unused >> unused)


def _decompressed(dataset: Any) -> Array:
    """GDCM gets a file of the pixels alone, so it applies no rescaling and meets no name that it cannot open."""
    dataset.SOPClassUID = dataset.file_meta.MediaStorageSOPClassUID = _SECONDARY_CAPTURE
    with tempfile.TemporaryDirectory() as folder, itk_settings():
        dataset.save_as(bare := str(Path(folder, "pixels.dcm")))
        return sitk.GetArrayFromImage(sitk.ReadImage(bare, imageIO="GDCMImageIO"))
