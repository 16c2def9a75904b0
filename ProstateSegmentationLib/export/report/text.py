"""The report as plain text, to paste into a dictated report."""

from ...structures import RESEARCH_NOTICE
from ..findings import Findings
from . import follow_up, wording


def as_text(findings: Findings) -> str:
    """The findings, one to a line and never wrapped, and one line of notice."""
    result = findings.result
    head = [wording.title(findings.case), wording.patient(findings), f"{wording.verdict(result, findings.review)}."]
    blocks = [[*filter(None, head), *(f"Note: {flag.message}" for flag in findings.doubts)]]
    for lesion in findings.ranked_lesions:
        section = wording.lesion_section(findings, lesion)
        blocks.append(
            [section.heading, *wording.as_lines([*section.rows, *follow_up.comparison_rows(findings, lesion)])]
        )
    if any(lesion.adc_mean is not None for lesion in findings.lesions):
        blocks.append([findings.adc.alignment_note])
    blocks.append(wording.as_lines(wording.size_rows(result, findings.sizes)))
    blocks += [[section.heading, *wording.as_lines(section.rows)] for section in wording.other_structures(findings)]
    if findings.change:
        blocks.append(wording.as_lines(follow_up.summary_rows(findings.change)))
    blocks.append([RESEARCH_NOTICE])
    return wording.plain("\n\n".join("\n".join(block) for block in blocks)) + "\n"
