"""The fusion's controls, with the real pipeline."""

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl

pytestmark = pytest.mark.slow


def items(box):
    return [box.itemText(index) for index in range(box.count)]


def test_the_stages_are_shown_and_scored_and_a_new_lambda_moves_the_outline(real_user, scans, small_scan, tmp_path):
    user, panel, fusion = real_user, real_user.panel, real_user.panel.fusion
    scans.load_volume(small_scan.path)
    user.press(panel.scan.segment)
    outline, before = panel.outline, scans.segment_voxels(panel.outline)
    expected = psl.segment(small_scan.path, keep_stages=True)
    user.press(fusion.run)
    assert not fusion.run.visible and outline.review == "automatic"
    assert len(items(fusion.shown)) == 1 + len(expected.stages.maps) + len(expected.stages.atlases)
    plain = np.asarray(user.app.layout.render("Red"))
    user.pick(fusion.shown, "Atlas ")
    assert not np.array_equal(plain, user.app.layout.render("Red"))

    sitk.WriteImage(small_scan.gland, tmp_path / "truth.nrrd")
    scans.load_labelmap(tmp_path / "truth.nrrd")
    user.wait()
    assert all(
        f"{name} {dice:.2f}"[:-1] in fusion.dice.text for name, dice in expected.stages.dice(small_scan.gland).items()
    )

    user.pick(fusion.shown, "The outline alone")
    user.type(fusion.form.controls["lambda_"], "0.6")
    user.wait()
    after = sitk.GetArrayFromImage(psl.fuse_again(expected, {"lambda_": 0.6}).gland) != 0
    assert panel.outline == outline and np.array_equal(scans.segment_voxels(outline), after)
    gained_ml = (after & ~before).sum() * np.prod(small_scan.image.GetSpacing()) / 1000
    assert f"gained {gained_ml:.2f} mL" in fusion.activity.message.text and fusion.shown.currentText == "What moved"

    user.press(panel.approval.approve)
    user.type(fusion.form.controls["lambda_"], "0.01")
    user.wait()
    assert outline.review == "approved" and fusion.run.text == "Fuse again"
    user.press(fusion.run)
    assert outline.review != "approved" and np.array_equal(scans.segment_voxels(outline), before)
