"""The level set from a seed curve."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import image_like, volume_ml
from Testing.benchmarks.stages import circle
from Testing.corrections.drawing import markup, save_markups
from Testing.real_scans import DATA, needs_real_scans

pytestmark = pytest.mark.slow
voxels = sitk.GetArrayFromImage


def dice(first, second):
    return psl.evaluate(first, second)["dice"]


def grown(result, seed):
    *_, last = psl.level_set_steps(result, seed)
    return psl.with_level_set(result, last)


@pytest.fixture(scope="module")
def steps(phantom, phantom_result):
    return list(psl.level_set_steps(phantom_result, circle(phantom.gland)))


def test_a_circle_grows_from_a_ball_to_the_edge(phantom_result, steps):
    assert [step.iteration for step in steps] == list(range(0, 4 * len(steps), 4)) and len(steps) > 5
    assert [step.settled for step in steps] == [False] * (len(steps) - 1) + [True]
    volumes = [step.volume_ml for step in steps]
    assert 2 < volumes[0] < 3.5 and volumes[:5] == sorted(volumes[:5])
    result = psl.with_level_set(phantom_result, steps[-1])
    assert 0.98 < dice(result, phantom_result) < 1
    assert result.volume_ml == pytest.approx(phantom_result.volume_ml, rel=0.01)
    assert result.level_set == {"iterations": steps[-1].iteration} and phantom_result.level_set is None
    assert result.review == "automatic" and not result.quality.doubtful
    low, high = result.volume_range_ml
    assert low < result.volume_ml < high
    np.testing.assert_array_equal(voxels(result.zones) > 0, voxels(result.gland))
    assert dice(result.zones == 2, phantom_result.zones == 2) > 0.98


@pytest.mark.parametrize(
    "shape",
    [
        {"radius_mm": 38},
        {"radius_mm": 1.5},
        {"axis": 1},
        {"axis": 2, "radius_mm": 30},
        {"shift_mm": (0, 4, 17)},
        {"shift_mm": (-13.5, 0, 0), "radius_mm": 5},
    ],
    ids=["around", "tiny", "coronal", "sagittal", "across the edge", "near the apex"],
)
def test_any_rough_seed_reaches_the_same_edge(phantom, phantom_result, shape):
    assert dice(grown(phantom_result, circle(phantom.gland, **shape)), phantom_result) > 0.98


@pytest.mark.parametrize("order", ["LPS", "SRA"])
def test_segment_gives_the_voxels_that_a_stored_result_does(phantom, phantom_result, order, tmp_path):
    seed = save_markups(tmp_path / "seed.mrk.json", markup(circle(phantom.gland)))
    result = psl.segment(sitk.DICOMOrient(phantom.image, order), level_set_seed=seed)
    stored = psl.from_stored(psl.to_stored(phantom_result), phantom_result.scan)
    np.testing.assert_array_equal(voxels(sitk.DICOMOrient(result.zones, "LPS")), voxels(grown(stored, seed).zones))
    again = psl.from_stored(psl.to_stored(result), result.scan)
    assert again.level_set == result.level_set and again.history.start == result.history.start


def test_a_step_is_shown_where_it_is_taken_and_an_early_one_is_a_doubtful_correction(phantom_result, steps):
    early = psl.with_level_set(phantom_result, steps[3])
    shown = sitk.Resample(steps[3].image(), early.gland, sitk.Transform(), sitk.sitkNearestNeighbor)
    assert dice(shown, early.gland) > 0.99 and volume_ml(shown) == pytest.approx(steps[3].volume_ml, rel=0.03)
    assert early.review == "corrected" and early.quality.doubtful


def test_it_is_corrected_undone_and_approved_like_any_other(phantom, phantom_result, steps):
    apex = int(np.flatnonzero(voxels(phantom_result.gland).any(axis=(1, 2)))[1])
    before = psl.approve(psl.with_psa(psl.refine(phantom_result, apex_slice=apex), 6.5))
    result = psl.with_level_set(before, steps[-1])
    assert result.review == "corrected" and result.psa == before.psa and not voxels(result.gland)[:apex].any()
    undone = psl.undo(result)
    assert undone.level_set is None and sitk.Hash(undone.gland) == sitk.Hash(before.gland)
    assert psl.approve(psl.redo(undone)).level_set == result.level_set


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"shift_mm": (0, 0, 45)}, "off the gland"),
        ({"shift_mm": (30, 0, 0)}, "off the gland"),
        ({"shift_mm": (300, 0, 0)}, "outside the scan"),
    ],
)
def test_a_seed_off_the_gland_is_refused_at_once(phantom, phantom_result, shape, cause):
    with pytest.raises(psl.InputError, match=cause):
        psl.level_set_steps(phantom_result, circle(phantom.gland, **shape))


def test_no_seed_no_likelihood_and_another_scan_are_refused(phantom, phantom_result, steps):
    with pytest.raises(psl.InputError, match="no seed"):
        psl.segment(phantom.image, level_set_seed=[])
    with pytest.raises(psl.InputError, match="segment the scan first"):
        psl.level_set_steps(psl.from_outline(phantom.image, phantom.gland), circle(phantom.gland))
    with pytest.raises(psl.InputError, match="another scan"):
        psl.with_level_set(psl.from_outline(phantom.image + 1, phantom.gland), steps[-1])


def test_a_seed_in_a_scan_without_a_prostate_is_never_a_confident_outline(phantom):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).random(voxels(phantom.image).shape), (0.3, 1, 1))
    assert psl.segment(image_like(noise, phantom.image), level_set_seed=circle(phantom.gland)).quality.doubtful


def test_the_level_sets_parameters_act_on_a_seed_and_smoothing_counts_its_iterations(phantom):
    seed = circle(phantom.gland)
    assert psl.segment(phantom.image, parameters={"level_set": True}).level_set["iterations"] >= 4
    with pytest.raises(psl.ContourError, match="did not settle in 8 iterations"):
        psl.segment(phantom.image, parameters={"level_set_iterations": 8, "level_set": False}, level_set_seed=seed)


@needs_real_scans
def test_on_real_scans_it_comes_within_0_005_of_the_automatic_dice():
    changes = []
    for name in ("bidmc10", "hk44", "ucl32"):
        image, label = (sitk.ReadImage(DATA / "other-sites" / part / f"{name}.nii.gz") for part in ("images", "labels"))
        result = psl.segment(image)
        changes.append(dice(grown(result, circle(label)), label) - dice(result, label))
    assert np.mean(changes) > -0.005
