"""Adding the lesions that a reader marked, and measuring them. Nothing here finds a lesion or suggests a category."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import chain, count, product
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array
from .._shared.files import PathLike
from ..corrections.history import Point
from ..errors import InputError
from ..imaging.geometry import box_around, spacing_mm, to_index, to_lps, upright_crop, volume_ml
from ..imaging.grid import turning
from ..io.labels import pirads_category, read_mask, read_regions
from ..io.reading import Scan
from ..result.adc import AdcSource, adc_for
from ..result.case import Result
from ..result.editing import reconcile
from ..result.region import Region
from ..structures import LESION, PLANES, ZONES
from .sectors import SECTORS, Sector, sector_map

OUTSIDE = "outside"
#: A mean ADC is given only if the map has values in this share of the lesion.
_LEAST_COVERED = 0.5
#: In voxels of the ADC map: far more than the rounding of a header's positions.
_NUDGES = tuple(product((-0.01, 0.01), repeat=3))
#: Sectors that hold less of a lesion are counted in a report, not named.
_LEAST_NAMED_SHARE = 0.05

#: A label file or image, in which each value or segment is one lesion, or a mask for each name.
Lesions = PathLike | sitk.Image | Mapping[str, PathLike | sitk.Image]
Categories = Sequence[int | None] | Mapping[str, int | None]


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
    volume_ml: float
    axial: Diameter
    #: The series and instance numbers of that slice, as a PACS shows them. None unless it is one DICOM file.
    dicom_image: tuple[int, int] | None
    #: The coronal or sagittal diameter, if that is larger by more than half a slice.
    longer: Diameter | None
    #: Separate pieces. A diameter never spans two.
    pieces: int
    #: "peripheral" or "transition", whichever holds more of it; "outside" if the gland holds none; None without zones.
    zone: str | None
    #: With their shares of its volume, the largest first. They sum to one with ``outside_share``.
    sectors: tuple[tuple[Sector, float], ...]
    outside_share: float
    #: In 10^-6 mm²/s. None without a map that has values in half of the lesion.
    adc_mean: float | None
    #: The share of its volume in which the map has values, and that the mean is of.
    adc_share: float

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
            "adc_mean": self.adc_mean,
            "adc_share": self.adc_share,
            "sectors": [
                {"side": sector.side, "level": sector.level, "region": sector.region, "share": share}
                for sector, share in self.sectors
            ],
        }


def read_lesions(source: Lesions, scan: Scan, categories: Categories | None = None) -> tuple[Region, ...]:
    """Lesions on a scan's grid, in the order of their label values. The arguments are those of `with_lesions`."""
    if isinstance(source, Mapping):
        regions = [Region(LESION._replace(name=name), read_mask(mask, scan)) for name, mask in source.items()]
    elif isinstance(source, list | tuple):
        raise InputError("The lesions are a list; give one label file or image, or a dictionary of names and masks.")
    else:
        regions = [Region(*found, pirads_category(found[1])) for found in read_regions(source, scan, lesions=True)]
    names = [region.structure.name for region in regions]
    for name, region in zip(names, regions, strict=True):
        if np.count_nonzero(sitk.GetArrayViewFromImage(region.mask)) > region.mask.GetNumberOfPixels() / 2:
            raise InputError(f"'{name}' fills most of the scan; give a label of the lesions whose background is 0.")
    if categories is None:
        return tuple(regions)
    if isinstance(categories, Mapping):
        if unknown := [name for name in categories if name not in names]:
            raise InputError(f"No lesion is named {unknown[0]!r}; give categories for {', '.join(names)}.")
        categories = [categories.get(region.structure.name, region.category) for region in regions]
    if not isinstance(categories, Sized) or len(categories) != len(regions):
        given = f"number {len(categories)}" if isinstance(categories, Sized) else "are not a list"
        raise InputError(f"The categories {given}; give one for each lesion, in this order: {', '.join(names)}.")
    return tuple(replace(region, category=category) for region, category in zip(regions, categories, strict=True))


def with_lesions(result: Result, source: Lesions, categories: Categories | None = None) -> Result:
    """A copy of a result with lesions added. That withdraws any approval, so approve afterwards.

    Parameters
    ----------
    result
        An outline of the gland, which lesions never change.
    source
        A label file or image, in which each value or segment is one lesion, or a dictionary of names and masks.
        They may lie on another grid of the same study, such as the ADC map's.
    categories
        The reader's PI-RADS categories, 1 to 5 or None: one for each lesion in turn, or a dictionary by name.
    """
    return replace(result, regions=joined(result.regions, read_lesions(source, result.scan, categories)))


