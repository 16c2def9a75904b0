"""Marks: what a person has said about an outline with points, curves, end slices and measuring lines."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

#: (n, 3) LPS mm, in the volume's own coordinates.
Points = list[list[float]]

_SAME_POINT_MM = 0.01


def same(one: Any, other: Any) -> bool:
    """Whether two points, or two lists of points, are equal but for the digits that files and transforms lose."""
    return np.shape(one) == np.shape(other) and bool((np.abs(np.subtract(one, other)) < _SAME_POINT_MM).all())


def among(one: Any, others: Iterable[Any]) -> bool:
    return any(same(one, other) for other in others)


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
