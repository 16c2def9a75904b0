"""Cropping masks, keeping zones true to an edited gland, and placing voxels in the patient."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, Box, bounding_box
from ..errors import InputError
from ..structures import GLAND, ZONES, Structure


def spacing_mm(image: sitk.Image) -> Array:
    """The voxel size in (z, y, x) order."""
    return np.array(image.GetSpacing()[::-1])


def volume_ml(mask: sitk.Image) -> float:
    """Non-zero voxels times their volume."""
    return float(np.count_nonzero(sitk.GetArrayViewFromImage(mask)) * np.prod(mask.GetSpacing()) / 1000)


def box_around(mask: sitk.Image, margin_mm: float = 0.0) -> Box:
    """Array slices around the non-zero voxels."""
    voxels = sitk.GetArrayViewFromImage(mask)
    if not voxels.any():
        raise InputError("The outline is empty; segment the scan or draw the gland first.")
    return bounding_box(voxels, margin_mm, spacing_mm(mask).tolist())


def upright_crop(image: sitk.Image, box: Box) -> sitk.Image:
    """A box of an image, in the same place, with its array axes nearest to (superior, posterior, left)."""
    first, size = [part.start for part in box], [part.stop - part.start for part in box]
    return sitk.DICOMOrient(sitk.RegionOfInterest(image, size[::-1], first[::-1]), "LPS")


def to_lps(image: sitk.Image, index: Array) -> Array:
    """LPS positions in mm of (..., 3) fractional array indices."""
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return np.asarray(image.GetOrigin() + np.asarray(index)[..., ::-1] @ steps.T)


def to_index(image: sitk.Image, lps_mm: Array) -> Array:
    """Fractional array indices of (..., 3) LPS positions."""
    steps = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return np.asarray((np.asarray(lps_mm) - image.GetOrigin()) @ np.linalg.inv(steps).T)[..., ::-1]


def fit_zones(gland: sitk.Image, zones: sitk.Image | None) -> sitk.Image | None:
    """Zones that fill the gland exactly: cut to it, with voxels added by an edit given to the nearest zone."""
    if zones is None:
        return None
    if zones.GetSize() != gland.GetSize() or not zones.IsCongruentImageGeometry(gland, 1e-3, 1e-4):
        raise InputError("The zones and the gland lie on different grids; give both on the scan's own grid.")
    box = box_around(gland)
    inside, labels = sitk.GetArrayViewFromImage(gland)[box] != 0, sitk.GetArrayViewFromImage(zones)[box]
    known = inside & np.isin(labels, [zone.label for zone in ZONES])
    if not known.any():
        return None
    if (known != inside).any():
        nearest = ndimage.distance_transform_edt(~known, spacing_mm(gland), False, True)
        labels = labels[tuple(nearest)]
    voxels = np.zeros(gland.GetSize()[::-1], np.uint8)
    voxels[box] = np.where(inside, labels, 0)
    fitted = sitk.GetImageFromArray(voxels)
    fitted.CopyInformation(gland)
    return fitted


def structures(gland: sitk.Image, zones: sitk.Image | None) -> dict[Structure, sitk.Image]:
    """A 0/1 mask of the gland and of each zone that is not empty."""
    fitted = fit_zones(gland, zones)
    parts = {} if fitted is None else {zone: fitted == zone.label for zone in ZONES}
    return {GLAND: gland != 0} | {zone: mask for zone, mask in parts.items() if volume_ml(mask)}
