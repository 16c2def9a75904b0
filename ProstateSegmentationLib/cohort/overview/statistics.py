"""A cohort's figures for a paper: means with their intervals, limits of agreement, and what the reviewers changed."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from ..store.rows import Row

#: The measures that are averaged, with their headings and decimals.
MEASURES = {
    "automatic_dice": ("Dice, automatic outlines", 3),
    "dice": ("Dice, outlines as they are now", 3),
    "automatic_volume_error_percent": ("Volume error, automatic (%)", 1),
    "volume_error_percent": ("Volume error, as now (%)", 1),
}
#: The volumes that are compared: each one's column, that of the volume that it is compared with, and a heading.
COMPARISONS = {
    "automatic": ("automatic_volume_ml", "reference_volume_ml", "Automatic minus reference"),
    "current": ("volume_ml", "reference_volume_ml", "As now minus reference"),
    "reviewed": ("automatic_volume_ml", "volume_ml", "Automatic minus reviewed"),
}
#: Bland and Altman's limits hold 95% of a normal distribution.
_LIMITS_SD = 1.96


def summarise(rows: Sequence[Row]) -> dict[str, Any]:
    """The content of ``summary.json``, for the rows of the cases that have a result."""
    return _figures(rows) | {"subfolders": {name: _figures(some) for name, some in subfolders(rows).items()}}


def subfolders(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows by the first folder of their names, such as a hospital's. Empty if those folders are patients'."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["case"].partition("/")[0] if "/" in row["case"] else "."].append(row)
    patients = [{row["patient"] or row["case"] for row in some} for some in groups.values()]
    return dict(sorted(groups.items())) if len(groups) > 1 and any(len(one) > 1 for one in patients) else {}


def volume_pairs(rows: Sequence[Row], comparison: str) -> list[tuple[str, float, float]]:
    """The name and the two volumes in mL of each case that has both, for one of `COMPARISONS`."""
    one, other, _ = COMPARISONS[comparison]
    rows = _reviewed(rows) if comparison == "reviewed" else rows
    return [(row["case"], row[one], row[other]) for row in rows if row[one] and row[other]]


def mean_with_interval(values: Sequence[float]) -> dict[str, Any]:
    """The ``count``, ``mean`` and ``sd``, and ``low`` and ``high`` of the mean's 95% interval by Student's t.

    Whatever there are too few values for is None.
    """
    figures = dict.fromkeys(("count", "mean", "low", "high", "sd")) | {"count": len(values)}
    if len(values) < 2:
        return figures | {"mean": fmean(values) if values else None}
    # SciPy is slow to import, and a cohort without references or reviews never needs it.
    from scipy.special import stdtrit

    mean, deviation = fmean(values), stdev(values)
    margin = float(stdtrit(len(values) - 1, 0.975)) * deviation / len(values) ** 0.5
    return figures | {"mean": mean, "low": mean - margin, "high": mean + margin, "sd": deviation}


def _figures(rows: Sequence[Row]) -> dict[str, Any]:
    values = {key: [row[key] for row in rows if row.get(key) is not None] for key in MEASURES}
    values["automatic_volume_error_percent"] = [100 * (a / b - 1) for _, a, b in volume_pairs(rows, "automatic")]
    return {
        "cases": len(rows),
        **{key: mean_with_interval(some) for key, some in values.items()},
        "bland_altman_ml": {key: _agreement(volume_pairs(rows, key)) for key in COMPARISONS},
        "review": _review(_reviewed(rows)),
    }


def _agreement(pairs: Sequence[tuple[str, float, float]]) -> dict[str, Any]:
    bias = mean_with_interval([one - other for _, one, other in pairs])
    if bias["sd"] is None:
        return bias | {"lower_limit": None, "upper_limit": None}
    reach = _LIMITS_SD * bias["sd"]
    return bias | {"lower_limit": bias["mean"] - reach, "upper_limit": bias["mean"] + reach}


def _reviewed(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row["review"] != "automatic"]


def _review(rows: Sequence[Row]) -> dict[str, Any]:
    changes = [100 * (now / automatic - 1) for _, automatic, now in volume_pairs(rows, "reviewed")]
    agreements = [row["agreement_with_automatic"] for row in rows if row["agreement_with_automatic"] is not None]
    return {
        "count": len(rows),
        "approved": sum(row["review"] == "approved" for row in rows),
        "changed": sum(map(_is_changed, rows)),
        "agreement_with_automatic": mean_with_interval(agreements),
        "volume_change_percent": mean_with_interval(changes),
        "absolute_volume_change_percent": mean_with_interval([abs(change) for change in changes]),
    }


def _is_changed(row: Row) -> bool:
    agreement = row["agreement_with_automatic"]
    return row["volume_ml"] != row["automatic_volume_ml"] if agreement is None else bool(agreement < 1)
