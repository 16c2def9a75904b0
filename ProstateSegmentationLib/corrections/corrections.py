"""All that a person has said about an outline, as one value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import InputError
from ..imaging.masks import fit_zones
from ..imaging.pieces import specks
from ..imaging.planes import Plane
from ..imaging.window import Window
from ..io.markups import read_control_points, read_points
from ..result.case import Result
from ..structures import ZONES
from .strokes import SHADOW_MM, settled_by_stroke

#: A point up to so many slices beyond the middle of an end slice lies on that end.
END_TOLERANCE = 1.0
_SAME_PLANE_MM = 1.0


@dataclass(frozen=True, eq=False)
class Corrections:
    """Everything that is to change in an outline. Its points are read and checked when it is made.

    Parameters
    ----------
    curves
        Closed curves on the edge: (n, 3) control points in LPS mm, or ``.mrk.json`` files. Kept as a tuple of arrays.
    edge_points
        Points on the edge, oldest first: (n, 3) in LPS mm, or ``.mrk.json`` files. Kept as one array.
    apex_slice, base_slice
        The lowest and the highest slice of the gland, counted from 0 along the result's ``quality.slice_axis``.
    painted, erased
        On the scan's grid, non-zero where a brush has settled that a voxel is gland, or is not. See `with_edits`.
    painted_zones
        On the scan's grid, a zone's label where a brush has settled the zone, and 0 elsewhere.
    """

    curves: Any = ()
    edge_points: Any = None
    apex_slice: int | None = None
    base_slice: int | None = None
    painted: sitk.Image | None = None
    erased: sitk.Image | None = None
    painted_zones: sitk.Image | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "curves", tuple(read_control_points(self.curves)))
        object.__setattr__(self, "edge_points", read_points(self.edge_points))
        for name, index in self.ends.items():
            if isinstance(index, bool) or not isinstance(index, Integral):
                raise InputError(f"The {name} slice is {index!r}, but must be a whole number.")

    def __bool__(self) -> bool:
        return self.move_surface or any(edit is not None for edit in self.edits)

    @property
    def ends(self) -> dict[str, int]:
        """The slices given for "apex" and "base"."""
        ends = {"apex": self.apex_slice, "base": self.base_slice}
        return {name: index for name, index in ends.items() if index is not None}

    @property
    def edits(self) -> tuple[sitk.Image | None, ...]:
        """``painted``, ``erased`` and ``painted_zones``."""
        return self.painted, self.erased, self.painted_zones

    @property
    def move_surface(self) -> bool:
        """Whether there is a curve, a point or an end."""
        return bool(self.curves or len(self.edge_points) or self.ends)

    def with_edits(self, shown: Result, gland: sitk.Image, zones: sitk.Image | None = None) -> "Corrections":
        """Add what a person changed with a brush. Applying the copy gives exactly ``gland`` and ``zones``.

        Parameters
        ----------
        shown
            What these corrections gave, before the brush.
        gland
            Non-zero in the gland after the brush, on the scan's grid.
        zones
            The zones after the brush, if they were edited too.
        """
        changed = gland != 0, shown.gland
        window = Window.around([*changed, *self.edits], SHADOW_MM)
        after, before = (window.read(mask) > 0 for mask in changed)
        painted, erased, painted_zones = (window.read(edit) for edit in self.edits)
        spacing_mm = window.grid.spacing_mm
        painted = after & ((painted > 0) | settled_by_stroke(before, after, spacing_mm))
        erased = ~after & ((erased > 0) | settled_by_stroke(~before, ~after, spacing_mm))
        if zones is not None:
            labels = window.read(fit_zones(gland, zones))
            rezoned = labels != window.read(shown.zones)
            small = np.any([specks(labels == zone.label, spacing_mm, near=rezoned) for zone in ZONES], axis=0)
            painted_zones = labels * (rezoned | small | (painted_zones > 0))
        return self._with_voxels(window, [painted, erased, painted_zones * after])

    def then(self, newer: "Corrections", gland: sitk.Image) -> "Corrections":
        """These corrections and then the curves, points and ends of ``newer``, which win where both cannot hold.

        A new end drops what lies beyond it, and takes back the slices up to it that were erased whole. A new point or
        curve drops an end that it lies beyond. A new curve replaces the curves, points and brush edits of its own
        plane. A new point frees the way to the edge, if brush edits have settled it.

        Parameters
        ----------
        newer
            Its brush edits are not looked at; see `with_edits`.
        gland
            What these corrections gave.
        """
        window = Window(gland)
        own, new = (window.slices(corrections.ends) for corrections in (self, newer))

        def within(points_lps: Array, ends: dict[str, int]) -> Array:
            heights = window.grid.index(window.from_lps(points_lps))[:, 0]
            low, high = ends.get("apex", -np.inf) - END_TOLERANCE, ends.get("base", np.inf) + END_TOLERANCE
            return np.asarray((low < heights) & (heights < high))

        planes = [Plane.through(curve) for curve in newer.curves]
        curves = [
            curve
            for curve in self.curves
            if within(curve, new).any()
            and all(np.abs(plane.coordinates(curve)[1]).mean() >= _SAME_PLANE_MM for plane in planes)
        ]
        marked = np.concatenate([newer.edge_points, *newer.curves])
        ends = {name: self.ends[name] for name in own if within(marked, {name: own[name]}).all()} | newer.ends
        kept = within(self.edge_points, new)
        for plane in planes:
            kept &= np.abs(plane.coordinates(self.edge_points)[1]) >= _SAME_PLANE_MM
        points = [self.edge_points[kept], newer.edge_points]
        merged = Corrections([*curves, *newer.curves], points, ends.get("apex"), ends.get("base"))
        if all(edit is None for edit in self.edits):
            return merged
        return merged._with_voxels(*self._edits_left_by(newer, gland))

    def _edits_left_by(self, newer: "Corrections", gland: sitk.Image) -> tuple[Window, list[Array]]:
        window = Window.around([gland, *self.edits], SHADOW_MM)
        painted, erased, painted_zones = (window.read(edit) for edit in self.edits)
        free = ~window.on_planes(newer.curves)
        for point_mm in window.from_lps(newer.edge_points):
            free &= ~_in_the_way(point_mm, window, window.read(gland) > 0, (painted | erased) > 0)
        heights, ends = np.arange(window.grid.shape[0])[:, None, None], window.slices(newer.ends)
        between = (ends.get("apex", -np.inf) <= heights) & (heights <= ends.get("base", np.inf))
        used = np.asarray(window.read(gland).any(axis=(1, 2), keepdims=True))
        below, above = np.cumsum(used, axis=0) == 0, np.cumsum(used[::-1], axis=0)[::-1] == 0
        regained = between & ((below & ("apex" in ends)) | (above & ("base" in ends)))
        return window, [painted * (free & between), erased * (free & ~regained), painted_zones]

    def _with_voxels(self, window: Window, edits: Sequence[Array]) -> "Corrections":
        painted, erased, painted_zones = (window.to_image(edit) if edit.any() else None for edit in edits)
        return replace(self, painted=painted, erased=erased, painted_zones=painted_zones)


def _in_the_way(point_mm: Array, window: Window, gland: Array, settled: Array) -> Array:
    """A ball from the edge in a point's slice to the point, if a brush has settled the point's voxel; else nothing."""
    grid = window.grid
    at = tuple(np.clip(np.round(grid.index(point_mm)), 0, np.array(grid.shape) - 1).astype(int))
    across = np.argwhere(gland != gland[at]) if settled[at] else np.empty((0, 3))
    if (across[:, 0] == at[0]).any():
        across = across[across[:, 0] == at[0]]
    gaps_mm = np.linalg.norm(grid.position_mm(across) - point_mm, axis=1)
    if not len(across) or gaps_mm.min() < 1.5 * grid.spacing_mm.min():
        return np.zeros(grid.shape, bool)
    return window.ball(grid.position_mm(across[gaps_mm.argmin()]), gaps_mm.min())
