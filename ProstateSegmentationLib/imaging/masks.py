"""Keeping zones true to an edited gland."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, fill_from_nearest
from ..errors import InputError
from ..structures import GLAND, ZONES, Structure
from .geometry import box_around, image_around, same_grid, spacing_mm, volume_ml


def check_grid(mask: sitk.Image, other: sitk.Image, names: str) -> None:
    """Refuse two images, called ``names`` together, whose voxels do not coincide."""
    if not same_grid(mask, other):
        raise InputError(f"{names} lie on different grids; give every mask on the scan's own grid.")


def fit_zones(gland: sitk.Image, zones: sitk.Image | None) -> sitk.Image | None:
    """Zones that fill the gland exactly: cut to it, with voxels added by an edit given to the nearest zone.

    Parameters
    ----------
    gland
        Non-zero in the gland.
    zones
        1 peripheral and 2 transition, on the same grid.

    Returns
    -------
    SimpleITK.Image or None
        None if there are no zones, or none within the gland.
    """
    fitted = fitted_labels(gland, zones)
    return None if fitted is None else image_around(*fitted, gland)


def fitted_labels(gland: sitk.Image, zones: sitk.Image | None) -> tuple[Array, Box] | None:
    """As `fit_zones`, but only the (z, y, x) labels in the gland's box, and that box."""
    if zones is None:
        return None
    check_grid(zones, gland, "The zones and the gland")
    box = box_around(gland)
    inside, labels = sitk.GetArrayViewFromImage(gland)[box] != 0, sitk.GetArrayViewFromImage(zones)[box]
    known = inside & np.logical_or(*(labels == zone.label for zone in ZONES))
    if not known.any():
        return None
    if (known != inside).any():
        labels = fill_from_nearest(labels * known, spacing_mm(gland))
    return np.where(inside, labels, 0).astype(np.uint8), box


def structures(gland: sitk.Image, zones: sitk.Image | None) -> dict[Structure, sitk.Image]:
    """A 0/1 mask of the gland and of each zone that is not empty."""
    fitted = fit_zones(gland, zones)
    parts = {} if fitted is None else {zone: fitted == zone.label for zone in ZONES}
    return {GLAND: gland != 0} | {zone: mask for zone, mask in parts.items() if volume_ml(mask)}
