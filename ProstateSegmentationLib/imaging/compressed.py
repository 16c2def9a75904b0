"""An image as a small, immutable value, so that a history can hold many and a file can hold them as text."""

import hashlib
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box
from .geometry import Geometry, nonzero_box

#: Each click reads the same gland, zones, likelihood and strokes again.
_inflated = lru_cache(maxsize=6)(zlib.decompress)


@dataclass(frozen=True, eq=False)
class CompressedImage:
    """The box of a 3D image that holds its non-zero voxels. Two are equal if their voxels are."""

    geometry: Geometry
    #: The box's first (z, y, x) index, and its size.
    first: tuple[int, ...]
    shape: tuple[int, ...]
    #: NumPy's code for the voxels' type and byte order.
    dtype: str
    deflated: bytes = field(repr=False)

    @classmethod
    def of(cls, image: sitk.Image) -> "CompressedImage":
        return cls.of_voxels(sitk.GetArrayViewFromImage(image), Geometry.of(image))

    @classmethod
    def of_voxels(cls, voxels: Array, geometry: Geometry, first: tuple[int, ...] = (0, 0, 0)) -> "CompressedImage":
        """An image that is zero but for the (z, y, x) ``voxels``, which begin at the index ``first``."""
        box = nonzero_box(voxels)
        part = np.ascontiguousarray(voxels[box])
        start = tuple(int(offset + side.start) if part.size else 0 for offset, side in zip(first, box, strict=True))
        return cls(geometry, start, part.shape, part.dtype.str, zlib.compress(part.tobytes(), 1))

    @property
    def box(self) -> Box:
        return tuple(slice(start, start + length) for start, length in zip(self.first, self.shape, strict=True))

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @cached_property
    def digest(self) -> str:
        """The same as `voxel_digest` of the image."""
        return _digest(self.cropped(), self.box)

    def cropped(self) -> Array:
        """The voxels of `box`, read-only."""
        return np.frombuffer(_inflated(self.deflated), self.dtype).reshape(self.shape)

    def voxels(self) -> Array:
        """All the (z, y, x) voxels."""
        voxels = np.zeros(self.geometry.size[::-1], self.dtype)
        voxels[self.box] = self.cropped()
        return voxels

    def image(self) -> sitk.Image:
        part = sitk.GetImageFromArray(np.zeros((1, 1, 1), self.dtype) if self.is_empty else self.cropped())
        image = self.geometry.blank(part.GetPixelID())
        if not self.is_empty:
            image[self.box[::-1]] = part
        return image

    def cropped_image(self) -> sitk.Image:
        """An image of `box` alone, which is not empty, in its place."""
        image, grid = sitk.GetImageFromArray(self.cropped()), self.geometry
        image.SetOrigin(grid.origin)
        image.SetSpacing(grid.spacing)
        image.SetDirection(grid.direction)
        image.SetOrigin(image.TransformIndexToPhysicalPoint(self.first[::-1]))
        return image

    def placed_on(self, geometry: Geometry) -> "CompressedImage":
        """The same voxels with exactly ``geometry``, if they have it but for the digits that files lose."""
        return replace(self, geometry=geometry) if self.geometry.matches(geometry) else self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CompressedImage) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


def voxel_digest(image: sitk.Image) -> str:
    """Changes with the value or the index of any voxel. It is quick for a mask, which is mostly zero."""
    voxels = sitk.GetArrayViewFromImage(image)
    box = nonzero_box(voxels)
    return _digest(voxels[box], box)


def _digest(part: Array, box: Box) -> str:
    digest = hashlib.sha256(str([(int(side.start), int(side.stop)) for side in box]).encode())
    digest.update(part.tobytes())
    return digest.hexdigest()
