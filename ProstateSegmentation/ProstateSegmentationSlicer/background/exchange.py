"""What passes between Slicer and the child process. NumPy is all it takes, so Slicer need not load SimpleITK."""

import base64
import hashlib
import zlib
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import SimpleITK as sitk

Array = NDArray[Any]

#: Starts each line that the child process addresses to Slicer; libraries may print others.
PREFIX = "prostate-segmentation:"
REQUEST, REPLY = "request.pickle", "reply.pickle"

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

    @property
    def digest(self) -> str:
        return hashlib.sha256(np.ascontiguousarray(self.voxels).data).hexdigest()[:16]

    def as_text(self) -> str:
        """Labels as a few kilobytes of text, which a node's attribute can hold."""
        return base64.b64encode(zlib.compress(self.voxels.astype(np.uint8).tobytes(), 3)).decode()

    def from_text(self, text: str) -> "Volume | None":
        """The labels of `as_text` on this grid, or None if it has been resampled since."""
        labels = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
        return self.holding(labels.reshape(self.voxels.shape)) if labels.size == self.voxels.size else None


@dataclass(frozen=True)
class Source:
    """A scan, and the DICOM files that Slicer loaded it from, if any."""

    volume: Volume
    dicom_files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Drawing:
    """An outline, with all that is derived from its voxels."""

    labels: Volume
    #: `Measurements.as_dict()`.
    measurements: dict[str, Any]
    vertices_lps: Array
    triangles: Array


@dataclass(frozen=True)
class Outcome:
    """The result of Segment or Refine."""

    drawing: Drawing
    #: The rest of the library's `Result`, ready for JSON.
    record: dict[str, Any]
    likelihood: Volume | None = None
