"""The pipeline's last stage: from the fused likelihood, and any seed curves, to one smooth surface."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, largest_component
from ..errors import InputError
from ..levelset.evolution import VanishedError, checked_distance, evolve
from ..levelset.priors import Priors, log_odds
from ..parameters import Parameters
from ..seeds.constraints import Constraints
from ..seeds.correction import correct, interpolate_curves

#: Far less than the general tool's, since fusion has smoothed the likelihood already.
_CURVATURE_WEIGHT = 0.03
_LARGEST_OFFSET_MM = 0.3
#: Curves this far from a surface (root mean square) replace it rather than correct it.
_LOST_MM = 12.0
#: A start mask is corrected in full this near to a curve's plane, and not at all this far from it.
_START_FADE_MM = (5.0, 15.0)
#: Where curves moved the surface by this much, they overrule the likelihood.
_OVERRULED_MM = 1.0
_EDGE_WIDTH_MM = 1.5
_EXPECTED_SHARE, _EXPECTED_REACH_MM = 0.3, 6.0


def fit_priors(likelihoods: Sequence[Array], glands: Sequence[Array], spacings_mm: Sequence[Array]) -> dict[str, Array]:
    """The level set's priors, as plain arrays, from out-of-fold likelihoods and their true masks."""
    images = [log_odds(likelihood) for likelihood in likelihoods]
    return Priors.learn(images, glands, spacings_mm, Parameters().level_set_gamma, centred=True).as_arrays()


def refine_surface(
    likelihood: Array,
    spacing_mm: Array,
    model: Mapping[str, Array],
    parameters: Parameters,
    curves: Sequence[Array] = (),
    start: Array | None = None,
    *,
    undersegments: bool = False,
) -> Array:
    """The gland's signed distance in mm, negative inside, in one piece.

    ``curves`` are dense closed (n, 3) polylines in mm, (z, y, x), from the first voxel. ``start``
    is a mask (0 to 1) that the user edited: only the curves change it, never the likelihood.
    If the likelihood ``undersegments``, as the appearance model's does, the surface may
    grow part of the way to the volume that the likelihood expects.
    """
    spacing_mm = np.asarray(spacing_mm, float)
    evolving = parameters.level_set and start is None
    priors = Priors.from_arrays(model).with_gamma(parameters.level_set_gamma) if evolving else None

    def settled(image: Array, level: Array, constrain: Callable[[Array], Array] | None = None) -> Array:
        if priors is None:
            return checked_distance(level, spacing_mm)
        step, iterations = parameters.level_set_step, parameters.level_set_iterations
        moved = evolve(
            image,
            level,
            spacing_mm,
            priors,
            curvature_weight=_CURVATURE_WEIGHT,
            constrain=constrain,
            step=step,
            iterations=iterations,
        )
        phi = checked_distance(_one_piece(moved.phi), spacing_mm)
        # Smoothing shrinks a convex body, so the surface is offset to the volume that it had.
        volume = np.mean(level < 0)
        if undersegments and constrain is None:
            volume += _EXPECTED_SHARE * (np.mean(likelihood * (phi < _EXPECTED_REACH_MM)) - volume)
        return np.asarray(phi - np.clip(np.quantile(phi, volume), -_LARGEST_OFFSET_MM, _LARGEST_OFFSET_MM))

    image = log_odds(likelihood)
    level = _one_piece(0.5 - np.asarray(likelihood if start is None else start, np.float32))
    if not len(curves):
        return _one_piece(settled(image, level))

    constraints = Constraints(curves, likelihood.shape, spacing_mm)
    try:
        before = settled(image, level)
    except VanishedError:
        before = np.full(level.shape, 2 * _LOST_MM, np.float32)
    phi = _corrected(before, constraints, edited=start is not None)
    overruled = 1 - np.exp(-np.minimum(((phi - before) / _OVERRULED_MM) ** 2, 20))
    image += overruled * (log_odds(np.clip(0.5 - phi / (2 * _EDGE_WIDTH_MM), 0, 1)) - image)
    return _one_piece(constraints.enforce(settled(image, phi, constraints.enforce)))


def _corrected(phi: Array, constraints: Constraints, *, edited: bool) -> Array:
    """The surface moved onto the curves, or else one through the curves alone, unless that would lose edits."""
    if np.sqrt(np.mean(constraints.values(phi)[constraints.on_curve] ** 2)) < _LOST_MM:
        share = np.interp(constraints.off_plane_mm, _START_FADE_MM, (1, 0)).astype(np.float32) if edited else 1
        moved = _one_piece(constraints.enforce(phi + share * (correct(phi, constraints) - phi)))
        if constraints.touched_by(moved < 0):
            return moved
    if edited:
        raise InputError("A seed curve lies far from the edited mask; move or delete it, or refine without the edits.")
    alone = _one_piece(interpolate_curves(constraints))
    if not constraints.touched_by(alone < 0):
        raise InputError("The seed curves do not outline one gland; delete the curve that lies apart from the others.")
    return alone


def _one_piece(level: Array) -> Array:
    """Drop all but the largest piece, and fill its cavities."""
    gland = ndimage.binary_fill_holes(largest_component(level < 0))
    return np.where(gland == (level < 0), level, np.where(gland, -1, 1) * np.abs(level).max()).astype(np.float32)
