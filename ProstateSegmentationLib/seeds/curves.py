"""Seed curves: reading Slicer's markups files, and the spline that Slicer draws through their points."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from .._shared.arrays import Array
from ..errors import InputError
from .planes import Plane

MAX_CURVES = 100
MAX_POINTS = 2000
MAX_FILE_MB = 20
_POINTS_PER_SEGMENT = 10
_SAME_POINT_MM = 1e-3
_SMALLEST_WIDTH_MM = 0.5
_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}


def read_curves(seed_curves: Any) -> list[Array]:
    """Closed curves as checked, dense (n, 3) polylines in LPS mm; the last point joins the first.

    ``seed_curves`` is a .mrk.json path, an (n, 3) array of LPS control points, a list of those, or None.
    """
    named = _control_points(seed_curves)
    if len(named) > MAX_CURVES:
        raise InputError(f"There are {len(named)} seed curves; give at most {MAX_CURVES}.")
    return [
        _checked_curve(points, f"Seed curve {number}{origin}") for number, (points, origin) in enumerate(named, start=1)
    ]


def closed_spline(points: Array) -> Array:
    """The periodic cubic spline with one unit of parameter between control points, as in Slicer's closed curve."""
    from scipy.interpolate import CubicSpline

    knots = np.arange(len(points) + 1)
    spline = CubicSpline(knots, np.vstack([points, points[:1]]), bc_type="periodic")
    return np.asarray(spline(np.arange(len(points) * _POINTS_PER_SEGMENT) / _POINTS_PER_SEGMENT))


def _control_points(source: Any) -> list[tuple[Any, str]]:
    """Each curve's control points, with words that say where it came from."""
    if source is None:
        return []
    if isinstance(source, str | os.PathLike):
        return [(points, f" (in {Path(source).name})") for points in _read_markups(Path(source))]
    if isinstance(source, np.ndarray) and source.ndim == 3:
        source = list(source)
    if isinstance(source, list | tuple) and not any(_is_point(item) for item in source):
        return [curve for item in source for curve in _control_points(item)]
    return [(source, "")]


def _is_point(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 1
    return isinstance(item, list | tuple) and any(isinstance(value, int | float | np.number) for value in item)


def _read_markups(path: Path) -> list[Array]:
    """The closed curves of a file. Points, lines and other markups beside them are passed over."""
    try:
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise InputError(f"{path} is larger than {MAX_FILE_MB} MB; save the closed curves alone as .mrk.json.")
        markups = json.loads(path.read_bytes())["markups"]
        if any(markup["type"] == "Curve" for markup in markups):
            raise InputError(f"{path} holds an open curve; draw it again with Slicer's Closed Curve tool.")
        curves = [_placed_points(markup, path) for markup in markups if markup["type"] == "ClosedCurve"]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the seed curve {path} ({error.strerror}); check the path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a Slicer markups file; save the closed curve as .mrk.json.") from error
    if not curves:
        raise InputError(f"{path} holds no closed curve; draw one with Slicer's Closed Curve tool.")
    return curves


def _placed_points(markup: dict[str, Any], path: Path) -> Array:
    units = markup.get("coordinateUnits") or "mm"
    if (units[0] if isinstance(units, list) else units) != "mm":
        raise InputError(f"The curve in {path} is not in millimetres; save it from a scene whose length unit is mm.")
    points = [
        point["position"]
        for point in markup.get("controlPoints", [])
        if "position" in point and point.get("positionStatus", "defined") == "defined"
    ]
    return np.array(points, float).reshape(len(points), 3) * _TO_LPS[markup.get("coordinateSystem") or "LPS"]


def _checked_curve(given: Any, name: str) -> Array:
    malformed = InputError(
        f"{name} is not a list of finite points; give an (n, 3) array in LPS mm or a .mrk.json file."
    )
    try:
        points = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise malformed from error
    if points.ndim != 2 or points.shape[1] != 3 or not (np.abs(points) < 1e6).all():
        raise malformed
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
