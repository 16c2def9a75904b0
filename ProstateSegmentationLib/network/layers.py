"""The appearance model's operations in NumPy, on (z, y, x, channel) arrays."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._shared.arrays import Array

# Few enough for their windows to stay in the processor's cache.
_PIXELS_AT_ONCE = 1600


def slice_windows(x: Array, height: int, width: int) -> Iterator[tuple[slice, Array]]:
    """A few slices at a time, with a row for each of their voxels: its zero-padded window within the slice."""
    padded = np.pad(x, [(0, 0), (height // 2,) * 2, (width // 2,) * 2, (0, 0)])
    windows = np.moveaxis(sliding_window_view(padded, (height, width), axis=(1, 2)), 3, -1)
    step = max(_PIXELS_AT_ONCE // (x.shape[1] * x.shape[2]), 1)
    for first in range(0, len(x), step):
        part = slice(first, min(first + step, len(x)))
        yield part, windows[part].reshape(-1, height * width * x.shape[3])


def convolve(x: Array, kernel: Array) -> Array:
    """Zero-padded correlation of (z, y, x, in) with (z, y, x, in, out).

    Windows are gathered within a slice only. One matrix product then gives that slice's part of each slice it reaches.
    """
    depth, height, width, inputs, outputs = kernel.shape
    matrix = np.moveaxis(kernel[::-1], 0, 3).reshape(height * width * inputs, -1)
    total = np.zeros((len(x) + depth - 1, *x.shape[1:3], outputs), np.float32)
    for part, rows in slice_windows(x, height, width):
        products = (rows @ matrix).reshape(-1, *x.shape[1:3], depth, outputs)
        del rows  # Its memory is then still in the cache for the next.
        for shift in range(depth):
            total[part.start + shift : part.stop + shift] += products[..., shift, :]
    return total[depth // 2 : depth // 2 + len(x)]


def apply_layer(weights: Mapping[str, Array], name: str, x: Array) -> Array:
    """A convolution with its bias and, except in the head, a rectifier."""
    x = convolve(x, weights[f"{name}.kernel"])
    x += weights[f"{name}.bias"]
    return x if name == "head" else np.maximum(x, 0, out=x)


def blocks(x: Array, factors: Sequence[int] | Array) -> Array:
    """A view whose axes 1, 3 and 5 run within blocks of this size."""
    (z, y, w, channels), (a, b, c) = x.shape, factors
    return x.reshape(z // a, a, y // b, b, w // c, c, channels)


def shrink(x: Array, factors: Sequence[int]) -> Array:
    """Block maxima."""
    return np.asarray(blocks(x, factors).max(axis=1).max(axis=2).max(axis=3))


def merge(coarse: Array, fine: Array) -> Array:
    """A coarse map enlarged, and added to a fine one."""
    a, b, c = (n // m for n, m in zip(fine.shape[:3], coarse.shape[:3], strict=True))
    return np.asarray(blocks(fine, (a, b, c)) + coarse[:, None, :, None, :, None]).reshape(fine.shape)
