"""What is measured of an automatic outline, and the doubts that follow, from end to end."""

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.imaging.geometry import volume_ml
from ProstateSegmentationLib.io.reading import read_scan
from Testing.benchmarks.collection import cases, resampled
from Testing.degradations import part_of
from Testing.images import voxels
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow


def codes(result):
    return {flag.code for flag in result.flags}


def assert_spread(result):
    apex, base = np.flatnonzero(voxels(result.gland).any(axis=(1, 2)))[[0, -1]]
    slices = np.sort(result.quality.review_slices)
    heights = (slices - apex) / (base - apex)
    assert abs(slices[0] - apex) <= 1 and abs(slices[-1] - base) <= 1 and (abs(heights - 0.5) < 0.25).any()
    assert len(slices) == 4 and np.diff(slices).min() > 1


def test_the_phantom_has_its_true_volume_in_range_and_slices_at_every_level(phantom, phantom_result):
    low, high = phantom_result.volume_range_ml
    assert low < volume_ml(phantom.gland) < high
    assert_spread(phantom_result)


def test_the_slices_are_counted_as_the_scan_stores_them(phantom, phantom_result):
    downwards = psl.segment(sitk.DICOMOrient(phantom.image, "LPI")).quality.review_slices
    assert [phantom.image.GetDepth() - 1 - index for index in downwards] == list(phantom_result.quality.review_slices)


@pytest.mark.parametrize(("low", "high"), [(0.25, 0.25), (0.15, 0), (0, 0.12)])
def test_part_of_a_gland_is_doubtful_and_has_no_density(phantom, low, high):
    result = psl.segment(part_of(phantom.image, phantom.gland, 2, low, high)[0])
    assert result.is_cut_off and result.quality.doubtful and result.volume_range_ml is None
    assert psl.measure(result, psa=6).psa_density is None


@pytest.mark.parametrize(
    ("shape", "spacing_mm", "expected"),
    [
        ((20, 140, 140), (3.5, 0.9, 0.9), set()),
        ((70, 126, 126), (1.0, 1.0, 1.0), set()),
        ((110, 30, 140), (0.9, 3.5, 0.9), {"not_axial"}),
        ((110, 140, 30), (0.9, 0.9, 3.5), {"not_axial"}),
    ],
    ids=["axial", "isotropic", "coronal", "sagittal"],
)
def test_resampling_to_1_mm_does_not_hide_the_plane(shape, spacing_mm, expected):
    result = psl.segment(resampled(make_phantom(shape=shape, spacing_mm=spacing_mm).image, (1, 1, 1)))
    assert codes(result) & {"not_axial", "voxel_size", "cut_off"} == expected


@needs_real_scans
@pytest.mark.parametrize("series", ["4", "5"])
def test_a_real_sagittal_or_coronal_series_is_flagged_at_1_mm(series):
    image = resampled(read_scan(DATA / "dicom" / "study", series=series).image, (1, 1, 1))
    assert codes(psl.segment(image)) & {"not_axial", "voxel_size"} == {"not_axial"}


@needs_real_scans
def test_a_real_axial_scan_stays_sound_at_1_mm():
    assert psl.segment(resampled(read_scan(DATA / "dicom" / "study").image, (1, 1, 1))).flags == ()


@needs_real_scans
def test_the_scans_of_other_hospitals_have_trusted_volumes_and_useful_slices():
    held, shown, half_widths = [], [], []
    for case in cases("other-sites"):
        result, label = psl.segment(case.image), sitk.ReadImage(case.label)
        assert not codes(result) & {"cut_off", "voxel_size", "not_axial"}, case.name
        assert_spread(result)
        low, high = result.volume_range_ml
        held.append(low <= volume_ml(label) <= high)
        half_widths.append((high - low) / 2 / result.volume_ml)
        worst = np.count_nonzero(voxels(result.gland) != voxels(label), axis=(1, 2)).argmax()
        shown.append(np.abs(np.subtract(result.quality.review_slices, worst)).min() <= 1)
    # The range falls short of its 90% on these scans, as docs/methods/quality.md says; it must get no worse.
    assert np.mean(held) >= 0.8 and np.median(half_widths) <= 0.15 and np.mean(shown) >= 0.85
