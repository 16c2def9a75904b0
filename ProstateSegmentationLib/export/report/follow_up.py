"""What changed since the prior scan, in words."""

from ...comparison.change import Change
from ...measurement.lesions import Lesion
from ...result.prior import PriorLesion
from ..findings import Findings
from . import wording
from .section import Row, Section, Table

_COLUMNS = ("", "Prior", "Today", "Change")
_NONE = "-"
#: The label, attribute, decimal places and unit of each figure that both visits have.
_LESION_FIGURES = (
    ("PI-RADS category", "category", 0, ""),
    ("Axial diameter", "diameter_mm", 1, "mm"),
    ("Volume", "volume_ml", 2, "mL"),
    ("Mean ADC", "adc_mean", 0, wording.ADC_UNIT),
)


def summary_rows(change: Change) -> list[Row]:
    """The interval, the changes, and the reader's PRECISE score."""
    prior = change.prior
    volume = _percent(change.volume_change_percent, change.volume_change_range_percent)
    lines = [f"Volume {volume}, from {prior.volume_ml:.1f} mL" if volume else "The volumes cannot be compared"]
    if density := _percent(change.psa_density_change_percent, change.psa_density_change_range_percent):
        lines.append(f"PSA density {density}, from {prior.psa_density:.3f} ng/mL²")
    for earlier, today in change.pairs:
        if today:
            lines.append(f"{today.name}: {today.diameter_mm:.1f} mm, from {earlier.diameter_mm:.1f} mm")
        else:
            lines.append(f"The prior's {earlier.name} ({earlier.diameter_mm:.1f} mm) is not marked today")
    lines += [f"{lesion.name} was not marked on the prior" for lesion in change.new_lesions]
    return wording.present(
        {
            "Prior scan": _interval(prior.interval_days),
            "Since the prior": "\n".join(lines),
            "PRECISE score": f"{prior.precise}, assigned by the reader" if prior.precise else None,
        }
    )


def _interval(days: int | None) -> str | None:
    if days is None:
        return None
    if days == 0:
        return "on the same day"
    span = "1 day" if abs(days) == 1 else f"{abs(days)} days"
    if abs(days) > 60:
        span += f" ({abs(days) / 30.44:.0f} months)"
    return f"{span} earlier" if days > 0 else f"{span} LATER than this one"


def _percent(value: float | None, limits: tuple[float, float] | None) -> str:
    if value is None:
        return ""
    change, *ends = (f"{round(number):+d}%".replace("+0%", "0%") for number in (value, *(limits or ())))
    return f"{change} (likely {ends[0]} to {ends[1]})" if ends else change


def gland_section(findings: Findings, change: Change) -> Section:
    """The gland's figures at both visits."""
    prior, sizes = change.prior, findings.sizes
    volumes = (
        f"{prior.volume_ml:.1f} mL (unreliable)" if prior.is_cut_off else f"{prior.volume_ml:.1f} mL",
        f"at least {sizes.volume_ml:.1f} mL" if findings.result.is_cut_off else f"{sizes.volume_ml:.1f} mL",
        _percent(change.volume_change_percent, change.volume_change_range_percent) or _NONE,
    )
    table: list[tuple[str, ...]] = [_COLUMNS, ("Gland volume", *volumes)]
    if prior.psa_density is not None or sizes.psa_density is not None:
        densities = (_NONE if one is None else f"{one:.3f} ng/mL²" for one in (prior.psa_density, sizes.psa_density))
        percent = _percent(change.psa_density_change_percent, change.psa_density_change_range_percent)
        table.append(("PSA density", *densities, percent or _NONE))
    notes = ["The range of a change allows for the outlines alone, not for the PSA's own variation."]
    if not prior.is_approved:
        notes.append("The prior's outline is not recorded as approved.")
    if prior.carried_share:
        notes.append(
            f"Today's outline began as the prior's, carried over, on {prior.carried_share:.0%} of its surface."
        )
    return Section("Since the prior scan", table=table, notes=notes)


def lesion_table(earlier: PriorLesion, today: Lesion | None) -> Table:
    """An earlier lesion's figures, beside those of today's lesion at its place."""
    table: list[tuple[str, ...]] = [
        ("", f"Prior ({earlier.name})" if today and today.name != earlier.name else "Prior", *_COLUMNS[2:])
    ]
    for label, key, digits, unit in _LESION_FIGURES:
        values = getattr(earlier, key), getattr(today, key) if today else None
        before, now = (None if value is None else round(value, digits) for value in values)
        if before is None and now is None:
            continue
        cells = (_NONE if value is None else f"{value:.{digits}f} {unit}".strip() for value in (before, now))
        # Of the rounded figures, so that the line adds up.
        change = _NONE if before is None or now is None or not unit else f"{now - before:+.{digits}f} {unit}"
        change = change.removeprefix("+") if before == now else change
        table.append((label, *cells, change))
    return table


def unmarked_section(earlier: PriorLesion) -> Section:
    """For an earlier lesion that has none of today's at its place."""
    rows = [(f"{label}, then", before) for label, before, *_ in lesion_table(earlier, None)[1:]]
    note = "Its earlier outline shows only where to look. It is no finding of today's."
    return Section(f"The prior's {earlier.name}, not marked today", rows, notes=[note])


def comparison_rows(findings: Findings, lesion: Lesion) -> list[Row]:
    """The `lesion_table` of one of today's lesions in phrases, for formats that have no columns. It may have none."""
    earlier = findings.earlier_lesion(lesion)
    if earlier is None:
        return []
    return [
        (f"{label} on the prior", before if change == _NONE else f"{before} (change {change})")
        for label, before, _, change in lesion_table(earlier, lesion)[1:]
        if before != _NONE
    ]
