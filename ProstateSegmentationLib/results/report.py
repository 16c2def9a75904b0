"""The facts of a report, ready for JSON. They hold no name, path or date of the scan."""

from typing import Any

from .. import __version__
from ..structures import PRODUCT, RESEARCH_NOTICE, ZONE_NOTICE
from .measurements import measure
from .record import as_record
from .result import Result
from .review import as_it_stands


def summary(result: Result, psa: float | None = None, case: str = "") -> dict[str, Any]:
    """Measurements, doubts and provenance. ``case`` is the user's own label for the report."""
    result = as_it_stands(result)
    image = result.scan.image
    return {
        "case": case or None,
        **as_record(result),
        **measure(result, psa=psa).as_dict(),
        "scan": {"size": list(image.GetSize()), "spacing_mm": list(image.GetSpacing())},
        "software": {"name": PRODUCT, "version": __version__},
        "notes": [RESEARCH_NOTICE, ZONE_NOTICE],
    }
