"""Applying a person's corrections to an outline and its zones.

The surface moves on a coarse grid, and only the change is carried back, so the rest keeps its exact voxels.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, fill_from_nearest, sample
from ..errors import InputError
from ..imaging.grid import IN_PLANE_MM, SLICE_MM, Grid, grid_around, moments, resample
from ..levelset.geometry import signed_distance
from ..results.result import Result
from ..seeds.constraints import Constraints
from ..seeds.correction import follow_curves
from ..seeds.curves import checked_curve
from ..seeds.ends import end_on, stretch_to_ends
from ..seeds.pieces import without_specks, zones_without_specks
from ..seeds.planes import spaced_evenly
from ..seeds.points import follow_points, standing
from .corrections import END_TOLERANCE, Corrections
from .window import Window

#: An edge point or an end may lie this far outside the outline.
FARTHEST_MM = 30.0
_MARGIN_MM = 10.0
#: A voxel keeps its side of the surface unless the surface moves by at least this much.
_LEAST_MOVE_MM = 0.1
_ANCHOR_SPACING_MM = 5.0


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


def is_another_outline(gland: sitk.Image, earlier: sitk.Image) -> bool:
    """Whether a mask differs from an earlier one along most of its edge, which no brush edit does."""
    window = Window.around([gland, earlier], 2.0)
    new, old = (window.read(mask) > 0 for mask in (gland, earlier))
    in_slice = ndimage.generate_binary_structure(2, 1)[None]
    edge = old & ~ndimage.binary_erosion(old, in_slice)
    return bool(ndimage.binary_dilation(new != old, in_slice)[edge].mean() > 0.5)


def reshape(base: Result, corrections: Corrections) -> tuple[sitk.Image, sitk.Image | None]:
    """The gland and the zones of ``base`` after all the corrections, on the scan's grid."""
    check_corrections(corrections, base.scan.image)
    window = _window(base, corrections)
    spacing_mm = window.grid.spacing_mm
    before = window.read(base.gland) > 0
    if not before.any():
        raise InputError("The outline is empty; segment the scan or draw the gland first.")
    moved = _moved(before, window, base, corrections) if corrections.move_surface else before
    painted, erased, painted_zones = (window.read(edit) for edit in corrections.edits)
    gland = (moved | (painted > 0)) & (erased == 0)
    if (painted | erased).any():
        gland = without_specks(gland, spacing_mm, near=gland != moved, keep=(painted | erased) > 0)
    if not gland.any():
        raise InputError("The corrections leave nothing of the outline; undo the last one.")
    zones = window.read(base.zones) * before
    if not (zones.any() or painted_zones.any()):
        return window.to_image(gland), None
    followed = _extended(zones if zones.any() else painted_zones, gland, spacing_mm)
    followed = np.where(painted_zones > 0, painted_zones, followed) * gland
    followed = zones_without_specks(followed, spacing_mm, near=followed != zones, keep=painted_zones > 0)
    return window.to_image(gland), window.to_image(followed)


def _window(base: Result, corrections: Corrections) -> Window:
    whole = Window(base.gland)
    marks_mm = whole.from_lps(np.concatenate([corrections.edge_points, *corrections.curves]))
    if corrections.ends:
        centre_mm = Window.around([base.gland], 0).grid.centre_mm
        heights_mm = np.array([*whole.slices(corrections.ends).values()]) * whole.grid.spacing_mm[0]
        marks_mm = np.vstack([marks_mm, *([height, *centre_mm[1:]] for height in heights_mm)])
    # A body through curves alone reaches beyond their planes.
    margin_mm = 2 * _MARGIN_MM if corrections.curves else _MARGIN_MM
    return Window.around([base.gland, *corrections.edits], margin_mm, marks_mm)


def _coarse(fine: Grid) -> Grid:
    """A grid like the working grid, whose slices are some of the scan's own."""
    slice_mm = fine.spacing_mm[0] * max(round(SLICE_MM / fine.spacing_mm[0] - 0.2), 1)
    spacing_mm = np.array([slice_mm, IN_PLANE_MM, IN_PLANE_MM])
    return grid_around(fine.centre_mm, np.array(fine.shape) * fine.spacing_mm + 2 * spacing_mm, spacing_mm, fine)


