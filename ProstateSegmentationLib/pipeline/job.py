"""Running the stages on one scan."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box
from .._shared.files import PathLike
from .._shared.progress import Stages
from .._shared.threads import side_by_side
from ..atlas.copies import find_copies
from ..atlas.library import Library, load_library
from ..corrections.history import History
from ..corrections.outline import LevelSetRun, Outline, Start
from ..errors import Flag, InputError
from ..imaging.grid import Grid, coverage, resample
from ..imaging.pieces import zones_without_specks
from ..imaging.upright import UprightScan
from ..imaging.window import Window
from ..io.reading import Scan
from ..learning.derived import models_without, with_models
from ..levelset.evolution import Evolution
from ..parameters import Parameters
from ..quality.assessment import assess, shows_no_gland
from ..quality.evidence import StageOutputs, evidence
from ..result.case import LibraryChoice, Result
from ..stages.likelihood import Estimate, estimate
from ..stages.locate import Location, NoGlandError, find_gland
from ..stages.register import Registration, register
from ..stages.surface import gland_mask, gland_surface

#: Thumbnails of different patients seldom correlate better than this, and those of one scan do.
_COPY_LIKENESS = 0.5


@dataclass(frozen=True, eq=False)
class Job:
    """A scan, and what it is to be segmented with."""

    scan: Scan
    #: With the chosen atlases, and all its models.
    library: Library
    #: The name, size and fingerprint of the library as it was given.
    provenance: dict[str, Any]
    parameters: Parameters
    stages: Stages
    choice: LibraryChoice

    @classmethod
    def read(
        cls, scan: Scan, library: Library | PathLike | None, atlases: Any, parameters: Parameters, stages: Stages
    ) -> "Job":
        """A job with the library, and the ids of the atlases to choose from, as `segment` takes them."""
        given = load_library(library)
        chosen = given.only(atlases) if atlases is not None else given
        provenance = {"name": chosen.name, "atlases": len(chosen.atlases), "fingerprint": chosen.fingerprint}
        complete = replace(chosen, models=with_models(given).models)
        ids = None if atlases is None else tuple(atlas.id for atlas in chosen.atlases)
        choice = LibraryChoice(str(given.path) if given.path else None, ids, given)
        return cls(scan, complete, provenance, parameters, stages, choice)

    @classmethod
    def of(cls, result: Result, parameters: Parameters, stages: Stages) -> "Job":
        """A job with the scan, the library and the atlases of a result."""
        return cls.read(result.scan, *library_of(result), parameters, stages)

    @cached_property
    def upright(self) -> UprightScan:
        return UprightScan(self.scan.image)

    def locate(self, near_mm: Array | None) -> Location:
        """Find the gland. If the library holds this very scan, it is found again without that atlas."""
        self.stages.begin("Finding the gland", 0.1)
        voxels, grid = self.upright.voxels, self.upright.grid
        location = find_gland(voxels, grid, self.library, near_mm)
        # Only the appearance model places the centre well enough for thumbnails to rule a copy out.
        least_likeness = _COPY_LIKENESS if location.prediction else -1
        own = tuple(atlas.id for atlas in find_copies(self.library, voxels, grid, location.centre_mm, least_likeness))
        if len(own) == len(self.library.atlases):
            raise InputError(
                f"The only atlas to choose from, {own[0]}, is this very scan, and a scan is never segmented with its "
                "own atlas; choose other atlases, or measure the outline that you have."
            )
        if own:
            location = replace(find_gland(voxels, grid, self.library.without(own), near_mm), own_atlases=own)
        return location

    def library_without(self, own_atlases: Sequence[str]) -> Library:
        """The library without the scan's own atlases, and all that was learned from them."""
        if not own_atlases:
            return self.library
        models = models_without(load_library(self.choice.loaded), tuple(own_atlases))
        return replace(self.library.without(own_atlases), models=models)

    def register(self, location: Location, outline: Array | None = None) -> Registration:
        self.stages.begin("Registering atlases", 0.3)
        library = self.library_without(location.own_atlases)
        return register(self.upright.voxels, self.upright.grid, location, library, self.parameters, outline)

    def fuse(self, registration: Registration) -> Estimate:
        self.stages.begin("Fusing labels", 0.65)
        library = self.library_without(registration.location.own_atlases)
        return estimate(registration, library.models["projection"], self.parameters)

    def estimate(self, location: Location, outline: Array | None = None) -> Estimate:
        """Register and fuse. A user's ``outline``, as a likelihood on the location's grid, overrules the network."""
        return self.fuse(self.register(location, outline))

    def warnings(self, location: Location) -> tuple[Flag, ...]:
        """The warning ``in_library``, if the library holds the scan."""
        if not location.own_atlases:
            return ()
        message = (
            f"The library holds this scan, or a repeat of it, as {' and '.join(location.own_atlases)}, which was left "
            "out. To use that outline, measure it, or give it as the prior of a later scan."
        )
        return (Flag("in_library", message),)


