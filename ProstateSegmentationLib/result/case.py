"""What a segmentation returns."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk

from ..errors import Flag, InputError
from ..imaging.geometry import volume_ml
from ..io.reading import Scan
from ..parameters import Parameters
from ..structures import Structure

Review = Literal["automatic", "corrected", "approved"]
#: LPS mm.
Point = tuple[float, ...]


@dataclass(frozen=True)
class Quality:
    """How far a result can be trusted."""

    #: Of the automatic outline, before any correction. None if the outline came from elsewhere.
    estimated_dice: float | None
    doubtful: bool
    flags: tuple[Flag, ...] = ()
    #: Indices along the scan's own slice axis, the most uncertain first.
    review_slices: tuple[int, ...] = ()
    #: Which axis of the scan (0, 1 or 2, in SimpleITK's order) those indices count along.
    slice_axis: int = 2
    #: Low and high limits of the true volume, for the automatic outline.
    volume_range_ml: tuple[float, float] | None = None
    #: Doubts about the outline that an approval has set aside. They return if it is withdrawn.
    cleared: tuple[Flag, ...] = ()


@dataclass(frozen=True)
class Region:
    """A structure that the user marked beside the gland and its zones: a lesion, a margin or another organ."""

    structure: Structure
    #: 0 and 1, on the scan's grid.
    mask: sitk.Image
    #: A lesion's PI-RADS category, 1 to 5, if the reader has chosen one.
    category: int | None = None

    def __post_init__(self) -> None:
        if self.category is None:
            return
        if isinstance(self.category, bool) or self.category not in range(1, 6):
            raise InputError(f"The PI-RADS category of {self.structure.name} is {self.category!r}; give 1 to 5.")
        object.__setattr__(self, "category", int(self.category))

    @property
    def is_empty(self) -> bool:
        return not sitk.GetArrayViewFromImage(self.mask).any()


@dataclass(frozen=True)
class Result:
    """An outline of the prostate. Every image lies on the scan's own grid."""

    scan: Scan
    #: 1 in the gland, 0 elsewhere.
    gland: sitk.Image
    #: 1 peripheral zone, 2 transition zone; None if nothing knows the zones.
    zones: sitk.Image | None
    #: The fused likelihood of the gland, 0 to 1; None if the outline came from elsewhere.
    likelihood: sitk.Image | None
    quality: Quality
    #: Each fused atlas's share of the vote, by atlas id.
    contributions: dict[str, float]
    parameters: Parameters
    #: ``name``, ``atlases`` (a count) and ``fingerprint`` of the library used; None if none was.
    library: dict[str, Any] | None
    #: Seconds spent in each stage.
    timings_s: dict[str, float]
    #: Whether a person changed the outline, or supplied it.
    corrected: bool = False
    #: What `refine` reuses.
    work: Any = field(default=None, repr=False, compare=False)
    regions: tuple[Region, ...] = ()
    #: The ends of "width", "height" or "length", where a person has placed them.
    lines: Mapping[str, tuple[Point, Point]] = field(default_factory=dict)
    #: The `seal` that a person approved.
    approval: str | None = field(default=None, repr=False)
    #: The volume as it was segmented. It tells when a program has edited or replaced the gland since.
    segmented_ml: float | None = field(default=None, repr=False)

    @property
    def flags(self) -> tuple[Flag, ...]:
        return self.quality.flags

    @property
    def volume_ml(self) -> float:
        return volume_ml(self.gland)

    @property
    def is_cut_off(self) -> bool:
        """Whether the scan ends inside the gland, so that its volume is a lower bound."""
        return any(flag.code == "cut_off" for flag in self.flags)

    @property
    def volume_range_ml(self) -> tuple[float, float] | None:
        """Limits of the true volume, as long as no person has corrected or approved the outline."""
        return self.quality.volume_range_ml if self.review == "automatic" and not self.is_cut_off else None

    @property
    def digest(self) -> str:
        """Changes with any voxel of the gland, its zones or a further region."""
        digest = hashlib.sha256()
        for mask in (self.gland, self.zones, *(region.mask for region in self.regions if not region.is_empty)):
            if mask is not None:
                digest.update(sitk.GetArrayViewFromImage(mask).data)
        return digest.hexdigest()

    @property
    def seal(self) -> str:
        """Changes with all that a person answers for: the voxels, the regions' names and categories, and the lines."""
        regions = [(region.structure.name, region.category) for region in self.regions if not region.is_empty]
        lines = {name: np.ravel(ends).tolist() for name, ends in sorted(self.lines.items())}
        return f"{self.digest} {regions} {lines}"

    @property
    def review(self) -> Review:
        """An approval holds only for what it was given to, however a copy came to differ."""
        if self.approval and self.approval == self.seal:
            return "approved"
        return "corrected" if self.corrected or self.segmented_ml not in (None, self.volume_ml) else "automatic"

    def without_empty_regions(self) -> "Result":
        """A copy that has the same review state."""
        return replace(self, regions=tuple(region for region in self.regions if not region.is_empty))
