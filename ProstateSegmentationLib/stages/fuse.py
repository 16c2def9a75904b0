"""The first paper's two levels of label fusion, and its patch-based baseline, in a band around the gland's edge."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._shared.arrays import Array, Box, bounding_box, smooth
from ..features import projections
from ..fusion import laprls
from ..fusion.group_sparse import sparse_weights
from ..fusion.klein import selected_vote
from ..fusion.nonlocal_means import intensity_patches, nonlocal_weights
from ..fusion.propagation import find_candidates, propagate, window_offsets
from ..parameters import Parameters

# The band is where the prior, blurred by this much, is further than _CERTAIN from 0 and 1.
_BAND_MM = 1.5
_CERTAIN = 0.05
# Weights are found at about this many voxels at most, and each carries the labels within _RADIUS voxels.
_MOST_SOLVED = 2500
_RADIUS = 4
_PENALTY_PER_MM2 = 0.006
_DOUBTFUL_TRUST = 0.7


@dataclass(frozen=True, eq=False)
class Aligned:
    """A box around the gland on the working grid, with the atlases warped onto it. Values are 0..1."""

    image: Array
    spacing_mm: Array
    atlas_images: Array
    atlas_glands: Array
    #: The best likelihood so far.
    prior: Array
    #: The first voxel's index on the scan's whole working grid. Samples are drawn by that index,
    #: so that the result does not change when the box grows by a voxel.
    corner: Array = field(default_factory=lambda: np.zeros(3, int))

    def crop(self, box: Box) -> "Aligned":
        corner = self.corner + [part.start or 0 for part in box]
        images, glands = self.atlas_images[:, *box], self.atlas_glands[:, *box]
        return Aligned(self.image[box], self.spacing_mm, images, glands, self.prior[box], corner)


class Fusion:
    """Decides anew the voxels near the prior's edge. Likelihoods, in and out, cover `box`.

    Parameters
    ----------
    aligned
        The scan, the warped atlases and the prior.
    parameters
        The method and its settings.
    projection
        The library's model of that name.
    """

    def __init__(self, aligned: Aligned, parameters: Parameters, projection: Mapping[str, Array]) -> None:
        self._aligned, self._parameters, self._projection = aligned, parameters, projection
        self._blurred = smooth(aligned.prior, _BAND_MM, aligned.spacing_mm)
        self._band = np.abs(self._blurred - 0.5) < 0.5 - _CERTAIN
        self._lattice = _lattice(self._band, aligned.corner)
        self.has_edge = bool(self._lattice.any())
        #: Each atlas's share of the coarse level's weights, once that level has found any.
        self.shares: Array | None = None

    @cached_property
    def box(self) -> Box:
        """The part of ``aligned`` that holds the band and its search windows."""
        spacing_mm = self._aligned.spacing_mm
        return bounding_box(self._band, (self._parameters.window // 2 + 1) * spacing_mm[-1], spacing_mm)

    @cached_property
    def _describe(self) -> Callable[[Array], Array]:
        name = "principal" if self._parameters.method == "cl" else self._parameters.projection
        return projections.describer(self._projection, name, self._band[self.box].shape)

    @cached_property
    def _signatures(self) -> Array:
        return self._describe(self._aligned.image[self.box])

    def coarse_level(self) -> Array:
        """Section 2.2: the atlases' labels, weighted by a sparse reconstruction of the signatures; or a baseline."""
        whole, parameters = self._aligned, self._parameters
        if parameters.method == "klein":
            compared = self._blurred > _CERTAIN
            return selected_vote(whole.image, whole.atlas_images, whole.atlas_glands, compared)[self.box]
        near, voxels = whole.crop(self.box), np.argwhere(self._lattice[self.box])
        offsets = window_offsets(parameters.window, near.spacing_mm)
        describe: Callable[[Array], Array]
        if parameters.method == "nonlocal":
            describe, own, penalties = intensity_patches, intensity_patches(near.image), np.zeros(len(offsets))
        else:
            describe, own = self._describe, self._signatures
            penalties = _PENALTY_PER_MM2 * ((offsets * near.spacing_mm) ** 2).sum(1)
        per_atlas = parameters.window // 2 + 1
        candidates = find_candidates(describe, own, near.atlas_images, voxels, offsets, penalties, per_atlas)
        if parameters.method == "nonlocal":
            weights = nonlocal_weights(candidates.targets, candidates.signatures)
        else:
            inside = candidates.labels(near.atlas_glands) > 0.5
            settings = parameters.lambda_, parameters.group_weight, parameters.recipe.sparse_iterations
            weights = sparse_weights(candidates.targets, candidates.signatures, inside, *settings)
        totals = weights.sum(axis=2)[weights.any(axis=(1, 2))]
        if len(totals):
            self.shares = (totals / totals.sum(axis=1, keepdims=True)).mean(axis=0)
        return propagate(candidates, weights, near.atlas_glands, _RADIUS, near.prior)

    def fine_level(self, likelihood: Array) -> Array:
        """Section 2.3: the band's likelihood by a classifier trained on the confident part of ``likelihood``."""
        near, band, parameters = self._aligned.crop(self.box), self._band[self.box], self._parameters
        voxels, labels = np.argwhere(band) + near.corner, likelihood[band]
        trust = laprls.confident(labels).astype(float)
        if parameters.recipe.hard_labels:
            # Rounding moves the edge to the middle of the doubtful voxels, whatever their likelihood says.
            labels = np.round(labels)
        else:
            trust = np.maximum(trust, _DOUBTFUL_TRUST)
        appearance, position = parameters.recipe.feature_scales
        positions_mm = (voxels - voxels.mean(0)) * near.spacing_mm
        features = np.hstack([appearance * self._signatures[band], position * positions_mm], dtype=np.float32)
        learned = laprls.classify(
            features, labels, trust, _even_order(voxels), parameters.gamma_a, parameters.gamma_i, parameters.tau
        )
        fine = likelihood.copy()
        if learned is not None:
            fine[band] = learned
        return fine


def _lattice(band: Array, corner: Array) -> Array:
    """The band's voxels in every second row and column; in every third or fourth, if the gland is large."""
    stride = int(np.clip(np.ceil(np.sqrt(band.sum() / _MOST_SOLVED)), 2, _RADIUS))
    rows, columns = ((corner[axis] + np.arange(band.shape[axis])) % stride == 0 for axis in (1, 2))
    return np.asarray(band & rows[:, None] & columns)


def _even_order(voxels: Array) -> Array:
    """An order of (n, 3) voxels in which any run is spread evenly, and which a few more voxels barely change.

    It follows a low-discrepancy sequence, whose steps are powers of the root of x⁴ = x + 1.
    """
    return np.argsort(voxels @ 1.2207440846 ** -np.arange(1.0, 4) % 1, kind="stable")
