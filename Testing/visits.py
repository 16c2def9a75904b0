"""A later visit, simulated from a scan and its labels. It keeps the scan's texture, so it flatters any registration."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ProstateSegmentationLib._shared.arrays import smooth
from ProstateSegmentationLib.imaging.geometry import image_like, spacing_mm, to_index, to_lps, volume_ml

KINDS = ("usual", "texture", "coil", "resection")


@dataclass
class LaterVisit:
    image: sitk.Image
    #: The true labels, with the values of those that were given.
    labels: sitk.Image
    #: (z, y, x, 3): each voxel's fractional index on the first scan.
    origins: np.ndarray

    def carried(self, mask):
        """Where a mask of the first scan truly lies."""
        values = ndimage.map_coordinates(sitk.GetArrayFromImage(mask != 0), self.origins.T, float, order=1).T
        return image_like((values >= 0.5).astype(np.uint8), self.image)


def _waves(random, points_mm, wavelength_mm):
    """A smooth random field of unit variance."""
    headings = random.normal(size=(3, 6))
    headings *= 2 * np.pi / wavelength_mm / np.linalg.norm(headings, axis=0)
    phases = points_mm @ headings.astype("f4") + random.uniform(0, 7, 6).astype("f4")
    return np.sin(phases).sum(axis=-1) / np.sqrt(3)


def _grid(image, centre_lps, spacing):
    """At most 150 mm of the scan's field of view, around a point."""
    lengths_mm = np.multiply(image.GetSize(), image.GetSpacing())
    size = np.round(np.minimum(lengths_mm, 150) / spacing).astype(int)
    grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
    grid.SetSpacing(spacing)
    grid.SetDirection(image.GetDirection())
    middle = np.where(lengths_mm[::-1] > 150, to_index(image, centre_lps), (np.array(image.GetSize()[::-1]) - 1) / 2)
    grid.SetOrigin((to_lps(image, middle) - to_lps(grid, (size[::-1] - 1) / 2)).tolist())
    return grid


def later_visit(image, labels, seed=0, kind="usual", growth=None):
    """The patient moved, tilted by 7°, deformed by about 1 mm and grown, with new shading, contrast and noise.

    Parameters
    ----------
    kind
        "texture" also replaces about half of the fine texture. "coil" adds an endorectal coil, which dents the gland
        by 5 mm, and has other voxels. "resection" takes away the middle of the gland's upper half, and fills it with
        urine.
    growth
        The factor on the gland's volume; by default, from 1 to 1.2.
    """
    random = np.random.default_rng([seed, KINDS.index(kind)])
    inside_lps = to_lps(labels, np.argwhere(sitk.GetArrayViewFromImage(labels)))
    centre_lps, radius_mm = inside_lps.mean(axis=0), (volume_ml(labels) * 750 / np.pi) ** (1 / 3)
    spacing = np.array(image.GetSpacing())
    if kind == "coil":
        spacing = np.array([1.3 * spacing[0], 1.3 * spacing[1], 3.0 if spacing[2] > 3.3 else 3.6])
    grid = _grid(image, centre_lps, spacing.tolist())
    points_mm = (to_lps(grid, np.moveaxis(np.indices(grid.GetSize()[::-1]), 0, -1)) - centre_lps).astype("f4")
    points_mm -= random.uniform(-1, 1, 3) * (6, 6, 2)

    # Backwards, from the later visit to the first. The gland grows, and pushes aside what is near it.
    factor = (growth or random.uniform(1, 1.2)) ** (1 / 3)
    distance_mm = np.linalg.norm(points_mm, axis=-1, keepdims=True)
    swell = 1 + (factor**3 - 1) * np.minimum(1, (1.3 * factor * radius_mm / np.maximum(distance_mm, 1)) ** 3)
    first_mm = points_mm / np.cbrt(swell) + 0.7 * np.stack([_waves(random, points_mm, 60) for _ in "lps"], axis=-1)
    if kind == "coil":
        rear_mm = (inside_lps - centre_lps)[np.abs(inside_lps - centre_lps)[:, [0, 2]].max(axis=1) < 6, 1].max()
        coil_mm = np.hypot(points_mm[..., 0], points_mm[..., 1] - (rear_mm * factor + 15))
        first_mm[..., 1] += 5 * np.exp(-((np.maximum(coil_mm - 18, 0) / 14) ** 2))
    axis = random.normal(size=3)
    turn = Rotation.from_rotvec(7 * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    origins = to_index(image, first_mm @ turn.astype("f4") + centre_lps)

    first = sitk.GetArrayFromImage(image).astype("f4")
    first = (first - first.min()) / (np.percentile(first, 99) - first.min())
    values = ndimage.map_coordinates(first, origins.T, order=1, mode="nearest").T
    visit = LaterVisit(grid, grid, origins)
    gland = sitk.GetArrayFromImage(visit.carried(labels))
    if sitk.GetArrayViewFromImage(labels).max() > 1:
        gland += gland * sitk.GetArrayFromImage(visit.carried(labels == 2))
    if kind == "texture":
        texture = values - smooth(values, 3, spacing_mm(grid))
        fresh = smooth(random.standard_normal(values.shape, "f4"), 1, spacing_mm(grid))
        values += 0.75 * fresh / fresh.std() * texture[gland > 0].std() - 0.35 * texture
    elif kind == "coil":
        values = np.where(coil_mm < 17, 0.03, values * (0.4 + 2.5 * np.exp(-(coil_mm - 17) / 15)))
    elif kind == "resection":
        cavity = np.linalg.norm((points_mm / radius_mm - (0, -0.2, 0.7)) / (0.6, 0.6, 1), axis=-1) < 1
        gland[cavity] = 0
        values += smooth(cavity, 0.6, spacing_mm(grid)) * (1.1 - values)
    values = np.maximum(values, 0) ** random.uniform(0.8, 1.25) * np.exp(0.15 * _waves(random, points_mm, 200))
    noise = 0.03 * random.standard_normal((2, *values.shape), "f4")
    # The scanner's coordinates are new at each visit.
    grid.SetOrigin((grid.GetOrigin() + random.uniform(-30, 30, 3)).tolist())
    values = 900 * np.hypot(values + noise[0], noise[1]).astype("f4")
    return LaterVisit(image_like(values, grid), image_like(gland, grid), origins)


def centre_of(mask):
    """In LPS mm."""
    return to_lps(mask, np.argwhere(sitk.GetArrayViewFromImage(mask)).mean(axis=0))


def ball(grid, centre_lps, radius_mm):
    """A mask on the grid of any image."""
    index = np.indices(grid.GetSize()[::-1], np.float32, sparse=True)
    axes = zip(index, to_index(grid, centre_lps), spacing_mm(grid), strict=True)
    return image_like((sum(((i - at) * step) ** 2 for i, at, step in axes) <= radius_mm**2).astype(np.uint8), grid)
