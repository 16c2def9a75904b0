"""The plane of a closed curve, and distances within it."""

from dataclasses import dataclass

import numpy as np

from .._shared.arrays import Array

#: A point or a curve this near to a plane lies in it.
SAME_PLANE_MM = 1.0


@dataclass(frozen=True, eq=False)
class Plane:
    """A centre, and as rows of ``axes`` the long direction, the short direction and the normal."""

    centre: Array
    axes: Array

    @classmethod
    def through(cls, points: Array) -> "Plane":
        """The least-squares plane of (n, 3) points."""
        centre = points.mean(0)
        return cls(centre, np.linalg.eigh((points - centre).T @ (points - centre))[1].T[::-1])

    def coordinates(self, points: Array) -> tuple[Array, Array]:
        """Positions within the plane, (n, 2), and heights above it, (n,)."""
        local = (points - self.centre) @ self.axes.T
        return local[:, :2], local[:, 2]


def spaced_evenly(curve: Array, step: float) -> Array:
    """Points along a closed polyline, about ``step`` apart and at least eight."""
    closed = np.vstack([curve, curve[:1]])
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1)))
    wanted = np.linspace(0, along[-1], max(round(along[-1] / step), 8), endpoint=False)
    return np.column_stack([np.interp(wanted, along, column) for column in closed.T])


def polygon_distance(points: Array, polygon: Array) -> Array:
    """Signed distance from (n, 2) points to a closed polygon, negative inside."""
    x, y = np.asarray(points.T, np.float32)
    squared, inside = np.full(len(points), np.inf, np.float32), np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(polygon.tolist(), np.roll(polygon, -1, axis=0).tolist(), strict=True):
        dx, dy, run, rise = x - x0, y - y0, x1 - x0, y1 - y0
        t = np.clip((dx * run + dy * rise) / (run**2 + rise**2 + 1e-12), 0, 1)
        np.minimum(squared, (dx - t * run) ** 2 + (dy - t * rise) ** 2, out=squared)
        inside ^= ((y < y0) != (y < y1)) & ((dx * rise < dy * run) == (rise > 0))
    return np.asarray(np.where(inside, -1, 1) * np.sqrt(squared))
