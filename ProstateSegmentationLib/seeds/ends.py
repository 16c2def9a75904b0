"""Ending the gland on given slices. The first axis runs from the apex to the base."""

import numpy as np

from .._shared.arrays import Array, apply_matrices, interpolation_matrix

#: The slice at an end holds at least this much gland.
_LEAST_END_MM2 = 40.0


def stretch_to_ends(phi: Array, apex: float | None, base: float | None) -> Array:
    """Stretch the end thirds of a surface, where it falls short of the ends, which are fractional indices."""
    used = np.flatnonzero((phi < 0).any(axis=(1, 2)))
    first, last = float(used[0]), float(used[-1])
    inner = [first + (last - first) / 3, last - (last - first) / 3]
    low, high = first if apex is None else min(apex, first), last if base is None else max(base, last)
    wanted = np.arange(len(phi))
    source = wanted + np.interp(wanted, [low, *inner, high], [first - low, 0, 0, last - high])
    return apply_matrices(phi, [interpolation_matrix(source, len(phi))])


def end_on(phi: Array, spacing_mm: Array, apex: int | None, base: int | None) -> Array:
    """The mask ``phi < 0``, empty beyond the slices ``apex`` and ``base`` and not empty on them."""
    mask = phi < 0
    mask[: apex or 0] = False
    mask[len(mask) if base is None else base + 1 :] = False
    least = min(int(_LEAST_END_MM2 / spacing_mm[1:].prod()) + 1, phi[0].size - 1)
    for end in (apex, base):
        if end is not None and mask[end].sum() < least:
            mask[end] = phi[end] <= np.partition(phi[end].ravel(), least)[least]
    return mask
