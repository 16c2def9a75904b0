"""Giving a case the same patient's earlier one."""

import hashlib
import json
from dataclasses import replace
from datetime import date

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..corrections.history import History
from ..errors import Flag, InputError
from ..imaging.compressed import voxel_digest
from ..imaging.geometry import box_around, image_like, spacing_mm, upright_crop, volume_ml
from ..io.reading import Scan
from ..measurement.gland import measure
from ..measurement.lesions import Lesion, measure_lesions
from ..quality.assessment import MASK_FLAGS, VOLUME_FLAGS, mask_flags
from ..quality.quality import Quality
from ..registration.series import as_shift
from ..result.case import Result
from ..result.editing import reconcile
from ..result.prior import Prior, PriorLesion
from .carrying import Blend, Carrier
from .lesions import tracking_uids

_MISMATCH = Flag(
    "prior_mismatch",
    "The prior scan's anatomy does not match this scan's, so it was not used; check that both are of one patient, and "
    "that both outlines lie on the gland.",
)
_UNLIKE = Flag(
    "prior_unlike",
    "The prior scan's anatomy does not match this scan's, so its outline was not carried over, and its lesions are "
    "placed only roughly.",
)
_DOUBTFUL = Flag("prior_doubtful", "The prior outline is doubtful, and so is what follows from it; check both.")
_CHANGED = Flag(
    "prior_changed",
    "Part of the gland no longer looks as on the prior scan, as after a resection; check the outline there.",
)
_MUCH_CHANGED = 0.08
#: Once this share of the outline is carried over, the doubts about the one that it replaces no longer apply.
_MOSTLY = 0.9
_PICTURE_MARGIN_MM, _FINEST_PICTURE_MM = 14.0, 0.4


class OtherPatientError(InputError):
    """The prior scan has another patient identifier."""


def check_prior(scan: Scan, prior: Result, same_patient: bool = False) -> None:
    """Refuse a prior that its header or its outline rules out. The arguments are those of `with_prior`."""
    if not isinstance(prior, Result):
        raise InputError("The prior must be a result; make one with from_outline(scan, outline).")
    if not prior.volume_ml:
        raise InputError("The prior's outline is empty; give the outline of the earlier scan.")
    identifiers = {scan.patient_id, prior.scan.patient_id} - {""}
    if len(identifiers) > 1 and not same_patient:
        raise OtherPatientError(
            "The prior scan has another patient ID; if both scans are of one person, say that it is the same patient."
        )
    if (_interval_days(scan, prior.scan) or 0) < 0:
        raise InputError("The prior scan is dated after this one; give the earlier scan as the prior.")


def with_prior(result: Result, prior: Result | None, same_patient: bool = False) -> Result:
    """A copy of a result that is compared with the patient's earlier one. Its outline stays, but not its approval.

    Its PRECISE score stays if it was compared with the same scan before.

    Parameters
    ----------
    result
        Today's.
    prior
        The earlier result, best approved, with any lesions and PSA. None removes the comparison. If the two scans'
        anatomy does not match, it is not used, and the result is doubtful.
    same_patient
        That both are of one person, whatever their identifiers and images say.

    Raises
    ------
    OtherPatientError
        If their DICOM patient identifiers differ.
    """
    earlier, result = result.prior, _without_prior(reconcile(result))
    if prior is None:
        return reconcile(result)
    check_prior(result.scan, prior, same_patient)
    prior = reconcile(prior)
    result = _compared(result, prior, Carrier(result, prior), same_patient)
    if earlier and result.prior and earlier.scan_digest == result.prior.scan_digest:
        result = replace(result, prior=replace(result.prior, precise=earlier.precise))
    return reconcile(result)


def figures_digest(result: Result) -> str:
    """Changes with whatever a later visit takes from a result: its gland, lesions and PSA."""
    lesions = [(one.structure.name, one.category, voxel_digest(one.mask)) for one in result.lesions]
    shift_mm = result.adc.shift_mm if lesions and result.adc else None
    content = [voxel_digest(result.gland), result.psa and result.psa.ng_per_ml, lesions, shift_mm]
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def with_prior_outline(result: Result, prior: Result, same_patient: bool = False) -> Result:
    """As `with_prior`, but a new automatic result also takes the earlier outline wherever the scans match."""
    check_prior(result.scan, prior, same_patient)
    prior = reconcile(prior)
    carrier = Carrier(result, prior)
    result = _compared(result, prior, carrier, same_patient)
    if result.prior is None or not carrier.blend.share:
        return result
    start = carrier.outline()
    gland, zones = start.outline.images()
    return replace(
        result,
        gland=gland,
        zones=zones,
        quality=_carried_quality(result, gland, carrier.blend),
        prior=replace(result.prior, carried_share=carrier.blend.share, registered_ml=volume_ml(gland)),
        history=History.starting(start),
    )


def _without_prior(result: Result) -> Result:
    is_carried = bool(result.prior and result.prior.carried_share)
    outdated = {_MISMATCH.code} if is_carried else {_MISMATCH.code, _DOUBTFUL.code}
    quality = result.quality
    flags, cleared = (
        tuple(one for one in some if one.code not in outdated) for some in (quality.flags, quality.cleared)
    )
    quality = replace(quality, flags=flags, cleared=cleared, doubtful=quality.doubtful and bool(flags))
    warnings = tuple(flag for flag in result.warnings if flag.code != _UNLIKE.code)
    return replace(result, prior=None, quality=quality, warnings=warnings)


