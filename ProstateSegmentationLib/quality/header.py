"""Checking a scan's voxel size, orientation and plane against the pelvis that it shows.

Glands differ tenfold in volume, but the bones and muscles around them differ by a tenth in length, and change about
as fast from slice to slice as within a slice. A header is wrong if the scan fits that far better under another.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from .._shared.arrays import Array, bounding_box, smooth
from .._shared.threads import map_threads
from ..atlas.library import load_library
from ..atlas.selection import mean_thumbnail
from ..errors import Flag
from ..imaging.grid import Grid, coverage, grid_around, resample
from ..registration.search import best_places

#: Of `_fit`. Right headers score 0.24 to 0.55, and those that are far off under 0.3.
_SURE_FIT, _FAIR_FIT, _LEAST_FIT = 0.3, 0.25, 0.22
#: How much better another header must fit. Pelvises differ in size, but none looks more usual when it is turned.
_GAINS = {"voxel_size": 0.1, "orientation": 0.05}
#: A nearby header that fits this much better calls for the whole search.
_RIVAL_GAIN = 0.05
_SCALE_STEP = 1.25
_SCALES = _SCALE_STEP ** np.arange(-5, 4)
#: A finer matrix is thinned to at least this many pixels a side, since the fits look at nothing under 1.5 mm.
_MATRIX = 384
_PIXEL_MM, _WIDEST_VIEW_MM = (0.15, 2.2), 600.0
#: A narrower view shows little but the gland, and a small gland always looks more usual when it is enlarged.
_PELVIS_MM = 120.0
#: `_slice_ratio` under a right header, and what the squared logarithm of a departure from it costs.
_USUAL_RATIO, _RATIO_WEIGHT = 0.83, 0.6
#: Thicker slices are not suspected of being thicker still, since movement between them raises the ratio too.
_THIN_SLICE_MM = 2.6
#: An axis with less than this share of each other axis's detail was interpolated from thick slices.
_INTERPOLATED_DETAIL = 0.6
_DETAIL_WINDOW_MM = np.array([60.0, 70.0, 70.0])
#: The order of the (z, y, x) axes, and the flips, that undo each fault. No pelvis shows a swap of left and right.
_TURNS = {
    "front and back are swapped": ((0, 1, 2), (1,)),
    "head and feet are swapped": ((0, 1, 2), (0,)),
    "front and back are swapped, and so are head and feet": ((0, 1, 2), (0, 1)),
    "the front lies to the right": ((0, 2, 1), ()),
    "the front lies to the left": ((0, 2, 1), (1,)),
}


@cache
def _usual_pelvis() -> Array:
    """The built-in library's, since a user's library may hold one patient."""
    return mean_thumbnail(load_library())


def _detail(voxels: Array, spacing_mm: Array) -> tuple[float, ...]:
    """For each axis, how far voxels 1 mm apart are from what copying or linear interpolation would give."""
    detail = []
    for axis, step in enumerate(np.maximum(np.round(1 / spacing_mm), 1).astype(int)):
        lines = np.moveaxis(voxels, axis, 0)
        lines = lines[::step, :: max(lines.shape[1] // 16, 1), :: max(lines.shape[2] // 16, 1)]
        slopes = np.diff(lines.astype(np.float32), axis=0)
        before, after = slopes[:-1], slopes[1:]
        # Blank padding is flat on both sides, and shows nothing.
        residuals = np.sort(np.minimum(np.abs(after), np.abs(after - before))[(before != 0) | (after != 0)])
        if not residuals.size:
            return (1.0, 1.0, 1.0)
        detail.append(float(residuals[: len(residuals) // 2 + 1].mean()))
    return tuple(detail)


def is_axial(voxels: Array, scan: Grid, centre_mm: Array) -> bool:
    """Whether the slices were acquired across the body, whatever grid they have been resampled to since.

    Parameters
    ----------
    voxels, scan
        The (z, y, x) voxels and the grid of an `UprightScan`.
    centre_mm
        A position on ``scan`` around which there is tissue.

    Returns
    -------
    False for sagittal and coronal slices. An isotropic 3D scan counts as axial.
    """
    spacing_mm = scan.spacing_mm
    if spacing_mm[1:].max() > max(spacing_mm[0], min(_PIXEL_MM[1], 2 * spacing_mm[1:].min())):
        return False
    window = grid_around(centre_mm, _DETAIL_WINDOW_MM, spacing_mm, scan)
    detail = _detail(voxels[bounding_box(coverage(window, scan), 0, spacing_mm)], spacing_mm)
    least, second, _ = sorted(detail)
    return detail[0] == least or least >= _INTERPOLATED_DETAIL * second


def _slice_ratio(voxels: Array, spacing_mm: Array) -> float:
    """How far the image must shift within a slice to change as it does between slices, over their stated distance."""
    scan, sampling_mm = Grid(voxels.shape, spacing_mm, np.zeros(3)), np.array([spacing_mm[0], 1.5, 1.5])
    image = resample(voxels, scan, grid_around(scan.centre_mm, np.array([60.0, 120.0, 120.0]), sampling_mm, scan))
    image = smooth(image - image.min(), 1.0, sampling_mm)
    image /= smooth(image, 12.0, (np.inf, *sampling_mm[1:])) + 0.05 * image.mean() + 1e-30
    # Thin slices are compared over 2 mm, where anatomy outweighs noise.
    step, lags = int(np.ceil(2.0 / spacing_mm[0])), (1, 2, 3, 4, 6, 9)
    if len(image) <= step or min(image.shape[1:]) <= lags[-1]:
        return _USUAL_RATIO
    between = np.abs(image[step:] - image[:-step]).mean()
    within = [
        (np.abs(image[:, lag:] - image[:, :-lag]).mean() + np.abs(image[..., lag:] - image[..., :-lag]).mean()) / 2
        for lag in lags
    ]
    shift_mm = np.interp(between, [0, *within], [0, *lags]) * sampling_mm[1]
    return float(np.clip(shift_mm / (step * spacing_mm[0]), 0.2, 5))


def _fit(voxels: Array, spacing_mm: Array, match: float | None = None) -> float:
    """The best correlation with the usual pelvis at this voxel size, less a cost if the slices' spacing is unlikely."""
    if match is None:
        match = best_places(voxels, Grid(voxels.shape, spacing_mm, np.zeros(3)), _usual_pelvis(), 1)[0][1]
    return float(match - _RATIO_WEIGHT * np.log(_slice_ratio(voxels, spacing_mm) / _USUAL_RATIO) ** 2)


