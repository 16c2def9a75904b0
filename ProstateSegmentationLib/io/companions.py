"""The other series of a scan's study that show the same place, aligned to it."""

import os
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..errors import Flag, InputError
from ..imaging.geometry import Geometry
from ..registration.series import NO_SHIFT, Shift, find_shift, in_words, moved, overlaps, shares_voxels
from .adc import Adc
from .dicom.choice import best_t2, is_t2
from .dicom.contrast import DIFFUSION, b_value, is_calculated_b, other_contrast, says_t2
from .dicom.series import Series
from .dicom.stack import read_series
from .labels.dicom import named_uids
from .labels.opening import dicom_labels_in
from .reading import Scan, checked_scan

_STUDY = "the study"
#: In s/mm². A weaker diffusion weighting does not suppress the normal gland.
_LEAST_HIGH_B = 750


@dataclass(frozen=True)
class Companion:
    """Another series of the study, with its alignment to the axial T2."""

    #: Such as "sagittal T2".
    title: str
    scan: Scan
    #: The LPS vector that moves it onto the axial T2; None if no fit was found.
    shift_mm: Shift | None

    @cached_property
    def image(self) -> sitk.Image:
        """Its own voxels, moved onto the axial T2 if there is a fit."""
        return moved(self.scan.image, self.shift_mm or NO_SHIFT)

    @property
    def note(self) -> str:
        if self.shift_mm is None:
            return f"The {self.title} could not be aligned to the axial T2, so do not judge the outline on it."
        return f"The {self.title} was aligned to the axial T2 by moving it {in_words(self.shift_mm)}."

    @property
    def warning(self) -> Flag | None:
        return Flag("moved", self.note) if self.shift_mm is None else None


def aligned_companions(scan: Scan, gland: sitk.Image) -> dict[str, Companion]:
    """The study's own "sagittal" and "coronal" T2, each aligned to the scan around a gland. See `find_companions`."""
    return {
        plane: Companion(f"{plane} T2", other, find_shift(scan.image, other.image, gland))
        for plane, other in find_companions(scan).items()
    }


def aligned_high_b(scan: Scan, gland: sitk.Image, adc: Adc | None = None) -> Companion | None:
    """The study's diffusion images of the highest b-value, acquired or calculated, if it has any.

    Parameters
    ----------
    scan
        Only the series that were found with it are considered.
    gland
        The outline on the scan.
    adc
        The study's map. Images on its grid are moved as it is, since they show too little anatomy for a good fit.
    """
    other = next(_readable(_high_b_first(scan.dicom.siblings if scan.dicom else ()), scan), None)
    if other is None:
        return None
    is_on_map = adc and adc.image is not None and shares_voxels(Geometry.of(other.image), Geometry.of(adc.image))
    shift_mm = adc.shift_mm if adc and is_on_map and adc.is_fitted else find_shift(scan.image, other.image, gland)
    return Companion("high-b series", other, shift_mm)


def _high_b_first(found: Iterable[Series]) -> list[Series]:
    """Of each diffusion series, the slices with its highest b-value. A calculated series need not state its own."""
    ranked = []
    for series in found:
        weighted = [piece for piece in series.slices if piece.is_placed and other_contrast(piece) == DIFFUSION]
        highest = max(map(b_value, weighted), default=0)
        is_calculated = any(map(is_calculated_b, weighted))
        if highest >= _LEAST_HIGH_B or is_calculated:
            part = replace(series, slices=[piece for piece in weighted if b_value(piece) == highest])
            ranked.append(((part.first.plane == "axial", highest or np.inf, is_calculated, series.number), part))
    return [part for _, part in sorted(ranked, key=lambda pair: pair[0], reverse=True)]


def find_companions(scan: Scan) -> dict[str, Scan]:
    """Read the study's own sagittal and coronal T2.

    Parameters
    ----------
    scan
        Only the series that were found with it are considered, and only those in its frame of reference.

    Returns
    -------
    dict of Scan
        Under "sagittal" and "coronal", each on its own grid. A plane that has no readable T2 is left out.
    """
    companions = {}
    for plane in ("sagittal", "coronal"):
        candidates = [
            series
            for series in (scan.dicom.siblings if scan.dicom else ())
            if series.first.plane == plane and is_t2(series) and says_t2(series.first)
        ]
        while candidates and plane not in companions:
            candidates.remove(best := best_t2(candidates, plane))
            if companion := next(_readable([best], scan), None):
                companions[plane] = companion
    return companions


def drawn_on(label: object) -> set[str]:
    """The UIDs of the series that a DICOM SEG or RTSTRUCT names; none for any other label.

    A study may hold a repeat of the T2, and the patient may have moved between the two.
    """
    files = dicom_labels_in(Path(label)) if isinstance(label, str | os.PathLike) else []
    return {uid for file in files for uid in named_uids(file, "SeriesInstanceUID")}


def series_under(uids: Set[str], grid: sitk.Image | None, scan: Scan) -> Scan | None:
    """The other series of a scan's study that a label was drawn on, if any.

    Parameters
    ----------
    uids
        Those of the series that the label names.
    grid
        The label's own. It decides if the label names no series, and does not lie on the scan's voxels.
    scan
        Only the series that were found with it are considered.
    """
    if scan.dicom is None or scan.dicom.series.uid in uids:
        return None
    if uids:
        return next(_readable([series for series in scan.dicom.siblings if series.uid in uids], scan), None)
    if grid is None or shares_voxels(Geometry.of(grid), Geometry.of(scan.image)):
        return None
    alike = [
        series
        for series in scan.dicom.siblings
        if np.isclose(series.first.number("PixelSpacing"), grid.GetSpacing(), rtol=0.01).any()
    ]
    found = (other for other in _readable(alike, scan) if shares_voxels(Geometry.of(grid), Geometry.of(other.image)))
    return next(found, None)


def _readable(candidates: Iterable[Series], scan: Scan) -> Iterator[Scan]:
    """Those series that are sound, and show the scan's place in its frame of reference."""
    for series in candidates:
        if series.frame_of_reference != scan.frame_of_reference_uid:
            continue
        try:
            other = checked_scan(*read_series(series, _STUDY), _STUDY)
        except InputError:
            continue
        if overlaps(other.image, scan.image):
            yield other
