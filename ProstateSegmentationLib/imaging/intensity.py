"""Intensity normalisation: the same numbers for any scale, offset and smooth coil shading."""

import numpy as np

from .._shared.arrays import Array, smooth_within

_SHADING_MM = 12.0
_FLOOR = 0.02
_LEVELS = np.linspace(0, 1, 65)


def equalise(image: Array, valid: Array | None = None) -> Array:
    """Map intensities to their rank, 0 to 1, among the ``valid`` voxels. Others become 0.5."""
    values = image.ravel() if valid is None else image[valid]
    knots = np.quantile(values[:: max(values.size // 30_000, 1) | 1], _LEVELS)
    ranks = np.interp(image, knots, _LEVELS).astype(np.float32)
    return ranks if valid is None else np.where(valid, ranks, np.float32(0.5))


def normalise(image: Array, spacing_mm: Array, valid: Array | None = None) -> Array:
    """Divide by the local mean brightness, then equalise the histogram.

    Parameters
    ----------
    image
        (z, y, x), at any scale and offset.
    spacing_mm
        The voxel size along (z, y, x).
    valid
        The voxels that were really scanned, if not all were. The others become 0.5.

    Returns
    -------
    Float32 values spread evenly from 0 to 1.
    """
    valid = np.ones(image.shape, bool) if valid is None else valid
    signal = np.maximum(image - image[valid].min(), 0)
    shading = smooth_within(signal, valid, _SHADING_MM, spacing_mm)
    floor = _FLOOR * shading[valid].mean() + np.finfo(np.float32).tiny
    return equalise(signal / (shading + floor), valid)
