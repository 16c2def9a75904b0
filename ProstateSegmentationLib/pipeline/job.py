"""Running the stages on one scan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box, largest_component
from .._shared.files import PathLike
from .._shared.progress import Stages
from ..atlas.library import Library, load_library
from ..imaging.grid import coverage, resample
from ..imaging.pieces import without_specks, zones_without_specks
from ..imaging.upright import UprightScan
from ..io.reading import Scan
from ..learning.derived import with_models
from ..parameters import Parameters
from ..quality.assessment import assess, shows_no_gland
from ..result.case import LibraryChoice, Result
from ..stages.evidence import evidence
from ..stages.likelihood import Estimate, estimate
from ..stages.locate import Location, NoGlandError, find_gland
from ..stages.surface import gland_surface


@dataclass(frozen=True, eq=False)
class Job:
    """A scan, and what it is to be segmented with."""

    scan: Scan
    upright: UprightScan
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
        given = load_library(library)
        chosen = given.only(atlases) if atlases is not None else given
        provenance = {"name": chosen.name, "atlases": len(chosen.atlases), "fingerprint": chosen.fingerprint}
        known = replace(chosen, models=with_models(given).models)
        ids = None if atlases is None else tuple(atlas.id for atlas in chosen.atlases)
        choice = LibraryChoice(str(given.path) if given.path else None, ids, given)
        return cls(scan, UprightScan(scan.image), known, provenance, parameters, stages, choice)

    def locate(self, near_mm: Array | None) -> Location:
        self.stages.begin("Finding the gland", 0.1)
        return find_gland(self.upright.voxels, self.upright.grid, self.library, near_mm)

    def estimate(self, location: Location, outline: Array | None = None) -> Estimate:
        voxels, grid = self.upright.voxels, self.upright.grid
        return estimate(voxels, grid, location, self.library, self.parameters, self.stages, outline)


def automatic_result(job: Job, known: Estimate, *, marked: bool) -> Result:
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
    zones = zones_within(mask, known, upright)
    likelihood = upright.to_image(resample(known.likelihood, known.grid, own).clip(0, 1), own)
    quality = assess(facts, mask, job.scan)

    provenance = known.contributions, job.parameters, job.provenance | known.provenance, job.stages.timings_s
    return Result(job.scan, mask, zones, likelihood, quality, *provenance, library_choice=job.choice)


def zones_within(gland: sitk.Image, known: Estimate, upright: UprightScan) -> sitk.Image | None:
    """The zones that an estimate gives within any outline."""
    inside = upright.from_image(gland) > 0
    if known.transition is None or not inside.any():
        return None
    box = bounding_box(inside, 0, upright.grid.spacing_mm)
    own = upright.grid.crop(box)
    zones = inside[box] * (1 + (resample(known.transition, known.grid, own) > 0.5)).astype(np.uint8)
    return upright.to_image(zones_without_specks(zones, own.spacing_mm), own)
