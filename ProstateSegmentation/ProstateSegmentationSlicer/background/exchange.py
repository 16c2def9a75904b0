"""What passes between Slicer and the child process. NumPy is all it takes, so Slicer need not load SimpleITK."""

import base64
import zlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ProstateSegmentationLib.structures import Structure

if TYPE_CHECKING:
    import SimpleITK as sitk

Array = NDArray[Any]

#: In an outline's labels, 1 and 2 are the zones, and this is gland that belongs to neither.
NO_ZONE = 3


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels (z, y, x), placed in LPS as SimpleITK places them."""

    voxels: Array
    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    direction: tuple[float, ...]

    @classmethod
    def of(cls, image: "sitk.Image") -> "Volume":
        import SimpleITK as sitk

        return cls(sitk.GetArrayFromImage(image), image.GetOrigin(), image.GetSpacing(), image.GetDirection())

    def image(self) -> "sitk.Image":
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(self.voxels)
        image.SetOrigin(self.origin)
        image.SetSpacing(self.spacing)
        image.SetDirection(self.direction)
        return image

    def holding(self, voxels: Array) -> "Volume":
        """Other voxels on the same grid; a boolean mask becomes 0 and 1."""
        return replace(self, voxels=voxels.astype(np.uint8) if voxels.dtype == bool else voxels)

    @property
    def grid(self) -> list[float]:
        return [*self.voxels.shape, *self.origin, *self.spacing, *self.direction]

    def lies_on(self, grid: list[float]) -> bool:
        """Whether this has the given grid, allowing for the digits that files keep."""
        return bool(np.allclose(self.grid, grid, rtol=0, atol=1e-3))

    def as_text(self) -> str:
        """Labels as a few kilobytes of text, which a node's attribute can hold: the length and value of each run."""
        flat = self.voxels.ravel()
        ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), flat.size - 1)
        runs = np.array([np.diff(ends, prepend=-1), flat[ends]], "<u4")
        return base64.b64encode(zlib.compress(runs.tobytes(), 1)).decode()

    def from_text(self, text: str) -> "Volume | None":
        """The labels of `as_text` on this grid, or None if it has been resampled since."""
        lengths, values = np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4").reshape(2, -1)
        labels = np.repeat(values.astype(np.uint8), lengths)
        return self.holding(labels.reshape(self.voxels.shape)) if labels.size == self.voxels.size else None

    @property
    def steps_mm(self) -> Array:
        """The LPS step of each index (i, j, k), as columns."""
        return np.asarray(np.reshape(self.direction, (3, 3)) * self.spacing)


@dataclass(frozen=True)
class Source:
    """A scan, and the DICOM files that Slicer loaded it from, if any."""

    volume: Volume
    dicom_files: tuple[str, ...] = ()
    #: Those and the files of the study's other series, if they are needed.
    study_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class AddedSegment:
    """A segment that the user has added beside the gland and its zones. It becomes a `Region` of the result."""

    structure: Structure
    mask: Volume
    #: A lesion's PI-RADS category, if the reader has chosen one.
    category: int | None = None


@dataclass(frozen=True)
class PlainResult:
    """The library's `Result` without its scan."""

    #: 0 outside the gland; inside it, a zone's label or `NO_ZONE`.
    labels: Volume
    #: From the library's `as_record`.
    record: dict[str, Any]
    added: tuple[AddedSegment, ...] = ()
    likelihood: Volume | None = None
    #: The reader's notes on the scan, for the panel alone.
    notes: tuple[str, ...] = ()
    #: The likelihood in 8 bits, as text for a node's attribute. It guides the corrections.
    packed_likelihood: str = ""


@dataclass(frozen=True)
class Exported:
    """What an export wrote."""

    files: list[str]
    #: Sentences on what was left out, such as an empty segment.
    warnings: list[str]
