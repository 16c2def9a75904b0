"""Carrying a correction from seed curves into the rest of a surface."""

import numpy as np

from .._shared.arrays import Array, millilitres, smooth
from ..errors import InputError
from ..imaging.pieces import one_piece
from ..levelset.geometry import signed_distance
from .constraints import Constraints
from .points import beyond_error, bumps

#: The displacement is a sum of Gaussian processes: (standard deviation, correlation length), in mm.
_DISPLACEMENT_MM = ((1.5, 16.0), (1.3, 8.0))
#: The share of its variance that swells or shrinks the surface whichever way it faces.
_SWELLING = 0.1
#: A drawn curve is itself off by about this much.
_DRAWING_ERROR_MM = 1.0
_KNOT_SPACING_MM = 3.0
_MOST_KNOTS = 1000
_ROUNDS = 3
#: Curves this far from a surface (root mean square) replace it rather than correct it.
_LOST_MM = 12.0
#: A person's outline is corrected in full this near to a curve's plane, and not at all this far from it.
_FADE_MM = (5.0, 15.0)
_SMALLEST_BODY_ML = 3.0


def is_far_from(phi: Array, constraints: Constraints) -> bool:
    """Whether a surface, given by its signed distance, lies too far from the curves to be corrected by them."""
    return bool(np.sqrt(np.mean(constraints.values(phi)[constraints.on_curve] ** 2)) >= _LOST_MM)


def follow_curves(phi: Array, constraints: Constraints, *, trusted: bool) -> Array:
    """Move a surface onto the curves or, if it lies far from them, replace it with one through the curves alone.

    Parameters
    ----------
    phi
        (z, y, x): signed distance in mm, negative inside.
    constraints
        The curves, on the same grid.
    trusted
        Whether the surface is a person's. It then changes only near the curves, and is never replaced.

    Returns
    -------
    (z, y, x), in mm: negative inside the new surface.
    """
    if not is_far_from(phi, constraints):
        share = np.interp(constraints.off_plane_mm, _FADE_MM, (1, 0)).astype(np.float32) if trusted else 1
        moved = constraints.enforce(phi + share * (correct(phi, constraints) - phi))
        if constraints.touched_by(one_piece(moved) < 0):
            return moved
    if trusted:
        raise InputError("A seed curve lies far from the edge of the edited outline; move or delete the curve.")
    alone = one_piece(interpolate_curves(constraints))
    if not constraints.touched_by(alone < 0):
        raise InputError("The seed curves do not outline one gland; delete the curve that lies apart from the others.")
    if (size_ml := millilitres((alone < 0).sum(), constraints.spacing_mm)) < _SMALLEST_BODY_ML:
        raise InputError(
            f"The seed curves lie far from the outline's edge, and enclose only {size_ml:.1f} mL, too little for a "
            "prostate; draw each curve around the whole gland in its slice."
        )
    return alone


def correct(phi: Array, constraints: Constraints) -> Array:
    """Displace a signed distance smoothly towards the constraints; `Constraints.enforce` does the rest.

    The displacement is a Gaussian process's mean, and acts along the normal, so widening a
    slice does not lengthen the body. Its knots are points on the curves, joined in each round
    by those points of the planes that are still on the wrong side.
    """
    gradient = np.array(np.gradient(smooth(phi, 3.0, constraints.spacing_mm), *constraints.spacing_mm.tolist()))
    normal = gradient * np.sqrt((1 - _SWELLING) / ((gradient**2).sum(0) + 0.05))
    directions = np.array([*normal, np.full(phi.shape, np.sqrt(_SWELLING))], np.float32)
    facing = np.column_stack([constraints.values(direction) for direction in directions])

    gap_mm = beyond_error(constraints.shortfall(constraints.values(phi)), _DRAWING_ERROR_MM)

    points_mm = constraints.points_mm
    cell_mm = _KNOT_SPACING_MM * max(1, constraints.on_curve.sum() / _MOST_KNOTS / 2)
    knots = _thinned(points_mm, constraints.on_curve.astype(float), cell_mm)
    change_mm = _displacement(points_mm[knots], facing[knots], gap_mm[knots], directions, constraints.spacing_mm)
    for _ in range(_ROUNDS - 1):
        left_mm = np.minimum(
            np.abs(constraints.shortfall(constraints.values(phi + change_mm))),
            np.sign(constraints.in_plane_mm) * (gap_mm - constraints.values(change_mm)),
        )
        knots = np.union1d(knots, _thinned(points_mm, left_mm - _DRAWING_ERROR_MM / 3, 2 * cell_mm))
        change_mm = _displacement(points_mm[knots], facing[knots], gap_mm[knots], directions, constraints.spacing_mm)
    return np.asarray(phi + change_mm)


def interpolate_curves(constraints: Constraints) -> Array:
    """A smooth surface through the curves alone, with no image."""
    return constraints.enforce(correct(_ellipsoid(constraints), constraints))


def _ellipsoid(constraints: Constraints) -> Array:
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
    return signed_distance(np.asarray(level), constraints.spacing_mm)


def _thinned(points_mm: Array, priority: Array, cell_mm: float) -> Array:
    """Indices of the point with the highest positive priority in each cell of a lattice."""
    order = np.argsort(-priority, kind="stable")[: np.count_nonzero(priority > 0)]
    return np.asarray(order[np.unique(np.floor(points_mm[order] / cell_mm), axis=0, return_index=True)[1]])


def _displacement(knots_mm: Array, facing: Array, gaps_mm: Array, directions: Array, spacing_mm: Array) -> Array:
    """The change in φ on the grid. The kernels are separable, so each costs one matrix product."""
    squared = sum(np.subtract.outer(column, column) ** 2 for column in knots_mm.T)
    covariance = sum(size**2 * np.exp(-squared / (2 * length**2)) for size, length in _DISPLACEMENT_MM)
    weights = np.linalg.solve(covariance * (facing @ facing.T) + _DRAWING_ERROR_MM**2 * np.eye(len(facing)), gaps_mm)
    kernels = [(size**2, (length, length, length)) for size, length in _DISPLACEMENT_MM]
    pairs = zip(directions, facing.T, strict=True)
    return np.asarray(
        sum(part * bumps(part.shape, spacing_mm, knots_mm, weights * own, kernels) for part, own in pairs)
    )
