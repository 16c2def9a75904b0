"""The apparent diffusion coefficient: finding a study's map, and putting any map into 10^-6 mm²/s."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import Flag, InputError
from ..imaging.geometry import image_like, same_grid
from ..registration.series import Shift, find_shift, in_words, moved, overlaps
from .dicom import source_series
from .dicom.choice import check_one_study
from .dicom.contrast import ADC, is_derived, other_contrast, tagged_contrast
from .dicom.pixels import Pixels
from .dicom.series import Series, Slice
from .dicom.stack import read_series
from .reading import Scan, Source, dicom_paths, read_image, source_name

#: In 10^-6 mm²/s.
_UNITS = {"mm2/s": 1e6, "um2/s": 1.0, "um2/ms": 1e3, "m2/s": 1e12, "cm2/s": 1e8}
#: 10^-6 mm²/s, 10^-3 mm²/s and mm²/s.
_CUSTOMARY_UNITS = (1.0, 1e3, 1e6)
#: Limits of the 95th percentile in the middle of a map, in 10^-6 mm²/s. A pelvis has gland or urine there, and free
#: water has 3,000. To stand for a unit that no tag states, the values must keep to the narrower limits.
_POSSIBLE, _TYPICAL = (300, 5000), (800, 4200)
#: About one slice, and more than the fit's own error.
_NOTICEABLE_MM = 3.0


@dataclass(frozen=True)
class Adc:
    """An ADC map, or the reason why there is no number."""

    #: float32, in 10^-6 mm²/s, on its own grid, where its header puts it.
    image: sitk.Image | None
    #: The series' number and description, or the file's name; empty if there is none. Never for a report.
    name: str
    #: Why there is no image, or else where its units came from. It quotes nothing but series numbers.
    note: str
    #: The name for a report, such as "series 8".
    report_name: str = ""
    #: The series' number, and the instance number of each slice; None unless each slice is one DICOM file.
    dicom_numbers: tuple[int, tuple[int, ...]] | None = None
    #: Whether no tag says that it is ADC, so that its tissues have yet to show it.
    needs_proof: bool = False
    #: Whether a fit to the T2 has been sought, and the LPS vector that moves the map onto it, if one was found.
    is_fitted: bool = False
    fitted_shift_mm: Shift | None = None
    #: The vector that the reader has put in the fit's place.
    reader_shift_mm: Shift | None = None

    @property
    def shift_mm(self) -> Shift | None:
        """The LPS vector by which the map is moved. Without one, only lesions that were drawn on it have a mean."""
        return self.reader_shift_mm or self.fitted_shift_mm

    @cached_property
    def aligned(self) -> sitk.Image | None:
        """The map's own voxels, moved onto the T2."""
        return None if self.image is None or self.shift_mm is None else moved(self.image, self.shift_mm)

    @property
    def alignment_note(self) -> str:
        """How the map was aligned, for a report; empty without a map."""
        if self.image is None:
            return ""
        if self.shift_mm is None:
            return "The ADC map could not be aligned to the T2."
        if self.reader_shift_mm is None:
            return f"The ADC map was aligned to the T2 by moving it {in_words(self.shift_mm)}."
        if not any(self.shift_mm):
            return "The ADC map is used where the reader left it, with no automatic alignment."
        return f"The reader aligned the ADC map to the T2 by moving it {in_words(self.shift_mm)}."

    @property
    def warnings(self) -> tuple[Flag, ...]:
        """What a reader must know of a map that lesions are measured on."""
        if self.image is None:
            return ()
        if self.shift_mm is None:
            advice = "so a lesion that was drawn on the T2 has no mean ADC; check the map, and set its shift yourself."
            return (Flag("adc_not_aligned", f"The ADC map could not be aligned to the T2, {advice}"),)
        apart_mm = math.dist(self.shift_mm, self.fitted_shift_mm or self.shift_mm)
        if apart_mm < _NOTICEABLE_MM:
            return ()
        advice = "so a lesion may cover other tissue on it; check the alignment."
        return (Flag("adc_displaced", f"The ADC map lies {apart_mm:.0f} mm from where it best fits the T2, {advice}"),)

    def as_dict(self) -> dict[str, Any]:
        """Its entry in the JSON report."""
        shift_mm = None if self.image is None else self.shift_mm
        return {
            "source": self.report_name or None,
            "note": self.note,
            "shift_mm": shift_mm and list(shift_mm),
            "aligned_by": shift_mm and ("reader" if self.reader_shift_mm else "fit"),
        }

    def has_voxels_of(self, other: "Adc") -> bool:
        """Whether both are the same map in the same place, however they are aligned."""
        if self.image is None or other.image is None or not same_grid(self.image, other.image):
            return False
        return bool(np.allclose(*(sitk.GetArrayViewFromImage(one) for one in (self.image, other.image)), atol=0.01))

    def image_at(self, index: int) -> tuple[int, int] | None:
        """The series and instance numbers of one of its slices, as a PACS shows them."""
        if self.dicom_numbers is None or not 0 <= index < len(self.dicom_numbers[1]):
            return None
        return self.dicom_numbers[0], self.dicom_numbers[1][index]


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
        return _placed(_in_units(Adc(image, Path(name).name, "", "the given map"), None), scan)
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


