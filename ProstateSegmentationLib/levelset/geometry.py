"""Signed distances and their derivatives, in millimetres, in any dimension. Negative is inside."""

from itertools import combinations

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, bounding_box, smooth

_CURVATURE_SMOOTHING_PIXELS = 1.5


class Stencil:
    """Finite differences at chosen voxels. Values are held beyond the edge of the volume."""

    def __init__(self, flat: Array, shape: tuple[int, ...], spacing_mm: Array) -> None:
        #: The chosen voxels as flat indices, and as (dimensions, n) indices.
        self.flat = flat
        self.index = np.array(np.unravel_index(self.flat, shape))
        self.spacing_mm = np.asarray(spacing_mm, np.float32)[:, None]
        strides = np.cumprod((1, *shape[:0:-1]))[::-1, None]
        self._ahead = strides * (self.index < np.array(shape)[:, None] - 1)
        self._behind = -strides * (self.index > 0)

    @classmethod
    def band(cls, phi: Array, width_mm: float, spacing_mm: Array) -> "Stencil":
        """The voxels within ``width_mm`` of the zero level."""
        return cls(np.flatnonzero(np.abs(phi) < width_mm), phi.shape, spacing_mm)

    def neighbours(self, volume: Array) -> tuple[Array, Array, Array]:
        """The values behind, at and ahead of each voxel, along each axis."""
        return volume.take(self.flat + self._behind), volume.take(self.flat), volume.take(self.flat + self._ahead)

    def second_derivatives(self, phi: Array) -> tuple[Array, Array, Array]:
        """The gradient's length, the Laplacian, and the second derivative along the normal."""
        behind, centre, ahead = self.neighbours(phi)
        gradient = (ahead - behind) / (2 * self.spacing_mm)
        pure = (ahead + behind - 2 * centre) / self.spacing_mm**2
        length = np.sqrt((gradient**2).sum(0) + 1e-6)
        along = (gradient**2 * pure).sum(0)
        per_step = gradient / self.spacing_mm
        for a, b in combinations(range(phi.ndim), 2):
            front, back = self.flat + self._ahead[a], self.flat + self._behind[a]
            mixed = phi.take(front + self._ahead[b]) - phi.take(front + self._behind[b])
            mixed -= phi.take(back + self._ahead[b]) - phi.take(back + self._behind[b])
            along += per_step[a] * per_step[b] * mixed / 2
        return length, pure.sum(0), along / length**2

    def curvature(self, phi: Array) -> Array:
        """Equation 31, per mm, of the smoothed ``phi``; in 3D, the sum of the two principal curvatures."""
        spacing_mm = self.spacing_mm[:, 0]
        pixel_mm = float(spacing_mm.min())
        length, laplacian, along = self.second_derivatives(
            smooth(phi, _CURVATURE_SMOOTHING_PIXELS * pixel_mm, spacing_mm)
        )
        return np.asarray(np.clip((laplacian - along) / length, -1 / pixel_mm, 1 / pixel_mm))


def signed_distance(level: Array, spacing_mm: Array, reach_mm: float = np.inf) -> Array:
    """The distance to the zero level of ``level``, which stays where it is to a fraction of a voxel.

    Distances are cut off at ``reach_mm``, and a short reach saves time. ``level`` must change sign.
    """
    extent_mm = float(np.linalg.norm(np.multiply(level.shape, spacing_mm)))
    reach_mm = min(reach_mm, extent_mm)
    box = bounding_box(level < 0, reach_mm, spacing_mm)
    phi = np.full(level.shape, reach_mm, np.float32)
    phi[box] = _distance_to_foot_points(np.ascontiguousarray(level[box], np.float32), np.asarray(spacing_mm), reach_mm)
    return phi


def _distance_to_foot_points(level: Array, spacing_mm: Array, reach_mm: float) -> Array:
    """Each voxel beside the surface finds its foot point; the others measure to a facet around the nearest."""
    inside = level < 0
    beside = np.zeros(level.shape, bool)
    for axis in range(level.ndim):
        crossed, marks = np.diff(inside.swapaxes(0, axis), axis=0), beside.swapaxes(0, axis)
        marks[1:] |= crossed
        marks[:-1] |= crossed
    stencil = Stencil(np.flatnonzero(beside), level.shape, spacing_mm)
    step_mm = stencil.spacing_mm
    behind, centre, ahead = stencil.neighbours(level)

    # The difference across the surface where there is one, since a central one vanishes in a thin part.
    forward = np.where((ahead < 0) != (centre < 0), ahead - centre, 0)
    backward = np.where((behind < 0) != (centre < 0), centre - behind, 0)
    across = np.where(np.abs(forward) > np.abs(backward), forward, backward)
    gradient = np.where(across != 0, across, (ahead - behind) / 2) / step_mm
    length = np.sqrt((gradient**2).sum(0)) + 1e-20
    normal, own_mm = gradient / length, centre / length

    nearer_end = np.abs(centre) <= 0.5001 * np.abs(across).max(0)
    sources = np.full(level.shape, -1, np.int32)
    sources.flat[stencil.flat[nearer_end]] = np.flatnonzero(nearer_end)
    nearest = ndimage.distance_transform_edt(sources < 0, spacing_mm, return_distances=False, return_indices=True)
    source = sources[tuple(nearest)].ravel()
    foot_mm = (stencil.index * step_mm - own_mm * normal).astype(np.float32)
    offset_mm = np.indices(level.shape, np.float32).reshape(level.ndim, -1) * step_mm - foot_mm.take(source, axis=1)
    normal = normal.take(source, axis=1)
    height_mm = (offset_mm * normal).sum(0)
    beyond_facet_mm = np.maximum(np.abs(offset_mm - height_mm * normal) - step_mm / 2, 0)
    distance_mm = np.sqrt(height_mm**2 + (beyond_facet_mm**2).sum(0))
    distance_mm[stencil.flat] = np.abs(own_mm)
    distance_mm = np.clip(distance_mm, 1e-6, reach_mm).reshape(level.shape)
    return np.where(inside, -distance_mm, distance_mm)
