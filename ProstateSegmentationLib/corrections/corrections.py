"""All that a person has said about an outline, as one value."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Protocol

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import InputError
from ..imaging.compressed import CompressedImage
from ..imaging.planes import SAME_PLANE_MM, Plane
from ..imaging.window import Window
from ..io.markups import read_control_points, read_points
from .outline import Outline
from .strokes import SHADOW_MM, join_strokes, painted_over, split_strokes, strokes_between

#: A point up to so many slices beyond the middle of an end slice lies on that end.
END_TOLERANCE = 1.0
_SAME_POINT_MM = 0.01


class _Outlined(Protocol):
    @property
    def gland(self) -> Any: ...
    @property
    def zones(self) -> Any: ...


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
    strokes
        What a brush has changed. See `with_edits`.
    """

    curves: Any = ()
    edge_points: Any = None
    apex_slice: int | None = None
    base_slice: int | None = None
    strokes: CompressedImage | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "curves", tuple(read_control_points(self.curves)))
        object.__setattr__(self, "edge_points", read_points(self.edge_points))
        for name, index in self.ends.items():
            if isinstance(index, bool) or not isinstance(index, Integral):
                raise InputError(f"The {name} slice is {index!r}, but must be a whole number.")

    def __bool__(self) -> bool:
        return self.move_surface or self.strokes is not None

    @property
    def ends(self) -> dict[str, int]:
        """The slices given for "apex" and "base"."""
        ends = {"apex": self.apex_slice, "base": self.base_slice}
        return {name: index for name, index in ends.items() if index is not None}

    @property
    def move_surface(self) -> bool:
        """Whether there is a curve, a point or an end."""
        return bool(self.curves or len(self.edge_points) or self.ends)

    def with_edits(self, shown: _Outlined, gland: sitk.Image, zones: sitk.Image | None = None) -> "Corrections":
        """Add what a person changed with a brush. Applying the copy gives exactly ``gland`` and ``zones``.

        Parameters
        ----------
        shown
            The result that these corrections gave, before the brush.
        gland
            Non-zero in the gland after the brush, on the scan's grid.
        zones
            The zones after the brush, if they were edited too.
        """
        return self.with_strokes(brush_strokes(shown, Outline.fitted(gland != 0, zones), gland), gland)

    def with_strokes(self, strokes: CompressedImage | None, scan: sitk.Image) -> "Corrections":
        """Add the ``strokes`` of other corrections of the same scan."""
        window = Window.around([self.strokes, strokes], 0, on=scan)
        return self._with_voxels(window, painted_over(window.read(self.strokes), window.read(strokes)))

    def without(self, other: "Corrections") -> "Corrections":
        """Those of these points, curves and ends that ``other`` does not have. The strokes stay."""
        return replace(
            self,
            curves=[curve for curve in self.curves if not is_among(curve, other.curves)],
            edge_points=[point for point in self.edge_points if not is_among(point, other.edge_points)],
            apex_slice=None if self.apex_slice == other.apex_slice else self.apex_slice,
            base_slice=None if self.base_slice == other.base_slice else self.base_slice,
        )

    def then(self, newer: "Corrections", gland: sitk.Image) -> "Corrections":
        """These corrections and then the curves, points and ends of ``newer``, which win where both cannot hold.

        A new end drops what lies beyond it, and takes back the slices up to it that were erased whole. A new point or
        curve drops an end that it lies beyond. A new curve replaces the points and brush edits of its own plane,
        and the curves there that go round the same place. A new point frees the way to the edge, if brush edits have
        fixed it.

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
            if within(curve, new).any() and not any(is_redrawn(curve, other) for other in newer.curves)
        ]
        marked = np.concatenate([newer.edge_points, *newer.curves])
        ends = {name: self.ends[name] for name in own if within(marked, {name: own[name]}).all()} | newer.ends
        kept = within(self.edge_points, new)
        for plane in planes:
            kept &= np.abs(plane.coordinates(self.edge_points)[1]) >= SAME_PLANE_MM
        points = [self.edge_points[kept], newer.edge_points]
        merged = Corrections([*curves, *newer.curves], points, ends.get("apex"), ends.get("base"))
        if self.strokes is None:
            return merged
        return merged._with_voxels(*self._strokes_left_by(newer, gland))

    def _strokes_left_by(self, newer: "Corrections", gland: sitk.Image) -> tuple[Window, Array]:
        window = Window.around([gland, self.strokes], SHADOW_MM)
        painted, erased, painted_zones = split_strokes(window.read(self.strokes))
        free = ~window.on_planes(newer.curves)
        for point_mm in window.from_lps(newer.edge_points):
            free &= ~_in_the_way(point_mm, window, window.read(gland) > 0, painted | erased)
        heights, ends = np.arange(window.grid.shape[0])[:, None, None], window.slices(newer.ends)
        between = (ends.get("apex", -np.inf) <= heights) & (heights <= ends.get("base", np.inf))
        used = np.asarray(window.read(gland).any(axis=(1, 2), keepdims=True))
        below, above = np.cumsum(used, axis=0) == 0, np.cumsum(used[::-1], axis=0)[::-1] == 0
        regained = between & ((below & ("apex" in ends)) | (above & ("base" in ends)))
        return window, join_strokes(painted & free & between, erased & free & ~regained, painted_zones)

    def _with_voxels(self, window: Window, strokes: Array) -> "Corrections":
        return replace(self, strokes=window.compressed(strokes) if strokes.any() else None)


def brush_strokes(shown: _Outlined, edited: Outline, scan: sitk.Image) -> CompressedImage:
    """The strokes that turn one outline of a scan into another. If that has no zones, they were not edited."""
    window = Window.around([edited.gland, shown.gland], SHADOW_MM, on=scan)
    before = window.read(shown.gland) > 0, window.read(shown.zones)
    after = window.read(edited.gland) > 0, None if edited.zones is None else window.read(edited.zones)
    return window.compressed(strokes_between(before, after, window.grid.spacing_mm))


def is_among(points_lps: Any, others: Iterable[Any]) -> bool:
    """Whether a point, or a list of points, equals one of others but for the digits that files and transforms lose."""
    alike = (other for other in others if np.shape(other) == np.shape(points_lps))
    return any((np.abs(np.subtract(points_lps, other)) < _SAME_POINT_MM).all() for other in alike)


def is_redrawn(curve: Array, newer: Array) -> bool:
    """Whether a newer curve stands for an older one, rather than for a second lobe or another slice."""
    if np.abs(Plane.through(newer).coordinates(curve)[1]).mean() >= SAME_PLANE_MM:
        return False
    radius_mm = max(np.linalg.norm(one - one.mean(axis=0), axis=1).mean() for one in (curve, newer))
    return bool(np.linalg.norm(curve.mean(axis=0) - newer.mean(axis=0)) <= radius_mm)


def _in_the_way(point_mm: Array, window: Window, gland: Array, fixed: Array) -> Array:
    """A ball from the edge in a point's slice to the point, if a brush has fixed the point's voxel; else nothing."""
    grid = window.grid
    at = tuple(np.clip(np.round(grid.index(point_mm)), 0, np.array(grid.shape) - 1).astype(int))
    across = np.argwhere(gland != gland[at]) if fixed[at] else np.empty((0, 3))
    if (across[:, 0] == at[0]).any():
        across = across[across[:, 0] == at[0]]
    gaps_mm = np.linalg.norm(grid.position_mm(across) - point_mm, axis=1)
    if not len(across) or gaps_mm.min() < 1.5 * grid.spacing_mm.min():
        return np.zeros(grid.shape, bool)
    return window.ball(grid.position_mm(across[gaps_mm.argmin()]), gaps_mm.min())
