"""Control points and markups files for the tests."""

import json

import numpy as np


def ring(centre, radii, axis=0, count=8):
    """Points around an ellipse in the plane across ``axis``."""
    angles = 2 * np.pi * np.arange(count) / count
    return centre + np.insert(np.column_stack([np.sin(angles), np.cos(angles)]) * radii, axis, 0, axis=1)


def markup(points, kind="ClosedCurve", **fields):
    return {"type": kind, "controlPoints": [{"position": point} for point in points.tolist()], **fields}


def save_markups(path, *markups):
    path.write_text(json.dumps({"markups": markups}))
    return path
