import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.measurement.metrics import dice, evaluate
from Testing.images import saved, voxels
from Testing.label_files import named, sphere, write_rtstruct, write_seg
from Testing.shapes import CENTRE_MM, ellipsoid, image_of, lopsided_zones, result_of, turn, usual_zones


def by_itk(a, b):
    """The same figures from ITK's own overlap, contour and distance filters."""
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(a, b)
    edges = [sitk.BinaryContour(sitk.ConstantPad(mask, [2] * 3, [2] * 3), fullyConnected=False) for mask in (a, b)]
    maps = [sitk.SignedMaurerDistanceMap(edge, squaredDistance=False, useImageSpacing=True) for edge in edges]
    there, back = (
        np.maximum(sitk.GetArrayFromImage(distance), 0)[sitk.GetArrayFromImage(edge) > 0]
        for distance, edge in zip(maps[::-1], edges, strict=True)
    )
    return {
        "dice": overlap.GetDiceCoefficient(),
        "hausdorff_mm": max(there.max(), back.max()),
        "hausdorff95_mm": max(np.percentile(there, 95), np.percentile(back, 95)),
        "average_surface_mm": np.concatenate([there, back]).mean(),
    }


def assert_agrees_with_itk(a, b):
    expected, scores = by_itk(a, b), evaluate(a, b)
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_scores_of_oblique_glands_agree_with_itk():
    assert_agrees_with_itk(lopsided_zones() != 0, ellipsoid())


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.tuples(*[st.floats(0.4, 4)] * 3))
def test_scores_of_ragged_masks_that_touch_the_border_agree_with_itk(seed, spacing):
    a, b = np.random.default_rng(seed).random((2, 5, 8, 9)) < np.reshape([0.8, 0.1], (2, 1, 1, 1))
    assert_agrees_with_itk(image_of(a, spacing), image_of(b, spacing))


def test_a_box_that_overshoots_the_base_has_the_scores_worked_out_by_hand():
    found, truth = np.zeros((2, 12, 10, 10), bool)
    found[1:9, 2:8, 2:8] = truth[1:7, 2:8, 2:8] = True
    scores = evaluate(image_of(found), image_of(truth))
    assert scores["hausdorff_mm"] == pytest.approx(6)
    assert scores["volume_error_percent"] == pytest.approx(100 / 3)
    assert scores["reference_volume_ml"] == pytest.approx(216 * 0.8 * 0.7 * 3 / 1000)
    assert [scores[f"dice{part}"] for part in ("", "_apex", "_middle", "_base")] == pytest.approx([6 / 7, 1, 1, 2 / 3])


def test_voxel_order_files_and_results_give_the_same_scores(tmp_path):
    zones, truth = lopsided_zones(), ellipsoid()
    sitk.WriteImage(sitk.DICOMOrient(zones, "IRA"), tmp_path / "found.nii.gz")
    expected = pytest.approx(evaluate(zones, truth), abs=1e-4)
    assert evaluate(tmp_path / "found.nii.gz", sitk.DICOMOrient(truth, "PIR")) == expected
    assert evaluate(result_of(zones), truth) == expected


def test_a_cropped_reference_hides_none_of_the_result():
    found, truth = ellipsoid(), ellipsoid((20, 20, 20))
    assert evaluate(found, truth[30:60, 34:70, 7:17]) == pytest.approx(evaluate(found, truth))


def test_an_empty_mask_or_one_from_elsewhere_is_refused():
    mask, far = ellipsoid(), ellipsoid()
    far.SetOrigin((900, 900, 900))
    with pytest.raises(InputError):
        evaluate(mask * 0, mask)
    with pytest.raises(InputError, match="far apart"):
        evaluate(far, mask)


def test_a_rectum_is_not_gland_and_an_unnamed_one_must_be_explained():
    gland = ellipsoid()
    organs = gland + 2 * (ellipsoid((22, 22, 60), shift=(0, 25, 0)) > gland)
    assert evaluate(gland, named(organs, "Prostate", "Rectum"))["dice"] == 1
    assert evaluate(named(organs, "Prostate", "Rectum"), gland)["dice"] == 1
    with pytest.raises(InputError, match="values 1, 2"):
        evaluate(gland, organs)
    assert evaluate(usual_zones(), organs, labels="gland=1")["dice"] == 1
    assert evaluate(organs, organs, labels="gland=1")["dice"] == 1


