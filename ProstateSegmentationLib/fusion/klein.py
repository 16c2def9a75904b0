"""Klein's selected vote: the registration-based baseline of the paper's Table 1."""

import numpy as np

from .._shared.arrays import Array

_BINS = 32
_SELECTED = 0.98


def normalised_mutual_information(first: Array, second: Array) -> float:
    """(H(A) + H(B)) / H(A, B) of paired intensities in 0..1: 1 if independent, 2 if equivalent."""
    a, b = (np.clip(values * _BINS, 0, _BINS - 1).astype(int) for values in (first, second))
    joint = _entropy(a * _BINS + b)
    return (_entropy(a) + _entropy(b)) / joint if joint > 0 else 1.0


def selected_vote(image: Array, atlas_images: Array, atlas_glands: Array, region: Array) -> Array:
    """The equal vote of the atlases whose similarity within ``region`` is at least 98% of the best.

    Parameters
    ----------
    image
        (z, y, x), 0 to 1.
    atlas_images, atlas_glands
        (atlases, z, y, x), 0 to 1, warped onto it.
    region
        The voxels in which the images are compared.

    Returns
    -------
    The gland's likelihood, (z, y, x).
    """
    similarity = np.array([normalised_mutual_information(image[region], atlas[region]) for atlas in atlas_images])
    return np.asarray(atlas_glands[similarity >= _SELECTED * similarity.max()].mean(0), np.float32)


def _entropy(bins: Array) -> float:
    shares = np.unique(bins, return_counts=True)[1] / len(bins)
    return float(-shares @ np.log(shares))
