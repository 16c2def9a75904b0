"""The public functions: `segment` a scan or start `from_outline`, and `refine` the result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from ._shared.arrays import Array, bounding_box, largest_component, smooth
from ._shared.files import PathLike
from ._shared.progress import Progress, Stages
from .atlas.library import Library, load_library
from .corrections.corrections import Corrections as Corrections
from .corrections.reshape import check_corrections, is_another_outline, reshape
from .errors import InputError
from .imaging.geometry import volume_ml
from .imaging.grid import coverage, moments, resample
from .imaging.pieces import without_specks, zones_without_specks
from .imaging.upright import UprightScan
from .imaging.window import Window
from .io.companions import drawn_on
from .io.labels import pirads_category, read_labels, read_regions
from .io.labels.outline import read_outline
from .io.reading import Scan, read_scan
from .learning.derived import with_models
from .measurement.metrics import dice
from .parameters import Parameters
from .quality.assessment import assess, shows_no_gland
from .quality.header import header_flags
from .result.approval import with_outline
from .result.case import Quality, Region, Result
from .stages.evidence import evidence
from .stages.likelihood import Estimate, estimate
from .stages.locate import Location, NoGlandError, find_gland
from .stages.surface import gland_surface

#: If curves change the outline to a Dice below this, the atlases were misplaced and are registered again.
_FAR_OFF_DICE = 0.7
#: If their middle is this far from the gland that was found, the gland is sought again.
_ELSEWHERE_MM = 45.0


@dataclass(frozen=True, eq=False)
class _Job:
    """A scan, and what it is to be segmented with."""

    scan: Scan
    upright: UprightScan
    library: Library
    #: The name, size and fingerprint of the library as it was given.
    provenance: dict[str, Any]
    parameters: Parameters
    stages: Stages

    @classmethod
    def read(
        cls, scan: Scan, library: Library | PathLike | None, atlases: Any, parameters: Parameters, stages: Stages
    ) -> "_Job":
        given = load_library(library)
        chosen = given.only(atlases) if atlases is not None else given
        provenance = {"name": chosen.name, "atlases": len(chosen.atlases), "fingerprint": chosen.fingerprint}
        known = replace(chosen, models=with_models(given).models)
        return cls(scan, UprightScan(scan.image), known, provenance, parameters, stages)

    def locate(self, near_mm: Array | None) -> Location:
        self.stages.begin("Finding the gland", 0.1)
        return find_gland(self.upright.voxels, self.upright.grid, self.library, near_mm)

    def estimate(self, location: Location, outline: Array | None = None) -> Estimate:
        voxels, grid = self.upright.voxels, self.upright.grid
        return estimate(voxels, grid, location, self.library, self.parameters, self.stages, outline)


@dataclass(frozen=True, eq=False)
class _Work:
    """How a result came about, which `refine` builds on."""

    #: The result before any correction, all the corrections, and what they gave. None has any ``work`` itself.
    base: Result
    corrections: Corrections
    shown: Result
    #: None unless ``base`` was segmented in this process.
    job: _Job | None = None
    estimate: Estimate | None = None

    @classmethod
    def starting(cls, result: Result, job: _Job | None = None, known: Estimate | None = None) -> "_Work":
        return cls(_snapshot(result), Corrections(), _snapshot(result), job, known)


def _snapshot(result: Result) -> Result:
    """A copy that keeps its voxels if a program edits the result's images in place. They are shared until then."""
    zones = None if result.zones is None else sitk.Image(result.zones)
    return replace(result, gland=sitk.Image(result.gland), zones=zones, work=None)


def _automatic(job: _Job, known: Estimate, *, marked: bool) -> Result:
    """The outline that an estimate gives. It is refused if it shows no gland, unless a person has ``marked`` one."""
    upright = job.upright
    job.stages.begin("Refining the surface", 0.85)
    phi = gland_surface(known, job.library.models["priors"], job.parameters)

    job.stages.begin("Checking the result", 0.95)
    facts = evidence(known, phi, upright)
    if not marked and shows_no_gland(facts):
        raise NoGlandError
    around = known.grid.crop(bounding_box((phi < 0) | (known.likelihood > 0.01), 4, known.grid.spacing_mm))
    own = upright.grid.crop(bounding_box(coverage(around, upright.grid), 0, upright.grid.spacing_mm))
    gland = largest_component(without_specks(resample(phi, known.grid, own) < 0, own.spacing_mm))
    mask = upright.to_image(gland.astype(np.uint8), own)
    zones = _zones(mask, known, upright)
    likelihood = upright.to_image(resample(known.likelihood, known.grid, own).clip(0, 1), own)
    quality = assess(facts, mask, job.scan)

    provenance = known.contributions, job.parameters, job.provenance | known.provenance, job.stages.timings_s
    result = Result(job.scan, mask, zones, likelihood, quality, *provenance, segmented_ml=volume_ml(mask))
    return replace(result, work=_Work.starting(result, job, known))


def _zones(gland: sitk.Image, known: Estimate, upright: UprightScan) -> sitk.Image | None:
    """The zones that an estimate gives within any outline."""
    inside = upright.from_image(gland) > 0
    if known.transition is None or not inside.any():
        return None
    box = bounding_box(inside, 0, upright.grid.spacing_mm)
    own = upright.grid.crop(box)
    zones = inside[box] * (1 + (resample(known.transition, known.grid, own) > 0.5)).astype(np.uint8)
    return upright.to_image(zones_without_specks(zones, own.spacing_mm), own)


