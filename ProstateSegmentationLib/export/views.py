"""Square pictures of a scan's own slices, in radiological orientation, with outlines drawn on them."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import lru_cache
from io import BytesIO
from itertools import product
from typing import Self

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw

from .._shared.arrays import Array, Box, bounding_box
from ..corrections.history import Point
from ..imaging.contours import outlines
from ..imaging.geometry import box_around, spacing_mm, to_index, to_lps
from ..imaging.grid import turned, turning
from ..io.reading import Scan
from ..io.slice_names import pacs_name
from ..result.case import Result
from ..result.region import Region
from ..structures import GLAND, PLANES, TRANSITION, Structure
from .fonts import Colour, draw_text, text_width
from .surfaces import section

Lines = Mapping[str, tuple[Point, Point]]

#: For each of `PLANES`, the letters at a picture's top, left and right edges.
_LETTERS = ("ARL", "SRL", "SAP")
_MARGIN_MM = 14.0
#: A grey window is set from about so many voxels.
_SAMPLE_SIZE = 100_000
OVERSAMPLING = 2


class ImageSlices:
    """The slices of an image around a place, all at one scale and in one grey window. No voxel is copied.

    Parameters
    ----------
    image
        Any 3D image that holds ``centre_lps``.
    centre_lps, side_mm
        The middle of each picture, and its width.
    gland_lps
        (n, 3) points in the gland, whose brightness bounds the window.
    scan
        What the image was read as, for its DICOM numbers.
    """

    def __init__(
        self, image: sitk.Image, centre_lps: Array, side_mm: float, gland_lps: Array, scan: Scan | None = None
    ) -> None:
        self._whole, self._scan = image, scan
        self.centre_lps, self.side_mm, self.gland_lps = centre_lps, side_mm, gland_lps
        centre, reach = to_index(image, centre_lps), side_mm / 2 / spacing_mm(image) + 1
        size = np.array(image.GetSize()[::-1])
        first, last = (np.clip(end.round(), 0, size - 1).astype(int) for end in (centre - reach, centre + reach))
        self._box = tuple(map(slice, first.tolist(), (last + 1).tolist()))
        #: One voxel, which has the geometry of the upright box that is shown.
        self.grid = _upright_corner(image, self._box)
        self._voxels = self.voxels_of(image)
        self._other: sitk.Image | None = None
        self._black, self._white = self._window()
        #: The outlines that are drawn: a structure, and an image on the same grid that has its label there.
        self.masks: list[tuple[Structure, sitk.Image]] = []
        #: The gland's smooth surface, whose section is drawn.
        self.surface: tuple[Array, Array] | None = None

    def _window(self) -> tuple[float, float]:
        index = np.clip(to_index(self.grid, self.gland_lps).round().astype(int), 0, np.array(self._voxels.shape) - 1)
        step = max(round((self._voxels.size / _SAMPLE_SIZE) ** 0.5), 1)
        low, high = np.percentile(self._voxels[:, ::step, ::step], [0.5, 99])
        # The gland bounds the window, so that a coil's glare nearby does not leave it dark.
        gland = max(np.percentile(self._voxels[tuple(index.T)], 99) - low, 1e-20)
        return float(low), float(low + np.clip(high - low, gland, 1.6 * gland))

    def voxels_of(self, image: sitk.Image) -> Array:
        """An upright view of the part that is shown, of any image on the same grid. The image must outlive it."""
        return turned(sitk.GetArrayViewFromImage(image)[self._box], *turning(self._whole)[:2])

    def outlining(self, *masks: tuple[Structure, sitk.Image]) -> Self:
        """The same slices with other `masks`."""
        other = copy(self)
        other.masks = list(masks)
        return other

    def showing(self, image: sitk.Image, black: float, white: float) -> Self:
        """The same slices and outlines over another image, on any grid, in a given grey window."""
        other = copy(self)
        other._other, other._black, other._white = image, black, white
        return other

    def through(self, lps_mm: Sequence[float] | Array, axis: int) -> int:
        """The slice across ``axis`` that is nearest to a point."""
        return int(np.clip(round(to_index(self.grid, np.array(lps_mm))[axis]), 0, self._voxels.shape[axis] - 1))

    def of_scan(self, scan_axis: int, number: int) -> tuple[int, int] | None:
        """The axis and index here of a slice of the whole image, or None if it is far from the gland."""
        axis, index = _same_slice(self._whole, 2 - scan_axis, number, self.grid)
        return (axis, index) if 0 <= index < self._voxels.shape[axis] else None

    def caption(self, axis: int, index: int) -> str:
        """The plane, with the PACS's numbers or else the slice's place in the image's own order, counted from 1."""
        own, number = _same_slice(self.grid, axis, index, self._whole)
        plane = PLANES[axis].capitalize()
        if name := self._scan and pacs_name(self._scan, number, 2 - own):
            return f"{plane}, {name}"
        return f"{plane} {number + 1} of {self._whole.GetSize()[2 - own]}"

    def picture(self, axis: int, index: int, pixels: int, lines: Lines | None = None) -> Image.Image:
        """One view, with the outlines, a 10 mm bar and any measured lines under their names."""
        side = pixels * OVERSAMPLING
        centre = np.delete(to_index(self.grid, self.centre_lps), axis).round(6)
        scale = np.delete(spacing_mm(self.grid), axis) * side / self.side_mm * [1 if axis == 0 else -1, 1]

        def on_screen(points: Array) -> list[float]:
            return list(((points - centre) * scale + side / 2)[:, ::-1].ravel().tolist())

        picture = _enlarged(self._grey(axis, index), centre, side / 2 / np.abs(scale), pixels)
        if scale[0] < 0:
            picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        ink = _legend(axis, side, self.side_mm).copy()
        draw, width = ImageDraw.Draw(ink), _line_width(side)
        for structure, labels in self.masks:
            plane = np.moveaxis(self.voxels_of(labels), axis, 0)[index]
            for loop in loops_of(plane == structure.label if structure is TRANSITION else plane):
                draw.line(on_screen(loop), structure.rgb, width if structure is GLAND else width - 1)
        if self.surface:
            vertices, triangles = self.surface
            for segment in np.delete(section(to_index(self.grid, vertices), triangles, axis, index), axis, axis=2):
                draw.line(on_screen(segment), GLAND.rgb, width - 1)
        for name, ends in (lines or {}).items():
            x0, y0, x1, y1 = on_screen(np.delete(to_index(self.grid, np.array(ends)), axis, axis=1))
            draw.line([x0, y0, x1, y1], "white", width - 2 if name else 2)
            if name == "length":
                write(draw, (x0, y0 + side / 26), name.capitalize(), side / 24, "centre")
            elif name:
                write(draw, (x0 - side / 60, y0), name.capitalize(), side / 24, "right")
        picture, ink = picture.convert("RGB"), ink.reduce(OVERSAMPLING)
        picture.paste(ink, mask=ink)
        return picture

    def figure(self, axis: int, index: int, pixels: int, lines: Lines | None = None) -> tuple[str, Image.Image]:
        """A `caption` with its `picture`."""
        return self.caption(axis, index), self.picture(axis, index, pixels, lines)

    def _grey(self, axis: int, index: int) -> Array:
        plane = np.moveaxis(self._voxels, axis, 0)[index]
        if self._other is not None:
            size = np.insert(plane.shape, axis, 1)[::-1].tolist()
            origin = to_lps(self.grid, index * np.eye(3)[axis]).tolist()
            grid = origin, self.grid.GetSpacing(), self.grid.GetDirection()
            resampled = sitk.Resample(self._other, size, sitk.Transform(), sitk.sitkLinear, *grid, 0, sitk.sitkFloat32)
            plane = sitk.GetArrayFromImage(resampled).reshape(plane.shape)
        grey = (plane - np.float32(self._black)) * np.float32(255 / (self._white - self._black))
        return np.ascontiguousarray(np.clip(grey, 0, 255), np.uint8)


