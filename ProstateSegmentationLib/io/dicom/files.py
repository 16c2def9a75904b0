"""The files of a study, where they lie: under a folder, behind a DICOMDIR, or in a zip.

A file in a zip has the path that it would have if the zip were a folder, such as ``study.zip/T2/IM1``.
"""

import io
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

from ..._shared.folders import walk
from ...errors import InputError
from ..stored import damaged

MAX_FILES = 50_000
MAX_UNZIPPED_BYTES = 4 * 10**9
MAX_MEMBER_BYTES = 10**9
#: A zip in a zip is read, but none within that.
MAX_ZIP_DEPTH = 2


def is_zip(path: Path) -> bool:
    """Whether a path, which may itself lie in a zip, names a zip."""
    return path.suffix.lower() == ".zip" and not os.path.isdir(path)  # noqa: PTH112 (never raises)


def is_dicomdir(path: Path) -> bool:
    """Whether a path is the index file of a DICOM disc."""
    return path.name.upper() == "DICOMDIR" and path.is_file()


def _zips_around(path: Path) -> list[Path]:
    """The zips that hold a path, from the innermost."""
    return [parent for parent in path.parents if is_zip(parent)]


def on_disk(path: Path) -> Path:
    """The zip on disk that holds a file, or else the file itself."""
    return (path, *_zips_around(path))[-1]


def is_file(path: Path) -> bool:
    """Whether a path lies in a zip or is a regular file, and not a folder, a pipe or a broken link."""
    with _reading(path):
        return on_disk(path).is_file()


def files_under(folder: Path) -> Iterator[Path]:
    """Files in name order, without hidden ones. Linked folders are followed, each once."""
    seen = set()
    for parent, files in walk(folder):
        if not isinstance(files, OSError) and (real := parent.resolve()) not in seen:
            seen.add(real)
            yield from files


def files_in(path: Path) -> list[Path]:
    """The files under a folder, in a zip, or listed by a DICOMDIR. A zip among them is listed, not opened.

    Raises
    ------
    InputError
        If a zip or DICOMDIR is damaged, or a limit is passed.
    """
    if is_zip(path):
        with Opener() as opener:
            return opener.members(path)
    paths = list(islice(_indexed_files(path) if is_dicomdir(path) else files_under(path), MAX_FILES + 1))
    check_count(len(paths), str(path))
    return paths


def check_count(files: int, name: str) -> None:
    """Refuse a source of too many files."""
    if files > MAX_FILES:
        raise InputError(f"{name} leads to more than {MAX_FILES:,} files; give one study.")


def _indexed_files(dicomdir: Path) -> list[Path]:
    """Those that are there. Some systems show a disc's names in lower case."""
    from pydicom.filereader import read_dataset, read_preamble

    try:
        with warnings.catch_warnings(action="ignore"), _reading(dicomdir), dicomdir.open("rb") as file:
            read_preamble(file, force=False)
            # A DICOMDIR is explicit VR little endian throughout. Read so, its records need not link up.
            records = read_dataset(file, is_implicit_VR=False, is_little_endian=True).DirectoryRecordSequence
            elements = [record["ReferencedFileID"] for record in records if record.get("ReferencedFileID")]
            names = ["/".join(element.value) if element.VM > 1 else element.value for element in elements]
    except (MemoryError, InputError):
        raise
    except Exception as error:  # pydicom meets damage with errors of every kind.
        raise InputError(f"{dicomdir} is truncated or damaged; give its folder instead.") from error
    spellings = ([Path(f"{dicomdir.parent}/{form}") for form in (name, name.lower())] for name in names)
    paths = [path for both in spellings if (path := next(filter(Path.is_file, both), None))]
    if not paths:
        raise InputError(f"{dicomdir} is only an index, and none of its files is beside it; copy the whole disc.")
    return paths


