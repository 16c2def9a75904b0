"""Giving each case its PSA and its reference label, by name. A name that could mean two cases is refused."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ..errors import InputError
from ..io.dicom.series import files_under
from ..io.formats import suffix
from ..io.pairing import plain_name
from ..io.reading import stem
from .cases import Case, is_volume

T = TypeVar("T")


def find_references(folder: Path, wanted: Callable[[Path], bool]) -> dict[str, Path]:
    """The label files under a folder, by their path below it."""
    paths = [path for path in files_under(folder) if is_volume(path) and wanted(path)]
    if not paths:
        raise InputError(f"There are no reference labels in {folder}; give a folder of masks named as the scans are.")
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _forms(name: str) -> list[tuple[str, ...]]:
    """A name's folders and last part: as written, without an image suffix, and without marks such as `_seg`."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").strip("/").removeprefix("./").split("/")
    bare = (*parts[:-1], stem(parts[-1]))
    return [tuple(parts), bare, tuple(filter(None, map(plain_name, bare)))]


def match(named: Mapping[str, T], cases: Sequence[Case], kind: str) -> tuple[dict[str, T], list[str]]:
    """The values by case name, and the names that fit no case.

    A name is a case's whole name or, if that fits one case alone, its first or last parts.
    """
    # From the strictest reading to the loosest.
    indexes: list[dict[tuple[str, ...], set[str]]] = [defaultdict(set) for _ in range(4)]
    for case in cases:
        _, bare, plain = _forms(case.name)
        indexes[0][(*bare[:-1], bare[-1] + suffix(case.path))].add(case.name)
        indexes[1][bare].add(case.name)
        indexes[2][plain].add(case.name)
        for cut in range(1, len(plain)):
            indexes[3][plain[:cut]].add(case.name)
            indexes[3][plain[cut:]].add(case.name)

    owners: dict[str, str] = {}
    unmatched = []
    for name, value in named.items():
        written, bare, plain = _forms(name)
        readings = zip(indexes, (written, bare, plain, plain), strict=True)
        found = sorted(next((index[form] for index, form in readings if form and form in index), ()))
        if len(found) > 1:
            raise InputError(
                f"The {kind} {name!r} fits both {found[0]!r} and {found[1]!r}; give its case's whole name."
            )
        if not found:
            unmatched.append(name)
        elif named[other := owners.setdefault(found[0], name)] != value:
            raise InputError(f"The case {found[0]!r} fits both the {kind} {other!r} and {name!r}; keep one.")
    if not owners:
        raise InputError(f"No {kind} fits any case; name them as the cases are named, such as {cases[0].name!r}.")
    return {case: named[name] for case, name in owners.items()}, unmatched
