"""The report for programs: measurements, doubts and provenance, ready for JSON."""

from dataclasses import asdict
from typing import Any

from ... import __version__
from ...imaging.geometry import volume_ml
from ...structures import PRODUCT, RESEARCH_NOTICE, ZONE_NOTICE
from ..findings import Findings
from ..patient import patient_of
from .wording import sector_borders


def as_facts(findings: Findings) -> dict[str, Any]:
    """Every key of the JSON report."""
    result, lesions, quality = findings.result, findings.lesions, findings.result.quality
    notes = [RESEARCH_NOTICE, ZONE_NOTICE]
    if lesions:
        notes.append(sector_borders(result))
    return {
        "case": findings.case or None,
        "patient": patient_of(result.scan)._asdict() if findings.show_patient else None,
        "review": findings.review,
        "reader": findings.reader,
        "approved_at": findings.approved_at,
        "corrected": result.corrected,
        "doubtful": quality.doubtful,
        "flags": [asdict(flag) for flag in quality.flags],
        "cleared_flags": [asdict(flag) for flag in quality.cleared],
        "warnings": [asdict(flag) for flag in findings.warnings],
        **findings.sizes.as_dict(),
        "volume_is_lower_bound": result.is_cut_off,
        "index_lesion": findings.ranked_lesions[0].name if lesions else None,
        "lesions": [lesion.as_dict() for lesion in lesions],
        "adc": findings.adc.as_dict() if lesions else None,
        "structures": [{"name": one.structure.name, "volume_ml": volume_ml(one.mask)} for one in findings.others],
        "prior": findings.change.as_dict() if findings.change else None,
        "series_shifts_mm": {plane: companion.shift_mm for plane, companion in findings.companions.items()},
        "estimated_dice": quality.estimated_dice,
        "review_slices": list(quality.review_slices),
        "slice_axis": quality.slice_axis,
        "placed_lines": {name: [list(end) for end in ends] for name, ends in result.lines.items()},
        "scan": {"size": list(result.scan.image.GetSize()), "spacing_mm": list(result.scan.image.GetSpacing())},
        "level_set": result.level_set,
        "parameters": result.parameters.as_dict(),
        "library": result.library,
        "contributions": result.contributions,
        "software": {"name": PRODUCT, "version": __version__},
        "notes": notes,
    }
