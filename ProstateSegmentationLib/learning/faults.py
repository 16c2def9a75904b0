"""What makes a labelled scan unfit to be an atlas. Each fault is worded to follow the label's name.

The ranges in the comments are those of 69 published labels of 43 scans from four hospitals.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from .._shared.arrays import Array, dice, largest_component, millilitres
from ..atlas.library import Library, load_library
from ..atlas.selection import mean_thumbnail
from ..imaging.grid import Grid, moments, resample
from ..imaging.target import Target
from ..io.labels.placing import zones_are_swapped
from ..io.labels.roles import MIN_SOLIDITY, solidity
from ..network.appearance import AppearanceModel
from ..quality.header import header_flags
from ..registration.search import best_places, likeness, thumbnail
from ..structures import TRANSITION

_VOLUMES_ML = (2, 800)
#: The gland's spread from apex to base, over that within a slice: 0.67 to 1.48.
_LENGTHS = (0.45, 2.2)
#: The cross-section at an end of the label, over the largest. At the scan's edge it is up to 0.48; elsewhere, up to
#: 0.69 at apex or base and 0.17 at a side.
_CUT_BY_SCAN, _CUT_ENDS = 0.6, (0.85, 0.6, 0.6)
#: A piece with less of the label than this is a speck.
_SPECK = 0.02
#: Correlations with the usual pelvis: one that is sure, and by how much a turned scan must fit better.
_SURE_MATCH, _TURNED_MATCH, _TURNED_GAIN = 0.3, 0.2, 0.07
_FLIPS = {
    (1,): "back to front",
    (0,): "upside down, with head and feet swapped",
    (0, 1): "back to front and upside down",
}
_FARTHEST_MM = 23.0
#: The share of the appearance model's peripheral zone that a label covers: 0.56 or more for a gland, and 0.37 or
#: less for a transition zone.
_LEAST_PERIPHERAL = 0.35


@cache
def _built_in() -> tuple[Library, Array]:
    """The judge of anatomy and its mean thumbnail, since a user's library may hold one patient."""
    library = load_library()
    return library, mean_thumbnail(library)


def find_fault(voxels: Array, labels: Array, grid: Grid) -> str | None:
    """The first reason why an upright scan and its (z, y, x) gland or zones cannot be an atlas, if there is one."""
    return next(_faults(voxels, labels, grid), None)


def _faults(voxels: Array, labels: Array, grid: Grid) -> Iterator[str]:
    """The scan comes first, since a wrong header also makes a right label look wrong."""
    gland = labels > 0
    ((found_mm, match),) = best_places(voxels, grid, _built_in()[1], 1)
    if gland.any():
        yield from _flips(voxels, grid, moments(gland, grid)[0])
    for flag in header_flags(voxels, grid, match):
        yield f"belongs to a scan with a wrong header. {flag.message}"
    yield from _shape_faults(gland, grid)
    centre_mm, spread_mm = moments(gland, grid)
    away_mm = np.linalg.norm(centre_mm - found_mm)
    if match > _SURE_MATCH and away_mm > max(_FARTHEST_MM, 1.25 * float(np.linalg.norm(spread_mm))):
        yield f"lies {away_mm:.0f} mm from the prostate in its scan; check that the two belong together."
    if labels.max() == TRANSITION.label:
        if zones_are_swapped(labels, grid.spacing_mm):
            yield "has its transition zone where the peripheral zone belongs; check which value is which zone."
    elif _is_transition_zone(voxels, gland, grid, centre_mm):
        yield "marks the transition zone alone, and leaves out the peripheral zone; give the whole gland or both zones."


def _flips(voxels: Array, grid: Grid, centre_mm: Array) -> Iterator[str]:
    """Whether the pelvis around the label looks more usual when the scan is turned over."""
    matches = {}
    for axes in ((), *_FLIPS):
        flipped_mm = np.where(np.isin(range(3), axes), 2 * grid.centre_mm - centre_mm, centre_mm)
        seen = thumbnail(np.flip(voxels, axes), grid, flipped_mm)
        matches[axes] = likeness(seen[None], _built_in()[1][None]).item()
    best = max(matches, key=matches.__getitem__)
    if matches[best] > max(matches[()] + _TURNED_GAIN, _TURNED_MATCH):
        yield f"belongs to a scan that is stored {_FLIPS[best]}; correct the orientation of both, or use the DICOM."


def _shape_faults(gland: Array, grid: Grid) -> Iterator[str]:
    areas = [np.count_nonzero(gland, axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    slices = np.count_nonzero(areas[0])
    if slices == 1:
        yield "marks one slice only; outline the gland on every slice, from apex to base."
    volume_ml = millilitres(areas[0].sum(), grid.spacing_mm)
    if not _VOLUMES_ML[0] <= volume_ml <= _VOLUMES_ML[1]:
        yield f"marks {volume_ml:.1f} mL of its scan, which cannot be a prostate; check the label and the voxel size."
    if any(max(profile[0], profile[-1]) > _CUT_BY_SCAN * profile.max() for profile in areas):
        yield "marks a gland that is cut off by the edge of its scan; use a scan that holds the whole gland."
    before = np.cumsum(areas[0]) / areas[0].sum()
    if skipped := np.count_nonzero((areas[0] == 0) & (before > _SPECK) & (before < 1 - _SPECK)):
        yield f"skips {skipped} of the slices within the gland; outline every slice, or fill between them."
    spread_mm = moments(gland, grid)[1]
    length = spread_mm[0] / np.sqrt(spread_mm[1:].prod())
    if not _LENGTHS[0] < length < _LENGTHS[1]:
        yield (
            f"is too {'flat' if length < 1 else 'long'} for a prostate, on its {slices} slices; "
            "outline the gland from apex to base, and check the voxel size."
        )
    if solidity(gland) < MIN_SOLIDITY:
        yield "is a crescent, hollow or in pieces, as the peripheral zone alone is; give the whole gland or both zones."
    for profile, limit in zip(areas, _CUT_ENDS, strict=True):
        if profile[np.flatnonzero(profile)[[0, -1]]].max() > limit * profile.max():
            yield "stops where the gland is widest, so part of the gland is cut off; outline all of it."


def _is_transition_zone(voxels: Array, label: Array, grid: Grid, centre_mm: Array) -> bool:
    """Whether a label follows the appearance model's transition zone, and misses most of its peripheral zone."""
    library, target = _built_in()[0], Target.around(voxels, grid, centre_mm)
    seen = AppearanceModel(library.models["appearance"], library.architecture).views(target.image, count=2).mean(axis=0)
    gland = largest_component(seen[..., 0] > 0.5)
    transition, label = gland & (seen[..., 1] > 0.5), resample(label, grid, target.grid) > 0.5
    peripheral = gland & ~transition
    follows = dice(label, transition) > max(dice(label, gland), 0.65)
    return bool(follows and np.count_nonzero(label & peripheral) < _LEAST_PERIPHERAL * np.count_nonzero(peripheral))