def joined(regions: Sequence[Region], lesions: Sequence[Region]) -> tuple[Region, ...]:
    """Regions with further lesions. A name that is taken gets a number.

    A lesion that is there already is replaced, and keeps its category unless it now has another.
    """
    kept, added = list(regions), []
    for lesion in lesions:
        same = [old for old in kept if old.structure.is_lesion and _same_voxels(old.mask, lesion.mask)]
        kept = [region for region in kept if all(region is not old for old in same)]
        added.append(replace(lesion, category=lesion.category or next((old.category for old in same), None)))
    for lesion in added:
        taken, first = {region.structure.name for region in kept}, lesion.structure.name
        name = next(name for name in chain([first], (f"{first} ({n})" for n in count(2))) if name not in taken)
        kept.append(replace(lesion, structure=lesion.structure._replace(name=name)))
    return tuple(kept)


def _same_voxels(mask: sitk.Image, other: sitk.Image) -> bool:
    return np.array_equal(sitk.GetArrayViewFromImage(mask) != 0, sitk.GetArrayViewFromImage(other) != 0)


def measure_lesions(
    result: Result, adc: AdcSource | None = None, *, sectors: sitk.Image | None = None
) -> tuple[Lesion, ...]:
    """Measure each lesion of a result that is not empty.

    Parameters
    ----------
    result
        Its lesions are among its ``regions``.
    adc
        An ADC map on any grid: a file, a DICOM folder or an image. By default it is sought in the scan's study.
    sectors
        The `sector_map` of a result whose zones are known to fill its gland, if it is at hand.

    Returns
    -------
    tuple of Lesion
        In the order of the regions.
    """
    regions = [region for region in result.regions if region.structure.is_lesion and not region.is_empty]
    if not regions:
        return ()
    if sectors is None:
        result = reconcile(result)
        sectors = sector_map(result.gland, result.zones)
    adc_image = adc_for(result.scan, result.adc if adc is None else adc).image
    return tuple(measure_region(region, result, sectors, adc_image) for region in regions)


def measure_region(region: Region, result: Result, sectors: sitk.Image, adc: sitk.Image | None) -> Lesion:
    """A lesion's figures for any region that is not empty, from a result's `sector_map` and ADC in 10^-6 mm²/s."""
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

    crop = upright_crop(mask, box)
    pieces, piece_count = ndimage.label(sitk.GetArrayViewFromImage(crop), np.ones((3, 3, 3)))
    axial, *others = (_diameter(mask, crop, pieces, axis) for axis in range(3))
    longest = max(others, key=lambda diameter: diameter.length_mm)
    adc_mean, adc_share = (None, 0.0) if adc is None else _mean_at(adc, to_lps(mask, index))
    return Lesion(
        region=region,
        volume_ml=volume_ml(mask),
        axial=axial,
        dicom_image=result.scan.dicom.image_at(np.array(axial.ends)) if result.scan.dicom else None,
        longer=longest if longest.length_mm > axial.length_mm + spacing_mm(mask).max() / 2 else None,
        pieces=piece_count,
        zone=zone,
        sectors=tuple(sorted(reached, key=lambda item: -item[1])),
        outside_share=float(by_sector[0]),
        adc_mean=adc_mean,
        adc_share=adc_share,
    )


def _diameter(mask: sitk.Image, crop: sitk.Image, pieces: Array, axis: int) -> Diameter:
    """The longest distance within one piece, on any slice across ``axis`` of the mask's upright crop."""
    from scipy.spatial.distance import cdist

    spacing, inside, within = spacing_mm(crop), pieces != 0, tuple({0, 1, 2} - {axis})
    # The ends of a diameter are corners: each lacks a neighbour along both axes of its slice.
    between = (ndimage.minimum_filter1d(inside, 3, along, mode="constant") for along in within)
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


def _mean_at(adc: sitk.Image, points_lps: Array) -> tuple[float | None, float]:
    """The mean of the voxels that hold the points, and the share of the points that have a value.

    Interpolating would mix in the tissue around a small lesion. A point on a border counts for both sides.
    """
    places, voxels, total, found = to_index(adc, points_lps), sitk.GetArrayViewFromImage(adc), 0.0, 0
    for nudge in _NUDGES:
        index = (places + nudge).round().astype(int)
        values = voxels[tuple(index[((index >= 0) & (index < voxels.shape)).all(axis=1)].T)]
        # Scanners write zero where there was too little signal, and that would pass for restricted diffusion.
        values = values[values > 0]
        total, found = total + float(values.sum(dtype=float)), found + len(values)
    share = found / (len(_NUDGES) * len(places))
    return (total / found if share >= _LEAST_COVERED else None), share
