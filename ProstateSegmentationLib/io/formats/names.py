"""Names under which ITK can open a file.

SimpleITK hands ITK a name as UTF-8. On Linux and macOS that fails only for a name in a legacy encoding. Windows takes
the bytes for its local code page, so there every name that is not ASCII needs another form.
"""

import ctypes
import locale
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..._shared.files import scratch_folder

_MAX_PATH = 259
#: Formats that ITK opens through the C runtime, which takes UTF-8 if its locale does. MetaImage is not among them.
_OPENED_IN_C = (".nii", ".gz", ".hdr", ".nrrd", ".nhdr")


@contextmanager
def name_in_place(path: Path, suffix: str = "") -> Iterator[str | None]:
    """Yield a name that ends in ``suffix`` and leads ITK to an existing file where it lies, or None if there is none.

    Call it within `itk_settings`, whose lock guards the locale.
    """
    if name := _plain_name(path, suffix):
        yield name
    elif sys.platform == "win32" and path.name.endswith(suffix) and path.suffix.lower() in _OPENED_IN_C:
        earlier = locale.setlocale(locale.LC_CTYPE)
        try:
            # Windows before 2018 has no such locale.
            with suppress(locale.Error):
                locale.setlocale(locale.LC_CTYPE, ".UTF-8")
            found = ctypes.cdll.ucrtbase._access(str(path).encode(errors="replace"), os.F_OK) == 0
            yield str(path) if found else None
        finally:
            locale.setlocale(locale.LC_CTYPE, earlier)
    else:
        yield None


@contextmanager
def plain_folder() -> Iterator[Path]:
    """Yield a private temporary folder, under a name that ITK can open."""
    with scratch_folder() as folder:
        if name := _plain_name(folder):
            yield Path(name)
            return
    with scratch_folder(os.environ["PROGRAMDATA"] if sys.platform == "win32" else "/tmp", private=True) as folder:
        yield folder


def link_or_copy(path: Path, alias: Path) -> None:
    """Give a file a second name. Only where links are not allowed, as is usual on Windows, is it copied."""
    if sys.platform != "win32":
        with suppress(OSError):
            alias.symlink_to(path.absolute())
            return
    shutil.copyfile(path, alias)


def _plain_name(path: Path, suffix: str = "") -> str | None:
    if sys.platform != "win32":
        name = str(path)
        return name if os.fsencode(name) == name.encode(errors="replace") and name.endswith(suffix) else None
    # A short name loses a long suffix, so the folder's alone is tried first.
    path = path.absolute()
    names = str(path), str(_short_name(path.parent) / path.name), str(_short_name(path))
    return next((name for name in names if name.isascii() and len(name) <= _MAX_PATH and name.endswith(suffix)), None)


def _short_name(path: Path) -> Path:
    """Windows's ``JOS~1`` form of a path, or the path itself on a drive that keeps no such names."""
    if sys.platform == "win32":
        short = ctypes.create_unicode_buffer(_MAX_PATH + 1)
        if 0 < ctypes.windll.kernel32.GetShortPathNameW(str(path), short, len(short)) < len(short):
            return Path(short.value)
    return path
