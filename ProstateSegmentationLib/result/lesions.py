"""Adding the lesions that a reader marked, on the T2 or on another series of its study."""

import re
from collections.abc import Mapping, Sequence, Set, Sized
from dataclasses import dataclass, field, replace
from itertools import chain, count

import numpy as np
import SimpleITK as sitk

from .._shared.files import PathLike
from ..errors import Flag, InputError
from ..imaging.geometry import Geometry, nonzero_box, spacing_mm, to_index, to_lps
from ..io.companions import series_under
from ..io.labels import read_lesion_label, read_mask
from ..io.reading import Scan
from ..registration.series import NO_SHIFT, Shift, as_shift, find_shift, in_words, shares_voxels
from ..structures import LESION
from .adc import with_adc
from .case import Result
from .editing import reconcile
from .region import Region

#: A label file or image, in which each body is one lesion; a list of them; or a mask for each name.
Label = PathLike | sitk.Image
Lesions = Label | Sequence[Label] | Mapping[str, Label]
Categories = Sequence[int | None] | Mapping[str, int | None]
#: The Dice from which a mask is taken for an outline of the gland.
_SAME_AS_GLAND = 0.75


@dataclass
class _Placement:
    """Where one label's lesions belong on a scan. `find` fills it in."""

    scan: Scan
    #: Without a result, nothing is aligned.
    result: Result | None
    grid: Geometry | None = None
    shift_mm: Shift = NO_SHIFT
    warnings: list[Flag] = field(default_factory=list)

    def find(self, series_uids: Set[str], grid: sitk.Image | None) -> sitk.Transform | None:
        """The transform from the scan to the series that a label names, or on whose grid it lies."""
        if self.result is None:
            return None
        other = series_under(series_uids, grid, self.scan)
        if other is None and (grid is None or shares_voxels(Geometry.of(grid), Geometry.of(self.scan.image))):
            return None
        drawn_on = other.image if other else grid
        assert drawn_on is not None
        self.grid, adc = Geometry.of(drawn_on), self.result.adc
        is_t2 = other is not None and all(flag.code != "other_contrast" for flag in other.flags)
        if not is_t2 and adc and adc.image is not None and shares_voxels(self.grid, Geometry.of(adc.image)):
            self.shift_mm = adc.shift_mm or NO_SHIFT
        elif other and other.dicom:
            self._fit(other.image, other.dicom.series.number, self.result.gland)
        else:
            self.shift_mm = _onto_slices(drawn_on, self.scan.image)
        return sitk.TranslationTransform(3, np.negative(self.shift_mm).tolist())

    def _fit(self, image: sitk.Image, number: int, gland: sitk.Image) -> None:
        shift_mm = find_shift(self.scan.image, image, gland)
        if shift_mm is None:
            outcome = "which could not be aligned to this one, so they may lie elsewhere; check their place"
        else:
            outcome = f"and were moved {in_words(shift_mm)} to align them with this one"
        self.shift_mm = shift_mm or NO_SHIFT
        self.warnings.append(Flag("other_series", f"Lesions were drawn on series {number}, {outcome}."))


def _onto_slices(grid: sitk.Image, scan: sitk.Image) -> Shift:
    """How far rounding moves a grid's slices, if they are as far apart as the scan's.

    A map that is named later moves its lesions on from there, and two roundings could add up to a whole slice.
    """
    axis = int(spacing_mm(scan).argmax())
    index = to_index(scan, to_lps(grid, np.vstack([np.zeros(3), np.eye(3)])))[:, axis]
    steps = np.sort(np.abs(index[1:] - index[0]))
    if not np.allclose(steps, (0, 0, 1), atol=0.001):
        return NO_SHIFT
    return as_shift((to_lps(scan, np.eye(3)[axis] * (index[0].round() - index[0])) - scan.GetOrigin()).round(3))


def read_lesions(
    source: Lesions, scan: Scan, categories: Categories | None = None, labels: str | None = None
) -> tuple[Region, ...]:
    """Lesions where their files put them, to refuse bad ones before the work. See `with_lesions`."""
    return _read(source, scan, None, categories, labels)[0]


