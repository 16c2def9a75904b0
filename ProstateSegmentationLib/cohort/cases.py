"""Finding the scans under a folder, and giving each a name of its own."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from ..errors import InputError
from ..io.dicom.series import files_under, find_series
from ..io.formats import VOLUME_SUFFIXES, suffix
from ..io.formats.text_header import data_file
from ..io.reading import stem


@dataclass(frozen=True)
class Case:
    """One image file or DICOM study."""

    #: Its path below the cohort's folder, without the suffix unless another case would then have the same name.
    name: str
    #: The image file, or the folder that holds the study.
    path: Path
    dicom_files: tuple[Path, ...] = ()
    psa: float | None = None
    reference: Path | None = None

    @property
    def source(self) -> Path | list[Path]:
        return list(self.dicom_files) or self.path

    @property
    def folder_name(self) -> str:
        """A name that is safe on every file system, and differs even where case names differ in capitals alone."""
        readable = re.sub(r"[^\w-]+", "_", self.name).strip("_-")[-48:] or "case"
        return f"{readable}-{hashlib.sha256(os.fsencode(self.name)).hexdigest()[:10]}"

    def content_digests(self) -> list[str]:
        """Hashes of the scan's and the reference's files. Sizes and dates would miss a file swapped for its like."""
        images = [path for path in (None if self.dicom_files else self.path, self.reference) if path]
        return [file_digest(path) for path in (*self.dicom_files, *images, *_data_files(images))]


def file_digest(path: Path) -> str:
    """The hash of a file, or an empty string if there is none to read."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _data_files(images: list[Path]) -> Iterable[Path]:
    """The files in which detached headers keep their voxels."""
    headers = (path for path in images if suffix(path).endswith((".mhd", ".nhdr")) and path.is_file())
    return filter(None, (data_file(path) for path in headers if os.access(path, os.R_OK)))


def is_volume(path: Path) -> bool:
    return suffix(path) in VOLUME_SUFFIXES


def relative_name(path: Path, root: Path) -> str:
    """A file's or folder's path below the root, without an image suffix."""
    return (path.parent.relative_to(root) / stem(path)).as_posix() if path != root else root.name


@dataclass(frozen=True)
class _Part:
    """The files that one series has in one folder."""

    folder: Path
    series: str
    files: tuple[Path, ...]
    #: A hash of its slices' identifiers, which a copy shares.
    content: int


def _common_folder(paths: Iterable[Path]) -> Path:
    return Path(os.path.commonpath(list(paths)))


def _divided(parts: list[_Part], shared: set[Path]) -> list[list[_Part]]:
    """The cases in one study: usually one.

    Subfolders of a ``shared`` folder are a case each, since copies and anonymised exports reuse identifiers. They
    stay together if that would tear a series apart.
    """
    top = _common_folder(part.folder for part in parts)
    torn = len({(part.series, part.content) for part in parts}) > len({part.series for part in parts})
    children = defaultdict(list)
    for part in parts:
        children[part.folder.relative_to(top).parts[:1]].append(part)
    if top not in shared or torn or len(children) == 1:
        return [parts]
    return [case for child in children.values() for case in _divided(child, shared)]


def _dicom_cases(studies: dict[tuple[str, str], list[_Part]], root: Path) -> list[Case]:
    below = Counter(
        folder for parts in studies.values() for folder in {f for p in parts for f in (p.folder, *p.folder.parents)}
    )
    shared = {root, *(folder for folder, count in below.items() if count > 1)}
    cases = []
    for parts in (case for study in studies.values() for case in _divided(study, shared)):
        top = _common_folder(part.folder for part in parts)
        files = tuple(sorted(path for part in parts for path in part.files))
        cases.append(Case(relative_name(top, root), top, files))
    return cases


def find_cases(root: Path, wanted: Callable[[Path], bool]) -> list[Case]:
    """Every image file and DICOM study under a folder, by name. Only ``wanted`` files are looked at."""
    cases, studies = [], defaultdict(list)
    # Headers are read a folder at a time, so that memory does not grow with the cohort.
    for folder, grouped in groupby(filter(wanted, files_under(root)), lambda path: path.parent):
        files = list(grouped)
        cases += [Case(relative_name(path, root), path) for path in files if is_volume(path)]
        try:
            found = find_series(path for path in files if not suffix(path))
        except InputError:
            # Reading this case meets the same fault, and records it.
            cases.append(Case(relative_name(folder, root), folder))
            continue
        for series in found:
            content = hash(frozenset(piece.text("SOPInstanceUID") for piece in series.slices))
            studies[series.study].append(_Part(folder, series.uid, tuple(series.paths), content))
    cases += _dicom_cases(studies, root)

    uses = Counter(case.name for case in cases)
    for index, case in enumerate(cases):
        if uses[case.name] > 1:
            first = (*case.dicom_files, case.path)[0]
            cases[index] = replace(case, name=first.relative_to(root).as_posix())
    return sorted(cases, key=lambda case: case.name)
