"""An outline as a value, and the one that corrections start from."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from .._shared.threads import map_threads
from ..imaging.compressed import CompressedImage, voxel_digest
from ..imaging.geometry import Geometry, nonzero_box
from ..imaging.masks import fitted_labels


@dataclass(frozen=True)
class Outline:
    """A gland of 0 and 1, and zones that fill it."""

    gland: CompressedImage
    zones: CompressedImage | None

    @classmethod
    def of(cls, gland: sitk.Image, zones: sitk.Image | None) -> "Outline":
        return cls(CompressedImage.of(gland), None if zones is None else CompressedImage.of(zones))

    @classmethod
    def fitted(cls, gland: sitk.Image, zones: sitk.Image | None) -> "Outline":
        """As `of`, with the zones cut or extended to fill the gland. An empty gland has none."""
        compressed = CompressedImage.of(gland)
        fitted = None if compressed.is_empty else fitted_labels(gland, zones)
        if fitted is None:
            return cls(compressed, None)
        return cls(compressed, CompressedImage.of_voxels(fitted[0], compressed.geometry, compressed.first))

    def images(self) -> tuple[sitk.Image, sitk.Image | None]:
        """The gland and the zones, on the scan's grid."""
        if self.zones is None:
            return self.gland.image(), None
        # On a large grid, most of the time goes into clearing each image's memory.
        gland, zones = map_threads(CompressedImage.image, (self.gland, self.zones))
        return gland, zones

    def has_voxels_of(self, gland: sitk.Image, zones: sitk.Image | None) -> bool:
        if self.zones is None or zones is None:
            return self.zones is None and zones is None and self.gland.digest == voxel_digest(gland)
        return map_threads(voxel_digest, (gland, zones)) == [self.gland.digest, self.zones.digest]


@dataclass(frozen=True)
class LevelSetRun:
    """How the level set gave an outline."""

    iterations: int
    #: The control points of each seed curve, in LPS mm. There is none if it started from the automatic outline.
    seed: tuple[tuple[tuple[float, ...], ...], ...] = ()


@dataclass(frozen=True)
class Start:
    """An outline before its corrections."""

    outline: Outline
    #: Whether a person drew or supplied it. Corrections change such an outline only near themselves.
    by_person: bool = False
    #: From `quantized`. Corrections never use finer steps, so they give the same voxels after a case is stored.
    likelihood: CompressedImage | None = None
    level_set: LevelSetRun | None = None


def quantized(likelihood: sitk.Image | None) -> CompressedImage | None:
    """A likelihood from 0 to 1, in 8 bits from 0 to 255."""
    if likelihood is None:
        return None
    voxels = sitk.GetArrayViewFromImage(likelihood)
    box = nonzero_box(voxels)
    levels = (255 * voxels[box]).round().astype(np.uint8)
    return CompressedImage.of_voxels(levels, Geometry.of(likelihood), tuple(side.start for side in box))
