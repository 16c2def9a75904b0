"""NIfTI-1 and NIfTI-2, placed where ITK, and so Slicer, places them."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import Array
from ...errors import InputError
from ...results.result import Flag
from ..stored import NO_ORIENTATION, Stored, check_geometry, check_size, shear_degrees, squared
from .payload import read_voxels

# Each field's type and offset in NIfTI-1, then in NIfTI-2.
_FIELDS = {
    "dim": (("8i2", 40), ("8i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl": (("2f4", 112), ("2f8", 176)),
    "units": (("u1", 123), ("i4", 500)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quatern": (("3f4", 256), ("3f8", 352)),
    "qoffset": (("3f4", 268), ("3f8", 376)),
    "srow": (("(3,4)f4", 280), ("(3,4)f8", 400)),
    "magic": (("S3", 344), ("S3", 4)),
}
_HEADER_BYTES = (348, 540)
_MAX_EXTENSION_BYTES = 1 << 26
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_COLOUR_CHANNELS = {128: 3, 2304: 4}
_UNIT_MM = {1: 1000.0, 3: 0.001}
_SCANNER, _ALIGNED = 1, 2
_RAS_TO_LPS = np.array([[-1.0], [-1.0], [1.0]])

_CONFLICT = Flag(
    "conflicting_geometry",
    "The NIfTI header gives two orientations or voxel sizes that disagree; the one that Slicer shows was used, "
    "so check the outline and the volume.",
)
_SHIFTED = "The NIfTI header's qform and sform differ in position; the result lies where Slicer shows the scan."


def read_nifti(path: Path) -> Stored:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        header, order = _parse(stream.read(max(_HEADER_BYTES)))
        count, code = int(header["dim"][0]), int(header["datatype"])
        if not 1 <= count <= 7 or not min(_HEADER_BYTES) <= header["vox_offset"] < _MAX_EXTENSION_BYTES:
            raise ValueError("impossible header")
        if code not in _TYPES and code not in _COLOUR_CHANNELS:
            raise InputError(f"{path} holds complex or unknown voxels (type {code}); export the magnitude image.")
        size = [*header["dim"][1 : count + 1].tolist(), 1, 1][: max(count, 3)]
        channels = _COLOUR_CHANNELS.get(code, 1)
        check_size([*size, channels], str(path))
        stream.seek(int(header["vox_offset"]))
        voxels = read_voxels(stream, [*size[::-1], channels], np.dtype(order + _TYPES.get(code, "u1")), "raw")
    voxels = np.moveaxis(voxels, -1, 0).reshape(-1, *size[2::-1])
    slope, intercept = np.nan_to_num(header["scl"].astype(float), posinf=0, neginf=0)
    if slope != 0 and (slope, intercept) != (1, 0):
        voxels = voxels * slope + intercept
    affine, notes, flags = _geometry(header, str(path))
    affine = affine * _UNIT_MM.get(int(header["units"]) & 7, 1.0)
    if count < 3 and np.allclose(affine[2, :2], 0):
        return Stored(voxels[:, 0], affine[:2, :2], affine[:2, 3])
    # Where the steps' lengths are pixdim's but for rounding, they are exactly pixdim's, as in ITK.
    pixdim = header["pixdim"][1:4].astype(float)
    stated = pixdim if np.allclose(np.linalg.norm(affine[:, :3], axis=0), pixdim, rtol=1e-9, atol=0) else None
    return Stored(voxels, affine[:, :3], affine[:, 3], stated, notes=notes, flags=flags)


def _parse(start: bytes) -> tuple[Any, str]:
    """The header's fields, and the file's byte order."""
    for order in "<>":
        size = int(np.frombuffer(start, order + "i4", 1)[0])
        if size in _HEADER_BYTES:
            version = _HEADER_BYTES.index(size)
            layout = np.dtype({name: places[version] for name, places in _FIELDS.items()})  # type: ignore[call-overload]
            header = np.frombuffer(start, layout.newbyteorder(order), 1)[0]
            if header["magic"] in (b"n+1", b"n+2"):
                return header, order
    raise ValueError("not NIfTI")


def _qform(header: Any, spacing: Array) -> Array:
    b, c, d = vector = header["quatern"].astype(float)
    rest = 1 - vector @ vector
    a = np.sqrt(rest) if rest > 1e-7 else 0.0
    cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
    rotation = np.eye(3) + 2 * (a * cross + cross @ cross) / (a * a + vector @ vector)
    handedness = [1, 1, -1 if header["pixdim"][0] < 0 else 1]
    return np.column_stack([rotation * spacing * handedness, header["qoffset"]]) * _RAS_TO_LPS


def _geometry(header: Any, name: str) -> tuple[Array, tuple[str, ...], tuple[Flag, ...]]:
    """The 3 x 4 affine to LPS, with notes and flags."""
    pixdim = np.abs(header["pixdim"][1:4].astype(float))
    stated = np.isfinite(pixdim) & (pixdim > 0)
    sform = header["srow"].astype(float) * _RAS_TO_LPS
    has_qform, code = header["qform_code"] > 0, header["sform_code"]
    if code <= 0 or (has_qform and (code > _ALIGNED or not sform.any())):
        # A form that maps to a template says nothing of the patient's own geometry.
        spacing = np.where(stated | (np.arange(3) >= header["dim"][0]), np.where(stated, pixdim, 1), 0)
        return (_qform(header, spacing), (), ()) if has_qform else (np.eye(3, 4) * [*spacing, 0], (), (NO_ORIENTATION,))
    check_geometry(sform[:, :3], sform[:, 3], name)
    lengths = np.linalg.norm(sform[:, :3], axis=0)
    spacing = np.where(stated, pixdim, lengths)
    conflict = not np.allclose(spacing, lengths, rtol=0.02, atol=0)
    affine, shifted = np.column_stack([squared(sform[:, :3] * spacing / lengths), sform[:, 3]]), False
    if has_qform:
        qform = _qform(header, spacing)
        turned = np.abs((qform - affine)[:, :3] / spacing).max()
        moved_mm = np.abs(qform - affine)[:, 3].max()
        conflict, shifted = conflict or turned > 0.5, turned > 0.02 or moved_mm > 0.1
        if shear_degrees(sform[:, :3]) > 0.006 or (code != _SCANNER and (turned > 1e-4 or moved_mm > 1e-4)):
            affine = qform
    return affine, (_SHIFTED,) * bool(shifted and not conflict), (_CONFLICT,) * bool(conflict)
