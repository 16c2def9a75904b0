"""A synthetic axial T2 scan of the male pelvis, drawn from geometry and random numbers alone.

Positions are millimetres from the gland's centre: x to the side, y backwards and z up.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, apply_matrices, largest_component, pool

#: An organ is a stack of ellipses, each (z, x, y, half width, half depth, turn in degrees), mirrored left to right.
Sections = Sequence[tuple[float, float, float, float, float, float]]
Signal = Array | float

# fmt: off
_OUTER_MUSCLES: tuple[Sections, ...] = (
    # Gluteus maximus, rectus abdominis, pectineus, adductors, external obturator, quadratus femoris, iliopsoas.
    ((-40, 66, 72, 48, 22, 0), (0, 64, 78, 50, 22, -5), (35, 70, 76, 52, 22, -15)),
    ((-4, 8, -66, 1, 1, 0), (4, 10, -68, 16, 4, 8), (40, 15, -72, 20, 6, 8)),
    ((-40, 58, -44, 32, 14, 30), (-10, 52, -46, 30, 11, 35), (12, 55, -49, 24, 7, 35), (36, 66, -46, 12, 6, 40)),
    ((-40, 46, -20, 44, 13, 42), (-20, 44, -26, 42, 11, 42), (-4, 44, -30, 30, 7, 42), (6, 44, -32, 8, 1, 42)),
    ((-40, 54, 6, 38, 12, 35), (-22, 46, -4, 40, 13, 40), (-8, 48, -10, 28, 9, 42), (2, 50, -14, 6, 1, 45)),
    ((-40, 94, 22, 24, 24, 0), (-12, 94, 14, 20, 26, 0), (40, 116, 16, 20, 44, 0)),
    ((-40, 100, -34, 16, 18, 0), (40, 92, -42, 16, 14, 0)),
)
_INNER_OBTURATOR: Sections = (
    (-38, 38, 20, 20, 2, 52), (-22, 39, 17, 38, 7, 54), (-8, 42, 12, 39, 11, 66), (4, 43, 8, 36, 10, 76),
    (16, 47, 12, 32, 7, 82), (40, 55, 20, 26, 4, 86))
_OBTURATOR_TENDON: Sections = ((-30, 66, 45, 12, 3, 0), (-15, 68, 47, 22, 6, 0), (10, 72, 46, 24, 6, -8),
                               (22, 74, 46, 10, 1, -10))
_BONES: tuple[Sections, ...] = (
    # Pubis, its upper branch, ischium, the hip socket's front, the head of the femur.
    ((-42, 38, 10, 30, 4, 52), (-28, 19, -16, 18, 5, 55), (-16, 12, -32, 14, 8, 55), (-2, 14, -45, 16, 11, 40),
     (9, 16, -52, 17, 9, 25), (16, 20, -54, 10, 1, 25)),
    ((0, 28, -42, 6, 1, 40), (9, 38, -40, 24, 7, 38), (18, 52, -32, 18, 8, 38), (28, 62, -26, 8, 4, 38)),
    ((-43, 56, 32, 14, 8, 50), (-22, 64, 30, 14, 13, 50), (-4, 67, 26, 17, 14, 80), (14, 69, 22, 21, 17, 80),
     (40, 74, 14, 30, 17, 90)),
    ((4, 64, -20, 1, 1, 0), (14, 66, -18, 14, 14, 0), (40, 73, -12, 16, 22, 0)),
    ((-6, 90, -3, 2, 2, 0), (2, 90, -3, 16, 16, 0), (18, 90, -3, 23, 23, 0), (34, 90, -3, 16, 16, 0),
     (42, 90, -3, 2, 2, 0)),
)
_FEMORAL_VESSELS: tuple[Sections, ...] = (
    ((-40, 88, -58, 5, 5, 0), (0, 73, -58, 5, 5, 0), (40, 58, -50, 5, 5, 0)),
    ((-40, 94, -66, 4, 4, 0), (0, 81, -64, 4, 4, 0), (40, 66, -57, 4, 4, 0)),
)
_SYMPHYSIS: Sections = ((-40, 0, -44, 7, 20, 0), (-22, 0, -42, 5, 16, 0), (-12, 0, -44, 2, 15, 0),
                        (6, 0, -52, 2, 12, 0), (14, 0, -56, 1, 4, 0))
_LEVATOR: Sections = ((-40, 0, 22, 12, 20, 0), (-32, 0, 17, 16, 29, 0), (-20, 0, 15, 21, 35, 0),
                      (-8, 0, 14, 28, 41, 0), (4, 0, 16, 35, 47, 0), (20, 0, 22, 43, 50, 0))
_INSIDE_LEVATOR: Sections = ((-19, 0, -6, 5, 10, 0), (-14, 0, -4, 15, 22, 0), (-6, 0, 4, 25, 36, 0),
                             (4, 0, 12, 32, 48, 0), (20, 0, 16, 44, 60, 0))
_VEINS: Sections = ((-24, 0, -17, 7, 4, 0), (-12, 0, -9, 16, 17, 0), (2, 0, 0, 30, 26, 0), (22, 0, 8, 36, 22, 0),
                    (44, 0, 14, 38, 10, 0))
_PENILE_BULB: Sections = ((-48, 0, -14, 9, 24, 0), (-37, 0, -6, 8, 13, 0), (-31, 0, -2, 2, 3, 0))
_URETHRA: Sections = ((-33, 0, -1, 4, 4, 0), (-24, 0, 0, 5.5, 5.5, 0), (-14, 0, 1, 6, 6, 0))
_RECTUM: Sections = ((-40, 0, 29, 8, 10, 0), (-22, 0, 26, 10, 11, 0), (-8, 0, 29, 12, 12, 0), (6, 0, 36, 15, 16, 0),
                     (22, 0, 46, 19, 17, 0), (40, 0, 50, 19, 17, 0))
_VESICLES: Sections = ((10, 7, 17, 3, 1, 0), (16, 11, 20, 12, 5, 5), (24, 17, 21, 17, 8, 12), (34, 24, 22, 14, 7, 20),
                       (42, 29, 24, 3, 2, 20))
_BLADDER: Sections = ((12, 0, -22, 4, 4, 0), (18, 0, -22, 20, 19, 0), (26, 0, -20, 28, 28, 0), (38, 0, -22, 34, 33, 0),
                      (56, 0, -26, 32, 31, 0), (68, 0, -28, 18, 18, 0), (72, 0, -28, 2, 2, 0))
_URINE: Sections = ((19, 0, -25, 2, 2, 0), (23, 0, -24, 17, 14, 0), (29, 0, -22, 25, 23, 0), (38, 0, -22, 30, 29, 0),
                    (56, 0, -26, 28, 27, 0), (65, 0, -28, 14, 14, 0), (68, 0, -28, 2, 2, 0))
# fmt: on

_CENTRE_LPS_MM = (6.0, -12.0, 20.0)
_LATTICE = (24, 96, 96)
_LAYERS_PER_SLICE = 2
#: An organ whose last section lies this far up or down runs on without end.
_ENDLESS_MM = 40
#: The furthest that a patient's coordinates are bent.
_BEND_MM = 7


@dataclass(frozen=True)
class Phantom:
    """A synthetic scan with its true labels, all on one grid."""

    image: sitk.Image
    #: 1 peripheral zone, 2 transition zone.
    zones: sitk.Image
    #: 1 in the gland.
    gland: sitk.Image


class _Canvas:
    """One patient's bent coordinates, and the signal painted on them so far."""

    def __init__(self, random: np.random.Generator, axes_mm: list[Array], edge_mm: float) -> None:
        self.random, self.axes_mm, self.edge_mm = random, axes_mm, edge_mm
        ripple = 0.55 * self.texture(9, 6)
        self.y = axes_mm[1][:, None] + 1.5 * self.texture(30, 24) + ripple
        self.x = np.abs(axes_mm[2] + 1.5 * self.texture(30, 24) + ripple)
        self.signal = np.zeros(self.x.shape, np.float32)

    def texture(self, height_mm: float, grain_mm: float) -> Array:
        """Smooth noise of unit variance. It is tied to the anatomy, so every grid samples the same patient."""
        matrices = []
        for axis_mm, step_mm, count in zip(self.axes_mm, (height_mm, grain_mm, grain_mm), _LATTICE, strict=True):
            distance = (np.subtract.outer(axis_mm / step_mm, np.arange(count)) + count / 2) % count - count / 2
            weights = np.where(np.abs(distance) < 3, np.exp(-(distance**2)), 0)
            matrices.append((weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32))
        return apply_matrices(self.random.standard_normal(_LATTICE, np.float32), matrices)

    def paint(self, box: Box, depth_mm: Array, signal: Signal) -> None:
        """Cover the part of a box that lies at a positive depth, with a soft edge."""
        below = self.signal[box]
        cover = np.clip(depth_mm / self.edge_mm + 0.5, 0, 1)
        below += cover * ((signal[box] if isinstance(signal, np.ndarray) else signal) - below)

    def box(self, *ranges_mm: tuple[float, float]) -> Box:
        """The voxels within a range of each leading axis."""
        return tuple(slice(*np.searchsorted(axis, ends)) for axis, ends in zip(self.axes_mm, ranges_mm, strict=False))

    def organs(self, shapes: Sequence[Sections], signal: Signal, *inner: tuple[float, Signal]) -> None:
        """Paint the union of some shapes, then each ``inner`` layer of it: (depth in mm, signal)."""
        depths = [self._depth(np.array(sections)) for sections in shapes]
        for start_mm, layer in ((0.0, signal), *inner):
            for box, depth_mm in depths:
                self.paint(box, depth_mm - start_mm, layer)

    def _depth(self, table: Array) -> tuple[Box, Array]:
        heights = table[:, 0]
        span = np.where(np.abs(heights[[0, -1]]) == _ENDLESS_MM, [-np.inf, np.inf], heights[[0, -1]])
        columns = table[:, 1:] * [1, 1, *self.random.uniform(0.94, 1.06, 2), np.pi / 180]
        reach = _BEND_MM + np.hypot(columns[:, 2] * np.sin(columns[:, 4]), columns[:, 3] * np.cos(columns[:, 4]))
        box = self.box((span[0], span[1]), ((columns[:, 1] - reach).min(), (columns[:, 1] + reach).max()))
        x, y, width, depth, turn = (
            np.interp(self.axes_mm[0][box[0]], heights, column).astype(np.float32)[:, None, None]
            for column in columns.T
        )
        cos, sin, dx, dy = np.cos(turn), np.sin(turn), self.x[box] - x, self.y[box] - y
        u, v = (dx * (cos / width) + dy * (sin / width)) ** 2, (dy * (cos / depth) - dx * (sin / depth)) ** 2
        radius = np.sqrt(u + v) + 1e-4
        return box, (1 - radius) * radius / np.sqrt(u / width**2 + v / depth**2 + 1e-10)


