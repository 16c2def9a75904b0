"""The last automatic stage: from the fused likelihood to one smooth surface."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._shared.arrays import Array, bounding_box, largest_component
from ..imaging.grid import Grid, resample
from ..imaging.pieces import one_piece, without_specks
from ..levelset.evolution import Evolution, checked_distance, evolution_steps, evolve
from ..levelset.priors import Priors, log_odds
from ..parameters import Parameters
from .likelihood import Estimate

#: Far less than the general tool's, since fusion has smoothed the likelihood already.
_CURVATURE_WEIGHT = 0.03
#: From a seed, the log odds count this many times, or the front settles before it has filled the gland's corners.
_SEED_CONTRAST = 3.0
_LARGEST_OFFSET_MM = 0.3
_MARGIN_MM = 12.0
#: The background around the gland is then one piece, and too large to be taken for a pinhole.
_SPECK_MARGIN_MM = 2.0
#: The likelihood at the edge, where the appearance model is part of it: that model under-segments.
_LOWERED_EDGE = 0.47


def fit_priors(likelihoods: Sequence[Array], glands: Sequence[Array], spacings_mm: Sequence[Array]) -> dict[str, Array]:
    """The level set's priors, as plain arrays, from out-of-fold likelihoods and their true masks."""
    images = [log_odds(likelihood) for likelihood in likelihoods]
    return Priors.learn(images, glands, spacings_mm, Parameters().level_set_gamma, centred=True).as_arrays()


def gland_surface(estimate: Estimate, model: Mapping[str, Array], parameters: Parameters) -> Evolution:
    """`refine_surface` on the part of an estimate's grid that holds the gland, padded out to the whole grid."""
    spacing_mm, likelihood = estimate.grid.spacing_mm, estimate.likelihood
    box = bounding_box(likelihood > 0.5, _MARGIN_MM, spacing_mm)
    surface = refine_surface(likelihood[box], spacing_mm, model, parameters, undersegments=estimate.by_appearance)
    phi = np.full(likelihood.shape, _MARGIN_MM, np.float32)
    phi[box] = surface.phi
    return replace(surface, phi=phi)


def gland_mask(phi: Array, grid: Grid, own: Grid) -> Array:
    """The inside of a surface on a box of the scan's ``own`` voxels, in one piece and without specks."""
    gland = resample(phi, grid, own) < 0
    if gland.any():
        box = bounding_box(gland, _SPECK_MARGIN_MM, own.spacing_mm)
        gland[box] = largest_component(without_specks(gland[box], own.spacing_mm))
    return gland


def edge_level(*, undersegments: bool) -> float:
    """The likelihood at the gland's edge."""
    return _LOWERED_EDGE if undersegments else 0.5


def _settings(model: Mapping[str, Array], parameters: Parameters) -> dict[str, Any]:
    return {
        "priors": Priors.from_arrays(model).with_gamma(parameters.level_set_gamma),
        "curvature_weight": _CURVATURE_WEIGHT,
        "step": parameters.level_set_step,
        "iterations": parameters.level_set_iterations,
    }


def grow_surface(
    likelihood: Array, start: Array, spacing_mm: Array, model: Mapping[str, Array], parameters: Parameters, edge: float
) -> Iterator[Evolution]:
    """The second paper's level set, from a seed to the edge of the gland, step by step.

    Parameters
    ----------
    likelihood, spacing_mm, model, parameters
        As for `refine_surface`.
    start
        (z, y, x), negative inside the seed.
    edge
        The `edge_level` of the likelihood.
    """
    intensity = _SEED_CONTRAST * (log_odds(likelihood) - log_odds(np.array(edge, np.float32)))
    for moved in evolution_steps(intensity, start, spacing_mm, **_settings(model, parameters)):
        yield _finished(moved, one_piece(edge - likelihood), spacing_mm) if moved.settled else moved


def refine_surface(
    likelihood: Array,
    spacing_mm: Array,
    model: Mapping[str, Array],
    parameters: Parameters,
    *,
    undersegments: bool = False,
) -> Evolution:
    """Draw the surface at a level of the likelihood and, if the parameters ask for it, settle the level set there.

    Parameters
    ----------
    likelihood, spacing_mm
        (z, y, x), 0 to 1, and its voxel size.
    model
        What `fit_priors` returned.
    parameters
        The level set's switch and settings.
    undersegments
        Whether the likelihood's 0.5 level is too small, as the appearance model's is. A lower level is then taken.

    Returns
    -------
    The gland's signed distance in mm, negative inside, in one piece. Without the level set it took no iterations.
    """
    spacing_mm = np.asarray(spacing_mm, float)
    level = one_piece(edge_level(undersegments=undersegments) - np.asarray(likelihood, np.float32))
    if not parameters.level_set:
        return Evolution(checked_distance(level, spacing_mm), 0, settled=True)
    return _finished(evolve(log_odds(likelihood), level, spacing_mm, **_settings(model, parameters)), level, spacing_mm)


def _finished(settled: Evolution, level: Array, spacing_mm: Array) -> Evolution:
    """In one piece, and offset towards the volume inside ``level``, since smoothing shrinks a convex body."""
    phi = checked_distance(one_piece(settled.phi), spacing_mm)
    offset_mm = np.clip(np.quantile(phi, np.mean(level < 0)), -_LARGEST_OFFSET_MM, _LARGEST_OFFSET_MM)
    return replace(settled, phi=one_piece(phi - offset_mm))
