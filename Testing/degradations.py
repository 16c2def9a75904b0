"""Spoiled copies of a scan.

Each change takes voxels, gland, spacing (z, y, x), a strength from 0 to 1 and a random generator.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ProstateSegmentationLib._shared.arrays import smooth
from ProstateSegmentationLib.imaging.geometry import image_like


def _offsets_mm(gland, spacing_mm):
    centre = ndimage.center_of_mass(gland)
    return [
        (axis - c) * step
        for axis, c, step in zip(np.ogrid[tuple(map(slice, gland.shape))], centre, spacing_mm, strict=True)
    ]


def _radius_mm(gland, spacing_mm):
    return (gland.sum() * spacing_mm.prod() * 3 / (4 * np.pi)) ** (1 / 3)


def noise(voxels, gland, spacing_mm, strength, rng):
    sigma = (0.2 + 0.8 * strength) / spacing_mm[1]
    return np.hypot(voxels + sigma * rng.standard_normal(voxels.shape), sigma * rng.standard_normal(voxels.shape))


def blur(voxels, gland, spacing_mm, strength, rng):
    return smooth(voxels, 1.5 + 4.5 * strength, spacing_mm)


def motion(voxels, gland, spacing_mm, strength, rng):
    """The patient shifts between the lines of k-space."""
    shifts = rng.normal(0, (2 + 12 * strength) / spacing_mm[1], (len(voxels), 1, voxels.shape[2]))
    phase = np.exp(-2j * np.pi * np.fft.fftfreq(voxels.shape[1])[:, None] * shifts)
    return np.abs(np.fft.ifft2(np.fft.fft2(voxels) * phase))


def banding(voxels, gland, spacing_mm, strength, rng):
    _, y, x = _offsets_mm(gland, spacing_mm)
    angle = rng.uniform(0, np.pi)
    return voxels * np.exp((0.3 + strength) * np.sin((y * np.cos(angle) + x * np.sin(angle)) / 5 + rng.uniform(0, 6)))


def low_contrast(voxels, gland, spacing_mm, strength, rng):
    """The gland's edge fades into its surroundings."""
    near = np.clip(4 * smooth(gland, 7, spacing_mm), 0, 1) * (0.6 + 0.4 * strength)
    return voxels + near * (smooth(voxels, 8, spacing_mm) - voxels) + 0.1 * np.abs(rng.standard_normal(voxels.shape))


def implant(voxels, gland, spacing_mm, strength, rng):
    """A hip implant's signal void, which reaches from one side up to the midline."""
    z, y, x = _offsets_mm(gland, spacing_mm)
    distance = np.sqrt(z**2 + y**2 + (x - rng.choice([-1, 1]) * (52 + (1 - strength) * 12)) ** 2)
    return np.hypot(voxels * np.clip((distance - 52) / 4, 0, 1), 0.04 * rng.standard_normal(voxels.shape))


def hollowed(voxels, gland, spacing_mm, strength, rng):
    """A cavity full of urine, open towards the bladder, as after resection."""
    z, y, x = _offsets_mm(gland, spacing_mm)
    radius_mm = (0.5 + 0.2 * strength) * _radius_mm(gland, spacing_mm)
    cavity = smooth(np.sqrt(np.minimum(z, 0) ** 2 + y**2 + x**2) < radius_mm, 0.8, spacing_mm)
    return voxels + cavity * (2.3 + 0.08 * rng.standard_normal(voxels.shape) - voxels)


def removed(voxels, gland, spacing_mm, strength, rng):
    """The surroundings close over where the gland was."""
    _, y, x = _offsets_mm(gland, spacing_mm)
    radius_mm = (
        1.2
        * np.sqrt(ndimage.maximum_filter1d(gland.sum(axis=(1, 2)), 3) * spacing_mm[1:].prod() / np.pi)[:, None, None]
    )
    stretch = np.sqrt(1 + radius_mm**2 / (y**2 + x**2 + 0.1)) - 1
    points = np.indices(voxels.shape) + np.stack(
        [0 * stretch, stretch * y / spacing_mm[1], stretch * x / spacing_mm[2]]
    )
    return ndimage.map_coordinates(voxels, points, order=1, mode="nearest")


def _contrast(voxels, gland, spacing_mm, rng, muscle, fat, inside, blur_mm):
    relative = voxels / (smooth(voxels, 25, spacing_mm) + 0.02)
    around = np.interp(smooth(relative, 0.8, spacing_mm), (0.6, 1.2), (muscle, fat))
    image = around + smooth(gland, 1, spacing_mm) * (inside(relative) - around)
    return np.abs(smooth(image + 0.08 * rng.standard_normal(voxels.shape), blur_mm, spacing_mm))


def like_t1(voxels, gland, spacing_mm, strength, rng):
    return _contrast(voxels, gland, spacing_mm, rng, 0.5, 1.6, lambda relative: 0.55 + 0.03 * relative, 0.5)


def like_adc(voxels, gland, spacing_mm, strength, rng):
    return _contrast(
        voxels, gland, spacing_mm, rng, 0.9, 0.2 + 0.6 * strength, lambda relative: 0.7 + 0.7 * relative, 1.5
    )


def like_diffusion(voxels, gland, spacing_mm, strength, rng):
    return _contrast(voxels, gland, spacing_mm, rng, 0.25, 0.2, lambda relative: 0.6 + 0.3 * relative, 1.5)


def like_ct(voxels, gland, spacing_mm, strength, rng):
    return _contrast(voxels, gland, spacing_mm, rng, 1.05, 0.5, lambda relative: 1.0, 0.5)


#: The gland's label still holds after these.
DEGRADATIONS = (noise, blur, motion, banding, low_contrast, implant)
#: After these no outline may be called trustworthy.
IMPOSTORS = (hollowed, removed, like_t1, like_adc, like_diffusion, like_ct)


def spoil(image, label, change, strength=1.0, seed=0):
    """Apply a change to an axial SimpleITK image, in units of its gland's median brightness."""
    voxels, gland = sitk.GetArrayFromImage(image).astype(np.float32), sitk.GetArrayFromImage(label) > 0
    spacing_mm, rng = np.array(image.GetSpacing()[::-1]), np.random.default_rng(seed)
    spoiled = sitk.GetImageFromArray(
        change(voxels / np.median(voxels[gland]), gland, spacing_mm, strength, rng).astype(np.float32)
    )
    spoiled.CopyInformation(image)
    return spoiled


def part_of(image, label, axis, low, high):
    """An image and its label, less the gland's shares ``low`` and ``high`` at the ends of an axis (x, y, z)."""
    areas = np.moveaxis(sitk.GetArrayFromImage(label) > 0, 2 - axis, 0).sum(axis=(1, 2))
    before = np.cumsum([0, *areas]) / areas.sum()
    start, stop = np.abs(before - low).argmin(), np.abs(before - 1 + high).argmin() if high else None
    box = tuple(slice(start, stop) if n == axis else slice(None) for n in range(3))
    return image[box], label[box]


def with_voxel_size(image, pixel_mm=None, slice_mm=None):
    """The same voxels under a header that gives another pixel size or slice spacing."""
    copy, (x, y, z) = sitk.Image(image), image.GetSpacing()
    copy.SetSpacing((pixel_mm or x, pixel_mm or y, slice_mm or z))
    return copy


def flipped(image, axis):
    """The voxels reversed along an axis (x, y, z), under the same header."""
    return image_like(np.flip(sitk.GetArrayFromImage(image), 2 - axis), image)
