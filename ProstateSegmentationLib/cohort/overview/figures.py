"""The part of the index page that gives a cohort's figures."""

import math
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

from ..layout import SUMMARY
from ..store.rows import Row
from .plot import bland_altman
from .statistics import COMPARISONS, MEASURES, subfolders, volume_pairs

Figures = dict[str, Any]

_REVIEW = {
    "agreement_with_automatic": ("Dice with the automatic outline", 3),
    "volume_change_percent": ("Change of volume (%)", 1),
    "absolute_volume_change_percent": ("Absolute change of volume (%)", 1),
}
#: The possible values, where an interval of few cases can exceed them.
_LIMITS = dict.fromkeys(("automatic_dice", "dice", "agreement_with_automatic"), (0.0, 1.0))
_LIMITS["absolute_volume_change_percent"] = 0.0, math.inf


def figures_section(rows: Sequence[Row], summary: Figures) -> str:
    """Tables and plots for the cases that have a result. Empty if none is scored or reviewed."""
    groups = {"All": summary} | {f"{name}/": figures for name, figures in summary["subfolders"].items()}
    is_scored, is_changed = summary["dice"]["count"] > 0, summary["review"]["changed"] > 0
    parts, comparisons = [], []
    if is_scored:
        # Until a reviewer changes an outline, the other measures only repeat the automatic ones.
        shown = {key: value for key, value in MEASURES.items() if is_changed or key.startswith("automatic")}
        parts.append(_table("Against the references", groups, {}, shown, lambda figures: figures))
        comparisons += ["automatic", "current"] if is_changed else ["automatic"]
    if summary["review"]["count"]:
        counts = {"count": "Reviewed", "approved": "Approved", "changed": "Outline changed"}
        parts.append(_table("What the reviewers changed", groups, counts, _REVIEW, lambda figures: figures["review"]))
        comparisons += ["reviewed"] if is_changed else []
    if not parts:
        return ""
    parts.append(f'<p>Means, with their 95% intervals and the number of cases. <a href="{SUMMARY}">As JSON</a></p>')
    parts += [_plot(rows, summary, key, COMPARISONS[key][2], rows) for key in comparisons]
    plots = [
        _plot(some, summary["subfolders"][name], key, f"{name}/: {COMPARISONS[key][2].lower()}", rows)
        for key in comparisons
        for name, some in subfolders(rows).items()
    ]
    if any(plots):
        parts.append(f"<details><summary>The plots by subfolder</summary>{''.join(plots)}</details>")
    return f"<section>{''.join(parts)}</section>"


def _table(
    caption: str,
    groups: dict[str, Figures],
    counts: dict[str, str],
    means: dict[str, tuple[str, int]],
    part_of: Callable[[Figures], Figures],
) -> str:
    headings = ["", *counts.values(), *(heading for heading, _ in means.values())]
    lines = ["".join(f"<th>{heading}</th>" for heading in headings)]
    for name, figures in groups.items():
        part = part_of(figures)
        cells = [
            *(part[key] for key in counts),
            *(_mean(part[key], digits, *_LIMITS.get(key, ())) for key, (_, digits) in means.items()),
        ]
        if any(part[key]["count"] for key in means):
            lines.append(f"<th>{escape(name)}</th>" + "".join(f"<td>{cell}</td>" for cell in cells))
    return f"<table><caption>{caption}</caption>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def _mean(figures: Figures, digits: int, lowest: float = -math.inf, highest: float = math.inf) -> str:
    if not figures["count"]:
        return ""
    interval = ""
    if figures["low"] is not None:
        interval = f"{max(figures['low'], lowest):.{digits}f} to {min(figures['high'], highest):.{digits}f}; "
    return f"{figures['mean']:.{digits}f} <small>({interval}n = {figures['count']})</small>"


def _plot(rows: Sequence[Row], figures: Figures, comparison: str, title: str, cohort: Sequence[Row]) -> str:
    pairs, agreement = volume_pairs(rows, comparison), figures["bland_altman_ml"][comparison]
    return bland_altman(title, pairs, agreement, volume_pairs(cohort, comparison)) if len(pairs) > 1 else ""
