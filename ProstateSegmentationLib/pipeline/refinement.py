"""Correcting a result, and segmenting again where curves show that it is misplaced."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, smooth
from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..corrections.corrections import Corrections
from ..corrections.outline import Outline, Start
from ..corrections.reshape import check_corrections, reshape
from ..errors import InputError
from ..imaging.geometry import volume_ml
from ..imaging.grid import moments, resample
from ..imaging.upright import UprightScan
from ..imaging.window import Window
from ..io.labels.outline import read_outline
from ..measurement.metrics import dice
from ..result.case import Result
from ..result.editing import reconcile, with_outline, with_step
from ..stages.locate import NoGlandError
from .job import Job, automatic_result

#: If curves change the outline to a Dice below this, the atlases were misplaced and are registered again.
_FAR_OFF_DICE = 0.7
#: If their middle is this far from the gland that was found, the gland is sought again.
_ELSEWHERE_MM = 45.0


def refine(
    result: Result,
    seed_curves: Any = None,
    *,
    edge_points: Any = None,
    apex_slice: int | None = None,
    base_slice: int | None = None,
    start: PathLike | sitk.Image | None = None,
    remove: Corrections | None = None,
    progress: Progress | None = None,
) -> Result:
    """Correct a result. Its earlier corrections stay, except where a new one contradicts them.

    Parameters
    ----------
    result
        Any result. It is not changed.
    seed_curves
        Closed curves on the gland's edge: a ``.mrk.json`` file, an (n, 3) array of control points in LPS mm, or a
        list of either.
    edge_points
        Single points on the edge: a ``.mrk.json`` point list, or an (n, 3) array in LPS mm.
    apex_slice, base_slice
        The lowest and the highest slice of the gland, counted from 0 along ``result.quality.slice_axis``.
    start
        The gland as a person edited it, as a file or an image. The other corrections are applied after these edits.
    remove
        Earlier points, curves or ends to drop in the same step. To drag a point, remove it and give the new one.
    progress
        As for `segment`.

    Returns
    -------
    A copy whose review is "corrected".

    Raises
    ------
    InputError
        If there is no correction, or one lies outside the scan, far from the gland, or beyond an end.
    """
    stages = Stages(progress)
    stages.begin("Reading the corrections", 0.0)
    newer = Corrections(seed_curves, edge_points, apex_slice, base_slice)
    check_corrections(newer, result.scan.image)
    if start is None and not newer and not remove:
        raise InputError(
            "There is nothing to refine with; give an edge point, an end slice, a curve or an edited mask."
        )
    result = reconcile(result)
    if start is not None:
        gland = read_outline(start, result.scan)[0]
        if not volume_ml(gland):
            raise InputError("The start mask is empty on this scan; paint the gland, or leave the mask out.")
        result = reconcile(replace(with_outline(result, gland, result.zones), corrected=True))
    if newer or remove:
        earlier = result.corrections.without(remove or Corrections()).without(newer)
        result = with_corrections(result, earlier.then(newer, result.gland), stages, has_new_curves=bool(newer.curves))
    stages.end()
    return replace(result, timings_s=stages.timings_s)


def with_corrections(
    result: Result, corrections: Corrections, stages: Stages, *, has_new_curves: bool = True
) -> Result:
    """Add a step with all of ``corrections``. If curves show that the outline is misplaced, segment again first."""
    start, curves = result.history.start, Corrections(corrections.curves)
    may_segment = has_new_curves and bool(curves) and result.library_choice is not None and not start.by_person
    is_elsewhere = may_segment and _is_elsewhere(result.scan.image, start, curves)
    if not is_elsewhere:
        corrected = with_step(result, start, corrections)
        if not (may_segment and _is_far_off(result.scan.image, start, corrected.history.outline)):
            return corrected
    # Where the atlases find nothing, the curves shape the outline alone.
    with suppress(NoGlandError):
        if again := _segmented_at_curves(result, curves, stages, is_elsewhere):
            start = again.history.start
            result = replace(result, contributions=again.contributions)
    stages.begin("Applying the corrections", 0.97)
    return with_step(result, start, corrections)


def _segmented_at_curves(result: Result, curves: Corrections, stages: Stages, is_elsewhere: bool) -> Result | None:
    """A new automatic result, or None if it was not the curves that took the outline far away."""
    scan, start = result.scan.image, result.history.start
    job = Job.of(result, result.parameters, stages)
    upright = job.upright
    location, again = job.locate(middle_of_curves(curves, upright)), None
    if is_elsewhere:
        again = automatic_result(job, job.estimate(location), marked=True)
        start = again.history.start
    outline = reshape(scan, start, curves)
    if _is_far_off(scan, start, outline):
        drawn, grid = upright.from_image(outline.gland.image()) > 0, location.target.grid
        guide = smooth(resample(drawn, upright.grid, grid), 2.0, grid.spacing_mm)
        location = replace(location, centre_mm=moments(drawn, upright.grid)[0])
        again = automatic_result(job, job.estimate(location, guide), marked=True)
    return again


def _is_elsewhere(scan: sitk.Image, start: Start, curves: Corrections) -> bool:
    window = Window.around([start.outline.gland], 0, on=scan)
    middle_lps = np.mean([curve.mean(axis=0) for curve in curves.curves], axis=0)
    return bool(np.linalg.norm(window.from_lps(middle_lps) - window.grid.centre_mm) > _ELSEWHERE_MM)


def _is_far_off(scan: sitk.Image, start: Start, outline: Outline) -> bool:
    """Whether a corrected outline has little in common with its start."""
    window = Window.around([outline.gland, start.outline.gland], 0, on=scan)
    return dice(window.read(outline.gland) > 0, window.read(start.outline.gland) > 0) < _FAR_OFF_DICE


def middle_of_curves(corrections: Corrections, upright: UprightScan) -> Array | None:
    """Where curves put the gland, on the upright grid."""
    centres = [curve.mean(axis=0) for curve in corrections.curves]
    return upright.from_lps(np.mean(centres, axis=0)) if centres else None