class Slices(ImageSlices):
    """The scan's slices around a result's gland, with the gland, its zones and every region outlined.

    Parameters
    ----------
    result
        What to show.
    also
        Regions that must be in view, however far from the gland.
    """

    def __init__(self, result: Result, also: Iterable[Region] = ()) -> None:
        gland, tight = result.gland, box_around(result.gland)
        boxes = [tight, *(box_around(region.mask) for region in also)]
        corners = np.array([list(product(*((part.start, part.stop - 1) for part in box))) for box in boxes])
        first, last = corners.min(axis=(0, 1)), corners.max(axis=(0, 1))
        size_mm = float(((last + 1 - first) * spacing_mm(gland)).max())
        side_mm = max(size_mm + 2 * _MARGIN_MM, 1.45 * size_mm)
        centre_lps = to_lps(gland, (first + last) / 2)
        super().__init__(result.scan.image, centre_lps, side_mm, _sample_lps(gland, tight), result.scan)

        # The peripheral zone is what lies between the two outlines.
        self.masks = [] if result.zones is None else [(TRANSITION, result.zones)]
        self.masks += [(GLAND, gland), *((region.structure, region.mask) for region in result.regions)]
        ends = to_index(self.grid, to_lps(gland, corners[0])).round()[:, 0]
        self._apex, self._base = int(ends.min()), int(ends.max())
        self.middle = to_index(self.grid, self.gland_lps).round().mean(axis=0).round().astype(int)

    def apex_to_base(self, most: int) -> list[int]:
        """Evenly spread axial slices, from the gland's first to its last."""
        return [int(i) for i in np.linspace(self._apex, self._base, min(most, self._base - self._apex + 1)).round()]


