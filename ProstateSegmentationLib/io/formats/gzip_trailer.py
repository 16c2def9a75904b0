"""The last eight bytes of a gzip stream: the CRC-32 and the length of its content (RFC 1952)."""

import os
import struct
from pathlib import Path

_TRAILER = struct.Struct("<II")


def gzip_checksum(path: Path, content_bytes: int) -> int | None:
    """The CRC-32 at a file's end, or None unless it ends as a gzip stream of that much content does."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TRAILER.size, 0))
        checksum, length = _TRAILER.unpack(file.read().rjust(_TRAILER.size, b"\0"))
    return checksum if length == content_bytes % 2**32 else None
