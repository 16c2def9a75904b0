"""Longer sequences at the panel: a scan with no gland, several patients, and Reload."""

import pytest

pytestmark = pytest.mark.slow


def red_view(user):
    return user.app.layout.logics["Red"].GetSliceCompositeNode()


def test_a_scan_with_no_gland_found_leads_to_a_curve_and_a_result(user, quick, scans, small_scan, volume):
    panel = user.panel
    quick.behave("no gland")
    user.press(panel.scan.segment)
    assert not panel.correction.widget.collapsed and "press Segment" in panel.correction.hint.text
    user.draw_curve(scans.edge_points(small_scan.gland, 10))
    quick.behave("wait")
    user.click(panel.scan.segment)
    assert not panel.correction.draw.enabled
    quick.behave("")
    user.wait()
    assert (
        len(quick.received()["curves"]) == 1
        and len(user.rows(panel.correction.curves)) == len(panel.outline.curves) == 1
    )


def test_the_panel_warns_while_the_views_show_another_scan(user, scans, small_scan, outline):
    warning = user.panel.scan.elsewhere
    second = scans.load_volume(small_scan.path, "Next patient")
    user.settle()
    assert not warning.visible
    red_view(user).SetBackgroundVolumeID(second.GetID())
    user.settle()
    assert not warning.visible
    for logic in user.app.layout.logics.values():
        logic.GetSliceCompositeNode().SetBackgroundVolumeID(second.GetID())
    user.settle()
    assert warning.visible and "Next patient" in warning.text
    user.pick(user.panel.scan.selector, "Next patient")
    assert not warning.visible


def test_the_outline_of_a_deleted_volume_does_not_lie_over_the_next(user, slicer, scans, small_scan, outline):
    slicer.mrmlScene.RemoveNode(outline.volume)
    user.settle()
    scans.load_volume(small_scan.path, "Next patient")
    user.settle()
    assert not (outline.segmentation.GetDisplayVisibility() or outline.model.GetDisplayVisibility())


def test_a_scene_added_to_another_shows_its_own_outline_alone(user, slicer, scans, small_scan, outline, tmp_path):
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "first.mrb"))
    slicer.mrmlScene.Clear(0)
    scans.load_volume(small_scan.path, "Next patient")
    user.press(user.panel.scan.segment)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "first.mrb"), False)
    user.wait()
    visible = [one for one in user.logic.outlines() if one.segmentation.GetDisplayVisibility()]
    assert len(user.logic.outlines()) == 2 and visible == [user.panel.outline]
    assert red_view(user).GetBackgroundVolumeID() == user.panel.outline.volume.GetID()


def test_deleting_a_result_shows_the_one_whose_figures_take_its_place(user, slicer, outline):
    user.press(user.panel.scan.segment)
    slicer.mrmlScene.RemoveNode(user.panel.outline.segmentation)
    user.wait()
    assert user.panel.outline == outline and outline.segmentation.GetDisplayVisibility()


def test_a_panel_that_reload_has_replaced_stays_out_of_the_scene(user, scans, small_scan):
    user.widget.cleanup()
    scans.load_volume(small_scan.path)
    user.settle()
    assert user.panel.settings.volume is None
