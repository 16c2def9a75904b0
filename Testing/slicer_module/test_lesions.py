"""Lesions, margins and the sectors, in the panel and the logic."""

import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.measurement.sectors import SECTORS

pytestmark = pytest.mark.slow


def add_lesion(user, points):
    user.expand(user.panel.lesions)
    user.draw_curve(points, button=user.panel.lesions.add)
    return user.panel.outline.segmentation.GetSegmentation().GetSegmentIDs()[-1]


def test_a_lesion_is_drawn_graded_and_saved_and_leaves_the_gland_alone(user, slicer, scans, outline, ring, tmp_path):
    section, gland = user.panel.lesions, scans.segment_voxels(outline)
    user.logic.approve(outline)
    segment = add_lesion(user, ring())
    assert np.flatnonzero(scans.segment_voxels(outline, segment).any(axis=(1, 2))).tolist() == [10]
    assert "one slice" in section.details.text and outline.review == "automatic"
    user.draw_curve(ring(plane="sagittal"), "Yellow", section.draw)
    user.pick(section.category, "PI-RADS 4")
    (lesion,) = user.logic.measureLesions(outline)
    assert lesion.volume_ml == pytest.approx(4 / 3 * np.pi * 0.7**3, rel=0.2) and lesion.category == 4
    assert lesion.diameter_mm == pytest.approx(14, abs=1.2) and {one.side for one, _ in lesion.sectors} == {"left"}
    assert "one slice" not in section.details.text and "left mid" in section.details.text
    assert np.array_equal(scans.segment_voxels(outline), gland) and not user.panel.correction.curves.widget.visible

    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    row = user.rows(section.table)["Lesion 1"]
    assert [row.text(n) for n in (1, 2, 3)] == ["4", f"{lesion.diameter_mm:.1f} mm", f"{lesion.volume_ml:.2f} mL"]
    user.press(section.delete, False)
    assert len(user.panel.outline.lesion_curves) == 2
    user.press(section.delete, True)
    assert not user.panel.outline.lesion_curves and not user.logic.measureLesions(user.panel.outline)


def test_a_lesions_curves_and_strokes_never_undo_each_other(user, slicer, scans, outline, ring):
    section, segment = user.panel.lesions, add_lesion(user, ring())
    user.click(section.brush)
    settings = user.app.editor.mrmlSegmentEditorNode()
    assert (settings.GetSelectedSegmentID(), settings.GetActiveEffectName()) == (segment, "Paint")
    painted, erased = np.s_[12, 36:40, 42:46], np.s_[10, 37:39, 43:45]
    scans.paint(outline, painted, segment)
    scans.paint(outline, erased, segment, erase=True)
    user.app.select_module("ProstateSegmentation")
    before = scans.segment_voxels(outline, segment)
    user.drag(ring()[0], ring(11)[0])
    after = scans.segment_voxels(outline, segment)
    assert after.sum() > before.sum() + 5 and after[painted].all() and not after[erased].any()

    user.drag(ring(11)[0], ring(12)[4])
    assert "crosses itself" in section.activity.message.text
    assert np.array_equal(scans.segment_voxels(outline, segment), after)
    again = user.draw_curve(ring(4), button=section.draw)
    assert outline.lesion_curves == [again] and scans.segment_voxels(outline, segment)[10].sum() < 30
    slicer.mrmlScene.RemoveNode(again)
    user.wait()
    assert scans.segment_voxels(outline, segment).sum() == after[painted].size


def test_segment_editors_undo_takes_back_no_later_click_or_lesion(user, scans, outline, edge, ring):
    logic = user.app.editor.logic
    user.click(user.panel.correction.edit)
    scans.paint(outline, slice(0, 6), erase=True)
    user.app.select_module("ProstateSegmentation")
    user.press(user.panel.correction.edit)
    assert logic.CanUndo()
    user.app.select_module("ProstateSegmentation")
    user.click_edge(edge(10, 1.2)[4])
    add_lesion(user, ring())
    user.app.select_module("SegmentEditor")
    assert not logic.CanUndo()


