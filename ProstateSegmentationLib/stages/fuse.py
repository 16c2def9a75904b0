"""Label fusion for each method: the stages of the label propagation paper, and its baselines."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from .._shared.arrays import Array, Box, bounding_box, smooth
from ..features import projections
from ..features.projections import learn
from ..fusion import laprls
from ..fusion.group_sparse import sparse_weights
from ..fusion.klein import selected_vote
from ..fusion.nonlocal_means import intensity_patches, nonlocal_weights
from ..fusion.propagation import find_candidates, propagate, window_offsets
from ..parameters import Parameters

__all__ = ["Aligned", "fuse", "learn"]

# The band is where the prior, blurred by this much, is further than _CERTAIN from 0 and 1.
_BAND_MM = 1.5
_CERTAIN = 0.05
# Weights are found at about this many voxels at most, and each carries the labels within _RADIUS voxels.
_MOST_SOLVED = 8000
_RADIUS = 4
_PENALTY_PER_MM2 = 0.006
# Stopping early spreads the weight over more atlases, which is more accurate than the exact minimum.
_ITERATIONS = {"default": 10, "paper": 100}
# The fine level's units for a signature and for a millimetre. At the published τ its kernel is 8 units wide.
_SCALES = {"default": (8.0, 0.2), "paper": (4.0, 0.6)}
_DOUBTFUL_TRUST = 0.7
# How far a blend follows each level.
_COARSE_SHARE = 0.55
_FINE_SHARE = 0.45
_BLEND_MM = 1.2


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
    #: The first voxel's index on the scan's whole working grid. Samples are drawn by that index,
    #: so that the result does not change when the box grows by a voxel.
    corner: Array = field(default_factory=lambda: np.zeros(3, int))

    def crop(self, box: Box) -> "Aligned":
        """A part of the box. Where nothing was scanned the atlases copy the image, so no match depends on it."""
        image, valid = self.image[box], self.valid[box]
        atlas_images = np.where(valid, self.atlas_images[:, *box], image)
        corner = self.corner + [part.start or 0 for part in box]
        return Aligned(image, valid, self.spacing_mm, atlas_images, self.atlas_glands[:, *box], self.prior[box], corner)


def fuse(aligned: Aligned, parameters: Parameters, model: dict[str, Array]) -> Array:
    """The gland's likelihood, 0..1, by ``parameters.method``. ``model`` comes from `learn`.

    Only the band around the prior's edge is decided anew.
    """
    method, prior, spacing_mm = parameters.method, aligned.prior, aligned.spacing_mm
    if method == "vote":
        return prior
    blurred = smooth(prior, _BAND_MM, spacing_mm)
    band = (np.abs(blurred - 0.5) < 0.5 - _CERTAIN) & aligned.valid
    lattice = _lattice(band, aligned.corner)
    if not lattice.any():
        return prior
    if method == "klein":
        region = (blurred > _CERTAIN) & aligned.valid
        return selected_vote(aligned.image, aligned.atlas_images, aligned.atlas_glands, region)

    box = bounding_box(band, (parameters.window // 2 + 1) * spacing_mm[-1], spacing_mm)
    near = aligned.crop(box)
    if method == "nonlocal":
        likelihood = _nonlocal(near, np.argwhere(lattice[box]), parameters)
    else:
        name = "principal" if method == "cl" else parameters.projection
        describe = projections.describer(model, name, near.image.shape)
        likelihood = _coarse_level(near, np.argwhere(lattice[box]), describe, parameters)
        if method == "auto":
            likelihood = _blend(near.prior, likelihood, _COARSE_SHARE, spacing_mm)
        if method in ("auto", "sda-cl-fl"):
            fine = _fine_level(near, likelihood, band[box], describe(near.image), parameters)
            as_published = parameters.preset == "paper" and method != "auto"
            likelihood = fine if as_published else _blend(likelihood, fine, _FINE_SHARE, spacing_mm)
    fused = prior.astype(np.float32)
    fused[box] = np.where(near.valid, np.clip(likelihood, 0, 1), near.prior)
    return fused


def _lattice(band: Array, corner: Array) -> Array:
    """The band's voxels in every second row and column; in every third or fourth, if the gland is large."""
    stride = int(np.clip(np.ceil(np.sqrt(band.sum() / _MOST_SOLVED)), 2, _RADIUS))
    rows, columns = ((corner[axis] + np.arange(band.shape[axis])) % stride == 0 for axis in (1, 2))
    return np.asarray(band & rows[:, None] & columns)


def _nonlocal(near: Aligned, voxels: Array, parameters: Parameters) -> Array:
    offsets = window_offsets(parameters.window, near.spacing_mm)
    found = find_candidates(
        intensity_patches, near.image, near.atlas_images, voxels, offsets, np.zeros(len(offsets)), _kept(parameters)
    )
    return propagate(found, nonlocal_weights(found.targets, found.signatures), near.atlas_glands, _RADIUS, near.prior)


def _coarse_level(near: Aligned, voxels: Array, describe: Callable[[Array], Array], parameters: Parameters) -> Array:
    """Section 2.2: the atlases' labels, weighted by a sparse reconstruction of the signatures at ``voxels``."""
    offsets = window_offsets(parameters.window, near.spacing_mm)
    penalties = _PENALTY_PER_MM2 * ((offsets * near.spacing_mm) ** 2).sum(1)
    found = find_candidates(describe, near.image, near.atlas_images, voxels, offsets, penalties, _kept(parameters))
    weights = sparse_weights(
        found.targets,
        found.signatures,
        found.labels(near.atlas_glands) > 0.5,
        parameters.lambda_,
        parameters.group_weight,
        _ITERATIONS[parameters.preset],
    )
    return propagate(found, weights, near.atlas_glands, _RADIUS, near.prior)


def _fine_level(near: Aligned, likelihood: Array, band: Array, signatures: Array, parameters: Parameters) -> Array:
    """Section 2.3: the band's likelihood by a classifier that is trained on its confident voxels."""
    voxels, values = np.argwhere(band) + near.corner, likelihood[band]
    trust = laprls.confident(values).astype(float)
    if parameters.preset == "paper":
        labels = np.round(values)
    else:
        # Rounded labels would move the edge to the middle of the doubtful voxels, whatever their likelihood says.
        labels, trust = values, np.maximum(trust, _DOUBTFUL_TRUST)
    appearance, position = _SCALES[parameters.preset]
    positions_mm = (voxels - voxels.mean(0)) * near.spacing_mm
    features = np.hstack([appearance * signatures[band], position * positions_mm], dtype=np.float32)
    learned = laprls.classify(
        features, labels, trust, _even_order(voxels), parameters.gamma_a, parameters.gamma_i, parameters.tau
    )
    fine = likelihood.copy()
    if learned is not None:
        fine[band] = learned
    return fine


def _even_order(voxels: Array) -> Array:
    """An order of (n, 3) voxels in which any run is spread evenly, and which a few more voxels barely change.

    It follows a low-discrepancy sequence, whose steps are powers of the root of x⁴ = x + 1.
    """
    return np.argsort(voxels @ 1.2207440846 ** -np.arange(1.0, 4) % 1, kind="stable")


def _blend(earlier: Array, later: Array, share: float, spacing_mm: Array) -> Array:
    """``earlier`` moved part of the way to ``later``. Smoothing the move alone leaves the shape's detail."""
    return earlier + share * smooth(later - earlier, _BLEND_MM, spacing_mm)


def _kept(parameters: Parameters) -> int:
    """How many candidates each atlas offers: more from a wider window."""
    return int(parameters.window // 2 + 1)
