"""MetaImage, with the data attached (.mha) or in one file beside the header (.mhd)."""

from io import BufferedIOBase
from pathlib import Path

import numpy as np

from ...arrays import Array
from ..stored import NO_ORIENTATION, Stored, check_size
from .payload import detached_file, header_lines, read_voxels

_TYPES = {
    "CHAR": "i1",
    "UCHAR": "u1",
    "SHORT": "i2",
    "USHORT": "u2",
    "INT": "i4",
    "UINT": "u4",
    "LONG": "i4",
    "ULONG": "u4",
    "LONG_LONG": "i8",
    "ULONG_LONG": "u8",
    "FLOAT": "f4",
    "DOUBLE": "f8",
}
_DIRECTION_KEYS = ("TransformMatrix", "Rotation", "Orientation")


def read_metaimage(path: Path) -> Stored:
    with path.open("rb") as stream:
        header = {}
        for line in header_lines(stream):
            key, _, value = line.partition("=")
            header[key.strip()] = value.strip()
            if "ElementDataFile" in header:
                break
        size = [int(length) for length in header["DimSize"].split()]
        channels = int(header.get("ElementNumberOfChannels", 1))
        check_size([*size, channels], str(path))
        if header["ElementDataFile"].upper() == "LOCAL":
            voxels = _voxels(stream, header, [*size[::-1], channels])
        else:
            with detached_file(path, header["ElementDataFile"]).open("rb") as detached:
                voxels = _voxels(detached, header, [*size[::-1], channels])
    count, axes = len(size), min(len(size), 3)
    if count < 2:
        raise ValueError("not an image")
    spacing = _numbers(header, ("ElementSpacing", "ElementSize"), np.ones(count))
    steps = _numbers(header, _DIRECTION_KEYS, np.eye(count)).T * spacing
    origin = _numbers(header, ("Offset", "Position", "Origin"), np.zeros(count))
    flags = () if header.keys() & _DIRECTION_KEYS else (NO_ORIENTATION,)
    frames = np.moveaxis(voxels, -1, 0).reshape(-1, *size[2::-1])
    return Stored(frames, steps[:axes, :axes], origin[:axes], np.abs(spacing[:axes]), flags=flags)


def _numbers(header: dict[str, str], synonyms: tuple[str, ...], default: Array) -> Array:
    text = next((header[key] for key in synonyms if key in header), None)
    return default if text is None else np.array(text.split(), float).reshape(default.shape)


def _voxels(stream: BufferedIOBase, header: dict[str, str], shape: list[int]) -> Array:
    def true(key: str, default: str = "") -> bool:
        return header.get(key, default).lower() in ("true", "1")

    order = ">" if true("BinaryDataByteOrderMSB") or true("ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[header["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")])
    encoding = "zlib" if true("CompressedData") else "raw" if true("BinaryData", "true") else "text"
    skip = int(header.get("HeaderSize", 0))
    if skip > 0:
        stream.seek(skip)
    return read_voxels(stream, shape, dtype, encoding, min(skip, 0))
