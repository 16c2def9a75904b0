from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from ProstateSegmentationLib._shared.arrays import largest_component
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.export.outputs import Outputs
from ProstateSegmentationLib.export.report.wording import lesion_rows
from ProstateSegmentationLib.imaging.geometry import image_like, to_lps
from ProstateSegmentationLib.io.adc import Adc, read_adc
from ProstateSegmentationLib.measurement.lesions import measure_lesions
from ProstateSegmentationLib.result.approval import approve
from ProstateSegmentationLib.result.lesions import with_lesions
from Testing.dicom_series import write_series
from Testing.shapes import (
    CENTRE_MM,
    VOXEL_ORDERS,
    ellipsoid,
    image_of,
    region_of,
    result_of,
    scan_of,
    turn,
    usual_zones,
)

LEFT_BEHIND = ellipsoid((10, 6, 8), shift=(15, 7, 1.5))
RIGHT_IN_FRONT = ellipsoid((8, 8, 8), shift=(-9, -5, 10.5))


@pytest.fixture(scope="module")
def result():
    return result_of(usual_zones())


def in_place(image):
    return Adc(image, "", "", is_fitted=True, reader_shift_mm=(0, 0, 0))


def measured(result, mask, adc=None):
    (lesion,) = measure_lesions(replace(result, regions=(region_of("Lesion", mask),)), adc)
    return lesion


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(12, 24), st.integers(0, 179), st.tuples(*[st.integers(-25, 25)] * 3))
def test_a_slanted_ellipsoid_on_an_oblique_scan_has_its_known_size(longest, slant, degrees):
    size, grid = (longest, 0.7 * longest, 0.8 * longest), {"degrees": degrees}
    mask = ellipsoid(size, axes=turn(*degrees) @ turn(0, 0, slant), shift=(3.3, -2.1, 4.5), **grid)
    lesion = measured(result_of(ellipsoid(**grid)), mask)
    assert lesion.diameter_mm == pytest.approx(longest, abs=0.6)
    assert lesion.volume_ml == pytest.approx(np.pi / 6 * np.prod(size) / 1000, rel=0.1)
    assert (lesion.axial.slice, lesion.longer, lesion.category) == (13, None, None)


def test_a_lesion_that_is_longer_across_the_slices_has_that_size_too(result):
    lesion = measured(result, ellipsoid((8, 6, 24), shift=(0, 0, 0)))
    assert lesion.diameter_mm == pytest.approx(8, abs=0.6)
    assert lesion.longer.length_mm == pytest.approx(24, abs=1.5) and lesion.longer.plane != "axial"


def test_the_diameter_of_a_ragged_shape_is_the_longest_of_all_its_chords(result):
    random = np.random.default_rng(0)
    for _ in range(5):
        voxels = np.zeros(result.gland.GetSize()[::-1], np.uint8)
        voxels[12, 35:60, 30:60] = largest_component(random.random((25, 30)) < 0.6)
        longest_mm = pdist(to_lps(result.gland, np.argwhere(voxels))).max()
        # It is lengthened by half a pixel.
        assert measured(result, image_like(voxels, result.gland)).diameter_mm == pytest.approx(
            longest_mm + 0.375, abs=0.026
        )


def test_a_diameter_does_not_span_separate_pieces(result):
    lesion = measured(result, LEFT_BEHIND | ellipsoid((6, 6, 6), shift=(-15, 7, 1.5)))
    assert lesion.diameter_mm == pytest.approx(10, abs=0.6)
    assert "2 separate pieces" in dict(lesion_rows(lesion))["Volume"]


def test_place_and_size_are_the_same_in_every_voxel_order(result):
    images = [image[::3, ::3] for image in (result.scan.image, result.gland, result.zones, LEFT_BEHIND, RIGHT_IN_FRONT)]
    found = set()
    for order in VOXEL_ORDERS:
        scan, gland, zones, *masks = (sitk.DICOMOrient(image, order) for image in images)
        turned = replace(result, scan=replace(result.scan, image=scan), gland=gland, zones=zones)
        lesions = measure_lesions(replace(turned, regions=tuple(region_of("Lesion", mask) for mask in masks)))
        assert [(one.zone, one.sectors[0][0].name) for one in lesions] == [
            ("peripheral", "left mid PZpl"),
            ("transition", "right base TZa"),
        ]
        assert lesions[0].axial.slice == (12 if "S" in order else 11)
        found.add(tuple((round(one.diameter_mm, 6), one.sectors) for one in lesions))
    assert len(found) == 1


