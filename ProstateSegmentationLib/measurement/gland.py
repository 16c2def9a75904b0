"""Volumes, the three PI-RADS diameters and PSA density, from masks alone so that they follow any edit."""

import os
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, Box, largest_component, millilitres
from .._shared.files import PathLike
from ..corrections.history import Lines, Point
from ..errors import InputError
from ..imaging.geometry import box_around, spacing_mm, to_lps, upright_crop, volume_ml
from ..imaging.masks import check_grid, fit_zones
from ..io.labels import UnclearLabelError, read_labels
from ..io.labels.outline import checked_outline, read_outline
from ..io.labels.roles import OWN_ZONES
from ..quality.assessment import VOLUME_FLAGS
from ..result.case import Result
from ..result.editing import reconcile
from ..result.psa import check_psa
from ..structures import ZONES

ELLIPSOID_FACTOR = 0.52
_STEP_MM = 0.1
_CHORD_GAP_MM = 0.5
#: Elongation is the difference of the two principal variances over their sum: 0.2 and 0.4 for axes of 1.2 and 1.5 to 1.
_ELONGATIONS, _MOST_LEAN_DEGREES = (0.2, 0.4), (45, 65)
_FULL_CLEARNESS = 0.22


@dataclass(frozen=True)
class Measurements:
    """The size of a gland. Zone volumes are None without zones, and the PSA figures without a PSA."""

    volume_ml: float
    peripheral_ml: float | None
    transition_ml: float | None
    #: Left to right.
    width_mm: float
    #: Front to back.
    height_mm: float
    #: Apex to base.
    length_mm: float
    ellipsoid_ml: float
    #: In ng/mL.
    psa: float | None
    #: PSA over ``volume_ml``, in ng/mL per mL. None if the scan cuts the gland off, or has a wrong voxel size.
    psa_density: float | None
    #: The two ends of "width", "height" and "length", in LPS mm.
    lines: dict[str, tuple[Point, Point]]
    #: Low and high limits, until the outline is approved. None for an outline from elsewhere.
    volume_range_ml: tuple[float, float] | None = None
    psa_density_range: tuple[float, float] | None = None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def measure(
    gland: Result | sitk.Image | PathLike, zones: sitk.Image | PathLike | None = None, psa: float | str | None = None
) -> Measurements:
    """Measure a gland and its zones.

    As in PI-RADS 2.1, width is the longest left-right chord on an axial slice, and height and length are the
    longest chords, at right angles, on the mid-sagittal plane. Stray islands count in the volumes alone.

    Parameters
    ----------
    gland
        A mask, a label file, or a result. A file's lesions and other structures do not count. Only a result knows its
        ranges, the lines that a person placed, and whether the scan cuts it off.
    zones
        1 peripheral and 2 transition, on the same grid, or a file of them. The default is those that ``gland`` holds.
    psa
        In ng/mL, for the PSA density. The default is a result's own.

    Returns
    -------
    Measurements
    """
    psa = check_psa(psa)
    if not isinstance(gland, Result):
        mask, own_zones = (gland, None) if isinstance(gland, sitk.Image) else _read(gland)
        return _measure(mask, own_zones if zones is None else _zones_on(mask, zones), box_around(mask), psa, {})
    result = reconcile(gland)
    if psa is None and result.psa:
        psa = result.psa.ng_per_ml
    cropped = result.history.outline.gland
    box = box_around(result.gland) if cropped.is_empty else cropped.box
    parts = result.zones if zones is None else _zones_on(result.gland, zones)
    sizes = _measure(result.gland, parts, box, psa, result.lines)
    if any(flag.code in VOLUME_FLAGS for flag in result.flags):
        return replace(sizes, psa_density=None)
    limits = None if result.approval else result.quality.volume_range_ml
    densities = None if limits is None or psa is None else (psa / limits[1], psa / limits[0])
    return replace(sizes, volume_range_ml=limits, psa_density_range=densities)


def _read(path: PathLike) -> tuple[sitk.Image, sitk.Image | None]:
    gland, zones = read_outline(path)
    checked_outline(gland if zones is None else zones, os.fspath(path))
    return gland, zones


def _zones_on(gland: sitk.Image, zones: sitk.Image | PathLike) -> sitk.Image | None:
    if isinstance(zones, sitk.Image):
        check_grid(zones, gland, "The zones and the gland")
        return zones
    try:
        labels, has_zones = read_labels(zones, gland)
    except UnclearLabelError:
        labels, has_zones = read_labels(zones, gland, OWN_ZONES)
    return checked_outline(labels, os.fspath(zones)) if has_zones else None


