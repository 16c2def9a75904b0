"""Correcting a scan of very fine pixels on blocks of them, so that a click costs no more than on a usual scan."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from .._shared.arrays import Array
from ..imaging.grid import Grid

#: A usual gland's box has fewer voxels than this, and is worked on as it is.
_MOST_VOXELS = 700_000
_LARGEST_BLOCK_MM = 1.05
#: The edge within a block comes from so many blocks to each side, blurred by so many.
_REACH, _BLUR = 2, 0.7


def block_size(grid: Grid) -> int:
    """How many pixels along each axis of a slice make one block."""
    needed = np.ceil(np.sqrt(np.prod(grid.shape) / _MOST_VOXELS))
    return int(max(min(needed, _LARGEST_BLOCK_MM // grid.spacing_mm[1:].max()), 1))


def with_changed_blocks(
    fine: tuple[Array, Array], before: tuple[Array, Array], after: tuple[Array, Array], step: int
) -> tuple[Array, Array]:
    """Carry a change of the blocks back to the pixels. Blocks away from any change keep their exact pixels.

    Parameters
    ----------
    fine
        A (z, y, x) boolean gland, and its zones' labels.
    before, after
        The same for the middle pixel of each block, before and after the change.
    step
        From `block_size`.

    Returns
    -------
    A new gland and zones, of the shape of ``fine``.
    """
    depth, height, width = fine[0].shape
    rows, columns = -(-height // step), -(-width // step)

    def all_blocks(blocks: Array) -> Array:
        return np.pad(blocks, [(0, 0), (0, rows - blocks.shape[1]), (0, columns - blocks.shape[2])], mode="edge")

    (old_gland, old_zones), (new_gland, new_zones) = map(all_blocks, before), map(all_blocks, after)
    rezoned = old_zones != new_zones
    z, y, x = np.nonzero(ndimage.maximum_filter((old_gland != new_gland) | rezoned, (1, 3, 3)))
    inside = (_around(new_gland, z, y, x) @ _weights(step) > 0.5).reshape(-1, step, step)
    nearest_zone = np.where(new_zones[z, y, x], new_zones[z, y, x], _around(new_zones, z, y, x).max(axis=1))

    padding = [(0, 0), (0, rows * step - height), (0, columns * step - width)]
    gland, zones = (np.pad(voxels, padding) for voxels in fine)
    gland_blocks, zone_blocks = (voxels.reshape(depth, rows, step, columns, step) for voxels in (gland, zones))
    labels = zone_blocks[z, y, :, x]
    keeps_zone = (labels > 0) & ~(rezoned & old_gland & new_gland)[z, y, x][:, None, None]
    gland_blocks[z, y, :, x] = inside
    zone_blocks[z, y, :, x] = np.where(keeps_zone, labels, nearest_zone[:, None, None]) * inside
    return gland[:, :height, :width], zones[:, :height, :width]


def _around(blocks: Array, z: Array, y: Array, x: Array) -> Array:
    """(n, 25): the values around each of n blocks, in its slice."""
    padded = np.pad(blocks, [(0, 0), (_REACH, _REACH), (_REACH, _REACH)], mode="edge")
    side = 2 * _REACH + 1
    return sliding_window_view(padded, (side, side), axis=(1, 2))[z, y, x].reshape(len(z), side**2)


def _weights(step: int) -> Array:
    """(25, step²): the share of each block around in each pixel of the middle one."""
    offsets = np.subtract.outer(np.arange(-_REACH, _REACH + 1), (np.arange(step) - step // 2) / step)
    weights = np.exp(-0.5 * (offsets / _BLUR) ** 2)
    return np.kron(*[weights / weights.sum(axis=0)] * 2).astype(np.float32)
