"""DICOM Segmentations: binary, fractional and label maps (PS3.3, C.8.20)."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array
from ...errors import InputError
from ...imaging.geometry import to_index
from ..stored import Stored, check_geometry, check_size, unit_normal
from .dicom import coded, numbers, text, uids
from .segments import Label, Segment, Voxels, stated_category

_SAME_PLANE_MM = 0.05
#: How far a frame may lie from an evenly spaced slice, in slices.
_UNEVEN = 0.2
#: DICOM's code for the segment of a label map that is no structure.
_BACKGROUND = "125040"
#: Deflated Image Frame Compression, which pydicom 2 and 3.0 do not know.
_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"


@dataclass(frozen=True, eq=False)
class _Frames:
    """A segment's frames. They are stacked only if the segment is used, since a file may hold a hundred."""

    stored: Stored
    pixels: Array
    #: The frames' numbers, and the (z, y, x) index of each one's first pixel.
    numbers: Array
    corners: Array
    #: The lowest and highest pixel values that count.
    values: tuple[float, float]

    @cached_property
    def _voxels(self) -> Voxels:
        mask = np.zeros(self.stored.voxels.shape[1:], bool)
        for number in self.numbers:
            (z, y, x), frame = self.corners[number], self.pixels[number]
            inside = (frame >= self.values[0]) & (frame <= self.values[1])
            mask[z, y : y + frame.shape[0], x : x + frame.shape[1]] |= inside
        return Voxels(self.stored, mask, 1)

    @property
    def points_mm(self) -> Array:
        return self._voxels.points_mm

    def draw(self, grid: sitk.Image) -> Array:
        return self._voxels.draw(grid)


