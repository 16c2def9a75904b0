"""Recognising a scan that a library already holds, however it was saved, scaled, cropped or resampled since."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from .._shared.arrays import Array, smooth_within
from ..atlas.atlas import Atlas
from ..atlas.library import Library
from ..atlas.selection import stored_thumbnail
from ..errors import InputError
from ..imaging.grid import Grid, coverage, resample
from ..registration.descriptor import mirror
from ..registration.search import likeness

#: Around the gland's centre.
_GRID = Grid((32, 64, 64), np.full(3, 1.25), -1.25 * np.array([16, 32, 32]))
#: How many of the most similar thumbnails are looked at closely.
_CANDIDATES = 5
#: Of `_correlation`. Different patients reach 0.3, and different phantoms 0.5; copies of a scan stay above 0.85.
_SAME_SCAN = 0.7


class DuplicateScanError(InputError):
    """The library already holds this scan, as the atlas ``atlas_id``."""

    #: The argument that settles it, which each interface names in its own way.
    option = "replace"

    def __init__(self, message: str, atlas_id: str = "") -> None:
        super().__init__(message)
        self.atlas_id = atlas_id


def _detail(atlas: Atlas) -> Array:
    """The fine texture around the gland. Ranks make it blind to any change of contrast."""
    image, _, grid = atlas.unpack()
    values, scanned = resample(image, grid, _GRID), coverage(grid, _GRID)
    levels = np.quantile(values[scanned][::7], np.linspace(0, 1, 33))
    ranks = np.interp(values, levels, np.arange(33))
    fine, coarse = (smooth_within(ranks, scanned, sigma_mm, _GRID.spacing_mm) for sigma_mm in (0.8, 2.5))
    return np.asarray((fine - coarse) * scanned)


def _correlation(detail: Array, other: Array) -> float:
    """Over the voxels that both hold, at the best shift."""
    products = fft.irfftn(fft.rfftn(detail) * fft.rfftn(other).conj())
    half = np.array(_GRID.shape) // 2
    shift = (np.unravel_index(products.argmax(), products.shape) + half) % _GRID.shape - half
    moved = ndimage.shift(other, shift, order=0)
    shared = (detail != 0) & (moved != 0)
    own, theirs = detail[shared], moved[shared]
    return float(own @ theirs / (np.linalg.norm(own) * np.linalg.norm(theirs) + 1e-9))


def _is_same(detail: Array, other: Array) -> bool:
    """Also with left and right swapped, since a library mirrors its atlases anyway."""
    return any(_correlation(own, other) > _SAME_SCAN for own in (detail, detail[..., ::-1]))


def find_duplicate(library: Library, atlas: Atlas) -> Atlas | None:
    """The single scan of a library that an atlas is a copy of, if any. Their labels may differ."""
    scans: Sequence[Atlas] = [held for held in library.atlases if not held.is_template]
    if same := next((held for held in scans if held.id == atlas.id), None):
        return same
    if len(scans) > _CANDIDATES:
        stored, own = library.models.get("thumbnails", {}), stored_thumbnail(atlas)
        thumbnails = np.stack([stored[held.id] if held.id in stored else stored_thumbnail(held) for held in scans])
        scores = likeness(thumbnails, np.stack([own, mirror(own)])).max(axis=1)
        scans = [scans[number] for number in np.argsort(-scores)[:_CANDIDATES]]
    detail = _detail(atlas) if scans else np.empty(0)
    return next((held for held in scans if _is_same(detail, _detail(held))), None)
