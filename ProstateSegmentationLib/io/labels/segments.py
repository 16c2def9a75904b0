"""What a label file of any format is read into: named segments, each with a shape that can be drawn on any grid."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array, bounding_box
from ...errors import InputError
from ...imaging.geometry import to_lps
from ...structures import Concept
from ..stored import Stored

_MOST_ROWS = 48


class UnclearLabelError(InputError):
    """A label's values or names do not say what is prostate, and the user has to."""

    #: The argument that settles it, which each interface names in its own way.
    option = "labels"


class Shape(Protocol):
    """A part of the patient."""

    @property
    def points_mm(self) -> Array:
        """(n, 3) LPS positions that span the shape; none if it is empty."""

    def draw(self, grid: sitk.Image) -> Array:
        """Whether the centre of each voxel of ``grid`` lies in the shape."""


@dataclass(frozen=True, eq=False)
class Voxels:
    """The voxels of one value in a layer that lies on the grid of ``stored``."""

    stored: Stored
    layer: Array
    value: int

    @cached_property
    def mask(self) -> Array:
        return np.asarray(self.layer == self.value)

    @cached_property
    def _corner(self) -> sitk.Image:
        """The first voxel, which holds the grid's geometry."""
        return self.stored.place(np.zeros((1, 1, 1), np.uint8))

    @cached_property
    def points_mm(self) -> Array:
        if not self.mask.any():
            return np.empty((0, 3))
        box = bounding_box(self.mask, 0, np.ones(self.mask.ndim))
        part = self.mask[box]
        # A large body on a fine grid is spanned as well by every few of its rows and columns.
        is_large = np.count_nonzero(part) > _MOST_ROWS**3
        steps = [max(length // _MOST_ROWS, 1) if is_large else 1 for length in part.shape]
        index = np.argwhere(part[tuple(slice(None, None, step) for step in steps)]) * steps
        index += [side.start for side in box]
        if self.mask.ndim == 2:
            return np.pad(index, ((0, 0), (1, 0))).astype(float)
        return to_lps(self._corner, index)

    def draw(self, grid: sitk.Image) -> Array:
        if 2 in (self.mask.ndim, grid.GetDimension()):
            return self.mask.reshape(grid.GetSize()[::-1])
        if self.mask.shape == grid.GetSize()[::-1] and self._corner.IsCongruentImageGeometry(grid, 1e-3, 1e-6):
            return self.mask
        own = self.stored.place(self.mask.view(np.uint8))
        return sitk.GetArrayFromImage(sitk.Resample(own, grid, interpolator=sitk.sitkNearestNeighbor)).view(bool)


@dataclass(frozen=True, eq=False)
class Segment:
    """One value of a label image, one segment of a segmentation, or one region of a structure set."""

    shape: Shape
    #: The label value, segment number or ROI number.
    value: int
    #: Segments of one layer cannot overlap.
    layer: int = 0
    name: str = ""
    #: The coded structure and its category, if the file states them.
    concept: Concept | None = None
    kind: Concept | None = None
    #: The coding scheme of ``concept``.
    scheme: str = ""
    rgb: tuple[int, int, int] | None = None
    #: PI-RADS, 1 to 5.
    category: int | None = None
    #: Whether it has points or open lines alone, which enclose nothing.
    is_marker: bool = False
    #: Whether this product exported it beside the gland and its zones.
    is_further: bool = False
    #: A structure set's RT ROI Interpreted Type, such as "ORGAN" or "GTV".
    interpreted_type: str = ""
    #: DICOM's Tracking UID, which follows a lesion from one study to the next.
    tracking_uid: str = ""
    #: The reader's own words on it.
    comment: str = ""

    @property
    def is_empty(self) -> bool:
        return not (self.shape.mask.any() if isinstance(self.shape, Voxels) else len(self.shape.points_mm))

    def __str__(self) -> str:
        return f"{self.value} '{self.name}'" if self.name else str(self.value)


@dataclass(frozen=True, eq=False)
class Label:
    """The content of a label file."""

    #: How a refusal begins.
    name: str
    segments: list[Segment]
    #: A blank image on the file's own grid. A structure set has none.
    grid: sitk.Image | None
    #: Whether the layers are the unnamed channels of a 4D image.
    has_channels: bool = False
    #: The UIDs that a DICOM object states.
    studies: frozenset[str] = frozenset()
    frames_of_reference: frozenset[str] = frozenset()
    #: Those of the series that it was drawn on.
    series: frozenset[str] = frozenset()
    #: Of the scan that this product made it on, as `fingerprint.scan_fingerprint` gave it.
    fingerprint: str = ""
    #: Whether its lesions had sloping edges, which were cut at half their height.
    was_interpolated: bool = False


def union(segments: Iterable[Segment], grid: sitk.Image) -> Array:
    """Whether each voxel of ``grid`` lies in any of the segments."""
    mask = np.zeros(grid.GetSize()[::-1], bool)
    for segment in segments:
        mask |= segment.shape.draw(grid)
    return mask


def points_mm(segments: Iterable[Segment]) -> Array:
    """(n, 3) LPS positions that span all the segments."""
    return np.concatenate([np.empty((0, 3)), *(segment.shape.points_mm for segment in segments)])


def listed(segments: list[Segment]) -> str:
    """The values and names, for a message."""
    return ", ".join([*map(str, segments[:12]), *["..."] * (len(segments) > 12)])


def stated_category(text: str) -> int | None:
    """The category in a tag or description such as "PI-RADS:4" or "PI-RADS 4"."""
    found = re.search(r"\bPI-?RADS(?: category)?[ :]*([1-5])(?!\.?\d)", text, re.IGNORECASE)
    return int(found[1]) if found else None
