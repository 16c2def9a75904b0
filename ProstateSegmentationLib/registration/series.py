"""Aligning another series of a study to the axial T2, by the shift that best matches the gland's surroundings."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import fft, ndimage

from .._shared.arrays import Array, bounding_box, largest_component, smooth_within
from ..imaging.geometry import Geometry, box_around, to_index, to_lps

#: A vector in LPS mm.
Shift = tuple[float, float, float]
NO_SHIFT: Shift = (0.0, 0.0, 0.0)

_WAYS = (("to the right", "to the left"), ("forward", "back"), ("down", "up"))
_STEP_MM = 1.5
#: How far around the gland the series are matched, and how far a series may be moved along each axis.
_MARGIN_MM, _REACH_MM = 6.0, 22.5
_LOCAL_STEPS = 3
#: Detail between these blurs is what thick slices in two planes both show, whatever the coil's shading.
_FINE_MM, _COARSE_MM = 1.2, 6.0
#: A real map reaches 0.7, and one of another patient about 0.3.
_LEAST_OVERLAP, _LEAST_CORRELATION = 0.25, 0.42


class Fit(NamedTuple):
    """The best match of a series with the T2."""

    #: Moves the series onto the T2. None if even the best match is poor, or lies at the limit of the search.
    shift_mm: Shift | None
    correlation: float
    #: That of the best match of the series' negative.
    inverted_correlation: float


@dataclass(frozen=True, eq=False)
class Cube:
    """A grid of cubic voxels along the patient's axes."""

    corner_lps: Array
    #: Along (z, y, x).
    shape: Array
    step_mm: float = _STEP_MM

    @classmethod
    def around(cls, gland: sitk.Image, margin_mm: float, step_mm: float = _STEP_MM) -> tuple["Cube", Array]:
        """The grid that holds a gland with a margin, and each voxel's distance from it. Islands do not count."""
        crop = gland[box_around(gland)[::-1]] != 0
        ends = np.array([(0, length - 1) for length in crop.GetSize()[::-1]])
        corners_lps = to_lps(crop, np.stack(np.meshgrid(*ends), axis=-1).reshape(-1, 3))
        size = np.ceil((np.ptp(corners_lps, axis=0) + 2 * margin_mm) / step_mm).astype(int) + 1
        whole = cls(corners_lps.min(axis=0) - margin_mm, size[::-1], step_mm)
        shares = np.nan_to_num(whole.sample(sitk.Cast(crop, sitk.sitkFloat32)))
        inside = largest_component(shares >= shares.max() / 2)
        box = bounding_box(inside, margin_mm, [step_mm] * 3)
        corner_lps = whole.corner_lps + step_mm * np.array([side.start for side in box[::-1]])
        return cls(corner_lps, np.array(inside[box].shape), step_mm), ndimage.distance_transform_edt(
            ~inside[box], step_mm
        )

    def widened(self, voxels: int) -> "Cube":
        return Cube(self.corner_lps - voxels * self.step_mm, self.shape + 2 * voxels, self.step_mm)

    def sample(self, image: sitk.Image) -> Array:
        """An image's (z, y, x) values, averaged where its voxels are smaller; NaN where it does not reach."""
        corners = np.argwhere(np.ones((2, 2, 2))) * (self.shape[::-1] + 1) - 1
        index, size = to_index(image, self.corner_lps + corners * self.step_mm)[:, ::-1], np.array(image.GetSize())
        first = np.clip(np.floor(index.min(axis=0)), 0, size - 1).astype(int)
        lengths = np.clip(np.ceil(index.max(axis=0)), 0, size - 1).astype(int) + 1 - first
        factors = np.clip(self.step_mm / np.array(image.GetSpacing()) + 0.2, 1, lengths).astype(int)
        part = sitk.Cast(sitk.RegionOfInterest(image, lengths.tolist(), first.tolist()), sitk.sitkFloat32)
        place = self.corner_lps.tolist(), [self.step_mm] * 3, np.eye(3).ravel().tolist()
        arguments = self.shape[::-1].tolist(), sitk.Transform(), sitk.sitkLinear, *place, np.nan
        return sitk.GetArrayFromImage(sitk.Resample(sitk.BinShrink(part, factors.tolist()), *arguments))


