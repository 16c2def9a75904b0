"""Closed curves and edge points, from Slicer's markups files or from arrays."""

import csv
import json
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from .._shared.arrays import Array
from ..errors import InputError
from ..imaging.curves import checked_curve

MAX_CURVES = 100
MAX_EDGE_POINTS = 500
MAX_FILE_MB = 20
_TO_LPS = {"LPS": (1, 1, 1), "RAS": (-1, -1, 1)}
#: In a .fcsv table, the column that says whether a point has been placed, and its value if so.
_STATUS_COLUMN, _DEFINED = 14, "2"
#: For each type of markup: what it is to us, and Slicer's name for it.
_WORDS = {"ClosedCurve": ("seed curve", "closed curve"), "Fiducial": ("edge points", "point list")}


def read_curves(seed_curves: Any) -> list[Array]:
    """Read closed curves, as Slicer draws them.

    Parameters
    ----------
    seed_curves
        A ``.mrk.json`` or ``.fcsv`` path, an (n, 3) array of control points in LPS mm, a list of those, or None.

    Returns
    -------
    A checked, dense (m, 3) polyline in LPS mm for each curve. Its last point joins the first.
    """
    return [checked_curve(points, name) for name, points in _named_curves(seed_curves).items()]


def read_control_points(seed_curves: Any) -> list[Array]:
    """The (n, 3) control points in LPS mm of each curve that `read_curves` would return."""
    named = _named_curves(seed_curves)
    for name, points in named.items():
        checked_curve(points, name)
    return list(named.values())


def read_points(edge_points: Any) -> Array:
    """Read single points.

    Parameters
    ----------
    edge_points
        A ``.mrk.json`` or ``.fcsv`` path, one point or an (n, 3) array in LPS mm, a list of those, or None.

    Returns
    -------
    (n, 3), in LPS mm and in the order given.
    """
    lists = [_finite(points, f"The edge points{origin} are") for points, origin in _lists(edge_points, "Fiducial")]
    points = np.concatenate([np.empty((0, 3)), *lists])
    if len(points) > MAX_EDGE_POINTS:
        raise InputError(f"There are {len(points)} edge points; give at most {MAX_EDGE_POINTS}.")
    return points


def _named_curves(source: Any) -> dict[str, Array]:
    lists = _lists(source, "ClosedCurve")
    if len(lists) > MAX_CURVES:
        raise InputError(f"There are {len(lists)} seed curves; give at most {MAX_CURVES}.")
    named = {f"Seed curve {number}{origin}": points for number, (points, origin) in enumerate(lists, start=1)}
    return {name: _finite(points, f"{name} is") for name, points in named.items()}


def _lists(source: Any, kind: str) -> list[tuple[Any, str]]:
    """Each list of points, with words that say where it came from."""
    if source is None:
        return []
    if isinstance(source, str | os.PathLike):
        return [(points, f" (in {Path(source).name})") for points in _read_file(Path(source), kind)]
    if isinstance(source, np.ndarray) and source.ndim == 3:
        source = list(source)
    if isinstance(source, list | tuple) and not any(_is_point(item) for item in (source, *source)):
        return [points for item in source for points in _lists(item, kind)]
    return [(source, "")]


def _is_point(item: Any) -> bool:
    if isinstance(item, np.ndarray):
        return item.ndim == 1
    return isinstance(item, list | tuple) and any(isinstance(value, int | float | np.number) for value in item)


def _finite(given: Any, subject: str) -> Array:
    malformed = InputError(
        f"{subject} not a list of finite points; give an (n, 3) array in LPS mm or a .mrk.json file."
    )
    try:
        points = np.array(given, float, ndmin=2)
    except (TypeError, ValueError) as error:
        raise malformed from error
    if points.size and (points.shape[1:] != (3,) or not (np.abs(points) < 1e6).all()):
        raise malformed
    return points.reshape(-1, 3)


def _read_file(path: Path, kind: str) -> list[Array]:
    """The markups of one type in a file. Those of other types are passed over."""
    purpose, name = _WORDS[kind]
    try:
        if path.stat().st_size > MAX_FILE_MB * 2**20:
            raise InputError(f"{path} is larger than {MAX_FILE_MB} MB; save the {name} alone as .mrk.json.")
        is_table = path.suffix.lower() == ".fcsv"
        markups = [_table_markup(path, kind)] if is_table else json.loads(path.read_bytes())["markups"]
        if kind == "ClosedCurve" and any(markup["type"] == "Curve" for markup in markups):
            raise InputError(f"{path} holds an open curve; draw it again with Slicer's Closed Curve tool.")
        lists = [_placed_points(markup, path) for markup in markups if markup["type"] == kind]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the {purpose} {path} ({error.strerror}); check the path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError, csv.Error) as error:
        raise InputError(f"{path} is not a Slicer markups file; save the {name} as .mrk.json.") from error
    if not lists:
        raise InputError(f"{path} holds no {name}; make one with Slicer's {name.title()} tool.")
    return lists


def _table_markup(path: Path, kind: str) -> dict[str, Any]:
    """A markup from Slicer's older table format, which does not say whether its points are a curve."""
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    header = dict(re.findall(r"^# *(\w+) *= *(\S*)", "\n".join(lines), re.MULTILINE))
    rows = csv.reader(line for line in lines if line.strip() and not line.startswith("#"))
    points = [
        {"position": [float(value) for value in row[1:4]]}
        for row in rows
        if row[_STATUS_COLUMN : _STATUS_COLUMN + 1] in ([], [""], [_DEFINED])
    ]
    system = header.get("CoordinateSystem", "RAS")
    return {"type": kind, "coordinateSystem": {"0": "RAS", "1": "LPS"}.get(system, system), "controlPoints": points}


def _placed_points(markup: dict[str, Any], path: Path) -> Array:
    units = markup.get("coordinateUnits") or "mm"
    if (units[0] if isinstance(units, list) else units) != "mm":
        raise InputError(f"The points in {path} are not in millimetres; save them from a scene whose unit is mm.")
    points = [
        point["position"]
        for point in markup.get("controlPoints", [])
        if "position" in point and point.get("positionStatus", "defined").lower() == "defined"
    ]
    return np.array(points, float).reshape(len(points), 3) * _TO_LPS[markup.get("coordinateSystem") or "LPS"]
