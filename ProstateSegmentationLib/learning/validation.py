"""Checking a library's labels, by segmenting each atlas with the others."""

from dataclasses import dataclass

import numpy as np

from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.library import Library, load_library
from ..errors import InputError
from ..imaging.grid import coverage, resample
from ..parameters import Parameters
from ..results.metrics import dice
from ..stages.likelihood import estimate
from ..stages.locate import NoGlandError, find_gland
from .derived import with_models

_POOR_DICE = 0.75
_BELOW_MEDIAN = 0.1


@dataclass(frozen=True)
class Check:
    """How well an atlas's label agrees with what the other atlases make of its image."""

    id: str
    dice: float
    suspect: bool


def validate_library(source: Library | PathLike | None, progress: Progress | None = None) -> list[Check]:
    """Leave-one-out Dice of each atlas. A label is suspect if it scores poorly, or far below others of its kind.

    Parameters
    ----------
    source
        A library, its file, or None for the built-in one.
    progress
        Called with each stage's name and the share done. An exception raised in it cancels the work.

    Returns
    -------
    One check for each atlas, in the library's order.
    """
    library = with_models(load_library(source))
    if len(library.atlases) < 2:
        raise InputError("A library of one atlas cannot be checked against itself; add another first.")
    stages, scores = Stages(progress), []
    for number, atlas in enumerate(library.atlases):
        stages.begin("Segmenting each atlas with the others", number / len(library.atlases))
        image, labels, grid = atlas.unpack()
        others = library.only(other.id for other in library.atlases if other is not atlas)
        try:
            known = estimate(image, grid, find_gland(image, grid, others), others, Parameters(), Stages())
        except NoGlandError:
            scores.append(0.0)
            continue
        gland = (resample(known.likelihood, known.grid, grid) > 0.5) & coverage(known.grid, grid)
        scores.append(float(dice(gland, labels[..., 0] > 0.5)))
    stages.end()
    kinds = np.array([atlas.is_template for atlas in library.atlases])
    limits = [max(_POOR_DICE, np.median(np.array(scores)[kinds == kind]) - _BELOW_MEDIAN) for kind in kinds]
    return [
        Check(a.id, score, bool(score < limit)) for a, score, limit in zip(library.atlases, scores, limits, strict=True)
    ]