def _upright_corner(image: sitk.Image, box: Box) -> sitk.Image:
    """The first voxel of a box once it is turned upright, as an image with the turned axes."""
    order, signs, directions = turning(image)
    corner = [side.start if signs[order.index(axis)] > 0 else side.stop - 1 for axis, side in enumerate(box)]
    grid = sitk.Image((1, 1, 1), sitk.sitkUInt8)
    grid.SetOrigin(to_lps(image, np.array(corner)).tolist())
    grid.SetSpacing(spacing_mm(image)[list(order)][::-1].tolist())
    grid.SetDirection(directions[:, ::-1].ravel().tolist())
    return grid


def _sample_lps(mask: sitk.Image, box: Box) -> Array:
    """The positions of voxels from all over a mask, within its tight box."""
    voxels = turned(sitk.GetArrayViewFromImage(mask)[box], *turning(mask)[:2])
    step = max(round((voxels.size / _SAMPLE_SIZE) ** 0.5), 1)
    index = np.argwhere(voxels[:, ::step, ::step]) * (1, step, step)
    return to_lps(_upright_corner(mask, box), index if len(index) else np.argwhere(voxels))


def loops_of(plane: Array) -> list[Array]:
    """The outlines of a 2D mask as (row, column) points, each running past its start so that it is drawn closed."""
    if not plane.any():
        return []
    box = bounding_box(plane, 0, (1, 1))
    return [np.concatenate([loop, loop[:2]]) + [side.start for side in box] for loop in outlines(plane[box])]


def _enlarged(plane: Array, centre: Array, reach: Array, pixels: int) -> Image.Image:
    """The square within ``reach`` (rows, columns) of an index of a slice, and black beyond the slice."""
    corner, step, picture = centre + 0.5 - reach, 2 * reach / pixels, Image.new("L", (pixels, pixels))
    ends = np.clip([np.ceil(-corner / step), np.floor((plane.shape - corner) / step)], 0, pixels)
    (top, left), (bottom, right) = np.clip(corner + ends * step, 0, plane.shape).tolist()
    (y, x), (height, width) = ends[0].astype(int).tolist(), (ends[1] - ends[0]).astype(int).tolist()
    if height > 0 and width > 0:
        box = (left, top, right, bottom)
        picture.paste(Image.fromarray(plane).resize((width, height), Image.Resampling.BICUBIC, box), (x, y))
    return picture


def _line_width(side: int) -> int:
    return max(round(side / 140), 4)


@lru_cache(maxsize=4)
def _legend(axis: int, side: int, side_mm: float) -> Image.Image:
    """A clear sheet with the 10 mm bar and the letters, which a row of pictures shares. Its alpha is premultiplied."""
    ink = Image.new("RGBa", (side, side))
    draw, bar, edge = ImageDraw.Draw(ink), 10 * side / side_mm, side / 40
    draw.line([edge, side - edge, edge + bar, side - edge], "white", _line_width(side) - 2)
    write(draw, (edge, side - 2.1 * edge), "10 mm", side / 26, "left")
    places = ((side / 2, 1.3 * edge), "centre"), ((edge / 2, side / 2), "left"), ((side - edge / 2, side / 2), "right")
    for letter, (place, align) in zip(_LETTERS[axis], places, strict=True):
        write(draw, place, letter, side / 26, align, "silver")
    return ink


def _same_slice(image: sitk.Image, axis: int, index: int, other: sitk.Image) -> tuple[int, int]:
    """The array axis and index in ``other``, which is a turned crop or its whole, of a slice of an image."""
    ends = to_index(other, to_lps(image, np.outer([index, index + 1], np.eye(3)[axis])))
    other_axis = int(np.abs(ends[1] - ends[0]).argmax())
    return other_axis, round(ends[0, other_axis])


def encoded(picture: Image.Image, kind: str) -> bytes:
    """The bytes of a PNG or JPEG file."""
    buffer = BytesIO()
    picture.save(buffer, kind, quality=88, subsampling=0, compress_level=3)
    return buffer.getvalue()


def write(
    draw: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    size: float,
    align: str,
    colour: Colour = "white",
    halo: Colour = "black",
) -> None:
    """Draw one line that is legible on any ground, with its "left", "centre" or "right" at a place."""
    line, pixels = " ".join(text.split()), round(size)
    left = place[0] - text_width(line, pixels) * {"left": 0, "centre": 0.5, "right": 1}[align]
    draw_text(draw, (left, place[1] + 0.35 * size), line, pixels, colour, halo=halo)
