"""Carrying a correction from seed curves into the rest of a surface."""

import numpy as np

from ..arrays import Array
from .constraints import Constraints
from .geometry import signed_distance

#: The error of a surface, as a sum of Gaussian processes: (standard deviation, correlation length), in mm.
_ERROR_SCALES_MM = ((1.5, 14.0), (1.2, 6.0), (0.8, 3.0))
_NOISE_MM = 0.3
_KNOT_SPACING_MM = 3.0
_ROUNDS = 4


def correct(phi: Array, constraints: Constraints) -> Array:
    """Add to a signed distance the smoothest field that brings it within the constraints.

    The field is a Gaussian process's mean. Its knots are points on the curves, joined in each
    round by those points of the planes that are still on the wrong side.
    """
    points_mm = constraints.points_mm
    before = constraints.values(phi)
    knots = _thinned(points_mm, constraints.on_curve.astype(float), _KNOT_SPACING_MM)
    corrected = phi
    for round_ in range(_ROUNDS):
        now = constraints.values(corrected)
        shortfall = constraints.shortfall(now)
        if round_:
            wrong = np.where(constraints.on_curve | (np.abs(shortfall) < _NOISE_MM), 0, np.abs(shortfall))
            knots = np.union1d(knots, _thinned(points_mm, wrong, 2 * _KNOT_SPACING_MM))
        corrected = phi + _field(points_mm[knots], constraints.shortfall(before)[knots], constraints)
    return corrected


def ellipsoid(constraints: Constraints) -> Array:
    """Signed distance to the ellipsoid that fits the curves best; where they leave it open, it is round."""
    edge_mm = constraints.points_mm[constraints.on_curve]
    centre_mm = edge_mm.mean(0)
    radius_mm = np.sqrt(((edge_mm - centre_mm) ** 2).sum(1).mean())

    def terms(z: Array, y: Array, x: Array) -> list[Array]:
        return [z * z, y * y, x * x, z * y, z * x, y * x, z, y, x]

    design = np.column_stack(terms(*((edge_mm - centre_mm) / radius_mm).T))
    sphere = np.array([1.0, 1, 1, 0, 0, 0, 0, 0, 0])
    normal = design.T @ design / len(design) + 0.003 * np.eye(9)
    weights = sphere + np.linalg.solve(normal, design.T @ (1 - design.sum(1, where=sphere > 0)) / len(design))
    weights[:3] = np.maximum(weights[:3], 0.3)
    axes = np.indices(constraints.shape, sparse=True)
    scaled = (
        (axis * step - c) / radius_mm for axis, step, c in zip(axes, constraints.spacing_mm, centre_mm, strict=True)
    )
    level = sum(weight * term for weight, term in zip(weights, terms(*scaled), strict=True)) - 1
    return signed_distance(level, constraints.spacing_mm)


def _thinned(points_mm: Array, priority: Array, cell_mm: float) -> Array:
    """Indices of the point with the highest positive priority in each cell of a lattice."""
    order = np.argsort(-priority, kind="stable")[: np.count_nonzero(priority > 0)]
    return np.asarray(order[np.unique(np.floor(points_mm[order] / cell_mm), axis=0, return_index=True)[1]])


def _field(knots_mm: Array, values: Array, constraints: Constraints) -> Array:
    """The process's mean on the grid, given its values at the knots. Its kernels are separable."""
    squared = ((knots_mm[:, None] - knots_mm) ** 2).sum(2)
    covariance = sum(size**2 * np.exp(-squared / (2 * length**2)) for size, length in _ERROR_SCALES_MM)
    weights = np.linalg.solve(covariance + _NOISE_MM**2 * np.eye(len(knots_mm)), values)
    field = np.zeros(constraints.shape, np.float32)
    for size, length in _ERROR_SCALES_MM:
        z, y, x = (
            np.exp(-np.minimum(np.subtract.outer(np.arange(count) * step, at) ** 2 / (2 * length**2), 20), dtype="f4")
            for count, step, at in zip(constraints.shape, constraints.spacing_mm, knots_mm.T, strict=True)
        )
        field += (z[:, None] * (y * (size**2 * weights).astype(np.float32))) @ x.T
    return field
