"""NIfTI-1, as one file or as a pair.

ITK reads the header, so that the geometry is the one that Slicer shows. The voxels are read here: ITK fills a truncated
file with zeros, turns NaN into zero, and asked for ``a.nii.gz`` takes the voxels of an ``a.nii`` beside it.
"""

import gzip
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ...errors import Flag, InputError
from ..stored import NO_ORIENTATION, Stored, check_geometry, damaged, shear_degrees, squared
from .itk import SURPLUS_BYTES, read_information
from .names import name_in_place, plain_folder

PAIR_SUFFIXES = (".hdr.gz", ".hdr")
SUFFIXES = (".nii.gz", ".nii", *PAIR_SUFFIXES)

#: Where the voxels begin in a file without extensions.
VOXEL_OFFSET = 352
_CHUNK_BYTES = 1 << 18
_HEADER_BYTES, _MAX_EXTENSION_BYTES = 348, 1 << 26
#: The type and offset of the header's fields, after nifti1.h. Each `text` is a run of fields that may name the patient.
_LAYOUT: Any = {
    "text1": ("S28", 4),
    "axes": ("i2", 40),
    "qfac": ("f4", 76),
    "pixdim": ("3f4", 80),
    "scaling": ("2f4", 112),
    "units": ("u1", 123),
    "text2": ("S104", 148),
    "codes": ("2i2", 252),
    "quaternion": ("3f4", 256),
    "qoffset": ("3f4", 268),
    "sform": ("(3,4)f4", 280),
    "text3": ("S16", 328),
    "magic": ("S4", 344),
}
_FIELDS = np.dtype(_LAYOUT)
_VOXEL_TYPES = {
    2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 128: "3u1", 256: "i1", 512: "u2", 768: "u4",
    1024: "i8", 1280: "u8", 1792: "c16", 2304: "4u1",
}  # fmt: skip
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
#: ITK refuses an sform whose cosines are off by 1e-4, which is 0.006 degrees.
ACCEPTED_SHEAR_DEGREES = 0.001
_CONFLICT = Flag(
    "conflicting_geometry",
    "The NIfTI header gives two orientations or voxel sizes that disagree; the one that Slicer shows was used, "
    "so check the outline and the volume.",
)
_SHIFTED = "The NIfTI header's qform and sform differ in position; the result lies where Slicer shows the scan."


def other_half(path: Path) -> Path | None:
    """The .img of a pair's .hdr, or the .hdr of its .img, if it exists. Either may be compressed."""
    stem, half = re.split(r"(?i)\.(hdr|img)(?:\.gz)?$", path.name)[:2]
    other = "img" if half.lower() == "hdr" else "hdr"
    endings = (other, f"{other}.gz", other.upper(), f"{other}.gz".upper())
    return next(filter(Path.is_file, (path.with_name(f"{stem}.{ending}") for ending in endings)), None)


def read_nifti(path: Path, is_pair: bool) -> Stored:
    """Read a .nii, or the .hdr of a pair. Compression is judged by content."""
    with _opened(path) as stream:
        header = stream.read(_HEADER_BYTES)
        true_suffix = (".hdr" if is_pair else ".nii") + (".gz" if isinstance(stream, gzip.GzipFile) else "")
    order = _byte_order(header, is_pair, path)
    fields = np.frombuffer(header, _FIELDS.newbyteorder(order), 1)[0]
    notes, flags = _check_forms(fields, str(path))
    reader = _read_header(path, true_suffix, header, order)
    source = other_half(path) if is_pair else path
    if source is None:
        raise InputError(f"{path} needs its .img data file, which is missing; copy both files together.")
    voxels = _scaled(_read_voxels(source, reader, order), *fields["scaling"].tolist())
    count = reader.GetDimension()
    axes = min(count, 3)
    spacing_mm = np.array(reader.GetSpacing()[:axes])
    steps_mm = np.reshape(reader.GetDirection(), (count, count))[:axes, :axes] * spacing_mm
    return Stored(voxels, steps_mm, np.array(reader.GetOrigin()[:axes]), np.abs(spacing_mm), notes=notes, flags=flags)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    with path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file


def _byte_order(header: bytes, is_pair: bool, path: Path) -> Literal["<", ">"]:
    """Refuse what is not NIfTI-1."""
    if header[4:7] in (b"n+2", b"ni2"):
        raise InputError(f"{path} is NIfTI-2, which ITK and Slicer do not read; save it as NIfTI-1 or NRRD.")
    little, big = (header.startswith(_HEADER_BYTES.to_bytes(4, order)) for order in ("little", "big"))
    if len(header) < _HEADER_BYTES:
        raise damaged(str(path))
    if header[344:347] == (b"ni1" if is_pair else b"n+1"):
        return "<" if little else ">"
    if is_pair and (little or big):
        raise InputError(
            f"{path} is an Analyze 7.5 pair (.hdr and .img), which does not say reliably how the patient lay; "
            "convert the original DICOM to NIfTI or NRRD."
        )
    raise damaged(str(path))


