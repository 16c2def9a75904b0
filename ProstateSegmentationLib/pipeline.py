"""The public functions: `segment` a scan, and `refine` the result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from ._shared.arrays import Array, bounding_box, largest_component
from ._shared.files import PathLike
from ._shared.progress import Progress, Stages
from .atlas.library import Library, load_library
from .errors import InputError
from .imaging.grid import Grid, coverage, moments, resample
from .imaging.upright import UprightScan
from .io.labels import read_mask
from .io.reading import Scan, read_scan
from .learning.derived import with_models
from .parameters import Parameters
from .results.metrics import dice
from .results.quality import assess, shows_no_gland
from .results.result import Result
from .seeds.curves import read_curves
from .stages.evidence import evidence
from .stages.likelihood import Estimate, estimate
from .stages.locate import NoGlandError, find_gland
from .stages.surface import refine_surface

_SURFACE_MARGIN_MM = 12.0
#: If curves change the outline to a Dice below this, the atlases were misplaced and are registered again.
_FAR_OFF_DICE = 0.7


@dataclass(frozen=True, eq=False)
class _Work:
    """What a result keeps for `refine`."""

    scan: Scan
    upright: UprightScan
    library: Library
    #: The name, size and fingerprint of the library as it was given.
    provenance: dict[str, Any]
    parameters: Parameters
    estimate: Estimate


def _curves_on(upright: UprightScan, seed_curves: Any) -> list[Array]:
    curves = [upright.from_lps(curve) for curve in read_curves(seed_curves)]
    for number, curve in enumerate(curves, 1):
        index = upright.grid.index(curve)
        if ((index > -0.6) & (index < np.array(upright.grid.shape) - 0.4)).all(axis=1).mean() < 0.7:
            raise InputError(f"Seed curve {number} lies outside the scan; draw it on this scan, around the gland.")
    return curves


def _middle(curves: Sequence[Array]) -> Array | None:
    return np.mean([curve.mean(axis=0) for curve in curves], axis=0) if curves else None


def _surface(work: _Work, curves: Sequence[Array], start: Array | None) -> Array:
    """Signed distance to the gland's surface on the working grid. ``start`` lies on the scan's upright grid."""
    grid, likelihood = work.estimate.grid, work.estimate.likelihood
    start = None if start is None else resample(start, work.upright.grid, grid)
    near = (likelihood if start is None else start) > 0.5
    if start is not None and not near.any():
        raise InputError("The start mask is too small to be a prostate; paint more of the gland, or leave it out.")
    for curve in curves:
        near[tuple(np.clip(np.round(grid.index(curve)).astype(int), 0, np.array(grid.shape) - 1).T)] = True
    box = bounding_box(near, _SURFACE_MARGIN_MM, grid.spacing_mm)
    part = refine_surface(
        likelihood[box],
        grid.spacing_mm,
        work.library.models["priors"],
        work.parameters,
        [curve - grid.crop(box).start_mm for curve in curves],
        None if start is None else start[box],
        undersegments=work.estimate.by_appearance,
    )
    phi = np.full(grid.shape, _SURFACE_MARGIN_MM, np.float32)
    phi[box] = part
    return phi


def _result(work: _Work, phi: Array, stages: Stages, *, corrected: bool) -> Result:
    stages.begin("Checking the result", 0.95)
    upright, known = work.upright, work.estimate
    around = known.grid.crop(bounding_box((phi < 0) | (known.likelihood > 0.01), 4, known.grid.spacing_mm))
    own = upright.grid.crop(bounding_box(coverage(around, upright.grid), 0, upright.grid.spacing_mm))
    gland = largest_component(resample(phi, known.grid, own) < 0)
    zones = None
    if known.transition is not None:
        zones = upright.to_image(
            gland * (1 + (resample(known.transition, known.grid, own) > 0.5)).astype(np.uint8), own
        )
    facts = evidence(known, phi, upright)
    if not corrected and shows_no_gland(facts):
        raise NoGlandError
    mask = upright.to_image(gland.astype(np.uint8), own)
    likelihood = upright.to_image(resample(known.likelihood, known.grid, own).clip(0, 1), own)
    quality = assess(facts, mask, work.scan)
    stages.end()
    provenance = known.contributions, work.parameters, work.provenance, stages.timings_s
    return Result(work.scan, mask, zones, likelihood, quality, *provenance, corrected, work)


def _holds(grid: Grid, points_mm: Array) -> bool:
    """Whether points lie well within the working window, which stops early only where the scan does."""
    return bool((np.abs(points_mm - grid.centre_mm) < (np.array(grid.shape) / 2 + 2) * grid.spacing_mm).all())


def _correct(work: _Work, curves: Sequence[Array], start: Array | None, stages: Stages) -> Result:
    upright = work.upright
    marked = [*curves] if start is None else [*curves, upright.grid.position_mm(np.argwhere(start))]
    near_mm = _middle(marked)
    elsewhere = np.linalg.norm(near_mm - work.estimate.location.centre_mm) > 45 or not _holds(
        work.estimate.grid, np.vstack(marked)
    )
    if elsewhere:
        location = find_gland(upright.voxels, upright.grid, work.library, near_mm)
        work = replace(
            work, estimate=estimate(upright.voxels, upright.grid, location, work.library, work.parameters, stages)
        )
    stages.begin("Applying the corrections", 0.8)
    phi = _surface(work, curves, start)
    if start is None and dice(phi < 0, work.estimate.likelihood > 0.5) < _FAR_OFF_DICE:
        location = replace(work.estimate.location, centre_mm=moments(phi < 0, work.estimate.grid)[0])
        guide = np.clip(0.5 - phi / 6, 0, 1)
        work = replace(
            work,
            estimate=estimate(upright.voxels, upright.grid, location, work.library, work.parameters, stages, guide),
        )
        stages.begin("Applying the corrections", 0.9)
        phi = _surface(work, curves, None)
    return _result(work, phi, stages, corrected=True)


def segment(
    scan: PathLike | sitk.Image | Scan,
    *,
    library: Library | PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    seed_curves: Any = None,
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
    seed_curves
        Closed curves on the gland's edge: a ``.mrk.json`` file, an (n, 3) array of control points
        in LPS millimetres, or a list of either.
    progress
        Called with each stage's name and the share done. An exception raised in it cancels the work.
    atlases
        Ids of the atlases to choose from. The default is all of them.
    series, frame
        Which DICOM series, or which volume of a 4D file, to read.

    Raises
    ------
    InputError
        If the input cannot be used. Its text gives the cause and the remedy.
    """
    settings, stages = Parameters.of(parameters), Stages(progress)
    stages.begin("Reading the scan", 0.0)
    given = load_library(library)
    chosen = given.only(atlases) if atlases is not None else given
    provenance = {"name": chosen.name, "atlases": len(chosen.atlases), "fingerprint": chosen.fingerprint}
    known = replace(chosen, models=with_models(given).models)
    source = read_scan(scan, series=series, frame=frame)
    upright = UprightScan(source.image)
    curves = _curves_on(upright, seed_curves)
    stages.begin("Finding the gland", 0.1)
    location = find_gland(upright.voxels, upright.grid, known, _middle(curves))
    work = _Work(
        source,
        upright,
        known,
        provenance,
        settings,
        estimate(upright.voxels, upright.grid, location, known, settings, stages),
    )
    if curves:
        return _correct(work, curves, None, stages)
    stages.begin("Refining the surface", 0.85)
    return _result(work, _surface(work, [], None), stages, corrected=False)


def refine(
    result: Result, seed_curves: Any, *, start: PathLike | sitk.Image | None = None, progress: Progress | None = None
) -> Result:
    """Correct a result with seed curves, reusing its registrations. The result given is not changed.

    ``start`` is a mask to begin from, such as the gland as a user edited it. Without one, earlier
    corrections are kept where the new curves do not reach.
    """
    work, stages = result.work, Stages(progress)
    stages.begin("Reading the curves", 0.0)
    curves = _curves_on(work.upright, seed_curves)
    if start is None and result.corrected:
        start = result.gland
    mask = None if start is None else work.upright.from_image(read_mask(start, work.scan.image))
    if mask is not None and not mask.any():
        raise InputError("The start mask is empty on this scan; paint the gland, or leave the mask out.")
    if not curves and mask is None:
        raise InputError("There is nothing to refine with; draw a closed curve around the gland.")
    if curves and not result.corrected and np.array_equal(mask, work.upright.from_image(result.gland)):  # type: ignore[arg-type]
        mask = None
    return _correct(work, curves, mask, stages)
