"""Where an image's voxels lie in the patient, and how much they hold.

Array indices run (z, y, x), the reverse of SimpleITK's. Patient coordinates are LPS millimetres.
"""

from typing import NamedTuple

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, bounding_box, millilitres
from ..errors import InputError

# A process's first filter enters ITK's globals in a map that has no lock, so two at once can crash it.
# An import runs in one thread only.
sitk.Cast(sitk.Image((1, 1, 1), sitk.sitkUInt8), sitk.sitkFloat32)


class Geometry(NamedTuple):
    """An image's grid, in SimpleITK's (x, y, z) order."""

    size: tuple[int, ...]
    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    direction: tuple[float, ...]

    @classmethod
    def of(cls, image: sitk.Image) -> "Geometry":
        return cls(image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection())

    def matches(self, other: "Geometry") -> bool:
        """Whether the voxels of two grids coincide, allowing for the digits that files lose."""
        if self.size != other.size:
            return False
        own, others = (np.concatenate([grid.origin, grid.spacing, grid.direction]) for grid in (self, other))
        return bool(np.allclose(own, others, rtol=0, atol=1e-3))

    def blank(self, pixel_type: int = sitk.sitkUInt8) -> sitk.Image:
        """An image of zeros on this grid."""
        image = sitk.Image(self.size, pixel_type)
        image.SetOrigin(self.origin)
        image.SetSpacing(self.spacing)
        image.SetDirection(self.direction)
        return image


def same_grid(image: sitk.Image, other: sitk.Image) -> bool:
    """Whether the voxels of two images coincide, allowing for the digits that files lose."""
    return Geometry.of(image).matches(Geometry.of(other))


def nonzero_box(voxels: Array) -> Box:
    """Array slices around the non-zero voxels of a 3D array, in one pass over it. They are empty if it has none."""
    used = voxels != 0 if voxels.dtype.kind != "u" else voxels
    slices = np.flatnonzero(used.reshape(len(used), -1).max(axis=1, initial=0))
    if not len(slices):
        return (slice(0, 0),) * 3
    across = slice(int(slices[0]), int(slices[-1]) + 1)
    return (across, *bounding_box(used[across].max(axis=0), 0, (1, 1)))


def spacing_mm(image: sitk.Image) -> Array:
    """The voxel size in (z, y, x) order."""
    return np.array(image.GetSpacing()[::-1])


def volume_ml(mask: sitk.Image) -> float:
    """Non-zero voxels times their volume."""
    return millilitres(np.count_nonzero(sitk.GetArrayViewFromImage(mask)), mask.GetSpacing())


def image_like(voxels: Array, reference: sitk.Image) -> sitk.Image:
    """An image of (z, y, x) ``voxels`` on the grid of ``reference``."""
    image = sitk.GetImageFromArray(voxels)
    image.CopyInformation(reference)
    return image


def image_around(part: Array, box: Box, reference: sitk.Image) -> sitk.Image:
    """An image on the grid of ``reference``, zero but for the (z, y, x) voxels ``part`` in ``box``."""
    inner = sitk.GetImageFromArray(part)
    image = sitk.Image(reference.GetSize(), inner.GetPixelID())
    image[tuple(slice(int(side.start), int(side.stop)) for side in reversed(box))] = inner
    image.CopyInformation(reference)
    return image


def box_around(mask: sitk.Image, margin_mm: float = 0.0) -> Box:
    """Array slices around the non-zero voxels, widened by ``margin_mm``. An empty mask is refused."""
    voxels = sitk.GetArrayViewFromImage(mask)
    box = nonzero_box(voxels)
    if not box[0].stop:
        raise InputError("The outline is empty; segment the scan or draw the gland first.")
    margins = np.ceil(margin_mm / spacing_mm(mask)).astype(int).tolist()
    return tuple(
        slice(max(side.start - margin, 0), min(side.stop + margin, length))
        for side, margin, length in zip(box, margins, voxels.shape, strict=True)
    )


def upright_crop(image: sitk.Image, box: Box) -> sitk.Image:
    """A box of an image, in the same place, with its array axes nearest to (superior, posterior, left)."""
    first, size = [part.start for part in box], [part.stop - part.start for part in box]
    crop = sitk.RegionOfInterest(image, size[::-1], first[::-1])
    order = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(image.GetDirection())
    return crop if order == "LPS" else sitk.DICOMOrient(crop, "LPS")


def _steps_mm(image: sitk.Image) -> Array:
    return np.asarray(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())


def to_lps(image: sitk.Image, index: Array) -> Array:
    """LPS positions in mm of (..., 3) fractional array indices."""
    return np.asarray(image.GetOrigin() + np.asarray(index)[..., ::-1] @ _steps_mm(image).T)


def to_index(image: sitk.Image, lps_mm: Array) -> Array:
    """Fractional array indices of (..., 3) LPS positions in mm."""
    return np.asarray((np.asarray(lps_mm) - image.GetOrigin()) @ np.linalg.inv(_steps_mm(image)).T)[..., ::-1]
