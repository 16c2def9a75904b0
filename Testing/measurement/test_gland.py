import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.errors import Flag, InputError
from ProstateSegmentationLib.measurement.gland import measure
from ProstateSegmentationLib.quality.quality import Quality
from ProstateSegmentationLib.result.psa import check_psa
from Testing.shapes import (
    CENTRE_MM,
    VOXEL_ORDERS,
    ellipsoid,
    image_of,
    lopsided_zones,
    region_of,
    result_of,
    turn,
    usual_zones,
)


def diameters(sizes):
    return sizes.width_mm, sizes.height_mm, sizes.length_mm


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.tuples(*[st.integers(25, 65)] * 3), st.tuples(*[st.integers(-25, 25)] * 3))
def test_an_ellipsoid_on_an_oblique_scan_has_its_known_size(size, degrees):
    sizes = measure(ellipsoid(size, degrees=degrees))
    assert diameters(sizes)[:2] == pytest.approx(size[:2], abs=1)
    assert sizes.length_mm == pytest.approx(size[2], abs=3.1)  # One slice.
    assert sizes.volume_ml == pytest.approx(np.pi / 6 * np.prod(size) / 1000, rel=0.02)
    assert sizes.ellipsoid_ml == pytest.approx(0.52 * np.prod(diameters(sizes)) / 1000)


@pytest.mark.parametrize("tilt", [-50, -46, -25, 0, 25, 40, 45, 46, 50])
def test_height_and_length_follow_a_gland_that_leans_against_the_slices(tilt):
    gland = ellipsoid((48, 30, 56), axes=turn(tilt, 0, 0), spacing=(1, 1, 1), degrees=(0, 0, 0))
    assert diameters(measure(gland)) == pytest.approx((48, 30, 56), abs=1.2)


@pytest.mark.parametrize("tilt", [-10, 0, 10])
def test_a_gland_that_is_higher_than_long_keeps_its_height(tilt):
    gland = ellipsoid((48, 55, 32), axes=turn(tilt, 0, 0), spacing=(1, 1, 1), degrees=(0, 0, 0))
    assert diameters(measure(gland)) == pytest.approx((48, 55, 32), abs=1.2)


@pytest.mark.parametrize("shape", [(10, 40, 50), (1, 1, 1), (7, 30, 9)])
def test_a_box_is_measured_to_its_outer_faces_through_its_middle(shape):
    sizes = measure(image_of(np.ones(shape, bool)))
    assert diameters(sizes) == pytest.approx(np.multiply(shape[::-1], (0.8, 0.7, 3)), abs=0.11)
    for axis, (start, end) in zip(turn(17, -6, 4).T, sizes.lines.values(), strict=True):
        assert np.subtract(end, start) / np.linalg.norm(np.subtract(end, start)) == pytest.approx(axis, abs=1e-4)
        assert np.linalg.norm(np.add(start, end) / 2 - CENTRE_MM) < 1.6


def test_every_voxel_order_gives_the_same_lines():
    gland = lopsided_zones()[::2, ::2] != 0
    expected = np.array(list(measure(gland).lines.values()))
    for order in VOXEL_ORDERS:
        lines = measure(sitk.DICOMOrient(gland, order)).lines
        np.testing.assert_allclose(list(lines.values()), expected, atol=1e-6)


def test_a_stray_island_adds_volume_but_stretches_no_diameter():
    plain, stray = measure(ellipsoid()), measure(ellipsoid() | ellipsoid((5, 5, 5), shift=(32, 0, 0)))
    assert stray.volume_ml > plain.volume_ml
    assert diameters(stray) == pytest.approx(diameters(plain))


def test_zone_volumes_follow_an_edit_of_the_gland_alone():
    inner = ellipsoid((20, 16, 18))
    zones, edited = ellipsoid() + inner, ellipsoid((60, 24, 42))
    sizes = measure(edited, zones)
    assert sizes.transition_ml == pytest.approx(measure(inner).volume_ml)
    assert sizes.peripheral_ml == pytest.approx(sizes.volume_ml - sizes.transition_ml)


