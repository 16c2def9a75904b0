"""NRRD, with the data attached or in one file beside the header."""

import re
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from ...arrays import Array
from ..stored import NO_ORIENTATION, Stored, check_size, unit_normal
from .payload import detached_file, header_lines, read_voxels

_TYPES = {
    name: code
    for code, names in {
        "i1": "signed char,int8",
        "u1": "uchar,unsigned char,uint8",
        "i2": "short,signed short,int16",
        "u2": "ushort,unsigned short,uint16",
        "i4": "int,signed,int32",
        "u4": "uint,unsigned,uint32",
        "i8": "longlong,long long,signed long long,int64",
        "u8": "ulonglong,unsigned long long,uint64",
        "f4": "float",
        "f8": "double",
    }.items()
    for name in names.split(",")
}
_TO_LPS = {"lps": (1, 1, 1), "ras": (-1, -1, 1), "las": (1, -1, 1)}
_LAS = "Programs built on ITK misplace a NRRD file in LAS space, so they may not show the result on it."
_UNIT_MM = {"m": 1000.0, "cm": 10.0, "um": 0.001, "micron": 0.001, "microns": 0.001}


def read_nrrd(path: Path) -> Stored:
    with path.open("rb") as stream:
        header, fields = _parse(stream)
        size = [int(length) for length in header["sizes"].split()]
        check_size(size, str(path))
        if "datafile" in header:
            with detached_file(path, header["datafile"]).open("rb") as detached:
                voxels = _voxels(detached, header, size)
        else:
            voxels = _voxels(stream, header, size)
    axes, steps, origin = _geometry(header, len(size))
    spatial = [len(size) - 1 - axis for axis in reversed(axes)]
    voxels = np.moveaxis(voxels, spatial, range(-len(axes), 0)).reshape(-1, *(size[axis] for axis in reversed(axes)))
    if steps.shape == (3, 2):
        steps, voxels = np.column_stack([steps, unit_normal(steps)]), voxels[:, None]
    notes = (_LAS,) * (_space(header) == "las")
    flags = () if "spacedirections" in header else (NO_ORIENTATION,)
    return Stored(voxels, steps, origin, fields=fields, notes=notes, flags=flags)


def _parse(stream: BufferedIOBase) -> tuple[dict[str, str], dict[str, str]]:
    """The standard fields, named without spaces, and the free ones."""
    lines, header, fields = header_lines(stream), {}, {}
    if not next(lines, "").startswith("NRRD000"):
        raise ValueError("not NRRD")
    for line in iter(lambda: next(lines, ""), ""):
        if match := re.match(r"([^#].*?):([= ])(.*)", line):
            key, kind, value = match.groups()
            if kind == "=":
                fields[key] = value
            else:
                header[key.replace(" ", "").lower()] = value.strip()
    return header, fields


def _voxels(stream: BufferedIOBase, header: dict[str, str], size: list[int]) -> Array:
    code = _TYPES[header["type"].lower().removesuffix("_t").removesuffix(" int")]
    dtype = np.dtype((">" if header.get("endian") == "big" else "<") + code)
    for _ in zip(range(int(header.get("lineskip", 0))), header_lines(stream), strict=False):
        pass
    encoding = {"gz": "gzip", "bz2": "bzip2", "txt": "text", "ascii": "text"}.get(
        header["encoding"].lower(), header["encoding"].lower()
    )
    return read_voxels(stream, size[::-1], dtype, encoding, int(header.get("byteskip", 0)))


def _space(header: dict[str, str]) -> str:
    """The initials of an anatomical space, such as ``lps``."""
    words = header.get("space", "").lower().split("-")
    return "".join(word[:1] for word in words[:3]) if len(words) >= 3 else words[0][:3]


def _vectors(text: str) -> list[list[float] | None]:
    return [
        [float(number) for number in vector.split(",")[:3]] if vector else None
        for vector in re.findall(r"\(([^)]*)\)|none", text)
    ]


def _geometry(header: dict[str, str], count: int) -> tuple[list[int], Array, Array]:
    """Which of the file's axes are spatial, their steps and the origin, in LPS millimetres."""
    if "spacedirections" in header:
        vectors = _vectors(header["spacedirections"])
        axes = [axis for axis, vector in enumerate(vectors) if vector][:3]
        steps = np.array([vectors[axis] for axis in axes]).T
    else:
        kinds = header.get("kinds", "domain " * count).split()
        axes = [axis for axis, kind in enumerate(kinds) if kind in ("domain", "space", "???", "none")][:3]
        spacings = header.get("spacings", "1 " * count).split()
        steps = np.diag(np.nan_to_num([float(spacings[axis]) for axis in axes], nan=1))
    origin = np.array(_vectors(header["spaceorigin"])[0] if "spaceorigin" in header else [0] * len(steps), float)
    if not 2 <= len(axes) <= len(steps) or origin.shape != (len(steps),):
        raise ValueError("not an image")
    unit = header.get("spaceunits", header.get("units", "mm")).replace('"', " ").split()[:1]
    scale = np.array(_TO_LPS.get(_space(header), (1, 1, 1))[: len(steps)]) * _UNIT_MM.get("".join(unit), 1.0)
    return axes, steps * scale[:, None], origin * scale
