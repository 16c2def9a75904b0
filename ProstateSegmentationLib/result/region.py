"""A structure that the user marked beside the gland and its zones."""

from dataclasses import dataclass, field

import SimpleITK as sitk

from ..corrections.history import Curve
from ..errors import InputError
from ..imaging.geometry import Geometry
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
    shift_mm: tuple[float, float, float] = field(default=(0.0, 0.0, 0.0), repr=False)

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
