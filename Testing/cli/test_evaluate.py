import json

import numpy as np
import pytest
import SimpleITK as sitk


def test_two_masks_are_compared_as_json(command, refusal):
    box = np.zeros((8, 8, 16), np.uint8)
    box[2:6, 2:6, 2:10] = 1
    sitk.WriteImage(sitk.GetImageFromArray(box), "a.nii")
    sitk.WriteImage(sitk.GetImageFromArray(np.roll(box, 2, axis=2)), "b.nrrd")
    status, out, _ = command("evaluate", "a.nii", "b.nrrd")
    assert status == 0
    assert (json.loads(out)["dice"], json.loads(out)["hausdorff_mm"]) == pytest.approx((0.75, 2))
    assert "c.nii" in refusal("evaluate", "a.nii", "c.nii")


def test_the_labels_option_says_what_a_references_values_mean(command, refusal):
    organs = np.zeros((8, 8, 16), np.uint8)
    organs[2:6, 2:6, 2:8], organs[2:6, 2:6, 12:] = 1, 2
    sitk.WriteImage(sitk.GetImageFromArray(organs % 2), "a.nii")
    sitk.WriteImage(sitk.GetImageFromArray(organs), "b.nii")
    assert "--labels" in refusal("evaluate", "a.nii", "b.nii")
    assert json.loads(command("evaluate", "a.nii", "b.nii", "--labels", "gland=1")[1])["dice"] == 1
