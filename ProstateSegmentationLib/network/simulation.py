"""Random variants of a labelled scan, as other patients, coils and scanners would give it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from .._shared.arrays import Array, apply_matrices, interpolation_matrix, sample, smooth


@dataclass(frozen=True)
class Subject:
    """A raw scan with its labels. Channels of ``volume``: intensity, gland, transition zone."""

    volume: Array
    spacing_mm: Array
    centre_mm: Array
    radius_mm: float

    @classmethod
    def of(cls, image: Array, gland: Array, transition: Array, spacing_mm: Array) -> "Subject":
        """A subject whose gland has a mean brightness of 1.

        Parameters
        ----------
        image
            (z, y, x), upright, at any scale.
        gland, transition
            Its labels, 0 to 1.
        spacing_mm
            The voxel size along (z, y, x).
        """
        signal = image - image.min()
        volume = np.stack([signal / signal[gland > 0.5].mean(), gland, transition], axis=-1).astype(np.float32)
        radius_mm = (gland.sum() * spacing_mm.prod() * 3 / (4 * np.pi)) ** (1 / 3)
        return cls(volume, spacing_mm, np.array(ndimage.center_of_mass(gland)) * spacing_mm, float(radius_mm))


def _field(rng: np.random.Generator, shape: tuple[int, ...], knots: tuple[int, ...]) -> Array:
    """A smooth random field of about unit size."""
    matrices = [interpolation_matrix(np.linspace(0, k - 1, n), k, width=1.5) for n, k in zip(shape, knots, strict=True)]
    return apply_matrices(2 * rng.standard_normal(knots), matrices)


def _placement(subject: Subject, shape: tuple[int, ...], spacing_mm: Array, rng: np.random.Generator) -> Array:
    """Where each voxel of the variant lies in the subject, as (3, z, y, x) indices."""
    own_slices = rng.random() < 0.5
    wanted_radius_mm = subject.radius_mm**0.5 * rng.uniform(16, 34) ** 0.5
    scale = subject.radius_mm / wanted_radius_mm * np.exp(rng.normal(0, [0.1, 0.08, 0.06]))
    angles = rng.normal(0, [6, 3, 8]) * [1, not own_slices, not own_slices]
    matrix = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * scale * spacing_mm
    matrix[:, 2] *= rng.choice([-1, 1])
    matrix[1, 0] += rng.normal(0, 0.1) * spacing_mm[0]
    spread_mm = [12, 35, 35] if rng.random() < 0.15 else [8, 9, 7]
    centre = (subject.centre_mm + rng.normal(0, spread_mm)) / subject.spacing_mm
    centre = np.clip(centre, 2, np.array(subject.volume.shape[:3]) - 3)
    offsets = np.indices(shape, np.float32) - (np.array(shape, np.float32) // 2).reshape(3, 1, 1, 1)
    steps = (matrix / subject.spacing_mm[:, None]).astype(np.float32)
    points = np.tensordot(steps, offsets, 1) + centre.astype(np.float32).reshape(3, 1, 1, 1)
    bend_mm = rng.uniform(0, 3.5)
    for axis in range(3):
        points[axis] += _field(rng, shape, (4, 6, 6)) * np.float32(bend_mm / subject.spacing_mm[axis])
    if own_slices:
        points[0] = offsets[0] + round(centre[0])
    return points


class _Balloon:
    """An inflated endorectal coil, or a rectum full of gas, behind the gland."""

    def __init__(self, subject: Subject, points: Array, rng: np.random.Generator) -> None:
        self.rng, self.spacing_mm = rng, subject.spacing_mm
        z, y, x = (points[axis] * np.float32(subject.spacing_mm[axis]) for axis in range(3))
        along = z - np.float32(subject.centre_mm[0] + rng.normal(0, 8))
        taper = np.sqrt(np.maximum(1 - (along / np.float32(rng.uniform(35, 60))) ** 4, 0.15))
        self.radius = np.float32(rng.uniform(16, 26)) * taper
        self.push = np.float32(rng.uniform(0, 9)) * taper
        rear = np.interp(points[0], np.arange(len(subject.volume)), self._rear_mm(subject)).astype(np.float32)
        self.dy = y - (rear + np.float32(rng.uniform(0.5, 3)) + self.radius - self.push)
        self.dx = x - np.float32(subject.centre_mm[2] + rng.normal(0, 3))
        self.distance = np.hypot(self.dy, self.dx * np.float32(rng.uniform(0.8, 1.05))) + np.float32(1e-3)

    def _rear_mm(self, subject: Subject) -> Array:
        """The gland's posterior edge in the midline on each slice, between its true course and a straight line."""
        middle = round(subject.centre_mm[2] / subject.spacing_mm[2])
        profile = subject.volume[:, :, max(middle - 4, 0) : middle + 5, 1].max(axis=2) > 0.5
        slices = np.flatnonzero(profile.any(axis=1))
        rear = (profile.shape[1] - profile[slices, ::-1].argmax(axis=1)) * subject.spacing_mm[1]
        course = ndimage.gaussian_filter1d(np.interp(np.arange(len(profile)), slices, rear), 1.5)
        return np.asarray(course + self.rng.uniform(0, 0.8) * (rear.max() - course))

    def displace(self, points: Array) -> None:
        """Push the tissue outwards, which flattens the gland."""
        sideways = (self.dx / self.distance) ** 2 * np.float32(self.rng.uniform(0.1, 0.5)) * self.radius
        fade = np.exp(-np.maximum(self.distance - self.radius, 0) / np.float32(self.rng.uniform(14, 30)))
        share = (self.push + sideways) * fade / np.maximum(self.distance, self.radius)
        points[1] -= share * self.dy / np.float32(self.spacing_mm[1])
        points[2] -= share * self.dx / np.float32(self.spacing_mm[2])

    def paint(self, volume: Array) -> None:
        """Draw the rectal wall, the filling (gas or liquid) and the shaft."""
        rng, image = self.rng, volume[..., 0]
        depth = self.radius - self.distance + _field(rng, image.shape, (4, 9, 9)) * np.float32(rng.uniform(0, 1.2))
        wall, lining, gap = np.cumsum(rng.uniform([1, 0, 0.5], [3, 2.5, 3]))
        filling = rng.uniform(0.02, 0.3) if rng.random() < 0.55 else rng.uniform(0.8, 2.5)
        layers = [(0, rng.uniform(0.25, 0.7)), (wall, rng.uniform(0.5, 1.4)), (lining, 0.05), (gap, filling)]
        for start, value in layers:
            image += np.clip(depth - np.float32(start - 0.5), 0, 1) * (np.float32(value) - image)
        shaft = np.hypot(self.dy + np.float32(rng.uniform(-2, 5)), self.dx)
        image *= np.clip(shaft - np.float32(rng.uniform(2, 5)), 0.05, 1)
        volume[..., 1:] *= np.clip(0.5 - depth, 0, 1)[..., None]

    def gain(self) -> Array:
        """The near field of the coil's two conductors, over a weak far field."""
        rng = self.rng
        turn, opening = rng.normal(0, 0.2), rng.uniform(0.5, 1.0)
        reach, power = np.float32(rng.uniform(7, 18)), np.float32(rng.uniform(0.7, 1.3))
        gain = np.full(self.dx.shape, 10 ** rng.uniform(-2.3, -0.8), np.float32)
        for angle in (turn - opening, turn + opening):
            wire = self.radius - 4
            squared = (self.dy + wire * np.float32(np.cos(angle))) ** 2 + (
                self.dx - wire * np.float32(np.sin(angle))
            ) ** 2
            gain += (1 + squared / reach**2) ** -power
        return gain


