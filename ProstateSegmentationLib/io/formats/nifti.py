"""NIfTI. ITK fills a truncated file with zeros, turns NaN into zero, and refuses a slightly skewed sform."""

import gzip
import math
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from ...errors import Flag, InputError
from ..stored import NO_ORIENTATION, Stored, check_geometry, damaged, squared
from .itk import SURPLUS_BYTES, read_information, read_voxels

_HEADER_BYTES, _MAX_EXTENSION_BYTES = 348, 1 << 26
# The type and offset of the fields that must be seen before ITK rejects or replaces them.
_FIELDS = np.dtype(
    {
        "names": ["axes", "pixdim", "codes", "sform"],
        "formats": ["i2", "3f4", "2i2", "(3,4)f4"],
        "offsets": [40, 80, 252, 280],
    }
)
_CONFLICT = Flag(
    "conflicting_geometry",
    "The NIfTI header gives two orientations or voxel sizes that disagree; the one that Slicer shows was used, "
    "so check the outline and the volume.",
)
_SHIFTED = "The NIfTI header's qform and sform differ in position; the result lies where Slicer shows the scan."


def read_nifti(path: Path, copy: Path) -> Stored:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        header = stream.read(_HEADER_BYTES)
        if header[4:7] == b"n+2":
            raise InputError(f"{path} is NIfTI-2, which ITK and Slicer do not read; save it as NIfTI-1 or NRRD.")
        if header[344:347] != b"n+1":
            raise damaged(str(path))
        order: Literal["<", ">"] = "<" if header.startswith(_HEADER_BYTES.to_bytes(4, "little")) else ">"
        header, notes, flags = _checked_geometry(header, order, copy, str(path))
        reader = read_information(header, copy, "NiftiImageIO", str(path))
        start, bits, *size = (
            int(float(reader.GetMetaData(key))) for key in ("vox_offset", "bitpix", *map("dim[{}]".format, range(8)))
        )
        count = math.prod(size[1 : size[0] + 1])
        end = min(start, _MAX_EXTENSION_BYTES) + count * bits // 8
        content = header + stream.read(end + SURPLUS_BYTES - len(header))
        if len(content) < end or start > _MAX_EXTENSION_BYTES or stream.read(1):
            raise damaged(str(path))
    copy.write_bytes(content)
    stored = read_voxels(reader)
    if reader.GetMetaData("datatype") in ("16", "64"):
        floats = np.frombuffer(content, f"{order}f{bits // 8}", count, start)
        stored.voxels[~np.isfinite(floats).reshape(stored.voxels.shape)] = np.nan
    return replace(stored, notes=notes, flags=flags)


def _checked_geometry(
    header: bytes, order: Literal["<", ">"], copy: Path, name: str
) -> tuple[bytes, tuple[str, ...], tuple[Flag, ...]]:
    """A header that ITK accepts, with notes and flags. Between a qform and an sform, ITK chooses."""
    edited = bytearray(header)
    fields = np.frombuffer(edited, _FIELDS.newbyteorder(order), 1)[0]
    (qform_code, sform_code), sform, pixdim = fields["codes"], fields["sform"].astype(float), np.abs(fields["pixdim"])
    # ITK takes a voxel size of zero for 1 mm.
    check_geometry(np.diag(pixdim[: np.clip(fields["axes"], 2, 3)]), np.zeros(3), name)
    # Codes above 2 map to a template, which says nothing of the patient's own geometry.
    if sform_code <= 0 or (qform_code > 0 and (sform_code > 2 or not sform.any())):
        return header, (), (NO_ORIENTATION,) * bool(qform_code <= 0)
    check_geometry(sform[:, :3], sform[:, 3], name)
    conflict = not np.allclose(pixdim, np.linalg.norm(sform[:, :3], axis=0), rtol=0.02, atol=0)
    fields["sform"][:, :3] = squared(sform[:, :3])
    if qform_code <= 0:
        return bytes(edited), (), (_CONFLICT,) * conflict
    forms = []
    for codes in ((1, 0), (0, 1)):
        fields["codes"] = codes
        forms.append(read_information(bytes(edited), copy, "NiftiImageIO", name))
    turned = np.ptp([form.GetDirection() for form in forms], axis=0).max()
    moved_mm = np.ptp([form.GetOrigin() for form in forms], axis=0).max()
    if conflict or turned > 0.5:
        return header, (), (_CONFLICT,)
    return header, (_SHIFTED,) * bool(turned > 0.02 or moved_mm > 0.1), ()
