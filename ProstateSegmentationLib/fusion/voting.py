"""The locally weighted vote."""

import numpy as np

from .._shared.arrays import Array, smooth

_NEIGHBOURHOOD_MM = 14.0
_POWER = 16
_SMOOTHING_MM = 1.4


def vote_weights(distances: Array, spacing_mm: Array) -> Array:
    """Each atlas's share of the vote at each voxel.

    Parameters
    ----------
    distances
        (atlases, z, y, x): squared descriptor distances to the scan.
    spacing_mm
        The voxel size along (z, y, x).

    Returns
    -------
    (atlases, z, y, x), summing to 1 over the atlases.
    """
    local = np.stack([smooth(distance, _NEIGHBOURHOOD_MM, spacing_mm) for distance in distances]) + 1e-6
    weights = (local.min(axis=0) / local) ** _POWER
    return np.asarray(weights / weights.sum(axis=0))


def vote_likelihood(labels: Array, weights: Array, spacing_mm: Array) -> Array:
    """The weighted mean of the atlases' labels, slightly smoothed.

    Parameters
    ----------
    labels, weights
        (atlases, z, y, x), 0 to 1.
    spacing_mm
        The voxel size along (z, y, x).

    Returns
    -------
    (z, y, x), 0 to 1.
    """
    return smooth(np.einsum("a...,a...", labels, weights) / (weights.sum(axis=0) + 1e-30), _SMOOTHING_MM, spacing_mm)
