"""What a segmentation returns."""

from dataclasses import dataclass, field
from typing import Any

import SimpleITK as sitk

from ..errors import Flag
from ..imaging.geometry import volume_ml
from ..io.reading import Scan
from ..parameters import Parameters


@dataclass(frozen=True)
class Quality:
    """How far a result can be trusted."""

    estimated_dice: float
    doubtful: bool
    flags: tuple[Flag, ...] = ()
    #: Indices along the scan's own slice axis, the most uncertain first.
    review_slices: tuple[int, ...] = ()
    #: Which axis of the scan (0, 1 or 2, in SimpleITK's order) those indices count along.
    slice_axis: int = 2


@dataclass(frozen=True)
class Result:
    """An outline of the prostate. Every image lies on the scan's own grid."""

    scan: Scan
    #: 1 in the gland, 0 elsewhere.
    gland: sitk.Image
    #: 1 peripheral zone, 2 transition zone; None if the library knows no zones.
    zones: sitk.Image | None
    #: The fused likelihood of the gland, 0 to 1.
    likelihood: sitk.Image
    quality: Quality
    #: Each fused atlas's share of the vote, by atlas id.
    contributions: dict[str, float]
    parameters: Parameters
    #: ``name``, ``atlases`` (a count) and ``fingerprint`` of the library used.
    library: dict[str, Any]
    #: Seconds spent in each stage.
    timings_s: dict[str, float]
    #: Whether a person changed the outline, by seed curves or by editing the mask.
    corrected: bool = False
    #: What `refine` reuses.
    work: Any = field(default=None, repr=False, compare=False)

    @property
    def flags(self) -> tuple[Flag, ...]:
        return self.quality.flags

    @property
    def volume_ml(self) -> float:
        return volume_ml(self.gland)
