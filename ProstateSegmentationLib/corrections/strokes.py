"""Brush strokes, as an 8-bit image of the voxels that they fix as gland, as background or as a zone.

A stroke fixes more than it changed, so that a surface which moves later leaves no shell or gap beside it.
"""

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array
from ..imaging.pieces import specks
from ..structures import ZONES

#: A stroke that moved the edge by more than the first length fixes what lies behind it, as far as the second.
_SLIGHT_MM, SHADOW_MM = 1.5, 10.0
#: The bits of the image. The two lowest hold a painted zone's label.
_ZONE, _PAINTED, _ERASED = np.uint8(3), np.uint8(4), np.uint8(8)


def split_strokes(strokes: Array) -> tuple[Array, Array, Array]:
    """Masks of the painted and the erased voxels, and the painted zones' labels."""
    return strokes & _PAINTED > 0, strokes & _ERASED > 0, strokes & _ZONE


def join_strokes(painted: Array, erased: Array, zones: Array) -> Array:
    """The reverse of `split_strokes`."""
    return np.asarray(painted * _PAINTED | erased * _ERASED | zones, np.uint8)


def painted_over(older: Array, newer: Array) -> Array:
    """Strokes on top of others. One that only changes the zone leaves a painted voxel painted, and the reverse."""
    state = np.where(newer > _ZONE, newer & ~_ZONE, np.where(newer, older & _PAINTED, older & ~_ZONE))
    zone = np.where(newer & (_ZONE | _ERASED), newer & _ZONE, older & _ZONE)
    return np.asarray(state | zone, np.uint8)


def strokes_between(before: tuple[Array, Array], after: tuple[Array, Array | None], spacing_mm: Array) -> Array:
    """The strokes that turn one outline into another.

    Parameters
    ----------
    before, after
        Each a (z, y, x) boolean gland and its zones' labels. The zones after are None if they were not edited.
    spacing_mm
        The voxel size.
    """
    (old_gland, old_zones), (gland, zones) = before, after
    painted = _fixed_by_stroke(old_gland, gland, spacing_mm)
    erased = _fixed_by_stroke(~old_gland, ~gland, spacing_mm)
    if zones is None:
        return join_strokes(painted, erased, np.zeros_like(old_zones))
    rezoned = zones != old_zones
    small = np.any([specks(zones == zone.label, spacing_mm, near=rezoned) for zone in ZONES], axis=0)
    return join_strokes(painted, erased, zones * (rezoned | small))


def _fixed_by_stroke(before: Array, after: Array, spacing_mm: Array) -> Array:
    """The voxels of ``after`` that a stroke added to ``before``, with those that it buried and any specks it left.

    Both are (z, y, x) boolean masks. For an eraser, give their complements.
    """
    added = after & ~before
    fixed = added | specks(after, spacing_mm, near=after != before)
    for index in np.flatnonzero(added.any(axis=(1, 2))):
        to_stroke_mm = ndimage.distance_transform_edt(~added[index], spacing_mm[1:])
        if after[index].all():
            fixed[index] |= to_stroke_mm < SHADOW_MM
            continue
        to_edge_mm = ndimage.distance_transform_edt(after[index], spacing_mm[1:])
        nearest = ndimage.distance_transform_edt(before[index], spacing_mm[1:], False, return_indices=True)
        # What lies behind the part of the old edge that a stroke covered holds the stroke to the gland.
        covered = to_edge_mm[tuple(nearest)] > _SLIGHT_MM + spacing_mm[1:].max() / 2
        behind = after[index] & ndimage.binary_dilation(covered, np.ones((3, 3), bool))
        fixed[index] |= (to_stroke_mm < SHADOW_MM) & (behind | (to_stroke_mm + _SLIGHT_MM < to_edge_mm))
    return np.asarray(fixed & after)
