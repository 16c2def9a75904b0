"""Growing the second paper's level set from a seed curve, over a result's likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box, millilitres, smooth
from .._shared.progress import Stages
from ..corrections.outline import LevelSetRun, Outline, Start
from ..errors import InputError
from ..imaging.geometry import same_grid
from ..imaging.grid import Grid, coverage, grid_around, resample, working_spacing_mm
from ..imaging.pieces import zones_without_specks
from ..imaging.planes import Plane, polygon_distance, spaced_evenly
from ..imaging.window import Window
from ..io.markups import read_control_points, read_curves
from ..io.reading import Scan
from ..result.case import Result
from ..result.editing import reconcile, with_step
from ..stages.surface import edge_level, gland_mask, grow_surface
from .cropped import cropped_image
from .job import Job

_MARGIN_MM = 6.0
#: A seed is on the gland if the gland fills this share of its area.
_LEAST_OVERLAP = 0.1
#: How far the zones are blurred, to reach voxels that the new outline adds.
_ZONE_REACH_MM = 3.0


@dataclass(frozen=True, eq=False)
class LevelSetStep:
    """The level set after some iterations. The first step is the seed itself."""

    iteration: int
    #: Whether it has reached the edge, as the last step has.
    settled: bool
    #: The signed distance in mm, negative inside, and its grid, whose positions are those of a `Window` on the scan.
    phi: Array = field(repr=False)
    grid: Grid = field(repr=False)
    scan: Scan = field(repr=False)
    #: The control points of each seed curve, in LPS mm.
    seed: tuple[tuple[tuple[float, ...], ...], ...] = field(repr=False)

    @cached_property
    def _window(self) -> Window:
        near = self.grid.crop(bounding_box(self.phi < 0, 2.0, self.grid.spacing_mm))
        corners_mm = near.position_mm(np.array([np.zeros(3), np.array(near.shape) - 1]))
        return Window.around([], 0, corners_mm, on=self.scan.image)

    @property
    def volume_ml(self) -> float:
        """To about 1%."""
        return millilitres(np.count_nonzero(self.phi < 0), self.grid.spacing_mm)

    def image(self) -> sitk.Image:
        """The inside as a small mask around itself, of the scan's own voxels."""
        window = self._window
        own = window.grid
        inside = (resample(self.phi, self.grid, own) < 0).view(np.uint8)
        return cropped_image(inside, own.spacing_mm, window.to_lps(own.start_mm), window.whole.direction)

    def start_from(self, earlier: Start) -> Start:
        """This outline, with the likelihood and the zones of an earlier one."""
        window = self._window
        gland = gland_mask(self.phi, self.grid, window.grid)
        zones = None
        if earlier.outline.zones:
            labels = _extended_zones(window.read(earlier.outline.zones), window.grid, self.grid) * gland
            zones = window.compressed(zones_without_specks(labels, window.grid.spacing_mm))
        # Whoever stops the level set early has chosen the outline.
        run = LevelSetRun(self.iteration, self.seed)
        return replace(
            earlier, outline=Outline(window.compressed(gland), zones), by_person=not self.settled, level_set=run
        )


def level_set_steps(result: Result, seed: Any) -> Iterator[LevelSetStep]:
    """Grow a level set in 3D from a rough curve to the edge of the gland. Nothing is segmented again.

    Parameters
    ----------
    result
        From `segment`, with or without corrections. The level set moves over its likelihood, with its parameters.
    seed
        A closed curve in or around the gland, or several: a ``.mrk.json`` file, or (n, 3) control points in LPS mm.

    Returns
    -------
    Every fourth iteration, each worked out when it is asked for. Give any of them to `with_level_set`.

    Raises
    ------
    InputError
        At once, if the seed lies off the gland or the outline came from elsewhere.
    ContourError
        From the iterator, if the level set vanishes or does not settle.
    """
    return _steps(result, _segmented_start(result), seed)


def with_level_set(result: Result, step: LevelSetStep) -> Result:
    """Take the outline of a level set, as a step that `undo` takes back. Earlier corrections are applied to it.

    Parameters
    ----------
    result
        The one that `level_set_steps` was given, or a later state of it.
    step
        The settled one leaves the outline automatic. Any other is a person's choice, and so a correction.
    """
    if step.scan.digest != result.scan.digest or not same_grid(step.scan.image, result.scan.image):
        raise InputError("This level set was grown on another scan; grow it again on this one.")
    result = reconcile(result)
    return with_step(result, step.start_from(_segmented_start(result)), result.corrections)


