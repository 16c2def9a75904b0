"""Taking an outline from elsewhere as a result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box, largest_component
from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.library import Library, load_library
from ..corrections.history import History
from ..corrections.outline import Outline
from ..errors import Flag, InputError
from ..imaging.geometry import Geometry
from ..imaging.grid import Grid, coverage, resample
from ..imaging.masks import fit_zones
from ..imaging.upright import UprightScan
from ..imaging.window import Window
from ..io.companions import drawn_on, series_under
from ..io.labels import labels_on
from ..io.labels.gaps import fill_gaps, named_slices
from ..io.labels.opening import open_label
from ..io.labels.regions import LabelRegion, further_regions
from ..io.labels.segments import Label
from ..io.reading import Scan, read_scan
from ..parameters import Parameters
from ..quality.assessment import reassess
from ..quality.outline import follows_an_edge
from ..quality.quality import Quality
from ..registration.series import NO_SHIFT, Shift, find_shift, in_words
from ..result.case import Result
from ..result.editing import reconcile
from ..result.region import Region
from ..stages.locate import NoGlandError, find_gland
from ..structures import PERIPHERAL, TRANSITION
from .job import Job, zones_within

#: The network's gland counts only where the surroundings correlate this well with a pelvis. Other anatomy reaches 0.17.
_LEAST_MATCH = 0.17
_UNCONFIRMED = Flag(
    "unconfirmed",
    "No prostate was found in this scan, so the outline could not be checked against it; "
    "check that they belong together.",
)


@dataclass(frozen=True)
class _Place:
    """Where an outline that was drawn on another series of the study belongs on the scan."""

    #: That series' grid.
    grid: Geometry | None = None
    shift_mm: Shift = NO_SHIFT
    warnings: tuple[Flag, ...] = ()

    def to_label(self, *_: object) -> sitk.Transform | None:
        return sitk.TranslationTransform(3, np.negative(self.shift_mm).tolist()) if any(self.shift_mm) else None

    def region(self, one: LabelRegion) -> Region:
        region = Region(one.structure, one.mask, one.category, one.comment, tracking_uid=one.tracking_uid)
        return replace(region, source_grid=self.grid, shift_mm=self.shift_mm)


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
        the scan's. Its further named segments become the result's ``regions``. Slices that it skips are
        interpolated, and one that was drawn on another series of the study is aligned as that series is.
    labels
        What its values or segments mean, such as ``"pz=1,tz=2"``, if their names do not say.
    estimate_zones
        Whether to estimate the zones within an outline that has none. It takes as long as `segment`.
    library, parameters, progress
        As for `segment`. Only estimating the zones uses them.

    Returns
    -------
    A result whose review is "corrected". It has no estimated Dice, volume range or likelihood, and it names a library
    only if that estimated its zones. It is doubtful if it does not fit the gland that the scan shows.
    """
    settings, stages = Parameters.of(parameters), Stages(progress)
    stages.begin("Reading the scan", 0.0)
    source = read_scan(scan, series=series, frame=frame, drawn_on=drawn_on(outline))
    label = open_label(outline, source)
    drawn, has_zones = labels_on(label, source.image, labels)
    place = _place(label, source, drawn)
    if any(place.shift_mm):
        drawn, has_zones = labels_on(label, source.image, labels, place.to_label)
    further = further_regions(label, source, labels, place.to_label)
    gland, axis, skipped = fill_gaps(drawn != 0)
    zones = drawn if has_zones else None

    stages.begin("Checking the outline", 0.05)
    quality = _scan_quality(source, gland)
    if skipped:
        zones = fit_zones(gland, zones)
        message = f"The outline skipped {named_slices(source, skipped, axis)}, so it was interpolated there; check it."
        quality = replace(quality, flags=(*quality.flags, Flag("filled_slices", message)))
    result = Result(
        source,
        gland,
        zones,
        quality=quality,
        contributions={},
        parameters=settings,
        library=None,
        timings_s=stages.timings_s,
        corrected=True,
        regions=tuple(map(place.region, further.regions)),
        warnings=(*place.warnings, *further.warnings),
    )
    result = replace(result, quality=reassess(quality, source, result.history))
    if estimate_zones:
        result = _with_estimated_zones(result, library, stages)
    stages.end()
    return result


