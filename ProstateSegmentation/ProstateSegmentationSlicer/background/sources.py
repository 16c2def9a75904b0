"""The library's scan for a volume of the scene."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import Scan, read_scan

from .exchange import Source, Volume


def dicom_scan(source: Source) -> Scan:
    """The series that a volume came from, or a refusal if the two no longer lie in the same place."""
    files = source.dicom_files
    series = read_scan(files if len(files) > 1 else files[0])
    if not lie_together(series.image, source.volume.image()):
        raise InputError("The volume was moved, cropped or resampled since it came from DICOM; load the series again.")
    if series.dicom and len(source.study_files) > len(files):
        # A fault in another series takes nothing from this one.
        with suppress(InputError):
            in_study = read_scan(source.study_files, series=series.dicom.series.uid)
            if in_study.dicom and in_study.dicom_files == series.dicom_files:
                return replace(series, dicom=in_study.dicom)
    return series


def lie_together(image: sitk.Image, other: sitk.Image) -> bool:
    """Whether two images have the same grid, in any voxel order."""
    first, second = (Volume.of(sitk.DICOMOrient(one, "LPS")).grid for one in (image, other))
    return bool(np.allclose(first, second, rtol=0, atol=0.01))


def scan_of(source: Source) -> Scan:
    """The volume as it is in Slicer, with any doubts that its DICOM header raises."""
    scan = read_scan(source.volume.image())
    if not source.dicom_files:
        return scan
    try:
        series = dicom_scan(source)
    except InputError as doubt:
        return replace(scan, notes=(*scan.notes, f"The volume could not be matched with its DICOM files. {doubt}"))
    return replace(scan, flags=tuple(dict.fromkeys(scan.flags + series.flags)), dicom=series.dicom)
