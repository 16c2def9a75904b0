"""Everything that is measured of a result, worked out at first need and then shared by all its outputs."""

from contextlib import suppress
from functools import cached_property

import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import Flag, InputError
from ..io.adc import Adc
from ..io.companions import find_companions
from ..measurement.gland import Measurements, measure
from ..measurement.lesions import Lesion, measure_lesions
from ..measurement.sectors import sector_map
from ..result.adc import AdcSource, adc_for
from ..result.case import Result
from ..result.editing import reconcile
from ..result.region import Region
from .surfaces import surface

PARTIAL_SECTORS = Flag(
    "partial_sectors",
    "The sectors divide only the part of the gland that the scan holds, so their level, and their side if a side is "
    "cut off, may be wrong.",
)


class Findings:
    """The measurements of one result.

    Parameters
    ----------
    result
        Its masks must not change while the findings are in use.
    psa
        In ng/mL.
    case
        The user's own heading for the reports.
    adc
        An ADC map. By default it is sought in the scan's DICOM study, if there is a lesion.
    """

    def __init__(self, result: Result, psa: float | None = None, case: str = "", adc: AdcSource | None = None) -> None:
        result = reconcile(result)
        #: With zones and doubts that are true to its masks, and without empty regions.
        self.result = result.without_empty_regions()
        self.psa, self.case = psa, case
        self._adc_source = adc
        self._empty = [region.structure.name for region in result.regions if region.is_empty]

    @cached_property
    def sizes(self) -> Measurements:
        return measure(self.result, psa=self.psa)

    @cached_property
    def surface(self) -> tuple[Array, Array]:
        """The gland's, as `surfaces.surface` gives it."""
        return surface(self.result.gland)

    @cached_property
    def sectors(self) -> sitk.Image:
        return sector_map(self.result.gland, self.result.zones)

    @cached_property
    def adc(self) -> Adc:
        """The map, or the reason why there is none."""
        return adc_for(self.result.scan, self._adc_source)

    @cached_property
    def lesions(self) -> tuple[Lesion, ...]:
        if not any(region.structure.is_lesion for region in self.result.regions):
            return ()
        return measure_lesions(self.result, self.adc, sectors=self.sectors)

    @property
    def others(self) -> list[Region]:
        """The regions that are no lesions."""
        return [region for region in self.result.regions if not region.structure.is_lesion]

    @cached_property
    def companions(self) -> dict[str, sitk.Image]:
        """The study's own "sagittal" and "coronal" T2, if it has them and the gland has a surface to draw on them."""
        found = {plane: scan.image for plane, scan in find_companions(self.result.scan).items()}
        with suppress(InputError):
            if found and self.surface:
                return found
        return {}

    @cached_property
    def movements(self) -> tuple[Flag, ...]:
        """A warning for each of the `companions` that the outline does not fit."""
        from ..registration.series import moved_between

        scan, gland = self.result.scan.image, self.result.gland
        flags = {plane: moved_between(scan, image, gland) for plane, image in self.companions.items()}
        return tuple(
            Flag(flag.code, f"{plane.capitalize()} T2: {flag.message}") for plane, flag in flags.items() if flag
        )

    @cached_property
    def adc_doubts(self) -> tuple[Flag, ...]:
        """A warning if a lesion has a mean ADC from a map that does not fit the outline."""
        if all(lesion.adc_mean is None for lesion in self.lesions) or self.adc.image is None:
            return ()
        from ..registration.series import adc_displaced

        flag = adc_displaced(self.result.scan.image, self.adc.image, self.result.gland)
        return (flag,) if flag else ()

    @property
    def omissions(self) -> tuple[Flag, ...]:
        """A warning for each region that is left out."""
        advice = "is empty, so it is neither measured nor exported; outline it or delete it."
        return tuple(Flag("empty_region", f"'{name}' {advice}") for name in self._empty)

    @property
    def sector_doubts(self) -> tuple[Flag, ...]:
        """A warning if a lesion lies in a gland that is cut off, whose middle and thirds are therefore unknown."""
        return (PARTIAL_SECTORS,) if self.result.is_cut_off and any(lesion.sectors for lesion in self.lesions) else ()

    @property
    def warnings(self) -> tuple[Flag, ...]:
        """What a reader must know beside the result's own flags. None of them makes the outline doubtful."""
        return (*self.omissions, *self.sector_doubts, *self.adc_doubts, *self.movements)
