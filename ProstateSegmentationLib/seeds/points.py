"""Moving a surface onto points that a person clicked on the edge."""

import numpy as np

from .._shared.arrays import Array, sample

#: The displacement is a sum of Gaussian processes: (share of the variance, correlation length in mm).
_KERNELS = ((0.6, 7.0), (0.4, 16.0))
_NOISE = 0.01
#: Two points contradict each other if, seen from the gland's centre, one hides the other: their distance across the
#: line of sight is under this length, or under this share of their distance along it.
_SAME_PLACE_MM, _SAME_RAY = 1.5, 0.3


def standing(points_mm: Array, centre_mm: Array) -> Array:
    """Which of (n, 3) points, oldest first, no later one contradicts."""
    rays = points_mm - centre_mm
    between = rays[:, None] - rays
    sight = rays[:, None] + rays
    along = np.abs((between * sight).sum(2)) / (np.linalg.norm(sight, axis=2) + 1e-9)
    across = np.sqrt(np.maximum((between**2).sum(2) - along**2, 0))
    hidden = (across < np.maximum(_SAME_PLACE_MM, _SAME_RAY * along)) & (rays @ rays.T > 0)
    return np.asarray(~np.triu(hidden, 1).any(axis=1))


def follow_points(phi: Array, spacing_mm: Array, points_mm: Array, anchors_mm: Array) -> Array:
    """Displace a signed distance so that it is zero at the points, and stays as it is at the anchors."""
    knots_mm = np.concatenate([points_mm, anchors_mm])
    gaps_mm = np.append(-sample(phi, (points_mm / spacing_mm).T), np.zeros(len(anchors_mm)))
    squared = ((knots_mm[:, None] - knots_mm) ** 2).sum(2)
    covariance = sum(share * np.exp(-squared / (2 * length**2)) for share, length in _KERNELS)
    weights = np.linalg.solve(covariance + _NOISE * np.eye(len(knots_mm)), gaps_mm)
    change = np.zeros(phi.shape, np.float32)
    for share, length in _KERNELS:
        z, y, x = (
            np.exp(-np.minimum(np.subtract.outer(np.arange(count) * step, at) ** 2 / (2 * length**2), 20))
            for count, step, at in zip(phi.shape, spacing_mm, knots_mm.T, strict=True)
        )
        change += (z[:, None] * (y * share * weights)) @ x.T
    return np.asarray(phi + change)
