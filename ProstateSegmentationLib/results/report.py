"""The facts of a report, ready for JSON. They hold no name, path or date of the scan."""

from dataclasses import asdict
from typing import Any

from .. import __version__
from ..structures import PRODUCT, RESEARCH_NOTICE, ZONE_NOTICE
from .measurements import measure
from .result import Result


def summary(result: Result, psa: float | None = None, case: str = "") -> dict[str, Any]:
    """Measurements, doubts and provenance. ``case`` is the user's own label for the report."""
    quality, image = result.quality, result.scan.image
    return {
        "case": case or None,
        **measure(result.gland, result.zones, psa).as_dict(),
        "doubtful": bool(quality.doubtful),
        "estimated_dice": float(quality.estimated_dice),
        "flags": [asdict(flag) for flag in quality.flags],
        "review_slices": [int(index) for index in quality.review_slices],
        "slice_axis": int(quality.slice_axis),
        "corrected": result.corrected,
        "scan": {"size": list(image.GetSize()), "spacing_mm": list(image.GetSpacing())},
        "parameters": result.parameters.as_dict(),
        "library": result.library,
        "contributions": {atlas: float(share) for atlas, share in result.contributions.items()},
        "software": {"name": PRODUCT, "version": __version__},
        "notes": [RESEARCH_NOTICE, ZONE_NOTICE],
    }
