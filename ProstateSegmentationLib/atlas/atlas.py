"""One atlas: a cropped image with its labels, at their own resolution."""

import hashlib
import io
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from .._shared.arrays import Array, bounding_box, millilitres
from ..imaging.grid import Grid, resample
from ..imaging.intensity import normalise
from ..imaging.target import Normaliser, Target

_MARGIN_MM = 38.0


@dataclass(frozen=True)
class Atlas:
    """The voxels stay compressed until they are used, so a large library opens quickly."""

    id: str
    is_template: bool
    has_zones: bool
    volume_ml: float
    #: A NumPy .npz file: ``image``, ``labels``, ``spacing_mm`` and ``direction``.
    packed: bytes = field(repr=False)
    #: The user's own words, to tell atlases apart.
    note: str = ""
    #: What `weight_deltas.pack_delta` returned; empty until the appearance model is fine-tuned on this scan.
    weight_delta: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, image: Array, labels: Array, grid: Grid, *, has_zones: bool, is_template: bool = False) -> "Atlas":
        """Crop a labelled scan around its gland, and pack it.

        Parameters
        ----------
        image
            (z, y, x), upright, on ``grid``.
        labels
            (z, y, x, 2): each voxel's share of gland and of transition zone, 0 to 1.
        grid
            Its voxel size and direction are kept.
        has_zones, is_template
            Whether the second channel means anything, and whether the image is an average of scans.
        """
        # The id depends on the order of brightnesses alone, so a rescaled copy of a scan is recognised.
        rises = np.diff(image.ravel()[::97].astype(np.float32)) > 0
        digest = hashlib.sha256(np.packbits(rises).tobytes()).hexdigest()[:8]
        box = bounding_box(labels[..., 0] > 0.5, _MARGIN_MM, grid.spacing_mm)
        image, labels = image[box] - image[box].min(), labels[box]
        if image.max() > 65535 or (image != np.round(image)).any():
            image = image * ((4095 if is_template else 65535) / image.max())
        arrays = {
            "image": np.round(image).astype(np.uint16),
            "labels": np.round(labels * np.float32(255)).astype(np.uint8),
            "spacing_mm": grid.spacing_mm,
            "direction": grid.direction,
        }
        packed = io.BytesIO()
        np.savez_compressed(packed, **arrays)  # type: ignore[arg-type]
        volume_ml = round(millilitres(labels[..., 0].sum(), grid.spacing_mm), 1)
        return cls(
            f"{'template' if is_template else 'scan'}-{digest}", is_template, has_zones, volume_ml, packed.getvalue()
        )

    def is_complete(self) -> bool:
        """Whether the packed file lists the arrays that `unpack` needs."""
        return {"image", "labels", "spacing_mm"} <= set(np.load(io.BytesIO(self.packed), allow_pickle=False).files)

    @cached_property
    def spacing_mm(self) -> Array:
        """The voxel size along (z, y, x), without unpacking the voxels."""
        return np.asarray(np.load(io.BytesIO(self.packed), allow_pickle=False)["spacing_mm"])

    def unpack(self) -> tuple[Array, Array, Grid]:
        """The image, the labels and their grid, whose origin is the gland's centre."""
        with np.load(io.BytesIO(self.packed), allow_pickle=False) as arrays:
            image, labels, spacing_mm = arrays["image"].astype(np.float32), arrays["labels"], arrays["spacing_mm"]
        gland = labels[..., 0]
        profiles = [gland.sum(axis=other) for other in ((1, 2), (0, 2), (0, 1))]
        centre = np.array([ndimage.center_of_mass(profile)[0] for profile in profiles])
        return image, labels / np.float32(255), Grid(image.shape, spacing_mm, -centre * spacing_mm)

    def working(self, normaliser: Normaliser = normalise) -> tuple[Target, Array]:
        """The normalised image and the labels on the working grid."""
        image, labels, own = self.unpack()
        target = Target.around(image, own, np.zeros(3), normaliser)
        return target, resample(labels, own, target.grid)
