"""A case: an outline, and all else that its figures depend on."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import SimpleITK as sitk

from ..atlas.library import Library
from ..corrections.corrections import Corrections
from ..corrections.history import History, Lines
from ..corrections.outline import Outline, Start
from ..errors import Flag
from ..imaging.compressed import voxel_digest
from ..imaging.geometry import Geometry, volume_ml
from ..io.adc import Adc
from ..io.reading import Scan
from ..parameters import Parameters
from ..quality.quality import Quality
from .encoding import encode
from .prior import Prior
from .psa import Psa
from .region import Region

Review = Literal["automatic", "corrected", "approved"]


@dataclass(frozen=True)
class Approval:
    """That a person checked a case."""

    #: The `Result.digest` of what they checked.
    digest: str
    #: Their name, if they gave one.
    reader: str | None = None
    #: ISO 8601, with the offset from UTC. None for an approval that release 0.3.0 stored.
    time: str | None = None


@dataclass(frozen=True)
class LibraryChoice:
    """The library that segmented a scan, for the corrections that segment it again."""

    #: Its file; None for the built-in one.
    path: str | None = None
    #: The ids of the atlases to choose from; None for all.
    atlases: tuple[str, ...] | None = None
    loaded: Library | None = field(default=None, repr=False, compare=False, metadata={"stored": False})


@dataclass(frozen=True)
class Result:
    """An outline of the prostate, with all that its figures depend on. Every mask lies on the scan's own grid."""

    scan: Scan = field(metadata={"stored": False})
    #: 1 in the gland, 0 elsewhere.
    gland: sitk.Image = field(metadata={"stored": False})
    #: 1 peripheral zone, 2 transition zone; None if nothing knows the zones.
    zones: sitk.Image | None = field(metadata={"stored": False})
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
    regions: tuple[Region, ...] = ()
    #: The ends of "width", "height" or "length", where a person has placed them.
    lines: Lines = field(default_factory=dict)
    #: The map that gives the lesions' ADC, with its alignment. None until one is named or has been sought.
    adc: Adc | None = field(default=None, repr=False)
    psa: Psa | None = None
    prior: Prior | None = field(default=None, repr=False)
    #: What a reader must know, though it does not make the outline doubtful.
    warnings: tuple[Flag, ...] = ()
    #: Each stage's map by name, if ``keep_stages`` asked for them.
    stages: Mapping[str, sitk.Image] = field(default_factory=dict, repr=False, metadata={"stored": False})
    #: The corrections that led to the outline. A new result begins its own.
    history: History = field(default_factory=History, repr=False, compare=False)
    #: It holds only while `review` is "approved".
    approval: Approval | None = field(default=None, repr=False)
    #: Who reads the case, if they gave their name before any approval.
    named_reader: str | None = field(default=None, repr=False)
    library_choice: LibraryChoice | None = field(default=None, repr=False)
    #: What a batch folder called the case when this was loaded from it. A save over any later revision is refused.
    revision: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not self.history.steps:
            start = Start(Outline.of(self.gland, self.zones), self.corrected)
            object.__setattr__(self, "history", History.starting(start))

    @cached_property
    def likelihood(self) -> sitk.Image | None:
        """The fused likelihood of the gland, 0 to 1 in steps of 1/255; None if the outline came from elsewhere."""
        return self.history.likelihood()

    @property
    def flags(self) -> tuple[Flag, ...]:
        return self.quality.flags

    @property
    def corrections(self) -> Corrections:
        """The points, curves, ends and strokes that the outline follows."""
        return self.history.step.corrections

    @property
    def level_set(self) -> dict[str, int] | None:
        """The ``iterations`` of the level set that gave the outline; None if it did not run."""
        run = self.history.start.level_set
        return {"iterations": run.iterations} if run else None

    @property
    def lesions(self) -> tuple[Region, ...]:
        """The regions that are lesions, and not empty."""
        return tuple(region for region in self.regions if region.structure.is_lesion and not region.is_empty)

    @property
    def volume_ml(self) -> float:
        return volume_ml(self.gland)

    @property
    def is_cut_off(self) -> bool:
        """Whether the scan ends inside the gland, so that its volume is a lower bound."""
        return any(flag.code == "cut_off" for flag in self.flags)

    @property
    def volume_range_ml(self) -> tuple[float, float] | None:
        """Limits of the true volume, until a person has approved the outline."""
        is_reconciled = self.history.outline.has_voxels_of(self.gland, self.zones)
        return self.quality.volume_range_ml if is_reconciled and not (self.is_cut_off or self.is_approved) else None

    @property
    def digest(self) -> str:
        """Changes with all that a figure depends on, and so with all that an approval covers.

        That is the scan, the masks, the regions' names, categories and comments, the lines, the PSA, the prior, and
        the ADC map with its alignment if there is a lesion.
        """
        regions = [
            # Curves, colours and an editor's ids change no figure.
            replace(region, curves=(), identifier="", structure=region.structure._replace(rgb=(0, 0, 0)))
            for region in self.regions
            if not region.is_empty
        ]
        adc = self.adc if self.lesions else None
        adc_grid = Geometry.of(adc.image) if adc and adc.image is not None else None
        psa = self.psa.ng_per_ml if self.psa else None
        content = [self.scan.digest, self.gland, self.zones, regions, self.lines, psa, self.prior, adc, adc_grid]
        return hashlib.sha256(json.dumps(encode(content, voxel_digest), sort_keys=True).encode()).hexdigest()

    @property
    def is_approved(self) -> bool:
        """An approval holds only for what it was given to, however a copy came to differ."""
        return self.approval is not None and self.approval.digest == self.digest

    @property
    def review(self) -> Review:
        if self.is_approved:
            return "approved"
        if self.corrected or not self.history.outline.has_voxels_of(self.gland, self.zones):
            return "corrected"
        return "automatic"

    @property
    def reader(self) -> str | None:
        """Who approved it or, without an approval, who was named as its reader."""
        return self.approval.reader if self.approval and self.is_approved else self.named_reader

    @property
    def approved_at(self) -> str | None:
        """When it was approved, in ISO 8601, if it is."""
        return self.approval.time if self.approval and self.is_approved else None

    def without_empty_regions(self) -> "Result":
        """A copy that has the same review state."""
        return replace(self, regions=tuple(region for region in self.regions if not region.is_empty))
