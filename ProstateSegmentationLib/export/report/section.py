"""The parts that every format of the report is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image

#: A label and its value.
Row = tuple[str, str]
#: Lines of cells. The first line heads the columns, and each line's first cell is its label.
Table = Sequence[Sequence[str]]
#: A caption and its picture.
Figure = tuple[str, "Image.Image"]


@dataclass(frozen=True)
class Section:
    """One part of a report, which every format shows in this order."""

    heading: str
    rows: Sequence[Row] = ()
    table: Table = ()
    figures: Sequence[Figure] = ()
    #: The names and colours of the outlines in the figures.
    keys: Sequence[tuple[str, tuple[int, int, int]]] = ()
    notes: Sequence[str] = ()
    #: Figures side by side.
    columns: int = 3
    #: Whether it is what a reader came for, so that the first line of each value stands out.
    is_summary: bool = False
