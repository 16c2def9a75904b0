"""A patient's second visit, with the first as its prior."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import image_like
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.dicom_series import write_series
from Testing.images import voxels
from Testing.slicer_module.series import add_lesion, save_and_reload
from Testing.visits import later_visit

pytestmark = pytest.mark.slow
LATER = {"StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4", "StudyDate": "20210101"}


@pytest.fixture(scope="module")
def visits(small_scan):
    lesion = small_scan.gland * 0
    lesion[41:48, 35:42, 9:12] = 1
    later = later_visit(small_scan.image, small_scan.gland, growth=1.15)
    return SimpleNamespace(lesion=lesion, later=later)


def first_visit(user, scans, small_scan, tmp_path):
    """Loads the first scan, with its true outline as the result."""
    sitk.WriteImage(small_scan.gland, tmp_path / "gland.nrrd")
    volume = scans.load_dicom(user.app, write_series(small_scan.image, tmp_path / "first"), "First")
    user.logic.fromOutline(volume, scans.load_labelmap(tmp_path / "gland.nrrd"))
    user.wait()
    return user.panel.outline


def second_visit(user, scans, image, folder, **tags):
    scans.load_dicom(user.app, write_series(image, folder, **LATER | tags), "Second")
    user.pick(user.panel.scan.selector, "Second")
    user.wait()
    user.expand(user.panel.follow_up)
    user.wait()


def median_grey(slicer, node, mask):
    """From 0 for black to 1 for white."""
    display, median = node.GetDisplayNode(), np.median(slicer.util.arrayFromVolume(node)[voxels(mask) != 0])
    return (median - display.GetWindowLevelMin()) / display.GetWindow()


def test_an_outline_in_the_scene_is_carried_over_and_its_lesion_is_a_guide_until_taken_over(
    real_user, slicer, scans, small_scan, visits, ring, tmp_path
):
    user, section = real_user, real_user.panel.follow_up
    earlier = first_visit(user, scans, small_scan, tmp_path)
    add_lesion(user, slicer, ring(), category=3)
    user.logic.approve(earlier)
    second_visit(user, scans, visits.later.image, tmp_path / "second")
    assert section.priors.currentText == "First (2020-01-01, approved)" and not section.compare.enabled
    user.press(section.segment)
    outline = user.panel.outline
    assert dice(scans.segment_voxels(outline), sitk.GetArrayFromImage(visits.later.labels)) > 0.93
    assert outline.review == "automatic" and not user.logic.measureLesions(outline) and section.guides.checked
    assert user.logic.compare(outline).volume_change_percent == pytest.approx(15, abs=5)
    assert "366 days" in section.change.text and user.rows(section.table)["Lesion 1"].text(2) == "not marked"

    earlier.change(lambda result: psl.refine(result, base_slice=int(np.argwhere(voxels(result.gland))[:, 0].max()) - 1))
    section.redraw()
    assert "has been edited since" in section.hint.text
    earlier.undo()
    section.redraw()
    assert not section.hint.text

    user.press(section.take_over)
    user.pick(section.precise, "PRECISE 4")
    user.wait()
    user.press(user.panel.approval.approve)
    outline = save_and_reload(user, slicer, tmp_path / "scene.mrb")
    user.logic.export(outline, reports=tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["review"], report["prior"]["precise"]) == ("approved", 4)
    assert report["prior"]["lesions"][0]["matched"] == report["lesions"][0]["name"] and section.guides.checked
    user.pick(section.pairing, "None of")
    user.wait()
    assert user.rows(section.table)["Lesion 1"].text(2) == "not marked" and outline.review != "approved"
    user.press(section.remove)
    assert outline.result().prior is None and not outline.aid("prior guides")


def test_a_seg_in_the_database_is_offered_and_the_visits_are_shown_in_linked_views(
    user, slicer, scans, small_scan, visits, tmp_path
):
    user.app.database.insert(write_series(small_scan.image, tmp_path / "first"))
    earlier = psl.with_lesions(psl.from_outline(tmp_path / "first", small_scan.gland), visits.lesion)
    psl.Outputs(dicom_seg=tmp_path / "seg.dcm").write(psl.approve(earlier))
    user.app.database.insert([tmp_path / "seg.dcm"])
    sitk.WriteImage(visits.later.labels, tmp_path / "today.nrrd")
    scans.load_dicom(user.app, write_series(visits.later.image, tmp_path / "second", **LATER))
    scans.load_labelmap(tmp_path / "today.nrrd")
    user.press(user.panel.scan.use)
    section, outline = user.panel.follow_up, user.panel.outline
    user.expand(section)
    user.wait()
    assert section.priors.currentText.startswith("2020-01-01 SEG")
    user.press(section.compare)
    assert np.array_equal(scans.segment_voxels(outline), sitk.GetArrayFromImage(visits.later.labels))
    (lesion,), truth = outline.result().prior.lesions, visits.later.carried(visits.lesion)
    assert dice(sitk.GetArrayFromImage(lesion.guide.image()), sitk.GetArrayFromImage(truth)) > 0.7

    # The host has no layouts, so the view that Slicer would make is made here.
    view, layers = (slicer.mrmlScene.AddNewNodeByClass(f"vtkMRMLSlice{kind}Node") for kind in ("", "Composite"))
    if not slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"):
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLayoutNode")
    try:
        for node in (view, layers):
            node.SetLayoutName("Prior")
        user.press(section.side_by_side)
        user.wait_until(lambda: not section.timer.active)
        red = user.app.layout.logics["Red"].GetSliceNode()
        for leader, follower in ((red, view), (view, red)):
            leader.SetSliceOffset(leader.GetSliceOffset() + 3.5)
            assert follower.GetSliceOffset() == pytest.approx(leader.GetSliceOffset())
        assert layers.GetBackgroundVolumeID() == outline.aid("prior image").GetID()
        display = outline.volume.GetDisplayNode()
        for window in (display.GetWindow(), display.GetWindow() / 2):
            display.AutoWindowLevelOff()
            display.SetWindow(window)
            then = median_grey(slicer, outline.aid("prior image"), outline.result().prior.gland)
            assert then == pytest.approx(median_grey(slicer, outline.volume, outline.result().gland), abs=0.03)
        for node in (outline.segmentation, outline.aid("prior guides")):
            assert not node.GetDisplayNode().IsDisplayableInView(view.GetID())
        assert outline.aid("prior gland").GetDisplayNode().GetViewNodeIDs() == (view.GetID(),)
        user.app.select_module("Data")
        assert not outline.aid("prior image")
    finally:
        for node in (view, layers):
            slicer.mrmlScene.RemoveNode(node)


@pytest.mark.parametrize("is_same_patient", [False, True])
def test_another_patient_id_is_refused_unless_the_user_says_so(
    user, scans, small_scan, visits, tmp_path, is_same_patient
):
    first_visit(user, scans, small_scan, tmp_path)
    second_visit(user, scans, visits.later.image, tmp_path / "second", PatientID="OTHER")
    section = user.panel.follow_up
    assert "another patient ID" in section.priors.currentText
    user.press(section.segment, is_same_patient)
    assert bool(user.panel.outline and user.panel.outline.result().prior) == is_same_patient
    assert is_same_patient or "another patient ID" in section.activity.message.text


def test_another_patients_anatomy_is_not_used_and_says_so(user, scans, small_scan, tmp_path):
    first_visit(user, scans, small_scan, tmp_path)
    back_to_front = image_like(sitk.GetArrayFromImage(small_scan.image)[:, ::-1].copy(), small_scan.image)
    second_visit(user, scans, back_to_front, tmp_path / "second")
    user.press(user.panel.follow_up.segment)
    assert "does not match" in user.panel.follow_up.activity.message.text
    assert user.panel.outline.record["doubtful"] and user.logic.compare(user.panel.outline) is None
