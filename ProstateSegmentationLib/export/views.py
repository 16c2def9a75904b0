"""Square pictures of a scan's own slices, in radiological orientation, with outlines drawn on them."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from io import BytesIO
from itertools import product

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont

from .._shared.arrays import Array
from ..corrections.history import Point
from ..imaging.contours import outlines
from ..imaging.geometry import box_around, spacing_mm, to_index, to_lps, upright_crop
from ..imaging.masks import structures
from ..result.case import Result
from ..result.region import Region
from ..structures import GLAND, PLANES, TRANSITION, Structure
from .surfaces import section

Colour = str | tuple[int, ...]
Lines = Mapping[str, tuple[Point, Point]]

#: For each of `PLANES`, the letters at a picture's top, left and right edges.
_LETTERS = ("ARL", "SRL", "SAP")
_MARGIN_MM = 14.0
_MOST_POINTS = 20_000
OVERSAMPLING = 2


class Stack:
    """The slices of an image around a place, all at one scale and in one grey window.

    Parameters
    ----------
    image
        Any 3D image that holds ``centre_lps``.
    centre_lps, side_mm
        The middle of each picture, and its width.
    gland_lps
        (n, 3) points in the gland, whose brightness bounds the window.
    """

    def __init__(self, image: sitk.Image, centre_lps: Array, side_mm: float, gland_lps: Array) -> None:
        self._whole, self.centre_lps, self.side_mm, self.gland_lps = image, centre_lps, side_mm, gland_lps
        centre, reach = to_index(image, centre_lps), side_mm / 2 / spacing_mm(image) + 1
        size = np.array(image.GetSize()[::-1])
        first, last = (np.clip(end.round(), 0, size - 1).astype(int) for end in (centre - reach, centre + reach))
        self.box = tuple(map(slice, first.tolist(), (last + 1).tolist()))
        self.image = upright_crop(image, self.box)
        voxels = sitk.GetArrayViewFromImage(self.image)
        index = np.clip(to_index(self.image, gland_lps).round().astype(int), 0, np.array(voxels.shape) - 1)
        low, high = np.percentile(voxels[:, ::2, ::2], [0.5, 99])
        # The gland bounds the window, so that a coil's glare nearby does not leave it dark.
        gland = max(np.percentile(voxels[tuple(index.T)], 99) - low, 1e-20)
        self.show(voxels, low, low + np.clip(high - low, gland, 1.6 * gland))
        #: Upright masks on `image`'s grid, whose edges are drawn.
        self.masks: list[tuple[Structure, Array]] = []
        #: The gland's smooth surface, whose section is drawn.
        self.surface: tuple[Array, Array] | None = None

    def show(self, voxels: Array, black: float, white: float) -> None:
        """Take the grey values of the pictures from other voxels on `image`'s grid."""
        self._grey = np.clip((voxels - np.float32(black)) * np.float32(255 / (white - black)), 0, 255).astype(np.uint8)

    def through(self, lps_mm: Sequence[float] | Array, axis: int) -> int:
        """The slice across ``axis`` that is nearest to a point."""
        return int(np.clip(round(to_index(self.image, np.array(lps_mm))[axis]), 0, self._grey.shape[axis] - 1))

    def of_scan(self, scan_axis: int, number: int) -> tuple[int, int] | None:
        """The axis and index here of a slice of the whole image, or None if it is far from the gland."""
        axis, index = _same_slice(self._whole, 2 - scan_axis, number, self.image)
        return (axis, index) if 0 <= index < self._grey.shape[axis] else None

    def caption(self, axis: int, index: int) -> str:
        """The plane and the slice's place in the image's own order, counted from 1."""
        own, number = _same_slice(self.image, axis, index, self._whole)
        return f"{PLANES[axis].capitalize()} {number + 1} of {self._whole.GetSize()[2 - own]}"

    def picture(self, axis: int, index: int, pixels: int, lines: Lines | None = None) -> Image.Image:
        """One view, with the outlines, a 10 mm bar and any measured lines under their names."""
        side = pixels * OVERSAMPLING
        centre = np.delete(to_index(self.image, self.centre_lps), axis).round(6)
        scale = np.delete(spacing_mm(self.image), axis) * side / self.side_mm * [1 if axis == 0 else -1, 1]

        def on_screen(points: Array) -> list[float]:
            return list(((points - centre) * scale + side / 2)[:, ::-1].ravel().tolist())

        picture = _enlarged(self._grey.take(index, axis), centre, side / 2 / np.abs(scale), pixels)
        if scale[0] < 0:
            picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        ink = _legend(axis, side, self.side_mm).copy()
        draw, width = ImageDraw.Draw(ink), _line_width(side)
        for structure, mask in self.masks:
            plane = mask.take(index, axis)
            for loop in outlines(plane) if plane.any() else ():
                thickness = width if structure is GLAND else width - 1
                draw.line(on_screen(np.concatenate([loop, loop[:2]])), structure.rgb, thickness)
        if self.surface:
            vertices, triangles = self.surface
            for segment in np.delete(section(to_index(self.image, vertices), triangles, axis, index), axis, axis=2):
                draw.line(on_screen(segment), GLAND.rgb, width - 1)
        for name, ends in (lines or {}).items():
            x0, y0, x1, y1 = on_screen(np.delete(to_index(self.image, np.array(ends)), axis, axis=1))
            draw.line([x0, y0, x1, y1], "white", width - 2 if name else 2)
            if name == "length":
                write(draw, (x0, y0 + side / 60), name.capitalize(), side / 24, "ma")
            else:
                write(draw, (x0 - side / 60, y0), name.capitalize(), side / 24, "rm")
        picture, ink = picture.convert("RGB"), ink.reduce(OVERSAMPLING)
        picture.paste(ink, mask=ink)
        return picture

    def figure(self, axis: int, index: int, pixels: int, lines: Lines | None = None) -> tuple[str, Image.Image]:
        """A `caption` with its `picture`."""
        return self.caption(axis, index), self.picture(axis, index, pixels, lines)


