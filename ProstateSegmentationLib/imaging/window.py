"""An upright box of a scan's own voxels, so that a correction costs no more in a large scan than in a small one."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box
from ..errors import InputError
from .compressed import CompressedImage
from .geometry import Geometry, nonzero_box, spacing_mm, to_lps
from .grid import Grid, turned, turning
from .planes import Plane
from .upright import turned_back

Mask = sitk.Image | CompressedImage


class Window:
    """A box of an image's grid, with its axes nearest to (superior, posterior, left).

    Positions are millimetres along those axes from the whole grid's first upright voxel.
    """

    def __init__(self, image: sitk.Image, box: Box | None = None) -> None:
        self.image = image
        self._order, self._signs, direction = turning(image)
        shape = np.array(image.GetSize()[::-1])[list(self._order)]
        #: The whole image's grid, and that of the box.
        self.whole = Grid(tuple(shape.tolist()), spacing_mm(image)[list(self._order)], np.zeros(3), direction)
        self._box = box or tuple(slice(0, length) for length in self.whole.shape)
        self.grid = self.whole.crop(self._box)
        self._origin_lps = to_lps(image, np.where(self._signs > 0, 0, shape - 1)[np.argsort(self._order)])

    @classmethod
    def around(
        cls,
        masks: Iterable[Mask | None],
        margin_mm: float,
        positions_mm: Array | None = None,
        *,
        on: sitk.Image | None = None,
    ) -> "Window":
        """The box that holds the non-zero voxels of some masks, and (n, 3) positions, with a margin.

        It is a box of the image ``on``, or else of the first mask.
        """
        given = [mask for mask in masks if mask is not None]
        image = given[0] if on is None else on
        assert isinstance(image, sitk.Image)
        window = cls(image)
        whole = window.whole
        corners = [] if positions_mm is None else [whole.index(positions_mm)]
        for mask in given:
            if isinstance(mask, CompressedImage):
                size, box = mask.geometry.size, mask.box
            else:
                size, box = mask.GetSize(), nonzero_box(sitk.GetArrayViewFromImage(mask))
            if size != image.GetSize():
                raise InputError("The outline and its edits lie on different grids; give all on the scan's own grid.")
            if box[0].stop:
                index = np.array([[side.start for side in box], [side.stop - 1 for side in box]])[:, window._order]
                corners.append(np.where(window._signs > 0, index, np.array(whole.shape) - 1 - index))
        index, margin = np.concatenate(corners or [np.zeros((1, 3))]), np.ceil(margin_mm / whole.spacing_mm)
        first, last = (
            np.clip(np.round(corner), 0, np.array(whole.shape) - 1).astype(int).tolist()
            for corner in (index.min(0) - margin, index.max(0) + margin)
        )
        return cls(image, tuple(slice(low, high + 1) for low, high in zip(first, last, strict=True)))

    @property
    def slice_axis(self) -> int:
        """The image's axis, in SimpleITK's order, that counts axial slices."""
        return 2 - self._order[0]

    def subsampled(self, step: int) -> "Window":
        """The same box, for reading only the middle voxel of each ``step`` by ``step`` block of its slices."""
        window, across = copy(self), self._box[0]
        window._box = (across, *(slice(side.start + step // 2, side.stop, step) for side in self._box[1:]))
        shape = tuple(len(range(side.start, side.stop, side.step or 1)) for side in window._box)
        start_mm = self.grid.position_mm(np.array([0, step // 2, step // 2]))
        window.grid = Grid(shape, self.grid.spacing_mm * (1, step, step), start_mm)
        return window

    def _turned(self, own: Array) -> Array:
        return turned(own, self._order, self._signs)

    def read(self, image: Mask | None) -> Array:
        """A copy of the box's voxels from an image on the same grid; zeros for None."""
        if image is None:
            return np.zeros(self.grid.shape, np.uint8)
        if isinstance(image, CompressedImage):
            return self._read_compressed(image)
        return np.array(self._turned(sitk.GetArrayViewFromImage(image))[self._box], order="C")

    def _read_compressed(self, image: CompressedImage) -> Array:
        part, first = self._turned(image.cropped()), np.array(image.first)[list(self._order)]
        first = np.where(self._signs > 0, first, self.whole.shape - first - part.shape)
        source, target = [], []
        for side, start, length in zip(self._box, first, part.shape, strict=True):
            wanted = np.arange(side.start, side.stop, side.step) - start
            held = np.flatnonzero((wanted >= 0) & (wanted < length))
            if not len(held):
                return np.zeros(self.grid.shape, part.dtype)
            source.append(slice(wanted[held[0]], wanted[held[-1]] + 1, side.step))
            target.append(slice(held[0], held[-1] + 1))
        voxels = np.zeros(self.grid.shape, part.dtype)
        voxels[tuple(target)] = part[tuple(source)]
        return voxels

    def compressed(self, labels: Array) -> CompressedImage:
        """As `to_image`, at a cost that does not grow with the whole grid."""
        lows, highs = np.array([(side.start, side.stop) for side in self._box]).T
        back = np.argsort(self._order)
        first = np.where(self._signs > 0, lows, self.whole.shape - highs)[back]
        own = np.flip(np.asarray(labels, np.uint8), tuple(np.flatnonzero(self._signs < 0))).transpose(back)
        return CompressedImage.of_voxels(own, Geometry.of(self.image), tuple(first))

    def to_image(self, labels: Array) -> sitk.Image:
        """An 8-bit image on the whole grid, zero outside the box."""
        return turned_back(np.asarray(labels, np.uint8), np.array([side.start for side in self._box]), self.image)

    def from_lps(self, points_lps: Array) -> Array:
        """Positions of (n, 3) patient coordinates."""
        return np.asarray((points_lps - self._origin_lps) @ self.whole.direction)

    def to_lps(self, positions_mm: Array) -> Array:
        """Patient coordinates of (n, 3) positions."""
        return np.asarray(self._origin_lps + positions_mm @ self.whole.direction.T)

    def holds(self, positions_mm: Array, slack_mm: float = 0.0) -> Array:
        """Which of (n, 3) positions lie in the scan."""
        reach_mm = np.array(self.whole.shape) * self.whole.spacing_mm / 2 + slack_mm
        return np.asarray((np.abs(positions_mm - self.whole.centre_mm) <= reach_mm).all(axis=1))

    def slices(self, ends: Mapping[str, int]) -> dict[str, int]:
        """Named slices of the image, as indices along the box's first axis. One outside the scan is refused."""
        count = self.whole.shape[0]
        for name, index in ends.items():
            if not 0 <= index < count:
                raise InputError(f"The {name} slice lies outside the scan; choose one of its {count} slices.")
        upright = {name: index if self._signs[0] > 0 else count - 1 - index for name, index in ends.items()}
        return {name: int(index) - self._box[0].start for name, index in upright.items()}

    def ball(self, centre_mm: Array, radius_mm: float) -> Array:
        """Which voxels of the box lie within a distance of a position."""
        axes = zip(
            np.indices(self.grid.shape, sparse=True), self.grid.index(centre_mm), self.grid.spacing_mm, strict=True
        )
        return np.asarray(sum(((axis - centre) * step) ** 2 for axis, centre, step in axes) <= radius_mm**2)

    def on_planes(self, curves_lps: Sequence[Array]) -> Array:
        """Which voxels of the box lie in the plane of one of the curves."""
        found = np.zeros(self.grid.shape, bool)
        for curve in curves_lps:
            plane = Plane.through(self.grid.index(self.from_lps(curve)))
            normal, axes = plane.axes[2], np.indices(self.grid.shape, np.float32, sparse=True)
            height = sum(np.float32(part) * axis for part, axis in zip(normal, axes, strict=True))
            found |= np.abs(height - normal @ plane.centre) <= np.abs(normal).max() / 2
        return found
