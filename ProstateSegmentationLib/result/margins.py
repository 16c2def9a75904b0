"""Margins around the gland, of any size on any scan."""

import re
from dataclasses import replace
from numbers import Real

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array
from ..corrections.outline import Outline
from ..errors import InputError
from ..imaging.compressed import voxel_digest
from ..imaging.geometry import box_around, image_around, spacing_mm
from ..structures import GLAND, structure_named
from .region import Region

#: Begins the name of every margin.
NAME = f"{GLAND.name} margin"
SMALLEST_MM, LARGEST_MM = 0.1, 30.0
_SECTIONS = 5


def is_margin(region: Region) -> bool:
    return region.structure.name.startswith(NAME)


def margin(gland: sitk.Image, margin_mm: float) -> Region:
    """The gland with all that lies within a distance of it, as a structure that is named after that distance."""
    if not (isinstance(margin_mm, Real) and SMALLEST_MM <= margin_mm <= LARGEST_MM):
        raise InputError(f"The margin is {margin_mm!r}; give {SMALLEST_MM:g} to {LARGEST_MM:g} mm.")
    size = f"{margin_mm:g}"
    mask = grown(gland, float(size))
    if voxel_digest(mask) == voxel_digest(gland):
        least_mm = min(gland.GetSpacing()) / 2
        raise InputError(f"A margin of {size} mm adds no voxel to this scan; give {least_mm:.2f} mm or more.")
    return Region(structure_named(f"{NAME} {size} mm"), mask)


def regrown(regions: tuple[Region, ...], earlier: Outline, outline: Outline) -> tuple[Region, ...]:
    """The regions, with each margin of the ``earlier`` gland grown from the new one. An edited margin stays."""

    def following(region: Region) -> Region:
        size = re.fullmatch(rf"{NAME} (\d+(?:\.\d+)?) mm", region.structure.name)
        if size and voxel_digest(region.mask) == voxel_digest(grown(earlier.gland.image(), float(size[1]))):
            return replace(region, mask=grown(outline.gland.image(), float(size[1])))
        return region

    return regions if outline.gland == earlier.gland else tuple(map(following, regions))


def grown(gland: sitk.Image, margin_mm: float) -> sitk.Image:
    """The voxels whose centres lie within a distance of the gland's surface.

    That surface goes smoothly from each slice's contour to the next, and ends half a slice beyond the last. So a
    margin that is thinner than a slice still has its true volume.
    """
    if not sitk.GetArrayViewFromImage(gland).max():
        return gland
    box, spacing = box_around(gland, margin_mm + max(gland.GetSpacing())), spacing_mm(gland)
    axis = int(spacing.argmax())
    slices = np.moveaxis(sitk.GetArrayViewFromImage(gland)[box] != 0, axis, 0)
    distances_mm = [_distance_mm(one, np.delete(spacing, axis)) if one.any() else None for one in slices]
    reached = slices.copy()
    for index, own in enumerate(distances_mm):
        if own is None:
            continue
        # Each slice gives the sections from itself to half-way to either neighbour.
        for share in np.linspace(-0.5, 0.5, _SECTIONS):
            beside = index + int(np.sign(share))
            other = distances_mm[beside] if 0 <= beside < len(slices) else None
            section_mm = own + abs(share) * ((np.abs(own) if other is None else other) - own)
            across_mm = np.abs(np.arange(len(slices)) - index - share) * spacing[axis]
            for target in np.flatnonzero(across_mm <= margin_mm):
                reached[target] |= section_mm <= np.sqrt(margin_mm**2 - across_mm[target] ** 2)
    return image_around(np.ascontiguousarray(np.moveaxis(reached, 0, axis), np.uint8), box, gland)


def _distance_mm(inside: Array, pixel_mm: Array) -> Array:
    """From each pixel's centre to a slice's contour, negative inside."""
    depth, gap = (ndimage.distance_transform_edt(side, pixel_mm) - pixel_mm.min() / 2 for side in (inside, ~inside))
    return np.where(inside, -depth, gap).astype(np.float32)