def align_adc(adc: Adc, scan: sitk.Image, gland: sitk.Image) -> Adc:
    """A map with its fit to the T2 around a gland. One that has been fitted before is returned as it is."""
    if adc.image is None or adc.is_fitted:
        return adc
    return replace(adc, is_fitted=True, fitted_shift_mm=find_shift(scan, adc.image, gland))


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
    units = {_stated_unit(other) for other in series.slices}
    # Philips stretches each series over the range of its stored values, so these alone look right but are not.
    unscaled = "philips" in piece.text("Manufacturer").lower() and not ("RescaleSlope" in piece.tags or _mapping(piece))
    if unscaled or len(units) > 1:
        return _without_image(series, "has lost the scale of its ADC values, so their units are unknown")
    try:
        stored, stack = read_series(series, "the study", values=_real_values)
    except InputError:
        return _without_image(series, "is an ADC map, but is damaged or is not one whole stack")
    numbers = tuple(int(piece.number("InstanceNumber")) for piece in stack.slices)
    is_numbered = len(stack.files) == len(numbers) and series.number and all(numbers)
    adc = _named(series, stored.place(stored.voxels[0]), "")
    return _in_units(replace(adc, dicom_numbers=(series.number, numbers) if is_numbered else None), units.pop())


def _unit(text: str) -> float | None:
    """The size in 10^-6 mm²/s of a unit such as "um2/s", "10^-3 mm^2/s" or UCUM's "10*-6.mm2/s"."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    plain = re.sub(r"[\s^*.()]", "", plain.replace("\N{MINUS SIGN}", "-")).replace("sec", "s").replace("2s-1", "2/s")
    match = re.fullmatch(rf"x?(?:(?:10e?|1e)(-\d+)x?)?({'|'.join(_UNITS)})", plain)
    return _UNITS[match[2]] * 10.0 ** int(match[1] or 0) if match else None


def _mapped_unit(mapping: dict[str, Any]) -> float | None:
    codes = mapping.get("MeasurementUnitsCodeSequence", [{}])
    return _unit(codes[0].get("CodeValue", ""))


def _mapping(piece: Slice) -> dict[str, Any] | None:
    """The real-world value mapping to use: one to a unit of diffusion, or any if there is no rescaling."""
    linear = [item for item in piece.tags.get("RealWorldValueMappingSequence", []) if "RealWorldValueSlope" in item]
    rescaled = (piece.number("RescaleSlope", 1), piece.number("RescaleIntercept")) != (1, 0)
    return next(filter(_mapped_unit, linear), linear[0] if linear and not rescaled else None)


def _stated_unit(piece: Slice) -> float | None:
    """A description is not asked: GE's may say mm²/s of values in 10^-6 mm²/s."""
    mapping = _mapping(piece)
    return (_mapped_unit(mapping) if mapping else None) or _unit(piece.text("RescaleType"))


def _real_values(pixels: Pixels, piece: Slice) -> Array:
    """A real-world mapping takes the place of the rescaling, and does not follow it (PS3.3, C.7.6.16.2.11)."""
    if mapping := _mapping(piece):
        slope, intercept = mapping["RealWorldValueSlope"][0], mapping.get("RealWorldValueIntercept", (0,))[0]
    else:
        slope, intercept = piece.number("RescaleSlope") or 1, piece.number("RescaleIntercept")
    return np.asarray(pixels.stored(piece) * np.float64(slope) + intercept)


def _in_units(adc: Adc, stated_unit: float | None) -> Adc:
    """Scale a map by its stated unit, or else by the one customary unit that makes its values those of tissue."""
    assert adc.image is not None
    values = np.nan_to_num(sitk.GetArrayFromImage(adc.image).astype(float), posinf=0, neginf=0)
    middle = values[tuple(slice(length // 4, length - length // 4) for length in values.shape)]
    level = np.percentile(middle[middle > 0], 95) if (middle > 0).any() else 0
    if stated_unit:
        units = [stated_unit] if _POSSIBLE[0] <= level * stated_unit <= _POSSIBLE[1] else []
        note = "The ADC map's units are those that its tags state."
    else:
        units = [unit for unit in _CUSTOMARY_UNITS if _TYPICAL[0] <= level * unit <= _TYPICAL[1]]
        note = "The ADC map states no units; they were judged from its values."
    # An exponential ADC map runs from 0 to 1, and so would pass for low values in 10^-3 mm²/s.
    if not units or (not stated_unit and units[0] == 1e3 and values.max() <= 1):
        fitting = "the units that it states" if stated_unit else "any customary unit"
        return replace(adc, image=None, note=f"The ADC map's units are unknown: its values do not fit {fitting}.")
    return replace(adc, image=image_like((values * units[0]).astype(np.float32), adc.image), note=note)
