"""The keys of the JSON report that are not measured from the masks."""

from dataclasses import asdict
from typing import Any

from .case import Result


def as_record(result: Result) -> dict[str, Any]:
    """The keys of the JSON report that cannot be measured again from the masks."""
    quality, limits = result.quality, result.volume_range_ml
    return {
        "review": result.review,
        "corrected": result.corrected,
        "doubtful": quality.doubtful,
        "volume_range_ml": list(limits) if limits else None,
        "estimated_dice": quality.estimated_dice,
        "flags": [asdict(flag) for flag in quality.flags],
        "cleared_flags": [asdict(flag) for flag in quality.cleared],
        "review_slices": list(quality.review_slices),
        "slice_axis": quality.slice_axis,
        "placed_lines": {name: [list(end) for end in ends] for name, ends in result.lines.items()},
        "parameters": result.parameters.as_dict(),
        "library": result.library,
        "contributions": result.contributions,
    }
