"""Points, ends, curves and lines, placed with the mouse through Slicer's own markups manager."""

import numpy as np
import pytest
import vtk
from scipy import ndimage

from ProstateSegmentationLib.errors import InputError
from Testing.dicom_series import write_series

pytestmark = pytest.mark.slow


def distance_mm(outline, point_ras):
    """From a point to the model's surface, by VTK."""
    distance = vtk.vtkImplicitPolyDataDistance()
    distance.SetInput(outline.model.GetPolyData())
    return abs(distance.EvaluateFunction(*point_ras))


def slices(scans, outline):
    used = np.flatnonzero(scans.segment_voxels(outline).any(axis=(1, 2)))
    return used[0], used[-1]


def scroll_to_slice(user, scans, small_scan, index):
    user.app.layout.mouse("Red").scroll_to(scans.FLIP * small_scan.image.TransformIndexToPhysicalPoint((5, 5, index)))


@pytest.mark.parametrize("view", ["Red", "Yellow", "Green"])
def test_the_surface_goes_to_a_click_in_any_view_and_the_zones_follow(user, scans, outline, edge, view):
    point = edge(10, 1.2)[1]
    assert distance_mm(outline, point) > 3
    user.click_edge(point, view=view)
    assert distance_mm(outline, point) < 2 and outline.review == "corrected"
    zones = [scans.segment_voxels(outline, name) for name in ("Peripheral_zone", "Transition_zone")]
    assert np.array_equal(zones[0] ^ zones[1], scans.segment_voxels(outline))
    assert user.panel.result.volume.text.startswith(f"Volume {outline.measurements['volume_ml']:.1f} mL (likely")


def test_points_are_dragged_deleted_and_undone_to_any_depth_after_saving(user, slicer, scans, outline, edge, tmp_path):
    first, moved, second = edge(10, 1.2)[0], edge(10, 0.85)[0], edge(8, 1.2)[4]
    seen = [scans.segment_voxels(outline)]
    for action in (
        lambda: user.click_edge(first),
        lambda: user.click_edge(second),
        lambda: user.drag(first, moved),
        lambda: user.delete_point(second),
    ):
        action()
        seen.append(scans.segment_voxels(outline))
        assert not np.array_equal(*seen[-2:])
    assert distance_mm(outline, moved) < 2 and distance_mm(outline, second) > 3

    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    outline, correction = user.panel.outline, user.panel.correction
    for voxels, points in zip(seen[-2::-1], (2, 2, 1, 0), strict=True):
        user.click(correction.undo)
        # Saving changes the last digits of the volume's geometry, which can tip a voxel on the surface.
        assert (scans.segment_voxels(outline) != voxels).sum() <= 2
        assert outline.edge_points.GetNumberOfControlPoints() == points
    assert not correction.undo.enabled and outline.review == "automatic" and "likely" in user.panel.result.volume.text
    user.click(correction.redo)
    assert (scans.segment_voxels(outline) != seen[1]).sum() <= 2
    user.click_edge(second)
    assert not correction.redo.enabled


def test_no_click_of_a_burst_is_lost_and_a_stray_one_spoils_no_other(user, outline, edge):
    points, correction, mouse = edge(10, 1.15), user.panel.correction, user.app.layout.mouse("Red")
    user.click(correction.points)
    for point in (points[0], edge(10, 2.3)[4], points[3], points[5]):
        mouse.click(point)
    user.wait()
    assert "outside" in correction.activity.message.text and correction.points.checked
    assert all(distance_mm(outline, point) < 2 for point in points[[0, 3, 5]])
    user.click(correction.undo)
    assert distance_mm(outline, points[5]) > 2 and distance_mm(outline, points[3]) < 2
    mouse.click(points[6])
    user.wait()
    assert len(outline.corrections.edge_points) == outline.edge_points.GetNumberOfDefinedControlPoints() == 3


def test_clicks_are_applied_while_the_child_process_is_busy(user, quick, outline, edge):
    quick.behave("wait")
    user.expand(user.panel.library)
    user.click(user.panel.library.validate)
    user.click(user.panel.correction.points)
    user.app.layout.mouse("Red").click(edge(10, 1.2)[0])
    user.wait_until(lambda: user.panel.caught_up)
    assert not user.panel.idle and distance_mm(outline, edge(10, 1.2)[0]) < 2
    quick.behave("")
    user.wait()


