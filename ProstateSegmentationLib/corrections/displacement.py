"""Moving a mask's surface onto curves, points and ends.

The surface moves on a coarse grid, and only the change is carried back, so the rest keeps its exact voxels.
"""

import numpy as np

from .._shared.arrays import Array, largest_component
from ..errors import InputError
from ..imaging.curves import checked_curve
from ..imaging.grid import IN_PLANE_MM, SLICE_MM, grid_around, moments, resample
from ..imaging.pieces import without_new_islands, without_specks
from ..imaging.planes import spaced_evenly
from ..imaging.window import Window
from ..levelset.geometry import signed_distance
from ..levelset.priors import log_odds
from .constraints import Constraints
from .corrections import Corrections
from .curves import follow_curves, is_far_from
from .ends import blunt_ends, cut_at_ends, end_slices, reach_ends, section_at, stretch_to_ends
from .outline import Start
from .points import pin_points, reach_points, spread, standing, values_at, widened_to_points

#: An edge point or an end may lie this far outside the outline.
FARTHEST_MM = 30.0
#: A voxel keeps its side of the surface unless the surface moves by at least this much.
_LEAST_MOVE_MM = 0.1
_ANCHOR_SPACING_MM = 5.0
#: A point in a curve's plane overrules the curve within this distance, and its own distance from the curve.
_OVERRULED_MM = 6.0
#: A point within this share of a slice from its middle marks the edge in that slice.
_IN_SLICE = 0.4
#: The level function's slope is at least the first, and the likelihood adds at most the second.
_DISTANCE_SHARE, _STEEPEST = 0.3, 1.0


def by_likelihood(phi: Array, likelihood: Array) -> Array:
    """A signed distance, made flatter where the likelihood is unsure, so that a move goes further there."""
    sureness = np.clip(-np.sign(phi) * log_odds(likelihood), 0, _STEEPEST * np.abs(phi))
    return np.asarray(_DISTANCE_SHARE * phi + np.sign(phi) * sureness)


class _Surface:
    """A mask in a window, with its signed distance ``phi`` on a ``coarse`` grid that keeps some of the same slices."""

    def __init__(self, mask: Array, window: Window, ends: dict[str, int]) -> None:
        self.mask, self.window, fine = mask, window, window.grid
        slice_mm = fine.spacing_mm[0] * max(round(SLICE_MM / fine.spacing_mm[0] - 0.2), 1)
        self.spacing_mm = np.array([slice_mm, IN_PLANE_MM, IN_PLANE_MM])
        size_mm = np.array(fine.shape) * fine.spacing_mm + 2 * self.spacing_mm
        self.coarse = grid_around(fine.centre_mm, size_mm, self.spacing_mm, fine)
        level = 0.5 - self.coarsened(mask)
        if not level.min() < 0 < level.max():
            raise InputError("The outline is too small to correct, or fills the scan; paint the gland first.")
        self.phi = signed_distance(level, self.spacing_mm)
        self.ends = ends.get("apex"), ends.get("base")
        heights = self.coarse.indices_in(fine)[0]
        apex, base = (None if end is None else np.interp(end, heights, np.arange(len(heights))) for end in self.ends)
        #: The ends as fractional indices on the coarse grid, and the same without those that the mask has already.
        self.coarse_ends = apex, base
        first, last = end_slices(mask)
        self.changed_ends = None if self.ends[0] == first else apex, None if self.ends[1] == last else base
        self.centre_mm = moments(self.phi < 0, self.coarse)[0] - self.coarse.start_mm

    def coarsened(self, voxels: Array) -> Array:
        return resample(voxels, self.window.grid, self.coarse)

    def positions_mm(self, points_lps: Array) -> Array:
        """From the coarse grid's first voxel."""
        return np.asarray(self.window.from_lps(points_lps) - self.coarse.start_mm)

    def level(self, base: Start) -> Array:
        """The coarse level function to move: ``phi``, shaped by the likelihood if the outline is automatic."""
        if base.likelihood is None or base.by_person:
            return self.phi
        return by_likelihood(self.phi, self.coarsened(self.window.read(base.likelihood) / np.float32(255)))

    def carried_back(self, start: Array, moved: Array) -> Array:
        """The mask's own level function in the window, changed as a coarse one has been."""
        blurred, change = (resample(level, self.coarse, self.window.grid) for level in (start, moved - start))
        return np.where(self.mask, np.minimum(blurred, -_LEAST_MOVE_MM), np.maximum(blurred, _LEAST_MOVE_MM)) + change

    def tidied(self, level: Array) -> Array:
        """The mask of a level function in the window: it ends on the ends, and has no new speck or island."""
        spacing_mm = self.window.grid.spacing_mm
        mask = cut_at_ends(level < 0, *self.ends)
        mask = without_new_islands(without_specks(mask, spacing_mm, near=mask != self.mask), self.mask)
        return reach_ends(mask, level, spacing_mm, *self.ends) if mask.any() else mask


def moved_mask(mask: Array, window: Window, base: Start, corrections: Corrections) -> Array:
    """Move a mask onto the curves, and then onto the points and ends, which leave the curves' planes alone.

    Parameters
    ----------
    mask, window
        The gland of ``base``, not empty, in a window that holds the corrections too.
    base
        Gives the likelihood.
    corrections
        Their brush edits are not looked at.
    """
    slices = window.slices(corrections.ends)
    _check_ends(mask, window.grid.spacing_mm[0], slices)
    surface = _Surface(mask, window, slices)
    if corrections.curves:
        mask = surface.tidied(_onto_curves(surface, base, corrections))
        if not len(corrections.edge_points):
            return mask
        surface = _Surface(mask, window, slices)
    return surface.tidied(_onto_marks(surface, base, corrections))


