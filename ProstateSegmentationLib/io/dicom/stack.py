"""Putting the slices of a series in order, and refusing those that make no regular volume."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..._shared.arrays import Array
from ...errors import InputError
from ..stored import (
    NOT_AXIAL,
    ChoiceError,
    Stored,
    check_geometry,
    check_size,
    damaged,
    no_such_frame,
    squared,
    unit_normal,
)
from .contrast import contrast_flags, other_contrast
from .files import Opener, seekable
from .header import Header, ignoring_damage
from .pixels import Pixels
from .series import Series, Slice

if TYPE_CHECKING:
    from pydicom import Dataset

#: What a new object of the same patient and study repeats.
_PATIENT_AND_STUDY = """
    PatientName PatientID IssuerOfPatientID IssuerOfPatientIDQualifiersSequence OtherPatientIDsSequence PatientBirthDate
    PatientSex PatientIdentityRemoved DeidentificationMethod
    DeidentificationMethodCodeSequence StudyInstanceUID StudyDate StudyTime StudyID StudyDescription AccessionNumber
    IssuerOfAccessionNumberSequence ReferringPhysicianName PositionReferenceIndicator
    LongitudinalTemporalInformationModified
"""
_SAME_PLACE_MM = 0.01
#: How far a slice may lie from its place on an even grid, as a share of the distance between slices.
_MAX_UNEVENNESS = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """The one view of a DICOM volume: the reader makes it, and every writer takes geometry and references from it.

    It identifies the patient, so nothing of it goes into a report.
    """

    #: Holds just this volume's slices, in the order of the image that was read.
    series: Series
    #: Column i is the step along a row, down a column and to the next slice, in LPS.
    steps_mm: Array
    #: The first file's patient and study attributes.
    patient_and_study: "Dataset"
    #: The other series of the same patient and study that were found with it.
    siblings: tuple[Series, ...] = ()

    @property
    def slices(self) -> list[Slice]:
        return self.series.slices

    @property
    def directions(self) -> Array:
        """The steps at unit length, which stand at right angles."""
        return np.asarray(self.steps_mm / np.linalg.norm(self.steps_mm, axis=0))

    @property
    def size(self) -> tuple[int, int, int]:
        """Columns, rows and slices."""
        return int(self.slices[0].number("Columns")), int(self.slices[0].number("Rows")), len(self.slices)

    @property
    def files(self) -> tuple[Path, ...]:
        """The file of each slice; a multi-frame file is listed once."""
        return tuple(dict.fromkeys(piece.header.path for piece in self.slices))

    def image_at(self, points_lps: Array) -> tuple[int, int] | None:
        """The series and instance numbers, as a PACS shows them, of the one axial file that holds (n, 3) points."""
        distances_mm = (points_lps[:, None] - [piece.position_mm for piece in self.slices]) @ self.directions[:, 2]
        nearest = np.unique(np.abs(distances_mm).argmin(axis=1))
        piece = self.slices[nearest[0]]
        series, image = (int(piece.number(keyword)) for keyword in ("SeriesNumber", "InstanceNumber"))
        is_one_file = len(nearest) == 1 and len(self.files) == len(self.slices)
        return (series, image) if is_one_file and piece.plane == "axial" and series and image else None


def read_series(
    series: Series,
    name: str,
    frame: int | None = None,
    found: Sequence[Series] = (),
    values: Callable[[Pixels, Slice], Array] = Pixels.of,
) -> tuple[Stored, Stack]:
    """One volume of a series, with its slices along the normal, as ITK and Slicer order them.

    Parameters
    ----------
    series
        The series to read.
    name
        What holds it, for refusals.
    frame
        Which of several volumes, from 0.
    found
        The series that were found with it, of any study.
    values
        Gives a slice's (row, column) values.

    Returns
    -------
    Stored, Stack
        The voxels, and the view of the slices that they came from.
    """
    with Opener() as opener:
        stored, slices = _read_volume(series, f"Series {series} of {name}", frame, Pixels(opener), values)
        patient_and_study = _patient_and_study(slices[0].header.path, opener)
    siblings = tuple(other for other in found if other is not series and other.study == series.study)
    return stored, Stack(Series(series.uid, slices), stored.steps_mm, patient_and_study, siblings)


def _patient_and_study(path: Path, opener: Opener) -> "Dataset":
    from pydicom import Dataset, dcmread

    with opener.open(path) as file, warnings.catch_warnings(action="ignore"):
        source = dcmread(seekable(file), stop_before_pixels=True, force=True, specific_tags=_PATIENT_AND_STUDY.split())
        attributes = Dataset()
        for tag in list(source.keys()):
            with ignoring_damage():
                attributes.add(source[tag])
        # Text becomes Unicode by the file's own character set, which is among the attributes.
        with ignoring_damage():
            attributes.remove_private_tags()
            attributes.decode()
    return attributes


def _read_volume(
    series: Series, title: str, frame: int | None, pixels: Pixels, values: Callable[[Pixels, Slice], Array]
) -> tuple[Stored, list[Slice]]:
    notes = _check_broken_files(series)
    slices = _main_stack(series.slices, title)
    first = slices[0]
    size = [int(first.number("Columns")), int(first.number("Rows"))]
    check_size([*size, len(slices)], title)
    pixel_mm = first.tags["PixelSpacing"][::-1]
    in_plane = first.directions / np.maximum(np.linalg.norm(first.directions, axis=0), 1e-30) * pixel_mm
    normal = unit_normal(in_plane)
    check_geometry(np.column_stack([in_plane, normal]), np.zeros(3), title)

    slices = _one_volume(_volumes(slices, normal, pixels), frame, title)
    positions = np.array([piece.position_mm for piece in slices])
    if len(slices) > 1:
        step = _even_step(positions, normal, slices, title)
    else:
        step = normal * (first.number("SliceThickness") or 1)
    check_geometry(np.column_stack([in_plane, step]), positions[0], title)
    if np.linalg.norm(np.cross(step, normal)) * (len(slices) - 1) > 1:
        raise InputError(f"{title} has slices that are sheared against each other; resample it to a rectangular grid.")
    steps = squared(np.column_stack([in_plane, normal * (step @ normal)]))
    voxels = np.stack([values(pixels, piece) for piece in slices])
    notes.insert(0, f"Read DICOM series {series} ({first.plane}, {len(slices)} slices, UID {series.uid}).")
    flags = contrast_flags(slices[len(slices) // 2]) + (NOT_AXIAL,) * (first.plane != "axial")
    spacing_mm = np.abs([*pixel_mm, step @ normal])
    return Stored(voxels[None], steps, positions[0], spacing_mm, notes=tuple(notes), flags=flags), slices


def _check_broken_files(series: Series) -> list[str]:
    """Refuse a damaged slice that has no whole copy. A file that may never have been a slice gets a note."""
    places = defaultdict(set)
    for piece in series.slices:
        places[piece.header.instance].add(piece.header.tags.get("ImagePositionPatient"))

    def has_copy(header: Header) -> bool:
        whole, own = places[header.instance], header.tags.get("ImagePositionPatient")
        return bool(header.instance) and (own in whole if own else len(whole) == 1)

    lost = [header for header in series.broken if not has_copy(header)]
    for header in lost:
        if header.storage_class or not series.slices:
            raise damaged(str(header.path))
    return [f"{header.path.name} is not readable DICOM and was left out." for header in lost[:3]]


def _main_stack(slices: list[Slice], title: str) -> list[Slice]:
    """The slices that share a size and an orientation. Some scanners add a picture of the planning to a series."""
    stacks: list[list[Slice]] = []
    for piece in filter(lambda piece: piece.is_placed, slices):
        stack = next((stack for stack in stacks if _parallel(stack[0], piece)), None)
        if stack is None:
            stacks.append(stack := [])
        stack.append(piece)
        if len(stacks) > 4:
            break
    if not stacks:
        raise InputError(f"{title} does not say where its slices lie; export the original series again.")
    main = max(stacks, key=len)
    if "MOSAIC" in main[0].text("ImageType") or (
        main[0].number("NumberOfFrames") > 1 and "PerFrameFunctionalGroupsSequence" not in main[0].tags
    ):
        raise InputError(f"{title} packs its slices without a position for each; convert it to NIfTI or NRRD first.")
    kept = {id(piece) for piece in main}
    extras = [piece for piece in slices if id(piece) not in kept]
    if any(piece.plane == main[0].plane for piece in extras) or len({piece.identity for piece in extras}) > 2:
        raise InputError(
            f"{title} mixes slices of different orientations or sizes; put the files of one stack in their own folder."
        )
    return main


def _parallel(a: Slice, b: Slice) -> bool:
    return all(a.number(keyword) == b.number(keyword) for keyword in ("Rows", "Columns")) and all(
        abs(ours - theirs) < 1e-3
        for keyword in ("ImageOrientationPatient", "PixelSpacing")
        for ours, theirs in zip(a.tags[keyword], b.tags[keyword], strict=True)
    )


def _contrast(piece: Slice) -> str:
    """Words that differ between the volumes of a mixed series."""
    words = [other_contrast(piece) or "T2"]
    if piece.echo_ms:
        words.append(f"echo time {piece.echo_ms:.0f} ms")
    if b_value := piece.number("DiffusionBValue"):
        words.append(f"b={b_value:.0f}")
    return " ".join([", ".join(words), *piece.text("FrameType", "ImageType").split("\\")[2:3]])


def _volumes(slices: list[Slice], normal: Array, pixels: Pixels) -> list[list[Slice]]:
    """Slices by contrast, and then by repeat at one place. Copies of a slice are dropped."""

    def height(piece: Slice) -> float:
        return float(normal @ piece.position_mm)

    places: dict[str, list[list[Slice]]] = {}
    for piece in sorted(slices, key=height):
        stack = places.setdefault(_contrast(piece), [])
        if not stack or height(piece) - height(stack[-1][0]) > _SAME_PLACE_MM:
            stack.append([piece])
        elif not any(np.array_equal(pixels.of(piece), pixels.of(other)) for other in stack[-1]):
            stack[-1].append(piece)
    volumes = []
    for _, stack in sorted(places.items(), key=lambda item: (item[1][0][0].echo_ms, item[0])):
        repeats = [sorted(place, key=lambda piece: (piece.number("InstanceNumber"), piece.index)) for place in stack]
        volumes += [[place[n] for place in repeats if n < len(place)] for n in range(max(map(len, repeats)))]
    return volumes


def _one_volume(volumes: list[list[Slice]], frame: int | None, title: str) -> list[Slice]:
    if frame is None and len(volumes) == 1:
        return volumes[0]
    listed = [f"{index}: {len(volume)} slices of {_contrast(volume[0])}" for index, volume in enumerate(volumes[:8])]
    mix = "; ".join(listed + ["..."] * (len(volumes) > 8))
    starts = np.array([volume[0].position_mm for volume in volumes])
    if len(set(map(len, volumes))) > 1 or np.ptp(starts, axis=0).max() > 0.5:
        raise InputError(f"{title} is an uneven mix of contrasts or repeats ({mix}); export the T2 series on its own.")
    if frame is None:
        raise ChoiceError(f"{title} mixes {len(volumes)} contrasts or repeats ({mix}); choose the T2's frame.", "frame")
    if not 0 <= frame < len(volumes):
        raise no_such_frame(title, frame, len(volumes))
    return volumes[frame]


def _even_step(positions: Array, normal: Array, slices: list[Slice], title: str) -> Array:
    """The step from each slice to the next."""
    gaps = np.diff(positions @ normal)
    usual = float(np.percentile(gaps, 25, method="lower"))
    # With every second slice gone, only the stated spacing and the numbering show the loss.
    stated = abs(slices[0].number("SpacingBetweenSlices"))
    skips = np.abs(np.diff([piece.number("InstanceNumber") for piece in slices]))
    if stated and skips.min() > 1 and usual > 1.5 * stated:
        usual = stated
    widest = int(gaps.argmax())
    if gaps[widest] > 1.5 * usual:
        raise InputError(
            f"{title} is missing slices: there is a gap of {gaps[widest]:.1f} mm, not {usual:.1f} mm, between "
            f"{slices[widest].header.path.name} and {slices[widest + 1].header.path.name}; copy the whole series again."
        )
    step = (positions[-1] - positions[0]) / (len(slices) - 1)
    astray = np.linalg.norm(positions - positions[0] - np.outer(np.arange(len(slices)), step), axis=1).max()
    if astray > _MAX_UNEVENNESS * gaps.mean():
        raise InputError(
            f"{title} has unevenly spaced slices (up to {astray:.1f} mm out of place); resample it to a regular grid."
        )
    return np.asarray(step)