def _paint_pelvis(canvas: _Canvas, fine: Array, coarse: Array) -> None:
    strands = np.maximum(1 - 3.5 * np.abs(canvas.texture(9, 5.5)), 0) * np.clip(coarse + 0.3, 0, 1)
    fat = 600 + 22 * fine - 260 * strands
    canvas.signal[:] = fat
    canvas.organs((*_OUTER_MUSCLES, _OBTURATOR_TENDON), 110 + 12 * fine + 150 * strands)
    canvas.organs([_INNER_OBTURATOR], 100 + 10 * fine)
    canvas.organs(_BONES, 60, (1.5, 380 + 45 * fine + 25 * coarse + 1.6 * canvas.y))
    canvas.organs((_SYMPHYSIS, *_FEMORAL_VESSELS), 55)
    canvas.organs([_LEVATOR], 140 + 18 * fine, (8, 190 + 30 * fine + 20 * coarse))
    canvas.organs([_INSIDE_LEVATOR], fat)
    canvas.organs([_VEINS], np.clip(530 + 120 * canvas.texture(6, 1.5), 140, 800))
    canvas.organs([_PENILE_BULB], 130, (2, 520 + 40 * fine))
    canvas.organs([_URETHRA], 140, (2.6, 330))
    canvas.organs([_VESICLES], 230, (1, np.clip(240 + 700 * np.abs(canvas.texture(6, 2.8)), 0, 800)))
    canvas.organs([_RECTUM], 125, (2.4, 220 + 35 * fine), (5, np.clip(110 + 55 * coarse + 30 * fine, 15, None)))
    canvas.organs([_BLADDER], 175 + 25 * fine)
    canvas.organs([_URINE], 880)


