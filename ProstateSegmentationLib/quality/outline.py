"""Checking an outline that a person supplied or corrected: its place, gaps, ends and zones.

It is compared with the gland that the scan shows: the automatic outline if there was one, and else the network's.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, dice
from ..corrections.corrections import Corrections
from ..corrections.outline import Outline
from ..errors import Flag
from ..imaging.geometry import to_index
from ..imaging.window import Window
from ..io.labels.gaps import named_slices
from ..io.labels.placing import zones_are_swapped
from ..io.reading import Scan
from ..structures import PERIPHERAL, TRANSITION
from .volume_range import Marks

#: The doubts that `OutlineCheck.flags` may raise.
CHECK_FLAGS = ("misplaced", "large_change", "gaps", "ends", "zones_swapped", "stray_point")

#: Outlines are compared at about this pixel size, so the cost does not grow with the scan's matrix.
_PIXEL_MM = 1.3
#: Published labels reach a Dice of 0.78 with the network's gland, and 0.87 in the middle half of their slices. Their
#: centres lie up to 1.9 mm from its centre in the slice, and their volumes differ by up to 0.28 in the logarithm.
_LEAST_DICE, _LEAST_MIDDLE_DICE, _FARTHEST_CENTRE_MM, _MOST_LOG_RATIO = 0.77, 0.86, 3.0, 0.32
#: Their ends lie up to 10 mm from its ends, and seldom leave over 6% of it beyond one.
_FARTHEST_END_MM, _MOST_BEYOND_END = 11.0, 0.08
#: They hold 60% or more of its peripheral zone, and agree on the zone of 79% or more of the voxels that both have.
_LEAST_PERIPHERAL_SHARE, _LEAST_SAME_ZONE = 0.4, 0.3
#: A slice is a gap if it has less than this share of the area on both its sides, unless one side is only an island.
_GAP_SHARE, _ISLAND_SHARE = 0.4, 0.08
#: A point is stray if it lies this far outside the gland that the scan shows, this share of its radius inside it, or
#: this far from the corrected outline.
_FARTHEST_POINT_MM, _DEEPEST_POINT, _MISSED_POINT_MM = 12.0, 0.3, 4.5
#: A mark vouches for the edge within about this distance.
_MARK_REACH_MM = 10.0
#: A mark counts as moving the edge: not at all up to the first distance, and fully from the second.
_MOVING_MM = (3.0, 5.0)


class OutlineCheck:
    """An outline beside the gland that its scan shows.

    Parameters
    ----------
    scan
        Gives the grid and the names of its slices.
    outline
        The one to check. It is not empty.
    shown
        The gland that the scan shows; None if that is not known.
    corrections
        Those that led to the outline.
    """

    def __init__(self, scan: Scan, outline: Outline, shown: Outline | None, corrections: Corrections) -> None:
        self._scan, self._corrections = scan, corrections
        shown_gland, shown_zones = (shown.gland, shown.zones) if shown else (None, None)
        window = Window.around([outline.gland, shown_gland], 0, on=scan.image)
        self._window = window.subsampled(max(int(_PIXEL_MM / window.grid.spacing_mm[1:].max()), 1))
        self._spacing_mm = self._window.grid.spacing_mm
        self._gland, self._zones = self._window.read(outline.gland) > 0, self._window.read(outline.zones)
        self._shown = self._window.read(shown_gland) > 0
        self._shown_zones = self._window.read(shown_zones)

    def flags(self, *, is_supplied: bool) -> Iterator[Flag]:
        """The doubts. ``is_supplied`` says that the outline did not start as the gland that the scan shows."""
        if not self._gland.any():
            return
        yield from self._gap_flags()
        yield from self._zone_flags()
        if not self._shown.any():
            return
        if difference := self._difference():
            if is_supplied:
                advice = "check that it belongs to this scan, and that it is of the whole gland"
                yield Flag(
                    "misplaced", f"The outline does not fit the gland that the scan shows: {difference}; {advice}."
                )
            else:
                advice = "check every slice, or undo them"
                yield Flag("large_change", f"The corrections changed the outline greatly: {difference}; {advice}.")
        yield from self._end_flags()
        yield from self._point_flags()

    def marks(self) -> Marks:
        """How much of the outline's edge the points and curves cover, and how many of them moved it."""
        marks_mm = self._window.from_lps(np.concatenate([self._corrections.edge_points, *self._corrections.curves]))
        if not (len(marks_mm) and self._gland.any()):
            return Marks()
        nearness = np.exp(-0.5 * (_distances_mm(self._own_edge_mm, marks_mm) / _MARK_REACH_MM) ** 2)
        moves = np.interp(_distances_mm(marks_mm, self._shown_edge_mm), _MOVING_MM, (0, 1))
        return Marks(float(nearness.mean()), float(moves.mean()))

    @cached_property
    def _own_edge_mm(self) -> Array:
        return self._edge_mm(self._gland)

    @cached_property
    def _shown_edge_mm(self) -> Array:
        return self._edge_mm(self._shown)

    def _edge_mm(self, mask: Array) -> Array:
        return self._window.grid.position_mm(np.argwhere(mask & ~ndimage.binary_erosion(mask)))

    def _named(self, indices: Array) -> str:
        window = self._window
        corners_mm = np.column_stack([window.grid.position_mm(indices[:, None])[:, 0], np.zeros((len(indices), 2))])
        own = to_index(window.image, window.to_lps(corners_mm))[:, 2 - window.slice_axis]
        return named_slices(self._scan, own.round().astype(int).tolist(), window.slice_axis)

    def _gap_flags(self) -> Iterator[Flag]:
        areas = np.count_nonzero(self._gland, axis=(1, 2))
        beside = np.minimum(np.maximum.accumulate(areas), np.maximum.accumulate(areas[::-1])[::-1])
        gaps = np.flatnonzero((areas < _GAP_SHARE * beside) & (beside > _ISLAND_SHARE * areas.max()))
        if len(gaps):
            yield Flag(
                "gaps",
                f"The outline is missing, wholly or mostly, on {self._named(gaps)}, so its volume is too small; "
                "outline the gland there.",
            )

    def _zone_flags(self) -> Iterator[Flag]:
        if not all((self._zones == zone.label).any() for zone in (PERIPHERAL, TRANSITION)):
            return
        same = (self._zones == self._shown_zones)[(self._zones > 0) & (self._shown_zones > 0)]
        is_contradicted = len(same) > np.count_nonzero(self._gland) / 2 and same.mean() < _LEAST_SAME_ZONE
        if is_contradicted or zones_are_swapped(self._zones, self._spacing_mm):
            yield Flag(
                "zones_swapped",
                "The transition zone lies where the peripheral zone belongs; check which value is which zone.",
            )

    def _difference(self) -> str:
        """How the outline differs from the gland that the scan shows; empty if it does so no more than labels do."""
        gland, shown = self._gland, self._shown
        overlap, ratio = dice(gland, shown), np.count_nonzero(gland) / np.count_nonzero(shown)
        offset_mm = (np.argwhere(gland).mean(axis=0) - np.argwhere(shown).mean(axis=0)) * self._spacing_mm
        if not self._holds_peripheral_zone:
            return "it leaves out most of the peripheral zone"
        if abs(np.log(ratio)) > _MOST_LOG_RATIO:
            return f"it is {abs(ratio - 1):.0%} {'larger' if ratio > 1 else 'smaller'}"
        if np.linalg.norm(offset_mm[1:]) > _FARTHEST_CENTRE_MM:
            return f"its centre lies {np.linalg.norm(offset_mm):.0f} mm away"
        if overlap < _LEAST_DICE:
            return f"the two overlap at a Dice of {overlap:.2f}"
        shared = np.flatnonzero(gland.any(axis=(1, 2)) & shown.any(axis=(1, 2)))
        middle = shared[len(shared) // 4 : len(shared) - len(shared) // 4]
        if dice(gland[middle], shown[middle]) < _LEAST_MIDDLE_DICE:
            return "its edge lies elsewhere on the middle slices"
        return ""

    @cached_property
    def _holds_peripheral_zone(self) -> bool:
        """False if the outline has the transition zone that the scan shows, and little of its peripheral zone."""
        peripheral, transition = (self._gland[self._shown_zones == zone.label] for zone in (PERIPHERAL, TRANSITION))
        if not (len(peripheral) and len(transition)):
            return True
        return bool(peripheral.mean() >= _LEAST_PERIPHERAL_SHARE or transition.mean() < 0.7)

    def _end_flags(self) -> Iterator[Flag]:
        own, shown = (np.flatnonzero(mask.any(axis=(1, 2)))[[0, -1]] for mask in (self._gland, self._shown))
        shares = np.count_nonzero(self._shown, axis=(1, 2)) / np.count_nonzero(self._shown)
        beyond = shares[: own[0]].sum(), shares[own[1] + 1 :].sum()
        distances_mm = np.abs(own - shown) * self._spacing_mm[0]
        differences = [
            f"the scan shows its {name} {distances_mm[end]:.0f} mm away, on {self._named(shown[[end]])}"
            for end, name in enumerate(("apex", "base"))
            if distances_mm[end] > _FARTHEST_END_MM or beyond[end] > _MOST_BEYOND_END
        ]
        if differences:
            yield Flag("ends", f"The outline may end in the wrong place: {', and '.join(differences)}; check the ends.")

    def _point_flags(self) -> Iterator[Flag]:
        points_mm = self._window.from_lps(self._corrections.edge_points)
        if not len(points_mm):
            return
        grid = self._window.grid
        index = grid.index(points_mm).round().astype(int)
        nearest = index.clip(0, np.array(grid.shape) - 1)
        is_inside = self._shown[tuple(nearest.T)] & (index == nearest).all(axis=1)
        radius_mm = np.cbrt(np.count_nonzero(self._shown) * self._spacing_mm.prod() * 3 / (4 * np.pi))
        limits_mm = np.where(is_inside, _DEEPEST_POINT * radius_mm, _FARTHEST_POINT_MM)
        is_far = _distances_mm(points_mm, self._shown_edge_mm) > limits_mm
        is_missed = _distances_mm(points_mm, self._own_edge_mm) > _MISSED_POINT_MM
        slices = np.unique(index[is_far | is_missed, 0])
        if len(slices):
            yield Flag(
                "stray_point",
                f"An edge point on {self._named(slices)} lies far from the edge that the scan shows, or contradicts "
                "another correction; check it, or delete it.",
            )


def follows_an_edge(gland: sitk.Image, scan: sitk.Image) -> bool:
    """Whether an outline is far brighter or darker than its rim, as on a test object or a masked scan."""
    window = Window.around([gland], 3.0)
    inside, values = window.read(gland) > 0, window.read(scan)
    rim = ndimage.binary_dilation(inside) & ~inside
    if not rim.any():
        return False
    (low, high), (rim_low, rim_high) = (np.quantile(values[part], (0.25, 0.75)) for part in (inside, rim))
    return bool(low > rim_high or high < rim_low)


def _distances_mm(points_mm: Array, others_mm: Array) -> Array:
    """From each of (n, 3) positions to the nearest of some others; infinite if there is none."""
    # Thinning out the others bounds the size of the table.
    step = max(len(points_mm) * len(others_mm) // 2_000_000, 1)
    others_mm = others_mm[::step]
    squared = (points_mm**2).sum(axis=1)[:, None] - 2 * points_mm @ others_mm.T + (others_mm**2).sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(squared.min(axis=1, initial=np.inf), 0)))