def test_unnamed_zones_are_one_gland_and_have_their_own_dice_only_where_their_meaning_is_clear():
    found, truth = usual_zones(), lopsided_zones()
    swapped = sitk.ChangeLabel(truth, {1: 2, 2: 1})
    expected = [dice(voxels(found) == value, voxels(truth) == value) for value in (1, 2)]
    plain = evaluate(found != 0, truth != 0)
    for certain in (
        evaluate(result_of(found), swapped, "pz=2,tz=1"),
        evaluate(result_of(found), named(swapped, "TZ", "PZ")),
        evaluate(found, truth, "pz=1,tz=2"),
        evaluate(found, swapped, "pz=2,tz=1"),
        evaluate(found, named(swapped, "TZ", "PZ")),
        evaluate(found, result_of(truth)),
    ):
        assert [certain.pop("dice_peripheral"), certain.pop("dice_transition")] == expected
        assert certain == pytest.approx(plain)
    for uncertain in (
        evaluate(result_of(found), swapped),
        evaluate(sitk.ChangeLabel(found, {1: 2, 2: 1}), truth, "pz=1,tz=2"),
    ):
        assert uncertain == pytest.approx(plain)


def test_a_mask_that_lost_its_position_is_refused_but_a_true_miss_scores_0():
    mask = ellipsoid()
    bare = sitk.GetImageFromArray(voxels(mask))
    for pair in ((mask, bare), (bare, mask), (result_of(mask), bare)):
        with pytest.raises(InputError, match="lost its position"):
            evaluate(*pair)
    with pytest.raises(InputError, match="kept their position"):
        evaluate(mask, bare[:-1, :, :])
    left, right = (ellipsoid((20, 20, 20), shift=(x, 0, 0)) for x in (-15, 15))
    assert evaluate(left, right)["dice"] == evaluate(left, right[40:, :, :])["dice"] == 0


def test_two_pictures_are_compared_by_their_outlines(tmp_path):
    a, b = np.zeros((2, 20, 30), np.uint8)
    a[5:15, 5:15] = b[5:15, 5:25] = 255
    paths = [saved(sitk.GetImageFromArray(x), tmp_path / f"{n}.png") for n, x in enumerate((a, b, b[1:]))]
    scores = evaluate(*paths[:2])
    assert [scores[key] for key in ("dice", "hausdorff_mm", "volume_error_percent")] == pytest.approx([2 / 3, 10, -50])
    with pytest.raises(InputError, match="size"):
        evaluate(*paths[1:])


def test_contours_are_drawn_whole_on_the_others_grid_or_on_their_own_planes(tmp_path):
    small = ellipsoid((30, 30, 30))
    inner, outer = (
        write_rtstruct(tmp_path / str(radius), {"Prostate": sphere(CENTRE_MM, radius, 1, turn(17, -6, 4))})
        for radius in (15, 20)
    )
    cropped, seg = small[25:65, 28:75, 6:18], write_seg(tmp_path / "seg", {"Prostate": small})
    for pair in ((cropped, outer), (outer, cropped), (seg, outer), (result_of(small), outer), (inner, outer)):
        assert evaluate(*pair)["dice"] == pytest.approx(2 * 15**3 / (15**3 + 20**3), abs=0.01)


def test_dicom_labels_of_two_studies_are_not_compared(tmp_path):
    a, b = (write_seg(tmp_path / uid, {"Prostate": ellipsoid()}, StudyInstanceUID=uid) for uid in ("1.1", "1.2"))
    with pytest.raises(InputError, match="another study"):
        evaluate(a, b)


def test_dice_counts_any_non_zero_value():
    assert dice(np.array([0, 1, 2, 2]), np.array([0, 2, 1, 0])) == 0.8
    assert dice(np.zeros(3), np.zeros(3)) == 1


def test_a_result_may_be_the_reference():
    found, truth = usual_zones(), lopsided_zones()
    expected = evaluate(result_of(found), truth, "pz=1,tz=2")
    assert evaluate(result_of(found), result_of(truth)) == pytest.approx(expected)
    assert evaluate(found, result_of(truth), "pz=1,tz=2") == pytest.approx(expected)


def test_our_own_zones_have_their_dice_with_no_labels_stated():
    scores = evaluate(usual_zones(), usual_zones())
    assert (scores["dice_peripheral"], scores["dice_transition"]) == (1, 1)


def test_a_reference_with_swapped_zones_or_skipped_slices_is_refused_but_such_a_result_is_scored():
    zones = usual_zones()
    half = image_of(voxels(zones) * (np.arange(24) % 2 == 0)[:, None, None] > 0)
    for result in (zones, result_of(zones)):
        with pytest.raises(InputError, match="which value is which zone"):
            evaluate(result, zones, "pz=2,tz=1")
        with pytest.raises(InputError, match="skips slices 8, 10"):
            evaluate(result, half != 0)
        assert evaluate(half != 0, result)["dice"] == pytest.approx(2 / 3, abs=0.01)