def _paint_gland(canvas: _Canvas, fine: Array, coarse: Array) -> Array:
    """Paint the gland. Returns the depths in mm inside it and inside its transition zone, as two channels."""
    random, box = canvas.random, canvas.box((-26, 26), (-32, 32), (-38, 38))
    x, y, z = canvas.x[box], canvas.y[box], canvas.axes_mm[0][box[0], None, None]
    width, depth, height = (np.array([25, 20, 21]) * random.uniform(0.92, 1.08, 3)).tolist()
    # A chestnut: narrow at the apex and in front, and dented behind by the rectum.
    taper = np.clip(1 + 0.2 * z / height, 0.7, 1.06)
    across = x / (width * taper * np.clip(1 + y * (0.14 / depth), 0.7, 1.1))
    dent = np.maximum(y, 0) * 0.16 * np.exp(-x * x / 90)
    gland = 19 * (1 - np.sqrt(across**2 + ((y + dent + 0.06 * z) / (depth * taper)) ** 2 + (z / height) ** 2))
    growth = random.uniform(0.95, 1.1) * taper
    core = (x / (18 * growth)) ** 2 + ((y + 5.5 - 0.14 * z) / (16 * growth)) ** 2 + ((z - 5) / 22) ** 2
    transition = np.minimum(16 * (1 - np.sqrt(core)), gland)
    stroma = 6 * (1 - np.sqrt((x / 10) ** 2 + ((y + depth * taper - 1) / 6.5) ** 2))
    urethra = 1.5 - np.sqrt(x**2 + (0.5 * (y - 3 + 0.02 * np.maximum(z + 4, 0) ** 2)) ** 2)

    nodules = canvas.texture(4, 3.2)
    canvas.paint(box, gland + 0.8, 210)
    canvas.paint(box, gland - 0.3, random.uniform(580, 700) + 55 * fine + 45 * coarse)
    canvas.paint(box, transition, 235)
    canvas.paint(box, transition - 1.3, 270 + 85 * np.minimum(2 * np.abs(nodules), 1.3) + 35 * nodules + 38 * fine)
    canvas.paint(box, np.minimum(stroma, transition), 170 + 20 * fine)
    canvas.paint(box, np.minimum(urethra, gland), 640)
    depths = np.full((*canvas.signal.shape, 2), -20, np.float32)
    depths[box] = np.stack([gland, transition], -1)
    return depths


