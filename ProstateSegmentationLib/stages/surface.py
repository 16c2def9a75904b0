"""The last automatic stage: from the fused likelihood to one smooth surface."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._shared.arrays import Array, bounding_box
from ..imaging.pieces import one_piece
from ..levelset.evolution import checked_distance, evolve
from ..levelset.priors import Priors, log_odds
from ..parameters import Parameters
from .likelihood import Estimate

#: Far less than the general tool's, since fusion has smoothed the likelihood already.
_CURVATURE_WEIGHT = 0.03
_LARGEST_OFFSET_MM = 0.3
_MARGIN_MM = 12.0
#: The likelihood at the edge, where the appearance model is part of it: that model under-segments.
_LOWERED_EDGE = 0.47


def fit_priors(likelihoods: Sequence[Array], glands: Sequence[Array], spacings_mm: Sequence[Array]) -> dict[str, Array]:
    """The level set's priors, as plain arrays, from out-of-fold likelihoods and their true masks."""
    images = [log_odds(likelihood) for likelihood in likelihoods]
    return Priors.learn(images, glands, spacings_mm, Parameters().level_set_gamma, centred=True).as_arrays()


def gland_surface(estimate: Estimate, model: Mapping[str, Array], parameters: Parameters) -> Array:
    """`refine_surface` on the part of an estimate's grid that holds the gland, padded out to the whole grid."""
    spacing_mm, likelihood = estimate.grid.spacing_mm, estimate.likelihood
    box = bounding_box(likelihood > 0.5, _MARGIN_MM, spacing_mm)
    phi = np.full(likelihood.shape, _MARGIN_MM, np.float32)
    phi[box] = refine_surface(likelihood[box], spacing_mm, model, parameters, undersegments=estimate.by_appearance)
    return phi


def refine_surface(
    likelihood: Array,
    spacing_mm: Array,
    model: Mapping[str, Array],
    parameters: Parameters,
    *,
    undersegments: bool = False,
) -> Array:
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
    (z, y, x): the gland's signed distance in mm, negative inside, in one piece.
    """
    spacing_mm = np.asarray(spacing_mm, float)
    level = one_piece((_LOWERED_EDGE if undersegments else 0.5) - np.asarray(likelihood, np.float32))
    if not parameters.level_set:
        return checked_distance(level, spacing_mm)
    moved = evolve(
        log_odds(likelihood),
        level,
        spacing_mm,
        Priors.from_arrays(model).with_gamma(parameters.level_set_gamma),
        curvature_weight=_CURVATURE_WEIGHT,
        step=parameters.level_set_step,
        iterations=parameters.level_set_iterations,
    )
    phi = checked_distance(one_piece(moved.phi), spacing_mm)
    # Smoothing shrinks a convex body, so the surface is offset to the volume that it had.
    return one_piece(phi - np.clip(np.quantile(phi, np.mean(level < 0)), -_LARGEST_OFFSET_MM, _LARGEST_OFFSET_MM))