def fit_series(scan: sitk.Image, other: sitk.Image, gland: sitk.Image, counted: sitk.Image | None = None) -> Fit:
    """Match another series with a scan, in and just around the gland.

    Parameters
    ----------
    scan, other
        Two images in one frame of reference, in any planes.
    gland
        The outline on ``scan``. It gives only the region.
    counted
        A mask of the voxels of ``other`` that count, if not all do.
    """
    cube, distance_mm = Cube.around(gland, _MARGIN_MM + _COARSE_MM)
    reach = round(_REACH_MM / _STEP_MM)
    wider = cube.widened(reach)
    fixed, moving = cube.sample(scan), wider.sample(other)
    weight = np.isfinite(fixed) * np.clip((_MARGIN_MM - distance_mm) / 4 + 0.5, 0, 1)
    if counted is None:
        share = np.isfinite(moving).astype(np.float32)
    else:
        # What does not count must not leak into its neighbours.
        share = np.nan_to_num(wider.sample(counted))
        moving = wider.sample(sitk.Mask(other, counted)) / np.maximum(share, 1e-3)
    moving, scanned = _detail(moving, share) * share, np.isfinite(fixed)
    near = bounding_box(weight > 0, 0, [_STEP_MM] * 3) if weight.any() else tuple(map(slice, [0] * 3, weight.shape))

    def scores_around(centre: Array, steps: int, valid: Array) -> Array:
        ends = zip(near, centre - steps, centre + steps, strict=True)
        searched = tuple(slice(side.start + low, side.stop + high) for side, low, high in ends)
        counting = (weight * valid)[near]
        return correlations(_detail(fixed, valid)[near] * counting, counting, moving[searched], share[searched])

    scores = scores_around(np.full(3, reach), reach, scanned)
    place, inverted = _summit(scores), float(-scores.min())
    # An edge of what counts pulls on the fit, unless the T2 loses the same voxels.
    for _ in range(0 if counted is None else 2):
        centre = np.clip(place.round().astype(int), _LOCAL_STEPS, 2 * reach - _LOCAL_STEPS)
        there = ndimage.affine_transform(share, np.eye(3), place, fixed.shape, order=1)
        scores = scores_around(centre, _LOCAL_STEPS, scanned * there)
        place = centre - _LOCAL_STEPS + _summit(scores)
    is_found = scores.max() >= _LEAST_CORRELATION and np.abs(place - reach).max() < reach - 1
    shift_mm = as_shift(((reach - place)[::-1] * _STEP_MM).round(2))
    return Fit(shift_mm if is_found else None, float(scores.max()), inverted)


def find_shift(scan: sitk.Image, other: sitk.Image, gland: sitk.Image) -> Shift | None:
    """The LPS vector in mm that moves another series onto a scan around its gland, or None if there is no fit."""
    return fit_series(scan, other, gland).shift_mm


def _detail(voxels: Array, share: Array) -> Array:
    voxels = np.nan_to_num(voxels)
    fine, coarse = (smooth_within(voxels, share, blur_mm, [_STEP_MM] * 3) for blur_mm in (_FINE_MM, _COARSE_MM))
    # A flat image leaves only rounding errors, which must match nothing.
    return np.where(np.abs(fine - coarse) > 1e-3 * np.abs(coarse), fine - coarse, 0)


def _summit(scores: Array) -> Array:
    """The fractional index of the highest peak, by cubic interpolation."""
    offsets = np.moveaxis(np.mgrid[-0.8:0.8:25j, -0.8:0.8:25j, -0.8:0.8:25j], 0, -1).reshape(-1, 3)
    places = np.unravel_index(scores.argmax(), scores.shape) + offsets
    return np.asarray(places[ndimage.map_coordinates(scores, places.T, mode="nearest").argmax()])


