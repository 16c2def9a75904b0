"""What every reader returns, and the checks on size and geometry that they share."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import Flag, InputError

MAX_VOXELS = 200_000_000
MAX_SHEAR_DEGREES = 1.0

NO_ORIENTATION = Flag(
    "no_orientation", "The file does not say how the patient lay, so the outline may be wrong; convert the scan again."
)
NOT_AXIAL = Flag(
    "not_axial", "The slices are sagittal or coronal, which is less accurate; use the axial T2 if there is one."
)


class ChoiceError(InputError):
    """A refusal that another value of one of `read_scan`'s arguments would answer. Each interface words how."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        #: "series" or "frame".
        self.option = option


@dataclass(frozen=True, eq=False)
class Stored:
    """The content of a file or series. ``voxels`` is (frame, z, y, x), or (frame, y, x) for a 2D image."""

    voxels: Array
    #: Column i is the step from one voxel to the next along axis i of (x, y, z), in LPS.
    steps_mm: Array
    origin_mm: Array
    #: The lengths of the steps as the header states them, which rounding would change in the last digit.
    stated_spacing_mm: Array | None = None
    #: A NRRD file's free fields, where Slicer names its segments.
    fields: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()

    @property
    def spacing_mm(self) -> Array:
        return np.linalg.norm(self.steps_mm, axis=0) if self.stated_spacing_mm is None else self.stated_spacing_mm

    def place(self, volume: Array) -> sitk.Image:
        """An image of ``volume`` on this grid. It holds nothing else of the header."""
        native = volume.astype(volume.dtype.newbyteorder("="), copy=False)
        image = sitk.GetImageFromArray(native, isVector=False)
        image.SetSpacing(self.spacing_mm.tolist())
        image.SetDirection((self.steps_mm / self.spacing_mm).ravel().tolist())
        image.SetOrigin(self.origin_mm.tolist())
        return image


def from_image(image: sitk.Image) -> Stored:
    """An image in memory, with its components or its fourth axis as frames. The voxels are a view of it."""
    check_size([*image.GetSize(), image.GetNumberOfComponentsPerPixel()], "The image")
    count = image.GetDimension()
    axes = min(count, 3)
    voxels = sitk.GetArrayViewFromImage(image)
    if voxels.ndim > count:
        voxels = np.moveaxis(voxels, -1, 0)
    steps = np.reshape(image.GetDirection(), (count, count)) * image.GetSpacing()
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith("Segment")}
    frames = voxels.reshape(-1, *voxels.shape[-axes:])
    return Stored(
        frames, steps[:axes, :axes], np.array(image.GetOrigin()[:axes]), np.array(image.GetSpacing()[:axes]), fields
    )


def damaged(name: str) -> InputError:
    return InputError(f"{name} is truncated or damaged; copy or export it again.")


def no_such_frame(name: str, frame: int, count: int) -> ChoiceError:
    return ChoiceError(f"{name} has no frame {frame}; give a number from 0 to {count - 1}.", "frame")


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an error is a failed allocation, which SimpleITK reports as a RuntimeError like any other."""
    failed_in_itk = isinstance(error, RuntimeError) and bool(re.search("bad.alloc|Failed to allocate", str(error)))
    return failed_in_itk or isinstance(error, MemoryError)


@contextmanager
def naming_memory(name: str) -> Iterator[None]:
    """Turn a failed allocation into a MemoryError that names what was being read."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise MemoryError(f"{name} cannot be read for lack of memory; close other programs.") from error


def check_size(shape: Sequence[int], name: str) -> None:
    """Refuse a header's claim before anything is allocated for it."""
    if min(shape) < 1:
        raise InputError(f"{name} holds no voxels; copy or export it again.")
    if math.prod(shape) > MAX_VOXELS:
        size = " x ".join(str(length) for length in shape if length > 1)
        raise InputError(
            f"{name} claims {size} voxels, more than the limit of {MAX_VOXELS // 10**6} million; "
            "crop it to the pelvis, or export it again if the header is wrong."
        )


def shear_degrees(steps_mm: Array) -> float:
    """How far the two worst axes are from a right angle."""
    direction = steps_mm / np.linalg.norm(steps_mm, axis=0)
    cosine = np.abs(direction.T @ direction - np.eye(len(direction))).max()
    return math.degrees(math.asin(min(cosine, 1)))


def check_geometry(steps_mm: Array, origin_mm: Array, name: str) -> None:
    """Refuse a grid that is undefined or sheared."""
    lengths = np.abs(steps_mm).max(axis=0)
    if not (np.all((lengths > 1e-9) & (lengths < 1e9)) and np.all(np.abs(origin_mm) < 1e9)):
        raise InputError(f"{name} has no valid voxel size or position in its header; export it again.")
    shear = shear_degrees(steps_mm)
    # A slice cut from an oblique volume has skewed cosines, which mean nothing.
    if shear > (MAX_SHEAR_DEGREES if len(steps_mm) == 3 else 80):
        raise InputError(
            f"{name} has a sheared grid ({shear:.1f} degrees off square, as from gantry tilt or an affine "
            "registration); resample it to a rectangular grid first."
        )


def squared(steps_mm: Array) -> Array:
    """The nearest steps of the same lengths that stand at right angles."""
    spacing = np.linalg.norm(steps_mm, axis=0)
    left, _, right = np.linalg.svd(steps_mm / spacing)
    return np.asarray(left @ right * spacing)


def unit_normal(steps_mm: Array) -> Array:
    """The right-handed normal of a slice whose two steps are the columns of ``steps_mm``."""
    normal = np.cross(steps_mm[:, 0], steps_mm[:, 1])
    return np.asarray(normal / max(float(np.linalg.norm(normal)), 1e-30))