def _compared(result: Result, prior: Result, carrier: Carrier, same_patient: bool) -> Result:
    is_doubtful = prior.quality.doubtful and not prior.is_cut_off
    if is_doubtful and (carrier.is_alike or same_patient) and _DOUBTFUL not in result.flags:
        result = replace(result, quality=replace(result.quality, doubtful=True, flags=(*result.flags, _DOUBTFUL)))
    if carrier.is_alike:
        return replace(result, prior=_summary(result.scan, prior, carrier))
    if same_patient:
        return replace(result, prior=_summary(result.scan, prior, carrier), warnings=(*result.warnings, _UNLIKE))
    return replace(result, quality=replace(result.quality, doubtful=True, flags=(*result.flags, _MISMATCH)))


def _carried_quality(automatic: Result, gland: sitk.Image, blend: Blend) -> Quality:
    quality = automatic.quality
    outdated = {"implausible_volume", *(() if quality.may_continue else MASK_FLAGS)}
    if blend.share >= _MOSTLY:
        outdated.add("uncertain")
    found = [*(flag for flag in quality.flags if flag.code not in outdated), *mask_flags(gland, automatic.scan.image)]
    if blend.changed_share >= _MUCH_CHANGED:
        found.append(_CHANGED)
    flags = tuple({flag.code: flag for flag in found}.values())
    limits, ratio = quality.volume_range_ml, volume_ml(gland) / automatic.volume_ml
    limits = limits and (limits[0] * ratio, limits[1] * ratio)
    return replace(quality, doubtful=bool(flags), flags=flags, volume_range_ml=limits)


def _interval_days(scan: Scan, earlier: Scan) -> int | None:
    if not (scan.study_date and earlier.study_date):
        return None
    return (date.fromisoformat(scan.study_date) - date.fromisoformat(earlier.study_date)).days


def _summary(scan: Scan, prior: Result, carrier: Carrier) -> Prior:
    sizes, lesions, uids = measure(prior), measure_lesions(prior), tracking_uids(prior)
    image, gland, *outlines = _pictures(prior, carrier.rigid)
    return Prior(
        volume_ml=sizes.volume_ml,
        interval_days=_interval_days(scan, prior.scan),
        psa_density=sizes.psa_density,
        is_approved=prior.is_approved,
        is_cut_off=any(flag.code in VOLUME_FLAGS for flag in prior.flags),
        lesions=tuple(
            _earlier_lesion(lesion, outline, uids[lesion.region.key], carrier)
            for lesion, outline in zip(lesions, outlines, strict=True)
        ),
        registered_ml=carrier.blend.volume_ml,
        matched_share=carrier.blend.share,
        changed_share=carrier.blend.changed_share,
        scan_digest=prior.scan.digest,
        figures_digest=figures_digest(prior),
        image=image,
        gland=gland,
        to_today=tuple(carrier.rigid.ravel().tolist()),
    )


def _earlier_lesion(lesion: Lesion, outline: sitk.Image, tracking_uid: str, carrier: Carrier) -> PriorLesion:
    guide, centre_lps = carrier.guide(lesion.region.mask)
    start, end = np.array(lesion.axial.ends) @ carrier.rigid[:3, :3].T + carrier.rigid[:3, 3]
    return PriorLesion(
        name=lesion.name,
        category=lesion.category,
        diameter_mm=lesion.diameter_mm,
        volume_ml=lesion.volume_ml,
        adc_mean=lesion.adc_mean,
        zone=lesion.zone,
        centre_lps=as_shift((start + end) / 2 if centre_lps is None else centre_lps),
        guide=guide,
        outline=outline,
        ends=(as_shift(start), as_shift(end)),
        tracking_uid=tracking_uid,
    )


def _pictures(prior: Result, rigid: Array) -> list[sitk.Image]:
    """The earlier scan around its gland in 8 bits, the gland, and each lesion, all moved to today's place."""
    masks = [prior.gland, *(region.mask for region in prior.lesions)]
    boxes = np.array([[(side.start, side.stop) for side in box_around(mask)] for mask in masks])
    low, high, spacing = boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0), spacing_mm(prior.gland)
    # A cube, so that each plane's picture is square.
    reach = (((high - low) * spacing).max() / 2 + _PICTURE_MARGIN_MM) / spacing
    ends = np.clip(np.round([(low + high) / 2 - reach, (low + high) / 2 + reach]), 0, prior.gland.GetSize()[::-1])
    box = tuple(map(slice, *ends.astype(int).tolist()))
    crops = [upright_crop(image, box) for image in (prior.scan.image, *masks)]
    steps = np.ceil(_FINEST_PICTURE_MM / spacing_mm(crops[0])).astype(int)
    image, *outlines = (crop[tuple(slice(None, None, int(step)) for step in steps[::-1])] for crop in crops)
    voxels = sitk.GetArrayViewFromImage(image)
    grey = np.interp(voxels, np.percentile(voxels, [0.5, 99.5]), [0, 255]).round().astype(np.uint8)
    pictures = [image_like(grey, image), *(outline != 0 for outline in outlines)]
    origin, direction = rigid @ (*image.GetOrigin(), 1), rigid[:3, :3] @ np.reshape(image.GetDirection(), (3, 3))
    for picture in pictures:
        picture.SetOrigin(origin[:3].tolist())
        picture.SetDirection(direction.ravel().tolist())
    return pictures
