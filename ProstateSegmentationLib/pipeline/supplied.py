"""Taking an outline from elsewhere as a result."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import SimpleITK as sitk

from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.library import Library
from ..errors import InputError
from ..imaging.masks import fit_zones
from ..imaging.upright import UprightScan
from ..imaging.window import Window
from ..io.companions import drawn_on
from ..io.labels import pirads_category, read_labels, read_regions
from ..io.reading import Scan, read_scan
from ..parameters import Parameters
from ..quality.assessment import reassess
from ..quality.header import header_flags
from ..quality.quality import Quality
from ..result.case import Result
from ..result.region import Region
from .job import Job, zones_within


def from_outline(
    scan: PathLike | sitk.Image | Scan,
    outline: PathLike | sitk.Image,
    *,
    labels: str | None = None,
    series: str | None = None,
    frame: int | None = None,
    estimate_zones: bool = False,
    library: Library | PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Take an outline from anywhere as a result, to be measured as it is, corrected, approved or exported.

    Parameters
    ----------
    scan, series, frame
        As for `segment`.
    outline
        A label image or file, a Slicer segmentation, a DICOM SEG or an RTSTRUCT. One on another grid is resampled to
        the scan's. Its further named segments become the result's ``regions``.
    labels
        What its values or segments mean, such as ``"pz=1,tz=2"``, if their names do not say.
    estimate_zones
        Whether to estimate the zones within an outline that has none. It takes as long as `segment`.
    library, parameters, progress
        As for `segment`. Only estimating the zones uses them.

    Returns
    -------
    A result whose review is "corrected". It has no estimated Dice, volume range or likelihood, and it names a library
    only if that estimated its zones.
    """
    settings, stages = Parameters.of(parameters), Stages(progress)
    stages.begin("Reading the scan", 0.0)
    source = read_scan(scan, series=series, frame=frame, drawn_on=drawn_on(outline))
    label, has_zones = read_labels(outline, source, labels)
    further = read_regions(outline, source, lesions=False, meaning=labels)
    regions = tuple(Region(structure, mask, pirads_category(mask)) for structure, mask in further)
    gland, zones, provenance = label != 0, label if has_zones else None, None
    if estimate_zones and not has_zones:
        job = Job.read(source, library, None, settings, stages)
        window = Window.around([gland], 0)
        centre_mm = job.upright.from_lps(window.to_lps(window.grid.centre_mm))
        zones, provenance = zones_within(gland, job.estimate(job.locate(centre_mm)), job.upright), job.provenance
        if zones is None:
            raise InputError("This library knows no zones; use one that does, such as the built-in library.")
    upright = UprightScan(source.image)
    flags = (*header_flags(upright.voxels, upright.grid), *source.flags)
    quality = Quality(None, bool(flags), flags, slice_axis=upright.slice_axis)
    zones = fit_zones(gland, zones)
    result = Result(source, gland, zones, quality, {}, settings, provenance, stages.timings_s, True, regions)
    result = replace(result, quality=reassess(quality, source, gland, zones, result.history))
    stages.end()
    return result
