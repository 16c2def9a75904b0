"""What seed curves say about a surface, as bounds on its signed distance at points."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, sampler
from ..errors import InputError
from ..imaging.planes import SAME_PLANE_MM, Plane, polygon_distance, spaced_evenly

#: Within a curve's plane, |φ| is at least this share of the distance to the curve, up to a depth.
_LEAST_SLOPE = 0.5
_LEAST_DEPTH_MM = 1.5
_PROJECTIONS = 12


class Constraints:
    """φ is zero on the curves, negative within them and positive in the rest of their planes.

    Curves are (n, 3) polylines in mm from the first voxel. Those that share a plane are united.
    """

    def __init__(self, curves: Sequence[Array], shape: Sequence[int], spacing_mm: Array) -> None:
        self.shape, self.spacing_mm = tuple(shape), np.asarray(spacing_mm, float)
        voxels_mm = np.indices(self.shape).reshape(3, -1).T * self.spacing_mm
        groups = _by_plane([spaced_evenly(curve, self.spacing_mm.min()) for curve in curves])
        sections = [self._section(group, voxels_mm) for group in groups]
        points_mm, in_plane_mm = (np.concatenate(part) for part in zip(*sections, strict=True))
        index = points_mm / self.spacing_mm
        within = ((index > -0.51) & (index < np.array(self.shape) - 0.49)).all(1)
        #: Points on the curves and across their planes, and their signed distance to the curve within the plane.
        self.points_mm, self.in_plane_mm = points_mm[within], in_plane_mm[within]
        self.on_curve = self.in_plane_mm == 0
        if not (self.in_plane_mm < 0).any():
            raise InputError("The seed curves enclose no voxel of the scan; draw them around the gland.")
        #: Each voxel's distance to the nearest curve's plane.
        self.off_plane_mm = np.min(
            [np.abs(Plane.through(np.concatenate(group)).coordinates(voxels_mm)[1]) for group in groups], axis=0
        ).reshape(self.shape)
        self._edges = [sampler((curve / self.spacing_mm).T, self.shape) for group in groups for curve in group]
        self._sampler = sampler(index[within].T, self.shape)
        least = np.clip(_LEAST_SLOPE * self.in_plane_mm, -_LEAST_DEPTH_MM, _LEAST_DEPTH_MM)
        self._lower = np.where(self.in_plane_mm < 0, -np.inf, least)
        self._upper = np.where(self.in_plane_mm > 0, np.inf, least)

    def values(self, volume: Array) -> Array:
        """A volume's values at the points."""
        return np.asarray(self._sampler @ volume.ravel())

    def shortfall(self, values: Array) -> Array:
        """What must be added to φ at each point to bring it within its bounds."""
        return np.asarray(np.clip(values, self._lower, self._upper) - values, np.float32)

    def enforce(self, phi: Array) -> Array:
        """Meet the bounds by changing only the voxels beside the planes. Curves that disagree meet halfway."""
        phi, spread = phi.copy(), self._sampler.T
        for _ in range(_PROJECTIONS):
            shortfall = self.shortfall(self.values(phi))
            votes = spread @ (shortfall != 0).astype(np.float32)
            phi += ((spread @ shortfall) / np.maximum(votes, 0.5)).reshape(self.shape)
        return phi

    def touched_by(self, mask: Array) -> bool:
        """Whether a mask reaches most of every curve."""
        near = ndimage.maximum_filter(mask, 3).ravel().astype(np.float32)
        return all((edge @ near > 0).mean() > 0.5 for edge in self._edges)

    def _section(self, curves: list[Array], voxels_mm: Array) -> tuple[Array, Array]:
        """Points on coplanar curves and across their plane, with their distances within it."""
        edge_mm = np.concatenate(curves)
        plane = Plane.through(edge_mm)
        edge, edge_height_mm = plane.coordinates(edge_mm)
        flat, height_mm = plane.coordinates(voxels_mm)
        half_voxel_mm = np.abs(plane.axes[2] * self.spacing_mm).max() / 2
        flat = flat[(-half_voxel_mm <= height_mm) & (height_mm < half_voxel_mm)]
        both = np.concatenate([edge, flat])
        distance_mm = np.min([polygon_distance(both, plane.coordinates(curve)[0]) for curve in curves], axis=0)
        distance_mm[np.abs(distance_mm) < 1e-3] = 0

        # A curve whose points stray from one slice bends its plane with it.
        few = slice(None, None, 3)
        nearness = 1 / (((flat[:, None] - edge[few]) ** 2).sum(2) + 0.1) ** 2
        bent_mm = np.column_stack([flat, nearness @ edge_height_mm[few] / nearness.sum(1)]) @ plane.axes + plane.centre
        return np.concatenate([edge_mm, bent_mm]), distance_mm


def _by_plane(curves: list[Array]) -> list[list[Array]]:
    groups: list[list[Array]] = []
    for curve in curves:
        for group in groups:
            if np.abs(Plane.through(group[0]).coordinates(curve)[1]).mean() < SAME_PLANE_MM:
                group.append(curve)
                break
        else:
            groups.append([curve])
    return groups
