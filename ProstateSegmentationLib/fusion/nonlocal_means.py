"""Coupé's non-local means: the patch-based baseline of the paper's Table 1."""

import numpy as np

from .._shared.arrays import Array
from ..features.signature import patches

_REACH = (1, 2, 2)


def intensity_patches(image: Array) -> Array:
    """The 3 x 5 x 5 intensities around each voxel, (z, y, x, 75)."""
    return patches(image, _REACH).reshape(*image.shape, -1)


def nonlocal_weights(targets: Array, signatures: Array) -> Array:
    """exp(-d / h) for the squared distance d of each candidate, h being the voxel's least d.

    Parameters
    ----------
    targets
        (n, d).
    signatures
        (n, atlases, k, d).

    Returns
    -------
    (n, atlases, k).
    """
    distances = np.stack([((atlas - targets[:, None]) ** 2).sum(-1) for atlas in signatures.swapaxes(0, 1)], 1)
    return np.asarray(np.exp(-distances / (distances.min((1, 2), keepdims=True) + 1e-6)))
