"""What a case keeps of the same patient's earlier scan."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Prior:
    """The figures of an earlier visit."""

    volume_ml: float
    #: None unless both scans have a date.
    interval_days: int | None = None
