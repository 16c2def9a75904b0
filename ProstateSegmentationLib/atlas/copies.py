"""Recognising a scan that a library already holds, however it was saved, scaled, cropped or resampled since."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from scipy import fft, ndimage

from .._shared.arrays import Array, smooth_within
from ..imaging.grid import Grid, coverage, resample
from ..registration.search import thumbnail
from .atlas import Atlas
from .library import Library
from .selection import single_scans_like

#: Around the gland's centre.
_GRID = Grid((32, 64, 64), np.full(3, 1.25), -1.25 * np.array([16, 32, 32]))
#: How many of the most similar thumbnails are looked at closely.
_CANDIDATES = 5
#: Of `_best_correlation`. Different patients reach 0.3, and different phantoms 0.5; copies of a scan stay above 0.85.
_SAME_SCAN = 0.7
#: From here on, the atlas is also tried at these scales, which are about 15% and 30% in volume.
_SUSPECT, _SCALES = 0.4, (1.05, 0.95, 1.1, 0.9)


def _detail(voxels: Array, scan: Grid, centre_mm: Array) -> Array:
    """The fine texture around the gland. Ranks make it blind to any change of contrast."""
    grid = replace(_GRID, start_mm=_GRID.start_mm + centre_mm)
    values, scanned = resample(voxels, scan, grid), coverage(scan, grid)
    levels = np.quantile(values[scanned][::7], np.linspace(0, 1, 33))
    ranks = np.interp(values, levels, np.arange(33))
    fine, coarse = (smooth_within(ranks, scanned, sigma_mm, _GRID.spacing_mm) for sigma_mm in (0.8, 2.5))
    return np.asarray((fine - coarse) * scanned)


def _best_correlation(detail: Array, other: Array) -> float:
    """Of two textures at the shift that fits them best, over the voxels that both hold."""
    products = fft.irfftn(fft.rfftn(detail) * fft.rfftn(other).conj())
    half = np.array(_GRID.shape) // 2
    peak = (np.unravel_index(products.argmax(), products.shape) + half) % _GRID.shape - half
    moved = ndimage.shift(other, peak, order=0)
    shared = (detail != 0) & (moved != 0)
    own, theirs = detail[shared], moved[shared]
    return float(own @ theirs / (np.linalg.norm(own) * np.linalg.norm(theirs) + 1e-9))


def _shows(atlas: Atlas, detail: Array) -> bool:
    """Whether an atlas has a scan's `_detail`, as it is, mirrored, grown or shrunk."""
    image, _, grid = atlas.unpack()

    def correlation(scale: float) -> float:
        held = _detail(image, Grid(grid.shape, scale * grid.spacing_mm, scale * grid.start_mm), np.zeros(3))
        return max(_best_correlation(detail, other) for other in (held, held[..., ::-1]))

    unscaled = correlation(1)
    return unscaled > _SAME_SCAN or (unscaled > _SUSPECT and any(correlation(s) > _SAME_SCAN for s in _SCALES))


def find_copies(
    library: Library, voxels: Array, scan: Grid, centre_mm: Array, least_likeness: float = -1
) -> Iterator[Atlas]:
    """The single scans of a library that a scan is a copy of, also with left and right swapped.

    Parameters
    ----------
    library
        The atlases to look among.
    voxels, scan, centre_mm
        The upright scan, its grid, and the gland's centre to within about 10 mm.
    least_likeness
        Saves the close look at atlases whose thumbnails correlate less with the scan's.
    """
    if not library.holds_patient_images:
        return
    # A scan is added because its outline was wrong, so the centre may be off by more than a thumbnail's cell.
    seen = thumbnail(voxels, scan, centre_mm)
    nearby = [np.roll(seen, cells, axis=(0, 1, 2)) for cells in product((-1, 0, 1), repeat=3)]
    ranked = single_scans_like(library, *nearby)[:_CANDIDATES]
    candidates = [atlas for atlas, likeness in ranked if likeness > least_likeness]
    detail = _detail(voxels, scan, centre_mm) if candidates else np.empty(0)
    yield from (atlas for atlas in candidates if _shows(atlas, detail))


def find_duplicate(library: Library, atlas: Atlas) -> Atlas | None:
    """The single scan of a library that an atlas is a copy of, if any. Their labels may differ."""
    if same := next((held for held in library.atlases if held.id == atlas.id), None):
        return same
    image, _, grid = atlas.unpack()
    return next(find_copies(library, image, grid, np.zeros(3)), None)
