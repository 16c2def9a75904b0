"""A scan as Slicer holds it, and the library's scan for it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.imaging.geometry import Geometry, same_grid


@dataclass(frozen=True, eq=False)
class Volume:
    """The (z, y, x) voxels of a volume node, placed in LPS as SimpleITK places them. Unlike an image, it is no copy."""

    voxels: Array
    origin: tuple[float, ...]
    spacing: tuple[float, ...]
    direction: tuple[float, ...]

    @classmethod
    def of(cls, image: sitk.Image) -> "Volume":
        return cls(sitk.GetArrayFromImage(image), image.GetOrigin(), image.GetSpacing(), image.GetDirection())

    def image(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.voxels)
        image.SetOrigin(self.origin)
        image.SetSpacing(self.spacing)
        image.SetDirection(self.direction)
        return image

    @cached_property
    def scan(self) -> psl.Scan:
        return psl.read_scan(self.image())

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.voxels.shape[::-1], self.origin, self.spacing, self.direction)

    @property
    def steps_mm(self) -> Array:
        """The LPS step of each index (i, j, k), as columns."""
        return np.asarray(np.reshape(self.direction, (3, 3)) * self.spacing)


#: In the child process, the "volume" that Slicer last handed over.
held: dict[str, Volume] = {}


@dataclass(frozen=True)
class Source:
    """A scan, and the DICOM files that Slicer loaded it from, if any."""

    #: None for the one that the child process holds.
    volume: Volume | None
    dicom_files: tuple[str, ...] = ()
    #: Those and the files of the study's other series, if they are needed.
    study_files: tuple[str, ...] = ()

    @property
    def _scan(self) -> psl.Scan:
        return (self.volume or held["volume"]).scan

    def scan(self) -> psl.Scan:
        """The volume as it is in Slicer, with its DICOM series and any doubts that the header raises."""
        scan = self._scan
        if not self.dicom_files:
            return scan
        try:
            series = self.series()
        except psl.InputError as doubt:
            note = f"The volume could not be matched with its DICOM files. {doubt}"
            return replace(scan, notes=(*scan.notes, note))
        return replace(scan, flags=tuple(dict.fromkeys(scan.flags + series.flags)), dicom=series.dicom)

    def series(self) -> psl.Scan:
        """The series that the volume came from, or a refusal if the two no longer lie in the same place."""
        files = self.dicom_files
        series = psl.read_scan(files if len(files) > 1 else files[0])
        if not lie_together(series.image, self._scan.image):
            raise psl.InputError(
                "The volume was moved, cropped or resampled since it came from DICOM; load the series again."
            )
        if series.dicom and len(self.study_files) > len(files):
            # A fault in another series takes nothing from this one.
            with suppress(psl.InputError):
                in_study = psl.read_scan(self.study_files, series=series.dicom.series.uid)
                if in_study.dicom and in_study.dicom_files == series.dicom_files:
                    return replace(series, dicom=in_study.dicom)
        return series


def lie_together(image: sitk.Image, other: sitk.Image) -> bool:
    """Whether two images have the same grid in any voxel order, but for what two DICOM readers may differ by."""
    if same_grid(image, other):
        return True
    first, second = (np.concatenate(Geometry.of(sitk.DICOMOrient(one, "LPS"))) for one in (image, other))
    return bool(np.allclose(first, second, rtol=0, atol=0.01))
