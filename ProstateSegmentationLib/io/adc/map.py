"""An ADC map with its alignment to the T2, as a value."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk

from ...errors import Flag
from ...imaging.geometry import same_grid
from ...registration.series import Shift, in_words, moved

#: About one slice, and more than the fit's own error.
_NOTICEABLE_MM = 3.0


@dataclass(frozen=True)
class Adc:
    """An ADC map, or the reason why there is no number."""

    #: float32, in 10^-6 mm²/s, on its own grid, where its header puts it.
    image: sitk.Image | None
    #: The series' number and description, or the file's name; empty if there is none. Never for a report.
    name: str
    #: Why there is no image, or else where its units came from. It quotes nothing but series numbers.
    note: str
    #: The name for a report, such as "series 8".
    report_name: str = ""
    #: The series' number, and the instance number of each slice; None unless each slice is one DICOM file.
    dicom_numbers: tuple[int, tuple[int, ...]] | None = None
    #: Whether no tag says that it is ADC, so that its tissues have yet to show it.
    needs_proof: bool = False
    #: Whether a fit to the T2 has been sought, and the LPS vector that moves the map onto it, if one was found.
    is_fitted: bool = False
    fitted_shift_mm: Shift | None = None
    #: The vector that the reader has put in the fit's place.
    reader_shift_mm: Shift | None = None

    @property
    def shift_mm(self) -> Shift | None:
        """The LPS vector by which the map is moved. Without one, only lesions that were drawn on it have a mean."""
        return self.reader_shift_mm or self.fitted_shift_mm

    @cached_property
    def aligned(self) -> sitk.Image | None:
        """The map's own voxels, moved onto the T2."""
        return None if self.image is None or self.shift_mm is None else moved(self.image, self.shift_mm)

    @property
    def alignment_note(self) -> str:
        """How the map was aligned, for a report; empty without a map."""
        if self.image is None:
            return ""
        if self.shift_mm is None:
            return "The ADC map could not be aligned to the T2."
        if self.reader_shift_mm is None:
            return f"The ADC map was aligned to the T2 by moving it {in_words(self.shift_mm)}."
        if not any(self.shift_mm):
            return "The ADC map is used where the reader left it, with no automatic alignment."
        return f"The reader aligned the ADC map to the T2 by moving it {in_words(self.shift_mm)}."

    @property
    def warnings(self) -> tuple[Flag, ...]:
        """What a reader must know of a map that lesions are measured on."""
        if self.image is None:
            return ()
        if self.shift_mm is None:
            lesion = "a lesion" if self.needs_proof else "a lesion that was drawn on the T2"
            advice = f"so {lesion} has no mean ADC; check the map, and set its shift yourself."
            return (Flag("adc_not_aligned", f"The ADC map could not be aligned to the T2, {advice}"),)
        apart_mm = math.dist(self.shift_mm, self.fitted_shift_mm or self.shift_mm)
        if apart_mm < _NOTICEABLE_MM:
            return ()
        advice = "so a lesion may cover other tissue on it; check the alignment."
        return (Flag("adc_displaced", f"The ADC map lies {apart_mm:.0f} mm from where it best fits the T2, {advice}"),)

    def as_dict(self) -> dict[str, Any]:
        """Its entry in the JSON report."""
        shift_mm = None if self.image is None else self.shift_mm
        return {
            "source": self.report_name or None,
            "note": self.note,
            "shift_mm": shift_mm and list(shift_mm),
            "aligned_by": shift_mm and ("reader" if self.reader_shift_mm else "fit"),
        }

    def has_voxels_of(self, other: "Adc") -> bool:
        """Whether both are the same map in the same place, however they are aligned."""
        if self.image is None or other.image is None or not same_grid(self.image, other.image):
            return False
        own, others = (sitk.GetArrayViewFromImage(one) for one in (self.image, other.image))
        return bool(np.allclose(own, others, atol=0.01))

    def image_at(self, index: int) -> tuple[int, int] | None:
        """The series and instance numbers of one of its slices, as a PACS shows them."""
        if self.dicom_numbers is None or not 0 <= index < len(self.dicom_numbers[1]):
            return None
        return self.dicom_numbers[0], self.dicom_numbers[1][index]
