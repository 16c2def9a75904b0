"""Registering a patient's earlier scan to a later one: affine, then cubic B-splines, both by Gauss-Newton steps.

Both scans are reduced to band-passed texture of unit local variance, so shading and contrast do not count, and the
sum of squared differences is their local correlation. Positions are (z, y, x) millimetres on each scan's own `Grid`.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import linalg, ndimage

from .._shared.arrays import Array, apply_matrices, bounding_box, smooth, smooth_within
from ..imaging.grid import Grid, moments, resample
from ..imaging.intensity import normalise
from .bspline import basis
from .series import correlations

#: How far around the gland the scans are matched.
MARGIN_MM = 15.0


class _Level(NamedTuple):
    pixel_mm: float
    #: The texture between this blur and three times it is matched.
    blur_mm: float
    iterations: int
    #: None for an affine transform.
    knot_spacing_mm: float | None = None


_SEARCH = _Level(3.0, 2.0, 0)
_COARSE = (_Level(2.5, 2.5, 6), _Level(2.0, 1.4, 5), _Level(2.0, 1.4, 5, 20))
_FINE = _Level(1.25, 0.9, 4, 14)
#: Different patients' scans stay below this `Correspondence.likeness`. See docs/methods/alignment.md.
LEAST_LIKENESS = 0.33
#: About the left-right axis, as the gland tips with the filling of bladder and rectum, and as slices are angled.
_TILTS_DEGREES = (0, -12, 12)
_REACH_MM = 18.0
#: The weight of the spline's curvature, against the mean weight of the image at a knot.
_STIFFNESS = 0.3
_LOCALITY_MM = 6.0
#: An affine step is given by how it moves points this far from the middle, so that all its unknowns are alike in size.
_LEVER_MM = 30.0
#: A larger gland is matched more coarsely, in proportion, so that it costs no more.
_USUAL_SPREAD_MM = 12.0


@dataclass(frozen=True, eq=False)
class Visit:
    """The part of one scan that lies around its gland."""

    #: (z, y, x), at any scale, and the outline, both on ``grid``.
    image: Array
    gland: Array
    grid: Grid


@dataclass(frozen=True, eq=False)
class Warp:
    """Where the tissue at each position of the later scan lay on the earlier one."""

    #: (3, 3) and (3,): the affine part.
    matrix: Array
    offset_mm: Array
    #: What is added to it, as (z, y, x, 3) on ``grid``.
    grid: Grid | None = None
    displacement_mm: Array | None = None

    def positions_mm(self, grid: Grid) -> Array:
        """(z, y, x, 3): the earlier positions of the voxels of a grid of the later scan."""
        axes = zip(np.indices(grid.shape, sparse=True), grid.start_mm, grid.spacing_mm, self.matrix.T, strict=True)
        z, y, x = (((start + index * step)[..., None] * column).astype("f4") for index, start, step, column in axes)
        return np.asarray(z + self.offset_mm.astype("f4") + y + x + self.displacement_on(grid))

    def displacement_on(self, grid: Grid) -> Array:
        if self.grid is None or self.displacement_mm is None:
            return np.zeros((*grid.shape, 3), np.float32)
        return resample(self.displacement_mm, self.grid, grid)


@dataclass(frozen=True, eq=False)
class Correspondence:
    """Two registered visits."""

    #: If the scans are not alike, it only makes the outlines' centres coincide.
    warp: Warp
    #: The local correlation of their textures on ``grid``. It is NaN where nothing was matched.
    match: Array
    grid: Grid
    #: The correlation of their finest texture in and just around the gland, which the registration has not seen.
    likeness: float

    @property
    def is_alike(self) -> bool:
        return self.likeness >= LEAST_LIKENESS


def sample_at(volume: Array, grid: Grid, positions_mm: Array) -> tuple[Array, Array]:
    """Linear samples of a volume at (..., 3) positions, and which of those lie on its grid."""
    index = np.moveaxis((positions_mm - grid.start_mm.astype("f4")) / grid.spacing_mm.astype("f4"), -1, 0)
    inside = np.logical_and.reduce([np.abs(i - (n - 1) / 2) <= n / 2 for i, n in zip(index, grid.shape, strict=True)])
    return ndimage.map_coordinates(volume, index, np.float32, order=1, mode="nearest"), inside


class _Textures:
    """One visit at each level."""

    def __init__(self, visit: Visit, scale: float) -> None:
        self.scale = scale
        self.grid = self._coarser(visit.grid, 1.0)
        self.gland = resample(visit.gland, visit.grid, self.grid)
        self._image = normalise(resample(visit.image, visit.grid, self.grid), self.grid.spacing_mm)

    def _coarser(self, grid: Grid, pixel_mm: float) -> Grid:
        spacing_mm = np.maximum(grid.spacing_mm, np.array([max(pixel_mm, 2), pixel_mm, pixel_mm]) * self.scale)
        shape = np.maximum(np.round(grid.shape * grid.spacing_mm / spacing_mm), 2).astype(int)
        return Grid(tuple(shape.tolist()), spacing_mm, grid.centre_mm - (shape - 1) / 2 * spacing_mm)

    def texture(self, level: _Level) -> Array:
        blur_mm, spacing_mm = level.blur_mm * self.scale, self.grid.spacing_mm
        band = smooth(self._image, blur_mm, spacing_mm) - smooth(self._image, 3 * blur_mm, spacing_mm)
        power = smooth(band**2, 6 * blur_mm, spacing_mm)
        return np.asarray(band / np.sqrt(power + 0.2 * power.mean() + 1e-12))

    def finest_texture(self) -> Array:
        """Within each slice. Coarser texture, such as the capsule's edge, is much alike in all men."""
        spacing_mm = self.grid.spacing_mm / self.scale
        band = smooth(self._image, 0.6, spacing_mm) - smooth(self._image, 1.5, (np.inf, *spacing_mm[1:]))
        power = smooth(band**2, 4, spacing_mm)
        return np.asarray(band / np.sqrt(power + 0.1 * power.mean() + 1e-12))

    def around_gland(self, level: _Level) -> tuple[Array, Array, Grid]:
        """The texture near the gland, a weight that fades with the distance from it, and their grid."""
        box = bounding_box(self.gland > 0, MARGIN_MM, self.grid.spacing_mm)
        grid = self._coarser(self.grid.crop(box), level.pixel_mm)
        nearness = smooth(resample(self.gland, self.grid, grid), 6 * self.scale, grid.spacing_mm)
        return resample(self.texture(level), self.grid, grid), np.minimum(nearness / (0.1 * nearness.max()), 1), grid


