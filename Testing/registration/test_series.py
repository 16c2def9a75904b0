import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import Geometry, image_like
from ProstateSegmentationLib.registration.series import correlations, find_shift, in_words, moved, shares_voxels
from Testing.real_scans import DATA, needs_real_scans


@pytest.fixture(scope="module")
def sagittal(phantom):
    """Slabs of several columns, with another gain and with their axes in a sagittal series's order."""
    return sitk.DICOMOrient(sitk.BinShrink(sitk.Cast(phantom.image, sitk.sitkFloat32), (5, 1, 1)) * 3, "PIR")


def test_correlations_agree_with_the_literal_formula():
    random = np.random.default_rng(0)
    small, large = random.normal(size=(3, 4, 5)), random.normal(size=(5, 7, 6))
    weight, share = random.uniform(0.5, 1, small.shape), random.uniform(0.5, 1, large.shape)
    scores = correlations(small * weight, weight, large * share, share)
    for place in np.ndindex(3, 4, 2):
        part = tuple(map(slice, place, np.add(place, small.shape)))
        both = weight * share[part]
        energy = (both * small**2).sum() * (both * large[part] ** 2).sum()
        assert scores[place] == pytest.approx((both * small * large[part]).sum() / np.sqrt(energy), abs=1e-4)


@pytest.mark.parametrize("shift_mm", [(0, 0, 0), (1, -1, 0.5), (0, 4, 0), (-7, 2, 11), (19, 0, 0)])
def test_a_known_shift_is_undone(phantom, sagittal, shift_mm):
    found = find_shift(phantom.image, moved(sagittal, shift_mm), phantom.gland)
    np.testing.assert_allclose(found, np.negative(shift_mm), atol=0.4)


@pytest.mark.parametrize("shift_mm", [(0, 60, 0), (0, 0, 400)])
def test_a_series_of_another_place_has_no_fit(phantom, sagittal, shift_mm):
    assert find_shift(phantom.image, moved(sagittal, shift_mm), phantom.gland) is None


def test_a_flat_image_or_noise_has_no_fit(phantom):
    noise = np.random.default_rng(0).normal(1000, 50, phantom.image.GetSize()[::-1])
    for voxels in (noise, np.full_like(noise, 1234.5)):
        assert find_shift(phantom.image, image_like(voxels, phantom.image), phantom.gland) is None


def test_stray_voxels_of_the_outline_do_not_change_the_fit(phantom, sagittal):
    specked, other = sitk.Image(phantom.gland), moved(sagittal, (0, 4, -3))
    specked[5, 5, 1] = specked[150, 140, 18] = 1
    found = [find_shift(phantom.image, other, gland) for gland in (specked, phantom.gland)]
    np.testing.assert_allclose(*found, atol=0.25)


def test_a_grid_shares_its_voxels_with_its_crops_in_any_order_and_with_no_other(phantom):
    image = phantom.gland
    others = sitk.DICOMOrient(image[3:40, 7:, 2:9], "PIR"), moved(image, (0.4, 0, 0)), image[::2, ::2]
    assert [shares_voxels(Geometry.of(other), Geometry.of(image)) for other in others] == [True, False, False]


def test_a_shift_is_worded_in_the_patients_directions():
    assert in_words((3, -4, 0.2)) == "5.0 mm (4.0 forward, 3.0 to the left)"
    assert in_words((0.1, 0, 0)) == "0.1 mm"


@needs_real_scans
@pytest.mark.slow
def test_the_shifts_between_real_series_add_up():
    study = DATA / "dicom" / "study"
    first, repeat = (psl.with_adc(psl.segment(study, series=number)) for number in ("6", "10"))
    between = np.array(find_shift(repeat.scan.image, first.scan.image, repeat.gland))
    assert 2 < np.linalg.norm(between) < 3.5
    np.testing.assert_allclose(between + first.adc.shift_mm, repeat.adc.shift_mm, atol=0.7)
    companions = [psl.aligned_companions(result.scan, result.gland) for result in (first, repeat)]
    for plane in ("sagittal", "coronal"):
        np.testing.assert_allclose(between + companions[0][plane].shift_mm, companions[1][plane].shift_mm, atol=0.7)
    high_b = psl.aligned_high_b(repeat.scan, repeat.gland, repeat.adc)
    assert (high_b.scan.dicom.series.number, high_b.shift_mm) == (9, repeat.adc.shift_mm)
