"""Segmenting a scan."""

from collections.abc import Iterable, Mapping
from typing import Any

import SimpleITK as sitk

from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.library import Library
from ..corrections.corrections import Corrections
from ..corrections.reshape import check_corrections
from ..io.reading import Scan, read_scan
from ..parameters import Parameters
from ..result.case import Result
from .job import Job, automatic_result
from .refinement import middle_of_curves, with_corrections


def segment(
    scan: PathLike | sitk.Image | Scan,
    *,
    library: Library | PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    seed_curves: Any = None,
    edge_points: Any = None,
    apex_slice: int | None = None,
    base_slice: int | None = None,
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
    near_mm = middle_of_curves(corrections, job.upright)
    result = automatic_result(job, job.estimate(job.locate(near_mm)), marked=near_mm is not None)
    if corrections:
        result = with_corrections(result, corrections, stages)
    stages.end()
    return result
