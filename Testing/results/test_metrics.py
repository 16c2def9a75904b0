import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.results.metrics import dice, evaluate
from Testing.shapes import ellipsoid, image_of, lopsided_zones, result_of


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


def test_dice_counts_any_non_zero_value():
    assert dice(np.array([0, 1, 2, 2]), np.array([0, 2, 1, 0])) == 0.8
    assert dice(np.zeros(3), np.zeros(3)) == 1
