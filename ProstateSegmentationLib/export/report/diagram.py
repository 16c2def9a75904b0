"""The sector diagram, drawn from the patient's own outline at base, middle and apex."""

import numpy as np
import SimpleITK as sitk
from PIL import Image, ImageDraw
from scipy import ndimage

from ..._shared.arrays import Array, apply_matrices, bounding_box, interpolation_matrix, smooth
from ...imaging.geometry import spacing_mm
from ...measurement.sectors import LEVELS, SECTORS
from ..findings import Findings
from ..fonts import Colour
from ..views import OVERSAMPLING, Slices, loops_of, write
from .section import Figure

_INK = (27, 31, 36)
_LEVEL_NAMES = {"base": "Base", "mid": "Middle", "apex": "Apex"}
#: Finer pixels are thinned out to about this size.
_PIXEL_MM = 0.5
#: The outlines are traced on a square of so many cells.
_CELLS = 200
_LEVEL_OF = np.array([-1, *(LEVELS.index(sector.level) for sector in SECTORS)])
_IS_PERIPHERAL = np.array([False, *(sector.region.startswith("PZ") for sector in SECTORS)])


def diagrams(findings: Findings, slices: Slices, pixels: int) -> list[Figure]:
    """One axial slice of each level, seen from the feet, with every lesion that reaches the level projected on it."""
    pixel_mm = spacing_mm(slices.grid)[1:]
    steps = np.maximum(_PIXEL_MM // pixel_mm, 1).astype(int)

    def thinned(labels: sitk.Image) -> Array:
        return np.ascontiguousarray(slices.voxels_of(labels)[:, :: steps[0], :: steps[1]])

    sectors = thinned(findings.sectors)
    lesions = [(lesion.region.structure, thinned(lesion.region.mask)) for lesion in findings.lesions]
    if not sectors.any():
        return []
    shown = np.max([voxels.max(axis=0) for voxels in (sectors, *(mask for _, mask in lesions))], axis=0)
    square = _Square(bounding_box(shown, 0, (1, 1)), pixel_mm * steps, shown.shape)
    # Slices beyond the gland count with its nearest level.
    own = _LEVEL_OF[sectors.max(axis=(1, 2))]
    used = np.flatnonzero(own >= 0)
    levels = own[used[np.abs(np.arange(len(own))[:, None] - used).argmin(axis=1)]]
    figures = []
    for number, level in enumerate(LEVELS):
        candidates = np.flatnonzero(own == number)
        if not candidates.size:
            continue
        # The slice that shows most sectors, and then the one nearest to the middle of the level.
        index = max(candidates.tolist(), key=lambda i: (len(np.unique(sectors[i])), -abs(i - candidates.mean())))
        canvas = _Canvas(pixels)
        canvas.sectors(square.labels(sectors[index]), zoned=findings.result.zones is not None)
        for structure, mask in lesions:
            if (shadow := mask[levels == number].any(axis=0)).any():
                canvas.lesion(square.mask(shadow), structure.name, structure.rgb)
        figures.append((f"{_LEVEL_NAMES[level]}, {slices.caption(0, index).lower()}", canvas.finished()))
    return figures


class _Square:
    """Resamples axial slices smoothly to a square of `_CELLS` around a box."""

    def __init__(self, box: tuple[slice, ...], spacing: Array, shape: tuple[int, ...]) -> None:
        side_mm = 1.26 * max((part.stop - part.start) * step for part, step in zip(box, spacing, strict=True))
        offsets_mm = (np.arange(_CELLS) - (_CELLS - 1) / 2) * side_mm / _CELLS
        # Each slice gets an empty rim, which the matrices hold beyond the scan's edge.
        self._matrices = [
            interpolation_matrix((part.start + part.stop + 1) / 2 + offsets_mm / step, length + 2)
            @ smooth(np.eye(length + 2, dtype=np.float32), 0.7 * spacing.max(), [step])
            for part, step, length in zip(box, spacing, shape, strict=True)
        ]

    def _shares(self, masks: Array) -> Array:
        box = bounding_box(masks.max(axis=2), 0, (1, 1))
        matrices = [matrix[:, 1:][:, part] for matrix, part in zip(self._matrices, box, strict=True)]
        return apply_matrices(masks[box], matrices)

    def labels(self, labels: Array) -> Array:
        values = np.unique(labels[labels != 0])
        shares = self._shares(labels[..., None] == values)
        return np.asarray(values[shares.argmax(axis=2)] * (shares @ np.ones(len(values), np.float32) > 0.5))

    def mask(self, mask: Array) -> Array:
        shares = self._shares(mask[..., None])[..., 0]
        return np.asarray(shares >= shares.max() / 2)


class _Canvas:
    def __init__(self, pixels: int) -> None:
        self._side = pixels * OVERSAMPLING
        self._picture = Image.new("RGB", (self._side, self._side), "white")
        self._draw = ImageDraw.Draw(self._picture, "RGBA")
        self._names: list[tuple[Array, str, Colour]] = []

    def _on_screen(self, points: Array) -> list[float]:
        return list(((points + 0.5) * self._side / _CELLS)[..., ::-1].ravel().tolist())

    def _trace(self, mask: Array, colour: Colour, width: int) -> None:
        for loop in loops_of(mask):
            self._draw.line(self._on_screen(loop), colour, width)

    def _fill(self, mask: Array, colour: Colour, opacity: int) -> None:
        stencil = Image.fromarray(mask.astype(np.uint8) * opacity)
        self._picture.paste(colour, mask=stencil.resize(self._picture.size, Image.Resampling.BILINEAR))

    def sectors(self, labels: Array, zoned: bool) -> None:
        palette = np.array([(255, 255, 255), *(sector.structure.rgb for sector in SECTORS)], np.uint8)
        borders = (labels != np.roll(labels, 1, axis=0)) | (labels != np.roll(labels, 1, axis=1))
        fills = Image.fromarray(palette[labels * ~borders])
        self._picture.paste(fills.resize(self._picture.size, Image.Resampling.NEAREST))
        for sector, box in zip(SECTORS, ndimage.find_objects(labels), strict=False):
            if box is None:
                continue
            depth = ndimage.distance_transform_edt(np.pad(labels[box] == sector.label, 1))
            deepest = np.unravel_index(ndimage.uniform_filter(depth, 7).argmax(), depth.shape)
            if depth.max() > 2.5:
                self._names.append((np.add(deepest, [part.start - 1 for part in box]), sector.region, _INK))
        if zoned:
            self._trace(_IS_PERIPHERAL[labels], _INK, self._side // 190)
        self._trace(labels, _INK, self._side // 150)

    def lesion(self, mask: Array, name: str, rgb: tuple[int, int, int]) -> None:
        self._fill(mask, rgb, 130)
        dark = tuple(shade * 3 // 5 for shade in rgb)
        self._trace(mask, dark, self._side // 190)
        cells = np.argwhere(mask)
        row = cells[:, 0].min() - 5 if cells[:, 0].mean() < _CELLS / 2 else cells[:, 0].max() + 5
        place = np.array([row, np.clip(cells[:, 1].mean(), 34, _CELLS - 34)])
        # Its name takes the place of any sector's that it would cover.
        self._names = [old for old in self._names if old[2] != _INK or (np.abs(old[0] - place) > (7, 24)).any()]
        self._names.append((place, name if len(name) <= 18 else f"{name[:15]}...", dark))

    def finished(self) -> Image.Image:
        side = self._side
        for cell, name, colour in self._names:
            x, y = self._on_screen(cell)
            write(self._draw, (x, y), name, side / 27, "centre", colour, "white")
        marks = {
            "R": (side / 22, side / 2, side / 13),
            "L": (side - side / 22, side / 2, side / 13),
            "Anterior": (side / 2, side / 30, side / 25),
            "Posterior": (side / 2, side - side / 30, side / 25),
        }
        for text, (x, y, size) in marks.items():
            write(self._draw, (x, y), text, size, "centre", _INK, "white")
        # Without a frame, one diagram's L could be read as its neighbour's.
        self._draw.rectangle([0, 0, side - 1, side - 1], outline="gray", width=4)
        return self._picture.reduce(OVERSAMPLING)
