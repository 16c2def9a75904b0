"""What each stage made of a scan, as images."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Box, bounding_box
from .._shared.files import PathLike
from ..errors import InputError
from ..imaging.geometry import same_grid
from ..imaging.grid import coverage, resample
from ..io.labels.outline import read_outline
from ..io.writing import write_image
from ..result.case import Result
from ..stages.likelihood import Estimate
from ..stages.register import registers_alike
from .cropped import cropped_image
from .job import Job

_MAP_NAMES = ("network", "vote", "propagation", "refinement")
_OUTLINE = "-outline"
_SUFFIX = ".nii.gz"


class StageMaps(Mapping[str, sitk.Image]):
    """The images of `Result.stages`, by name. Each is made when it is asked for, on the scan's grid, from 0 to 1.

    Attributes
    ----------
    maps
        The names of the stages that ran, in their order. Each image is that stage's own likelihood of the gland.
    atlases
        The name of each registered atlas's image. Its gland has the same name, followed by "-outline".
    """

    def __init__(self, job: Job, estimate: Estimate) -> None:
        #: With the same scan and library, `fuse_again` starts from this.
        self.registration = estimate.registration
        self._scan, self._upright, self._fingerprint = job.scan, job.upright, job.provenance["fingerprint"]
        warped = self.registration.warped
        self._grid = warped.target.grid
        self.maps = tuple(name for name in _MAP_NAMES if name in estimate.maps)
        self.atlases = tuple(
            f"atlas-{atlas.id}-mirrored" if mirrored else f"atlas-{atlas.id}"
            for atlas, mirrored in zip(warped.atlases, warped.mirrored, strict=True)
        )
        self._values = {name: estimate.maps[name] for name in self.maps}
        for name, image, gland in zip(self.atlases, warped.images, warped.glands, strict=True):
            self._values |= {name: image, name + _OUTLINE: gland}
        self._parameters = job.parameters

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> sitk.Image:
        whole = self._upright.grid
        own = whole.crop(self._own_box())
        return self._upright.to_image(resample(self._values[name], self._grid, own).clip(0, 1), own)

    def _own_box(self) -> Box:
        return bounding_box(coverage(self._grid, self._upright.grid), 0, self._upright.grid.spacing_mm)

    def cropped(self, name: str) -> sitk.Image:
        """The same map as a small image around the gland, on the grid that it was worked out on."""
        values, origin_lps = self._values[name].clip(0, 1).astype(np.float32), self._upright.to_lps(self._grid.start_mm)
        return cropped_image(values, self._grid.spacing_mm, origin_lps, self._upright.grid.direction)

    def dice(self, reference: Result | PathLike | sitk.Image) -> dict[str, float]:
        """The Dice of each of `maps`, cut at 0.5, with the gland of a result or of a label in any format."""
        gland = reference.gland if isinstance(reference, Result) else reference
        truth = self._upright.from_image(read_outline(gland, self._scan)[0]) > 0
        box = self._own_box()
        own, size = self._upright.grid.crop(box), np.count_nonzero(truth)
        masks = {name: resample(self._values[name], self._grid, own) > 0.5 for name in self.maps}
        return {name: float(2 * (mask & truth[box]).sum() / max(mask.sum() + size, 1)) for name, mask in masks.items()}

    def write(self, folder: PathLike) -> None:
        """Write each image as NAME.nii.gz, in a folder that is created if need be.

        Those of an earlier run are removed, so that the folder never mixes two.
        """
        folder = Path(folder)
        try:
            folder.mkdir(exist_ok=True)
            earlier = [*folder.glob(f"atlas-scan-*{_SUFFIX}"), *folder.glob(f"atlas-template-*{_SUFFIX}")]
            for path in (*earlier, *(folder / (name + _SUFFIX) for name in _MAP_NAMES)):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write the stages into {folder} ({error.strerror}); choose another.") from error
        for name, image in self.items():
            write_image(image, folder / Path(name + _SUFFIX).name)

    def can_start(self, job: Job) -> bool:
        """Whether a job would register the same atlases to the same scan, so that it need only fuse them."""
        same_scan = job.scan is self._scan or (
            job.scan.digest == self._scan.digest and same_grid(job.scan.image, self._scan.image)
        )
        same_library = job.provenance["fingerprint"] == self._fingerprint
        return same_scan and same_library and registers_alike(job.parameters, self._parameters)
