"""DICOM RT Structure Sets: closed contours in parallel planes of any orientation (PS3.3, C.8.8.6)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ...errors import InputError
from ...imaging.geometry import to_index, to_lps
from ...structures import ABNORMALITY
from .dicom import coded, numbers, text, uids
from .segments import Label, Segment, stated_category

_SAME_PLANE_MM = 0.1
_FLAT_MM = 0.5
#: Moves voxel centres off any contour that runs exactly through them, so that rounding does not decide.
_NUDGE_MM = np.array([0.0011, 0.0017, 0.0013])


@dataclass(frozen=True, eq=False)
class Contours:
    """A region's closed contours. Each stands for a slab that reaches halfway to the next plane."""

    #: How a refusal begins.
    name: str
    #: Each is (n, 3), in LPS mm.
    loops: list[Array]
    #: Whether overlaps cancel. Otherwise only a contour within another is a hole.
    is_xor: bool
    #: The file's other regions, which show the spacing of planes better than a small one does alone.
    others: tuple["Contours", ...] = ()

    @cached_property
    def points_mm(self) -> Array:
        return np.concatenate([np.empty((0, 3)), *self.loops])

    @cached_property
    def axes(self) -> Array:
        """Rows: two directions within the planes, and their normal."""
        centred = np.concatenate([loop - loop.mean(axis=0) for loop in self.loops])
        normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
        normal *= np.sign(normal[np.abs(normal).argmax()])
        across = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
        across /= np.linalg.norm(across)
        return np.array([across, np.cross(normal, across), normal])

    @cached_property
    def _planes(self) -> tuple[Array, list[list[Array]]]:
        """The planes' depths along the normal, rising, and each one's loops in the coordinates of `axes`."""
        loops = sorted((loop @ self.axes.T for loop in self.loops), key=lambda loop: loop[:, 2].mean())
        depths_mm: list[float] = []
        planes: list[list[Array]] = []
        for loop in loops:
            if not planes or loop[:, 2].mean() - depths_mm[-1] > _SAME_PLANE_MM:
                depths_mm.append(loop[:, 2].mean())
                planes.append([])
            planes[-1].append(loop)
        return np.array(depths_mm), planes

    @cached_property
    def step_mm(self) -> float | None:
        """The usual distance between the file's planes of this orientation; None if no region has two."""
        parallel = [other for other in (self, *self.others) if other.loops and other.axes[2] @ self.axes[2] > 0.9999]
        gaps_mm = np.concatenate([np.diff(other._planes[0]) for other in parallel])
        return float(np.quantile(gaps_mm, 0.5, method="lower")) if gaps_mm.size else None

    def draw(self, grid: sitk.Image) -> Array:
        mask = np.zeros(grid.GetSize()[::-1], bool)
        if not self.loops:
            return mask
        depths_mm, planes = self._planes
        if any(np.ptp(loop[:, 2]) > _FLAT_MM for loops in planes for loop in loops):
            raise InputError(f"{self.name} has contours that are not in parallel planes; export it on one series.")
        step_mm = self.step_mm or 1 / np.abs(to_index(grid, grid.GetOrigin() + self.axes[2])).max()
        # A gap of more than one and a half steps parts two pieces.
        gaps_mm = np.diff(depths_mm, prepend=-np.inf, append=np.inf)
        reach_mm = np.where(gaps_mm < 1.5 * step_mm, gaps_mm, step_mm) / 2
        for number, loops in enumerate(planes):
            low_mm, high_mm = depths_mm[number] - reach_mm[number], depths_mm[number] + reach_mm[number + 1]
            index, points_mm = self._slab(grid, np.concatenate(loops), low_mm, high_mm)
            mask[tuple(index[_filled(loops, points_mm, self.is_xor)].T)] = True
        return mask

    def _slab(self, grid: sitk.Image, vertices_mm: Array, low_mm: float, high_mm: float) -> tuple[Array, Array]:
        """The voxels between two depths near some vertices: their indices, and their places along `axes`, by y."""
        limits_mm = np.array([[*vertices_mm.min(axis=0)[:2], low_mm], [*vertices_mm.max(axis=0)[:2], high_mm]])
        corners = to_index(grid, limits_mm[np.argwhere(np.ones((2, 2, 2))), np.arange(3)] @ self.axes)
        size = grid.GetSize()[::-1]
        first = np.clip(np.ceil(corners.min(axis=0) - 0.1), 0, size).astype(int)
        end = np.clip(np.floor(corners.max(axis=0) + 0.1) + 1, 0, size).astype(int)
        index = np.argwhere(np.ones(end - first, bool)) + first
        points_mm = to_lps(grid, index) @ self.axes.T + _NUDGE_MM
        within = np.flatnonzero((points_mm[:, 2] >= low_mm) & (points_mm[:, 2] < high_mm))
        within = within[np.argsort(points_mm[within, 1])]
        return index[within], points_mm[within]


