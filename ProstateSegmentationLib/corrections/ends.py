"""Ending the gland on given slices. The first axis runs from the apex to the base."""

import numpy as np

from .._shared.arrays import Array, apply_matrices, interpolation_matrix, largest_component
from ..imaging.pieces import SPECK_PIXELS

#: The share of an end's error that stretching leaves, or that squeezing takes, up to a length.
_UNSTRETCHED, _LARGEST_GIVE_MM = 0.3, 2.0
#: The usual areas of the apex and base slices, and the least, as shares of the widest slice.
_USUAL_ENDS, _LEAST_END = (0.22, 0.27), 0.08
_BLUNTING_MM = 3.0
#: A slice that had no gland up to an end gets this much.
_LEAST_END_MM2 = 40.0


def end_slices(mask: Array) -> tuple[int, int]:
    """The first and the last slice of a mask that is not empty."""
    used = np.flatnonzero(mask.any(axis=(1, 2)))
    return int(used[0]), int(used[-1])


def section_at(level: Array, index: float) -> Array:
    """The (y, x) slice of a level function at a fractional index."""
    return np.asarray(apply_matrices(level, [interpolation_matrix(np.array([index]), len(level))])[0])


def stretch_to_ends(level: Array, slice_mm: float, apex: float | None, base: float | None) -> Array:
    """Stretch or squeeze the halves of a level function towards the ends, which are fractional indices.

    An outline that ends too soon is stretched most of the way. One that goes on is squeezed a little, and mostly cut.
    """
    if apex is None and base is None:
        return level
    first, last = end_slices(level < 0)
    low, high = first if apex is None else apex, last if base is None else base

    def shift(missing: float) -> float:
        left = min(_UNSTRETCHED * abs(missing), _LARGEST_GIVE_MM / slice_mm)
        return missing - left if missing > 0 else -left

    wanted = np.arange(len(level))
    middle = (max(first, low) + min(last, high)) / 2
    source = wanted + np.interp(wanted, [low, middle, high], [shift(first - low), 0, -shift(high - last)])
    return apply_matrices(level, [interpolation_matrix(source, len(level))])


def blunt_ends(level: Array, slice_mm: float, apex: float | None, base: float | None) -> Array:
    """Widen a thin end of a level function, since people seldom outline a sliver. The ends are fractional indices."""
    widest = np.count_nonzero(level < 0, axis=(1, 2)).max()
    for end, usual in zip((apex, base), _USUAL_ENDS, strict=True):
        if end is not None:
            values = np.sort(section_at(level, end), axis=None)
            offset = max(values[int(usual * widest)] / 2, values[int(_LEAST_END * widest)], 0)
            distance = np.abs(np.arange(len(level), dtype=np.float32) - end) * slice_mm / _BLUNTING_MM
            nearness = np.where(distance < 3, np.exp(-0.5 * distance**2), 0).astype(np.float32)
            level = level - offset * nearness[:, None, None]
    return level


def cut_at_ends(mask: Array, apex: int | None, base: int | None) -> Array:
    """A copy of a mask that is empty beyond the slices ``apex`` and ``base``."""
    kept = slice(apex, None if base is None else base + 1)
    cut = np.zeros_like(mask)
    cut[kept] = mask[kept]
    return cut


def reach_ends(mask: Array, level: Array, spacing_mm: Array, apex: int | None, base: int | None) -> Array:
    """A mask, not empty, with gland on every slice up to the ends.

    Each slice that it lacks gets the part of the one before where the level function is lowest, so all hold together.
    """
    mask, (first, last) = mask.copy(), end_slices(mask)
    least = max(int(_LEAST_END_MM2 / spacing_mm[1:].prod()), SPECK_PIXELS) + 1
    downwards = range(first - 1, (first if apex is None else apex) - 1, -1)
    upwards = range(last + 1, (last if base is None else base) + 1)
    for lacking in (downwards, upwards):
        for index in lacking:
            inner = largest_component(mask[index - lacking.step])
            lowest = np.unravel_index(np.where(inner, level[index], np.inf).argmin(), inner.shape)
            squared = (((np.moveaxis(np.indices(inner.shape), 0, -1) - lowest) * spacing_mm[1:]) ** 2).sum(-1)
            mask[index] = inner & (squared <= np.sort(squared[inner])[:least].max())
    return mask
