"""Giving a case the ADC map that its lesions are measured on, aligned to its T2."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..errors import InputError
from ..io.adc import Adc, align_adc, find_adc, read_adc
from ..io.reading import Scan, Source
from ..registration.series import Shift, as_shift
from .case import Result
from .editing import reconcile

AdcSource = Adc | Source
_LONGEST_SHIFT_MM = 50


def adc_for(scan: Scan, source: AdcSource | None) -> Adc:
    """The ADC map that a user names or, without one, that of the scan's study. It is not yet aligned."""
    if source is None:
        return find_adc(scan)
    return source if isinstance(source, Adc) else read_adc(source, scan)


def with_adc(result: Result, source: AdcSource | None = None, shift_mm: Sequence[float] | None = None) -> Result:
    """A copy of a result with an ADC map, aligned to the T2. Another map withdraws the approval of any lesion.

    Parameters
    ----------
    result
        Any result. If it has this very map already, the alignment stays as it is.
    source
        A file, a DICOM folder or an image. By default the map is sought in the scan's study.
    shift_mm
        The reader's own alignment, as in `with_adc_shift`.
    """
    adc = adc_for(result.scan, source)
    if shift_mm is not None:
        adc = replace(adc, reader_shift_mm=_checked(shift_mm))
    if not (adc.is_fitted or adc.reader_shift_mm) and _has_map(result, adc):
        return reconcile(result)
    return _with_map(result, align_adc(adc, result.scan.image, result.gland))


def _has_map(result: Result, adc: Adc) -> bool:
    return result.adc is not None and result.adc.is_fitted and result.adc.has_voxels_of(adc)


def with_study_adc(result: Result) -> Result:
    """A result whose map is aligned, if it has a lesion. Unless one was named or sought before, it is the study's."""
    is_settled = result.adc is not None and (result.adc.is_fitted or result.adc.image is None)
    return result if is_settled or not result.lesions else with_adc(result, result.adc)


def with_adc_shift(result: Result, shift_mm: Sequence[float] | None) -> Result:
    """Overrule the alignment of a result's ADC map. Lesions that were drawn on the map move with it.

    Parameters
    ----------
    result
        Its map, or else its study's, is the one that is moved.
    shift_mm
        The LPS vector from where the map's header puts it, so (0, 0, 0) leaves it as it was acquired. None goes back
        to the automatic fit.
    """
    adc = replace(adc_for(result.scan, result.adc), reader_shift_mm=None if shift_mm is None else _checked(shift_mm))
    adc = align_adc(adc, result.scan.image, result.gland)
    if adc.image is None:
        raise InputError(f"There is no ADC map to move. {adc.note}")
    return _with_map(result, adc)


def _checked(shift_mm: Sequence[float]) -> Shift:
    with suppress(TypeError, ValueError):
        if math.hypot(*(shift := as_shift(shift_mm))) <= _LONGEST_SHIFT_MM:
            return shift
    raise InputError(
        f"The ADC map's shift is {shift_mm!r}; give three numbers, of at most {_LONGEST_SHIFT_MM} mm in all."
    )


def _with_map(result: Result, adc: Adc) -> Result:
    return reconcile(replace(result, adc=adc, regions=tuple(region.moved_with(adc) for region in result.regions)))
