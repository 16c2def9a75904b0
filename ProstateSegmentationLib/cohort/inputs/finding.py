"""Finding everything under a folder that may be a scan, and giving each a name of its own."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from ..._shared.folders import walk
from ...errors import InputError
from ...io.dicom.files import files_in, is_dicomdir, is_zip
from ...io.dicom.series import find_series
from ...io.formats import VOLUME_SUFFIXES, header_file, suffix
from ...io.reading import stem
from .case import Case
from .studies import Part, common_folder, divided, t2_parts

#: What to do about files that may hold a scan but are not read, by the end of their names.
_NOT_READ = {
    r"\.img(\.gz)?": "has no .hdr beside it; copy both files",
    r"\.(mnc|mgh|mgz|gipl|par|mif|vti|head|npy|npz|h5|mat)(\.gz)?": "is in a format that is not read; convert it",
    r"\.(tar|tgz|7z|rar|iso|bz2|xz|zst|(?<!raw\.)gz)": "is packed in a way that is not read; unpack it",
}
_DOCUMENTS = (".txt", ".csv", ".tsv", ".json", ".xml", ".xlsx", ".docx", ".pdf", ".html", ".md", ".log")

#: Fewer headers than this are read sooner than other processes start.
_MANY_FILES = 600

Known = Callable[[str], str | None]
Run = Callable[[Callable[[Any], Any], list[Any]], Generator[tuple[int, Any], None, None]]


def is_volume(path: Path) -> bool:
    """Whether a file is named as a 3D image of a format that is read."""
    return suffix(path) in VOLUME_SUFFIXES


def find_cases(
    root: Path, wanted: Callable[[Path], bool], known: Known = lambda name: None, run: Run | None = None
) -> list[Case]:
    """Every image file and DICOM study under a folder, and whatever else may be or hide one, in order of name.

    Parameters
    ----------
    root
        The cohort's folder.
    wanted
        Whether a file or folder is to be looked at.
    known
        The first file, below the root, of the case that had a name in an earlier run. That case keeps the name.
    run
        Calls a function on some items in other processes. It is used if there are many DICOM headers to read.
    """
    cases: list[Case] = []
    indexes: list[Path] = []
    # The files of each folder or zip whose headers are to be read.
    holders: dict[Path, list[Path]] = {}
    for folder, files in walk(root, wanted):
        if isinstance(files, OSError):
            cases.append(_case(folder, root, f"Cannot list {folder} ({files.strerror}); check its permissions."))
            continue
        indexes += filter(is_dicomdir, files)
        for path in files:
            if is_volume(path):
                cases.append(_case(path, root))
            elif not os.path.exists(path) and path.is_symlink():  # noqa: PTH110 (never raises)
                cases.append(_case(path, root, f"{path} is a link that leads nowhere; restore its target."))
            elif is_zip(path):
                holders[path] = []
                with suppress(InputError):
                    holders[path] = files_in(path)
            elif remedy := _remedy(path):
                cases.append(_case(path, root, f"{path} {remedy}."))
        if any(map(_may_be_dicom, files)):
            holders[folder] = files

    studies: dict[tuple[str, str], list[Part]] = defaultdict(list)
    for (holder, files), parts in zip(holders.items(), _read_parts(list(holders.values()), run), strict=True):
        is_packed = not holder.is_dir()
        if isinstance(parts, Exception) or (is_packed and not parts):
            # Reading a zip tells what is wrong with it, or finds a study in an inner zip.
            cases.append(_case(holder, root, "" if is_packed else str(parts)))
            continue
        for part in parts:
            studies[part.study].append(part)
        if is_packed:
            others = (one for one in files if is_volume(one) or is_zip(one) or _remedy(one))
            cases += [_case(one, root, f"{one} lies in a zip beside DICOM; unzip it.") for one in others]

    for parts in studies.values():
        cases += [_study(group, root, known) for group in divided(parts)]
    # A DICOMDIR only lists files, which are cases already unless they are missing.
    filled = {folder for parts in studies.values() for part in parts for folder in part.files[0].parents}
    cases += [_case(index, root) for index in indexes if index.parent not in filled]
    return sorted(_named_apart(cases, root, known), key=lambda case: case.name)


def find_study(root: Path, name: str) -> Case:
    """The DICOM study in the folder ``name`` below the cohort's folder. No other folder is looked at."""
    folder = root / name
    parts = _parts(files_in(folder))
    if (count := len({part.study for part in parts})) != 1:
        raise InputError(f"{folder} holds {count} DICOM studies, not one; give each its own folder.")
    return replace(_study(parts, root, lambda name: None), name=name)


def _may_be_dicom(path: Path) -> bool:
    return not suffix(path) and path.suffix.lower() not in _DOCUMENTS


def _parts(files: list[Path]) -> list[Part]:
    """Headers are read a folder at a time, so that memory does not grow with the cohort."""
    folders = groupby(sorted(filter(_may_be_dicom, files), key=lambda path: path.parent), lambda path: path.parent)
    return [Part.of(series) for _, paths in folders for series in find_series(paths)]


def _read_parts(groups: list[list[Path]], run: Run | None) -> list[list[Part] | Exception]:
    """The parts of series in each group of files, or why they cannot be read."""
    found: dict[int, list[Part] | Exception] = {}
    if run and len(groups) > 1 and sum(map(len, groups)) >= _MANY_FILES:
        with closing(run(_parts, groups)) as outcomes:
            found = dict(outcomes)
    else:
        for index, files in enumerate(groups):
            try:
                found[index] = _parts(files)
            except InputError as refusal:
                found[index] = refusal
    return [found[index] for index in range(len(groups))]


def _remedy(path: Path) -> str:
    remedy = next((text for ending, text in _NOT_READ.items() if re.search(ending + "$", path.name.lower())), "")
    # Some scanners name their DICOM files .img.
    with suppress(InputError):
        if remedy and (header_file(path) != path or find_series([path])):
            return ""
    return remedy


def _case(path: Path, root: Path, problem: str = "") -> Case:
    name = (path.parent.relative_to(root) / stem(path)).as_posix() if path != root else root.name
    return Case(name, path, problem=problem)


def _study(parts: list[Part], root: Path, known: Known) -> Case:
    case = _case(common_folder(parts), root)
    # A study that had one series when it was first segmented was named after that one's folder.
    earlier = {name for name in (_case(part.folder, root).name for part in parts) if known(name)}
    name = earlier.pop() if len(earlier) == 1 and not known(case.name) else case.name
    files, t2_files = (sorted(path for part in some for path in part.files) for some in (parts, t2_parts(parts)))
    (patient_id, study_uid), date = parts[0].study, (t2_parts(parts) or parts)[0].study_date
    case = replace(case, name=name, dicom_files=tuple(files), t2_files=tuple(t2_files))
    return replace(case, patient_id=patient_id, study_uid=study_uid, study_date=date)


def _named_apart(cases: list[Case], root: Path, known: Known) -> Iterator[Case]:
    """Of cases that would share a name, one may keep it, and the others are named after their first files."""
    namesakes = defaultdict(list)
    for case in cases:
        namesakes[case.name].append(case)
    for name, group in namesakes.items():
        if len(group) == 1:
            keepers = group
        elif earlier := known(name):
            keepers = [case for case in group if _place(case.first_file, root) == earlier]
            keepers = keepers or [case for case in group if _place(case.path, root) == earlier]
        else:
            keepers = [case for case in group if not is_volume(case.path)]
        for case in group:
            own = _place(case.first_file, root)
            yield case if keepers == [case] and not known(own) else replace(case, name=own)


def _place(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix() if path != root else root.name
