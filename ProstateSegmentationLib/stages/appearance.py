"""The appearance model's predictions for a scan: in a wide window, in a close-up, and after fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._shared.arrays import Array, bounding_box, largest_component, millilitres
from ..atlas.atlas import Atlas
from ..atlas.library import Library
from ..atlas.selection import single_scans_like
from ..atlas.weight_deltas import tunable_weights, voxel_size_similarity, with_deltas
from ..imaging.grid import IN_PLANE_MM, Grid, coverage, grid_around, moments, resample
from ..imaging.intensity import normalise
from ..imaging.target import Target
from ..network.appearance import AppearanceModel
from ..registration.search import thumbnail

SMALLEST_GLAND_ML = 3.0
#: In voxels: the part of the window that holds nearly every gland, and the rim that the gland must stay clear of.
_FIRST_WIDTH, _RIM = 80, 5
#: A close-up gives the gland this standard deviation in the slice, in a window of this width; both count voxels.
_CLOSE_SPREAD, _CLOSE_WIDTH = 8.0, 64
_CLOSE_ZOOMS = (0.6, 1.5)
#: The weight deltas of this many single scans, the most alike, are averaged.
_MOST_DELTAS = 8
#: The fine-tuned prediction's share on another scanner, where it may help or harm.
_OTHER_SCANNER_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Prediction:
    """The gland that the appearance model sees in a window of a scan."""

    target: Target
    #: (view, z, y, x, 2): the networks' likelihoods of gland and transition zone.
    views: Array
    #: The gland's centre, and its standard deviation along each axis.
    centre_mm: Array
    spread_mm: Array
    #: (z, y, x, 2): the mean likelihoods of the fine-tuned networks, if the library has weight deltas.
    fine_tuned: Array | None = None
    #: The ids of the atlases that they were fine-tuned on.
    fine_tuned_on: tuple[str, ...] = ()
    #: The best `voxel_size_similarity` among those; 1 if there is none.
    similarity: float = 1.0

    @cached_property
    def likelihoods(self) -> Array:
        """(z, y, x, 2): the mean view, with the fine-tuned prediction blended in by voxel-size similarity."""
        mean = np.asarray(self.views.mean(axis=0))
        if self.fine_tuned is None:
            return mean
        share = _OTHER_SCANNER_SHARE + (1 - _OTHER_SCANNER_SHARE) * self.similarity
        return np.asarray(mean + share * (self.fine_tuned - mean))


def predict_wide(model: AppearanceModel, target: Target) -> Prediction | None:
    """Two views of a window. None if they show no gland."""
    views, gland = _wide_views(model, target.image, _FIRST_WIDTH)
    if millilitres(gland.sum(), target.grid.spacing_mm) < SMALLEST_GLAND_ML:
        return None
    return Prediction(target, views, *moments(gland, target.grid))


def with_close_up(wide: Prediction, model: AppearanceModel, library: Library, voxels: Array, scan: Grid) -> Prediction:
    """Add the views of a close-up, by the library's own networks and by their fine-tuned copies.

    Parameters
    ----------
    wide
        What `predict_wide` returned.
    model, library
        The library's appearance model, and the library for its weight deltas.
    voxels, scan
        The upright scan and its grid.
    """
    # Mirrored, so that no network sees the same side in both windows.
    close = _close_views(model, voxels, scan, wide, (-1,))
    prediction = replace(wide, views=np.concatenate([wide.views, close]))
    if not (atlases := _fine_tuning_atlases(library, voxels, scan, wide.centre_mm)):
        return prediction
    weights = with_deltas(tunable_weights(library.models["appearance"]), atlases, scan.spacing_mm)
    fine_tuned = _close_views(AppearanceModel(weights, library.architecture), voxels, scan, wide, (-1, 1))
    return replace(
        prediction,
        fine_tuned=fine_tuned.mean(axis=0),
        fine_tuned_on=tuple(atlas.id for atlas in atlases),
        similarity=voxel_size_similarity(atlases[0], scan.spacing_mm),
    )


def _wide_views(model: AppearanceModel, image: Array, width: int) -> tuple[Array, Array]:
    """Two views of the middle ``width`` rows and columns of a window, zero beyond them, and the gland in them.

    If that gland is missing or reaches their rim, the whole window is viewed.
    """
    firsts = (max((length - width) // 2, 0) for length in image.shape[1:])
    middle = (slice(None), *(slice(first, first + width) for first in firsts))
    views = np.zeros((2, *image.shape, 2), np.float32)
    views[:, *middle] = model.views(image[middle], count=2)
    gland = np.zeros(image.shape, bool)
    gland[middle] = seen = largest_component(views[..., 0][:, *middle].mean(axis=0) > 0.5)
    is_whole = seen.any() and seen[:, _RIM:-_RIM, _RIM:-_RIM].sum() == seen.sum()
    if is_whole or width >= max(image.shape[1:]):
        return views, gland
    return _wide_views(model, image, max(image.shape[1:]))


def _close_views(model: AppearanceModel, voxels: Array, scan: Grid, wide: Prediction, sides: Sequence[int]) -> Array:
    """Views of a close-up, in which a gland of any size looks like one of the usual size. A side of -1 mirrors it."""
    grid, spread_mm = wide.target.grid, wide.spread_mm
    step_mm = IN_PLANE_MM / np.clip(_CLOSE_SPREAD * IN_PLANE_MM / np.sqrt(spread_mm[1:].prod()), *_CLOSE_ZOOMS)
    size_mm = np.array([4.4 * spread_mm[0] + 16, _CLOSE_WIDTH * step_mm, _CLOSE_WIDTH * step_mm])
    close = grid_around(wide.centre_mm, size_mm, np.array([grid.spacing_mm[0], step_mm, step_mm]), scan)
    image = normalise(resample(voxels, scan, close), grid.spacing_mm)
    near = np.concatenate([model.views(image[..., ::side])[..., ::side, :] for side in sides])
    # Beyond the close-up, its views repeat the wide ones' mean.
    views = np.stack([wide.likelihoods] * len(near))
    seen = bounding_box(coverage(close, grid), 0, grid.spacing_mm)
    views[:, *seen] = np.moveaxis(resample(np.moveaxis(near, 0, 3), close, grid.crop(seen)), 3, 0)
    return views


def _fine_tuning_atlases(library: Library, voxels: Array, scan: Grid, centre_mm: Array) -> list[Atlas]:
    """The atlases with weight deltas that are most like a scan: in voxel size first, and then in anatomy."""
    if not any(atlas.weight_delta for atlas in library.atlases):
        return []
    alike = single_scans_like(library, thumbnail(voxels, scan, centre_mm))
    with_delta = [atlas for atlas, _ in alike if atlas.weight_delta]
    return sorted(with_delta, key=lambda atlas: -voxel_size_similarity(atlas, scan.spacing_mm))[:_MOST_DELTAS]
