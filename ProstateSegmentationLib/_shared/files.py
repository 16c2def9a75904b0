"""Writing files so that a kill or a full disk leaves nothing half-written."""

import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ..errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def exclusive(lock: Path, wait_s: float) -> Iterator[None]:
    """Hold an empty file against other processes and threads, or raise an OSError.

    SQLite's lock works on every system, and dies with its process.
    """
    try:
        with closing(sqlite3.connect(lock, timeout=wait_s)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.Error as error:
        busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        raise OSError(0, "another run is using it" if busy else str(error)) from error


def _scratch_prefix(target: Path) -> str:
    return f".partial-{zlib.crc32(os.fsencode(target.name)):08x}-"


def remove_leftovers(path: PathLike) -> None:
    """Delete what killed writers of ``path`` left. The caller must know that none is still at work."""
    target = Path(path).resolve()
    for folder in target.parent.glob(_scratch_prefix(target) + "*"):
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path of the same name, which replaces ``path`` only if the block succeeds."""
    target = Path(path).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=_scratch_prefix(target), dir=target.parent) as folder:
            scratch = Path(folder, target.name)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path} ({error.strerror or error}); choose another place or free some space."
        ) from error
