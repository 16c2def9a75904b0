"""Putting any vendor's ADC values into 10^-6 mm²/s."""

import re
import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ...imaging.geometry import image_like
from ..dicom.pixels import Pixels
from ..dicom.series import Slice
from .map import Adc

#: In 10^-6 mm²/s.
_UNITS = {"mm2/s": 1e6, "um2/s": 1.0, "um2/ms": 1e3, "m2/s": 1e12, "cm2/s": 1e8}
#: 10^-6 mm²/s, 10^-3 mm²/s and mm²/s.
_CUSTOMARY_UNITS = (1.0, 1e3, 1e6)
#: Limits of the 95th percentile in the middle of a map, in 10^-6 mm²/s. A pelvis has gland or urine there, and free
#: water has 3,000. To stand for a unit that no tag states, the values must keep to the narrower limits.
_POSSIBLE, _TYPICAL = (300, 5000), (800, 4200)


def _unit(text: str) -> float | None:
    """The size in 10^-6 mm²/s of a unit such as "um2/s", "10^-3 mm^2/s" or UCUM's "10*-6.mm2/s"."""
    plain = unicodedata.normalize("NFKC", text).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    plain = re.sub(r"[\s^*.()]", "", plain.replace("\N{MINUS SIGN}", "-")).replace("sec", "s").replace("2s-1", "2/s")
    match = re.fullmatch(rf"x?(?:(?:10e?|1e)(-\d+)x?)?({'|'.join(_UNITS)})", plain)
    return _UNITS[match[2]] * 10.0 ** int(match[1] or 0) if match else None


def _mapped_unit(mapping: dict[str, Any]) -> float | None:
    codes = mapping.get("MeasurementUnitsCodeSequence", [{}])
    return _unit(codes[0].get("CodeValue", ""))


def _is_rescaled(piece: Slice) -> bool:
    return (piece.number("RescaleSlope", 1), piece.number("RescaleIntercept")) != (1, 0)


def _lacks_scale(piece: Slice) -> bool:
    """Philips stretches each series over the range of its stored values, so these alone look right but are not."""
    is_mapped = (_mapping(piece) or {}).get("RealWorldValueSlope", (1,)) != (1,)
    return "philips" in piece.text("Manufacturer").lower() and not (_is_rescaled(piece) or is_mapped)


def is_privately_scaled(piece: Slice) -> bool:
    """Whether an export has forced a Philips map's slope to 1, and kept the true one in a private tag."""
    return _lacks_scale(piece) and "PhilipsRescaleSlope" in piece.tags


def has_lost_scale(piece: Slice) -> bool:
    """Whether a Philips map has no slope but 1, and no tag that says what a slope of 1 measures."""
    return _lacks_scale(piece) and not is_privately_scaled(piece) and not _mapped_unit(_mapping(piece) or {})


def _mapping(piece: Slice) -> dict[str, Any] | None:
    """The real-world value mapping to use: one to a unit of diffusion, or any if there is no rescaling."""
    linear = [item for item in piece.tags.get("RealWorldValueMappingSequence", []) if "RealWorldValueSlope" in item]
    return next(filter(_mapped_unit, linear), linear[0] if linear and not _is_rescaled(piece) else None)


def stated_unit(piece: Slice) -> float | None:
    """A description is not asked: GE's may say mm²/s of values in 10^-6 mm²/s."""
    if is_privately_scaled(piece):
        return _unit(piece.text("PhilipsRescaleType"))
    mapping = _mapping(piece)
    return (_mapped_unit(mapping) if mapping else None) or _unit(piece.text("RescaleType"))


def real_values(pixels: Pixels, piece: Slice) -> Array:
    """A real-world mapping takes the place of the rescaling, and does not follow it (PS3.3, C.7.6.16.2.11)."""
    if is_privately_scaled(piece):
        slope, intercept = piece.number("PhilipsRescaleSlope"), piece.number("PhilipsRescaleIntercept")
    elif mapping := _mapping(piece):
        slope, intercept = mapping["RealWorldValueSlope"][0], mapping.get("RealWorldValueIntercept", (0,))[0]
    else:
        slope, intercept = piece.number("RescaleSlope") or 1, piece.number("RescaleIntercept")
    return np.asarray(pixels.stored(piece) * np.float64(slope) + intercept)


def in_units(adc: Adc, stated: float | None) -> Adc:
    """Scale a map by its stated unit, or else by the one customary unit that makes its values those of tissue."""
    assert adc.image is not None
    values = np.nan_to_num(sitk.GetArrayFromImage(adc.image).astype(float), posinf=0, neginf=0)
    middle = values[tuple(slice(length // 4, length - length // 4) for length in values.shape)]
    level = np.percentile(middle[middle > 0], 95) if (middle > 0).any() else 0
    if stated:
        units = [stated] if _POSSIBLE[0] <= level * stated <= _POSSIBLE[1] else []
        note = "The ADC map's units are those that its tags state."
    else:
        units = [unit for unit in _CUSTOMARY_UNITS if _TYPICAL[0] <= level * unit <= _TYPICAL[1]]
        note = "The ADC map states no units; they were judged from its values."
    # An exponential ADC map runs from 0 to 1, and so would pass for low values in 10^-3 mm²/s.
    if not units or (not stated and units[0] == 1e3 and values.max() <= 1):
        fitting = "the units that it states" if stated else "any customary unit"
        return replace(adc, image=None, note=f"The ADC map's units are unknown: its values do not fit {fitting}.")
    return replace(adc, image=image_like((values * units[0]).astype(np.float32), adc.image), note=note)