def _measure(gland: sitk.Image, zones: sitk.Image | None, box: Box, psa: float | None, placed: Lines) -> Measurements:
    """``box`` holds all of the gland, and nothing beyond it is looked at."""
    gland, zones = upright_crop(gland, box), None if zones is None else upright_crop(zones, box)
    lines = _diameters(gland)
    for name, ends in placed.items():
        if name not in lines or np.shape(ends) != (2, 3) or not np.isfinite(ends).all():
            raise InputError(f"The line {name!r} cannot be measured; give width, height or length two ends in LPS mm.")
        lines[name] = np.array(ends, float)
    width, height, length = (float(np.linalg.norm(end - start)) for start, end in lines.values())
    fitted, volume = fit_zones(gland, zones), volume_ml(gland)
    labels = None if fitted is None else sitk.GetArrayViewFromImage(fitted)
    peripheral, transition = (
        None if labels is None else millilitres(np.count_nonzero(labels == zone.label), gland.GetSpacing())
        for zone in ZONES
    )
    return Measurements(
        volume_ml=volume,
        peripheral_ml=peripheral,
        transition_ml=transition,
        width_mm=width,
        height_mm=height,
        length_mm=length,
        ellipsoid_ml=ELLIPSOID_FACTOR * width * height * length / 1000,
        psa=psa,
        psa_density=None if psa is None else psa / volume,
        lines={name: (tuple(start.tolist()), tuple(end.tolist())) for name, (start, end) in lines.items()},
    )


def _diameters(gland: sitk.Image) -> dict[str, Array]:
    """The (2, 3) LPS ends of the three diameters of an upright mask."""
    mask, spacing = largest_component(sitk.GetArrayViewFromImage(gland) != 0), spacing_mm(gland)
    columns = np.arange(mask.shape[2])
    middle = round(float(np.average(columns, weights=mask.sum(axis=(0, 1)))))
    section = mask[:, :, middle]
    tilt = _tilt(np.argwhere(mask.any(axis=2)) * spacing[:2])
    height, length = (
        np.insert(_longest_chord(section, spacing[:2], angle), 2, middle, axis=1) for angle in (tilt + np.pi / 2, tilt)
    )
    first, last = mask.argmax(axis=2), columns[-1] - mask[..., ::-1].argmax(axis=2)
    z, y = _central_maximum(np.where(mask.any(axis=2), last - first + 1, 0))
    width = np.array([[z, y, first[z, y] - 0.5], [z, y, last[z, y] + 0.5]])
    return {"width": to_lps(gland, width), "height": to_lps(gland, height), "length": to_lps(gland, length)}


def _tilt(points_mm: Array) -> float:
    """The angle from the z axis to the principal axis of (z, y) points that runs from apex to base.

    That is the axis nearest to z, but a clearly elongated gland's long axis counts up to a lean of 65°. The angle fades
    to zero where the choice changes, so a small edit never swings the lines.
    """
    (zz, zy), (_, yy) = np.cov(points_mm.T, bias=True)
    lean = np.arctan2(2 * zy, zz - yy) / 2
    elongation = np.hypot(2 * zy, zz - yy) / (zz + yy + 1e-6)
    limit = np.radians(np.interp(elongation, _ELONGATIONS, _MOST_LEAN_DEGREES))
    tilt = lean if abs(lean) <= limit else lean - np.copysign(np.pi / 2, lean)
    clearness = elongation * np.sin(2 * min(abs(abs(lean) - limit), np.pi / 4))
    return float(tilt * min(clearness / _FULL_CLEARNESS, 1))


def _longest_chord(section: Array, spacing: Array, angle: float) -> Array:
    """The two ends, as fractional indices, of a 2D mask's longest chord at an angle to its first axis."""
    size_mm = np.array(section.shape) * spacing
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    reach = np.linalg.norm(size_mm) / 2
    steps, gaps = (np.arange(-(reach // step) - 1, reach // step + 2) * step for step in (_STEP_MM, _CHORD_GAP_MM))
    index = (size_mm / 2 + gaps[:, None, None] * across + (steps[:, None] + _STEP_MM / 2) * along) / spacing - 0.5
    inside = ndimage.map_coordinates(section.astype(float), np.moveaxis(index, -1, 0), order=1, mode="grid-constant")
    inside = inside >= 0.5
    first, last = inside.argmax(axis=1), len(steps) - 1 - inside[:, ::-1].argmax(axis=1)
    (best,) = _central_maximum(np.where(inside.any(axis=1), last - first + 1, 0))
    half_step = _STEP_MM / 2 * along / spacing
    return np.array([index[best, first[best]] - half_step, index[best, last[best]] + half_step])


def _central_maximum(values: Array) -> Array:
    """The index of the largest value; among equals, the one nearest their middle."""
    equals = np.argwhere(values == values.max())
    return np.asarray(equals[np.linalg.norm(equals - equals.mean(axis=0), axis=1).argmin()])
