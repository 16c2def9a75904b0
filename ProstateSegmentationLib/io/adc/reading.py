"""Finding a study's ADC map, or reading one that the user names."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...registration.series import overlaps
from ..dicom import source_series
from ..dicom.choice import check_one_study
from ..dicom.contrast import ADC, is_derived, other_contrast, tagged_contrast
from ..dicom.series import Series, Slice
from ..dicom.stack import read_series
from ..reading import Scan, Source, dicom_paths, read_image, source_name
from .map import Adc
from .units import has_lost_scale, in_units, is_privately_scaled, real_values, stated_unit


def find_adc(scan: Scan) -> Adc:
    """Find the ADC map of a scan's study.

    Parameters
    ----------
    scan
        Only the series that were found with it are considered.

    Returns
    -------
    Adc
        Without an image if there is no map, several equal ones, or one that is unreadable, in another frame of
        reference or in unknown units.
    """
    return _choose(_maps(scan.dicom.siblings if scan.dicom else ()), scan)


def read_adc(source: Source, scan: Scan | None = None) -> Adc:
    """Read an ADC map that the user names.

    Parameters
    ----------
    source
        An image file, a SimpleITK image, or DICOM in any form that `read_scan` takes, be it one series or a study.
    scan
        If given, a map that lies elsewhere, or is of another patient or frame of reference, gives no number.

    Returns
    -------
    Adc

    Raises
    ------
    InputError
        If the source cannot be read, or is the scan itself.
    """
    name = source_name(source, "ADC map")
    if (paths := dicom_paths(source)) is None:
        # A fit that failed has no value, and one that was filled in would count towards a mean.
        image = read_image(source, undefined=0)
        if image.GetDimension() != 3:
            raise InputError(f"{name} is a 2D image; give the whole ADC map.")
        if scan and np.array_equal(sitk.GetArrayViewFromImage(image), sitk.GetArrayViewFromImage(scan.image)):
            raise InputError(f"{name} is the T2 scan itself; give the ADC map.")
        return _placed(in_units(Adc(image, Path(name).name, "", "the given map", needs_proof=True), None), scan)
    found, own = source_series(paths, name)
    found = [own] if own else found
    check_one_study(found, name, "give the folder of the ADC map alone", "adc")
    maps = _maps(found)
    if not maps and len(found) == 1:
        piece = found[0].first
        # With no word on its contrast, the user's stands.
        if (contrast := other_contrast(piece)) or (piece.echo_ms and not is_derived(piece)):
            return _without_image(found[0], f"is {contrast or 'an acquired image'}, not an ADC map")
        maps = found
    return _choose(maps, scan)


def _maps(found: Iterable[Series]) -> list[Series]:
    """The ADC slices of each series that has any. Philips may keep them in the diffusion series."""

    def is_map(piece: Slice) -> bool:
        return piece.is_placed and piece.number("SamplesPerPixel", 1) == 1 and other_contrast(piece) == ADC

    parts = (replace(series, slices=list(filter(is_map, series.slices))) for series in found)
    return [part for part in parts if part.slices or (part.broken and is_map(part.first))]


def _choose(maps: list[Series], scan: Scan | None) -> Adc:
    if not maps:
        return Adc(None, "", "No ADC map was found.")
    if scan and scan.dicom:
        own = scan.dicom.series
        if all(series.patient_id != own.patient_id for series in maps):
            return _without_image(maps[0], "is of another patient ID than the scan")
        if not (aligned := [series for series in maps if series.frame_of_reference == own.frame_of_reference]):
            return _without_image(maps[0], "is in another frame of reference than the scan, so it may not line up")
        maps = aligned

    def merit(series: Series) -> tuple[bool, bool]:
        piece = series.first
        return tagged_contrast(piece) == ADC or is_derived(piece), piece.plane == "axial"

    best = max(map(merit, maps))
    equals = [series for series in maps if merit(series) == best]
    if len(equals) > 1:
        numbers = ", ".join(str(series.number) for series in equals)
        return Adc(None, "", f"There are several ADC maps (series {numbers}); name the one to use.")
    return _placed(_read_map(equals[0]), scan)


def _named(series: Series, image: sitk.Image | None, note: str) -> Adc:
    return Adc(image, f"series {series}", note, f"series {series.number}")


def _without_image(series: Series, reason: str) -> Adc:
    return _named(series, None, f"Series {series.number} {reason}.")


def _placed(adc: Adc, scan: Scan | None) -> Adc:
    if scan is None or adc.image is None or overlaps(adc.image, scan.image):
        return adc
    return replace(adc, image=None, note="The ADC map does not lie where the scan does.")


def _read_map(series: Series) -> Adc:
    piece = series.first
    units = {stated_unit(other) for other in series.slices}
    if has_lost_scale(piece) or len(units) > 1:
        return _without_image(series, "has lost the scale of its ADC values, so their units are unknown")
    try:
        stored, stack = read_series(series, "the study", values=real_values)
    except InputError:
        return _without_image(series, "is an ADC map, but is damaged or is not one whole stack")
    numbers = tuple(int(piece.number("InstanceNumber")) for piece in stack.slices)
    is_numbered = len(stack.files) == len(numbers) and series.number and all(numbers)
    adc = replace(
        _named(series, stored.place(stored.voxels[0]), ""),
        dicom_numbers=(series.number, numbers) if is_numbered else None,
        needs_proof=other_contrast(piece) != ADC or is_privately_scaled(piece),
    )
    return in_units(adc, units.pop())
