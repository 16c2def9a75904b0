"""All of a result but its images, as plain JSON values. Reports, scenes and batch folders keep it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import SimpleITK as sitk

from ..errors import Flag
from ..io.reading import Scan
from ..parameters import Parameters
from .approval import approve, as_it_stands
from .case import Quality, Region, Result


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


def from_record(
    record: Mapping[str, Any], scan: Scan, gland: sitk.Image, zones: sitk.Image | None, regions: Sequence[Region] = ()
) -> Result:
    """A result again, without its likelihood.

    Parameters
    ----------
    record
        From `as_record`, or a JSON report, of this or any earlier release.
    scan, gland, zones, regions
        The images that the record describes. If they were edited since, follow with `review.with_outline`.
    """
    flags = tuple(Flag(**flag) for flag in (*record.get("cleared_flags", ()), *record["flags"]))
    limits = record.get("volume_range_ml")
    quality = Quality(
        record["estimated_dice"],
        # Before 0.3.0, a gland that was cut off was flagged but not doubtful.
        record["doubtful"] or bool(flags),
        flags,
        tuple(record["review_slices"]),
        record["slice_axis"],
        (limits[0], limits[1]) if limits else None,
    )
    parameters = Parameters(**record["parameters"])
    result = Result(scan, gland, zones, None, quality, record["contributions"], parameters, record["library"], {})
    lines = {name: (tuple(start), tuple(end)) for name, (start, end) in record.get("placed_lines", {}).items()}
    result = replace(result, corrected=record["corrected"], regions=tuple(regions), lines=lines)
    return approve(result) if record.get("review") == "approved" else as_it_stands(result)
