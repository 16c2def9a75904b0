"""Which of the chosen seed curves the user has moved on from.

A curve rules its whole plane, so applying such a curve again would silently take back newer work.
"""

from collections.abc import Sequence

import numpy as np

from ..background.exchange import Array
from . import nodes
from .nodes import Node
from .outline import Outline

_SAME_POINT_MM, _SAME_PLANE_MM = 0.01, 1.5


def outdated(outline: Outline, curves: Sequence[Node]) -> list[Node]:
    """The curves that were applied as they are now, and then undone, edited over or drawn again.

    If no curve is new or moved, there are none: the user can only mean to apply the old ones.
    """
    outline.update()
    applied, undone = outline.record.get("curves", []), outline.undone_record.get("curves", [])
    points = {curve: nodes.read_curve(curve, outline.volume) for curve in curves}
    new = [one for one in points.values() if not _among(one, applied + undone)]

    def is_outdated(one: Array) -> bool:
        if _among(one, applied):
            return outline.edited or any(_covers(one, other) for other in new)
        return _among(one, undone)

    return [curve for curve, one in points.items() if is_outdated(one)] if new else []


def _among(points: Array, curves: list[list[list[float]]]) -> bool:
    return any(len(one) == len(points) and np.abs(points - one).max() < _SAME_POINT_MM for one in curves)


def _covers(old: Array, new: Array) -> bool:
    """Whether two curves go round the same place in one plane, unlike those of two lobes."""
    centre = old.mean(axis=0)
    normal = np.linalg.svd(old - centre, full_matrices=False)[2][-1]
    radius_mm = max(np.linalg.norm(one - one.mean(axis=0), axis=1).mean() for one in (old, new))
    in_plane = np.abs((new - centre) @ normal).max() < _SAME_PLANE_MM
    return bool(in_plane and np.linalg.norm(new.mean(axis=0) - centre) < radius_mm)
