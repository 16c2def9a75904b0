"""Intensity normalisation: the same numbers for any scale, offset and smooth coil shading."""

import numpy as np

from .._shared.arrays import Array, smooth_within

_SHADING_MM = 12.0
_FLOOR = 0.02
_LEVELS = np.linspace(0, 1, 65)


def equalise(image: Array, valid: Array) -> Array:
    """Map intensities to their rank, 0 to 1, among the ``valid`` voxels. Others become 0.5."""
    values = image[valid]
    knots = np.quantile(values[:: max(values.size // 30_000, 1) | 1], _LEVELS)
    return np.where(valid, np.interp(image, knots, _LEVELS), 0.5).astype(np.float32)


def normalise(image: Array, valid: Array, spacing_mm: Array) -> Array:
    """Divide by the local mean brightness, then equalise the histogram.

    ``valid`` marks the voxels that were really scanned.
    """
    signal = np.maximum(image - image[valid].min(), 0)
    shading = smooth_within(signal, valid, _SHADING_MM, spacing_mm)
    floor = _FLOOR * shading[valid].mean() + np.finfo(np.float32).tiny
    return equalise(signal / (shading + floor), valid)
