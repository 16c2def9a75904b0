"""Saying when a result may be wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from .result import Flag, Quality


@dataclass(frozen=True)
class Evidence:
    """What is known of a result without a reference."""

    volume_ml: float
    match: float
    atlas_agreement: float
    fit: float
    appearance_agreement: float | None
    cut_share: float
    spacing_mm: tuple[float, ...]
    review_slices: tuple[int, ...]
    slice_axis: int


def assess(evidence: Evidence, header_flags: Sequence[Flag]) -> Quality:
    flags = list(header_flags)
    if evidence.cut_share > 0.5:
        flags.append(Flag("cut_off", "The scan ends inside the gland, so the outline and its volume are incomplete."))
    estimated = evidence.atlas_agreement
    return Quality(round(estimated, 2), estimated < 0.8, tuple(flags), evidence.review_slices, evidence.slice_axis)
