"""Everything that is measured of a result, worked out at first need and then shared by all its outputs."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import SimpleITK as sitk

from .._shared.arrays import Array
from ..comparison.change import Change, compare
from ..errors import Flag
from ..io.adc import Adc
from ..io.companions import Companion, aligned_companions
from ..measurement.gland import Measurements, measure
from ..measurement.lesions import Lesion, measure_lesions
from ..measurement.sectors import sector_map
from ..result.adc import with_study_adc
from ..result.case import Result, Review
from ..result.editing import reconcile
from ..result.prior import PriorLesion
from ..result.region import Region
from .surfaces import surface

PARTIAL_SECTORS = Flag(
    "partial_sectors",
    "The scan holds only part of the gland, so a lesion's level is not given, and the levels of a sector map may be "
    "wrong. So may the sides, if a side is cut off.",
)
GEOMETRIC_SECTORS = Flag(
    "geometric_sectors",
    "The outline has no zones, so every border between sectors is only geometric, that of the PZ too.",
)


class Findings:
    """The measurements of one result. Every figure comes from the result alone.

    Parameters
    ----------
    result
        Its masks must not change while the findings are in use.
    case
        The user's own heading for the reports.
    show_patient
        Whether the reports give the patient's name and ID and the study's date.
    """

    def __init__(self, result: Result, *, case: str = "", show_patient: bool = False) -> None:
        result = with_study_adc(reconcile(result))
        #: With zones and doubts that are true to its masks, and without empty regions.
        self.result = result.without_empty_regions()
        self.case, self.show_patient = case, show_patient
        #: Warnings that arose while the outputs were written.
        self.export_warnings: list[Flag] = []
        #: The report's sections with their pictures, once it has drawn them.
        self.sections: list[Any] = []
        self._regions = result.regions

    def headed(self, case: str, show_patient: bool) -> Self:
        """The same findings for another export. What has been measured or drawn is not worked out again."""
        other = copy(self)
        other.case, other.show_patient, other.export_warnings = case, show_patient, []
        return other

    @cached_property
    def review(self) -> Review:
        return self.result.review

    @property
    def reader(self) -> str | None:
        """As `Result.reader`, without another pass over the masks: a reconciled result has no stale approval."""
        return self.result.approval.reader if self.result.approval else self.result.named_reader

    @property
    def approved_at(self) -> str | None:
        return self.result.approval.time if self.result.approval else None

    @cached_property
    def sizes(self) -> Measurements:
        return measure(self.result)

    @cached_property
    def surface(self) -> tuple[Array, Array]:
        """The gland's, as `surfaces.surface` gives it."""
        return surface(self.result.gland)

    @cached_property
    def sectors(self) -> sitk.Image:
        return sector_map(self.result.gland, self.result.zones)

    @property
    def adc(self) -> Adc:
        """The map that the lesions are measured on, or the reason why there is none."""
        return self.result.adc or Adc(None, "", "No ADC map was sought, as there is no lesion.")

    @cached_property
    def lesions(self) -> tuple[Lesion, ...]:
        """In the order of the regions."""
        if len(self.others) == len(self.result.regions):
            return ()
        return measure_lesions(self.result, sectors=self.sectors)

    @cached_property
    def ranked_lesions(self) -> tuple[Lesion, ...]:
        """The index lesion first: the one that the reader so named, or else that of the highest category and size."""

        def rank(lesion: Lesion) -> tuple[bool, int, float]:
            is_named_index = "index" in lesion.name.casefold().replace("_", " ").split()
            return is_named_index, lesion.category or 0, (lesion.longer or lesion.axial).length_mm

        return tuple(sorted(self.lesions, key=rank, reverse=True))

    @property
    def others(self) -> list[Region]:
        """The regions that are no lesions."""
        return [region for region in self.result.regions if not region.structure.is_lesion]

    @cached_property
    def change(self) -> Change | None:
        """What changed since the prior scan, if there is one."""
        return compare(self.result, self.lesions) if self.result.prior else None

    def earlier_lesion(self, lesion: Lesion) -> PriorLesion | None:
        """The prior's lesion that one of `lesions` is paired with."""
        return next((earlier for earlier, today in self.change.pairs if today is lesion), None) if self.change else None

    @cached_property
    def companions(self) -> dict[str, Companion]:
        """The study's own "sagittal" and "coronal" T2, if it has them, aligned to the scan."""
        return aligned_companions(self.result.scan, self.result.gland)

    @property
    def sector_warnings(self) -> list[Flag]:
        """What a reader of the sectors must know."""
        applies = {PARTIAL_SECTORS: self.result.is_cut_off, GEOMETRIC_SECTORS: self.result.zones is None}
        return [flag for flag, holds in applies.items() if holds]

    @property
    def figure_warnings(self) -> tuple[Flag, ...]:
        """Those of `warnings` that bear on a figure, and not just on a picture."""
        advice = "is empty, so it is neither measured nor exported; outline it or delete it."
        exported = set(map(id, self.result.regions))
        empty = [region.structure.name for region in self._regions if id(region) not in exported]
        found = [*self.result.warnings, *(Flag("empty_region", f"'{name}' {advice}") for name in empty)]
        if self.lesions:
            found += [*self.adc.warnings, *self.sector_warnings]
        return tuple(dict.fromkeys([*found, *self.export_warnings]))

    @property
    def warnings(self) -> tuple[Flag, ...]:
        """What a reader must know beside the result's own flags. None of them makes the outline doubtful."""
        return (*self.figure_warnings, *filter(None, (companion.warning for companion in self.companions.values())))

    @property
    def doubts(self) -> tuple[Flag, ...]:
        """What heads every report: the result's flags, and then the `figure_warnings`."""
        return (*self.result.flags, *self.figure_warnings)