class Slices(Stack):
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
        crop = upright_crop(gland, tight)
        inside = np.argwhere(sitk.GetArrayViewFromImage(crop))
        # An even sample, which keeps the first slice and the last.
        gland_lps = to_lps(crop, inside[np.linspace(0, len(inside) - 1, min(len(inside), _MOST_POINTS)).astype(int)])
        side_mm = max(size_mm + 2 * _MARGIN_MM, 1.45 * size_mm)
        super().__init__(result.scan.image, to_lps(gland, (first + last) / 2), side_mm, gland_lps)

        zones = None if result.zones is None else upright_crop(result.zones, self.box)
        masks = structures(upright_crop(gland, self.box), zones)
        # The peripheral zone is what lies between the two outlines.
        self.masks = [(s, sitk.GetArrayFromImage(masks[s])) for s in (TRANSITION, GLAND) if s in masks]
        self.masks += [(region.structure, self.voxels_of(region.mask)) for region in result.regions]
        index = to_index(self.image, gland_lps).round()
        self._apex, self._base = int(index[:, 0].min()), int(index[:, 0].max())
        self.middle = index.mean(axis=0).round().astype(int)
        self._dicom = result.scan.dicom

    def caption(self, axis: int, index: int) -> str:
        """With the DICOM image number, where a PACS counts the slices otherwise."""
        caption = super().caption(axis, index)
        numbers = (
            self._dicom.image_at(to_lps(self.image, np.array([[index, 0, 0]]))) if self._dicom and not axis else None
        )
        if numbers and numbers[1] != _same_slice(self.image, axis, index, self._whole)[1] + 1:
            return f"{caption} (image {numbers[1]})"
        return caption

    def voxels_of(self, labels: sitk.Image) -> Array:
        """The part of an image on the scan's grid that is shown here, upright."""
        return sitk.GetArrayFromImage(upright_crop(labels, self.box))

    def apex_to_base(self, most: int) -> list[int]:
        """Evenly spread axial slices, from the gland's first to its last."""
        return [int(i) for i in np.linspace(self._apex, self._base, min(most, self._base - self._apex + 1)).round()]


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


@lru_cache(maxsize=1)
def _legend(axis: int, side: int, side_mm: float) -> Image.Image:
    """A clear sheet with the 10 mm bar and the letters, which a row of pictures shares. Its alpha is premultiplied."""
    ink = Image.new("RGBa", (side, side))
    draw, bar, edge = ImageDraw.Draw(ink), 10 * side / side_mm, side / 40
    draw.line([edge, side - edge, edge + bar, side - edge], "white", _line_width(side) - 2)
    write(draw, (edge, side - 1.5 * edge), "10 mm", side / 26, "ls")
    places = ((side / 2, edge / 2), "ma"), ((edge / 2, side / 2), "lm"), ((side - edge / 2, side / 2), "rm")
    for letter, (place, anchor) in zip(_LETTERS[axis], places, strict=True):
        write(draw, place, letter, side / 26, anchor, "silver")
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


@lru_cache(maxsize=32)
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font that Pillow itself ships, which Slicer therefore has."""
    return ImageFont.load_default(size)


def drawable(text: str) -> str:
    """Text in the ASCII that `font` is limited to: accents are dropped, and other scripts become question marks."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return letters.encode("ascii", "replace").decode()


def write(
    draw: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    size: float,
    anchor: str,
    colour: Colour = "white",
    halo: Colour = "black",
) -> None:
    """Draw one line of text that is legible on any ground."""
    line, stroke = " ".join(drawable(text).split()), max(round(size / 14), 1)
    draw.text(place, line, colour, font(round(size)), anchor, stroke_width=stroke, stroke_fill=halo)
