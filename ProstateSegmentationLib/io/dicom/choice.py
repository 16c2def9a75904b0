"""Which series of a study to read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..stored import ChoiceError, unit_normal
from .contrast import SUPPRESSED, has_doubtful_words, is_derived, other_contrast, says_t2, tagged_contrast
from .series import Series

#: Fewer slices than this make a localiser.
_MIN_SLICES = 8
#: A repeat that is shorter than this share of another scan is partial.
_WHOLE_SHARE = 0.85
#: A shorter stack cuts off most glands.
_GLAND_LENGTH_MM = 45


class _Extent(NamedTuple):
    slices: int
    step_mm: float
    width_mm: float

    @property
    def length_mm(self) -> float:
        return self.slices * self.step_mm


class _Merit(NamedTuple):
    """Series compare by these in turn, and then by their number."""

    placed: bool
    t2: bool
    not_suppressed: bool
    many_slices: bool
    says_t2: bool
    in_plane: bool
    plain: bool
    original: bool
    whole: bool
    plainly_named: bool
    fineness: float


def _extent(series: Series) -> _Extent:
    """Damaged files count, so that a damaged series is refused and not passed over."""
    first = series.first
    if not first.is_placed:
        return _Extent(0, 0, 0)
    places = {piece.tags["ImagePositionPatient"] for piece in series.slices if piece.is_placed}
    heights = np.unique((np.reshape(list(places), (-1, 3)) @ unit_normal(first.directions)).round(2))
    step_mm = float(np.median(np.diff(heights))) if len(heights) > 1 else first.number("SliceThickness")
    return _Extent(len(heights) + len(series.broken), step_mm, first.number("Columns") * first.tags["PixelSpacing"][1])


def _merit(series: Series, extent: _Extent, plane: str) -> _Merit:
    piece = series.first
    contrast = other_contrast(piece)
    return _Merit(
        placed=piece.is_placed,
        t2=contrast in (None, SUPPRESSED),
        not_suppressed=tagged_contrast(piece) != SUPPRESSED,
        many_slices=extent.slices >= _MIN_SLICES,
        says_t2=says_t2(piece),
        in_plane=piece.plane == plane,
        plain=contrast is None,
        original=not is_derived(piece),
        whole=True,
        plainly_named=not has_doubtful_words(piece),
        fineness=-round(piece.number("PixelSpacing", 99), 1),
    )


def _is_part(own: _Extent, other: _Extent) -> bool:
    """Whether a stack covers clearly less than another of its kind. One of the whole pelvis is of another kind."""

    def alike(a: float, b: float, ratio: float) -> bool:
        return max(a, b) <= ratio * min(a, b)

    if own.length_mm >= _WHOLE_SHARE * other.length_mm or not alike(own.width_mm, other.width_mm, 1.75):
        return False
    same_protocol = alike(own.step_mm, other.step_mm, 1.3) and alike(own.width_mm, other.width_mm, 1.3)
    return same_protocol or own.length_mm < _GLAND_LENGTH_MM


def _merits(found: Sequence[Series], plane: str) -> dict[Series, _Merit]:
    extents = {series: _extent(series) for series in found}
    merits = {series: _merit(series, extents[series], plane) for series in found}
    earlier = _Merit._fields.index("whole")
    best = max(merits.values())[:earlier]
    rivals = [series for series in found if merits[series][:earlier] == best]
    for series in rivals:
        partial = any(_is_part(extents[series], extents[other]) for other in rivals)
        merits[series] = merits[series]._replace(whole=not partial)
    return merits


def best_t2(found: Sequence[Series], plane: str = "axial") -> Series:
    """Of some series in order of their numbers, the likeliest to be the dedicated T2 in a plane. It may be none."""
    return max(reversed(found), key=_merits(found, plane).__getitem__)


def is_t2(series: Series) -> bool:
    """Whether nothing speaks for another contrast. A suppressed T2 counts."""
    return other_contrast(series.first) in (None, SUPPRESSED)


def _listed(found: list[Series]) -> str:
    named = [f"{series} ({other_contrast(series.first) or series.first.plane})" for series in found[:12]]
    return ", ".join(named + ["..."] * (len(found) > 12))


def named_series(found: list[Series], wanted: str, name: str) -> Series:
    """The series with a given UID or number."""
    matches = [
        series
        for series in found
        if wanted in (series.uid, str(series.number), *(piece.text("SeriesInstanceUID") for piece in series.slices))
    ]
    if not matches:
        raise ChoiceError(f"{name} has no series {wanted}; choose one of {_listed(found)}.", "series")
    if len(matches) > 1:
        uids = ", ".join(series.uid for series in matches[:4])
        raise ChoiceError(
            f"{name} has {len(matches)} series that answer to {wanted} ({uids}); "
            "give the folder of one, or choose it by its UID.",
            "series",
        )
    return matches[0]


def check_one_study(found: list[Series], name: str, remedy: str, option: str) -> None:
    """Refuse to choose among the scans of several patients or studies, with a ``remedy`` that ``option`` takes."""
    studies = {series.study for series in found if series.first.is_placed}
    patients = {patient for patient, _ in studies}
    if len(studies) > 1:
        several = f"{len(patients)} patients" if len(patients) > 1 else f"{len(studies)} studies"
        raise ChoiceError(f"{name} holds DICOM of {several}; {remedy}.", option)


def axial_t2(found: list[Series], name: str) -> tuple[Series, tuple[str, ...]]:
    """The series to segment, and notes on the choice."""
    check_one_study(found, name, "give the folder of one study, use batch, or choose a series by its UID", "series")
    best = best_t2(found)
    if len(found) == 1:
        return best, ()
    if not is_t2(best):
        raise ChoiceError(f"{name} has no T2 series, only {_listed(found)}; add the T2, or choose a series.", "series")
    merits, notes = _merits(found, "axial"), []
    if equals := [series for series in found if series is not best and merits[series] == merits[best]]:
        others = ", ".join(f"{series} (UID {series.uid})" for series in equals)
        notes.append(
            "It is the last of equally suitable series (a repeat usually replaces a spoiled scan); "
            f"you can also choose series {others}."
        )
    notes += [f"Series {series} covers less, and was passed over." for series in found if not merits[series].whole]
    return best, tuple(notes)