def test_a_lesion_outside_the_gland_is_measured_and_said_to_be_outside(result):
    outside, astride = (measured(result, ellipsoid((8, 8, 8), shift=(x, 0, 1.5))) for x in (31, 25))
    assert (outside.zone, outside.sectors, outside.outside_share) == ("outside", (), 1)
    assert outside.diameter_mm == pytest.approx(8, abs=0.6)
    assert dict(lesion_rows(outside))["Zone"] == "outside the gland"
    assert astride.zone == "peripheral" and astride.outside_share == pytest.approx(0.55, abs=0.1)
    shares = [share for _, share in astride.sectors]
    assert shares == sorted(shares, reverse=True) and sum(shares) + astride.outside_share == pytest.approx(1)
    assert "% lies outside the gland" in dict(lesion_rows(astride))["Zone"]
    touching = measured(result, ellipsoid((8, 8, 8), shift=(27, 0, 1.5)))
    assert dict(lesion_rows(touching))["Zone"].startswith(f"{touching.outside_share:.0%} lies outside the gland")


def test_without_zones_a_lesion_has_a_side_and_a_level_but_no_zone(result):
    lesion = measured(replace(result, zones=None), LEFT_BEHIND)
    assert (lesion.zone, lesion.sectors[0][0].side, lesion.sectors[0][0].level) == (None, "left", "mid")


def test_the_adc_is_taken_at_the_lesions_place_on_another_grid(result):
    grid = image_of(np.zeros((20, 40, 40), np.float32), (2, 2, 4), (0, 9, 0))
    left_mm = to_lps(grid, np.moveaxis(np.indices((20, 40, 40)), 0, -1))[..., 0] - CENTRE_MM[0]
    lesion_mm = to_lps(LEFT_BEHIND, np.argwhere(sitk.GetArrayFromImage(LEFT_BEHIND)))[:, 0].mean() - CENTRE_MM[0]

    def with_map(values):
        return measured(result, LEFT_BEHIND, in_place(image_like(values.astype(np.float32), grid)))

    assert with_map(1200 + 20 * left_mm).adc_mean == pytest.approx(1200 + 20 * lesion_mm, abs=5)
    partly = with_map(900 * (left_mm < lesion_mm + 2))
    assert partly.adc_mean == pytest.approx(900) and 0.5 < partly.adc_share < 0.95
    assert with_map(900 * (left_mm < lesion_mm - 2)).adc_mean is None


def test_the_adc_does_not_depend_on_rounding_where_the_scans_voxels_lie_on_the_maps_borders(result):
    adc = sitk.Cast(result.scan.image[::2, ::2], sitk.sitkFloat32)
    means = []
    for noise_mm in (-1e-5, 1e-5):
        adc.SetOrigin(np.add(result.scan.image.GetOrigin(), noise_mm))
        means.append(measured(result, LEFT_BEHIND, in_place(adc)).adc_mean)
    assert means[0] == pytest.approx(means[1], abs=0.01)


def test_the_image_number_is_the_one_in_the_dicom_file(tmp_path):
    write_series(scan_of(usual_zones()), tmp_path, SeriesNumber=7, InstanceNumber=lambda index: 24 - index)
    result = result_of(usual_zones(), tmp_path)
    (lesion,) = measure_lesions(with_lesions(result, LEFT_BEHIND))
    assert (lesion.axial.slice, lesion.dicom_image, lesion.size_image) == (12, (7, 12), (7, 12))


def test_lesions_come_from_values_or_named_masks_and_withdraw_an_approval(result):
    marked = with_lesions(approve(result), 7 * LEFT_BEHIND + 2 * RIGHT_IN_FRONT, [None, 4])
    assert marked.review == "automatic" and marked.volume_ml == result.volume_ml
    assert [(one.name, one.category, one.zone) for one in measure_lesions(marked)] == [
        ("Lesion 1", None, "transition"),
        ("Lesion 2", 4, "peripheral"),
    ]
    again = with_lesions(marked, {"Index": LEFT_BEHIND, "Lesion 1": ellipsoid((5, 5, 5))}, {"Index": 5})
    assert [(one.name, one.category) for one in measure_lesions(again)] == [
        ("Lesion 1", None),
        ("Index", 5),
        ("Lesion 2", None),
    ]