def test_psa_density_is_psa_over_the_outlined_volume():
    cube = image_of(np.ones((10, 20, 20), bool), (2, 2, 2.5))
    facts = json.loads(json.dumps(measure(cube, psa="6,4").as_dict()))
    assert (facts["volume_ml"], facts["psa_density"], facts["transition_ml"]) == (40, pytest.approx(0.16), None)
    assert measure(cube).psa_density is None
    assert measure(cube, psa=0).psa_density == 0


@pytest.mark.parametrize("psa", [-1, float("nan"), "inf", "high", "", "<0.1", "1,200.5", "1,234", True, 1e6, [4]])
def test_a_psa_that_is_no_plausible_number_is_refused(psa):
    with pytest.raises(InputError, match="ng/mL"):
        check_psa(psa)


def test_an_empty_gland_and_zones_of_another_grid_are_refused():
    with pytest.raises(InputError, match="empty"):
        measure(ellipsoid() * 0)
    with pytest.raises(InputError, match="different grids"):
        measure(ellipsoid(), ellipsoid(degrees=(0, 0, 0)))


def test_files_and_a_result_are_measured_as_their_masks_are(tmp_path):
    zones = lopsided_zones()
    sitk.WriteImage(zones, tmp_path / "zones.nrrd")
    expected = measure(zones != 0, zones, 4)
    for sizes in (
        psl.measure(tmp_path / "zones.nrrd", str(tmp_path / "zones.nrrd"), 4),
        psl.measure(result_of(zones), psa=4),
    ):
        assert (sizes.transition_ml, sizes.psa_density) == pytest.approx((expected.transition_ml, expected.psa_density))
        assert diameters(sizes) == pytest.approx(diameters(expected))
    with pytest.raises(InputError, match="missing"):
        psl.measure(tmp_path / "missing.nii")


@pytest.mark.parametrize("code", ["cut_off", "voxel_size"])
def test_a_volume_that_cannot_be_trusted_gives_no_density(code):
    sizes = measure(result_of(ellipsoid(), quality=Quality(0.9, True, (Flag(code, "Wrong."),))), psa=4)
    assert (sizes.psa, sizes.psa_density, sizes.psa_density_range) == (4, None, None)


@pytest.mark.parametrize("lines", [{"depth": ((0, 0, 0), (1, 1, 1))}, {"width": ((0, 0), (1, 1))}])
def test_a_placed_line_that_is_none_of_the_three_is_refused(lines):
    with pytest.raises(InputError, match="width, height or length"):
        measure(replace(result_of(ellipsoid()), lines=lines))


def test_an_export_is_measured_without_its_lesions_and_margins(tmp_path):
    zones, path = lopsided_zones(), tmp_path / "zones.seg.nrrd"
    regions = region_of("Lesion", ellipsoid((14, 14, 14), shift=(0, 22, 0))), region_of("PTV", ellipsoid((66, 50, 60)))
    psl.Outputs(zones=path).write(replace(result_of(zones), regions=regions))
    expected = measure(zones != 0, zones)
    for sizes in (measure(path), measure(zones != 0, path)):
        assert (sizes.volume_ml, sizes.peripheral_ml) == pytest.approx((expected.volume_ml, expected.peripheral_ml))


def test_a_second_value_apart_from_the_gland_is_not_taken_for_gland(tmp_path):
    sitk.WriteImage(ellipsoid() + 2 * ellipsoid((10, 10, 10), shift=(0, 28, 0)), tmp_path / "gland.nrrd")
    with pytest.raises(InputError, match="holds 1, 2, which leave open"):
        measure(tmp_path / "gland.nrrd")


def test_a_file_that_skips_slices_or_swaps_its_zones_is_refused(tmp_path):
    zones = usual_zones()
    half = sitk.GetArrayFromImage(zones) * (np.arange(24) % 2 == 0)[:, None, None] > 0
    sitk.WriteImage(image_of(half), tmp_path / "half.nii.gz")
    sitk.WriteImage(sitk.ChangeLabel(zones, {1: 2, 2: 1}), tmp_path / "swapped.nii.gz")
    with pytest.raises(InputError, match="skips slices"):
        measure(tmp_path / "half.nii.gz")
    with pytest.raises(InputError, match="which value is which zone"):
        measure(zones != 0, tmp_path / "swapped.nii.gz")
