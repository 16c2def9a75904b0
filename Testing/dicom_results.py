"""Results of known shapes on synthetic DICOM series, for testing the DICOM outputs without segmenting."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.io.adc import Adc
from ProstateSegmentationLib.result.region import Region
from ProstateSegmentationLib.structures import structure_named
from Testing.dicom_series import write_series
from Testing.shapes import CENTRE_MM, ellipsoid, lopsided_zones, result_of, scan_of

ZONES = lopsided_zones()[::2, ::2, 2:19]
CODES = {"Prostate": "41216001", "Peripheral zone": "279706003", "Transition zone": "399384005"}
CODES |= {"Lesion 1": "52988006", "Lesion 2": "52988006", "PTV 5 mm": "85756007", "Rectum": "34402009"}


def with_regions(result):
    """Two lesions that overlap, a margin around the gland, and an organ outside it."""
    gland, centre = result.gland, sitk.LabelShapeStatisticsImageFilter()
    centre.Execute(gland)

    def blob(diameter, shift):
        shape = ellipsoid((diameter,) * 3, shift=shift)
        shape.SetOrigin(np.add(shape.GetOrigin(), centre.GetCentroid(1)) - CENTRE_MM)
        return sitk.Resample(shape, gland, interpolator=sitk.sitkNearestNeighbor)

    masks = [blob(14, (8, 4, 0)), blob(12, (13, 4, 3)), sitk.BinaryDilate(gland, (2, 2, 0)), blob(9, (-4, 27, 0))]
    regions = [Region(structure_named(name), mask) for name, mask in zip(list(CODES)[3:], masks, strict=True)]
    return replace(result, regions=(replace(regions[0], category=4), *regions[1:]))


def flat_adc(result, value, lesion_value=None):
    """A map that the reader has left in its place: one value, and perhaps another in the first region."""
    image = sitk.Cast(result.gland, sitk.sitkFloat32) * 0 + value
    if lesion_value is not None:
        image += (lesion_value - value) * sitk.Cast(result.regions[0].mask, sitk.sitkFloat32)
    return Adc(image, "", "", is_fitted=True, reader_shift_mm=(0, 0, 0))


def series_result(folder, order="LPS", **tags):
    write_series(sitk.DICOMOrient(scan_of(ZONES), order), folder / "series", **tags)
    return result_of(ZONES, folder / "series")