def register_visits(later: Visit, earlier: Visit) -> Correspondence:
    """Match the surroundings of the gland in two scans of one patient.

    Parameters
    ----------
    later, earlier
        Their outlines give only the first guess and the region, so the later one may be rough.
    """
    scale = max(float(moments(later.gland > 0, later.grid)[1].mean()) / _USUAL_SPREAD_MM, 1.0)
    fixed, moving = _Textures(later, scale), _Textures(earlier, scale)
    start = _by_outlines(later, earlier)
    warp = _search(fixed, moving, start)
    for level in _COARSE:
        warp = _descend(fixed, moving, warp, level)
    texture, _, grid = fixed.around_gland(_FINE)
    unlike = Correspondence(start, np.full(grid.shape, np.nan, np.float32), grid, _likeness(fixed, moving, warp))
    if not unlike.is_alike:
        return unlike
    warp = _descend(fixed, moving, warp, _FINE)
    warped, inside = sample_at(moving.texture(_FINE), moving.grid, warp.positions_mm(grid))
    return replace(unlike, warp=warp, match=np.where(inside, _local_correlation(texture, warped, inside, grid), np.nan))


def _likeness(fixed: _Textures, moving: _Textures, warp: Warp) -> float:
    near = smooth(fixed.gland, 3, fixed.grid.spacing_mm) > 0.05
    warped, inside = sample_at(moving.finest_texture(), moving.grid, warp.positions_mm(fixed.grid)[near])
    # What the earlier scan does not reach counts against it, or a sliver could match by chance.
    texture, warped = fixed.finest_texture()[near], warped * inside
    return float(texture @ warped / (np.linalg.norm(texture) * np.linalg.norm(warped) + 1e-9))


def _by_outlines(later: Visit, earlier: Visit) -> Warp:
    """The rigid motion that keeps the headers' directions, and makes the outlines' centres coincide."""
    matrix = earlier.grid.direction.T @ later.grid.direction
    centre_mm, earlier_centre_mm = (moments(visit.gland > 0, visit.grid)[0] for visit in (later, earlier))
    return Warp(matrix, earlier_centre_mm - matrix @ centre_mm)


def _local_correlation(one: Array, other: Array, valid: Array, grid: Grid) -> Array:
    products = np.stack([one * other, one**2, other**2], axis=-1)
    means = np.moveaxis(smooth_within(products, valid[..., None], _LOCALITY_MM, grid.spacing_mm), -1, 0)
    return np.asarray(means[0] / np.sqrt(means[1] * means[2] + 1e-6))


def _search(fixed: _Textures, moving: _Textures, start: Warp) -> Warp:
    """The best of a few tilts, each with its best shift."""
    texture, weight, grid = fixed.around_gland(_SEARCH)
    reach = np.ceil(_REACH_MM / grid.spacing_mm).astype(int)
    wider = Grid(tuple(grid.shape + 2 * reach), grid.spacing_mm, grid.position_mm(-reach))
    other, found = moving.texture(_SEARCH), []
    for degrees in _TILTS_DEGREES:
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        matrix = start.matrix @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        warp = Warp(matrix, start.offset_mm + (start.matrix - matrix) @ grid.centre_mm)
        warped, inside = sample_at(other, moving.grid, warp.positions_mm(wider))
        scores = correlations(texture * weight, weight, warped * inside, inside)
        shift_mm = (np.unravel_index(scores.argmax(), scores.shape) - reach) * grid.spacing_mm
        found.append((scores.max(), replace(warp, offset_mm=warp.offset_mm + matrix @ shift_mm)))
    return max(found, key=lambda pair: pair[0])[1]


