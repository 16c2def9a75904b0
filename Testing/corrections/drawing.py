"""A ball, control points and markups files for the tests."""

import json

import numpy as np

SPACING_MM = np.array([3.0, 1.25, 1.25])
POSITION_MM = np.moveaxis(np.indices((25, 60, 60)), 0, -1) * SPACING_MM
CENTRE_MM = np.array([36.0, 37.0, 37.0])
ONE_SLICE_MM = np.array([3.0, 0, 0])


def ball(radius_mm=20, centre_mm=CENTRE_MM):
    return np.linalg.norm(POSITION_MM - centre_mm, axis=-1) - radius_mm


def ring(centre, radii, axis=0, count=8):
    """Points around an ellipse in the plane across ``axis``."""
    angles = 2 * np.pi * np.arange(count) / count
    return centre + np.insert(np.column_stack([np.sin(angles), np.cos(angles)]) * radii, axis, 0, axis=1)


def markup(points, kind="ClosedCurve", **fields):
    return {"type": kind, "controlPoints": [{"position": point} for point in points.tolist()], **fields}


def save_markups(path, *markups):
    path.write_text(json.dumps({"markups": markups}))
    return path