def _best_scale(voxels: Array, spacing_mm: Array, axes: Array) -> tuple[float, Array]:
    """The best fit when the ``axes`` marked 1 are scaled together, and the voxel size that gives it."""
    pixels_mm = _SCALES * spacing_mm[2]
    possible = (pixels_mm > _PIXEL_MM[0]) & (pixels_mm < _PIXEL_MM[1]) & (pixels_mm * voxels.shape[2] < _WIDEST_VIEW_MM)
    scales = _SCALES[possible | (_SCALES == 1)]
    fits = map_threads(lambda scale: _fit(voxels, spacing_mm * scale**axes), scales)
    shows_pelvis = scales * (spacing_mm * voxels.shape)[1:].min() >= _PELVIS_MM
    best = int(np.argmax(np.where(shows_pelvis | (scales <= 1), fits, -np.inf)))
    if best in (0, len(scales) - 1) or fits[best] < max(fits):
        return fits[best], spacing_mm * scales[best] ** axes
    # The peak of a parabola through the best fit and its neighbours.
    below, top, above = fits[best - 1 : best + 2]
    shift = (above - below) / (2 * (2 * top - above - below) + 1e-9)
    return top + shift * (above - below) / 4, spacing_mm * (scales[best] * _SCALE_STEP**shift) ** axes


def _with_fitting_slices(voxels: Array, spacing_mm: Array) -> Array:
    """The voxel size with the slice spacing that gives the usual ratio."""
    thickest_mm = 8.0 if spacing_mm[0] < _THIN_SLICE_MM else spacing_mm[0]
    for _ in range(3):
        slice_mm = spacing_mm[0] * _slice_ratio(voxels, spacing_mm) / _USUAL_RATIO
        spacing_mm = np.array([np.clip(slice_mm, 0.4, thickest_mm), *spacing_mm[1:]])
    return spacing_mm