def test_a_lesion_and_its_curve_move_with_a_hardened_transform(user, slicer, scans, volume, outline, ring):
    import vtk

    segment = add_lesion(user, ring())
    before = scans.segment_voxels(outline, segment)
    shift, parent = vtk.vtkTransform(), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    shift.Translate(9, 0, 0)
    parent.SetAndObserveTransformToParent(shift)
    volume.SetAndObserveTransformNodeID(parent.GetID())
    user.wait()
    volume.HardenTransform()
    user.wait()
    assert np.array_equal(scans.segment_voxels(outline, segment), before)
    user.drag(ring()[0] + (9, 0, 0), ring(4)[0] + (9, 0, 0))
    after = scans.segment_voxels(outline, segment)
    assert 0.8 * before.sum() < (after & before).sum() < before.sum()


def test_the_table_takes_the_views_to_a_lesion_and_lists_those_of_segment_editor(user, scans, outline, ring):
    section = user.panel.lesions
    add_lesion(user, ring(5, 7))
    second = outline.segmentation.GetSegmentation().AddEmptySegment("", "Target 2")
    user.wait()
    assert user.rows(section.table)["Target 2"].text(2) == "empty"
    scans.paint(outline, np.s_[18, 2:6, 2:6], second)
    user.wait()
    row = user.rows(section.table)["Target 2"]
    row.treeWidget().setCurrentItem(row)
    user.settle()
    user.click(user.panel.correction.ends["base"])
    assert (
        row.text(4) == "outside"
        and "outside the gland" in section.details.text
        and outline.corrections.base_slice == 18
    )


def test_a_script_adds_lesions_and_a_refusal_adds_nothing(user, slicer, outline, ring):
    def curve(points):
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode")
        slicer.util.updateMarkupsControlPointsFromArray(node, points)
        return node

    for wrong in ({"curves": curve(ring() + 500)}, {"curves": curve(ring()), "category": 6}):
        with pytest.raises(InputError, match=r"no voxel|1 to 5"):
            user.logic.addLesion(outline, **wrong)
    assert outline.segmentation.GetSegmentation().GetNumberOfSegments() == 3 and not outline.lesion_curves
    user.logic.addLesion(outline, [curve(ring(index=9)), curve(ring(index=11))], name="Spot", category=3)
    (lesion,) = user.logic.measureLesions(outline)
    assert (lesion.name, lesion.category) == ("Spot", 3)
    assert lesion.volume_ml == pytest.approx(np.pi * 0.7**2 * 3 * 0.35, rel=0.06)


def test_the_sectors_tile_the_gland_on_the_patients_sides_and_follow_corrections(
    user, slicer, scans, outline, edge, tmp_path
):
    section = user.panel.lesions
    user.expand(section)
    without = np.asarray(user.app.layout.render("Red"))
    user.click(section.show_sectors)
    assert 0.003 < (np.asarray(user.app.layout.render("Red")) != without).any(axis=2).mean() < 0.05
    for edit in (lambda: user.click_edge(edge(10, 1.2)[0]), lambda: scans.paint(outline, slice(0, 7), erase=True)):
        edit()
        user.wait()
        assert np.array_equal(slicer.util.arrayFromVolume(outline.sectors) != 0, scans.segment_voxels(outline))
    assert not user.panel.scan.use.visible

    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    node = user.logic.sectorMap(user.panel.outline)
    labels, right_mm = slicer.util.arrayFromVolume(node), scans.displayed_voxels(node)[:, 0]
    names = [node.GetDisplayNode().GetColorNode().GetColorName(int(label)) for label in labels[labels != 0]]
    assert set(names) == {sector.name for sector in SECTORS} and section.show_sectors.checked
    is_right = np.char.startswith(names, "right")
    assert right_mm[is_right].min() >= right_mm[~is_right].max() - 0.01


