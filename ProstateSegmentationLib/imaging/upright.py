"""A scan as the pipeline sees it, and the way back to the scan's own grid."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, bounding_box
from .geometry import image_around, spacing_mm, to_lps
from .grid import Grid, turned, turning


def turned_back(part: Array, first: Array, reference: sitk.Image) -> sitk.Image:
    """An image on the grid of ``reference``, zero but for upright voxels that start at the upright index ``first``."""
    order, signs, _ = turning(reference)
    shape, back = np.array(reference.GetSize()[::-1])[list(order)], np.argsort(order)
    starts = np.where(signs > 0, first, shape - first - part.shape)
    box = tuple(slice(starts[axis], starts[axis] + part.shape[axis]) for axis in back)
    return image_around(turned(part, tuple(back), signs[back]), box, reference)


class UprightScan:
    """A scan turned upright, without any blank border that an earlier program padded it with.

    Its ``voxels`` run nearest to (superior, posterior, left), and lie on its ``grid``.

    Parameters
    ----------
    image
        A 3D image in any of the 48 voxel orders, oblique or not.
    """

    def __init__(self, image: sitk.Image) -> None:
        self.image = image
        self._order, self._signs, direction = turning(image)
        voxels = turned(sitk.GetArrayViewFromImage(image), self._order, self._signs)
        voxel_mm = spacing_mm(image)[list(self._order)]
        faces = (voxels.swapaxes(0, axis)[end] for axis in range(3) for end in (0, -1))
        self._box = tuple(slice(0, length) for length in voxels.shape)
        # A blank border shows as a face of one value, so most scans need no pass over all their voxels.
        if any(face.min() == face.max() for face in faces):
            self._box = bounding_box(voxels > voxels.min(), 0, voxel_mm)
        #: A read-only view, which is valid as long as this object holds the image.
        self.voxels = voxels[self._box]
        self.grid = Grid(self.voxels.shape, voxel_mm, np.zeros(3), direction)
        first = [self._own_index(axis, 0) for axis in np.argsort(self._order)]
        self._origin_lps = to_lps(image, np.array(first))

    def _own_index(self, axis: int, index: int) -> int:
        index += self._box[axis].start
        return index if self._signs[axis] > 0 else self.image.GetSize()[2 - self._order[axis]] - 1 - index

    def _view(self, own: Array) -> Array:
        return turned(own, self._order, self._signs)[self._box]

    @property
    def slice_axis(self) -> int:
        """The image's axis, in SimpleITK's order, that counts axial slices."""
        return 2 - self._order[0]

    def slice_number(self, index: int) -> int:
        """The index along `slice_axis` of an upright slice."""
        return self._own_index(0, index)

    def from_lps(self, points_lps: Array) -> Array:
        """Positions on the grid's axes of (n, 3) patient coordinates."""
        return np.asarray((points_lps - self._origin_lps) @ self.grid.direction)

    def to_lps(self, positions_mm: Array) -> Array:
        """Patient coordinates of (n, 3) positions."""
        return np.asarray(self._origin_lps + positions_mm @ self.grid.direction.T)

    def box_of(self, grid: Grid) -> Box:
        """The upright voxels of the whole image that a crop of `grid` covers, as `Window` takes them."""
        first = np.round(self.grid.index(grid.start_mm)).astype(int) + [side.start for side in self._box]
        return tuple(slice(int(start), int(start) + length) for start, length in zip(first, grid.shape, strict=True))

    def from_image(self, image: sitk.Image) -> Array:
        """The upright voxels of another image on the scan's grid."""
        return self._view(sitk.GetArrayFromImage(image))

    def to_image(self, part: Array, grid: Grid) -> sitk.Image:
        """An image on the scan's own grid, zero but for ``part``, which lies on a crop of `grid`."""
        return turned_back(part, np.array([side.start for side in self.box_of(grid)]), self.image)