def _other_headers(voxels: Array, spacing_mm: Array, steps: Array) -> Iterator[tuple[float, Flag]]:
    """The fit under each correction of the header, and the flag that would ask for it.

    ``steps`` is how many of the scan's own voxels each of these spans, along each axis.
    """
    stated = " x ".join(f"{mm:.3g}" for mm in (spacing_mm / steps)[::-1])
    for start_mm, axes in ((spacing_mm, (0, 1, 1)), (_with_fitting_slices(voxels, spacing_mm), (1, 1, 1))):
        fit, size_mm = _best_scale(voxels, start_mm, np.array(axes))
        fitting = " x ".join(f"{mm:.1f}" for mm in (size_mm / steps)[::-1])
        message = (
            f"The voxel size of {stated} mm does not fit the pelvis, which suggests about {fitting} mm, so no volume "
            "can be right; correct the voxel size, or use the original DICOM series."
        )
        yield fit, Flag("voxel_size", message)

    def turned_fit(turn: tuple[tuple[int, ...], tuple[int, ...]]) -> float:
        order, flips = turn
        return _fit(np.flip(voxels.transpose(order), flips), spacing_mm[list(order)])

    for fault, fit in zip(_TURNS, map_threads(turned_fit, _TURNS.values()), strict=True):
        message = (
            f"The scan's orientation does not fit the pelvis: {fault}; "
            "correct the orientation, or use the original DICOM series."
        )
        yield fit, Flag("orientation", message)


def _is_beyond_doubt(voxels: Array, spacing_mm: Array, fit: float, may_be_lost: bool) -> bool:
    """Whether the slow search of `_other_headers` can be spared.

    A fair fit must hold its own against the faults that can fit as well. So must a sure one, if the pixels have the
    size that programs write when they have lost it.
    """
    if fit < (_SURE_FIT if may_be_lost else _FAIR_FIT):
        return False
    rivals = []
    if may_be_lost or fit < _SURE_FIT:
        rivals += [(voxels, spacing_mm * (1, scale, scale)) for scale in (1 / _SCALE_STEP, _SCALE_STEP)]
    if fit < _SURE_FIT:
        rivals += [(voxels[::-1], spacing_mm), (voxels, _with_fitting_slices(voxels, spacing_mm))]
    return all(other < fit + _RIVAL_GAIN for other in map_threads(lambda rival: _fit(*rival), rivals))


def header_flags(voxels: Array, scan: Grid, match: float | None = None) -> tuple[Flag, ...]:
    """Whether the pelvis contradicts a scan's voxel size or orientation. It needs no outline.

    Parameters
    ----------
    voxels, scan
        The (z, y, x) voxels and the grid of an `UprightScan`.
    match
        The best correlation that `best_places` found, if the caller has it. A high one saves a search.

    Returns
    -------
    One flag, ``voxel_size`` or ``orientation``, or none. Sagittal and coronal stacks are not judged.
    """
    spacing_mm = scan.spacing_mm
    if spacing_mm[1:].max() > 2 * spacing_mm[1:].min():
        return ()
    may_be_lost = np.allclose(spacing_mm[1:], 1, atol=1e-3)
    if match is not None and _is_beyond_doubt(voxels, spacing_mm, _fit(voxels, spacing_mm, match), may_be_lost):
        return ()
    step = max(min(voxels.shape[1:]) // _MATRIX, 1)
    steps = np.array([1, step, step])
    coarse, coarse_mm = np.ascontiguousarray(voxels[:, ::step, ::step]), spacing_mm * steps
    own = _fit(coarse, coarse_mm)
    if _is_beyond_doubt(coarse, coarse_mm, own, may_be_lost) or not is_axial(voxels, scan, scan.centre_mm):
        return ()
    best, flag = max(_other_headers(coarse, coarse_mm, steps), key=lambda pair: pair[0])
    return (flag,) if best > max(own + _GAINS[flag.code], _LEAST_FIT) else ()
