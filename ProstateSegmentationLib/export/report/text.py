"""The report as plain text, to paste into a dictated report."""

from ...structures import RESEARCH_NOTICE
from ..findings import Findings
from . import wording


def as_text(findings: Findings) -> str:
    """The doubts and figures, one to a line and never wrapped."""
    result = findings.result
    doubts = [f"Note: {flag.message}" for flag in (*result.flags, *findings.warnings)]
    blocks = [[wording.title(findings.case), f"{wording.verdict(result)}.", *doubts]]
    sections = [wording.measurements(findings), *wording.lesions(findings), *wording.other_structures(findings)]
    for section in sections:
        blocks.append([section.heading, *(f"{label}: {text}" for label, text in section.rows)])
    notes = list(dict.fromkeys(note for section in sections for note in section.notes))
    if findings.lesions:
        notes += [wording.sector_borders(result), wording.SLICE_NUMBERS]
    blocks.append([*notes, RESEARCH_NOTICE])
    return wording.plain("\n\n".join("\n".join(block) for block in blocks)) + "\n"
