"""Measuring the lesions that a reader marked. Nothing here finds a lesion or suggests a category."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, millilitres
from ..corrections.history import Point
from ..imaging.geometry import box_around, spacing_mm, to_index, to_lps, upright_crop
from ..imaging.grid import turning
from ..io.adc import Adc
from ..result.adc import AdcSource, with_adc, with_study_adc
from ..result.case import Result
from ..result.editing import reconcile
from ..result.region import Region
from ..structures import PERIPHERAL, PLANES, ZONES
from .sectors import SECTORS, Sector, sector_map

OUTSIDE = "outside"
#: A mean ADC is given only if the map has values in this share of the lesion.
_LEAST_COVERED = 0.5
#: In voxels of the ADC map: far more than the rounding of a header's positions.
_NARROWEST = 0.02
_MOST_POINTS = 100_000
#: Sectors that hold less of a lesion are counted in a report, not named.
_LEAST_NAMED_SHARE = 0.05
#: A lesion that is wider than this many slices must reach the next slice, so one slice does not give its volume.
_WIDEST_ON_ONE_SLICE = 2


class Place(NamedTuple):
    """A sector that holds some of a lesion. It has no level if the scan cuts the gland off."""

    side: str
    level: str | None
    region: str
    share: float

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.side, self.level, self.region)))


@dataclass(frozen=True)
class Diameter:
    """The longest distance across a lesion within one slice."""

    length_mm: float
    #: "axial", "coronal" or "sagittal".
    plane: str
    #: From 0, along the scan's own axis across that plane.
    slice: int
    ends: tuple[Point, Point]


@dataclass(frozen=True)
class Lesion:
    """The measurements of one lesion."""

    #: Its name, colour, mask and category.
    region: Region
    #: None for a lesion that was outlined on one slice, and is too wide to end there.
    volume_ml: float | None
    axial: Diameter
    #: The series and instance numbers of that slice, as a PACS shows them. None unless it is one DICOM file.
    dicom_image: tuple[int, int] | None
    #: The coronal or sagittal diameter, if that is larger.
    longer: Diameter | None
    #: Separate pieces. A diameter never spans two.
    pieces: int
    #: "peripheral" or "transition", whichever holds more of it; "outside" if the gland holds none; None without zones.
    zone: str | None
    #: With their shares of its volume, the largest first. They sum to one with ``outside_share``.
    #: There are none if the scan cuts the gland off, since its thirds are then unknown.
    sectors: tuple[tuple[Sector, float], ...]
    #: The same, or else the sides and regions without a level.
    all_places: tuple[Place, ...]
    outside_share: float
    #: In 10^-6 mm²/s. None without a map that has values in half of the lesion.
    adc_mean: float | None
    #: The share of its volume in which the map has values, and that the mean is of.
    adc_share: float
    #: "T2", "ADC" or "another series".
    drawn_on: str
    #: The series on which PI-RADS sizes it: "ADC" in the peripheral zone if a map is aligned, and else "T2".
    size_series: str
    #: The series and instance numbers of that series' image through the diameter, if they are known.
    size_image: tuple[int, int] | None

    @property
    def name(self) -> str:
        return self.region.structure.name

    @property
    def category(self) -> int | None:
        return self.region.category

    @property
    def diameter_mm(self) -> float:
        return self.axial.length_mm

    @property
    def main_sectors(self) -> tuple[tuple[Sector, float], ...]:
        """Those of `sectors` that a report names."""
        return tuple(pair for pair in self.sectors if pair[1] >= _LEAST_NAMED_SHARE) or self.sectors[:1]

    @property
    def places(self) -> tuple[tuple[str, float], ...]:
        """The names and shares of the places that a report names."""
        main = [place for place in self.all_places if place.share >= _LEAST_NAMED_SHARE] or self.all_places[:1]
        return tuple((place.name, place.share) for place in main)

    def as_dict(self) -> dict[str, Any]:
        """Its entry in the JSON report."""
        longer = self.longer
        return {
            "name": self.name,
            "volume_ml": self.volume_ml,
            "diameter_mm": self.diameter_mm,
            "slice": self.axial.slice,
            "other_plane": longer and {"plane": longer.plane, "diameter_mm": longer.length_mm},
            "pieces": self.pieces,
            "zone": self.zone,
            "outside_share": self.outside_share,
            "category": self.category,
            "comment": self.region.comment,
            "adc_mean": self.adc_mean,
            "adc_share": self.adc_share,
            "drawn_on": self.drawn_on,
            "size_series": self.size_series,
            "sectors": [place._asdict() for place in self.all_places],
        }


def measure_lesions(
    result: Result, adc: AdcSource | None = None, *, sectors: sitk.Image | None = None
) -> tuple[Lesion, ...]:
    """Measure each lesion of a result that is not empty.

    Parameters
    ----------
    result
        Its lesions are among its ``regions``.
    adc
        An ADC map on any grid: a file, a DICOM folder or an image. By default it is the result's own, or its study's.
    sectors
        The `sector_map` of a result whose zones are known to fill its gland, if it is at hand.

    Returns
    -------
    tuple of Lesion
        In the order of the regions.
    """
    if not result.lesions:
        return ()
    result = with_study_adc(result) if adc is None or adc is result.adc else with_adc(result, adc)
    if sectors is None:
        result = reconcile(result)
        sectors = sector_map(result.gland, result.zones)
    return tuple(measure_region(region, result, sectors, result.adc) for region in result.lesions)


def measure_region(region: Region, result: Result, sectors: sitk.Image, adc: Adc | None) -> Lesion:
    """A lesion's figures for any region that is not empty, from a result's `sector_map` and its aligned map."""
    mask, box, zones = region.mask, box_around(region.mask), result.zones
    index = np.argwhere(sitk.GetArrayViewFromImage(mask)[box]) + [part.start for part in box]

    def shares(labels: sitk.Image, highest: int) -> Array:
        return np.bincount(sitk.GetArrayViewFromImage(labels)[tuple(index.T)], minlength=highest + 1) / len(index)

    by_sector = shares(sectors, len(SECTORS))
    if by_sector[0] == 1:
        zone = OUTSIDE
    elif zones is None:
        zone = None
    else:
        by_zone = shares(zones, len(ZONES))
        zone = max(ZONES, key=lambda zone: by_zone[zone.label]).key
    reached = [(sector, float(by_sector[sector.label])) for sector in SECTORS if by_sector[sector.label]]
    reached.sort(key=lambda item: -item[1])

    crop = upright_crop(mask, box)
    pieces, piece_count = _pieces(crop)
    axial, *others = diameters = [_diameter(mask, crop, pieces, axis) for axis in range(3)]
    longest = max(others, key=lambda diameter: diameter.length_mm)
    has_volume = not _is_lone_slice(pieces, spacing_mm(crop), diameters)
    adc_mean, adc_share = adc_mean_in(region, adc)
    t2_image = result.scan.dicom.image_at(np.array(axial.ends)) if result.scan.dicom else None
    is_sized_on_map = zone == PERIPHERAL.key and adc_mean is not None
    return Lesion(
        region=region,
        volume_ml=millilitres(len(index), mask.GetSpacing()) if has_volume else None,
        axial=axial,
        dicom_image=t2_image,
        longer=longest if round(longest.length_mm, 1) > round(axial.length_mm, 1) else None,
        pieces=piece_count,
        zone=zone,
        sectors=() if result.is_cut_off else tuple(reached),
        all_places=_places(reached, has_levels=not result.is_cut_off),
        outside_share=float(by_sector[0]),
        adc_mean=adc_mean,
        adc_share=adc_share,
        drawn_on="ADC" if region.is_drawn_on(adc) else "another series" if region.source_grid else "T2",
        size_series="ADC" if is_sized_on_map else "T2",
        size_image=_map_image(region, axial, adc) if adc and is_sized_on_map else t2_image,
    )


def _places(reached: list[tuple[Sector, float]], *, has_levels: bool) -> tuple[Place, ...]:
    if has_levels:
        return tuple(Place(sector.side, sector.level, sector.region, share) for sector, share in reached)
    shares: Counter[tuple[str, str]] = Counter()
    for sector, share in reached:
        # The central zone is told from the transition zone behind only by its level.
        shares.update({(sector.side, "TZp" if sector.region == "CZ" else sector.region): share})
    return tuple(Place(side, None, region, share) for (side, region), share in shares.most_common())


def _is_lone_slice(pieces: Array, spacing: Array, diameters: list[Diameter]) -> bool:
    """Whether the largest piece lies in one slice, in any plane, and is wide enough to reach the next."""
    largest = ndimage.find_objects(pieces)[np.bincount(pieces.ravel())[1:].argmax()]
    return any(
        side.stop - side.start == 1 and diameter.length_mm > _WIDEST_ON_ONE_SLICE * step
        for side, diameter, step in zip(largest, diameters, spacing, strict=True)
    )


def _on_map(region: Region, points_lps: Array, adc: Adc) -> Array | None:
    """Where points of a region lie on a map as it was acquired; None if that is not known."""
    shift_mm = region.shift_mm if region.is_drawn_on(adc) else adc.shift_mm
    return None if shift_mm is None else points_lps - shift_mm


def _map_image(region: Region, diameter: Diameter, adc: Adc) -> tuple[int, int] | None:
    middle_lps = _on_map(region, np.mean(diameter.ends, axis=0), adc)
    assert adc.image is not None and middle_lps is not None
    return adc.image_at(round(to_index(adc.image, middle_lps)[0]))


def adc_mean_in(region: Region, adc: Adc | None) -> tuple[float | None, float]:
    """`Lesion.adc_mean` and `Lesion.adc_share` for any region that is not empty."""
    if adc is None or adc.image is None or adc.needs_proof:
        return None, 0.0
    box = box_around(region.mask)
    voxels = sitk.GetArrayViewFromImage(region.mask)[box]
    used = np.flatnonzero(voxels)
    index = np.column_stack(np.unravel_index(used[:: len(used) // _MOST_POINTS + 1], voxels.shape))
    points_lps = _on_map(region, to_lps(region.mask, index + np.array([side.start for side in box])), adc)
    if points_lps is None:
        return None, 0.0
    # A voxel that was drawn on the map lies in one of its voxels. Any other stands for the middle half of its own box.
    steps = to_index(adc.image, to_lps(region.mask, np.eye(3))) - to_index(adc.image, region.mask.GetOrigin())
    widths = np.zeros(3) if region.is_drawn_on(adc) else np.abs(steps).max(axis=0) / 2
    return _mean_at(adc.image, points_lps, np.clip(widths, _NARROWEST, 1))


def axial_diameter(mask: sitk.Image) -> Diameter:
    """`Lesion.axial` for any mask that is not empty."""
    crop = upright_crop(mask, box_around(mask))
    return _diameter(mask, crop, _pieces(crop)[0], 0)


def _pieces(crop: sitk.Image) -> tuple[Array, int]:
    pieces, count = ndimage.label(sitk.GetArrayViewFromImage(crop), np.ones((3, 3, 3)))
    return pieces, count


def _diameter(mask: sitk.Image, crop: sitk.Image, pieces: Array, axis: int) -> Diameter:
    """The longest distance within one piece, on any slice across ``axis`` of the mask's upright crop."""
    from scipy.spatial.distance import cdist

    spacing, inside, within = spacing_mm(crop), pieces != 0, tuple({0, 1, 2} - {axis})
    # The ends of a diameter are corners: each lacks a neighbour along both axes of its slice.
    padded = np.pad(inside, 1)
    between = ((np.roll(padded, 1, along) & np.roll(padded, -1, along))[1:-1, 1:-1, 1:-1] for along in within)
    corners = inside & ~np.logical_or(*between)
    index, areas = np.argwhere(corners), np.count_nonzero(inside, within)
    groups = index[:, axis] * (pieces.max() + 1) + pieces[corners]
    chords = []
    for group in ndimage.value_indices(groups).values():
        points_mm = index[group] * spacing
        distances = cdist(points_mm, points_mm)
        ends = np.unravel_index(distances.argmax(), distances.shape)
        chords.append((distances.max().round(6), areas[index[group][0, axis]], index[group][list(ends)]))
    start, end = max(chords, key=lambda chord: chord[:2])[2]
    # The farthest voxel centres fall short of a rounded edge by about half a voxel between them.
    heading = end - start if (end != start).any() else np.eye(3)[2 if axis < 2 else 1]
    overhang = heading / np.linalg.norm(heading) / 4
    first, last = to_lps(crop, np.array([start - overhang, end + overhang]))
    number = round(to_index(mask, first)[turning(mask)[0][axis]])
    ends_lps = tuple(first.tolist()), tuple(last.tolist())
    return Diameter(float(np.linalg.norm(last - first)), PLANES[axis], number, ends_lps)


def _mean_at(adc: sitk.Image, points_lps: Array, widths: Array) -> tuple[float | None, float]:
    """The mean of the voxels under boxes of (z, y, x) ``widths`` at some points, and the share that has a value.

    Interpolating would mix in the tissue around a small lesion, and the nearest voxels alone would make the mean jump
    when the map moves by half a slice.
    """
    lower, fraction = np.divmod(to_index(adc, points_lps), 1)
    first, last = np.maximum([lower.min(axis=0), lower.max(axis=0) + 2], 0).astype(int)
    part = sitk.GetArrayViewFromImage(adc)[tuple(map(slice, first, last))]
    if not part.size:
        return None, 0.0
    places = (lower - first + np.clip((fraction - 0.5) / widths + 0.5, 0, 1)).T
    # Scanners write zero where there was too little signal, and that would pass for restricted diffusion.
    values = np.maximum(part, 0)
    total, found = (
        ndimage.map_coordinates(voxels, places, float, order=1, mode="grid-constant").sum()
        for voxels in (values, values > 0)
    )
    share = float(found / len(points_lps))
    return (float(total / found) if share >= _LEAST_COVERED else None), share
