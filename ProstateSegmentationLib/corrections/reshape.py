"""Applying a person's corrections to an outline and its zones."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box, fill_from_nearest
from .._shared.threads import map_threads
from ..errors import InputError
from ..imaging.compressed import CompressedImage
from ..imaging.grid import IN_PLANE_MM
from ..imaging.pieces import without_specks, zones_without_specks
from ..imaging.window import Window
from .blocks import block_size, with_changed_blocks
from .corrections import END_TOLERANCE, Corrections
from .displacement import moved_mask
from .outline import Outline, Start
from .strokes import split_strokes

_MARGIN_MM = 10.0
#: Room to tell a speck beside a stroke from a part of the gland.
_STROKE_MARGIN_MM = 12.0


def check_corrections(corrections: Corrections, scan: sitk.Image) -> None:
    """Refuse corrections that lie outside a scan, or that contradict their own ends, whatever the outline is."""
    window = Window(scan)
    ends = window.slices(corrections.ends)
    low, high = ends.get("apex", -np.inf), ends.get("base", np.inf)
    if low >= high:
        raise InputError("The apex slice must lie below the base slice, nearer the feet; check which is which.")
    marks = [(f"Seed curve {number}", curve) for number, curve in enumerate(corrections.curves, 1)]
    marks += [(f"Edge point {number}", point[None]) for number, point in enumerate(corrections.edge_points, 1)]
    for name, points_lps in marks:
        positions_mm = window.from_lps(points_lps)
        if window.holds(positions_mm, slack_mm=1.0).mean() < 0.7:
            raise InputError(f"{name} lies outside the scan; place it on this scan, on the edge of the gland.")
        heights = window.grid.index(positions_mm)[:, 0]
        for end, beyond in (("apex", low - heights.max()), ("base", heights.min() - high)):
            if beyond > END_TOLERANCE - 0.01:
                raise InputError(f"{name} lies beyond the {end} slice; delete it, or move the {end}.")


def is_another_outline(gland: CompressedImage, earlier: CompressedImage, scan: sitk.Image) -> bool:
    """Whether a mask differs from an earlier one along most of its edge, which no brush edit does."""
    window = Window.around([gland, earlier], 2.0, on=scan)
    new, old = (window.read(mask) > 0 for mask in (gland, earlier))
    edge = old & _or_beside(~old, beyond=True)
    return not edge.any() or bool(_or_beside(new != old)[edge].mean() > 0.5)


def _or_beside(mask: Array, beyond: bool = False) -> Array:
    """A mask with its four neighbours in each slice, many times faster than SciPy's dilation."""
    wide = np.pad(mask, [(0, 0), (1, 1), (1, 1)], constant_values=beyond)
    return np.asarray(mask | wide[:, :-2, 1:-1] | wide[:, 2:, 1:-1] | wide[:, 1:-1, :-2] | wide[:, 1:-1, 2:])


def reshape(scan: sitk.Image, base: Start, corrections: Corrections) -> Outline:
    """The outline of ``base`` after all the corrections."""
    if not corrections:
        return base.outline
    check_corrections(corrections, scan)
    window = _window(scan, base.outline.gland, corrections)
    if base.outline.gland.is_empty:
        raise InputError("The outline is empty; segment the scan or draw the gland first.")
    gland, zones = window.read(base.outline.gland) != 0, window.read(base.outline.zones)
    if corrections.move_surface:
        gland, zones = _moved(gland, zones, window, base, corrections)
    if corrections.strokes:
        _paint(gland, zones, window.read(corrections.strokes), window.grid.spacing_mm)
    if not gland.any():
        raise InputError("The corrections leave nothing of the outline; undo the last one.")
    if not zones.any():
        return Outline(window.compressed(gland), None)
    return Outline(*map_threads(window.compressed, (gland, zones)))


def _moved(gland: Array, zones: Array, window: Window, base: Start, corrections: Corrections) -> tuple[Array, Array]:
    """The gland and zones after the curves, points and ends. Very fine pixels are worked on in blocks."""
    step = block_size(window.grid)
    sampled = window.subsampled(step)
    middles = np.s_[:, step // 2 :: step, step // 2 :: step]
    before = np.ascontiguousarray(gland[middles]), np.ascontiguousarray(zones[middles])
    moved = moved_mask(before[0], sampled, base, corrections)
    extended = _extended(before[1], moved, sampled.grid.spacing_mm)
    after = moved, _tidied(extended * moved, before[1], sampled.grid.spacing_mm)
    if step == 1:
        return after
    gland, zones = with_changed_blocks((gland, zones), before, after, step)
    ends = window.slices(corrections.ends)
    for beyond in (np.s_[: ends.get("apex", 0)], np.s_[ends.get("base", len(gland)) + 1 :]):
        gland[beyond], zones[beyond] = False, 0
    return gland, zones


def _paint(gland: Array, zones: Array, strokes: Array, spacing_mm: Array) -> None:
    """Lay brush strokes over a gland and its zones, in place."""
    box = bounding_box(strokes, _STROKE_MARGIN_MM, spacing_mm)
    if zones.any() and not zones[box].any():
        box = (slice(None),) * 3
    painted, erased, painted_zones = split_strokes(strokes[box])
    inside = (gland[box] | painted) & ~erased
    inside = without_specks(inside, spacing_mm, near=inside != gland[box], keep=painted | erased)
    extended = _extended(zones[box] if zones[box].any() else painted_zones, inside, spacing_mm)
    followed = np.where(painted_zones > 0, painted_zones, extended) * inside
    gland[box], zones[box] = inside, _tidied(followed, zones[box], spacing_mm, keep=painted_zones > 0)


def _tidied(zones: Array, before: Array, spacing_mm: Array, keep: Array | None = None) -> Array:
    return zones_without_specks(zones, spacing_mm, near=zones != before, keep=keep)


def _window(scan: sitk.Image, gland: CompressedImage, corrections: Corrections) -> Window:
    whole = Window(scan)
    marks_mm = whole.from_lps(np.concatenate([corrections.edge_points, *corrections.curves]))
    if corrections.ends:
        centre_mm = Window.around([gland], 0, on=scan).grid.centre_mm
        heights_mm = np.array([*whole.slices(corrections.ends).values()]) * whole.grid.spacing_mm[0]
        marks_mm = np.vstack([marks_mm, *([height, *centre_mm[1:]] for height in heights_mm)])
    # A body through curves alone reaches beyond their planes.
    margin_mm = 2 * _MARGIN_MM if corrections.curves else _MARGIN_MM
    return Window.around([gland, corrections.strokes], margin_mm, marks_mm, on=scan)


def _extended(zones: Array, gland: Array, spacing_mm: Array) -> Array:
    """Zones, with each voxel of the gland that has none given to the nearest."""
    if zones[gland].all() or not zones.any():
        return zones
    steps = np.maximum(np.round(IN_PLANE_MM / spacing_mm), 1).astype(int)
    few = zones[tuple(slice(None, None, step) for step in steps)]
    if not few.any():
        return fill_from_nearest(zones, spacing_mm)
    nearest = fill_from_nearest(few, spacing_mm * steps)
    for axis, step in enumerate(steps):
        nearest = nearest.take(np.arange(zones.shape[axis]) // step, axis)
    return np.where(zones > 0, zones, nearest)
