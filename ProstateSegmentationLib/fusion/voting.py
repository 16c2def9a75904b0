"""The locally weighted vote."""

import numpy as np

from .._shared.arrays import Array, smooth

_NEIGHBOURHOOD_MM = 14.0
_POWER = 16
_SMOOTHING_MM = 1.4


def vote_weights(distances: Array, spacing_mm: Array) -> Array:
    """Each atlas's share of the vote at each voxel, from its squared descriptor distances (atlas, z, y, x)."""
    local = np.stack([smooth(distance, _NEIGHBOURHOOD_MM, spacing_mm) for distance in distances]) + 1e-6
    weights = (local.min(axis=0) / local) ** _POWER
    return np.asarray(weights / weights.sum(axis=0))


def vote_likelihood(labels: Array, weights: Array, spacing_mm: Array) -> Array:
    """The weighted mean of the atlases' labels (atlas, z, y, x), slightly smoothed."""
    return smooth(np.einsum("a...,a...", labels, weights) / (weights.sum(axis=0) + 1e-30), _SMOOTHING_MM, spacing_mm)
