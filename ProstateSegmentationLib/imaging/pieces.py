"""Stray pieces of a mask: islands, cavities, and specks that would each become a contour of their own."""

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, largest_component

#: A piece of a slice, or a hole in it, is a speck if it has less area or fewer pixels than this.
SPECK_MM2, SPECK_PIXELS = 12.0, 10


def one_piece(level: Array) -> Array:
    """A level function, negative inside, without all but its largest piece and without cavities."""
    # Padding joins all that is outside, and labelling it is several times quicker than `binary_fill_holes`.
    outside = ndimage.label(np.pad(~largest_component(level < 0), 1, constant_values=True))[0] == 1
    gland = ~outside[1:-1, 1:-1, 1:-1]
    return np.where(gland == (level < 0), level, np.where(gland, -1, 1) * np.abs(level).max()).astype(np.float32)


def without_new_islands(mask: Array, before: Array) -> Array:
    """A mask without the islands that changing ``before`` has left. Those that it had before stay."""
    pieces, count = ndimage.label(mask)
    if count < 2:
        return mask
    kept = np.ones(count + 1, bool)
    kept[pieces[ndimage.binary_dilation(mask != before)]] = False
    kept[1 + np.bincount(pieces.ravel())[1:].argmax()] = True
    return np.asarray(mask & kept[pieces])


def specks(mask: Array, spacing_mm: Array, near: Array | None = None, keep: Array | None = None) -> Array:
    """Find the specks in the slices of a mask, which run across its thickest axis.

    Parameters
    ----------
    mask, spacing_mm
        (z, y, x), boolean, and its voxel size.
    near
        If given, only specks that hold or touch one of these voxels count.
    keep
        Specks that hold one of these voxels do not count.

    Returns
    -------
    (z, y, x), boolean.
    """
    # Nearly cubic voxels are read in axial slices.
    axis = int(np.argmax(spacing_mm * np.array([1.2, 1, 1])))
    least = max(SPECK_MM2 * spacing_mm[axis] / np.prod(spacing_mm), SPECK_PIXELS)
    found = np.zeros(mask.shape, bool)
    for index in range(mask.shape[axis]):
        at: tuple[slice | int, ...] = (*[slice(None)] * axis, index)
        if not mask[at].any() or (near is not None and not near[at].any()):
            continue
        pieces, count = ndimage.label(mask[at])
        small = np.bincount(pieces.ravel()) < least
        small[0] = False
        if small.any():
            if near is not None:
                small &= np.isin(np.arange(count + 1), pieces[ndimage.binary_dilation(near[at])])
            if keep is not None:
                small[pieces[keep[at]]] = False
            found[at] = small[pieces]
    return found


def without_specks(mask: Array, spacing_mm: Array, near: Array | None = None, keep: Array | None = None) -> Array:
    """A mask without its `specks`, and with its pinholes filled."""
    mask = mask | specks(~mask, spacing_mm, near, keep)
    return np.asarray(mask & ~specks(mask, spacing_mm, near, keep))


def zones_without_specks(
    zones: Array, spacing_mm: Array, near: Array | None = None, keep: Array | None = None
) -> Array:
    """The labels 1 and 2 of two zones, with the `specks` of each given to the other."""
    for label, other in ((2, 1), (1, 2)):
        zones = np.where(specks(zones == label, spacing_mm, near, keep), np.uint8(other), zones)
    return zones
