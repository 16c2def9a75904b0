"""Writing files so that a kill or a full disk leaves nothing half-written.

A file is written as a *scratch* beside its target, ``.partial-1a2b3c.nii.gz``, and then moved into place. Meanwhile its
writer holds the empty ``.partial-1a2b3c-lock``. A scratch whose lock nobody holds was left by a killed writer.
"""

import errno
import os
import re
import shutil
import sqlite3
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..errors import InputError

if sys.platform == "win32":
    import ctypes
else:
    import fcntl

PathLike = str | os.PathLike[str]

# The longer form is that of release 0.2.0's scratch folders.
_SCRATCH = re.compile(r"(\.partial-(?:[0-9a-f]{6}|[0-9a-f]{8}-\w{8}))(-lock|\..+)?")
_WHOLE_SUFFIX = re.compile(r"((\.[a-z]{3})?\.\w{1,8})?$")
#: Windows takes longer paths only in their extended form. This is its limit for a folder.
_MAX_PATH = 247
_MAX_NAME = 255
#: Between the tries to rename a file that is held, about 10 s in all. Virus scanners hold only a file that is new.
_HELD_PAUSES_S = (0.05, 0.1, 0.2, 0.4, 0.75, *[1.0] * 9)
_NEW_S = 30
# Windows's ERROR_SHARING_VIOLATION, DACL_SECURITY_INFORMATION and SE_DACL_PROTECTED.
_SHARING_VIOLATION, _ACCESS_LIST, _NOT_INHERITING = 32, 4, 0x1000


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Write a file whole or not at all.

    An existing file keeps its mode and group, and a new one gets the access of any new file in its folder. What killed
    writers left in the folder is removed.

    Parameters
    ----------
    path : path
        The file to write. A scratch, or a file in a `scratch_folder`, is written directly, so nothing nests.

    Yields
    ------
    Path
        An empty file that ends in the whole suffix of ``path``, in lower case. It replaces ``path`` if the block
        succeeds, and is deleted otherwise.

    Raises
    ------
    InputError
        If the file is protected or open elsewhere, if its folder cannot be written, or if the block raises an OSError.
    """
    if is_scratch(path):
        yield Path(path)
        return
    with explained(path):
        target = _resolved(path)
        if any(map(is_scratch, target.parents)):
            yield target
            return
        _check_replaceable(target)
        with _reserved(target.parent, _whole_suffix(path)) as scratch:
            _create_like(target, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            _check_replaceable(target)
            move(scratch, target)


def write_bytes(path: PathLike, content: bytes) -> None:
    """Write a file by `replacing` it."""
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def relative_path(path: Path, start: Path) -> str:
    """The way from ``start`` to ``path``; on another drive, the whole path."""
    with suppress(ValueError):
        return Path(os.path.relpath(path, start)).as_posix()
    return str(path)


@contextmanager
def scratch_folder(parent: PathLike | None = None, private: bool = False) -> Iterator[Path]:
    """Make a folder that is deleted after the block or, after a kill, by the next writer beside it.

    Parameters
    ----------
    parent : path, optional
        Where to make it, with the access of any new folder there. By default it is a private temporary folder.
    private : bool
        Whether only its owner may open it, also under a ``parent``.

    Yields
    ------
    Path
        The empty folder. The block may move it, or files in it, into place.

    Raises
    ------
    OSError
        At once, if it cannot be made.
    """
    with _reserved(_resolved(tempfile.gettempdir() if parent is None else parent), "") as folder:
        folder.mkdir(0o700 if private or parent is None else 0o777)
        yield folder


def check_writable(path: PathLike) -> None:
    """Refuse, before any work, a file that `replacing` would refuse.

    Parameters
    ----------
    path : path
        A file, which need not exist, in a folder that does.
    """
    if is_scratch(path):
        return
    with explained(path):
        target = _resolved(path)
        _check_replaceable(target)
        # Only trying tells: os.access ignores Windows's permissions.
        with _reserved(target.parent, ""):
            pass


def is_scratch(path: PathLike) -> bool:
    """Whether a file or folder is named as a scratch or its lock, which no listing of a user's files should show."""
    return bool(_SCRATCH.fullmatch(Path(path).name))


def remove_leftovers(path: PathLike) -> None:
    """Delete what killed writers left in a file's folder. Writers that are still at work are not disturbed.

    Parameters
    ----------
    path : path
        Any file of the folder. It need not exist.
    """
    _sweep(_resolved(path).parent)


@contextmanager
def exclusive(lock: Path, wait_s: float) -> Iterator[None]:
    """Hold an empty file against other processes and threads.

    SQLite's lock works on every system, and dies with its process.

    Parameters
    ----------
    lock : Path
        The file, which is made if it is missing, and stays.
    wait_s : float
        How long to wait for another holder, before an OSError is raised.
    """
    try:
        with closing(sqlite3.connect(lock, timeout=wait_s)) as connection:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("BEGIN EXCLUSIVE")
            yield
    except sqlite3.Error as error:
        busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        raise OSError(0, "another run is using it" if busy else str(error)) from error


def _whole_suffix(path: PathLike) -> str:
    found = _WHOLE_SUFFIX.search(Path(path).name.lower())
    return found[0] if found else ""


