"""Deformable registration by discrete search, after deeds and ConvexAdam (Heinrich, Siebert et al.).

Each block of the fixed volume tries every displacement in a window. The choices are then tied to
their smoothed neighbours ever more strongly, which gives a smooth field without any gradient.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._shared.arrays import Array, pool, sample, smooth
from ..imaging.grid import Grid, resample

Triple = tuple[int, int, int]
_COUPLINGS = (0.03, 0.03, 0.06, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Level:
    """One round of search. ``radius`` and ``block`` count voxels after ``pooling``."""

    pooling: Triple
    radius: Triple
    block: Triple
    smoothing_mm: float
    coupling: float = 1.0


@dataclass(frozen=True)
class Deformation:
    """Takes a fixed position p to the moving position p + displacement(p), both in millimetres."""

    grid: Grid
    displacement_mm: Array

    @classmethod
    def linear(cls, grid: Grid, fixed_mm: Array, moving_mm: Array, scale: Array | float = 1.0) -> "Deformation":
        """Match two points, and scale each axis about them.

        Parameters
        ----------
        grid
            The extent over which it must hold.
        fixed_mm, moving_mm
            The two points.
        scale
            Moving millimetres for each fixed one, along (z, y, x) or for all three.
        """
        corners = Grid((2, 2, 2), np.maximum(np.array(grid.shape) - 1, 1) * grid.spacing_mm, grid.start_mm)
        positions = corners.position_mm(np.moveaxis(np.indices(corners.shape), 0, -1))
        return cls(corners, (moving_mm + (positions - fixed_mm) * scale - positions).astype(np.float32))

    def points(self, fixed: Grid, moving: Grid) -> Array:
        """(3, z, y, x): the fractional index on ``moving`` of each voxel of ``fixed``."""
        steps = np.moveaxis((self.displacement_mm / moving.spacing_mm).astype(np.float32), -1, 0)
        starts = np.meshgrid(*(i.astype(np.float32) for i in fixed.indices_in(moving)), indexing="ij", sparse=True)
        return np.stack([resample(step, self.grid, fixed) + start for step, start in zip(steps, starts, strict=True)])

    def after(self, grid: Grid, step_mm: Array) -> "Deformation":
        """The deformation that first takes ``step_mm``, given on ``grid``, and then this one."""
        landing = Deformation(grid, step_mm).points(grid, self.grid)
        return Deformation(grid, step_mm + sample(self.displacement_mm, landing))


def _coarser(grid: Grid, factors: Triple) -> Grid:
    shape = tuple(-(-length // factor) for length, factor in zip(grid.shape, factors, strict=True))
    return Grid(shape, grid.spacing_mm * factors, grid.position_mm((np.array(factors) - 1) / 2))


def block_costs(fixed: Array, moving: Array, block: Triple) -> Array:
    """Dot products of each block of ``fixed`` with ``moving`` at every shift that fits.

    ``moving`` is larger by twice the search radius. The result is (z, y, x) blocks by (dz, dy, dx).
    """
    shifts = tuple(m - f + 1 for m, f in zip(moving.shape[:3], fixed.shape[:3], strict=True))
    fixed_patches, moving_patches = (
        np.moveaxis(sliding_window_view(volume, block, axis=(0, 1, 2)), 3, -1) for volume in (fixed, moving)
    )
    fixed_patches = fixed_patches[:: block[0], :: block[1], :: block[2]]
    columns = fixed_patches.reshape(*fixed_patches.shape[:3], 1, -1, 1)
    costs = np.empty((*columns.shape[:3], *shifts), np.result_type(fixed, moving))
    # One slice of patches at a time stays in the processor's cache.
    for z, patches in enumerate(moving_patches):
        rows = np.ascontiguousarray(patches).reshape(*patches.shape[:2], -1)
        windows = np.moveaxis(sliding_window_view(rows, shifts[1:], axis=(0, 1))[:: block[1], :: block[2]], 2, -1)
        for layer in range(len(columns)):
            if 0 <= (shift := z - layer * block[0]) < shifts[0]:
                costs[layer, :, :, shift] = (windows @ columns[layer])[..., 0]
    return costs


class Search:
    """One level's search against one fixed volume, to be run for many moving ones.

    Parameters
    ----------
    fixed
        (z, y, x, channels) on ``grid``.
    weight
        (z, y, x): how much each voxel counts, 0 to 1.
    grid
        Places the voxels.
    level
        The search's resolution, reach and smoothing.
    """

    def __init__(self, fixed: Array, weight: Array, grid: Grid, level: Level) -> None:
        self.level = level
        pooled = _coarser(grid, level.pooling)
        self.blocks = _coarser(pooled, level.block)
        whole, radius = np.array(self.blocks.shape) * level.block, np.array(level.radius)
        self.reach = Grid(tuple(whole + 2 * radius), pooled.spacing_mm, pooled.position_mm(-radius))
        # |F - M|^2 less the constant |F|^2 is the dot product of [-2 F, 1] with [M, |M|^2].
        values, weight = pool(fixed, level.pooling), pool(weight, level.pooling)[..., None]
        terms = np.concatenate([-2 * values * weight, weight], axis=-1)
        self.terms = np.pad(terms, [(0, extra) for extra in whole - pooled.shape] + [(0, 0)])
        self.shifts_mm = ((np.indices(2 * radius + 1).reshape(3, -1).T - radius) * pooled.spacing_mm).astype(np.float32)
        self.step_mm = float(pooled.spacing_mm[2])

    def improve(self, deformation: Deformation, pooled_moving: Array, moving_grid: Grid) -> Deformation:
        """A closer deformation. ``pooled_moving`` is what `soften` gives for this level."""
        warped = sample(pooled_moving, deformation.points(self.reach, moving_grid))
        terms = np.concatenate([warped, np.einsum("...c,...c", warped, warped)[..., None]], axis=-1)
        costs = block_costs(self.terms, terms, self.level.block).reshape(*self.blocks.shape, -1)
        costs = smooth(costs, self.level.smoothing_mm, self.blocks.spacing_mm).reshape(-1, len(self.shifts_mm))
        costs /= costs[::7].std(axis=1).mean() + 1e-12
        return deformation.after(self.blocks, self._coupled_choice(costs))

    def _coupled_choice(self, costs: Array) -> Array:
        shifts = self.shifts_mm
        pull = np.vstack([-2 * shifts.T, (shifts**2).sum(axis=1)]) * np.float32(self.level.coupling / self.step_mm**2)
        field = np.zeros((len(costs), 4), np.float32)
        field[:, 3] = 1
        for coupling in _COUPLINGS:
            total = field @ (coupling * pull)
            total += costs
            choice = shifts[total.argmin(axis=1)].reshape(*self.blocks.shape, 3)
            smoothed = smooth(choice, 1.2 * self.level.smoothing_mm, self.blocks.spacing_mm)
            field[:, :3] = smoothed.reshape(-1, 3)
        return smoothed


def soften(moving: Array, grid: Grid, pooling: Triple) -> tuple[Array, Grid]:
    """A moving volume at a level's resolution, with its grid."""
    return pool(moving, pooling), _coarser(grid, pooling)