def test_points_curves_and_strokes_never_undo_each_other(user, scans, outline, edge):
    user.draw_curve(edge(12, 1.15))
    curved = scans.segment_voxels(outline)[12]
    erased, painted, zone = np.s_[9, 28:36, 50:], np.s_[8, 30:34, 14:24], np.s_[10, 26:30, 34:38]
    added = ~scans.segment_voxels(outline)[painted]
    scans.paint(outline, erased, erase=True)
    scans.paint(outline, painted)
    user.click_edge(edge(11, 1.25)[0], edge(9, 0.8)[4])
    scans.paint(outline, zone, "Peripheral_zone")
    for step in (None, user.panel.correction.undo, user.panel.correction.undo):
        user.press(step) if step else user.wait()
        gland = scans.segment_voxels(outline)
        assert (
            (gland[12] != curved).sum() < 0.005 * curved.sum()
            and gland[painted][added].all()
            and not gland[erased].any()
        )
        assert scans.segment_voxels(outline, "Peripheral_zone")[zone].all()
        assert ndimage.label(gland[8])[1] == 1, "the stroke stays joined to the gland"
    user.press(user.panel.correction.undo)
    gland = scans.segment_voxels(outline)
    assert gland[12].sum() < 0.85 * curved.sum() and gland[painted][added].all() and not gland[erased].any()
    assert not outline.curves and outline.review == "corrected"


def test_a_curve_applies_when_finished_and_overrules_what_was_in_its_plane(user, scans, outline, edge):
    correction, mouse, automatic = user.panel.correction, user.app.layout.mouse("Red"), scans.segment_voxels(outline)
    scans.paint(outline, np.s_[10, :, 45:], erase=True)
    user.click(correction.draw)
    for point in edge(10, 1.2):
        mouse.click(point)
    user.wait()
    assert not outline.corrections.curves
    mouse.right_click()
    user.wait()
    assert scans.segment_voxels(outline)[10].sum() == pytest.approx(1.44 * automatic[10].sum(), rel=0.06)
    again = user.draw_curve(edge(10, 0.8))
    assert scans.segment_voxels(outline)[10].sum() == pytest.approx(0.64 * automatic[10].sum(), rel=0.06)
    assert list(user.rows(correction.curves)) == [again.GetName()]
    user.drag(edge(10, 0.8)[0], edge(10, 1.1)[0])
    assert distance_mm(outline, edge(10, 1.1)[0]) < 2
    user.tick(correction.curves, again.GetName(), False)
    user.wait()
    assert np.array_equal(scans.segment_voxels(outline), automatic)


def test_a_second_lobe_joins_the_first(user, outline, edge):
    for shift_mm in (-12, 12):
        user.draw_curve(edge(14, 0.45) + np.array([shift_mm, 0, 0]))
    assert len(outline.corrections.curves) == 2


def test_a_curve_that_is_short_or_crossed_is_named_and_blocks_nothing(user, slicer, outline, edge):
    correction = user.panel.correction
    short = user.draw_curve(edge(9, 1.1)[:2])
    assert correction.hint.text.startswith(f"{short.GetName()} has fewer than three points")
    crossed = user.draw_curve(edge(10, 1.1)[[0, 1, 5, 4, 3, 7]])
    assert "crosses itself" in correction.activity.message.text and outline.review == "automatic"
    assert slicer.mrmlScene.IsNodePresent(crossed) and crossed not in outline.curves
    user.click_edge(edge(10, 1.2)[0])
    assert distance_mm(outline, edge(10, 1.2)[0]) < 2


def test_a_curve_of_straight_pieces_is_followed_as_drawn(user, outline, edge):
    corners = edge(10, 1.1)[::2]
    user.draw_curve(corners).SetCurveTypeToLinear()
    user.panel.correction.follow_marks()
    assert distance_mm(outline, corners[:2].mean(axis=0)) < 2


def test_the_gland_ends_on_the_slice_on_show(user, scans, small_scan, outline):
    correction = user.panel.correction
    assert slices(scans, outline) == (4, 15)
    for end, index in (("apex", 6), ("base", 17)):
        scroll_to_slice(user, scans, small_scan, index)
        user.click(correction.ends[end])
    assert slices(scans, outline) == (6, 17) and correction.hint.text == "Apex on slice 7. Base on slice 18."
    assert [jump.text for jump in user.panel.result.slices if jump.visible] == ["Slice 15"]
    user.click(correction.ends["apex"])
    assert "must lie below" in correction.activity.message.text and slices(scans, outline) == (6, 17)
    scroll_to_slice(user, scans, small_scan, 25)
    user.click(correction.ends["base"])
    assert "No axial view" in correction.activity.message.text
    user.click(correction.undo)
    assert slices(scans, outline) == (6, 15)

    scans.paint(outline, slice(0, 8), erase=True)
    scroll_to_slice(user, scans, small_scan, 6)
    user.click(correction.ends["apex"])
    assert slices(scans, outline) == (6, 15)