def grown_start(result: Result, start: Start, seed: Any) -> Start:
    """What the level set makes of an automatic ``start``, once it has settled."""
    *_, last = _steps(result, start, seed)
    return last.start_from(start)


def read_seed(seed: Any, scan: sitk.Image) -> list[Array]:
    """The dense (m, 3) curves of a seed in LPS mm, or a refusal if one is not on the scan."""
    curves, window = read_curves(seed), Window(scan)
    if not curves:
        raise InputError("The level set has no seed; draw a closed curve in or around the gland.")
    if any(window.holds(window.from_lps(curve), slack_mm=1.0).mean() < 0.5 for curve in curves):
        raise InputError("The level-set seed lies outside the scan; draw it on this scan, in or around the gland.")
    return curves


def _segmented_start(result: Result) -> Start:
    """The present start or, if a person replaced that, the first."""
    for start in (result.history.start, result.history.starts[0]):
        if start.likelihood and not start.likelihood.is_empty:
            return start
    raise InputError("This outline came from elsewhere, so a level set has nothing to follow; segment the scan first.")


def _steps(result: Result, start: Start, seed: Any) -> Iterator[LevelSetStep]:
    scan, parameters = result.scan, result.parameters
    whole = Window(scan.image)
    curves_mm = [whole.from_lps(curve) for curve in read_seed(seed, scan.image)]
    window = Window.around([start.likelihood], _MARGIN_MM, np.concatenate(curves_mm), on=scan.image)
    own = window.grid
    grid = grid_around(own.centre_mm, own.spacing_mm * own.shape, working_spacing_mm(own), own)
    likelihood = resample(window.read(start.likelihood), own, grid) / np.float32(255)

    balls = [_ball(curve_mm, grid) for curve_mm in curves_mm]
    for _, disc in balls:
        if np.count_nonzero(likelihood[disc] > 0.5) < max(_LEAST_OVERLAP * np.count_nonzero(disc), 1):
            raise InputError(
                "The level-set seed lies off the gland; draw it in or closely around the gland. If the outline is in "
                "the wrong place, draw an exact curve on the gland's edge instead."
            )
    level = np.min([ball for ball, _ in balls], axis=0)

    library = result.library or {}
    priors = Job.of(result, parameters, Stages()).library_without(library.get("left_out", ())).models["priors"]
    edge = edge_level(undersegments=library.get("network_share", 0) > 0)
    points = tuple(tuple(map(tuple, curve.tolist())) for curve in read_control_points(seed))
    return (
        LevelSetStep(moved.iterations, moved.settled, moved.phi, grid, scan, points)
        for moved in grow_surface(likelihood, level, grid.spacing_mm, priors, parameters, edge)
    )


def _ball(curve_mm: Array, grid: Grid) -> tuple[Array, Array]:
    """A rounded body whose equator is a curve, negative inside; and which voxels lie within that equator."""
    plane = Plane.through(curve_mm)
    polygon = plane.coordinates(spaced_evenly(curve_mm, 2.0))[0]
    flat_mm, height_mm = plane.coordinates(grid.position_mm(np.indices(grid.shape).reshape(3, -1).T))
    # The plane may pass between two slices, and the body must still hold voxels.
    height_mm = np.maximum(np.abs(height_mm) - np.abs(plane.axes[2]) @ grid.spacing_mm / 2, 0)
    near = np.linalg.norm(np.column_stack([flat_mm, height_mm]), axis=1) < np.linalg.norm(polygon, axis=1).max() + 5
    distance_mm = np.full(len(flat_mm), 5.0)
    distance_mm[near] = polygon_distance(flat_mm[near], polygon)
    radius_mm = max(-distance_mm.min(), 0)
    level = np.hypot(radius_mm + distance_mm, height_mm) - radius_mm
    return level.reshape(grid.shape), ((height_mm == 0) & (distance_mm < 0)).reshape(grid.shape)


def _extended_zones(zones: Array, own: Grid, coarse: Grid) -> Array:
    """The labels 1 and 2 on a box of the scan, with every other voxel given to the zone that prevails nearby."""
    balance = resample((zones == 2).view(np.int8) - (zones == 1).view(np.int8), own, coarse) * coverage(own, coarse)
    is_transition = resample(smooth(balance, _ZONE_REACH_MM, coarse.spacing_mm), coarse, own) > 0
    return np.where(zones > 0, zones, is_transition + np.uint8(1))
