"""How far a result can be trusted, as a value."""

from dataclasses import dataclass, field

from ..corrections.outline import Outline
from ..errors import Flag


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
    #: Low and high limits of the true volume. None if the outline came from elsewhere.
    volume_range_ml: tuple[float, float] | None = None
    #: Doubts about the outline that an approval has set aside. They return if it is withdrawn.
    cleared: tuple[Flag, ...] = ()
    #: Whether the atlases suggest that the gland goes on beyond the scan's end, whatever the outline shows.
    may_continue: bool = False
    #: Those of the automatic outline, once it has been edited.
    automatic_range_ml: tuple[float, float] | None = field(default=None, compare=False)
    #: The gland that the scan shows, by which an outline from elsewhere is checked. None if it shows none.
    shown: Outline | None = field(default=None, repr=False)
