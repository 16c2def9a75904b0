"""Reading a scan or any other image, from a file, a DICOM folder or memory."""

import hashlib
import os
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from .._shared.files import PathLike
from ..errors import Flag, InputError
from .dicom import read_dicom
from .dicom.files import on_disk
from .dicom.stack import Stack
from .formats import IMAGE_SUFFIXES, VOLUME_SUFFIXES, read_file, suffix
from .stored import ChoiceError, Stored, check_geometry, from_image, naming_memory, no_such_frame

__all__ = ["IMAGE_SUFFIXES", "VOLUME_SUFFIXES", "Scan", "read_image", "read_scan", "stem"]

MIN_SLICES = 3
MAX_VOXEL_MM = 15.0
FIELD_OF_VIEW_MM = (20.0, 1000.0)
#: An image with fewer distinct values than this is a mask.
MIN_GREY_LEVELS = 16
_MANY_UNDEFINED = 0.1

#: An image file or an image in memory; or DICOM as a folder, zip, DICOMDIR, one file of a series, or a list of files.
Source = PathLike | Sequence[PathLike] | sitk.Image


@dataclass(frozen=True)
class Scan:
    """A checked scan."""

    #: 3D, finite and float32, on the input's own grid, with nothing else of its header.
    image: sitk.Image
    #: The series that it was read from, and the others of its study; None for any other source.
    dicom: Stack | None = field(default=None, repr=False)
    #: For the terminal and the panel. They can quote the header, so they never go into a report.
    notes: tuple[str, ...] = ()
    #: Doubts that the header raises. They quote nothing from it.
    flags: tuple[Flag, ...] = ()

    @cached_property
    def digest(self) -> str:
        """Changes with any voxel."""
        return hashlib.sha256(sitk.GetArrayViewFromImage(self.image).astype(np.float32, copy=False).data).hexdigest()

    @property
    def dicom_files(self) -> tuple[Path, ...]:
        """The file of each slice, in the order read. A multi-frame file is listed once; for zips, see `on_disk`."""
        return self.dicom.files if self.dicom else ()

    @property
    def study_uid(self) -> str:
        """Empty if unknown, like the next three. None of them may go into a report."""
        return self.dicom.series.study[1] if self.dicom else ""

    @property
    def patient_id(self) -> str:
        return self.dicom.series.patient_id if self.dicom else ""

    @property
    def frame_of_reference_uid(self) -> str:
        return self.dicom.series.frame_of_reference if self.dicom else ""

    @property
    def study_date(self) -> str:
        """As 2020-01-31."""
        return self.dicom.series.study_date if self.dicom else ""


def stem(path: PathLike) -> str:
    """A file's name without its image suffix (``.nii.gz`` is one suffix), or a folder's whole name."""
    name = Path(path).name
    return name[: len(name) - len(suffix(Path(path)))]


def source_name(source: Source, kind: str = "image") -> str:
    """How a refusal begins. A list of files is named by the folder of its first."""
    if isinstance(source, list | tuple) and source and isinstance(source[0], str | os.PathLike):
        return os.fspath(Path(source[0]).absolute().parent)
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"The {kind}"


