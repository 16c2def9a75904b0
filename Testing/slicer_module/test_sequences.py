"""Longer sequences at the panel: several curves, several patients, and Reload."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def refine_with(user, quick, scans, small_scan):
    """Draws a curve in a slice and presses Refine. Returns the slices of the curves that reached the library."""

    def refine(index, scale=1.0, shift_mm=0.0):
        user.draw_curve(scans.edge_points(small_scan.gland, index, scale=scale) + np.array([shift_mm, 0, 0]))
        user.press(user.panel.correction.refine)
        return [
            small_scan.gland.TransformPhysicalPointToIndex(one[0].tolist())[2] for one in quick.received()["curves"]
        ]

    return refine


def red_view(user):
    return user.app.layout.logics["Red"].GetSliceCompositeNode()


def test_curves_add_up_until_the_user_paints_over_them(user, scans, outline, refine_with):
    assert refine_with(8) == [8]
    assert refine_with(12) == [8, 12]
    scans.paint(outline, 8, erase=True)
    assert refine_with(10) == [10]
    assert user.panel.correction.activity.message.text.startswith("Unticked Seed curve")
    assert refine_with(11) == [10, 11]


def test_an_undone_curve_is_applied_again_only_if_no_other_is_drawn(user, outline, refine_with):
    correction = user.panel.correction
    refine_with(8)
    refine_with(12)
    user.press(correction.undo)
    user.press(correction.refine)
    assert len(outline.record["curves"]) == 2
    user.press(correction.undo)
    assert refine_with(10) == [8, 10]


def test_a_curve_drawn_again_replaces_the_first_but_a_second_lobe_joins_it(outline, refine_with):
    refine_with(10, scale=1.2)
    assert refine_with(10, scale=0.3, shift_mm=-10) == [10]
    assert refine_with(10, scale=0.3, shift_mm=10) == [10, 10]


def test_a_scan_with_no_gland_found_leads_to_a_curve_and_a_result(user, quick, scans, small_scan, volume):
    panel = user.panel
    quick.behave("no gland")
    user.press(panel.scan.segment)
    assert "seed curve" in panel.scan.activity.message.text and "press Segment" in panel.correction.hint.text
    user.draw_curve(scans.edge_points(small_scan.gland, 10))
    quick.behave("wait")
    user.click(panel.scan.segment)
    assert not panel.correction.draw.enabled
    quick.behave("")
    user.wait()
    assert len(quick.received()["curves"]) == 1 and "press Refine" in panel.correction.hint.text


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