def correlations(small: Array, weight: Array, large: Array, scanned: Array) -> Array:
    """The normalised correlation of a band-passed volume with each part of a larger one that has its shape.

    Parameters
    ----------
    small, weight, large, scanned
        Each volume times its weight from 0 to 1, and that weight. A part that has little weight scores zero.
    """
    shape = [fft.next_fast_len(length, real=True) for length in large.shape]
    places = tuple(slice(outer - inner + 1) for outer, inner in zip(large.shape, small.shape, strict=True))

    def correlate(one: Array, other: Array) -> Array:
        spectra = fft.rfftn(one.astype(np.float32), shape).conj() * fft.rfftn(other.astype(np.float32), shape)
        return np.asarray(fft.irfftn(spectra, shape)[places])

    energy = correlate(small**2 / np.maximum(weight, 1e-6), scanned) * correlate(
        weight, large**2 / np.maximum(scanned, 1e-6)
    )
    enough = correlate(weight, scanned) > _LEAST_OVERLAP * weight.sum()
    return np.where(enough, correlate(small, large) / np.sqrt(np.maximum(energy, 1e-20)), 0)


def as_shift(vector: Any) -> Shift:
    """Three numbers as plain floats."""
    left, posterior, superior = (float(part) + 0.0 for part in vector)
    return left, posterior, superior


def moved(image: sitk.Image, shift_mm: Shift | Array) -> sitk.Image:
    """The same voxels, placed further along an LPS vector."""
    if not np.any(shift_mm):
        return image
    copy = sitk.Image(image)
    copy.SetOrigin(np.add(image.GetOrigin(), shift_mm).tolist())
    return copy


def moved_by_voxels(mask: sitk.Image, shift_mm: Array) -> tuple[sitk.Image, Array]:
    """A mask moved on its own grid by the whole voxels that come nearest to an LPS vector, and their vector."""
    origin_lps = np.array(mask.GetOrigin())
    step_mm = to_lps(mask, to_index(mask, origin_lps + shift_mm).round()) - origin_lps
    if not step_mm.any():
        return mask, step_mm
    part = mask[box_around(mask)[::-1]] if sitk.GetArrayViewFromImage(mask).max() else mask
    return sitk.Resample(moved(part, step_mm), mask, interpolator=sitk.sitkNearestNeighbor), step_mm


def overlaps(image: sitk.Image, other: sitk.Image) -> bool:
    """Whether an image holds any of the middle half of another, in patient coordinates."""
    shares = np.moveaxis(np.mgrid[0.25:0.75:9j, 0.25:0.75:9j, 0.25:0.75:9j], 0, -1)
    indices = to_index(image, to_lps(other, shares * (np.array(other.GetSize()[::-1]) - 1))).round()
    return bool(((indices >= 0) & (indices < image.GetSize()[::-1])).all(axis=-1).any())


def shares_voxels(grid: Geometry, other: Geometry) -> bool:
    """Whether one grid is the other, but for a crop, a border or the order of its axes."""
    own, others = (np.reshape(one.direction, (3, 3)) * one.spacing for one in (grid, other))
    steps = np.linalg.solve(others, own)
    offset = np.linalg.solve(others, np.subtract(grid.origin, other.origin))
    is_permutation = np.allclose(np.sort(np.abs(steps), axis=0), [[0], [0], [1]], atol=0.01)
    return bool(is_permutation and np.allclose(offset, offset.round(), rtol=0, atol=0.05))


def in_words(shift_mm: Shift) -> str:
    """Such as "6.8 mm (6.2 forward, 2.5 to the left, 1.6 up)"."""
    parts = [
        f"{abs(part):.1f} {ways[part > 0]}"
        for part, ways in sorted(zip(shift_mm, _WAYS, strict=True), key=lambda pair: -abs(pair[0]))
        if abs(part) >= 0.5
    ]
    length = f"{np.linalg.norm(shift_mm):.1f} mm"
    return f"{length} ({', '.join(parts)})" if parts else length
