"""Checking a library's labels and what they gain, by segmenting each atlas with the others."""

from dataclasses import dataclass

import numpy as np

from .._shared.arrays import dice
from .._shared.files import PathLike
from .._shared.progress import Progress, Stages
from ..atlas.atlas import Atlas
from ..atlas.library import Library, load_library
from ..errors import InputError
from ..imaging.grid import coverage, resample
from ..parameters import Parameters
from ..stages.likelihood import estimate
from ..stages.locate import NoGlandError, find_gland
from ..stages.register import register
from ..stages.surface import gland_surface
from .derived import with_models

_POOR_DICE = 0.75
_BELOW_MEDIAN = 0.1
_MOST_FOR_GAIN = 6


@dataclass(frozen=True)
class Check:
    """How well an atlas's label agrees with what the other atlases make of its image."""

    id: str
    dice: float
    suspect: bool


@dataclass(frozen=True)
class Gain:
    """Means over some of a library's single scans: with its templates alone, and with its other single scans too."""

    scans: int
    dice_before: float
    dice_after: float
    #: The signed error of the volume, in percent.
    bias_before: float
    bias_after: float

    def __str__(self) -> str:
        return (
            f"On {self.scans} of your scans, each left out in turn, your other scans take the mean Dice from "
            f"{self.dice_before:.3f} to {self.dice_after:.3f}, and the volume bias from {self.bias_before:+.0f}% to "
            f"{self.bias_after:+.0f}%. Outlines that were hardly corrected flatter the library that drew them."
        )


def _scores(atlas: Atlas, library: Library) -> tuple[float, float]:
    """The Dice, and the volume's error in percent, of the outline that a library draws in an atlas's image."""
    (image, labels, grid), parameters = atlas.unpack(), Parameters()
    try:
        registration = register(image, grid, find_gland(image, grid, library), library, parameters)
        known = estimate(registration, library.models["projection"], parameters)
    except NoGlandError:
        return 0.0, -100.0
    phi = gland_surface(known, library.models["priors"], parameters).phi
    gland, truth = (resample(phi, known.grid, grid) < 0) & coverage(known.grid, grid), labels[..., 0] > 0.5
    return float(dice(gland, truth)), float(100 * (gland.sum() / truth.sum() - 1))


def measure_gain(source: Library | PathLike, progress: Progress | None = None) -> Gain | None:
    """What a library's single scans gain on one another. The newest six are left out in turn, with their weight deltas.

    Parameters
    ----------
    source, progress
        As for `validate_library`.

    Returns
    -------
    None unless the library has templates and two single scans or more.
    """
    library, stages = load_library(source), Stages(progress)
    scans = [atlas for atlas in library.atlases if not atlas.is_template][-_MOST_FOR_GAIN:]
    templates = [atlas.id for atlas in library.atlases if atlas.is_template]
    if len(scans) < 2 or not templates:
        return None
    library, scores = with_models(library), []
    for number, atlas in enumerate(scans):
        stages.begin("Measuring the gain on your scans", number / len(scans))
        scores.append([_scores(atlas, library.only(templates)), _scores(atlas, library.without([atlas.id]))])
    stages.end()
    return Gain(len(scans), *np.mean(scores, axis=0).T.ravel().tolist())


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
        scores.append(_scores(atlas, library.without([atlas.id]))[0])
    stages.end()
    kinds = np.array([atlas.is_template for atlas in library.atlases])
    limits = [max(_POOR_DICE, np.median(np.array(scores)[kinds == kind]) - _BELOW_MEDIAN) for kind in kinds]
    return [
        Check(a.id, score, bool(score < limit)) for a, score, limit in zip(library.atlases, scores, limits, strict=True)
    ]
