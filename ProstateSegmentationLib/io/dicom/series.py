"""Finding the DICOM series among files."""

import os
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import InputError
from .header import Header, read_header

# The storage classes of CT and MR images, plain and enhanced.
_IMAGE_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.{end}" for end in ("2", "2.1", "2.2", "4", "4.1", "4.4"))
_NOT_SCANS = ("SEG", "RTDOSE")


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


@dataclass(eq=False)
class Series:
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

    @property
    def study(self) -> tuple[str, str]:
        return self.first.text("PatientID"), self.first.text("StudyInstanceUID")

    @property
    def paths(self) -> set[Path]:
        return {piece.header.path for piece in self.slices} | {header.path for header in self.broken}

    def __str__(self) -> str:
        return f"{self.number} '{self.first.text('SeriesDescription', 'ProtocolName')}'"


def files_under(folder: Path) -> Iterator[Path]:
    """Files in name order, without hidden ones. Linked folders are followed, each once."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def image_header(path: Path) -> Header | None:
    """The header of a file that is, or was before it was damaged, a DICOM image."""
    try:
        header = read_header(path) if path.is_file() else None
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check its permissions.") from error
    if header is None or header.tags.get("Modality") in _NOT_SCANS:
        return None
    return header if header.whole or header.storage_class in ("", *_IMAGE_CLASSES) else None


def _slices(header: Header) -> list[Slice]:
    """An enhanced file keeps each frame's attributes in functional groups (PS3.3, C.7.6.16)."""

    def macros(group: dict[str, Any]) -> list[dict[str, Any]]:
        return [items[0] for items in group.values() if isinstance(items, list) and items]

    shared = [macro for group in header.tags.get("SharedFunctionalGroupsSequence", []) for macro in macros(group)]
    frames = header.tags.get("PerFrameFunctionalGroupsSequence")
    if not frames:
        return [Slice(header, 0, header.tags)]
    return [Slice(header, index, ChainMap(*macros(own), *shared, header.tags)) for index, own in enumerate(frames)]


def find_series(paths: Iterable[Path]) -> list[Series]:
    """The image series among some files, by series number."""
    found: dict[tuple[str, ...], Series] = {}
    nameless = []
    for path in paths:
        if (header := image_header(path)) is None:
            continue
        if not header.whole and "SeriesInstanceUID" not in header.tags:
            nameless.append(header)
            continue
        key = tuple(header.tags.get(name, "") for name in ("SeriesInstanceUID", "StudyInstanceUID", "PatientID"))
        series = found.setdefault(key, Series(key[0]))
        if header.whole:
            series.slices += _slices(header)
        else:
            series.broken.append(header)
    for series in found.values():
        folders = {path.parent for path in series.paths}
        series.broken += [header for header in nameless if header.path.parent in folders]
    if nameless and not found:
        return [Series("", broken=nameless)]
    return sorted(found.values(), key=lambda series: (series.number, series.uid))
