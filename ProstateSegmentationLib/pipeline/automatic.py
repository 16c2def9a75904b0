"""Segmenting a scan."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.library import Library
from ..corrections.corrections import Corrections
from ..corrections.reshape import check_corrections
from ..io.reading import Scan, read_scan
from ..parameters import Parameters
from ..result.case import Result
from ..stages.likelihood import Estimate
from ..stages.locate import NoGlandError
from .job import Job, automatic_result
from .level_set import level_set_steps, read_seed, with_level_set
from .refinement import middle_of_curves, with_corrections
from .stage_maps import StageMaps


def segment(
    scan: PathLike | sitk.Image | Scan,
    *,
    library: Library | PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    seed_curves: Any = None,
    edge_points: Any = None,
    apex_slice: int | None = None,
    base_slice: int | None = None,
    level_set_seed: Any = None,
    keep_stages: bool = False,
    prior: Result | None = None,
    same_patient: bool = False,
    progress: Progress | None = None,
    atlases: Iterable[str] | None = None,
    series: str | None = None,
    frame: int | None = None,
) -> Result:
    """Outline the prostate in a T2-weighted MR scan.

    Parameters
    ----------
    scan
        An image file, a DICOM folder or a SimpleITK image.
    library
        An atlas library or its file. The default is the built-in one.
    parameters
        `Parameters`, or a dictionary of those that differ from the defaults.
    seed_curves, edge_points, apex_slice, base_slice
        Corrections, as for `refine`. They are checked against the scan before the work. With curves, a scan is not
        refused for want of a prostate.
    level_set_seed
        A rough closed curve in or around the gland, in any form of ``seed_curves``. The level set grows from it to the
        edge, and gives the outline. A seed off the gland is refused. Where the search finds no gland, it looks at
        the seed, and the result is doubtful.
    keep_stages
        Whether the result's ``stages`` hold each stage's map and the registered atlases.
    prior
        The same patient's earlier result, best approved. Its outline is carried over wherever the two scans match,
        and the result says what changed. A prior of another patient is refused or not used.
    same_patient
        That the prior is of this person, whatever the identifiers and images say.
    progress
        Called with each stage's name and the share done. An exception raised in it cancels the work.
    atlases
        Ids of the atlases to choose from. The default is all of them.
    series, frame
        Which DICOM series, or which volume of a 4D file, to read.

    Returns
    -------
    The gland, its zones and their quality, on the scan's own grid.

    Raises
    ------
    InputError
        If the input cannot be used. Its text gives the cause and the remedy.
    """
    settings, stages = Parameters.of(parameters), Stages(progress)
    stages.begin("Reading the scan", 0.0)
    corrections = Corrections(seed_curves, edge_points, apex_slice, base_slice)
    job = Job.read(read_scan(scan, series=series, frame=frame), library, atlases, settings, stages)
    check_corrections(corrections, job.scan.image)
    seed_lps = None if level_set_seed is None else read_seed(level_set_seed, job.scan.image)
    if prior is not None:
        # Most commands have no prior, and need not wait for its imports.
        from ..comparison.prior import check_prior, with_prior_outline

        check_prior(job.scan, prior, same_patient)
    try:
        estimate, result = _automatic(job, middle_of_curves(corrections, job.upright))
    except NoGlandError:
        if seed_lps is None:
            raise
        estimate, result = _automatic(job, job.upright.from_lps(np.concatenate(seed_lps).mean(axis=0)))
    if prior is not None:
        stages.begin("Comparing with the prior", 0.95)
        result = with_prior_outline(result, prior, same_patient)
    if level_set_seed is not None:
        stages.begin("Growing the level set", 0.96)
        *_, settled = level_set_steps(result, level_set_seed)
        result = with_level_set(result, settled)
    if corrections:
        result = with_corrections(result, corrections, stages)
    stages.end()
    return replace(result, stages=StageMaps(job, estimate)) if keep_stages else result


def _automatic(job: Job, near_mm: Array | None) -> tuple[Estimate, Result]:
    """Run the stages, near the place where a person has marked the gland if there is one."""
    estimate = job.estimate(job.locate(near_mm))
    return estimate, automatic_result(job, estimate, marked=near_mm is not None)
