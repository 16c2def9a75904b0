"""Giving a case the ADC map that its lesions are measured on."""

from dataclasses import replace

from ..io.adc import Adc, find_adc, read_adc
from ..io.reading import Scan, Source
from .case import Result
from .editing import reconcile

AdcSource = Adc | Source


def adc_for(scan: Scan, source: AdcSource | None) -> Adc:
    """The ADC map that a user names or, without one, that of the scan's study."""
    if source is None:
        return find_adc(scan)
    return source if isinstance(source, Adc) else read_adc(source, scan)


def with_adc(result: Result, source: AdcSource | None = None) -> Result:
    """A copy of a result with an ADC map. Another map than it had withdraws the approval of any lesion.

    Parameters
    ----------
    result
        Any result.
    source
        A file, a DICOM folder or an image. By default the map is sought in the scan's study.
    """
    return reconcile(replace(result, adc=adc_for(result.scan, source)))


def with_study_adc(result: Result) -> Result:
    """A result that has its study's map, if it has a lesion and no map has been named or sought yet."""
    return with_adc(result) if result.adc is None and result.lesions else result