def seg_label(dataset: Any, name: str, image: sitk.Image | None) -> Label:
    """The segments on the grid of their frames. ``image`` tells the slice spacing, where empty frames were left out."""
    pixels = _pixels(dataset, name)
    stored, corners = _grid(dataset, pixels.shape, name, image)
    is_map = text(dataset, "SegmentationType") == "LABELMAP"
    if not is_map:
        owners = np.array([item.ReferencedSegmentNumber for item in _groups(dataset, "SegmentIdentificationSequence")])
        # Some programs state a fractional maximum of 255 and store 0 and 1.
        top = (dataset.get("MaximumFractionalValue") or 255) if pixels.max() > 1 else 1
    overlap = text(dataset, "SegmentsOverlap") == "YES"
    segments = []
    for item in sorted(dataset.SegmentSequence, key=lambda item: item.SegmentNumber):
        number = int(item.SegmentNumber)
        concept, scheme = coded(item, "SegmentedPropertyTypeCodeSequence")
        if not is_map:
            shape = _Frames(stored, pixels, np.flatnonzero(owners == number), corners, (top // 2 + 1, np.inf))
        elif number != dataset.get("PixelPaddingValue", 0) and not (concept and concept.code == _BACKGROUND):
            shape = _Frames(stored, pixels, np.arange(len(pixels)), corners, (number, number))
        else:
            continue
        segments.append(
            Segment(
                shape,
                number,
                layer=number if overlap else 0,
                name=text(item, "SegmentLabel") or (concept.meaning if concept else ""),
                concept=concept,
                kind=coded(item, "SegmentedPropertyCategoryCodeSequence")[0],
                scheme=scheme,
                rgb=_rgb(item.get("RecommendedDisplayCIELabValue")),
                category=stated_category(text(item, "SegmentDescription")),
                tracking_uid=text(item, "TrackingUID"),
            )
        )
    studies = [dataset, *(dataset.get("StudiesContainingOtherReferencedInstancesSequence") or [])]
    series = [one for study in studies for one in study.get("ReferencedSeriesSequence") or []]
    return Label(
        name,
        segments,
        stored.place(stored.voxels[0]),
        studies=uids(studies, "StudyInstanceUID"),
        frames_of_reference=uids([dataset], "FrameOfReferenceUID"),
        series=uids(series, "SeriesInstanceUID"),
    )


def _pixels(dataset: Any, name: str) -> Array:
    """(frame, row, column)."""
    shape = (int(dataset.get("NumberOfFrames") or 1), int(dataset.Rows), int(dataset.Columns))
    check_size(shape, name)
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if syntax == _DEFLATED_FRAMES:
        return _inflated_frames(dataset, shape)
    if syntax is not None and syntax.is_compressed:
        try:
            return np.asarray(dataset.pixel_array.reshape(shape))
        except (RuntimeError, NotImplementedError) as error:
            raise InputError(f"{name} cannot be decoded from {syntax.name}; export it uncompressed.") from error
    # Frames follow each other bit by bit, with no padding between them.
    return _unpacked(dataset.PixelData, dataset.BitsAllocated, shape, syntax is None or syntax.is_little_endian)


def _unpacked(data: bytes, bits: int, shape: tuple[int, ...], is_little_endian: bool = True) -> Array:
    if bits == 1:
        values = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
    else:
        values = np.frombuffer(data, f"{'<' if is_little_endian else '>'}u{bits // 8}")
    return values[: np.prod(shape)].reshape(shape)


def _inflated_frames(dataset: Any, shape: tuple[int, ...]) -> Array:
    """Each frame is one fragment, a raw Deflate stream, after the item that holds the offset table (PS3.5, A.4)."""
    data, start, fragments = dataset.PixelData, 0, []
    while start < len(data):
        end = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
        fragments.append(data[start + 8 : end])
        start = end
    bits = dataset.BitsAllocated
    length = -(-shape[1] * shape[2] * bits // 8)
    frames = (zlib.decompressobj(-zlib.MAX_WBITS).decompress(part, length) for part in fragments[1 : shape[0] + 1])
    return np.array([_unpacked(frame, bits, shape[1:]) for frame in frames]).reshape(shape)


def _groups(dataset: Any, keyword: str) -> list[Any]:
    """Each frame's item of a functional group: its own, or else the shared one."""
    shared = (dataset.get("SharedFunctionalGroupsSequence") or [{}])[0].get(keyword)
    return [(frame.get(keyword) or shared or [None])[0] for frame in dataset.PerFrameFunctionalGroupsSequence]


def _grid(dataset: Any, shape: tuple[int, ...], name: str, image: sitk.Image | None) -> tuple[Stored, Array]:
    """A blank volume that holds every frame, and the (z, y, x) index in it of each frame's first pixel."""
    places, turns, measures = (
        _groups(dataset, f"{group}Sequence") for group in ("PlanePosition", "PlaneOrientation", "PixelMeasures")
    )
    if any(item is None for item in (*places, *turns, *measures)):
        raise InputError(f"{name} does not say where its frames lie in the patient; export it again from a 3D scan.")
    positions_mm = np.reshape([numbers(item, "ImagePositionPatient") for item in places], (shape[0], 3))
    cosines = np.reshape([numbers(item, "ImageOrientationPatient") for item in turns], (-1, 2, 3))
    # Pixel Spacing is the distance between rows, and then between columns.
    in_plane_mm = cosines * np.array([numbers(item, "PixelSpacing")[::-1] for item in measures])[..., None]
    if np.ptp(in_plane_mm, axis=0).max() > 1e-3:
        raise InputError(f"{name} has frames of several orientations or pixel sizes; export it on one series.")
    normal = unit_normal(in_plane_mm[0].T)
    stated_mm = [numbers(measures[0], keyword) for keyword in ("SpacingBetweenSlices", "SliceThickness")]
    step_mm = _slice_step(positions_mm, normal, np.abs(np.concatenate(stated_mm)), image, name)
    steps_mm = np.column_stack([*in_plane_mm[0], step_mm * normal])
    check_geometry(steps_mm, positions_mm[0], name)
    corners = np.linalg.solve(steps_mm, (positions_mm - positions_mm[0]).T).T.round().astype(int)
    origin_mm = positions_mm[0] + steps_mm @ corners.min(axis=0)
    corners = (corners - corners.min(axis=0))[:, ::-1]
    size = (corners.max(axis=0) + np.array([1, *shape[1:]])).tolist()
    check_size(size, name)
    return Stored(np.zeros((1, *size), np.uint8), steps_mm, origin_mm), corners


def _slice_step(positions_mm: Array, normal: Array, stated_mm: Array, image: sitk.Image | None, name: str) -> float:
    """The distance between slices. The frames' own gaps may skip empty slices, and the stated one may be wrong."""
    depths_mm = np.sort(positions_mm @ normal)
    depths_mm -= depths_mm[0]
    gaps_mm = np.diff(depths_mm)[np.diff(depths_mm) > _SAME_PLANE_MM]
    candidates_mm = [float(step) for step in stated_mm if step > _SAME_PLANE_MM]
    if image is not None and image.GetDimension() == 3:
        slices_per_mm = np.abs(to_index(image, image.GetOrigin() + normal)).max()
        is_confirmed = gaps_mm.size and abs(gaps_mm.min() * slices_per_mm - 1) < 0.01
        candidates_mm.insert(0 if is_confirmed else 1, 1 / slices_per_mm)
    if gaps_mm.size == 0:
        return candidates_mm[0] if candidates_mm else 1.0
    for step_mm in (*candidates_mm, *(gaps_mm.min() / parts for parts in (1, 2, 3))):
        counts = np.round(gaps_mm / step_mm)
        if counts.min() >= 1 and abs(gaps_mm.min() / counts.min() / step_mm - 1) < 0.05:
            slices = depths_mm / depths_mm[-1] * counts.sum()
            if np.abs(slices - slices.round()).max() < _UNEVEN:
                return float(depths_mm[-1] / counts.sum())
    raise InputError(f"{name} has unevenly spaced frames; export it again on the T2 series.")


def _rgb(cielab: Any) -> tuple[int, int, int] | None:
    """The sRGB colour of DICOM's 16-bit CIELab, about the D65 white that dcmqi and Slicer assume."""
    if np.shape(cielab) != (3,):
        return None
    y = (cielab[0] / 655.35 + 16) / 116
    roots = np.array([y + (cielab[1] / 257 - 128) / 500, y, y - (cielab[2] / 257 - 128) / 200])
    share = np.where(roots**3 > 0.008856, roots**3, (roots - 16 / 116) / 7.787)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    linear = np.clip(np.linalg.solve(to_xyz, share * to_xyz.sum(axis=1)), 0, 1)
    shade = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    red, green, blue = (round(255 * float(part)) for part in shade)
    return red, green, blue