def library_of(result: Result) -> tuple[Library, tuple[str, ...] | None]:
    """The library and atlases that made a result. The built-in one stands in for a file that has gone since."""
    if choice := result.library_choice:
        with suppress(InputError):
            library = load_library(choice.loaded or choice.path)
            library.known(choice.atlases or ())
            return library, choice.atlases
    return load_library(), None


def _stage_outputs(known: Estimate) -> StageOutputs:
    registration = known.registration
    location, warped = registration.location, registration.warped
    if location.prediction:
        second_opinions = list(location.prediction.views[..., 0])
    elif registration.guide is not None:
        second_opinions = [registration.guide]
    else:
        second_opinions = [warped.spread(warped.vote, known.grid)]
    return StageOutputs(
        grid=known.grid,
        likelihood=known.likelihood,
        second_opinions=second_opinions,
        box=warped.box,
        target=warped.target,
        atlas_images=warped.images,
        atlas_glands=warped.glands,
        vote=warped.vote,
        centre_mm=location.centre_mm,
        match=location.match,
        by_appearance=location.prediction is not None,
        drawn_by_appearance=known.by_appearance,
        unrecognised=location.unrecognised,
        header_flags=location.flags,
    )


def automatic_result(job: Job, known: Estimate, *, marked: bool) -> Result:
    """The outline that an estimate gives. It is refused if it shows no gland, unless a person has ``marked`` one."""
    upright, location = job.upright, known.registration.location
    job.stages.begin("Refining the surface", 0.85)
    surface = gland_surface(known, job.library_without(location.own_atlases).models["priors"], job.parameters)

    job.stages.begin("Checking the result", 0.95)
    facts, start = side_by_side(
        lambda: evidence(_stage_outputs(known), surface.phi, upright), lambda: _on_scan(job, known, surface)
    )
    if not marked and shows_no_gland(facts):
        raise NoGlandError
    gland, zones = start.outline.images()
    return Result(
        job.scan,
        gland,
        zones,
        assess(facts, gland, job.scan),
        known.contributions,
        job.parameters,
        job.provenance | known.provenance | {"left_out": list(location.own_atlases)},
        job.stages.timings_s,
        warnings=job.warnings(location),
        history=History.starting(start),
        library_choice=job.choice,
    )


def _on_scan(job: Job, known: Estimate, surface: Evolution) -> Start:
    """The outline and the likelihood on the scan's own voxels. Only the box around the gland is ever resampled."""
    upright, phi = job.upright, surface.phi
    around = known.grid.crop(bounding_box((phi < 0) | (known.likelihood > 0.01), 4, known.grid.spacing_mm))
    own = upright.grid.crop(bounding_box(coverage(around, upright.grid), 0, upright.grid.spacing_mm))
    window, inside = Window(job.scan.image, upright.box_of(own)), gland_mask(phi, known.grid, own)
    labels = _zone_labels(inside, own, known)
    return Start(
        Outline(window.compressed(inside), None if labels is None else window.compressed(labels)),
        likelihood=window.compressed((255 * resample(known.likelihood, known.grid, own).clip(0, 1)).round()),
        level_set=LevelSetRun(surface.iterations) if job.parameters.level_set else None,
    )


def zones_within(gland: sitk.Image, known: Estimate, upright: UprightScan) -> sitk.Image | None:
    """The zones that an estimate gives within any outline."""
    labels = _zone_labels(upright.from_image(gland) > 0, upright.grid, known)
    return None if labels is None else upright.to_image(labels, upright.grid)


def _zone_labels(inside: Array, own: Grid, known: Estimate) -> Array | None:
    """The labels 1 and 2 within a mask on a box of the scan's ``own`` voxels. None if it is empty, or has no zones."""
    if known.transition is None or not inside.any():
        return None
    box, labels = bounding_box(inside, 0, own.spacing_mm), np.zeros(inside.shape, np.uint8)
    is_transition = resample(known.transition, known.grid, own.crop(box)) > 0.5
    labels[box] = zones_without_specks(inside[box] * (is_transition + np.uint8(1)), own.spacing_mm)
    return labels
