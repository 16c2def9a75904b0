"""Reading exactly the voxels that a header promises."""

import bz2
import gzip
import math
import zlib
from collections.abc import Iterator, Sequence
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import InputError

_CHUNK_BYTES = 1 << 20
_MAX_HEADER_BYTES = 1 << 24


def header_lines(stream: BufferedIOBase) -> Iterator[str]:
    """The lines of a text header, without reading the whole of a file that turns out to have none."""
    while stream.tell() < _MAX_HEADER_BYTES and (line := stream.readline(_MAX_HEADER_BYTES)):
        yield line.decode(errors="surrogateescape").rstrip("\r\n")


def detached_file(header: Path, name: str) -> Path:
    """The data file that a header names."""
    path = header.parent / name
    if path.is_file():
        return path
    if name.startswith("LIST") or "%" in name:
        raise InputError(f"{header} spreads its voxels over many files; save it as a single file.")
    raise InputError(f"{header} needs its data file {name}, which is missing; copy both files together.")


def read_voxels(stream: BufferedIOBase, shape: Sequence[int], dtype: np.dtype, encoding: str, skip: int = 0) -> Array:
    """The rest of a stream, after ``skip`` decoded bytes; -1 skips all but the voxels.

    Memory grows with what is really there, and never far beyond what was promised. A compressed
    stream is read to its end, where its checksum is. Too few voxels, or far too many, raise ValueError.
    """
    count, content = math.prod(shape), bytearray()
    if not -1 <= skip <= _MAX_HEADER_BYTES:
        raise ValueError("impossible offset")
    limit = count * (32 if encoding == "text" else dtype.itemsize) + (_MAX_HEADER_BYTES if skip < 0 else skip)
    for chunk in _decoded(stream, encoding):
        content += chunk
        if len(content) > limit + _CHUNK_BYTES:
            raise ValueError("more voxels than the header states")
    if encoding == "text":
        return np.array(content[max(skip, 0) :].decode().replace(",", " ").split(), dtype).reshape(shape)
    start = len(content) - count * dtype.itemsize if skip < 0 else skip
    return np.frombuffer(content, dtype, count, start).reshape(shape)


def _decoded(stream: BufferedIOBase, encoding: str) -> Iterator[bytes]:
    if encoding == "zlib":
        inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)
        while not inflater.eof:
            packed = inflater.unconsumed_tail or stream.read(_CHUNK_BYTES)
            if not packed:
                raise EOFError
            yield inflater.decompress(packed, _CHUNK_BYTES)
        return
    if encoding == "gzip":
        stream = gzip.GzipFile(fileobj=stream)
    elif encoding == "bzip2":
        stream = bz2.BZ2File(stream)
    elif encoding not in ("raw", "text"):
        raise ValueError("unknown encoding")
    yield from iter(lambda: stream.read(_CHUNK_BYTES), b"")