def _place(voxels: Array, spacing_mm: Sequence[float], tilt_degrees: float) -> sitk.Image:
    cos, sin = np.cos(np.radians(tilt_degrees)), np.sin(np.radians(tilt_degrees))
    direction = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing([float(step) for step in spacing_mm[::-1]])
    image.SetDirection(direction.ravel().tolist())
    image.SetOrigin((_CENTRE_LPS_MM - direction @ ((np.array(image.GetSize()) - 1) / 2 * image.GetSpacing())).tolist())
    return image


def make_phantom(
    seed: int = 0,
    *,
    shape: Sequence[int] = (20, 160, 160),
    spacing_mm: Sequence[float] = (3.5, 1.0, 1.0),
    tilt_degrees: float = 0.0,
    gland_scale: float = 1.0,
) -> Phantom:
    """Draw a synthetic scan with the gland near its centre.

    ``seed`` picks the patient, and ``shape`` and ``spacing_mm`` (z, y, x) the grid. ``tilt_degrees`` turns scan and
    patient together about the left-right axis. ``gland_scale`` multiplies the gland's lengths; at 1 it is 35 to 50 mL.
    """
    random = np.random.default_rng(seed)
    layers = (_LAYERS_PER_SLICE, 1, 1)
    axes_mm = []
    for count, step_mm, split in zip(shape, spacing_mm, layers, strict=True):
        position = (np.arange(count * split) - (count * split - 1) / 2) * step_mm / split + random.uniform(-2, 2)
        # A larger gland pushes its neighbours aside.
        near = np.clip(position, -24 * gland_scale, 24 * gland_scale)
        axes_mm.append((near / gland_scale + (position - near) * random.uniform(0.93, 1.07)).astype(np.float32))
    canvas = _Canvas(random, axes_mm, edge_mm=max(1.2 * max(spacing_mm[1:]), 0.9))
    fine, coarse = canvas.texture(3, 1.1), canvas.texture(8, 6)
    _paint_pelvis(canvas, fine, coarse)
    gland, transition = np.moveaxis(pool(_paint_gland(canvas, fine, coarse), layers) > 0, -1, 0)

    shading = 1 + 0.07 * canvas.texture(60, 50) + 0.16 * np.tanh(axes_mm[1] / 60)[:, None]
    signal = pool(canvas.signal * shading, layers)
    real, imaginary = 16 * random.standard_normal((2, *signal.shape), np.float32)
    image = np.sqrt((signal + real) ** 2 + imaginary**2).round()
    gland = largest_component(gland).astype(np.uint8)
    return Phantom(*(_place(v, spacing_mm, tilt_degrees) for v in (image, gland + gland * transition, gland)))
