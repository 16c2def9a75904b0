import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.export.findings import Findings
from ProstateSegmentationLib.io.adc import Adc
from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.registration.series import moved_between, shift_between
from Testing.real_scans import DATA, needs_real_scans
from Testing.shapes import result_of


def displaced(image, shift_mm):
    copy = sitk.Image(image)
    copy.SetOrigin(np.add(image.GetOrigin(), shift_mm).tolist())
    return copy


@pytest.fixture(scope="module")
def sagittal(phantom):
    """Slabs of several columns, with another gain and with their axes in a sagittal series's order."""
    return sitk.DICOMOrient(sitk.BinShrink(sitk.Cast(phantom.image, sitk.sitkFloat32), (5, 1, 1)) * 3, "PIR")


@pytest.mark.parametrize("shift_mm", [(0, 0, 0), (1, -1, 0.5), (0, 4, 0), (-7, 2, 11)])
def test_a_known_shift_is_found_and_reported_from_one_slice_on(phantom, sagittal, shift_mm):
    images = phantom.image, displaced(sagittal, shift_mm), phantom.gland
    np.testing.assert_allclose(shift_between(*images), shift_mm, atol=0.6)
    assert bool(moved_between(*images)) == (np.linalg.norm(shift_mm) > 3)


@pytest.mark.parametrize("shift_mm", [(0, 60, 0), (0, 0, 400)])
def test_a_series_of_another_place_does_not_line_up(phantom, sagittal, shift_mm):
    assert "does not line up" in moved_between(phantom.image, displaced(sagittal, shift_mm), phantom.gland).message


@pytest.mark.parametrize(("shift_mm", "warnings"), [((0, 2, 0), []), ((-7, 2, 0), ["adc_displaced"])])
def test_an_adc_map_that_lies_off_the_t2_is_reported_if_a_lesion_is_measured_on_it(phantom, shift_mm, warnings):
    coarse = sitk.BinShrink(sitk.Cast(phantom.image, sitk.sitkFloat32), (3, 3, 1))
    adc, result = (
        Adc(displaced(sitk.Sqrt(sitk.Abs(coarse)) * 50, shift_mm), "", ""),
        result_of(phantom.zones, phantom.image),
    )
    assert not Findings(result, adc=adc).warnings
    marked = psl.with_lesions(result, sitk.BinaryErode(result.zones == 2, (12, 12, 2)))
    assert [flag.code for flag in Findings(marked, adc=adc).warnings] == warnings


@needs_real_scans
@pytest.mark.slow
def test_a_shift_added_to_a_real_series_is_recovered():
    result = psl.segment(DATA / "dicom" / "study")
    for number in ("4", "5"):
        other = read_scan(DATA / "dicom" / "study", series=number).image
        own, moved = (
            shift_between(result.scan.image, one, result.gland) for one in (other, displaced(other, (0, 3, -5)))
        )
        np.testing.assert_allclose(moved - own, (0, 3, -5), atol=0.7)