def _filled(loops: list[Array], points: Array, is_xor: bool) -> Array:
    """Which points the loops of one plane enclose."""
    filled = np.zeros(len(points), bool)
    if not is_xor:
        loops = list({loop.tobytes(): loop for loop in loops}.values())
    for inside in sorted((_enclosed(loop, points) for loop in loops), key=np.count_nonzero, reverse=True):
        if is_xor or np.count_nonzero(filled[inside]) > 0.9 * np.count_nonzero(inside):
            filled ^= inside
        else:
            filled |= inside
    return filled


def _enclosed(loop: Array, points: Array) -> Array:
    """The even-odd rule, for points sorted by y: each edge is tested against those at its own heights alone."""
    following = np.roll(loop, -1, axis=0)
    # Every edge runs upwards, so that the two sides of a keyhole's channel cancel exactly.
    rises = (loop[:, 1] < following[:, 1])[:, None]
    low, high = np.where(rises, loop, following), np.where(rises, following, loop)
    first, end = np.searchsorted(points[:, 1], low[:, 1]), np.searchsorted(points[:, 1], high[:, 1])
    counts = end - first
    edge = np.repeat(np.arange(len(loop)), counts)
    point = np.arange(counts.sum()) + (end - counts.cumsum())[edge]
    along, offset = (high - low)[edge], points[point] - low[edge]
    is_left = offset[:, 0] * along[:, 1] < offset[:, 1] * along[:, 0]
    return np.asarray(np.bincount(point[is_left], minlength=len(points)) % 2 == 1)


def rtstruct_label(dataset: Any, name: str) -> Label:
    """A segment for each region. Points and open contours enclose nothing, and are passed over."""
    drawings = {int(item.ReferencedROINumber): item for item in dataset.ROIContourSequence}
    observations = {int(item.ReferencedROINumber): item for item in dataset.get("RTROIObservationsSequence") or []}
    regions = sorted(dataset.StructureSetROISequence, key=lambda item: int(item.ROINumber))
    contours = [drawings.get(int(region.ROINumber), {}).get("ContourSequence") or [] for region in regions]
    shapes = [
        _contours(items, f"'{text(region, 'ROIName')}' in {name}")
        for region, items in zip(regions, contours, strict=True)
    ]
    segments = []
    for region, items, shape in zip(regions, contours, shapes, strict=True):
        number = int(region.ROINumber)
        observation, colour = observations.get(number, {}), drawings.get(number, {}).get("ROIDisplayColor")
        concept, scheme = coded(observation, "RTROIIdentificationCodeSequence")
        kind = coded(observation, "SegmentedPropertyCategoryCodeSequence")[0]
        interpreted_type = text(observation, "RTROIInterpretedType").upper()
        segments.append(
            Segment(
                replace(shape, others=tuple(other for other in shapes if other is not shape)),
                number,
                layer=number,
                name=text(region, "ROIName") or (concept.meaning if concept else ""),
                concept=concept,
                kind=kind or (ABNORMALITY if interpreted_type == "GTV" else None),
                scheme=scheme,
                rgb=(int(colour[0]), int(colour[1]), int(colour[2])) if np.shape(colour) == (3,) else None,
                category=stated_category(text(region, "ROIDescription")),
                is_marker=bool(items) and not shape.loops,
                interpreted_type="" if interpreted_type in ("NONE", "UNDEFINED") else interpreted_type,
                tracking_uid=text(region, "TrackingUID") or text(observation, "TrackingUID"),
            )
        )
    frames = uids(regions, "ReferencedFrameOfReferenceUID") | uids([dataset], "FrameOfReferenceUID")
    studies = [
        study
        for frame in dataset.get("ReferencedFrameOfReferenceSequence") or []
        for study in frame.get("RTReferencedStudySequence") or []
    ]
    series = [one for study in studies for one in study.get("RTReferencedSeriesSequence") or []]
    return Label(
        name,
        segments,
        None,
        studies=uids([dataset], "StudyInstanceUID") | uids(studies, "ReferencedSOPInstanceUID"),
        frames_of_reference=frames,
        series=uids(series, "SeriesInstanceUID"),
    )


def _contours(items: list[Any], name: str) -> Contours:
    kinds = [text(item, "ContourGeometricType") for item in items]
    loops = []
    for item, kind in zip(items, kinds, strict=True):
        points_mm = numbers(item, "ContourData").reshape(-1, 3)
        # Some programs call a contour open, and close it by repeating its first point.
        returns = kind == "OPEN_PLANAR" and len(points_mm) > 3 and np.array_equal(points_mm[0], points_mm[-1])
        if len(points_mm) >= 3 and (kind.startswith("CLOSED") or returns):
            loops.append(points_mm)
    return Contours(name, loops, "CLOSEDPLANAR_XOR" in kinds)
