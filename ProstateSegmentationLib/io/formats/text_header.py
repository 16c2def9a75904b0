"""NRRD and MetaImage. ITK accepts compressed voxels whose checksum fails, and prints when a MetaImage is short."""

import math
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from ...errors import InputError
from ..stored import NO_ORIENTATION, Stored, damaged
from .itk import SURPLUS_BYTES, read_information, read_voxels

_MAX_HEADER_BYTES = 1 << 22
_HEADER = re.compile(rb"(?s)NRRD.*?\n(\r?\n|\Z)|.*?ElementDataFile *=[^\n]*\n?")
_DATA_FILE = re.compile(rb"(?im)^(ElementDataFile *= *|data ?file: *)(?! |LOCAL\s)([^\r\n]+)")
_COMPRESSED = re.compile(rb"(?im)^(CompressedData *= *[t1]|encoding: *gz)")
_ORIENTED = re.compile(rb"(?im)^(space ?directions:|(TransformMatrix|Rotation|Orientation) *=)")
# ITK misplaces LAS space and ignores units. Under the others, the amount of data cannot be checked.
_UNSUPPORTED = re.compile(
    rb'(?im)^(space: *(LAS|left-anterior)|(space ?)?units: *"(m|cm|um|microns?)"|encoding: *(bz|ascii|te?xt|hex)'
    rb"|line ?skip: *[1-9]|byte ?skip: *-|BinaryData *= *False"
    rb"|(ElementDataFile *=|data ?file:) *(LIST\s|.*%\d*d))[ -~]*"
)


def _header(path: Path) -> bytes:
    """Empty if the file has none."""
    with path.open("rb") as file:
        found = _HEADER.match(file.read(_MAX_HEADER_BYTES))
    return found[0] if found else b""


def data_file(path: Path, header: bytes = b"") -> Path | None:
    """Where a detached header keeps its voxels. The header is read unless it is given."""
    named = _DATA_FILE.search(header or _header(path))
    return path.parent / os.fsdecode(named[2].strip()) if named else None


def read_nrrd_or_metaimage(path: Path, copy: Path) -> Stored:
    if not (header := _header(path)):
        raise damaged(str(path))
    is_nrrd = header.startswith(b"NRRD")
    if line := _UNSUPPORTED.search(header):
        raise InputError(f"{path} has the unsupported setting {line[0].decode(errors='replace')!r}; save it as NIfTI.")
    source, target, start = path, copy, len(header)
    if detached := data_file(path, header):
        source, target, start = detached, copy.with_name("voxels.raw"), 0
        if not source.is_file():
            raise InputError(f"{path} needs its data file {source.name}, which is missing; copy both files together.")
        header = _DATA_FILE.sub(rb"\1voxels.raw", header)
        target.touch()
    reader = read_information(header, copy, "NrrdImageIO" if is_nrrd else "MetaImageIO", str(path))
    voxel = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents()))
    stated = math.prod(reader.GetSize()) * voxel.nbytes
    data = memoryview(source.read_bytes())[start:]
    length, whole = len(data), True
    if _COMPRESSED.search(header):
        inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
        length, whole = len(inflater.decompress(data, stated + SURPLUS_BYTES)), inflater.eof
    if not (whole and stated <= length <= stated + SURPLUS_BYTES):
        raise damaged(str(path))
    with target.open("ab") as file:
        file.write(data)
    return replace(read_voxels(reader), flags=() if _ORIENTED.search(header) else (NO_ORIENTATION,))
