"""Telling patients apart whose DICOM identifiers are the same, as after copying or careless anonymising.

Where the files leave it open, they are taken for two cases: a spare row is seen, and a missing patient is not.
"""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from ...io.dicom.choice import is_t2
from ...io.dicom.series import Series

_SERIES_FOLDER = re.compile(r"(series|ser|se)[-_ ]?\d+")


@dataclass(frozen=True)
class Part:
    """The files that one series has in one folder, and the little that is kept of their headers."""

    folder: Path
    files: tuple[Path, ...]
    #: The patient's ID and the study's UID.
    study: tuple[str, str]
    uid: str
    number: int
    description: str
    plane: str
    study_date: str
    is_t2: bool
    #: Its instance numbers, or else its slice positions.
    slices: frozenset[object]

    @classmethod
    def of(cls, series: Series) -> "Part":
        files, first = tuple(sorted(series.paths)), series.first
        slices = frozenset(
            piece.tags.get("InstanceNumber") or piece.tags.get("ImagePositionPatient") for piece in series.slices
        )
        facts = series.uid, series.number, first.text("SeriesDescription"), first.plane, series.study_date
        return cls(files[0].parent, files, series.study, *facts, is_t2(series), slices)

    @property
    def is_axial_t2(self) -> bool:
        return self.is_t2 and self.plane == "axial"


def common_folder(parts: list[Part]) -> Path:
    """The deepest folder that holds all the parts."""
    return Path(os.path.commonpath([part.folder for part in parts]))


def t2_parts(parts: list[Part]) -> list[Part]:
    """Those that may be T2, if an axial one is among them. The others then have no bearing on the outline."""
    return [part for part in parts if part.is_t2] if any(part.is_axial_t2 for part in parts) else []


def divided(parts: list[Part]) -> list[list[Part]]:
    """The cases among the parts that share a patient's and a study's identifiers: usually one."""
    top = common_folder(parts)
    children = defaultdict(list)
    for part in parts:
        children[part.folder.relative_to(top).parts[:1]].append(part)
    if len(children) == 1:
        return _within_folder(parts)
    cases = [case for child in children.values() for case in divided(child)]
    return [parts] if len(cases) == len(children) and _one_study(cases) else cases


def _within_folder(parts: list[Part]) -> list[list[Part]]:
    """Two axial T2 series of one number, or of different days, are of two patients.

    Whose the other series are cannot be told.
    """
    candidates = [part for part in parts if part.is_axial_t2 and len(part.slices) > 1]
    if any(_clash(*pair) for pair in combinations(candidates, 2)):
        return [[part] for part in candidates]
    return [parts]


def _clash(one: Part, other: Part) -> bool:
    """Whether two parts take the same place in a study, or are of different days."""
    if one.study_date and other.study_date and one.study_date != other.study_date:
        return True
    if (one.number, one.description, one.plane) != (other.number, other.description, other.plane):
        return False
    return one.uid != other.uid or bool(one.slices & other.slices)


def _one_study(folders: list[list[Part]]) -> bool:
    """Whether the contents of sibling folders complete one another."""
    for one, other in combinations(folders, 2):
        # The phases of a dynamic series may have a folder each, and nothing else to tell them apart.
        if any(_clash(a, b) and (a.is_t2 or len(one + other) > 2) for a in one for b in other):
            return False
    axial = [part for folder in folders for part in folder if part.is_axial_t2]
    holders = [folder for folder in folders if any(part.is_axial_t2 for part in folder)]
    if len(holders) < 2 or len({part.uid for part in axial}) == 1:
        return True
    # An axial T2 and its repeat, in a study that has a folder for each series.
    if any(len(folder) > 1 for folder in holders) or len({part.number for part in axial}) < len(axial):
        return False
    return len(holders) < len(folders) or all(map(_names_its_folder, axial))


def _names_its_folder(part: Part) -> bool:
    name, description = (re.sub(r"[\W_]+", "", text.lower()) for text in (part.folder.name, part.description))
    by_description = bool(description) and description in name
    return by_description or part.folder.name == part.uid or bool(_SERIES_FOLDER.fullmatch(part.folder.name.lower()))
