"""Pictures of an outline on its scan, in radiological orientation."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw, ImageFont

from .._shared.arrays import Array
from .._shared.files import PathLike, replacing
from ..errors import InputError
from ..imaging.geometry import box_around, spacing_mm, to_index, to_lps, upright_crop
from ..structures import GLAND, TRANSITION
from .masks import structures
from .measurements import Point, measure
from .outlines import outlines
from .result import Result

#: By the upright array axis that each plane cuts, with the letters at its top and right edges.
PLANES = ("Axial", "Coronal", "Sagittal")
_LETTERS = ("AL", "SL", "SP")
_MARGIN_MM = 14.0
_OVERSAMPLING = 2
_TILE = 320
_DOUBT_RGB = (255, 170, 60)


class Slices:
    """The scan's own slices around the gland, all at one scale and one grey window."""

    def __init__(self, result: Result) -> None:
        self._scan = result.scan.image
        tight = box_around(result.gland)
        size_mm = np.array([part.stop - part.start for part in tight]) * spacing_mm(result.gland)
        self._side_mm = float(max(size_mm.max() + 2 * _MARGIN_MM, 1.45 * size_mm.max()))
        box = box_around(result.gland, (self._side_mm - size_mm.min()) / 2)
        self._image = upright_crop(self._scan, box)
        zones = None if result.zones is None else upright_crop(result.zones, box)
        masks = structures(upright_crop(result.gland, box), zones)
        #: The peripheral zone is what lies between the two outlines.
        self.masks = {s: sitk.GetArrayFromImage(masks[s]) for s in (TRANSITION, GLAND) if s in masks}
        voxels = np.argwhere(self.masks[GLAND])
        self._first, self._last = voxels.min(axis=0), voxels.max(axis=0)
        self.middle = voxels.mean(axis=0).round().astype(int)
        grey = sitk.GetArrayViewFromImage(self._image)
        low, high = np.percentile(grey[:, ::2, ::2], [0.5, 99])
        # The gland bounds the window, so that a coil's glare nearby does not leave it dark.
        gland = max(np.percentile(grey[self.masks[GLAND] != 0], 99) - low, 1e-20)
        self._grey = np.clip((grey - low) * 255 / np.clip(high - low, gland, 1.6 * gland), 0, 255).astype(np.uint8)

    def apex_to_base(self, most: int) -> list[int]:
        """Evenly spread axial slices, from the gland's first to its last."""
        first, last = self._first[0], self._last[0]
        return [int(i) for i in np.linspace(first, last, min(most, last - first + 1)).round()]

    def through(self, lps_mm: Sequence[float], axis: int) -> int:
        """The slice across ``axis`` that holds a point."""
        return round(to_index(self._image, np.array(lps_mm))[axis])

    def of_scan(self, scan_axis: int, number: int) -> tuple[int, int] | None:
        """The axis and index here of a slice of the scan, or None if it is far from the gland."""
        ends = to_index(self._image, to_lps(self._scan, np.outer([number, number + 1], np.eye(3)[2 - scan_axis])))
        axis = int(np.abs(ends[1] - ends[0]).argmax())
        index = round(ends[0, axis])
        return (axis, index) if 0 <= index < self._grey.shape[axis] else None

    def caption(self, axis: int, index: int) -> str:
        """The plane and the slice's place in the scan's own order, counted from 1."""
        ends = to_index(self._scan, to_lps(self._image, np.outer([index, index + 1], np.eye(3)[axis])))
        own = int(np.abs(ends[1] - ends[0]).argmax())
        return f"{PLANES[axis]} {round(ends[0, own]) + 1} of {self._scan.GetSize()[2 - own]}"

    def picture(
        self, axis: int, index: int, pixels: int, lines: Mapping[str, tuple[Point, Point]] | None = None
    ) -> Image.Image:
        """One square view, with the outlines, a 10 mm bar and any measured lines."""
        side = pixels * _OVERSAMPLING
        centre, spacing = np.delete((self._first + self._last) / 2, axis), np.delete(spacing_mm(self._image), axis)
        scale = spacing * side / self._side_mm * [1 if axis == 0 else -1, 1]

        def on_screen(points: Array) -> list[float]:
            return list(((points - centre) * scale + side / 2)[:, ::-1].ravel())

        corner = centre + 0.5 - side / 2 / scale
        picture = (
            Image.fromarray(self._grey.take(index, axis))
            .transform(
                (pixels, pixels),
                Image.Transform.AFFINE,
                (_OVERSAMPLING / scale[1], 0, corner[1], 0, _OVERSAMPLING / scale[0], corner[0]),
                Image.Resampling.BICUBIC,
            )
            .convert("RGB")
        )
        ink = Image.new("RGBA", (side, side))
        draw, width = ImageDraw.Draw(ink), max(round(side / 140), 4)
        for structure, mask in self.masks.items():
            thick = width if structure is GLAND else width - 1
            for loop in outlines(mask.take(index, axis)):
                draw.line(on_screen(np.concatenate([loop, loop[:2]])), structure.rgb, thick, "curve")
        for name, ends in (lines or {}).items():
            x0, y0, x1, y1 = on_screen(np.delete(to_index(self._image, np.array(ends)), axis, axis=1))
            draw.line([x0, y0, x1, y1], "white", width - 2)
            upright = name == "length"
            place = (x0, y0 + side / 60) if upright else (x0 - side / 60, y0)
            _write(draw, place, name.capitalize(), side / 24, "ma" if upright else "rm")
        bar, edge = 10 * side / self._side_mm, side / 40
        draw.line([edge, side - edge, edge + bar, side - edge], "white", width - 2)
        _write(draw, (edge, side - 1.5 * edge), "10 mm", side / 26, "ls")
        _write(draw, (side / 2, edge / 2), _LETTERS[axis][0], side / 26, "ma", "silver")
        _write(draw, (side - edge / 2, side / 2), _LETTERS[axis][1], side / 26, "rm", "silver")
        ink = ink.reduce(_OVERSAMPLING)
        picture.paste(ink, mask=ink)
        return picture

    def three_planes(self, lines: Mapping[str, tuple[Point, Point]], pixels: int) -> list[tuple[str, Image.Image]]:
        """Captions and views through the gland, with the diameters on the slices where they were measured."""
        views: tuple[tuple[int, int, list[str]], ...] = (
            (0, self.through(lines["width"][0], 0), ["width"]),
            (2, self.through(lines["length"][0], 2), ["height", "length"]),
            (1, self.middle[1], []),
        )
        return [
            (self.caption(axis, index), self.picture(axis, index, pixels, {name: lines[name] for name in names}))
            for axis, index, names in views
        ]


