"""Which voxels a brush stroke settles, so that a surface which moves later leaves no shell or gap beside it."""

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array
from ..imaging.pieces import specks

#: A stroke that moved the edge by more than the first length settles what lies behind it, as far as the second.
_SLIGHT_MM, SHADOW_MM = 1.5, 10.0


def settled_by_stroke(before: Array, after: Array, spacing_mm: Array) -> Array:
    """The voxels of ``after`` that a stroke added to ``before``, with those that it buried and any specks it left.

    Both are (z, y, x) boolean masks. For an eraser, give their complements.
    """
    added = after & ~before
    settled = added | specks(after, spacing_mm, near=after != before)
    for index in np.flatnonzero(added.any(axis=(1, 2))):
        to_stroke_mm = ndimage.distance_transform_edt(~added[index], spacing_mm[1:])
        if after[index].all():
            settled[index] |= to_stroke_mm < SHADOW_MM
            continue
        to_edge_mm = ndimage.distance_transform_edt(after[index], spacing_mm[1:])
        nearest = ndimage.distance_transform_edt(before[index], spacing_mm[1:], False, return_indices=True)
        # What lies behind the part of the old edge that a stroke covered holds the stroke to the gland.
        covered = to_edge_mm[tuple(nearest)] > _SLIGHT_MM + spacing_mm[1:].max() / 2
        behind = after[index] & ndimage.binary_dilation(covered, np.ones((3, 3), bool))
        settled[index] |= (to_stroke_mm < SHADOW_MM) & (behind | (to_stroke_mm + _SLIGHT_MM < to_edge_mm))
    return np.asarray(settled)
