"""The multi-resolution patch signature f(x), and its projections M f(x) (section 2.1).

A signature samples every feature map on patches of 5, 9 and 13 voxels. That is linear in the
image, so each row of a projection folds into one filter, and segmenting never forms f(x) itself.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from .._shared.arrays import Array
from . import gabor

PATCH_SIZES = (5, 9, 13)
#: The voxel, its neighbours in the next slices, and the corners and edge midpoints of each patch.
OFFSETS = [(0, 0, 0), (-1, 0, 0), (1, 0, 0)] + [
    (0, y * (size // 2), x * (size // 2)) for size in PATCH_SIZES for y, x in product((-1, 0, 1), repeat=2) if y or x
]
#: How far a signature sees along z, y and x, in voxels.
REACH = (1, max(PATCH_SIZES) // 2 + gabor.RADIUS, max(PATCH_SIZES) // 2 + gabor.RADIUS)
# Slices filtered at once, which bounds memory.
_SLAB = 4
# A sample this many voxels away has half the weight; the next slice is about as far.
_NEAR = 2.5


def map_kernels() -> Array:
    """The kernel of each feature map: the Gabor bank, then the brightness that the bank ignores."""
    tent = np.pad([0.25, 0.5, 0.25], gabor.RADIUS - 1)
    return np.concatenate([gabor.gabor_bank(), np.outer(tent, tent)[None]]).astype(np.float32)


def nearness() -> Array:
    """A weight for each entry of f(x), falling with its offset, so that the voxel's own surroundings lead."""
    squares = ((np.array(OFFSETS) * (_NEAR, 1, 1)) ** 2).sum(1)
    return np.repeat(1 / (1 + squares / _NEAR**2), len(map_kernels())).astype(np.float32)


def patches(image: Array, reach: Sequence[int]) -> Array:
    """A view (z, y, x, patch z, patch y, patch x) of every voxel's surroundings. Edges are held.

    Parameters
    ----------
    image
        (z, y, x).
    reach
        How far a patch extends from its voxel along each axis, in voxels.
    """
    return sliding_window_view(np.pad(image, [(r, r) for r in reach], "edge"), tuple(2 * r + 1 for r in reach))


def signatures(image: Array, voxels: Array) -> Array:
    """f(x) at (n, 3) voxels: one row each, with every feature map at every offset."""
    around, kernels = patches(image, REACH)[tuple(voxels.T)], map_kernels()
    return np.hstack([np.tensordot(around[_support(offset)], kernels, ((1, 2), (1, 2))) for offset in OFFSETS])


def projector(matrix: Array, shape: Sequence[int]) -> Callable[[Array], Array]:
    """A function from an image of ``shape`` to M f(x) at all its voxels, (z, y, x, rows of M)."""
    filters = np.zeros((len(matrix), *(2 * r + 1 for r in REACH)), np.float32)
    kernels = map_kernels()
    for offset, weights in zip(OFFSETS, np.split(matrix, len(OFFSETS), axis=1), strict=True):
        filters[_support(offset)] += np.tensordot(weights, kernels, 1)
    size = [fft.next_fast_len(n + 2 * r, real=True) for n, r in zip(shape[1:], REACH[1:], strict=True)]
    response = np.ascontiguousarray(fft.rfft2(filters, size).conj().transpose(2, 3, 1, 0))

    def project(image: Array) -> Array:
        spectra = fft.rfft2(np.pad(np.asarray(image, np.float32), [(r, r) for r in REACH], "edge"), size)
        stacks = np.ascontiguousarray(sliding_window_view(spectra, filters.shape[1], 0).transpose(1, 2, 0, 3))
        projected = np.empty((*shape, len(matrix)), np.float32)
        for z in range(0, shape[0], _SLAB):
            rows = fft.ifft(stacks[:, :, z : z + _SLAB] @ response, axis=0, overwrite_x=True)[: shape[1]]
            projected[z : z + _SLAB] = fft.irfft(rows, size[1], axis=1)[:, : shape[2]].transpose(2, 0, 1, 3)
        return projected

    return project


def _support(offset: tuple[int, ...]) -> tuple[slice | int, ...]:
    """Where, in a stack of patches of `REACH`, lies the Gabor kernel centred at ``offset``."""
    z, y, x = (r + o for r, o in zip(REACH, offset, strict=True))
    return slice(None), z, *(slice(c - gabor.RADIUS, c + gabor.RADIUS + 1) for c in (y, x))