def _read_header(path: Path, true_suffix: str, header: bytes, order: Literal["<", ">"]) -> sitk.ImageFileReader:
    """Where ITK would refuse the file's name or its slightly skewed sform, it gets a header of the numbers alone."""
    edited = bytearray(header)
    fields = np.frombuffer(edited, _FIELDS.newbyteorder(order), 1)[0]
    (qform_code, sform_code), sform = fields["codes"], fields["sform"][:, :3].astype(float)
    if qform_code <= 0 < sform_code and shear_degrees(sform) > ACCEPTED_SHEAR_DEGREES:
        fields["sform"][:, :3] = squared(sform)
    else:
        with name_in_place(path, true_suffix) as name:
            if name:
                return read_information(name, "NiftiImageIO", str(path))
    fields["text1"] = fields["text2"] = fields["text3"] = b""
    with plain_folder() as folder:
        copy = folder / ("header" + true_suffix.removesuffix(".gz"))
        copy.write_bytes(edited)
        return read_information(str(copy), "NiftiImageIO", str(path))


def _read_voxels(path: Path, reader: sitk.ImageFileReader, order: Literal["<", ">"]) -> Array:
    """The stored values as (frame, z, y, x) or (frame, y, x). Colour channels are frames."""
    start, code, *dim = (
        int(float(reader.GetMetaData(key))) for key in ("vox_offset", "datatype", *map("dim[{}]".format, range(8)))
    )
    if code not in _VOXEL_TYPES or reader.GetDimension() < 2 or not 0 <= start <= _MAX_EXTENSION_BYTES:
        raise damaged(str(path))
    voxel_type, count = np.dtype(_VOXEL_TYPES[code]), math.prod(dim[1 : dim[0] + 1])
    content = np.empty(count * voxel_type.itemsize, np.uint8)
    with _opened(path) as stream:
        stream.seek(start)
        # In pieces, as gzip would otherwise hold all the voxels twice more.
        pieces = np.split(content, range(_CHUNK_BYTES, len(content), _CHUNK_BYTES))
        is_filled = all(stream.readinto(piece.data) == len(piece) for piece in pieces)
        if not is_filled or len(stream.read(SURPLUS_BYTES + 1)) > SURPLUS_BYTES:
            raise damaged(str(path))
    values = np.frombuffer(content.data, voxel_type.newbyteorder(order))
    return values.T.astype(voxel_type.base, order="C", copy=False).reshape(-1, *reader.GetSize()[:3][::-1])


def _scaled(values: Array, slope: float, intercept: float) -> Array:
    """Apply the header's scaling, with the precision that ITK gives it."""
    slope = slope if slope and math.isfinite(slope) else 1.0
    intercept = intercept if math.isfinite(intercept) else 0.0
    if (slope, intercept) == (1, 0):
        return values
    scaled = values * np.float64(slope) + intercept
    return np.asarray(scaled, values.dtype if values.dtype.kind in "fc" else np.float32)


def _check_forms(fields: np.void, name: str) -> tuple[tuple[str, ...], tuple[Flag, ...]]:
    """Notes and flags about the qform and the sform. Between the two, ITK chooses."""
    (qform_code, sform_code), sform, pixdim = fields["codes"], fields["sform"].astype(float), np.abs(fields["pixdim"])
    axes = np.clip(fields["axes"], 2, 3)
    # ITK takes a voxel size of zero for 1 mm.
    check_geometry(np.diag(pixdim[:axes]), np.zeros(3), name)
    # Codes above 2 map to a template, which says nothing of the patient's own geometry.
    if sform_code <= 0 or (qform_code > 0 and (sform_code > 2 or not sform.any())):
        return (), (NO_ORIENTATION,) if qform_code <= 0 else ()
    check_geometry(sform[:, :3], sform[:, 3], name)
    lengths = np.linalg.norm(sform[:, :3], axis=0)
    if not np.allclose(pixdim, lengths, rtol=0.02, atol=0):
        return (), (_CONFLICT,)
    if qform_code <= 0:
        return (), ()
    turned = np.abs(_qform_direction(fields) - sform[:, :3] / lengths)[:axes, :axes].max()
    moved_mm = np.abs(fields["qoffset"] - sform[:, 3])[:axes].max() * _MM_PER_UNIT.get(fields["units"] & 7, 1.0)
    if turned > 0.5:
        return (), (_CONFLICT,)
    return (_SHIFTED,) if turned > 0.02 or moved_mm > 0.1 else (), ()


def _qform_direction(fields: np.void) -> Array:
    """The direction cosines, in RAS, of the quaternion (a, b, c, d) whose last three parts are stored."""
    bcd = fields["quaternion"].astype(float)
    a = math.sqrt(max(1 - bcd @ bcd, 0))
    rotation = (a * a - bcd @ bcd) * np.eye(3) + 2 * np.outer(bcd, bcd) + 2 * a * np.cross(np.eye(3), bcd)
    return np.asarray(rotation * [1, 1, -1 if fields["qfac"] < 0 else 1])
