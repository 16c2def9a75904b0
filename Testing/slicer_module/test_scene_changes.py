"""What users do to the scene between two steps of a case: other patients, other modules, copies and transforms."""

import numpy as np
import pytest

from Testing.dicom_series import write_series
from Testing.slicer_module.series import ADC_TAGS, adc_map, add_lesion, shift

pytestmark = pytest.mark.slow


def layers(user, view="Red"):
    return user.app.layout.logics[view].GetSliceCompositeNode()


def test_segmenting_again_keeps_the_lesions_with_their_curves_and_strokes(user, slicer, scans, outline, ring):
    segment = add_lesion(user, slicer, ring(), category=4)
    scans.paint(outline, np.s_[11, 36:40, 42:46], segment)
    outline.segmentation.GetSegmentation().AddEmptySegment("", "Prostate margin")
    user.press(user.panel.scan.segment)
    new = user.panel.outline
    assert new != outline and new.review == "automatic" and "Lesion 1" in user.panel.scan.activity.message.text
    assert [one.as_dict() for one in user.logic.measureLesions(new)] == [
        user.logic.measureLesions(outline)[0].as_dict()
    ]
    (copy,) = new.segmentation.GetSegmentation().GetSegmentIDs()[3:]
    slicer.mrmlScene.RemoveNode(new.lesion_curves[0])
    user.wait()
    assert scans.segment_voxels(new, copy).sum() == 16 < scans.segment_voxels(outline, segment).sum()

    label = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    label.CopyContent(outline.labelmap)
    user.press(user.panel.scan.use)
    assert user.panel.outline != new
    assert [lesion.category for lesion in user.logic.measureLesions(user.panel.outline)] == [4]


def test_the_views_follow_the_panel_to_the_next_patient_and_back_on_deletion(user, slicer, scans, small_scan, outline):
    layers(user).SetLabelVolumeID(outline.labelmap.GetID())
    second = scans.load_volume(small_scan.path, "Next patient")
    user.pick(user.panel.scan.selector, "Next patient")
    assert not layers(user).GetLabelVolumeID()
    layers(user, "Yellow").SetBackgroundVolumeID(outline.volume.GetID())
    slicer.mrmlScene.RemoveNode(second)
    user.wait()
    assert user.panel.outline == outline and outline.segmentation.GetDisplayVisibility()
    assert layers(user).GetBackgroundVolumeID() == outline.volume.GetID()


def test_segment_editor_opens_on_the_result_on_show_and_undoes_no_click_of_another(user, scans, outline):
    scans.paint(outline, slice(0, 6), erase=True)
    user.app.select_module("ProstateSegmentation")
    user.press(user.panel.scan.segment)
    user.app.select_module("SegmentEditor")
    settings, second = user.app.editor.mrmlSegmentEditorNode(), user.panel.outline
    assert settings.GetSegmentationNode() is second.segmentation

    scans.paint(second, slice(0, 6), erase=True)
    user.app.select_module("ProstateSegmentation")
    user.logic.refine(second, base_slice=12)
    user.panel.settings.choose(user.logic.loadDemo())
    user.wait()
    user.app.select_module("SegmentEditor")
    assert not user.app.editor.logic.CanUndo()


@pytest.mark.parametrize("change", ["cloned", "its volume deleted"])
def test_a_result_without_a_volume_can_be_started_from(user, slicer, scans, small_scan, outline, change):
    scans.paint(outline, slice(0, 8), erase=True)
    voxels = scans.segment_voxels(outline)
    if change == "cloned":
        # As the Data module's Clone does, this copies the attributes and none of the links.
        clone = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        clone.CreateDefaultDisplayNodes()
        clone.CopyContent(outline.segmentation)
    else:
        slicer.mrmlScene.RemoveNode(outline.volume)
        scans.load_volume(small_scan.path)
    user.press(user.panel.scan.use)
    assert user.panel.outline != outline and np.array_equal(scans.segment_voxels(user.panel.outline), voxels)


def test_the_studys_adc_moves_with_the_t2_and_is_offered_to_no_other(user, slicer, scans, small_scan, ring, tmp_path):
    volume = scans.load_dicom(user.app, write_series(small_scan.image, tmp_path / "t2"))
    user.app.database.insert(write_series(adc_map(small_scan), tmp_path / "adc", SeriesNumber=8, **ADC_TAGS))
    user.press(user.panel.scan.segment)
    add_lesion(user, slicer, ring())
    (before,) = user.logic.measureLesions(user.panel.outline)
    shift(slicer, volume, 25, 0, 0)
    assert user.logic.measureLesions(user.panel.outline)[0].adc_mean == before.adc_mean == pytest.approx(700, abs=35)

    scans.load_volume(small_scan.path, "Next patient")
    user.pick(user.panel.scan.selector, "Next patient")
    user.press(user.panel.scan.segment)
    user.expand(user.panel.lesions)
    assert user.panel.lesions.diffusion.maps.count == 2, "the study's own, and the first T2"


def test_lesions_stay_where_displayed_if_the_segmentation_alone_was_moved(user, slicer, outline, ring):
    add_lesion(user, slicer, ring())
    shift(slicer, outline.segmentation, 6, 0, 0)
    moved = user.logic.measureLesions(outline)[0].axial.ends
    add_lesion(user, slicer, ring(column=28))
    user.logic.refine(outline, base_slice=12)
    first, second = (np.array(lesion.axial.ends) for lesion in user.logic.measureLesions(outline))
    assert np.allclose(first, moved)
    assert second.mean(axis=0) * (-1, -1, 1) == pytest.approx(ring(column=28).mean(axis=0), abs=1.5)


def test_a_scene_saved_from_the_panel_opens_with_its_segments_in_every_view(user, slicer, outline, ring, tmp_path):
    add_lesion(user, slicer, ring(), name="Lesion A & B")
    assert outline.segmentation.GetDisplayNode().GetViewNodeIDs()
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    user.app.select_module("SegmentEditor")
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.wait()
    (loaded,) = user.logic.outlines()
    assert [lesion.name for lesion in user.logic.measureLesions(loaded)] == ["Lesion A & B"]
    assert not (
        loaded.segmentation.GetDisplayNode().GetViewNodeIDs() or loaded.model.GetDisplayNode().GetVisibility2D()
    )


def test_a_volume_that_has_lost_its_voxels_shows_no_figures_until_they_are_back(user, volume, outline):
    user.logic.refine(outline, base_slice=12)
    image = volume.GetImageData()
    volume.SetAndObserveImageData(None)
    user.wait()
    assert not user.panel.result.widget.visible
    volume.SetAndObserveImageData(image)
    user.wait()
    assert user.panel.outline == outline and user.panel.correction.undo.enabled


def test_a_report_that_is_refused_leaves_no_earlier_one_on_the_clipboard(user, outline):
    user.app.clipboard().setText("The report of the patient before")
    user.type(user.panel.measurements.psa, "high")
    user.expand(user.panel.export)
    user.press(user.panel.export.copy)
    assert "number" in user.panel.export.activity.message.text and not user.app.clipboard().text()