def _distance(level: Array, grid: Grid) -> Array:
    if not level.min() < 0 < level.max():
        raise InputError("The outline is too small to correct, or fills the scan; paint the gland first.")
    return signed_distance(level, grid.spacing_mm)


def _moved(before: Array, window: Window, base: Result, corrections: Corrections) -> Array:
    """The mask after the ends, then the curves, and then the points, which leave the curves' planes alone."""
    fine, coarse = window.grid, _coarse(window.grid)
    ends = window.slices(corrections.ends)
    apex, top = ends.get("apex"), ends.get("base")
    phi = start = _distance(0.5 - resample(before, fine, coarse), coarse)
    blurred = resample(start, coarse, fine)
    exact = np.where(before, np.minimum(blurred, -_LEAST_MOVE_MM), np.maximum(blurred, _LEAST_MOVE_MM))

    def on_fine(moved: Array) -> Array:
        return np.asarray(exact + resample(moved - start, coarse, fine))

    if ends:
        _check_ends(before, fine, ends)
        heights = coarse.indices_in(fine)[0]
        low, high = (None if end is None else np.interp(end, heights, np.arange(len(heights))) for end in (apex, top))
        phi = stretch_to_ends(phi, low, high)
    curves_mm = [window.from_lps(checked_curve(curve, "A curve")) - coarse.start_mm for curve in corrections.curves]
    if curves_mm:
        phi = follow_curves(phi, Constraints(curves_mm, coarse.shape, coarse.spacing_mm), trusted=base.corrected)
    level = on_fine(phi)
    if len(corrections.edge_points):
        points_mm = window.from_lps(corrections.edge_points) - coarse.start_mm
        distances_mm = sample(phi, (points_mm / coarse.spacing_mm).T)
        if distances_mm.max() > FARTHEST_MM:
            raise InputError(
                f"Edge point {distances_mm.argmax() + 1} lies {distances_mm.max():.0f} mm outside the outline; click "
                "on the edge of the gland or, if the outline is in the wrong place, draw a curve around the gland."
            )
        points_mm = points_mm[standing(points_mm, moments(phi < 0, coarse)[0] - coarse.start_mm)]
        anchors_mm = np.concatenate([np.empty((0, 3)), *(spaced_evenly(c, _ANCHOR_SPACING_MM) for c in curves_mm)])
        clicked = on_fine(follow_points(phi, coarse.spacing_mm, points_mm, anchors_mm))
        level = np.where(window.on_planes(corrections.curves), level, clicked)
    mask = end_on(level, fine.spacing_mm, apex, top)
    return _attached(without_specks(mask, fine.spacing_mm, near=mask != before), before)


def _check_ends(gland: Array, grid: Grid, ends: dict[str, int]) -> None:
    used = np.flatnonzero(gland.any(axis=(1, 2)))
    reach = FARTHEST_MM / grid.spacing_mm[0]
    for name, index in ends.items():
        if not used[0] - reach <= index <= used[-1] + reach:
            raise InputError(f"The {name} slice lies over {FARTHEST_MM:.0f} mm from the outline; choose a nearer one.")
    if ends.get("apex", -1) >= used[-1] or ends.get("base", np.inf) <= used[0]:
        raise InputError("That end would leave nothing of the outline; check which end is the apex and which the base.")


def _attached(mask: Array, before: Array) -> Array:
    """A mask without the islands that changing it has left. Those that it had before stay."""
    pieces, count = ndimage.label(mask)
    if count < 2:
        return mask
    kept = np.ones(count + 1, bool)
    kept[pieces[ndimage.binary_dilation(mask != before)]] = False
    kept[1 + np.bincount(pieces.ravel())[1:].argmax()] = True
    return np.asarray(mask & kept[pieces])


def _extended(zones: Array, gland: Array, spacing_mm: Array) -> Array:
    """Zones, with each voxel of the gland that has none given to the nearest."""
    if zones[gland].all():
        return zones
    steps = np.maximum(np.round(IN_PLANE_MM / spacing_mm), 1).astype(int)
    few = zones[tuple(slice(None, None, step) for step in steps)]
    if not few.any():
        return fill_from_nearest(zones, spacing_mm)
    nearest = fill_from_nearest(few, spacing_mm * steps)
    for axis, step in enumerate(steps):
        nearest = nearest.take(np.arange(zones.shape[axis]) // step, axis)
    return np.where(zones > 0, zones, nearest)