def _descend(fixed: _Textures, moving: _Textures, warp: Warp, level: _Level) -> Warp:
    """Improve a warp's affine part, or add a spline to it."""
    texture, nearness, grid = fixed.around_gland(level)
    other, start_mm = moving.texture(level), warp.positions_mm(grid)
    axes_mm = [(np.arange(n) - (n - 1) / 2) * step for n, step in zip(grid.shape, grid.spacing_mm, strict=True)]
    if level.knot_spacing_mm is None:
        bases = [np.column_stack([np.ones(len(axis)), axis / _LEVER_MM]).astype("f4") for axis in axes_mm]
        # Of the eight trilinear terms, the constant and the three linear ones.
        free, penalty = np.array([0, 4, 2, 1]), np.zeros((4, 4))
    else:
        bases = [basis(axis, level.knot_spacing_mm * fixed.scale) for axis in axes_mm]
        penalty = _STIFFNESS * _curvature([len(matrix.T) for matrix in bases])
        free = np.arange(len(penalty))
    shape = (*(len(matrix.T) for matrix in bases), 3)
    knots_mm = np.zeros((int(np.prod(shape[:3])), 3), np.float32)
    factor = None
    for _ in range(level.iterations):
        warped, inside = sample_at(other, moving.grid, start_mm + apply_matrices(knots_mm.reshape(shape), bases))
        # Where the scans show different things, the neighbourhood decides.
        trust = np.clip(_local_correlation(texture, warped, inside, grid), 0.1, 1)
        weight = nearness * inside * trust**2
        slopes = np.stack(np.gradient((texture + warped) / 2, *grid.spacing_mm.tolist()), axis=-1)
        slopes = slopes @ np.linalg.inv(warp.matrix).astype("f4")
        force = apply_matrices(slopes * (weight * (texture - warped))[..., None], [matrix.T for matrix in bases])
        # A spline's normal matrix is large and changes little, so it is factorised once.
        if factor is None or level.knot_spacing_mm is None:
            normal = _normal_matrix(slopes, weight, bases, free)
            unit = np.trace(normal) / len(normal) + 1e-6
            normal += unit * np.kron(penalty + 1e-3 * np.eye(len(free)), np.eye(3)).astype("f4")
            # SciPy has BLAS threads of its own. Once woken, they would spin beside NumPy's.
            factor = np.asfortranarray(np.linalg.cholesky(normal))
        right = force.reshape(-1, 3)[free] - unit * penalty @ knots_mm[free]
        knots_mm[free] += linalg.cho_solve((factor, True), right.ravel().astype("f4"), check_finite=False).reshape(
            -1, 3
        )
    if level.knot_spacing_mm is not None:
        added_mm = apply_matrices(knots_mm.reshape(shape), bases)
        return replace(warp, grid=grid, displacement_mm=warp.displacement_on(grid) + added_mm)
    linear = knots_mm[free[1:]].T / _LEVER_MM
    return Warp(warp.matrix + linear, warp.offset_mm + knots_mm[0] - linear @ grid.centre_mm)


def _normal_matrix(slopes: Array, weight: Array, bases: list[Array], free: Array) -> Array:
    """JᵀWJ for the ``free`` knots' three coordinates. The basis is separable, and so is each of its sums."""
    counts = [len(matrix.T) for matrix in bases]
    pairs = [(matrix[:, :, None] * matrix[:, None]).reshape(len(matrix), -1).T for matrix in bases]
    normal = np.zeros((len(free), 3, len(free), 3), np.float32)
    for one, other in combinations_with_replacement(range(3), 2):
        sums = apply_matrices(weight * slopes[..., one] * slopes[..., other], pairs).reshape(np.repeat(counts, 2))
        block = sums.transpose(0, 2, 4, 1, 3, 5).reshape(np.prod(counts), -1)[np.ix_(free, free)]
        normal[:, one, :, other] = normal[:, other, :, one] = block
    return normal.reshape(3 * len(free), -1)


def _curvature(counts: list[int]) -> Array:
    """The quadratic form of the squared second differences of a lattice of knots. It is zero for affine motion."""

    def term(orders: list[int]) -> Array:
        differences = [np.diff(np.eye(count), order, axis=0) for count, order in zip(counts, orders, strict=True)]
        z, y, x = (matrix.T @ matrix for matrix in differences)
        return np.kron(np.kron(z, y), x)

    pairs = combinations_with_replacement(range(3), 2)
    return np.asarray(sum((1 + (a != b)) * term(np.bincount([a, b], minlength=3).tolist()) for a, b in pairs))
