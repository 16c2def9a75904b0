"""Seed curves: the spline that Slicer draws through their points, and which curves can outline anything."""

import numpy as np

from .._shared.arrays import Array
from ..errors import InputError
from .planes import Plane

MAX_POINTS = 2000
_POINTS_PER_SEGMENT = 10
_SAME_POINT_MM = 1e-3
_SMALLEST_WIDTH_MM = 0.5


def closed_spline(points: Array) -> Array:
    """The periodic cubic spline with one unit of parameter between control points, as in Slicer's closed curve."""
    from scipy.interpolate import CubicSpline

    knots = np.arange(len(points) + 1)
    spline = CubicSpline(knots, np.vstack([points, points[:1]]), bc_type="periodic")
    return np.asarray(spline(np.arange(len(points) * _POINTS_PER_SEGMENT) / _POINTS_PER_SEGMENT))


def checked_curve(points: Array, name: str) -> Array:
    """The dense (m, 3) polyline through (n, 3) control points in mm, or an `InputError` that begins with ``name``."""
    if len(points) > MAX_POINTS:
        raise InputError(f"{name} has {len(points)} points; resample it to at most {MAX_POINTS}.")
    # A double click, or a last point that repeats the first, would tie a tiny loop in the spline.
    points = points[np.linalg.norm(points - np.roll(points, -1, axis=0), axis=1) > _SAME_POINT_MM]
    if len(points) < 3:
        raise InputError(f"{name} has fewer than three distinct points; place at least three around the edge.")
    curve = closed_spline(points)
    plane = Plane.through(curve)
    flat, height_mm = plane.coordinates(curve)
    if np.ptp(flat[:, 1]) < _SMALLEST_WIDTH_MM:
        raise InputError(f"{name} encloses no area; place its points around the edge, not along a line.")
    if np.abs(height_mm).max() > max(5.0, np.ptp(flat[:, 0]) / 4):
        raise InputError(f"{name} does not lie in one plane; draw each curve within one slice.")
    if _crosses_itself(flat[:: -(-len(flat) // MAX_POINTS)]):
        raise InputError(f"{name} crosses itself; move its points so that they run once around the edge.")
    return curve


def _crosses_itself(polygon: Array) -> bool:
    """Whether two edges that are not neighbours cross or meet."""
    edges = np.roll(polygon, -1, axis=0) - polygon
    normals = edges[:, ::-1] * (1, -1)
    side = normals @ polygon.T - (normals * polygon).sum(1)[:, None]
    straddled = side * np.roll(side, -1, axis=1) <= 1e-18
    first, second = np.nonzero(np.triu(straddled & straddled.T, 2))
    # Edges along one straight line pass the test above however far apart they are.
    middles, lengths = polygon + edges / 2, np.linalg.norm(edges, axis=1)
    near = np.linalg.norm(middles[first] - middles[second], axis=1) <= 0.501 * (lengths[first] + lengths[second])
    return bool((near & (second - first < len(polygon) - 1)).any())