def _middle(corrections: Corrections, upright: UprightScan) -> Array | None:
    """Where curves put the gland, on the upright grid."""
    centres = [curve.mean(axis=0) for curve in corrections.curves]
    return upright.from_lps(np.mean(centres, axis=0)) if centres else None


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
    job = _Job.read(read_scan(scan, series=series, frame=frame), library, atlases, settings, stages)
    check_corrections(corrections, job.scan.image)
    near_mm = _middle(corrections, job.upright)
    result = _automatic(job, job.estimate(job.locate(near_mm)), marked=near_mm is not None)
    if corrections:
        result = _corrected(result, corrections, result.work, stages)
    stages.end()
    return result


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
        job = _Job.read(source, library, None, settings, stages)
        window = Window.around([gland], 0)
        centre_mm = job.upright.from_lps(window.to_lps(window.grid.centre_mm))
        zones, provenance = _zones(gland, job.estimate(job.locate(centre_mm)), job.upright), job.provenance
        if zones is None:
            raise InputError("This library knows no zones; use one that does, such as the built-in library.")
    upright = UprightScan(source.image)
    flags = (*header_flags(upright.voxels, upright.grid), *source.flags)
    quality = Quality(None, bool(flags), flags, slice_axis=upright.slice_axis)
    result = Result(source, gland, zones, None, quality, {}, settings, provenance, stages.timings_s, regions=regions)
    result = with_outline(result, gland, zones)
    stages.end()
    return replace(result, work=_Work.starting(result))


def apply_corrections(base: Result, corrections: Corrections) -> Result:
    """Correct an outline. To drag, delete or undo something, call again with the same ``base``.

    Nothing is segmented again, and only the result's scan, gland, zones and likelihood, if it has one, are used.

    Parameters
    ----------
    base
        Any result, before any of these corrections. It is not changed.
    corrections
        All of them. Brush edits overrule the rest, and a point in a curve's plane overrules the curve close by.

    Returns
    -------
    A corrected copy, or ``base`` itself if there are no corrections.

    Raises
    ------
    InputError
        If a correction lies outside the scan, far from the gland, or beyond an end.
    """
    if not corrections:
        return base
    result = with_outline(base, *reshape(base, corrections))
    work = replace(base.work or _Work.starting(base), base=_snapshot(base), corrections=corrections)
    return replace(result, work=replace(work, shown=_snapshot(result)))


def refine(
    result: Result,
    seed_curves: Any = None,
    *,
    edge_points: Any = None,
    apex_slice: int | None = None,
    base_slice: int | None = None,
    start: PathLike | sitk.Image | None = None,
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
    gland = result.gland if start is None else read_outline(start, result.scan)[0]
    if start is None and not newer:
        raise InputError(
            "There is nothing to refine with; give an edge point, an end slice, a curve or an edited mask."
        )
    if start is not None and not sitk.GetArrayViewFromImage(gland).any():
        raise InputError("The start mask is empty on this scan; paint the gland, or leave the mask out.")
    refined = _corrected(result, newer, _with_edits(result, gland), stages)
    stages.end()
    return replace(refined, timings_s=stages.timings_s)


def _with_edits(result: Result, gland: sitk.Image) -> _Work:
    """A result's history, with all that has been changed by hand since: in ``gland``, or in the result's own images."""
    work: _Work = result.work or _Work.starting(result)
    if replace(result, gland=gland, regions=()).digest == replace(work.shown, regions=()).digest:
        return work
    if is_another_outline(gland, work.shown.gland):
        return _Work.starting(with_outline(result, gland, result.zones))
    corrections = work.corrections.with_edits(work.shown, gland, result.zones)
    if work.corrections.move_surface:
        return replace(work, corrections=corrections, shown=replace(work.shown, gland=gland))
    # Where a curve overrules the edits, it then starts from them, and leaves them alone further away.
    return replace(_Work.starting(with_outline(result, gland, result.zones)), corrections=corrections)


def _corrected(result: Result, newer: Corrections, work: _Work, stages: Stages) -> Result:
    """``result`` with the outline that its history and the newer corrections give."""
    corrections = work.corrections.then(newer, work.shown.gland)
    if newer.curves and work.job and work.estimate:
        work = _segmented_at_curves(work, replace(work.job, stages=stages), work.estimate, corrections)
    stages.begin("Applying the corrections", 0.97)
    shown = apply_corrections(work.base, corrections)
    result = replace(result, likelihood=work.base.likelihood, contributions=work.base.contributions)
    work = replace(work, corrections=corrections, shown=_snapshot(shown))
    return replace(with_outline(result, shown.gland, shown.zones), work=work)


def _segmented_at_curves(work: _Work, job: _Job, known: Estimate, corrections: Corrections) -> _Work:
    """The history, with a new automatic outline if the curves show that the old one was in the wrong place."""
    upright, curves = job.upright, Corrections(corrections.curves)
    near_mm = _middle(curves, upright)
    try:
        if np.linalg.norm(near_mm - known.location.centre_mm) > _ELSEWHERE_MM:
            known = job.estimate(job.locate(near_mm))
            work = _automatic(job, known, marked=True).work
        drawn, automatic = (upright.from_image(mask) > 0 for mask in (reshape(work.base, curves)[0], work.base.gland))
        if dice(drawn, automatic) < _FAR_OFF_DICE:
            guide = smooth(resample(drawn, upright.grid, known.grid), 2.0, known.grid.spacing_mm)
            location = replace(known.location, centre_mm=moments(drawn, upright.grid)[0])
            work = _automatic(job, job.estimate(location, guide), marked=True).work
    except NoGlandError:
        pass  # The atlases find nothing there, so the curves shape the outline alone.
    return work
