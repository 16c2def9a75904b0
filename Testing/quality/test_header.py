"""Voxel sizes and orientations that the pelvis contradicts."""

import re

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.imaging.geometry import box_around, image_like
from ProstateSegmentationLib.imaging.upright import UprightScan
from ProstateSegmentationLib.quality import header as pelvis
from Testing.benchmarks.collection import resampled
from Testing.degradations import flipped, with_voxel_size
from Testing.images import voxels
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow
REAL = [pytest.param(name, marks=needs_real_scans) for name in ("bidmc10", "hk46", "ucl28")]


def flags_of(image):
    upright = UprightScan(image)
    return pelvis.header_flags(upright.voxels, upright.grid)


def real_scan(name):
    return sitk.ReadImage(DATA / "other-sites" / "images" / f"{name}.nii.gz")


@pytest.fixture(scope="module")
def fine():
    """The usual phantom has pixels of 1 mm, and so cannot lose their size."""
    return make_phantom(shape=(20, 200, 200), spacing_mm=(3.5, 0.7, 0.7))


@pytest.fixture(scope="module", params=["phantom", *REAL])
def image(request, fine):
    return fine.image if request.param == "phantom" else real_scan(request.param)


def test_a_right_header_passes_and_so_does_a_scan_truly_resampled_to_1_mm(image):
    assert flags_of(image) == ()
    assert flags_of(resampled(image, (1, 1, 1))) == ()
    assert flags_of(resampled(image, (1, 1, image.GetSpacing()[2]))) == ()


@pytest.mark.parametrize("lost", [{"pixel_mm": 1}, {"slice_mm": 1}, {"pixel_mm": 1, "slice_mm": 1}], ids=str)
def test_a_lost_voxel_size_is_named_with_about_the_true_one(image, lost):
    damaged = with_voxel_size(image, **lost)
    (flag,) = flags_of(damaged)
    stated, suggested = (np.array(size, float) for size in re.findall(r"([\d.]+) x ([\d.]+) x ([\d.]+)", flag.message))
    assert flag.code == "voxel_size"
    np.testing.assert_allclose(stated, damaged.GetSpacing(), rtol=0.01)
    np.testing.assert_allclose(suggested, image.GetSpacing(), rtol=0.35)


@pytest.mark.parametrize(("axis", "fault"), [(1, "front and back are swapped;"), (2, "head and feet are swapped;")])
def test_a_flipped_scan_is_refused_for_its_orientation(image, axis, fault):
    with pytest.raises(psl.InputError, match=f"orientation does not fit the pelvis: {fault}"):
        psl.segment(flipped(image, axis))


@pytest.mark.parametrize(("turns", "side"), [(1, "right"), (-1, "left")])
def test_a_scan_on_its_side_is_named(fine, turns, side):
    (flag,) = flags_of(image_like(np.rot90(voxels(fine.image), turns, (1, 2)), fine.image))
    assert f"the front lies to the {side}" in flag.message


@pytest.mark.parametrize("scale", [0.75, 1.4])
def test_a_small_or_large_gland_is_not_taken_for_a_wrong_size(scale):
    assert flags_of(make_phantom(1, gland_scale=scale).image) == ()


@needs_real_scans
@pytest.mark.parametrize("name", ["hk40", "ucl36"])
def test_a_small_gland_passes_when_the_pelvis_is_cropped_away(name):
    label = sitk.ReadImage(DATA / "other-sites" / "labels" / f"{name}.nii.gz")
    assert flags_of(real_scan(name)[box_around(label, 12)[::-1]]) == ()


def test_a_scan_that_was_shrunk_under_its_old_header_is_flagged(fine):
    assert [flag.code for flag in flags_of(with_voxel_size(fine.image[::2, ::2], pixel_mm=0.7))] == ["voxel_size"]


@pytest.mark.parametrize("shape", [(20, 96, 96), (3, 12, 12), (1, 64, 64)])
def test_an_image_of_no_pelvis_gets_no_advice(shape):
    assert flags_of(sitk.GetImageFromArray(np.random.default_rng(0).random(shape))) == ()


def test_a_usual_scan_costs_no_further_search(fine, monkeypatch):
    upright = UprightScan(fine.image)
    monkeypatch.setattr(pelvis, "best_places", None)
    assert pelvis.header_flags(upright.voxels, upright.grid, match=0.4) == ()


@pytest.mark.parametrize("lost", [{"pixel_mm": 1}, {"slice_mm": 1}, {"pixel_mm": 1, "slice_mm": 1}], ids=str)
def test_a_lost_voxel_size_never_gives_a_trusted_volume(fine, lost):
    try:
        result = psl.segment(with_voxel_size(fine.image, **lost))
    except psl.InputError as error:
        assert "The voxel size of" in str(error)
    else:
        assert result.flags[0].code == "voxel_size" and result.quality.doubtful
        assert result.volume_range_ml is None and psl.measure(result, psa=6).psa_density is None


def test_an_outline_from_elsewhere_does_not_excuse_a_lost_voxel_size(fine):
    assert psl.from_outline(fine.image, fine.gland).flags == ()
    result = psl.approve(psl.from_outline(*(with_voxel_size(part, pixel_mm=1) for part in (fine.image, fine.gland))))
    assert [flag.code for flag in result.flags] == ["voxel_size"] and result.quality.doubtful
    assert psl.measure(result, psa=6).psa_density is None


def test_a_very_fine_matrix_is_judged_as_a_usual_one_and_its_own_voxel_size_is_named(fine):
    finer = resampled(fine.image, (0.175, 0.175, 3.5))
    assert flags_of(finer) == ()
    (flag,) = flags_of(with_voxel_size(finer, pixel_mm=0.4))
    assert "0.4 x 0.4 x 3.5 mm" in flag.message and "about 0.2 x 0.2" in flag.message