def write_overlay(result: Result, path: PathLike) -> None:
    """Write a PNG of three planes above six axial slices from apex to base."""
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"Cannot write a picture as {path}; end the name with .png.")
    slices, sizes = Slices(result), measure(result.gland)
    tiles = slices.three_planes(sizes.lines, _TILE)
    tiles += [(slices.caption(0, i), slices.picture(0, i, _TILE)) for i in slices.apex_to_base(6)]
    step, top = _TILE + 4, 40
    sheet = Image.new("RGB", (3 * step - 4, top + -(-len(tiles) // 3) * step - 4))
    draw = ImageDraw.Draw(sheet)
    for number, (caption, tile) in enumerate(tiles):
        x, y = number % 3 * step, top + number // 3 * step
        sheet.paste(tile, (x, y))
        _write(draw, (x + _TILE - 6, y + _TILE - 8), caption, 13, "rs")
    _write(draw, (8, top / 2), f"Prostate: {sizes.volume_ml:.1f} mL", 20, "lm")
    if result.quality.doubtful:
        _write(draw, (sheet.width - 8, top / 2), "Doubtful: check every slice", 20, "rm", _DOUBT_RGB)
    else:
        _write(draw, (sheet.width - 8, top / 2), "Research software, not a medical device", 14, "rm", "silver")
    with replacing(path) as scratch:
        scratch.write_bytes(encoded(sheet, "PNG"))


def thumbnail(result: Result, pixels: int = 240) -> bytes:
    """The gland's middle axial slice as a PNG."""
    slices = Slices(result)
    return encoded(slices.picture(0, slices.middle[0], pixels), "PNG")


def encoded(picture: Image.Image, kind: str) -> bytes:
    """The bytes of a PNG or JPEG file."""
    buffer = BytesIO()
    picture.save(buffer, kind, quality=88, subsampling=0, compress_level=3)
    return buffer.getvalue()


def _write(
    draw: ImageDraw.ImageDraw,
    place: tuple[float, float],
    text: str,
    size: float,
    anchor: str,
    colour: str | tuple[int, int, int] = "white",
) -> None:
    font = ImageFont.load_default(round(size))
    draw.text(place, text, colour, font, anchor, stroke_width=max(round(size / 14), 1), stroke_fill="black")