def dicom_paths(source: Source) -> Path | list[Path] | None:
    """The path or paths of a source that can only be DICOM; None for an image or an image file."""
    if isinstance(source, sitk.Image):
        return None
    if isinstance(source, list | tuple):
        return sorted(map(_existing, source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A {type(source).__name__} has no voxel size or position; give a path or a SimpleITK image.")
    path = _existing(source)
    return None if path.is_file() and suffix(path) else path


def read_stored(source: Source) -> Stored:
    """Every frame of a source, on a checked grid."""
    with naming_memory(source_name(source)):
        return _read(source)[0]


def _read(
    source: Source, series: str | None = None, frame: int | None = None, drawn_on: Set[str] = frozenset()
) -> tuple[Stored, Stack | None]:
    name, stack = source_name(source), None
    if (paths := dicom_paths(source)) is not None:
        stored, stack = read_dicom(paths, name, series, frame, drawn_on)
    elif series is not None:
        raise ChoiceError(f"{name} is not DICOM, so it has no series to choose from; name none.", "series")
    else:
        stored = from_image(source) if isinstance(source, sitk.Image) else read_file(Path(name))
    if stored.voxels.dtype.kind == "c":
        raise InputError(f"{name} holds complex voxels; use the magnitude image.")
    check_geometry(stored.steps_mm, stored.origin_mm, name)
    lengths = np.linalg.norm(stored.steps_mm, axis=0)
    if len(lengths) == 3 and not np.allclose(lengths, stored.spacing_mm, rtol=0.01, atol=0):
        raise InputError(f"{name} has direction cosines that are not of unit length; export it again.")
    return stored, stack


def _existing(path: PathLike) -> Path:
    if not os.access(on_disk(Path(path)), os.F_OK) or not os.fspath(path):
        raise InputError(f"There is no file or folder '{os.fspath(path)}'; check the path.")
    return Path(path)


def read_image(source: Source | Scan, *, undefined: float | None = None) -> sitk.Image:
    """Read any 2D or 3D image.

    Parameters
    ----------
    source
        As for `read_scan`, or a picture.
    undefined
        The value for NaN and infinite voxels. By default they are filled in from their neighbours.

    Returns
    -------
    SimpleITK.Image
        Finite scalars. Colour becomes grey; other values keep their type.
    """
    if isinstance(source, Scan):
        return source.image
    stored = read_stored(source)
    frames = stored.voxels
    if frames.ndim == 3 and len(frames) in (3, 4) and frames.dtype == np.uint8:
        return stored.place(np.tensordot([0.299, 0.587, 0.114], frames[:3], 1).round().astype(np.uint8))
    if len(frames) > 1 and not _is_grey(frames):
        raise InputError(f"{source_name(source)} holds {len(frames)} volumes; save the one you mean on its own.")
    if undefined is not None:
        return stored.place(np.nan_to_num(frames[0], nan=undefined, posinf=undefined, neginf=undefined))
    return stored.place(_filled(frames[0], stored.spacing_mm)[0])


def read_scan(
    source: Source | Scan, *, series: str | None = None, frame: int | None = None, drawn_on: Set[str] = frozenset()
) -> Scan:
    """Read a 3D scan.

    Parameters
    ----------
    source
        An image file or a SimpleITK image; or DICOM as a folder, a zip, a DICOMDIR, one file of a series, or a list
        of files. A `Scan` is returned as it is.
    series
        A DICOM series' UID or number. Without it, a study's axial T2 is picked.
    frame
        One of the volumes of a 4D file or a mixed series, from 0.
    drawn_on
        Series UIDs, from `companions.drawn_on`. An axial T2 among them is picked before any other of a study.

    Returns
    -------
    Scan

    Raises
    ------
    InputError
        If the source is not one sound 3D scan.
    """
    if isinstance(source, Scan):
        return source
    name = source_name(source)
    with naming_memory(name):
        stored, stack = _read(source, series, frame, drawn_on)
        return checked_scan(stored, stack, name, None if stack else frame)


def checked_scan(stored: Stored, stack: Stack | None, name: str, frame: int | None = None) -> Scan:
    """One ``frame`` of what a reader returned, or a refusal that begins with ``name``."""
    _check_grid(stored, name)
    volume = _one_frame(stored.voxels, frame, name)
    volume, undefined = _filled(volume, stored.spacing_mm)
    _check_values(volume, name)
    notes, flags = stored.notes, stored.flags
    if undefined > _MANY_UNDEFINED * volume.size:
        flags += (Flag("undefined_voxels", f"{undefined / volume.size:.0%} of the scan's voxels are NaN or infinite."),)
    elif undefined:
        notes += (f"NaN or infinite voxels ({undefined}) were filled in from their neighbours.",)
    return Scan(stored.place(_single_precision(volume)), stack, notes, flags)


def _check_grid(stored: Stored, name: str) -> None:
    size = stored.voxels.shape[:0:-1]
    if len(size) < 3 or min(size) < MIN_SLICES:
        raise InputError(
            f"{name} is a 2D image or has fewer than {MIN_SLICES} slices; give the whole 3D scan or its DICOM folder."
        )
    spacing = stored.spacing_mm
    if spacing.max() > MAX_VOXEL_MM or not FIELD_OF_VIEW_MM[0] <= (spacing * size).max() <= FIELD_OF_VIEW_MM[1]:
        voxel, extent = (" x ".join(f"{length:.4g}" for length in lengths) for lengths in (spacing, spacing * size))
        raise InputError(
            f"{name} covers {extent} mm in voxels of {voxel} mm, which is no scan of a pelvis; "
            "correct the voxel size and its units, or crop the scan."
        )


def _is_grey(frames: Array) -> bool:
    """Whether the frames are the equal channels of a grey image saved in colour."""
    return len(frames) in (3, 4) and frames.dtype == np.uint8 and bool((frames[1:3] == frames[0]).all())


def _one_frame(frames: Array, frame: int | None, name: str) -> Array:
    if frame is None and (len(frames) == 1 or _is_grey(frames)):
        return np.asarray(frames[0])
    if frame is None:
        listed = [
            f"{index}: values {np.fmin.reduce(volume, None):.5g} to {np.fmax.reduce(volume, None):.5g}"
            for index, volume in enumerate(frames[:8])
        ] + ["..."] * (len(frames) > 8)
        raise ChoiceError(f"{name} holds {len(frames)} volumes ({', '.join(listed)}); choose the T2's frame.", "frame")
    if not 0 <= frame < len(frames):
        raise no_such_frame(name, frame, len(frames))
    return np.asarray(frames[frame])


def _filled(volume: Array, spacing_mm: Array) -> tuple[Array, int]:
    """Replace NaN and infinity by the mean of finite neighbours, or else the lowest value, and count them."""
    if volume.dtype.kind != "f" or (finite := np.isfinite(volume)).all():
        return volume, 0
    filled = np.where(finite, volume, volume[finite].min() if finite.any() else 0)
    holes = np.nonzero(~finite)
    total, weight = np.zeros((2, len(holes[0])))
    for axis, spacing in enumerate(spacing_mm[::-1]):
        for step in (-1, 1):
            beside = (*holes[:axis], np.clip(holes[axis] + step, 0, volume.shape[axis] - 1), *holes[axis + 1 :])
            share = finite[beside] / spacing**2
            total += share * filled[beside]
            weight += share
    filled[holes] = np.divide(total, weight, out=filled[holes].astype(float), where=weight > 0)
    return filled, len(weight)


def _sample(volume: Array) -> Array:
    """Some thousands of voxels from all over a volume."""
    return volume[tuple(slice(None, None, max(length // 24, 1)) for length in volume.shape)]


def _check_values(volume: Array, name: str) -> None:
    if len(np.unique(_sample(volume))) >= MIN_GREY_LEVELS:
        return
    levels = len(np.unique(volume))
    if levels == 1:
        raise InputError(f"{name} is blank; give a T2 scan of the prostate.")
    if levels < MIN_GREY_LEVELS:
        raise InputError(f"{name} has only {levels} distinct values, so it is a mask and not a scan; give the T2 scan.")


def _single_precision(volume: Array) -> Array:
    """The values as they are, unless float32 would lose their contrast or overflow when squaring them."""
    if volume.dtype.itemsize > 2:
        low, high = np.percentile(np.unique(_sample(volume)).astype(float), [1, 99])
        span = high - low or 1.0
        if abs(low) > 200 * span or not 1e-6 < span < 1e12:
            volume = (volume.astype(float) - low) * (1000 / span)
        if volume.dtype.kind == "f":
            volume = np.clip(volume, -1e15, 1e15)
    return volume.astype(np.float32, copy=False)