class Opener(AbstractContextManager["Opener"]):
    """Opens files in and outside zips. It reads a zip's directory once, and unpacks nothing to disk."""

    def __init__(self) -> None:
        self._zips: dict[Path, tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]] = {}
        self._unzipped_bytes: dict[Path, int] = {}

    def __exit__(self, *_: object) -> None:
        self._close_all_but([])

    def members(self, path: Path) -> list[Path]:
        """The files in a zip, in name order, without hidden ones."""
        return sorted(self._zip(path)[1])

    @contextmanager
    def open(self, path: Path) -> Iterator[IO[bytes]]:
        """A file for reading. One in a zip seeks slowly; see `seekable`."""
        with _reading(path):
            if around := _zips_around(path):
                archive, members = self._zip(around[0])
                if path not in members:
                    raise InputError(f"There is no file '{path}'; check the path.")
                with archive.open(members[path]) as member:
                    yield member
            else:
                with path.open("rb") as file:
                    yield file

    def _close_all_but(self, needed: list[Path]) -> None:
        for path in set(self._zips) - set(needed):
            self._zips.pop(path)[0].close()

    def _zip(self, path: Path) -> tuple[zipfile.ZipFile, dict[Path, zipfile.ZipInfo]]:
        if path not in self._zips:
            around = _zips_around(path)
            if len(around) >= MAX_ZIP_DEPTH:
                raise InputError(f"{path} lies deeper than the limit of {MAX_ZIP_DEPTH} nested zips; unzip it first.")
            self._close_all_but(around)
            with _reading(path):
                if around:
                    with self.open(path) as inner:
                        archive = zipfile.ZipFile(seekable(inner))
                else:
                    archive = zipfile.ZipFile(path)
            self._zips[path] = archive, _members(archive, path)
            self._check_limits(archive.infolist(), path)
        return self._zips[path]

    def _check_limits(self, members: list[zipfile.ZipInfo], path: Path) -> None:
        """The stated sizes suffice, since zipfile unpacks no more of a member than is stated."""
        check_count(len(members), str(path))
        sizes = [member.file_size for member in members]
        self._unzipped_bytes[path] = sum(sizes)
        total = sum(size for other, size in self._unzipped_bytes.items() if on_disk(other) == on_disk(path))
        if total > MAX_UNZIPPED_BYTES or max(sizes, default=0) > MAX_MEMBER_BYTES:
            raise InputError(
                f"{on_disk(path)} unpacks to more than the limit of {MAX_UNZIPPED_BYTES / 1e9:g} GB, or "
                f"{MAX_MEMBER_BYTES / 1e9:g} GB a file; unzip it first."
            )
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"{path} is protected by a password; unzip it first.")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise InputError(f"{path} is packed by another method than Deflate; unzip it first.")


def seekable(file: IO[bytes]) -> IO[bytes]:
    """A file from its start, in which seeking is quick. A zip's member is unpacked to memory, and its CRC checked."""
    file.seek(0)
    if isinstance(file, zipfile.ZipExtFile):
        return io.BytesIO(file.read(MAX_MEMBER_BYTES + 1))
    return file


def _members(archive: zipfile.ZipFile, path: Path) -> dict[Path, zipfile.ZipInfo]:
    """Some programs part folders by backslashes, or give two files one name."""
    members: dict[Path, zipfile.ZipInfo] = {}
    for number, member in enumerate(archive.infolist()[:MAX_FILES]):
        *folders, name = member.filename.replace("\\", "/").split("/")
        # A folder must not pass for a zip, nor lead out of this one.
        parts = [
            f"{folder}_" if folder.lower().endswith(".zip") else folder
            for folder in folders
            if folder not in (".", "..")
        ]
        if name and not any(part.startswith(".") for part in (*parts, name)):
            inside = Path("/".join([str(path), *parts, name]))
            members[inside.with_name(f"{number}-{name}") if inside in members else inside] = member
    return members


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise damaged(str(path)) from error
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror or error}); check it and its permissions.") from error
