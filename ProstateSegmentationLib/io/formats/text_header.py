"""NRRD and MetaImage. ITK accepts compressed voxels whose checksum fails, and prints when a MetaImage is short."""

import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from ...errors import InputError
from ..stored import NO_ORIENTATION, Stored, damaged, from_image
from .gzip_trailer import gzip_checksum
from .itk import SURPLUS_BYTES, itk_path, read_information
from .names import link_or_copy, name_in_place, plain_folder

_MAX_HEADER_BYTES = 1 << 22
_HEADER = re.compile(rb"(?s)NRRD.*?\n(\r?\n|\Z)|.*?ElementDataFile *=[^\n]*\n?")
_DATA_FILE = re.compile(rb"(?im)^(ElementDataFile *= *|data ?file: *)(?! |LOCAL\s)([^\r\n]+)")
# ITK takes other names of a data file for a list or a pattern, or cannot open them.
_PLAIN_DATA_NAME = re.compile(r"(?!LIST)[\w .+-]+", re.ASCII)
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


def read_nrrd_or_metaimage(path: Path) -> Stored:
    """Read a file of either format, which its content decides."""
    if not (header := _header(path)):
        raise damaged(str(path))
    if line := _UNSUPPORTED.search(header):
        raise InputError(f"{path} has the unsupported setting {line[0].decode(errors='replace')!r}; save it as NIfTI.")
    detached = data_file(path, header)
    if detached and not detached.is_file():
        raise InputError(f"{path} needs its data file {detached.name}, which is missing; copy both files together.")
    with _detached_header(path, header, detached) if detached else itk_path(path) as name:
        reader = read_information(name, "NrrdImageIO" if header.startswith(b"NRRD") else "MetaImageIO", str(path))
        voxel = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID(), reader.GetNumberOfComponents()))
        stated_bytes = math.prod(reader.GetSize()) * voxel.nbytes
        source, start = (detached, 0) if detached else (path, len(header))
        is_compressed = bool(_COMPRESSED.search(header))
        checksum = gzip_checksum(source, stated_bytes) if is_compressed and header.startswith(b"NRRD") else None
        if checksum is None and not _is_whole(source, start, stated_bytes, is_compressed):
            raise damaged(str(path))
        image = reader.Execute()
    # A checksum spares inflating twice. It differs too where ITK has swapped bytes or axes.
    is_unproven = checksum is not None and checksum != zlib.crc32(sitk.GetArrayViewFromImage(image).data)
    if is_unproven and not _is_whole(source, start, stated_bytes, is_compressed):
        raise damaged(str(path))
    view = from_image(image)
    return replace(view, voxels=view.voxels.copy(), flags=() if _ORIENTED.search(header) else (NO_ORIENTATION,))


@contextmanager
def _detached_header(path: Path, header: bytes, data: Path) -> Iterator[str]:
    """Yield a name of the header under which ITK also finds its data file."""
    with name_in_place(path) as name, name_in_place(data, data.name) as data_name:
        if name and data_name and _PLAIN_DATA_NAME.fullmatch(data.name) and Path(name).parent == Path(data_name).parent:
            yield name
            return
    with plain_folder() as folder:
        link_or_copy(data, folder / "voxels.raw")
        (folder / "header").write_bytes(_DATA_FILE.sub(rb"\1voxels.raw", header))
        yield str(folder / "header")


def _is_whole(path: Path, start: int, stated_bytes: int, compressed: bool) -> bool:
    """Whether a file, from ``start`` on, holds the voxels that its header states and little else."""
    most = stated_bytes + SURPLUS_BYTES
    if not compressed:
        return stated_bytes <= path.stat().st_size - start <= most
    inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
    return len(inflater.decompress(memoryview(path.read_bytes())[start:], most)) >= stated_bytes and inflater.eof