def _resolved(path: PathLike) -> Path:
    """The real path, in a form under which Windows can open it and a scratch beside it."""
    real = os.path.realpath(path)
    if sys.platform == "win32" and len(real) + len("/.partial-123456-lock") > _MAX_PATH and real[:4] != "\\\\?\\":
        real = "\\\\?\\UNC" + real[1:] if real.startswith("\\\\") else "\\\\?\\" + real
    return Path(real)


@contextmanager
def explained(path: PathLike) -> Iterator[None]:
    """Turn an OSError of the block into a refusal that says why ``path`` cannot be written, and what to do."""
    try:
        yield
    except OSError as error:
        if getattr(error, "winerror", None) == _SHARING_VIOLATION:
            raise InputError(f"Cannot write {path}, which is open in another program; close it there.") from error
        if isinstance(error, FileNotFoundError | NotADirectoryError) and not _resolved(path).parent.is_dir():
            raise InputError(f"Cannot write {path}, because its folder does not exist; create it first.") from error
        if isinstance(error, PermissionError) or error.errno == errno.EROFS:
            remedy = "choose another place, or get permission to write there"
        elif error.errno in (None, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            remedy = "choose another place or free some space"
        else:
            remedy = "choose another name or place"
        raise InputError(f"Cannot write {path} ({error.strerror or error}); {remedy}.") from error


def _check_replaceable(target: Path) -> None:
    """Moving a file into place needs only the folder's permission, so the file's own is checked here."""
    if len(target.name) > _MAX_NAME:
        raise OSError(errno.ENAMETOOLONG, "its name is too long")
    with suppress(FileNotFoundError):
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode):
            raise OSError(errno.EINVAL, "it is not an ordinary file")
        if not (mode & 0o222 and os.access(target, os.W_OK)):
            raise PermissionError(errno.EACCES, "the file is write-protected")
        if sys.platform == "win32":
            # This changes nothing, and tells a file that is open elsewhere from one that is forbidden.
            is_new = time.time() - target.stat().st_mtime < _NEW_S
            _retried(lambda: target.rename(target), _HELD_PAUSES_S if is_new else _HELD_PAUSES_S[:4])
            target.open("rb+").close()


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder, over any file of that name. A virus scanner or indexer that holds it is waited for."""
    _retried(lambda: source.replace(target), _HELD_PAUSES_S)


def remove(path: Path) -> None:
    """Delete a file if it is there, waiting as `move` does."""
    _retried(lambda: path.unlink(missing_ok=True), _HELD_PAUSES_S)


def _retried(action: Callable[[], object], pauses_s: Sequence[float]) -> None:
    for pause_s in pauses_s:
        with suppress(PermissionError):
            action()
            return
        time.sleep(pause_s)
    action()


def _create_like(target: Path, scratch: Path) -> None:
    """Make the empty scratch, at no time readable by more people than the target is."""
    if not target.exists():
        scratch.touch(exist_ok=False)
        return
    scratch.touch(0o600, exist_ok=False)
    if sys.platform == "win32":
        security, needed = ctypes.create_string_buffer(1 << 17), ctypes.c_ulong()
        windows = ctypes.windll.advapi32
        windows.GetFileSecurityW(str(target), _ACCESS_LIST, security, len(security), ctypes.byref(needed))
        # A SECURITY_DESCRIPTOR's flags are its second pair of bytes. Other files follow their folder's access list.
        if int.from_bytes(security[2:4], "little") & _NOT_INHERITING:
            windows.SetFileSecurityW(str(scratch), _ACCESS_LIST, security)
    else:
        earlier = target.stat()
        # Only root may give a file away, and some file systems have neither owners nor modes.
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with suppress(OSError):
                os.chown(scratch, owner, group)
        with suppress(OSError):
            shutil.copystat(target, scratch)


@contextmanager
def _reserved(folder: Path, suffix: str) -> Iterator[Path]:
    """Yield a free scratch name, guard it against `_sweep`, and delete whatever has that name afterwards.

    The lock is a file of its own, because on SMB shares a locked file cannot be written through another handle.
    """
    _sweep(folder)
    while True:
        stem = f".partial-{os.urandom(3).hex()}"
        scratch, lock = folder / (stem + suffix), folder / f"{stem}-lock"
        try:
            held = lock.open("xb")
        except FileExistsError:
            continue
        try:
            # On Windows an open file cannot be deleted, which is lock enough.
            if sys.platform != "win32":
                with suppress(OSError):
                    fcntl.flock(held, fcntl.LOCK_EX)
            # A sweep may have come between making the lock and taking it.
            if lock.exists():
                yield scratch
                return
        finally:
            _delete(scratch)
            held.close()
            _delete(lock)


def _sweep(folder: Path) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208 (a folder may hold many files, and this makes no object of each)
            if found := _SCRATCH.fullmatch(name):
                with suppress(OSError):
                    _delete_free_lock(folder / f"{found[1]}-lock")
                    _delete(folder / name)


def _delete_free_lock(lock: Path) -> None:
    """Raise an OSError if the lock is held, or if the file system cannot tell."""
    with suppress(FileNotFoundError):
        if sys.platform == "win32":
            lock.unlink()
        else:
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                lock.unlink()


def _delete(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
