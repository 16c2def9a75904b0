"""Marks: what a person has said about an outline with points, curves, end slices and measuring lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

#: (n, 3) LPS mm, in the volume's own coordinates.
Points = list[list[float]]

_SAME_POINT_MM, _SAME_PLANE_MM = 0.01, 1.5


def same(one: Any, other: Any) -> bool:
    """Whether two points, or two lists of points, are equal but for the digits that files and transforms lose."""
    return np.shape(one) == np.shape(other) and bool((np.abs(np.subtract(one, other)) < _SAME_POINT_MM).all())


def among(one: Any, others: Iterable[Any]) -> bool:
    return any(same(one, other) for other in others)


def share_a_plane(curve: Points, other: Points) -> bool:
    from ProstateSegmentationLib.imaging.planes import Plane

    return bool(np.abs(Plane.through(np.array(curve)).coordinates(np.array(other))[1]).max() < _SAME_PLANE_MM)


def goes_round_the_same_place(curve: Points, other: Points) -> bool:
    """Whether one curve is another drawn again, rather than a second lobe or another slice."""
    centres = [np.mean(one, axis=0) for one in (curve, other)]
    radius_mm = max(np.linalg.norm(one - np.mean(one, axis=0), axis=1).mean() for one in (curve, other))
    return share_a_plane(curve, other) and bool(np.linalg.norm(centres[0] - centres[1]) <= radius_mm)


@dataclass(frozen=True, eq=False)
class Marks:
    """Plain values, ready for JSON. Points and curves are listed oldest first."""

    edge_points: Points = field(default_factory=list)
    curves: list[Points] = field(default_factory=list)
    apex_slice: int | None = None
    base_slice: int | None = None
    #: The two ends of each measuring line that was placed by hand.
    lines: Mapping[str, Points] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return self.shape_the_outline or bool(self.lines)

    @property
    def shape_the_outline(self) -> bool:
        return bool(self.edge_points or self.curves) or (self.apex_slice, self.base_slice) != (None, None)

    def without(self, other: "Marks") -> "Marks":
        """Those of these marks that ``other`` does not have."""
        return Marks(
            [point for point in self.edge_points if not among(point, other.edge_points)],
            [curve for curve in self.curves if not among(curve, other.curves)],
            None if self.apex_slice == other.apex_slice else self.apex_slice,
            None if self.base_slice == other.base_slice else self.base_slice,
            {name: ends for name, ends in self.lines.items() if not same(ends, other.lines.get(name, []))},
        )
