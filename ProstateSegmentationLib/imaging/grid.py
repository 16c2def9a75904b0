"""The working grid, and moving volumes between it and a scan.

A scan is first turned so that its array axes (z, y, x) run nearest to superior, posterior and
left; its tilt is kept. Positions are then millimetres along those axes from the first voxel.
Every grid shares the axes, so resampling is one small matrix product an axis.
"""

from dataclasses import dataclass, field, replace
from itertools import permutations

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, apply_matrices, interpolation_matrix

IN_PLANE_MM = 1.25
SLICE_MM = 3.0
_NATIVE_SLICE_MM = (2.6, 4.2)


@dataclass(frozen=True, eq=False)
class Grid:
    """Voxel centres at ``start_mm + index * spacing_mm``, in (z, y, x) order."""

    shape: tuple[int, ...]
    spacing_mm: Array
    start_mm: Array
    #: Columns: the z, y and x axes in the patient's LPS frame. Only `upright` knows them.
    direction: Array = field(default_factory=lambda: np.eye(3)[::-1])

    @property
    def centre_mm(self) -> Array:
        return self.position_mm((np.array(self.shape) - 1) / 2)

    def position_mm(self, index: Array) -> Array:
        """Positions of (..., 3) fractional indices."""
        return np.asarray(self.start_mm + index * self.spacing_mm)

    def index(self, position_mm: Array) -> Array:
        """Fractional indices of (..., 3) positions."""
        return np.asarray((position_mm - self.start_mm) / self.spacing_mm)

    def crop(self, box: Box) -> "Grid":
        first = np.array([part.start for part in box])
        return Grid(tuple(part.stop - part.start for part in box), self.spacing_mm, self.position_mm(first))

    def mirrored(self) -> "Grid":
        """Where the voxels lie once left and right are swapped about the origin."""
        return replace(self, start_mm=self.start_mm - 2 * self.centre_mm * [0, 0, 1])

    def indices_in(self, other: "Grid") -> list[Array]:
        """For each axis, where this grid's voxels lie on ``other``, as fractional indices."""
        first, step = other.index(self.start_mm), self.spacing_mm / other.spacing_mm
        return [first[axis] + step[axis] * np.arange(length) for axis, length in enumerate(self.shape)]


def turning(image: sitk.Image) -> tuple[tuple[int, ...], Array, Array]:
    """The order of an image's array axes that is nearest to (superior, posterior, left).

    Also whether each then runs backwards (-1) or not (1), and their directions in LPS, as columns.
    """
    axes = np.reshape(image.GetDirection(), (3, 3))[:, ::-1]
    order = max(permutations(range(3)), key=lambda order: np.abs(axes[(2, 1, 0), order]).sum())
    signs = np.where(axes[(2, 1, 0), order] < 0, -1, 1)
    return order, signs, axes[:, order] * signs


def turned(voxels: Array, order: tuple[int, ...], signs: Array) -> Array:
    """A view of an image's voxels after its `turning`."""
    return voxels.transpose(order)[tuple(slice(None, None, sign) for sign in signs)]


def upright(image: sitk.Image) -> tuple[Array, Grid]:
    """The voxels of a 3D image with their axes turned to (superior, posterior, left)."""
    order, signs, direction = turning(image)
    voxels = turned(sitk.GetArrayFromImage(image), order, signs)
    return voxels, Grid(voxels.shape, np.array(image.GetSpacing()[::-1])[list(order)], np.zeros(3), direction)


def resample(volume: Array, source: Grid, target: Grid) -> Array:
    """Linear resampling, with averaging where voxels grow. Edge values are held beyond the source.

    Parameters
    ----------
    volume
        (z, y, x) on ``source``, perhaps with channels.
    source, target
        Grids with the same axes.

    Returns
    -------
    A float32 volume on ``target``.
    """
    widths = np.maximum(0.8 * target.spacing_mm / source.spacing_mm, 1)
    matrices = [
        interpolation_matrix(*axis) for axis in zip(target.indices_in(source), source.shape, widths, strict=True)
    ]
    used = tuple(slice(int(c[0]), int(c[-1]) + 1) for c in (np.flatnonzero(m.any(0)) for m in matrices))
    return apply_matrices(volume[used], [np.ascontiguousarray(m[:, u]) for m, u in zip(matrices, used, strict=True)])


def coverage(source: Grid, target: Grid) -> Array:
    """Which voxels of ``target`` lie inside ``source``."""
    z, y, x = (
        (index > -0.501) & (index < length - 0.499)
        for index, length in zip(target.indices_in(source), source.shape, strict=True)
    )
    return np.asarray(z[:, None, None] & y[:, None] & x)


def working_spacing_mm(scan: Grid) -> Array:
    """The scan's own slices where their thickness is usual, since interpolating them blurs apex and base."""
    own = float(scan.spacing_mm[0])
    native = _NATIVE_SLICE_MM[0] <= own <= _NATIVE_SLICE_MM[1]
    return np.array([own if native else SLICE_MM, IN_PLANE_MM, IN_PLANE_MM])


def grid_around(centre_mm: Array, size_mm: Array, spacing_mm: Array, within: Grid | None = None) -> Grid:
    """A grid of about a given size, whose voxels lie on whole steps from the origin.

    Parameters
    ----------
    centre_mm, size_mm, spacing_mm
        Each (3,), along (z, y, x).
    within
        A grid that the new one may not reach beyond.
    """
    low, high = np.round((centre_mm - size_mm / 2) / spacing_mm), np.round((centre_mm + size_mm / 2) / spacing_mm) - 1
    if within is not None:
        edges = within.position_mm(np.array([np.full(3, -0.5), np.array(within.shape) - 0.5])) / spacing_mm
        low, high = np.maximum(low, np.ceil(edges[0])), np.minimum(high, np.floor(edges[1]))
    return Grid(tuple(int(n) for n in np.maximum(high - low + 1, 1)), spacing_mm, low * spacing_mm)


def moments(mask: Array, grid: Grid) -> tuple[Array, Array]:
    """The centre of a mask, and its spread along each axis.

    Parameters
    ----------
    mask
        (z, y, x) on ``grid``, not empty.
    grid
        Places the voxels.

    Returns
    -------
    The centre and the standard deviations, each (3,), in millimetres along (z, y, x).
    """
    positions = grid.position_mm(np.argwhere(mask))
    return positions.mean(axis=0), np.sqrt(positions.var(axis=0) + grid.spacing_mm**2 / 12)
