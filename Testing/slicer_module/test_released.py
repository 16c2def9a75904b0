"""Scenes that earlier releases saved after corrections. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

from ProstateSegmentationLib.structures import GLAND
from Testing.slicer_module.series import save_and_reload

pytestmark = pytest.mark.slow
RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize(
    ("release", "name", "psa", "erased"), [("0.1.0", 'Second; "100%" <more>', "4.2", 8), ("0.2.0", "T2", "6.5", 7)]
)
def test_a_scene_opens_whole_and_can_be_corrected_and_approved(
    user, slicer, scans, tmp_path, release, name, psa, erased
):
    assert slicer.mrmlScene.ReadFromMRB(str(RELEASED / f"scene-{release}.mrb"))
    (outline,) = user.logic.outlines()
    saved, saved_ml = scans.segment_voxels(outline), outline.measurements["volume_ml"]
    user.wait()
    panel = user.panel
    assert panel.outline == outline and outline.volume.GetName() == name and panel.measurements.psa.text == psa
    assert len(outline.nodes) == {"0.1.0": 8, "0.2.0": 7}[release] and len(outline.curves) == 1
    user.expand(panel.library)
    assert release != "0.1.0" or panel.fusion.form.controls["lambda_"].text == "0.25"
    assert (
        np.array_equal(scans.segment_voxels(outline), saved) and panel.result.volume.text == f"Volume {saved_ml:.1f} mL"
    )
    assert outline.review == "corrected" and outline.record["doubtful"]
    assert outline.segmentation.GetSegmentation().GetSegment("Prostate").GetTerminology() == GLAND.slicer_entry

    user.press(panel.correction.undo)
    earlier = scans.segment_voxels(outline)
    assert 0 < earlier.sum() < saved.sum() and not earlier[:erased].any()
    user.press(panel.correction.redo)
    assert np.array_equal(scans.segment_voxels(outline), saved)

    user.logic.refine(outline, base_slice=13)
    assert np.flatnonzero(scans.segment_voxels(outline).any(axis=(1, 2)))[[0, -1]].tolist() == [erased, 13]
    user.press(panel.approval.approve)
    user.logic.export(outline, reports=[tmp_path / "report.json"])
    assert json.loads((tmp_path / "report.json").read_text())["review"] == "approved"


def test_a_scene_of_0_3_keeps_its_approval_figures_lesion_and_undo(user, slicer, scans, tmp_path):
    assert slicer.mrmlScene.ReadFromMRB(str(RELEASED / "scene-0.3.0.mrb"))
    user.wait()
    outline, logic = user.panel.outline, user.logic
    for _ in range(2):
        size, (lesion,) = logic.measure(outline), logic.measureLesions(outline)
        assert outline.review == "approved" and user.panel.settings.case == "Case 7"
        assert (size.volume_ml, size.width_mm, size.psa) == pytest.approx((48.62025, 47.337, 6.5))
        assert (lesion.volume_ml, lesion.adc_mean, lesion.category) == pytest.approx((1.362375, 684.4046, 4))
        assert [region.structure.name for region in outline.regions.values()] == ["Lesion 1", "Urethra"]
        assert (len(outline.curves), len(outline.lesion_curves), outline.corrections.ends) == (1, 2, {"apex": 4})
        names = outline.segmentation.GetAttributeNames()
        assert "ProstateSegmentation.case" in names and "ProstateSegmentation.history" not in names
        outline = save_and_reload(user, slicer, tmp_path / "migrated.mrb")

    outline.redo()
    assert outline.corrections.ends == {"apex": 4, "base": 14}
    # The voxels that 0.3.0 gave at each step. Today's corrections shape the surface a little differently.
    for count in (6174, 6174, 6396, 6140, 5896):
        outline.undo()
        gland = scans.segment_voxels(outline)
        assert gland.sum() == pytest.approx(count, rel=0.02) and not gland[9, 28:36, 22:26].any()
    assert not outline.can_undo and not outline.result().lines
    slicer.mrmlScene.RemoveNode(outline.lesion_curves[1])
    user.wait()
    assert scans.segment_voxels(outline, next(iter(outline.regions)))[10, 37:39, 50:53].all(), "the stroke stays"
