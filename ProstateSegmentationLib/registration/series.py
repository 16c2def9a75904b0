"""Whether the patient moved between two series of one study."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import fft, ndimage

from .._shared.arrays import Array, smooth_within
from ..errors import Flag
from ..imaging.geometry import Geometry, box_around, to_index, to_lps

#: A vector in LPS mm.
Shift = tuple[float, float, float]
NO_SHIFT: Shift = (0.0, 0.0, 0.0)

_WAYS = (("to the right", "to the left"), ("forward", "back"), ("down", "up"))
_STEP_MM = 1.5
_MARGIN_MM, _REACH_MM = 10.0, 21.0
#: Detail between these blurs is what thick slices in two planes both show, whatever the coil's shading.
_FINE_MM, _COARSE_MM = 1.8, 8.0
#: About one slice: a smaller shift cannot mislead on where the gland ends.
_NOTICEABLE_MM = 3.0
#: A map's pixels are 2 mm wide and its contrast is not the T2's, so a shift is good to about 3 mm.
_NOTICEABLE_ADC_MM = 5.0
_PEAK_SHARE = 0.8
_LEAST_OVERLAP, _LEAST_CORRELATION = 0.25, 0.3


def _detail(image: sitk.Image, corner_lps: Array, size: Array) -> tuple[Array, Array]:
    """Band-passed voxels on a cubic LPS grid, and which of them were scanned."""
    image = sitk.BinShrink(image, [max(int(_STEP_MM / step + 0.2), 1) for step in image.GetSpacing()])
    place = sitk.Transform(), sitk.sitkLinear, corner_lps.tolist(), [_STEP_MM] * 3, np.eye(3).ravel().tolist()
    voxels = sitk.GetArrayFromImage(sitk.Resample(image, size.tolist(), *place, np.nan, sitk.sitkFloat32))
    scanned = np.isfinite(voxels)
    fine, coarse = (smooth_within(np.nan_to_num(voxels), scanned, mm, [_STEP_MM] * 3) for mm in (_FINE_MM, _COARSE_MM))
    return (fine - coarse) * scanned, scanned


def correlations(small: Array, weight: Array, large: Array, scanned: Array) -> Array:
    """The normalised correlation of a band-passed volume with each part of a larger one that has its shape.

    Parameters
    ----------
    small, weight
        A volume times a weight from 0 to 1, and that weight.
    large, scanned
        A volume, and the mask outside which it is zero. A part that is mostly outside scores zero.
    """
    shape = [fft.next_fast_len(length, real=True) for length in large.shape]
    places = tuple(slice(outer - inner + 1) for outer, inner in zip(large.shape, small.shape, strict=True))

    def correlate(one: Array, other: Array) -> Array:
        spectra = fft.rfftn(one.astype(np.float32), shape).conj() * fft.rfftn(other.astype(np.float32), shape)
        return np.asarray(fft.irfftn(spectra, shape)[places])

    energy = correlate(small**2 / np.maximum(weight, 1e-6), scanned) * correlate(weight, large**2)
    enough = correlate(weight, scanned) > _LEAST_OVERLAP * weight.sum()
    return np.where(enough, correlate(small, large) / np.sqrt(np.maximum(energy, 1e-20)), 0)


def shift_between(scan: sitk.Image, other: sitk.Image, gland: sitk.Image) -> Array | None:
    """Where the gland and its surroundings lie in another series, relative to the scan.

    Parameters
    ----------
    scan, other
        Two images in one frame of reference, in any planes.
    gland
        The outline on ``scan``.

    Returns
    -------
    The (3,) LPS shift in mm of the best correlation, or None if ``other`` shows nothing like that place.
    """
    ends = np.array([(part.start, part.stop - 1) for part in box_around(gland)])
    corners_lps = to_lps(gland, np.stack(np.meshgrid(*ends), axis=-1).reshape(-1, 3))
    low_lps, reach = corners_lps.min(axis=0) - _MARGIN_MM, round(_REACH_MM / _STEP_MM)
    size = np.ceil((np.ptp(corners_lps, axis=0) + 2 * _MARGIN_MM) / _STEP_MM).astype(int)
    fixed, fixed_scanned = _detail(scan, low_lps, size)
    moving, moving_scanned = _detail(other, low_lps - reach * _STEP_MM, size + 2 * reach)
    scores = correlations(fixed, fixed_scanned, moving, moving_scanned)
    best = np.array(np.unravel_index(scores.argmax(), scores.shape))
    if scores.max() < _LEAST_CORRELATION or not np.all((best > 0) & (best < 2 * reach)):
        return None
    # The peak can be a slanted ridge, whose middle lies well away from its highest sample.
    peak = np.maximum(scores - _PEAK_SHARE * scores.max(), 0)
    return np.asarray((np.array(ndimage.center_of_mass(peak)) - reach)[::-1] * _STEP_MM)


def find_shift(scan: sitk.Image, other: sitk.Image, gland: sitk.Image) -> Shift | None:
    """The LPS vector in mm that moves another series onto the scan, or None if there is no fit."""
    found = shift_between(scan, other, gland)
    return None if found is None else as_shift(-found.round(2))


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


def moved_between(scan: sitk.Image, other: sitk.Image, gland: sitk.Image) -> Flag | None:
    """A warning if the scan's outline does not fit another series. The arguments are those of `shift_between`."""
    shift_mm = shift_between(scan, other, gland)
    if shift_mm is None:
        return Flag("moved", "This series does not line up with the axial T2, so do not judge the outline on it.")
    if (distance_mm := np.linalg.norm(shift_mm)) < _NOTICEABLE_MM:
        return None
    return Flag("moved", f"The patient moved about {distance_mm:.0f} mm between this series and the axial T2.")


def adc_displaced(scan: sitk.Image, adc: sitk.Image, gland: sitk.Image) -> Flag | None:
    """A warning if an ADC map clearly shows the gland elsewhere than the scan does. Its absence proves nothing."""
    shift_mm = shift_between(scan, adc, gland)
    if shift_mm is None or (distance_mm := np.linalg.norm(shift_mm)) < _NOTICEABLE_ADC_MM:
        return None
    return Flag(
        "adc_displaced",
        f"The ADC map seems to lie about {distance_mm:.0f} mm from the T2, so a lesion that was marked on one may "
        "cover other tissue on the other.",
    )
