"""The first paper's registration: multi-resolution free-form deformation on localised mutual information.

After Klein et al. 2008, but with every neighbourhood at each step in place of a random one, so nothing is random.
"""

from typing import NamedTuple

import numpy as np

from .._shared.arrays import Array, apply_matrices, sample, smooth
from ..imaging.grid import Grid, resample
from .discrete import Deformation


class _Level(NamedTuple):
    knot_spacing_mm: float
    pixel_mm: float
    iterations: int
    #: The farthest that a knot moves in the first iteration; later steps shrink towards zero.
    step_mm: float


_LEVELS = (_Level(28, 2.5, 15, 1.0), _Level(14, 1.25, 15, 0.9))
_BINS = 10
#: Histograms are gathered in cells of this side, and shared between cells by a Gaussian of this standard deviation.
_CELL_MM, _LOCALITY_MM = 10.0, 8.0
_MOMENTUM = 0.6


def basis(positions_mm: Array, knot_spacing_mm: float) -> Array:
    """(positions, knots): the cubic B-splines on evenly spaced knots that cover rising positions along one axis."""
    steps = (positions_mm - positions_mm[0]) / knot_spacing_mm
    intervals = int(steps[-1]) + 1
    distance = np.abs(np.subtract.outer(steps + (intervals - steps[-1]) / 2, np.arange(-1, intervals + 2)))
    return np.asarray((np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6, np.float32)


class LocalInformation:
    """The mutual information of a fixed image with others, summed over overlapping neighbourhoods.

    Parameters
    ----------
    fixed
        (z, y, x), 0 to 1.
    spacing_mm
        Its voxel size.
    """

    def __init__(self, fixed: Array, spacing_mm: Array) -> None:
        cells = (np.indices(fixed.shape).T * spacing_mm // _CELL_MM).astype(int).T
        rows = np.clip(fixed * _BINS, 0, _BINS - 1).astype(int)
        self._shape = (*(cells.max(axis=(1, 2, 3)) + 1), _BINS, _BINS)
        self._starts = np.ravel_multi_index((*cells, rows, 0), self._shape)
        widths = [_LOCALITY_MM / _CELL_MM] * 3 + [0.7, 0.7]
        self._blurs = [
            np.exp(-0.5 * np.minimum(np.subtract.outer(np.arange(n), np.arange(n)) ** 2 / width**2, 40), dtype="f4")
            for n, width in zip(self._shape, widths, strict=True)
        ]

    def __call__(self, moving: Array) -> tuple[float, Array]:
        """The sum, in nats times voxels, and its derivative by each voxel of ``moving``, which is 0 to 1."""
        lower, fraction = np.divmod(np.clip(moving, 0, 0.9999) * (_BINS - 1), 1)
        places, size = self._starts + lower.astype(int), int(np.prod(self._shape))
        counts = np.bincount(places.ravel(), 1 - fraction.ravel(), size)
        counts += np.bincount(places.ravel() + 1, fraction.ravel(), size)
        joint = apply_matrices(counts.reshape(self._shape), self._blurs)
        # Rare pairs get a floor. It is even along each row, so that it carries no information.
        joint += 0.02 * joint.mean(axis=-1, keepdims=True) + 1e-9
        rows, columns = joint.sum(axis=-1, keepdims=True), joint.sum(axis=-2, keepdims=True)
        pointwise = np.log(joint * rows.sum(axis=-2, keepdims=True) / (rows * columns))
        # The blurs are symmetric, so they are their own adjoints.
        slopes = apply_matrices(pointwise, self._blurs)
        return float((joint * pointwise).sum()), (slopes.take(places + 1) - slopes.take(places)) * (_BINS - 1)


def register(image: Array, grid: Grid, atlas_image: Array, atlas_grid: Grid, start: Deformation) -> Deformation:
    """Deform an atlas onto an image by cubic B-splines, from coarse knots to fine ones.

    Parameters
    ----------
    image, grid
        The part of the scan around the gland, 0 to 1, and its grid.
    atlas_image, atlas_grid
        The same for the atlas, at any spacing.
    start
        The first guess, which stands if the images have nothing to match.
    """
    for level in _LEVELS:
        spacing_mm = np.maximum(grid.spacing_mm, level.pixel_mm)
        shape = np.ceil((np.array(grid.shape) - 1) * grid.spacing_mm / spacing_mm).astype(int) + 1
        coarse = Grid(tuple(shape), spacing_mm, grid.start_mm)
        fixed = resample(image, grid, coarse)
        moving = smooth(atlas_image, level.pixel_mm / 3, atlas_grid.spacing_mm)
        start = _ascend(LocalInformation(fixed, spacing_mm), coarse, moving, atlas_grid, start, level)
    return start


def _ascend(
    information: LocalInformation, grid: Grid, moving: Array, moving_grid: Grid, start: Deformation, level: _Level
) -> Deformation:
    """Add one level's spline to a deformation, by gradient ascent on its knots."""
    bases = [
        basis(np.arange(n) * step, level.knot_spacing_mm) for n, step in zip(grid.shape, grid.spacing_mm, strict=True)
    ]
    channels = np.stack([moving, *np.gradient(moving, *moving_grid.spacing_mm.tolist())], axis=-1)
    points, per_mm = start.points(grid, moving_grid), (1 / moving_grid.spacing_mm).astype(np.float32)
    knots_mm, velocity = np.zeros((2, *(len(matrix.T) for matrix in bases), 3), np.float32)
    for iteration in range(level.iterations):
        warped = sample(channels, points + np.moveaxis(apply_matrices(knots_mm * per_mm, bases), -1, 0))
        slopes = information(warped[..., 0])[1]
        velocity = _MOMENTUM * velocity + apply_matrices(slopes[..., None] * warped[..., 1:], [m.T for m in bases])
        step_mm = level.step_mm * (1 - iteration / level.iterations)
        knots_mm += step_mm * velocity / (np.abs(velocity).max() + 1)
    return Deformation(grid, resample(start.displacement_mm, start.grid, grid) + apply_matrices(knots_mm, bases))
