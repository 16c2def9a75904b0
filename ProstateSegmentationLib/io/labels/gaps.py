"""Slices that an outline skips, because it was drawn on every second one or one was forgotten."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ...imaging.geometry import image_around, nonzero_box, spacing_mm
from ...levelset.geometry import signed_distance
from ..reading import Scan
from ..slice_names import slice_name

#: A gap is filled if the sections on its two sides are this near, overlap by this share of the smaller one, and each
#: have this share of the largest section. Otherwise they are separate pieces.
_WIDEST_GAP_MM, _LEAST_OVERLAP, _LEAST_AREA = 16.0, 0.3, 0.08


def interpolate_slices(distances_mm: Mapping[int, Array], index: int) -> Array:
    """Signed distance on a slice, linear between the other labelled slices on either side, and NaN beyond the last."""
    if not min(distances_mm) < index < max(distances_mm):
        return np.full_like(distances_mm[min(distances_mm)], np.nan)
    below = max(known for known in distances_mm if known < index)
    above = min(known for known in distances_mm if known > index)
    share = (index - below) / (above - below)
    return np.asarray((1 - share) * distances_mm[below] + share * distances_mm[above])


def fill_gaps(mask: sitk.Image) -> tuple[sitk.Image, int, list[int]]:
    """Interpolate a body across the slices that it skips.

    Parameters
    ----------
    mask
        3D, 0 and 1. Its slices may lie along any axis.

    Returns
    -------
    filled
        ``mask`` itself if it skips none.
    axis
        In SimpleITK's order: the one with the most gaps.
    slices
        The indices along it of those that were filled.
    """
    voxels = sitk.GetArrayViewFromImage(mask)
    box, steps_mm = nonzero_box(voxels), spacing_mm(mask)
    part = voxels[box] != 0
    gaps = [_gaps(np.moveaxis(part, axis, 0), steps_mm[axis]) for axis in range(3)]
    axis = int(np.argmax([len(some) for some in gaps]))
    if not gaps[axis]:
        return mask, 2 - axis, []
    sections, in_plane_mm, filled = np.moveaxis(part, axis, 0), np.delete(steps_mm, axis), []
    for below, above in gaps[axis]:
        distances_mm = {end: signed_distance(0.5 - np.pad(sections[end], 1), in_plane_mm) for end in (below, above)}
        for index in range(below + 1, above):
            sections[index] = interpolate_slices(distances_mm, index)[1:-1, 1:-1] < 0
            filled.append(box[axis].start + index)
    return image_around(part.view(np.uint8), box, mask), 2 - axis, filled


def named_slices(scan: Scan | sitk.Image, indices: Iterable[int], axis: int) -> str:
    """Slices as a message names them, such as "slices 4, 6 and 8" or "series 6, images 4 and 6".

    ``indices`` count from 0 along ``axis``, in SimpleITK's order.
    """
    source = scan if isinstance(scan, Scan) else Scan(scan)
    names = [slice_name(source, index, axis).rpartition(" ") for index in indices]
    *others, last = map(str, sorted(int(number) for _, _, number in names))
    return f"{names[0][0]}s {', '.join(others)} and {last}" if others else f"{names[0][0]} {last}"


def _gaps(sections: Array, step_mm: float) -> list[tuple[int, int]]:
    """The outlined slices on the two sides of each gap along the first axis."""
    areas = np.count_nonzero(sections, axis=(1, 2))

    def is_gap(below: int, above: int) -> bool:
        smaller = min(areas[below], areas[above])
        if above - below < 2 or (above - below) * step_mm > _WIDEST_GAP_MM or smaller < _LEAST_AREA * areas.max():
            return False
        return bool(np.count_nonzero(sections[below] & sections[above]) >= _LEAST_OVERLAP * smaller)

    return [pair for pair in pairwise(np.flatnonzero(areas).tolist()) if is_gap(*pair)]
