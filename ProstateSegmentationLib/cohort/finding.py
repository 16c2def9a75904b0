"""Finding everything under a folder that may be a scan, and giving each a name of its own."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..errors import InputError
from ..io.dicom.files import files_in, is_dicomdir, is_zip
from ..io.dicom.series import find_series
from ..io.formats import VOLUME_SUFFIXES, header_file, suffix
from ..io.reading import stem
from .cases import Case
from .studies import Part, common_folder, divided

#: What to do about files that may hold a scan but are not read, by the end of their names.
_NOT_READ = {
    r"\.img(\.gz)?": "has no .hdr beside it; copy both files",
    r"\.(mnc|mgh|mgz|gipl|par|mif|vti|head|npy|npz|h5|mat)(\.gz)?": "is in a format that is not read; convert it",
    r"\.(tar|tgz|7z|rar|iso|bz2|xz|zst|(?<!raw\.)gz)": "is packed in a way that is not read; unpack it",
}
_DOCUMENTS = (".txt", ".csv", ".tsv", ".json", ".xml", ".xlsx", ".docx", ".pdf", ".html", ".md", ".log")

Known = Callable[[str], str | None]


def is_volume(path: Path) -> bool:
    """Whether a file is named as a 3D image of a format that is read."""
    return suffix(path) in VOLUME_SUFFIXES


def find_cases(root: Path, wanted: Callable[[Path], bool], known: Known = lambda name: None) -> list[Case]:
    """Every image file and DICOM study under a folder, and whatever else may be or hide one, in order of name.

    Parameters
    ----------
    root
        The cohort's folder.
    wanted
        Whether a file or folder is to be looked at.
    known
        The first file, below the root, of the case that had a name in an earlier run. That case keeps the name.
    """
    cases: list[Case] = []
    studies: dict[tuple[str, str], list[Part]] = defaultdict(list)
    indexes: list[Path] = []

    def add_studies(files: list[Path]) -> bool:
        found = find_series(path for path in files if not suffix(path) and path.suffix.lower() not in _DOCUMENTS)
        for series in found:
            studies[series.study].append(Part.of(series))
        return bool(found)

    def add_zip(path: Path) -> None:
        with suppress(InputError):
            members = files_in(path)
            folders = groupby(sorted(members, key=lambda member: member.parent), lambda member: member.parent)
            if sum(add_studies(list(files)) for _, files in folders):
                others = (one for one in members if is_volume(one) or is_zip(one) or _remedy(one))
                cases.extend(_case(one, root, f"{one} lies in a zip beside DICOM; unzip it.") for one in others)
                return
        # Reading it tells what is wrong, or finds a study in an inner zip.
        cases.append(_case(path, root))

    # Headers are read a folder at a time, so that memory does not grow with the cohort.
    for folder, files in _folders(root, wanted):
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
                add_zip(path)
            elif remedy := _remedy(path):
                cases.append(_case(path, root, f"{path} {remedy}."))
        try:
            add_studies(files)
        except InputError as refusal:
            cases.append(_case(folder, root, str(refusal)))

    for (patient_id, study_uid), parts in studies.items():
        studied = (_study(group, root, known) for group in divided(parts))
        cases += [replace(case, patient_id=patient_id, study_uid=study_uid) for case in studied]
    # A DICOMDIR only lists files, which are cases already unless they are missing.
    filled = {folder for parts in studies.values() for part in parts for folder in part.files[0].parents}
    cases += [_case(index, root) for index in indexes if index.parent not in filled]
    return sorted(_named_apart(cases, root, known), key=lambda case: case.name)


def _folders(root: Path, wanted: Callable[[Path], bool]) -> Iterator[tuple[Path, list[Path] | OSError]]:
    """Each folder with its files, or with the reason why they cannot be listed. Links are followed, but not round."""
    waiting: list[tuple[Path, tuple[Path, ...]]] = [(root, ())]
    while waiting:
        folder, above = waiting.pop()
        try:
            real = folder.resolve()
            if any(place.is_relative_to(real) for place in above):
                continue
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith(".") and wanted(path))
            subfolders = {path for path in paths if path.is_dir()}
        except OSError as error:
            yield folder, error
            continue
        waiting += [(path, (*above, real)) for path in subfolders]
        yield folder, [path for path in paths if path not in subfolders]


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
    return replace(case, name=name, dicom_files=tuple(sorted(path for part in parts for path in part.files)))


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
