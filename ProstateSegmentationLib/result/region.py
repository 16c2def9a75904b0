"""A structure that the user marked beside the gland and its zones."""

from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from ..corrections.history import Curve, LesionShape
from ..errors import InputError
from ..imaging.compressed import CompressedImage
from ..imaging.geometry import Geometry
from ..io.adc import Adc
from ..registration.series import NO_SHIFT, Shift, as_shift, moved_by_voxels, shares_voxels
from ..structures import Structure


@dataclass(frozen=True)
class Region:
    """A lesion, a margin or another organ."""

    structure: Structure
    #: 0 and 1, on the scan's grid.
    mask: sitk.Image
    #: A lesion's PI-RADS category, 1 to 5, if the reader has chosen one.
    category: int | None = None
    #: The reader's own words on it.
    comment: str = ""
    #: The closed curves that it was drawn with, if any.
    curves: tuple[Curve, ...] = field(default=(), repr=False)
    #: An editor's own id for it, which outlasts a change of name.
    identifier: str = field(default="", repr=False)
    #: DICOM's Tracking UID, if it came with one or was paired with an earlier lesion.
    tracking_uid: str = field(default="", repr=False)
    #: The grid of the other series that it was drawn on, such as the ADC map's; None if it was drawn on the scan.
    source_grid: Geometry | None = field(default=None, repr=False)
    #: The LPS vector by which it was moved when that series was aligned to the scan.
    shift_mm: Shift = field(default=NO_SHIFT, repr=False)

    def __post_init__(self) -> None:
        if self.category is None:
            return
        if isinstance(self.category, bool) or self.category not in range(1, 6):
            raise InputError(f"The PI-RADS category of {self.structure.name} is {self.category!r}; give 1 to 5.")
        object.__setattr__(self, "category", int(self.category))

    @property
    def key(self) -> str:
        """What the history knows it by."""
        return self.identifier or self.structure.name

    @property
    def is_empty(self) -> bool:
        return not sitk.GetArrayViewFromImage(self.mask).max()

    @property
    def shape(self) -> LesionShape:
        """What Undo keeps of it."""
        return LesionShape(self.curves, CompressedImage.of(self.mask), self.source_grid, self.shift_mm)

    def with_shape(self, shape: LesionShape) -> "Region":
        mask = shape.mask.image()
        return replace(self, curves=shape.curves, mask=mask, source_grid=shape.source_grid, shift_mm=shape.shift_mm)

    def is_drawn_on(self, adc: Adc | None) -> bool:
        """Whether it was drawn on an ADC map, or on another series with its voxels, such as the high-b images."""
        if self.source_grid is None or adc is None or adc.image is None:
            return False
        return shares_voxels(self.source_grid, Geometry.of(adc.image))

    def moved_with(self, adc: Adc | None) -> "Region":
        """Moved to where a map lies now, if it was drawn on it. Whole voxels keep its size, and can be moved back."""
        if adc is None or not self.is_drawn_on(adc):
            return self
        mask, step_mm = moved_by_voxels(self.mask, np.subtract(adc.shift_mm or NO_SHIFT, self.shift_mm))
        curves = tuple(tuple(as_shift(point + step_mm) for point in curve) for curve in self.curves)
        return replace(self, mask=mask, curves=curves, shift_mm=as_shift(self.shift_mm + step_mm))
