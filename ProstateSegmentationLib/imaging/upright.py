"""A scan as the pipeline sees it, and the way back to the scan's own grid."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box
from .geometry import image_around, to_lps
from .grid import Grid, turned, turning, upright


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
        self._order, self._signs, _ = turning(image)
        voxels, whole = upright(image)
        self._box = bounding_box(voxels > voxels.min(), 0, whole.spacing_mm)
        self.voxels = voxels[self._box]
        self.grid = Grid(self.voxels.shape, whole.spacing_mm, np.zeros(3), whole.direction)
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

    def from_image(self, image: sitk.Image) -> Array:
        """The upright voxels of another image on the scan's grid."""
        return self._view(sitk.GetArrayFromImage(image))

    def to_image(self, part: Array, grid: Grid) -> sitk.Image:
        """An image on the scan's own grid, zero but for ``part``, which lies on a crop of `grid`."""
        first = np.round(self.grid.index(grid.start_mm)).astype(int) + [side.start for side in self._box]
        return turned_back(part, first, self.image)
