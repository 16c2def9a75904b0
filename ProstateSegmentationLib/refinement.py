"""The pipeline's last stage: from the fused likelihood, and any seed curves, to one smooth surface."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from .arrays import Array, largest_component
from .levelset.constraints import Constraints
from .levelset.correction import correct, ellipsoid
from .levelset.evolution import checked_distance, evolve
from .levelset.priors import Priors
from .parameters import Parameters


def learn(likelihoods: Sequence[Array], glands: Sequence[Array], spacings_mm: Sequence[Array]) -> dict[str, Array]:
    """The level set's priors, as plain arrays, from out-of-fold likelihoods and their true masks."""
    return Priors.learn(likelihoods, glands, spacings_mm, Parameters().level_set_gamma).as_arrays()


def refine_surface(
    likelihood: Array,
    spacing_mm: Array,
    model: Mapping[str, Array],
    parameters: Parameters,
    curves: Sequence[Array] = (),
    start: Array | None = None,
) -> Array:
    """The gland's signed distance in mm, negative inside, in one piece."""
    spacing_mm = np.asarray(spacing_mm, float)
    level = _one_piece(0.5 - np.asarray(likelihood if start is None else start, np.float32))
    if start is None and parameters.level_set:
        priors = Priors.from_arrays(model).with_gamma(parameters.level_set_gamma)
        level = evolve(
            likelihood,
            level,
            spacing_mm,
            priors,
            step=parameters.level_set_step,
            iterations=parameters.level_set_iterations,
        ).phi
    phi = checked_distance(_one_piece(level), spacing_mm)
    if not len(curves):
        return phi
    constraints = Constraints(curves, likelihood.shape, spacing_mm)
    error = np.mean(constraints.values(phi)[constraints.on_curve] ** 2)
    share = error / (error + 8**2)
    phi = correct((1 - share) * phi + share * ellipsoid(constraints), constraints)
    return checked_distance(_one_piece(constraints.enforce(phi)), spacing_mm)


def _one_piece(level: Array) -> Array:
    """Drop all but the largest piece, and fill its cavities."""
    gland = ndimage.binary_fill_holes(largest_component(level < 0))
    return np.where(gland == (level < 0), level, np.where(gland, -1, 1) * np.abs(level).max())