def _check_ends(mask: Array, slice_mm: float, ends: dict[str, int]) -> None:
    (first, last), reach = end_slices(mask), FARTHEST_MM / slice_mm
    for name, index in ends.items():
        if not first - reach <= index <= last + reach:
            raise InputError(f"The {name} slice lies over {FARTHEST_MM:.0f} mm from the outline; choose a nearer one.")
    if ends.get("apex", -1) >= last or ends.get("base", np.inf) <= first:
        raise InputError("That end would leave nothing of the outline; check which end is the apex and which the base.")


def _curves_mm(surface: _Surface, corrections: Corrections) -> list[Array]:
    return [surface.positions_mm(checked_curve(curve, "A curve")) for curve in corrections.curves]


def _onto_curves(surface: _Surface, base: Start, corrections: Corrections) -> Array:
    """The level function in the window after the ends and the curves."""
    spacing_mm, ends = surface.spacing_mm, surface.changed_ends
    constraints = Constraints(_curves_mm(surface, corrections), surface.phi.shape, spacing_mm)
    start = surface.phi if is_far_from(surface.phi, constraints) else surface.level(base)
    phi = blunt_ends(stretch_to_ends(start, spacing_mm[0], *ends), spacing_mm[0], *ends)
    phi = follow_curves(phi, constraints, trusted=base.by_person)
    return surface.carried_back(start, phi)


def _standing_points_mm(surface: _Surface, phi: Array, corrections: Corrections) -> Array:
    """The points that no later one contradicts, each moved into the middle of its slice unless it lies between two."""
    points_mm, fine = surface.positions_mm(corrections.edge_points), surface.window.grid
    heights = fine.index(points_mm + surface.coarse.start_mm)[:, 0]
    off_slice = heights - np.round(heights)
    points_mm[:, 0] -= np.where(np.abs(off_slice) < _IN_SLICE, off_slice, 0) * fine.spacing_mm[0]
    gaps_mm = values_at(phi, surface.spacing_mm, points_mm)
    if gaps_mm.max(initial=0) > FARTHEST_MM:
        raise InputError(
            f"Edge point {gaps_mm.argmax() + 1} lies {gaps_mm.max():.0f} mm outside the outline; click on the edge of "
            "the gland or, if the outline is in the wrong place, draw a curve around the gland."
        )
    return np.asarray(points_mm[standing(points_mm, surface.centre_mm)])


def _held_by_curves(surface: _Surface, corrections: Corrections, points_mm: Array) -> tuple[Array, Array]:
    """Positions along the curves, and the window's voxels in their planes, except around the points in those planes."""
    window, fine = surface.window, surface.window.grid
    held = window.on_planes(corrections.curves)
    curves_mm = [spaced_evenly(curve, _ANCHOR_SPACING_MM) for curve in _curves_mm(surface, corrections)]
    anchors_mm = np.concatenate([np.empty((0, 3)), *curves_mm])
    voxels = np.clip(np.round(fine.index(points_mm + surface.coarse.start_mm)), 0, np.array(fine.shape) - 1)
    in_plane_mm = points_mm[held[tuple(voxels.astype(int).T)]]
    for point_mm, gap_mm in zip(in_plane_mm, values_at(surface.phi, surface.spacing_mm, in_plane_mm), strict=True):
        radius_mm = _OVERRULED_MM + abs(gap_mm)
        anchors_mm = anchors_mm[np.linalg.norm(anchors_mm - point_mm, axis=1) > radius_mm]
        held &= ~window.ball(point_mm + surface.coarse.start_mm, radius_mm + _ANCHOR_SPACING_MM)
    return anchors_mm, held


def _onto_marks(surface: _Surface, base: Start, corrections: Corrections) -> Array:
    """The level function in the window after the ends and the points."""
    window, spacing_mm = surface.window, surface.spacing_mm
    start = surface.phi if corrections.curves else surface.level(base)
    ends = surface.changed_ends if base.by_person or corrections.curves else surface.coarse_ends
    phi, level = (stretch_to_ends(function, spacing_mm[0], *ends) for function in (surface.phi, start))
    level = blunt_ends(level, spacing_mm[0], *ends)

    points_mm = _standing_points_mm(surface, phi, corrections)
    anchors_mm, held = _held_by_curves(surface, corrections, points_mm)
    if not len(points_mm):
        return surface.carried_back(start, level)
    moved = spread(level, phi, spacing_mm, points_mm, anchors_mm, earlier=len(corrections.ends))
    moved = surface.carried_back(start, reach_points(moved, phi, spacing_mm, points_mm, anchors_mm))
    shift_mm = surface.coarse.start_mm - window.grid.start_mm
    for end, coarse_end in zip(surface.ends, surface.coarse_ends, strict=True):
        if end is None or coarse_end is None:
            continue
        inside_mm = np.argwhere(largest_component(section_at(level, coarse_end) < 0)) * spacing_mm[1:]
        on_end = np.isclose(points_mm[:, 0] + shift_mm[0], end * window.grid.spacing_mm[0], atol=1e-3)
        in_slice_mm = (inside_mm + shift_mm[1:], (points_mm + shift_mm)[on_end, 1:])
        moved[end] = widened_to_points(moved[end], window.grid.spacing_mm[1:], *in_slice_mm)
    level = pin_points(moved, window.grid.spacing_mm, points_mm + shift_mm, anchors_mm + shift_mm)
    level[held] = np.where(surface.mask[held], -1, 1)
    return level
