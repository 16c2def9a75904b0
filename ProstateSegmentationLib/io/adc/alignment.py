"""Aligning an ADC map to the T2, and judging by its tissues whether it is one."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ..._shared.arrays import Array
from ...imaging.intensity import normalise
from ...registration.series import NO_SHIFT, Cube, Fit, fit_series, moved
from ..reading import MIN_GREY_LEVELS
from .map import Adc

#: All in 10^-6 mm²/s. Lower values are fat or air, in whole or in part. Fat is bright on T2 and dark on the map, so
#: matching it would push the map off the gland.
_LEAST_TISSUE = 600
#: Limits of the gland's median, and of the lowest value in a 6 mm cube of urine.
_GLAND, _URINE = (750, 2200), (2150, 3800)
#: A pool that reads this many times the gland's median is taken for urine.
_URINE_RATIO = 2.0
_UNIT = "x 10^-6 mm²/s"
#: The correlation of the gland's values with its T2 signal. Both rise with its water.
_LEAST_LIKENESS = 0.1
#: How far around the gland its neighbours are looked at, and the gap that allows for a poor outline or fit.
_AROUND_MM, _GAP_MM, _STEP_MM = 30.0, 5.0, 2.0


def align_adc(adc: Adc, scan: sitk.Image, gland: sitk.Image) -> Adc:
    """A map with its fit to the T2. One that has been fitted before is returned as it is.

    Parameters
    ----------
    adc
        If no tag says that it is ADC, and its tissues do not read so, it loses its image and its note says why.
        Without a fit or a reader's shift, such a map stays unproven.
    scan, gland
        The T2, and the outline on it.
    """
    image = adc.image
    if image is None or (adc.is_fitted and not (adc.needs_proof and adc.shift_mm)):
        return adc
    fit = fit_series(scan, image, gland, image > _LEAST_TISSUE)
    adc = replace(adc, is_fitted=True, fitted_shift_mm=fit.shift_mm)
    if not adc.needs_proof:
        return adc
    fault = _fault_in_values(sitk.GetArrayViewFromImage(image), fit)
    if fault := fault or _fault_in_tissues(moved(image, adc.shift_mm or NO_SHIFT), scan, gland, bool(adc.shift_mm)):
        return replace(adc, image=None, note=f"The map cannot be trusted as ADC, since {fault}.")
    return replace(adc, needs_proof=adc.shift_mm is None)


def _fault_in_values(voxels: Array, fit: Fit) -> str | None:
    if len(np.unique(voxels[:, ::3, ::3])) < MIN_GREY_LEVELS:
        return "it has as few values as a label"
    if np.count_nonzero(voxels < 0) > 0.35 * np.count_nonzero(voxels):
        return "many of its values are negative, as after normalising"
    if fit.shift_mm is None and fit.inverted_correlation > fit.correlation + 0.1:
        return "what is bright on the T2 is dark on it, as on an exponential map"
    return None


def _fault_in_tissues(image: sitk.Image, scan: sitk.Image, gland: sitk.Image, is_aligned: bool) -> str | None:
    """What the gland, urine and fat read that they cannot on an ADC map."""
    cube, distance_mm = Cube.around(gland, _AROUND_MM, _STEP_MM)
    values, t2 = cube.sample(image), cube.sample(scan)
    known = np.isfinite(values) & np.isfinite(t2)
    if not (inside := known & (distance_mm == 0)).any():
        return "it does not cover the gland"
    values, t2 = np.nan_to_num(values), normalise(np.nan_to_num(t2), np.full(3, _STEP_MM), known)
    level = np.median(values[inside])
    if not _GLAND[0] <= level <= _GLAND[1]:
        return f"the gland reads {level:.0f} {_UNIT}, and not {_GLAND[0]} to {_GLAND[1]}"
    # Above the gland's middle, what is bright on T2 may be urine or the seminal vesicles.
    around = known & (distance_mm > _GAP_MM)
    around[round(np.nonzero(inside)[0].mean()) + 1 :] = False
    if around.any():
        low, high = np.percentile(t2[around], [30, 75])
        muscle, fat = np.median(values[around & (t2 <= low)]), np.median(values[around & (t2 >= high)])
        if fat > max(1.2 * muscle, 0.8 * level):
            return "its fat is brighter than its muscle, as on a T2 scan"
    pool = ndimage.minimum_filter(values, 3).max()
    if pool > _URINE[1] or _URINE_RATIO * level < pool < _URINE[0]:
        return f"its brightest pool reads {pool:.0f} {_UNIT}, where urine has about 3000"
    if is_aligned:
        own, others = (voxels[inside] - voxels[inside].mean() for voxels in (values, t2))
        if own @ others <= _LEAST_LIKENESS * np.linalg.norm(own) * np.linalg.norm(others):
            return "its gland is unlike that of the T2"
    return None
