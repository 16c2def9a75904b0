"""A case's cells of the table, from its findings and its reference."""

from contextlib import suppress
from dataclasses import replace

import SimpleITK as sitk

from ...comparison.change import compare
from ...errors import InputError
from ...export.findings import Findings
from ...io.reading import read_image
from ...measurement.metrics import dice, evaluate
from ...result.case import Result
from ..inputs.digests import file_digest
from ..inputs.visits import patient_key
from ..layout import AUTOMATIC, GLAND, ZONES
from .job import Job
from .rows import SCORES, Row

#: Under this, a reference is more often another scan's than the outline is so wrong.
_LEAST_LIKELY_DICE = 0.65


def case_cells(findings: Findings, job: Job, messages: list[str]) -> Row:
    """The cells of a case whose masks are in the job's folder. ``messages`` follow those of its flags and warnings."""
    result, sizes = findings.result, findings.sizes
    earlier, review = job.earlier.record.row if job.earlier else {}, result.review
    automatic = _automatic_gland(result, job)
    try:
        scores = _scores(result, automatic, job)
    except InputError as refusal:
        # The automatic outline never changes, so neither does its score.
        scores = {"automatic_dice": earlier.get("automatic_dice") if job.keeps_scores else None}
        messages = [f"Not scored: {refusal}", *messages]
    warnings = [flag.code for flag in (*result.warnings, *findings.warnings)]
    if (overlap := scores.get("dice")) is not None and overlap < _LEAST_LIKELY_DICE:
        warnings.append("reference_mismatch")
        messages = ["Its reference hardly overlaps it, and still counts; check that it is this scan's.", *messages]
    volume_low, volume_high = sizes.volume_range_ml or (None, None)
    density_low, density_high = sizes.psa_density_range or (None, None)
    approval = result.approval if review == "approved" else None
    return {
        **scores,
        **sizes.as_dict(),
        **_change(findings, job),
        "status": "doubtful" if result.quality.doubtful else "ok",
        "review": review,
        "reader_name": approval and approval.reader,
        "approved_at": approval and approval.time,
        "automatic_volume_ml": earlier["automatic_volume_ml"] if earlier else sizes.volume_ml,
        "agreement_with_automatic": None if review == "automatic" else _agreement(result.gland, automatic),
        "volume_low_ml": volume_low,
        "volume_high_ml": volume_high,
        "psa_density_low": density_low,
        "psa_density_high": density_high,
        "estimated_dice": result.quality.estimated_dice,
        "flags": " ".join(flag.code for flag in result.flags),
        "warnings": " ".join(dict.fromkeys(warnings)),
        "message": " ".join([*(flag.message for flag in (*result.flags, *result.warnings)), *messages]),
        "note": " ".join(result.scan.notes),
        "study_date": result.scan.study_date or None,
        "patient": patient_key(result.scan.patient_id),
        "digest": result.digest,
        "lesions": [lesion.as_dict() for lesion in findings.lesions],
        "lesion_count": len(findings.lesions),
    }


def _automatic_gland(result: Result, job: Job) -> sitk.Image | None:
    if job.earlier is None:
        return result.gland
    with suppress(InputError):
        automatic = read_image(job.folder / AUTOMATIC) != 0
        return automatic if automatic.GetSize() == result.gland.GetSize() else None
    return None


def _agreement(gland: sitk.Image, automatic: sitk.Image | None) -> float | None:
    return None if automatic is None else dice(*map(sitk.GetArrayViewFromImage, (gland, automatic)))


def _scores(result: Result, automatic: sitk.Image | None, job: Job) -> Row:
    reference, record = job.case.reference, job.earlier.record if job.earlier else None
    if record and job.keeps_scores and record.row["dice"] is not None and not (reference and reference.exists()):
        # The reference may be out of a reviewer's reach.
        if all(file_digest(job.folder / name) == record.files.get(name, "") for name in (GLAND, ZONES)):
            return {column: record.row[column] for column in SCORES}
        if reference is None:
            raise InputError("Its reference is not known; run the batch with its references again.")
    if reference is None:
        return {"automatic_dice": record.row["automatic_dice"]} if record and job.keeps_scores else {}
    scores = evaluate(result, reference, job.labels)
    if automatic is None:
        return scores
    if _agreement(result.gland, automatic) == 1:
        return scores | {"automatic_dice": scores["dice"]}
    automatic.CopyInformation(result.gland)
    return scores | {
        "automatic_dice": evaluate(replace(result, gland=automatic, zones=None), reference, job.labels)["dice"]
    }


def _change(findings: Findings, job: Job) -> Row:
    change = compare(findings.result, findings.lesions)
    if change is None:
        return {}
    name = job.prior.name if job.prior else job.earlier.record.row["prior"] if job.earlier else None
    return {
        "prior": name,
        "interval_days": change.prior.interval_days,
        "volume_change_percent": change.volume_change_percent,
    }