def with_estimated_zones(
    result: Result,
    library: Library | PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Estimate the zones within an outline that has none. It takes as long as `segment`.

    Parameters
    ----------
    result
        From `from_outline`. One that has zones is returned as it is. The history of its corrections starts anew.
    library, parameters, progress
        As for `segment`. The default parameters are the result's.
    """
    stages = Stages(progress)
    settings = result.parameters if parameters is None else Parameters.of(parameters)
    result = _with_estimated_zones(replace(reconcile(result), parameters=settings), library, stages)
    stages.end()
    return result


def _with_estimated_zones(result: Result, library: Library | PathLike | None, stages: Stages) -> Result:
    if result.zones is not None:
        return result
    job = Job.read(result.scan, library, None, result.parameters, stages)
    location = job.locate(_centre_mm(result.gland, job.upright))
    zones = zones_within(result.gland, job.estimate(location), job.upright)
    if zones is None:
        raise InputError("This library knows no zones; use one that does, such as the built-in library.")
    warnings = (*result.warnings, *job.warnings(location))
    zones = fit_zones(result.gland, zones)
    return reconcile(replace(result, zones=zones, library=job.provenance, warnings=warnings, history=History()))


def _place(label: Label, scan: Scan, labels: sitk.Image) -> _Place:
    other = series_under(label.series, label.grid, scan)
    if other is None or other.dicom is None:
        return _Place()
    shift_mm = find_shift(scan.image, other.image, labels != 0)
    if shift_mm is None:
        outcome = "which could not be aligned to this one; check its place"
    else:
        outcome = f"and was moved {in_words(shift_mm)} to align it with this one"
    warning = Flag("other_series", f"The outline was drawn on series {other.dicom.series.number}, {outcome}.")
    return _Place(Geometry.of(other.image), shift_mm or NO_SHIFT, (warning,))


def _centre_mm(gland: sitk.Image, upright: UprightScan) -> Array:
    window = Window.around([gland], 0)
    return upright.from_lps(window.to_lps(window.grid.centre_mm))


def _scan_quality(scan: Scan, gland: sitk.Image) -> Quality:
    """The doubts about a scan, and the gland that the built-in network sees in it, wherever the outline lies."""
    upright, library = UprightScan(scan.image), load_library()
    try:
        location = find_gland(upright.voxels, upright.grid, library)
    except NoGlandError:
        location = find_gland(upright.voxels, upright.grid, library, _centre_mm(gland, upright))
    flags, shown = (*location.flags, *scan.flags), None
    if location.appearance is None or location.match < _LEAST_MATCH:
        if not (flags or follows_an_edge(gland, scan.image)):
            flags = (_UNCONFIRMED,)
    elif not location.flags:
        shown = _outline_of(location.appearance, location.target.grid, upright)
    return Quality(None, bool(flags), flags, slice_axis=upright.slice_axis, shown=shown)


def _outline_of(likelihoods: Array, grid: Grid, upright: UprightScan) -> Outline:
    """The gland and zones, on the scan's grid, of (z, y, x, 2) likelihoods of gland and transition zone on ``grid``."""
    body = largest_component(likelihoods[..., 0] > 0.5)
    around = grid.crop(bounding_box(body, 2.0, grid.spacing_mm))
    own = upright.grid.crop(bounding_box(coverage(around, upright.grid), 0, upright.grid.spacing_mm))
    whole = likelihoods[..., 0] * (body | (likelihoods[..., 0] <= 0.5))
    gland = (resample(whole, grid, own) > 0.5).view(np.uint8)
    is_transition = resample(likelihoods[..., 1] - likelihoods[..., 0] / 2, grid, own) > 0
    zones = gland * np.where(is_transition, np.uint8(TRANSITION.label), np.uint8(PERIPHERAL.label))
    return Outline.of(upright.to_image(gland, own), upright.to_image(zones, own))
