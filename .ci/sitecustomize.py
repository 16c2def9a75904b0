"""Start-up of the Windows CPython under wine: what wine cannot do, and what it wrongly allows."""

import _winapi
import errno
import os
import sys

# Wine 8 crashes in it, and shutil has another way.
del _winapi.CopyFile2

#: For each audited call: how many of its first arguments are paths, and how long Windows lets them be by default.
_LIMITS = {"open": (1, 259), "os.rename": (2, 259), "os.mkdir": (1, 247), "sqlite3.connect": (1, 259)}


def _refuse_long_paths(event, arguments):
    if event in _LIMITS:
        count, limit = _LIMITS[event]
        for path in arguments[:count]:
            name = "" if isinstance(path, int) else os.path.abspath(os.fsdecode(path))  # noqa: PTH100
            if len(name) > limit and not name.startswith("\\\\?\\"):
                raise FileNotFoundError(errno.ENOENT, "The path is too long for Windows", name)


sys.addaudithook(_refuse_long_paths)