@pytest.mark.parametrize(
    ("categories", "cause"), [([6], "1 to 5"), ([True], "1 to 5"), ([3, 4], "one for each"), ({"Other": 3}, "Other")]
)
def test_wrong_categories_are_refused(result, categories, cause):
    with pytest.raises(InputError, match=cause):
        with_lesions(result, LEFT_BEHIND, categories)


def test_a_region_on_another_grid_is_refused(result):
    with pytest.raises(InputError, match="'Lesion' and the scan lie on different grids"):
        measured(result, ellipsoid((8, 8, 8), degrees=(0, 0, 0)))


def test_a_lesion_that_is_given_again_keeps_its_category_unless_it_gets_another(result):
    marked = with_lesions(result, LEFT_BEHIND + 2 * RIGHT_IN_FRONT, [4, 3])
    again = with_lesions(marked, LEFT_BEHIND + 2 * RIGHT_IN_FRONT, [None, 5])
    assert [(region.structure.name, region.category) for region in again.regions] == [("Lesion 1", 4), ("Lesion 2", 5)]


@pytest.mark.parametrize(
    ("source", "categories", "cause"),
    [
        (2 - LEFT_BEHIND, None, "fills most of the scan"),
        (usual_zones() != 0, None, "whole gland"),
        (LEFT_BEHIND, 4, "a list"),
    ],
)
def test_a_background_or_a_mistaken_argument_is_refused(result, source, categories, cause):
    with pytest.raises(InputError, match=cause):
        with_lesions(result, source, categories)


def test_voxels_where_the_fit_failed_do_not_count_towards_the_mean_adc(result):
    inside = sitk.GetArrayFromImage(LEFT_BEHIND) != 0
    values = np.where(inside, 700.0, 1800.0)
    values[tuple(np.argwhere(inside)[::3].T)] = np.nan
    lesion = measured(result, LEFT_BEHIND, in_place(read_adc(image_like(values, LEFT_BEHIND)).image))
    assert (lesion.adc_mean, lesion.adc_share) == pytest.approx((700, 2 / 3), rel=0.02)


def test_a_lesion_in_a_gland_that_is_cut_off_has_no_level(result, tmp_path):
    part = result_of(usual_zones()[:, :, :14])
    part = replace(part, corrected=True, regions=(region_of("Lesion", LEFT_BEHIND[:, :, :14]),))
    (lesion,) = Outputs(reports=tmp_path / "report.txt").write(part).lesions
    assert lesion.places[0][0] == "left PZpl" and lesion.sectors == ()
    assert {place["level"] for place in lesion.as_dict()["sectors"]} == {None}
    assert sum(place.share for place in lesion.all_places) + lesion.outside_share == pytest.approx(1)
    text = (tmp_path / "report.txt").read_text(encoding="utf-8")
    assert "left PZpl" in text and "base PZ" not in text and "mid PZ" not in text


@pytest.mark.parametrize(
    ("size", "has_volume"), [((11, 9, 2), False), ((5, 4, 2), True), ((11, 9, 7), True), ((0.7, 12, 12), False)]
)
def test_a_lone_slice_that_is_over_two_slices_wide_gives_no_volume(result, size, has_volume):
    lesion = measured(result, ellipsoid(size, shift=(0.375, 0, 1.5)))
    assert (lesion.as_dict()["volume_ml"] is not None) == has_volume


def test_a_size_in_another_plane_is_given_however_little_larger_it_is(result):
    voxels = np.zeros(result.gland.GetSize()[::-1], np.uint8)
    voxels[12, 45, 40:59] = voxels[10:15, 45, 47:52] = 1
    voxels[10, 45, 44:47] = voxels[14, 45, 52:55] = 1
    voxels[10, 45, 43] = 1
    lesion = measured(result, image_like(voxels, result.gland))
    assert lesion.diameter_mm < 15 < lesion.longer.length_mm < lesion.diameter_mm + 1.5


def test_the_mean_adc_does_not_jump_as_the_map_moves_across_half_a_slice(result):
    adc = sitk.Cast(1500 - 800 * sitk.Cast(LEFT_BEHIND, sitk.sitkInt16), sitk.sitkFloat32)
    across = np.reshape(adc.GetDirection(), (3, 3))[:, 2]
    means = [
        measured(result, LEFT_BEHIND, replace(in_place(adc), reader_shift_mm=tuple(across * mm))).adc_mean
        for mm in (0, 0.7, 1.45, 1.55, 3)
    ]
    assert means[:2] == pytest.approx([700, 700]) and 0 < means[3] - means[2] < (means[4] - means[0]) / 10