def _other_tissue(volume: Array, spacing_mm: Array, rng: np.random.Generator) -> None:
    """Other brightness of each zone, dark lesions, and another contrast curve."""
    image, gland, transition = np.moveaxis(volume, -1, 0)
    outer, inner = rng.normal(0, [0.2, 0.13]).astype(np.float32)
    change = smooth((gland - transition) * outer + transition * inner, 1.0, spacing_mm)
    if rng.random() < 0.35:
        lesions = np.clip(2 * _field(rng, image.shape, (6, 12, 12)) - 1.2, 0, 1) * gland
        image += lesions * np.float32(rng.uniform(0.3, 0.8)) * (np.float32(rng.uniform(0.45, 0.7)) - image)
    image *= np.exp(change)
    levels = np.linspace(0, 3, 9)
    curve = np.cumsum([0, *np.exp(rng.normal(0, 0.35, 8))]) * 3 / 8
    image[...] = np.interp(image, levels, curve) ** np.exp(rng.normal(0, 0.2))


def _other_scanner(image: Array, gain: Array | float, spacing_mm: Array, rng: np.random.Generator) -> Array:
    """Other shading, sharpness, slice brightness, noise and saturation."""
    shading = _field(rng, image.shape, (3, 4, 4)) * np.float32(rng.uniform(0, 0.35))
    shading += rng.normal(0, rng.uniform(0, 0.05), (len(image), 1, 1)).astype(np.float32)
    image = image * np.exp(shading) * gain
    image += np.float32(rng.uniform(-0.7, 1)) * (smooth(image, rng.uniform(0.6, 1.3), spacing_mm) - image)
    noise = rng.standard_normal((2, *image.shape), np.float32) * np.float32(0.16 * rng.random() ** 2)
    image = np.hypot(np.maximum(image, 0) + noise[0], noise[1])
    if rng.random() < 0.25:
        image = np.minimum(image, np.quantile(image[:, ::3, ::3], rng.uniform(0.93, 1)))
    return np.asarray(image, np.float32)


def simulate(
    subject: Subject, shape: tuple[int, ...], spacing_mm: Array, rng: np.random.Generator, coil_share: float = 0.4
) -> tuple[Array, Array, Array]:
    """One random variant of a scan.

    Parameters
    ----------
    subject
        A labelled scan.
    shape, spacing_mm
        The variant's grid.
    rng
        Draws the variant.
    coil_share
        The share of variants that are given an endorectal coil.

    Returns
    -------
    The raw image; which voxels were scanned; and (z, y, x, 3), each voxel's shares of background, peripheral zone and
    transition zone.
    """
    points = _placement(subject, shape, spacing_mm, rng)
    balloon = _Balloon(subject, points, rng) if rng.random() < coil_share else None
    if balloon:
        balloon.displace(points)
    limits = np.array(subject.volume.shape[:3], np.float32).reshape(3, 1, 1, 1)
    valid = np.asarray(((points > -0.5) & (points < limits - 0.5)).all(axis=0))
    volume = sample(subject.volume, points)
    _other_tissue(volume, spacing_mm, rng)
    gain: Array | float = 1.0
    if balloon:
        balloon.paint(volume)
        if rng.random() < 0.8:
            gain = balloon.gain()
            gain /= np.average(gain, weights=volume[..., 1] + 1e-6)
    image = _other_scanner(volume[..., 0], gain, spacing_mm, rng)
    gland, transition = volume[..., 1], volume[..., 2]
    return image, valid, np.stack([1 - gland, gland - transition, transition], axis=-1)
