"""Pairing earlier lesions with today's, and the reader's choices about them."""

import uuid
from collections import Counter
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import InputError
from ..imaging.geometry import nonzero_box, to_lps
from ..result.adc import with_study_adc
from ..result.case import Result
from ..result.editing import reconcile
from ..result.lesions import named_apart
from ..result.prior import Prior, PriorLesion
from ..result.region import Region
from ..structures import LESION

#: Two lesions are one if the smaller lies, on average, this near to the larger. That allows for the registration.
_NEAR_MM = 3.0
_MOST_POINTS = 400


def pairing(result: Result) -> list[Region | None]:
    """Today's lesion for each of the prior's: by the reader's choice, else by tracking UID, else by place."""
    earlier = result.prior.lesions if result.prior else ()
    today = result.lesions if earlier else ()
    points = [_points_lps(sitk.GetArrayViewFromImage(region.mask), (0, 0, 0), region.mask) for region in today]
    # Each is (rank, distance, earlier lesion, today's).
    candidates = []
    for number, lesion in enumerate(earlier):
        guide = _points_lps(lesion.guide.cropped(), lesion.guide.first, result.gland)
        for other, region in enumerate(today):
            if lesion.paired_with is not None:
                if lesion.paired_with == region.key:
                    candidates.append((0, 0.0, number, other))
            elif lesion.tracking_uid == region.tracking_uid:
                candidates.append((1, 0.0, number, other))
            elif len(guide) and _apart_mm(guide, points[other]) <= _NEAR_MM:
                distance_mm = np.linalg.norm(guide.mean(axis=0) - points[other].mean(axis=0))
                candidates.append((2, float(distance_mm), number, other))
    paired: dict[int, int] = {}
    for *_, number, other in sorted(candidates):
        if number not in paired and other not in paired.values():
            paired[number] = other
    return [today[paired[number]] if number in paired else None for number in range(len(earlier))]


def _points_lps(voxels: Array, first: tuple[int, ...], grid: sitk.Image) -> Array:
    """The positions of a mask's voxels, or of some from all over it. It begins at the index ``first`` of a grid."""
    if not voxels.size:
        return np.zeros((0, 3))
    box = nonzero_box(voxels)
    index = np.argwhere(voxels[box]) + [side.start for side in box] + first
    return to_lps(grid, index[:: len(index) // _MOST_POINTS + 1])


def _apart_mm(one: Array, other: Array) -> float:
    distances_mm = np.linalg.norm(one[:, None] - other, axis=-1)
    return float(min(distances_mm.min(axis=axis).mean() for axis in (0, 1)))


def tracking_uids(result: Result) -> dict[str, str]:
    """DICOM's Tracking UID for each lesion, by its region's key.

    A paired lesion has the earlier one's. A new one has that of its file, or else one that is always the same for
    its name and its series, so that next year's report links to this year's.
    """
    earlier = result.prior.lesions if result.prior else ()
    pairs = zip(earlier, pairing(result), strict=True)
    paired = {region.key: lesion.tracking_uid for lesion, region in pairs if region}
    series = result.scan.dicom.series.uid if result.scan.dicom else result.scan.digest
    taken, uses, uids = {lesion.tracking_uid for lesion in earlier}, Counter[str](), {}
    for region in result.lesions:
        uses[name := region.structure.name] += 1
        new = f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, f'{series} {uses[name]} {name}').int}"
        own = "" if region.tracking_uid in taken else region.tracking_uid
        uids[region.key] = paired.get(region.key) or own or new
    return uids


def with_pairing(result: Result, earlier_name: str, key: str | None) -> Result:
    """Say which of today's lesions an earlier one is.

    Parameters
    ----------
    result
        It has a prior.
    earlier_name
        The name of one of the prior's lesions.
    key
        The identifier of today's region or, if it has none, its name. None says that it is none of them.
    """
    prior, chosen = _prior(result), _earlier(result, earlier_name)
    if key is not None and all(region.key != key for region in result.lesions):
        raise InputError(f"The outline has no lesion {key!r}; outline it first.")

    def paired(lesion: PriorLesion) -> PriorLesion:
        if lesion is chosen:
            return replace(lesion, paired_with=key or "")
        return replace(lesion, paired_with=None) if key and lesion.paired_with == key else lesion

    return reconcile(replace(result, prior=replace(prior, lesions=tuple(map(paired, prior.lesions)))))


def take_over_lesion(result: Result, earlier_name: str) -> Result:
    """Make an earlier lesion's guide one of today's lesions, the last region. Its category is left to the reader."""
    lesion = _earlier(result, earlier_name)
    if lesion.guide.is_empty:
        raise InputError(f"'{earlier_name}' lies outside this scan, so it cannot be taken over.")
    prior = _prior(result)
    if paired := next(today for one, today in zip(prior.lesions, pairing(result), strict=True) if one is lesion):
        raise InputError(f"'{earlier_name}' is today's '{paired.structure.name}' already; edit that, or unpair them.")
    region = Region(LESION._replace(name=lesion.name), lesion.guide.image(), tracking_uid=lesion.tracking_uid)
    # Its tracking UID pairs it from now on, under any name.
    lesions = tuple(replace(one, paired_with=None) if one is lesion else one for one in prior.lesions)
    regions = (*result.regions, named_apart(region, result.regions))
    return with_study_adc(reconcile(replace(result, regions=regions, prior=replace(prior, lesions=lesions))))


def with_precise(result: Result, score: int | None) -> Result:
    """A copy of a result that has a prior, with the reader's PRECISE score: 1 to 5, or None."""
    if score is not None and (isinstance(score, bool) or score not in range(1, 6)):
        raise InputError(f"The PRECISE score is {score!r}; give 1 to 5.")
    return reconcile(replace(result, prior=replace(_prior(result), precise=score and int(score))))


def _prior(result: Result) -> Prior:
    if result.prior is None:
        raise InputError("The outline has no prior scan; give the patient's earlier scan and outline first.")
    return result.prior


def _earlier(result: Result, name: str) -> PriorLesion:
    lesions = _prior(result).lesions
    if lesion := next((lesion for lesion in lesions if lesion.name == name), None):
        return lesion
    names = ", ".join(lesion.name for lesion in lesions) or "none"
    raise InputError(f"The prior has no lesion {name!r}; it has {names}.")
