"""Scenes that earlier releases saved after an edit, a Refine and a PSA. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest

from ProstateSegmentationLib.structures import GLAND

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