def with_lesions(
    result: Result, source: Lesions, categories: Categories | None = None, labels: str | None = None
) -> Result:
    """A copy of a result with lesions added, and its study's ADC map if it has none. That withdraws any approval.

    Parameters
    ----------
    result
        An outline of the gland, which lesions never change.
    source
        A label file or image, in which each body is one lesion; a list of them; or a dictionary of names and masks.
        Lesions that were drawn on the ADC map or on another series of the study are aligned as that series is.
    categories
        The reader's PI-RADS categories, 1 to 5 or None: one for each lesion in turn, or a dictionary by name.
    labels
        The values or segments that are lesions, such as ``"lesion=3"``, if the file does not say.
    """
    if result.adc is None or not result.adc.is_fitted:
        result = with_adc(result, result.adc)
    lesions, warnings = _read(source, result.scan, result, categories, labels)
    warnings = tuple(dict.fromkeys((*result.warnings, *warnings)))
    return reconcile(replace(result, regions=joined(result.regions, lesions), warnings=warnings))


def _read(
    source: Lesions, scan: Scan, result: Result | None, categories: Categories | None, labels: str | None
) -> tuple[tuple[Region, ...], tuple[Flag, ...]]:
    if isinstance(source, Mapping):
        named: list[tuple[str | None, Label]] = list(source.items())
    elif isinstance(source, Sequence) and not isinstance(source, str):
        named = [(None, label) for label in source]
    else:
        named = [(None, source)]
    regions: list[Region] = []
    warnings: list[Flag] = []
    for name, label in named:
        place = _Placement(scan, result)
        if name is None:
            found = read_lesion_label(label, scan, labels, place.find)
            lesions = [
                Region(one.structure, one.mask, one.category, one.comment, tracking_uid=one.tracking_uid)
                for one in found.lesions
            ]
            warnings += found.warnings
        else:
            lesions = [Region(LESION._replace(name=name), read_mask(label, scan, to_label=place.find))]
        warnings += place.warnings
        for lesion in lesions:
            if name is None and any(_same_voxels(lesion.mask, other.mask) for other in regions):
                continue
            _check_extent(lesion, result.gland if result and name is None and not labels else None)
            regions.append(replace(named_apart(lesion, regions), source_grid=place.grid, shift_mm=place.shift_mm))
    return _with_categories(regions, categories), tuple(warnings)


def _check_extent(lesion: Region, gland: sitk.Image | None) -> None:
    """Refuse a label's background, and the gland's own mask."""
    name, voxels = lesion.structure.name, sitk.GetArrayViewFromImage(lesion.mask)
    size = np.count_nonzero(voxels)
    if size > voxels.size / 2:
        raise InputError(f"'{name}' fills most of the scan; give a label of the lesions whose background is 0.")
    if gland is not None:
        box, inside = nonzero_box(voxels), sitk.GetArrayViewFromImage(gland)
        dice = 2 * np.count_nonzero(inside[box][voxels[box] != 0]) / (size + np.count_nonzero(inside))
        if dice > _SAME_AS_GLAND:
            raise InputError(
                f"'{name}' is the whole gland; give a label of the lesions or, if it is one, state it, as in lesion=1."
            )


def _with_categories(regions: Sequence[Region], categories: Categories | None) -> tuple[Region, ...]:
    names = [region.structure.name for region in regions]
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


def joined(regions: Sequence[Region], lesions: Sequence[Region]) -> tuple[Region, ...]:
    """Regions with further lesions. A name that is taken gets a number.

    A lesion that is there already is replaced, and keeps its category and comment unless it now has others.
    """
    remaining, added = list(regions), []
    for lesion in lesions:
        same = [old for old in remaining if old.structure.is_lesion and _same_voxels(old.mask, lesion.mask)]
        remaining = [region for region in remaining if all(region is not old for old in same)]
        for old in same:
            lesion = replace(lesion, category=lesion.category or old.category, comment=lesion.comment or old.comment)
        added.append(lesion)
    for lesion in added:
        remaining.append(named_apart(lesion, remaining))
    return tuple(remaining)


def named_apart(lesion: Region, others: Sequence[Region]) -> Region:
    """A lesion whose name no other region has: the next free "Lesion N", or else its own with a number after it."""
    taken, first = {region.structure.name for region in others}, lesion.structure.name
    if re.fullmatch(rf"{LESION.name} \d+", first):
        numbered = (f"{LESION.name} {number}" for number in count(1))
    else:
        numbered = (f"{first} ({number})" for number in count(2))
    name = next(name for name in chain([first], numbered) if name not in taken)
    return replace(lesion, structure=lesion.structure._replace(name=name))


def _same_voxels(mask: sitk.Image, other: sitk.Image) -> bool:
    return np.array_equal(sitk.GetArrayViewFromImage(mask) != 0, sitk.GetArrayViewFromImage(other) != 0)