def test_no_added_segment_is_cut_out_of_the_gland(user, slicer, scans, outline):
    editor, gland = user.app.editor, scans.segment_voxels(outline)
    other = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    editor.setSegmentationNode(other)
    settings = editor.mrmlSegmentEditorNode()
    settings.SetOverwriteMode(settings.OverwriteAllSegments)
    scans.paint(outline, np.s_[9:12, 28:36, 30:40], outline.segmentation.GetSegmentation().AddEmptySegment("", "Cyst"))
    editor.setSegmentationNode(other)
    assert settings.GetOverwriteMode() == settings.OverwriteAllSegments
    assert np.array_equal(scans.segment_voxels(outline), gland) and outline.result().review == "automatic"


def test_a_margin_thinner_than_a_slice_is_grown_and_follows_the_gland_until_it_is_edited(
    user, scans, outline, edge, tmp_path
):
    section, gland = user.panel.lesions, scans.segment_voxels(outline)
    user.press(section.margin)
    (margin,) = outline.regions
    grown = scans.segment_voxels(outline, margin)
    assert grown[gland].all() and grown.any(axis=(1, 2)).sum() == gland.any(axis=(1, 2)).sum() + 2
    assert user.rows(section.table)["Prostate margin 3 mm"].text(3) == f"{grown.sum() * 0.007875:.1f} mL"
    user.press(section.margin)
    assert "already" in section.activity.message.text
    for wrong in (0.2, 99, "3"):
        with pytest.raises(InputError, match="margin"):
            user.logic.addMargin(outline, wrong)

    user.click_edge(edge(10, 1.3)[0])
    a_pixel_wider = ndimage.binary_dilation(scans.segment_voxels(outline), np.ones((1, 3, 3)))
    assert scans.segment_voxels(outline, margin)[a_pixel_wider].all()
    user.press(user.panel.correction.undo)
    assert np.array_equal(scans.segment_voxels(outline, margin), grown)
    scans.paint(outline, np.s_[:, 44:], margin, erase=True)
    edited = scans.segment_voxels(outline, margin)
    user.press(user.panel.correction.redo)
    assert np.array_equal(scans.segment_voxels(outline, margin), edited)

    user.logic.export(outline, reports=tmp_path / "report.json", gland=tmp_path / "all.seg.nrrd")
    report = json.loads((tmp_path / "report.json").read_text())
    assert [one["name"] for one in report["structures"]] == ["Prostate margin 3 mm"]
    again = user.logic.fromOutline(outline.volume, scans.load_segmentation(tmp_path / "all.seg.nrrd"))
    assert again.measurements["volume_ml"] == report["volume_ml"]


def test_a_margin_follows_brush_strokes_as_it_does_in_python(user, scans, outline, edge):
    margin = user.logic.addMargin(outline, 3)
    before = scans.segment_voxels(outline, margin)
    for rows in (np.s_[:, 48:], np.s_[:, 44:]):
        scans.paint(outline, rows, erase=True)
    user.logic.approve(outline)
    expected = psl.with_margin(replace(outline.result(), regions=()), 3).regions[0].mask
    assert np.array_equal(scans.segment_voxels(outline, margin), sitk.GetArrayFromImage(expected))
    assert scans.segment_voxels(outline, margin).sum() < before.sum() and outline.result().review == "approved"


def test_a_comment_reaches_the_report_and_withdraws_the_approval(user, outline, ring):
    section = user.panel.lesions
    add_lesion(user, ring())
    user.logic.approve(outline)
    user.type(section.comment, "Abuts the <capsule>")
    assert section.comment.text == "Abuts the <capsule>" and outline.review != "approved"
    assert "Abuts the <capsule>" in user.logic.reportText(outline)


def test_undo_takes_back_a_lesions_curve_with_its_node(user, slicer, scans, outline, ring):
    segment = add_lesion(user, ring())
    flat = scans.segment_voxels(outline, segment)
    user.draw_curve(ring(plane="sagittal"), "Yellow", user.panel.lesions.draw)
    round_ = scans.segment_voxels(outline, segment)
    slicer.mrmlScene.RemoveNode(outline.lesion_curves[1])
    user.wait()
    for control, voxels, count in (("undo", round_, 2), ("undo", flat, 1), ("redo", round_, 2)):
        user.press(getattr(user.panel.correction, control))
        assert np.array_equal(scans.segment_voxels(outline, segment), voxels) and len(outline.lesion_curves) == count
