"""The findings in a few lines, with which every report begins."""

from ...measurement.lesions import OUTSIDE, Lesion
from ..findings import Findings
from . import follow_up, wording
from .section import Row, Section


def summary(findings: Findings) -> Section:
    """The index lesion, the other lesions, the volume and PSA density, and any change since the prior."""
    rows: list[Row] = []
    for number, lesion in enumerate(findings.ranked_lesions):
        rows.append(("Other lesion" if number else "Index lesion", _in_brief(lesion, findings)))
    rows += wording.main_size_rows(findings.result, findings.sizes)
    if findings.change:
        rows += follow_up.summary_rows(findings.change)
    if not findings.lesions:
        rows.append(("Lesions", "none marked"))
    notes = [wording.READERS_OWN]
    if len(findings.lesions) > 1:
        notes.append(
            "Unless the reader named it, the index lesion is that of the highest category, and then the largest."
        )
    if findings.sizes.volume_range_ml:
        notes.append("A likely range is meant to hold the true value on nine scans in ten.")
    if findings.sizes.psa_density is not None:
        notes.append("The PSA density is by the gland volume.")
    return Section("Findings", rows, notes=notes, is_summary=True)


def _in_brief(lesion: Lesion, findings: Findings) -> str:
    """Its category, size and place on the first line, and below them where to find it and the reader's comment."""
    category = f"PI-RADS {lesion.category}" if lesion.category else "no category"
    size = f"{lesion.diameter_mm:.1f} mm"
    if lesion.longer:
        size += f" ({lesion.longer.length_mm:.1f} mm {lesion.longer.plane})"
    if lesion.zone == OUTSIDE:
        place = "outside the gland"
    elif lesion.outside_share > 0.5:
        place = f"mostly outside the gland, at {lesion.places[0][0]}"
    else:
        place = lesion.places[0][0]
    below = f"On {wording.sized_on(lesion, findings.result.scan)}"
    if lesion.adc_mean is not None:
        below += f"; mean ADC {lesion.adc_mean:.0f} {wording.ADC_UNIT}"
    return "\n".join(filter(None, [f"{lesion.name}: {category}, {size}, {place}", below, wording.comment(lesion)]))