def test_the_ellipsoid_follows_a_dragged_line_which_later_clicks_leave_alone(user, slicer, outline, edge):
    result, before = user.panel.measurements, outline.measurements
    user.click(result.lines["width"])
    left, right = slicer.util.arrayFromMarkupsControlPoints(outline.lines["width"])
    user.drag(right, right + 0.2 * (left - right))
    size = user.logic.measure(outline)
    assert size.width_mm == pytest.approx(0.8 * before["width_mm"], abs=0.5) and size.volume_ml == before["volume_ml"]
    assert size.ellipsoid_ml == pytest.approx(0.52e-3 * size.width_mm * before["height_mm"] * before["length_mm"])
    assert (
        result.ellipsoid.text.startswith(f"{size.ellipsoid_ml:.1f} mL, with the width")
        and outline.review == "automatic"
    )
    user.click_edge(edge(12, 1.2)[2])
    assert outline.measurements["width_mm"] == pytest.approx(size.width_mm) and list(outline.result().lines) == [
        "width"
    ]
    user.delete_point(left)
    assert not outline.result().lines and outline.lines["width"].GetLineLengthWorld() > 0.95 * before["width_mm"]


def test_a_scripts_nodes_can_go_without_taking_their_corrections_along(user, slicer, scans, outline, edge):
    logic, scene = user.logic, slicer.mrmlScene
    curve, points = (scene.AddNewNodeByClass(f"vtkMRMLMarkups{kind}Node") for kind in ("ClosedCurve", "Fiducial"))
    slicer.util.updateMarkupsControlPointsFromArray(curve, edge(10, 1.2))
    slicer.util.updateMarkupsControlPointsFromArray(points, edge(7, 1.2)[:2])
    automatic = scans.segment_voxels(outline)
    logic.refine(outline, curve, edge_points=points, base_slice=np.int64(14))
    corrected = logic.measure(outline).volume_ml
    for node in (curve, points):
        scene.RemoveNode(node)
    user.wait()
    assert logic.measure(outline).volume_ml == corrected and slices(scans, outline)[1] == 14
    outline.undo()
    assert np.array_equal(scans.segment_voxels(outline), automatic)
    outline.redo()
    for wrong in ({}, {"edge_points": [[1, 2]]}, {"edge_points": curve}, {"apex_slice": 2.5}, {"apex_slice": 99}):
        with pytest.raises(InputError):
            logic.refine(outline, **wrong)
    assert logic.measure(outline).volume_ml == corrected


def test_an_outline_that_was_replaced_in_segment_editor_can_still_be_clicked(user, scans, small_scan, outline):
    import SimpleITK as sitk

    truth = sitk.GetArrayFromImage(small_scan.gland) != 0
    scans.paint(outline, truth)
    scans.paint(outline, ~truth, erase=True)
    point = scans.edge_points(small_scan.gland, 10, scale=1.2)[0]
    user.click_edge(point)
    assert distance_mm(outline, point) < 2
    user.click(user.panel.correction.undo)
    assert np.array_equal(scans.segment_voxels(outline), truth)


def test_undo_and_redo_of_a_curve_after_a_stroke_give_the_same_voxels(user, scans, outline, edge):
    user.draw_curve(edge(10, 1.2))
    scans.paint(outline, np.s_[9:12, 28:36, 50:], erase=True)
    painted = scans.segment_voxels(outline)
    for control in (user.panel.correction.undo, user.panel.correction.redo):
        user.press(control)
    assert np.array_equal(scans.segment_voxels(outline), painted)


def test_a_stroke_that_segment_editor_took_back_leaves_nothing_fixed(user, scans, outline, edge):
    user.click_edge(edge(10, 1.2)[0])
    user.click(user.panel.correction.edit)
    scans.paint(outline, slice(0, 8), erase=True)
    user.wait()
    user.app.editor.logic.Undo()
    user.app.select_module("ProstateSegmentation")
    assert outline.result().corrections.strokes is None


def test_a_painted_island_is_in_the_model_as_it_is_in_the_volume(user, scans, outline):
    island = np.s_[10:12, 4:8, 4:8]
    scans.paint(outline, island)
    user.wait()
    assert scans.voxels_inside(outline.model, outline.volume)[island].mean() > 0.7


def test_the_ends_of_a_dicom_scan_go_by_the_pacss_numbers(user, scans, small_scan, tmp_path):
    files = write_series(small_scan.image, tmp_path, SeriesNumber=6, InstanceNumber=lambda index: 20 - index)
    scans.load_dicom(user.app, files)
    user.press(user.panel.scan.segment)
    user.logic.refine(user.panel.outline, apex_slice=6)
    user.wait()
    assert user.panel.correction.hint.text == "Apex on series 6, image 14."


def test_a_click_and_a_curve_outlast_a_stroke_that_is_taken_up_before_them(user, slicer, scans, outline, edge):
    scans.paint(outline, slice(0, 6), erase=True)
    outline.point_list().AddControlPoint(*edge(9, 1.2)[0])
    slicer.util.updateMarkupsControlPointsFromArray(outline.add_curve(), edge(12, 1.15))
    outline.update(tidy=True)
    corrections = outline.result().corrections
    assert (len(corrections.edge_points), len(corrections.curves)) == (1, 1) and corrections.strokes
