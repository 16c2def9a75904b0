"""Finding the DICOM series among files."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from ..._shared.arrays import Array
from ..stored import unit_normal
from .files import Opener, check_count, files_in, files_under, is_zip
from .header import Header, read_header

__all__ = ["Series", "Slice", "files_under", "find_series", "image_header", "search", "series_in"]


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of a file, with the attributes that hold for it."""

    header: Header
    index: int
    tags: Mapping[str, Any]

    def number(self, keyword: str, default: float = 0.0) -> float:
        return float(self.tags.get(keyword, (default,))[0])

    def text(self, *keywords: str) -> str:
        """The first of these attributes that is present."""
        return next((self.tags[keyword] for keyword in keywords if keyword in self.tags), "")

    @property
    def echo_ms(self) -> float:
        return self.number("EffectiveEchoTime", self.number("EchoTime"))

    @property
    def is_placed(self) -> bool:
        lengths = {"ImagePositionPatient": 3, "ImageOrientationPatient": 6, "PixelSpacing": 2}
        return all(len(self.tags.get(keyword, ())) == length for keyword, length in lengths.items())

    @property
    def position_mm(self) -> Array:
        """The centre of the first pixel, in LPS."""
        return np.array(self.tags["ImagePositionPatient"])

    @property
    def directions(self) -> Array:
        """(3, 2): the directions along a row and down a column, as stated."""
        return np.reshape(self.tags["ImageOrientationPatient"], (2, 3)).T

    @property
    def plane(self) -> str:
        """The nearest of "sagittal", "coronal" and "axial", or else "unplaced"."""
        if not self.is_placed:
            return "unplaced"
        return ("sagittal", "coronal", "axial")[int(np.abs(unit_normal(self.directions)).argmax())]

    @property
    def identity(self) -> tuple[str, tuple[float, ...] | None]:
        """What its copies share. An anonymiser may give every slice the same instance UID."""
        return self.header.instance, self.tags.get("ImagePositionPatient")


@dataclass(eq=False)
class Series:
    """The images of one series, in no particular order, as far as their headers tell."""

    uid: str
    slices: list[Slice] = field(default_factory=list)
    #: Files that are, or may be, its own but cannot be read to their end.
    broken: list[Header] = field(default_factory=list)

    @property
    def first(self) -> Slice:
        """A slice that speaks for the series: the middle one, since a localiser is often first or last."""
        return self.slices[len(self.slices) // 2] if self.slices else Slice(self.broken[0], 0, self.broken[0].tags)

    @property
    def number(self) -> int:
        return int(self.first.number("SeriesNumber"))

    def shared(self, keyword: str) -> str:
        """A text attribute of all the slices; empty if they lack it or differ in it."""
        values = {piece.text(keyword) for piece in self.slices or [self.first]}
        return values.pop() if len(values) == 1 else ""

    @property
    def patient_id(self) -> str:
        return self.first.text("PatientID")

    @property
    def study(self) -> tuple[str, str]:
        """The patient's ID and the study's UID."""
        return self.patient_id, self.shared("StudyInstanceUID")

    @property
    def study_date(self) -> str:
        """As 2020-01-31; empty if there is no valid one."""
        try:
            return date.fromisoformat(self.first.text("StudyDate").replace(".", "")).isoformat()
        except ValueError:
            return ""

    @property
    def frame_of_reference(self) -> str:
        """The UID of the patient coordinates. A planning picture in the series has no say."""
        stack = [piece for piece in self.slices if piece.plane == self.first.plane]
        return Series(self.uid, stack, self.broken).shared("FrameOfReferenceUID")

    @property
    def paths(self) -> set[Path]:
        return {piece.header.path for piece in self.slices} | {header.path for header in self.broken}

    def __str__(self) -> str:
        return f"{self.number} '{self.first.text('SeriesDescription', 'ProtocolName')}'"


def image_header(path: Path, opener: Opener | None = None) -> Header | None:
    """The header of a file that is, or was before it was damaged, a DICOM image. See `read_header`."""
    header = read_header(path, opener)
    return None if header is None or header.other_object else header


def _slices(header: Header) -> list[Slice]:
    """An enhanced file keeps each frame's attributes in functional groups (PS3.3, C.7.6.16)."""

    def macros(group: dict[str, Any]) -> list[dict[str, Any]]:
        return [group, *(items[0] for items in group.values() if isinstance(items, list) and items)]

    shared = [macro for group in header.tags.get("SharedFunctionalGroupsSequence", []) for macro in macros(group)]
    frames = header.tags.get("PerFrameFunctionalGroupsSequence")
    if not frames:
        return [Slice(header, 0, header.tags)]
    return [Slice(header, index, ChainMap(*macros(own), *shared, header.tags)) for index, own in enumerate(frames)]


def find_series(paths: Iterable[Path]) -> list[Series]:
    """The image series among some files.

    Parameters
    ----------
    paths
        Files of any kind, which may lie in zips. A zip that is itself among them is not opened.

    Returns
    -------
    list of Series
        By series number. `read_scan` takes the ``paths`` of one or several of them, as a list.
    """
    with Opener() as opener:
        return _grouped([header for path in paths if (header := image_header(path, opener))])


def series_in(path: Path) -> list[Series]:
    """The image series under a folder, in a zip, or behind a DICOMDIR, as `read_scan` finds them."""
    return search(files_in(path), str(path))


def search(paths: list[Path], name: str) -> list[Series]:
    """The series among some files or, if they hold no scan, in the zips among them. ``name`` begins a refusal."""
    check_count(count := len(paths), name)
    found = find_series(paths)
    with Opener() as opener:
        while not any(series.first.is_placed for series in found) and (zips := list(filter(is_zip, paths))):
            paths = []
            for archive in zips:
                paths += opener.members(archive)
                check_count(count + len(paths), name)
            count += len(paths)
            found = find_series(paths) or found
    return found


def _grouped(headers: list[Header]) -> list[Series]:
    found: dict[tuple[str, ...], Series] = {}
    nameless = []
    for header in headers:
        if not header.whole and "SeriesInstanceUID" not in header.tags:
            nameless.append(header)
            continue
        key = tuple(header.tags.get(name, "") for name in ("SeriesInstanceUID", "StudyInstanceUID", "PatientID"))
        series = found.setdefault(key, Series(key[0]))
        if header.whole:
            series.slices += _slices(header)
        else:
            series.broken.append(header)
    joined = _rejoined(list(found.values()))
    for series in joined if nameless else ():
        folders = {path.parent for path in series.paths}
        series.broken += [header for header in nameless if header.path.parent in folders]
    if nameless and not found:
        return [Series("", broken=nameless)]
    return sorted(joined, key=lambda series: (series.number, series.uid))


def _rejoined(found: list[Series]) -> list[Series]:
    """Put series together again whose slices an anonymiser gave a series UID each, and perhaps a study UID too."""
    studies = Counter(series.study for series in found)
    whole, parts = [], defaultdict(list)
    for series in found:
        piece = series.first
        if not piece.is_placed or any(other.identity != piece.identity for other in series.slices):
            whole.append(series)
            continue
        study = series.study if studies[series.study] > 1 else (series.patient_id, piece.header.path.parent)
        parts[study, series.study_date, str(series), piece.plane].append(series)
    for group in parts.values():
        slices = [piece for series in group for piece in series.slices]
        whole.append(Series(group[0].uid, slices, [header for series in group for header in series.broken]))
    return whole
