"""The report for programs: measurements, doubts and provenance, ready for JSON."""

from dataclasses import asdict
from typing import Any

from ... import __version__
from ...imaging.geometry import volume_ml
from ...result.case import Result, Review
from ...structures import PRODUCT, RESEARCH_NOTICE, ZONE_NOTICE
from ..findings import Findings
from ..patient import patient_of
from .wording import sector_borders


def as_record(result: Result, review: Review | None = None) -> dict[str, Any]:
    """The keys that need no measuring. A caller that knows the result's ``review`` saves a pass over the masks."""
    quality = result.quality
    return {
        "review": review or result.review,
        "corrected": result.corrected,
        "doubtful": quality.doubtful,
        "flags": [asdict(flag) for flag in quality.flags],
        "cleared_flags": [asdict(flag) for flag in quality.cleared],
        "estimated_dice": quality.estimated_dice,
        "review_slices": list(quality.review_slices),
        "slice_axis": quality.slice_axis,
        "placed_lines": {name: [list(end) for end in ends] for name, ends in result.lines.items()},
        "level_set": result.level_set,
        "parameters": result.parameters.as_dict(),
        "library": result.library,
        "contributions": result.contributions,
    }


def as_facts(findings: Findings) -> dict[str, Any]:
    """Every key of the JSON report."""
    result, lesions = findings.result, findings.lesions
    notes = [RESEARCH_NOTICE, ZONE_NOTICE]
    if lesions:
        notes.append(sector_borders(result))
    return {
        "case": findings.case or None,
        "patient": patient_of(result.scan)._asdict() if findings.show_patient else None,
        "reader": findings.reader,
        "approved_at": findings.approved_at,
        **as_record(result, findings.review),
        "warnings": [asdict(flag) for flag in findings.warnings],
        **findings.sizes.as_dict(),
        "volume_is_lower_bound": result.is_cut_off,
        "index_lesion": findings.ranked_lesions[0].name if lesions else None,
        "lesions": [lesion.as_dict() for lesion in lesions],
        "adc": findings.adc.as_dict() if lesions else None,
        "structures": [{"name": one.structure.name, "volume_ml": volume_ml(one.mask)} for one in findings.others],
        "prior": findings.change.as_dict() if findings.change else None,
        "series_shifts_mm": {plane: companion.shift_mm for plane, companion in findings.companions.items()},
        "scan": {"size": list(result.scan.image.GetSize()), "spacing_mm": list(result.scan.image.GetSpacing())},
        "software": {"name": PRODUCT, "version": __version__},
        "notes": notes,
    }
