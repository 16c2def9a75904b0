"""Label fusion for each method: the stages of the label propagation paper, and its baselines."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .arrays import Array, smooth
from .features import projections
from .features.projections import learn
from .fusion import laprls
from .fusion.group_sparse import sparse_weights
from .fusion.klein import selected_vote
from .fusion.nonlocal_means import intensity_patches, nonlocal_weights
from .fusion.propagation import find_candidates, propagate, window_offsets
from .parameters import Parameters

__all__ = ["Aligned", "fuse", "learn"]


@dataclass(frozen=True, eq=False)
class Aligned:
    """A box around the gland on the working grid, with the atlases warped onto it. Values are 0..1."""

    image: Array
    valid: Array
    spacing_mm: Array
    atlas_images: Array
    atlas_glands: Array
    #: The best likelihood so far.
    prior: Array


def fuse(
    aligned: Aligned,
    parameters: Parameters,
    model: dict[str, Array],
    progress: Callable[[float], None] | None = None,
) -> Array:
    """The gland's likelihood, 0..1, by ``parameters.method``. ``model`` comes from `learn`."""
    a, p = aligned, parameters
    blurred = smooth(a.prior, 2.0, a.spacing_mm)
    band = (np.abs(blurred - 0.5) < 0.47) & a.valid
    voxels = np.argwhere(band[:, ::2, ::2]) * (1, 2, 2)
    if p.method == "vote" or not len(voxels):
        return a.prior
    if p.method == "klein":
        return selected_vote(a.image, a.atlas_images, a.atlas_glands, (blurred > 0.03) & a.valid)
    offsets = window_offsets(p.window, a.spacing_mm)
    if p.method == "nonlocal":
        found = find_candidates(intensity_patches, a.image, a.atlas_images, voxels, offsets, np.zeros(len(offsets)), 4)
        return propagate(found, nonlocal_weights(found.targets, found.signatures), a.atlas_glands, 2, a.prior)
    describe = projections.describer(model, "principal" if p.method == "cl" else p.projection, a.image.shape)
    penalties = ((offsets * a.spacing_mm) ** 2).sum(1)
    found = find_candidates(describe, a.image, a.atlas_images, voxels, offsets, penalties, 3)
    inside = found.labels(a.atlas_glands) > 0.5
    weights = sparse_weights(found.targets, found.signatures, inside, p.lambda_, p.group_weight, 30)
    coarse = propagate(found, weights, a.atlas_glands, 2, a.prior)
    if p.method in ("cl", "sda-cl"):
        return coarse
    if p.method == "auto":
        coarse = 0.7 * a.prior + 0.3 * coarse
    features = np.hstack([describe(a.image)[band] / 2, np.argwhere(band) * a.spacing_mm]).astype(np.float32)
    chosen = np.random.default_rng(0).permutation(len(features))[:1200]
    values = coarse[band][chosen]
    alpha = laprls.fit(
        features[chosen], np.sign(values - 0.5) / 2, laprls.confident(values), p.gamma_a, p.gamma_i, p.tau
    )
    fine = coarse.copy()
    fine[band] = np.clip(0.5 + laprls.predict(features, features[chosen], alpha, p.tau), 0, 1)
    return 0.8 * coarse + 0.2 * fine if p.method == "auto" else fine
