"""The library's scan for a volume of the scene."""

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
    own, loaded = (Volume.of(sitk.DICOMOrient(image, "LPS")) for image in (series.image, source.volume.image()))
    if not np.allclose(own.grid, loaded.grid, rtol=0, atol=0.01):
        raise InputError("The volume was moved, cropped or resampled since it came from DICOM; load the series again.")
    return series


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
