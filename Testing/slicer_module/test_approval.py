"""Automatic, corrected, approved."""

import json

import numpy as np
import pytest

pytestmark = pytest.mark.slow


def test_approval_clears_the_doubt_and_is_saved_and_exported(user, quick, slicer, volume, tmp_path):
    panel = user.panel
    quick.behave("doubt")
    user.press(panel.scan.segment)
    assert panel.result.quality.text.startswith("DOUBTFUL") and panel.export.widget.collapsed
    user.press(panel.approval.approve)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    assert (
        panel.result.quality.text.startswith("Outline approved by a user") and "likely" not in panel.result.volume.text
    )
    assert not panel.approval.approve.enabled
    user.press(panel.export.export, tmp_path)
    report = json.loads((tmp_path / "T2-prostate.json").read_text())
    assert (report["review"], report["doubtful"], report["flags"]) == ("approved", False, [])

    user.logic.refine(panel.outline, apex_slice=6)
    user.wait()
    assert panel.result.quality.text.startswith("DOUBTFUL") and panel.approval.approve.enabled


def test_every_kind_of_edit_withdraws_the_approval_and_looking_does_not(user, slicer, scans, outline, edge):
    segments, logic = outline.segmentation.GetSegmentation(), user.logic
    lesion = segments.AddEmptySegment("", "Lesion")
    edits = {
        "click": lambda: user.click_edge(edge(10, 1.2)[0]),
        "undo": outline.undo,
        "brush": lambda: scans.paint(outline, np.s_[10, 30:34, 50:], erase=True),
        "zone": lambda: scans.paint(outline, np.s_[10, 26:30, 34:38], "Peripheral_zone"),
        "lesion": lambda: scans.paint(outline, np.s_[10, 28:34, 30:36], lesion),
        "category": lambda: segments.GetSegment(lesion).SetTag("PI-RADS", "4"),
        "line": lambda: outline.lines["length"].SetNthControlPointPosition(0, *edge(6, 0)[0]),
    }
    for name, edit in edits.items():
        logic.approve(outline)
        user.click(user.panel.measurements.lines["height"])
        user.app.select_module("Data")
        user.app.select_module("ProstateSegmentation")
        assert outline.result().review == "approved", name
        edit()
        assert outline.result().review != "approved", name


def test_the_readers_name_is_remembered_and_reaches_the_report(user, slicer, scans, small_scan, outline):
    approval = user.panel.approval
    user.press(approval.approve)
    user.type(approval.reader, "Dr A. Reader")
    user.press(approval.approve)
    assert "Dr A. Reader" in user.logic.reportText(outline) and not approval.approve.enabled
    slicer.mrmlScene.Clear(0)
    scans.load_volume(small_scan.path)
    user.press(user.panel.scan.segment)
    user.press(approval.approve)
    assert user.panel.outline.result().reader == approval.reader.text == "Dr A. Reader"


def test_another_psa_withdraws_the_approval_and_a_mistyped_one_is_not_approved(user, outline):
    approval, psa = user.panel.approval, user.panel.measurements.psa
    user.type(psa, "65")
    user.press(approval.approve)
    user.type(psa, "6,5")
    assert outline.review == "automatic" and outline.result().psa.ng_per_ml == 6.5
    user.type(psa, "6,5 or 7")
    user.press(approval.approve)
    assert "must be a number" in approval.activity.message.text and outline.review == "automatic"
