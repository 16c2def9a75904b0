"""Reviewing a batch folder through the panel, by keyboard."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib import approve, segment_folder
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.imaging.geometry import volume_ml
from Testing.cohort.phantom_cases import ADC, PHANTOM, edit, stand_in
from Testing.cohort.stand_ins import read_table
from Testing.dicom_series import write_series
from Testing.slicer_module.series import add_lesion, shift

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(host, tmp_path_factory):
    """The cases a and b, the doubtful study dicom with its own sagittal T2, and one that was refused."""
    folder = tmp_path_factory.mktemp("finished")
    write_series(PHANTOM.image, folder / "scans/dicom/axial")
    sagittal = sitk.PermuteAxes(PHANTOM.image, (1, 2, 0))[:, :, ::2]
    write_series(sagittal, folder / "scans/dicom/sagittal", SeriesDescription="t2_tse_sag", SeriesNumber=9)
    adc = {"SeriesDescription": "ADC", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "SeriesNumber": 7}
    write_series(ADC, folder / "scans/dicom/adc", **adc)
    for name in "ab":
        sitk.WriteImage(PHANTOM.image, folder / f"scans/{name}.nii")
    (folder / "scans/broken.nii").write_text("no image")
    with pytest.MonkeyPatch.context() as patch:
        stand_in(patch)
        segment_folder(folder / "scans", folder / "out", psa={"a": 5}, export="scan", jobs=1)
    return folder.rename(folder.with_name("reviewed"))


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study") / "out"


@pytest.fixture
def bar(user, out):
    return begin(user, out)


def begin(user, out):
    user.expand(user.panel.cohort)
    user.press(user.panel.cohort.review, out)
    return user.panel.review


def key(user, keys, *answers):
    from PySide6 import QtGui, QtTest

    user.app.answers[:] = answers
    user.window.activateWindow()
    user.window.setFocus()
    user.settle()
    QtTest.QTest.keySequence(user.window, QtGui.QKeySequence(keys))
    user.wait()


def approve_and_next(user):
    user.wait_until(lambda: user.panel.review.approve.enabled)
    key(user, "Ctrl+Return")


def click_outside(user, scans):
    key(user, "E")
    mouse = user.app.layout.mouse("Red")
    mouse.click(scans.edge_points(PHANTOM.gland, 9, scale=1.25)[0])
    user.settle()
    mouse.right_click()
    user.wait()
    return user.panel.outline.measurements["volume_ml"]


def test_a_cohort_is_corrected_and_approved_by_keyboard_and_every_file_follows(user, slicer, scans, out, bar):
    assert [bar.cases.itemText(n) for n in range(bar.cases.count)] == ["1. dicom (doubtful)", "2. a", "3. b"]
    assert bar.progress.text == "0 of 3 approved. 1 more has no result. Every change is saved."
    assert user.panel.outline.find_companions().keys() == {"sagittal"} and not user.panel.approval.approve.visible
    assert "UID" not in user.panel.result.notes.text and "It is uncertain" in user.panel.result.notes.text
    automatic, corrected = user.panel.outline.measurements["volume_ml"], click_outside(user, scans)
    assert corrected > automatic
    approve_and_next(user)
    assert (bar.review.name, user.panel.measurements.psa.text) == ("a", "5")
    nodes = slicer.mrmlScene.GetNumberOfNodes(), slicer.mrmlScene.GetSubjectHierarchyNode().GetNumberOfItems()
    user.type(user.panel.measurements.psa, "7,5")
    approve_and_next(user)
    assert (bar.review.name, user.panel.measurements.psa.text, len(user.logic.outlines())) == ("b", "", 1)
    assert (slicer.mrmlScene.GetNumberOfNodes(), slicer.mrmlScene.GetSubjectHierarchyNode().GetNumberOfItems()) == nodes
    approve_and_next(user)
    assert bar.progress.text.startswith("3 of 3 approved.") and not bar.approve.enabled
    user.press(bar.close)

    assert not bar.widget.visible and not slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode")
    table = read_table(out)
    assert [table[name]["review"] for name in ("a", "b", "dicom")] == ["approved"] * 3 and table["a"]["psa"] == "7.5"
    line, folder = table["dicom"], out / table["dicom"]["folder"]
    volumes = [
        float(line["volume_ml"]),
        json.loads((folder / "report.json").read_text())["volume_ml"],
        volume_ml(sitk.ReadImage(out / f"nifti-export/labelsTr/{folder.name}.nii.gz")),
    ]
    assert volumes == pytest.approx([corrected] * 3, rel=1e-4) and line["status"] == "ok"
    assert float(line["automatic_volume_ml"]) == pytest.approx(automatic, rel=1e-4)
    assert "Approved: 3" in (out / "index.html").read_text() and not list(out.rglob(".draft-*"))


def test_looking_changes_no_file_and_a_double_press_approves_one_case(user, out, monkeypatch):
    before = {path: path.read_bytes() for path in out.glob("cases/*/*")}
    bar = begin(user, out)
    for keys, name in (("PgDown", "a"), ("PgDown", "b"), ("PgDown", "b"), ("PgUp", "a")):
        key(user, keys)
        assert bar.review.name == user.panel.settings.case == name
    user.wait_until(lambda: bar.review.is_written and bar.approve.enabled)
    assert before == {path: path.read_bytes() for path in out.glob("cases/*/*")}
    monkeypatch.setattr("ProstateSegmentationSlicer.panel.review._UNSEEN_MS", 600_000)
    key(user, "Ctrl+Return, Ctrl+Return")
    assert [case["review"] for case in bar.review.rows.values()] == ["automatic", "approved", "automatic"]


def test_a_crash_loses_no_click_and_no_step_of_undo(user, scans, out, bar, tmp_path, monkeypatch):
    monkeypatch.setattr("ProstateSegmentationSlicer.review._REST_MS", 600_000)
    key(user, "PgDown")
    automatic = scans.segment_voxels(user.panel.outline)
    corrected = click_outside(user, scans)
    user.wait_until(lambda: bar.review._writing is None)
    # The disk as a crash at this moment would leave it.
    crashed = shutil.copytree(out.parent, tmp_path / "crashed") / "out"
    assert read_table(crashed)["a"]["review"] == "automatic"
    user.expand(user.panel.cohort)
    user.type(user.panel.cohort.paths["output"], str(crashed))
    user.press(user.panel.cohort.review)
    user.pick(bar.cases, "3. a (corrected)")
    outline = user.panel.outline
    assert outline.measurements["volume_ml"] == corrected and outline.edge_points.GetNumberOfControlPoints() == 1
    user.wait_until(lambda: bar.review.is_written)
    assert float(read_table(crashed)["a"]["volume_ml"]) == pytest.approx(corrected, rel=1e-4)
    key(user, "U")
    assert np.array_equal(scans.segment_voxels(outline), automatic) and outline.review == "automatic"
    user.press(bar.close)
    assert read_table(crashed)["a"]["review"] == "automatic"


@pytest.mark.parametrize("stop", ["scene", "Slicer"])
def test_closing_keeps_the_last_stroke_and_the_review_resumes_at_that_case(user, slicer, scans, out, bar, stop):
    from Testing.slicer_host.pythonqt import real

    user.pick(bar.cases, "3. b")
    outline = user.panel.outline
    user.logic.approve(outline)
    user.app.select_module("SegmentEditor")
    scans.paint(outline, 9, erase=True)
    voxels = scans.segment_voxels(outline)
    if stop == "Slicer":
        real(slicer.app).aboutToQuit.emit()
        assert read_table(out)["b"]["review"] == "corrected"
    slicer.mrmlScene.Clear(0)
    user.app.select_module("ProstateSegmentation")
    user.wait()
    line = read_table(out)["b"]
    assert line["review"] == "corrected" and not bar.widget.visible
    assert np.array_equal(sitk.GetArrayFromImage(sitk.ReadImage(out / line["folder"] / "gland.nii.gz")), voxels)
    assert begin(user, out).review.name == "b"


def test_masks_from_another_program_are_shown_and_followed_whenever_they_were_edited(user, out):
    folders = {name: out / line["folder"] for name, line in read_table(out).items()}
    volumes = {"b": edit(folders["b"] / "gland.nii.gz")}
    bar = begin(user, out)
    user.wait_until(lambda: bar.review.is_written)
    # This one has been read ahead by now.
    volumes["a"] = edit(folders["a"] / "zones.nii.gz")
    approve_and_next(user)
    assert (bar.review.name, user.panel.outline.review) == ("a", "corrected")
    assert user.panel.outline.measurements["volume_ml"] == pytest.approx(volumes["a"])
    user.wait_until(lambda: bar.review.is_written)
    volumes["dicom"] = edit(folders["dicom"] / "gland.nii.gz")
    user.press(bar.close)
    for name, volume in volumes.items():
        line = read_table(out)[name]
        assert (line["review"], float(line["volume_ml"])) == ("corrected", pytest.approx(volume, rel=1e-4))


def test_a_change_that_cannot_be_saved_is_shown_and_given_up_only_on_request(user, scans, out, bar):
    batch = open_batch(out, follow_edits=False)
    user.wait_until(lambda: bar.review.is_written)
    batch.save("dicom", approve(batch.load("dicom").result))
    click_outside(user, scans)
    assert "saved from elsewhere" in bar.warning.text and "saved" not in bar.progress.text
    key(user, "PgDown", False)
    assert bar.review.name == "dicom" and user.panel.outline.review == "corrected"
    key(user, "PgDown", True)
    key(user, "PgUp")
    assert user.panel.outline.review == "approved" and not bar.warning.visible


def test_a_new_automatic_result_or_another_volume_is_not_taken_for_the_case(user, scans, small_scan, out, bar):
    key(user, "PgDown")
    corrected = click_outside(user, scans)
    assert not user.panel.scan.segment.visible
    volume = user.panel.outline.volume
    user.panel.settings.choose(volume, user.logic.process(volume))
    user.wait()
    assert "once you correct or approve it" in bar.warning.text
    other = scans.load_volume(small_scan.path, "Other")
    user.pick(user.panel.scan.selector, "Other")
    assert not bar.approve.enabled and "another volume" in bar.warning.text
    user.press(bar.close)
    assert float(read_table(out)["a"]["volume_ml"]) == pytest.approx(corrected, rel=1e-4)
    assert other.GetScene() and not user.logic.outlines()


def test_scans_that_were_moved_are_asked_for_and_a_wrong_folder_is_named(user, out, tmp_path):
    assert not begin(user, tmp_path).widget.visible and "holds no results" in user.panel.cohort.activity.message.text
    moved = (out.parent / "scans").rename(tmp_path / "archive")
    bar = begin(user, out)
    key(user, "PgDown")
    assert "The scan of a is no longer" in bar.activity.message.text and not bar.approve.enabled
    user.press(bar.locate, moved)
    assert bar.review.name == "a" and user.panel.outline and not bar.locate.visible


def test_a_lesion_is_measured_on_the_studys_adc_and_comes_back(user, slicer, scans, out, bar):
    outline = user.panel.outline
    name = outline.segmentation.GetSegmentation().AddEmptySegment("", "Lesion 1")
    scans.paint(outline, np.s_[8:10, 26:30, 26:30], name)
    user.wait()
    mean = pytest.approx(sitk.GetArrayFromImage(ADC)[8:10, 26:30, 26:30].mean(), rel=0.03)
    assert [lesion.adc_mean for lesion in user.logic.measureLesions(outline)] == [mean]
    key(user, "PgDown")
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 2, "the scan and its labelmap"
    key(user, "PgUp")
    user.wait_until(lambda: bar.review.is_written)
    (lesion,) = json.loads((out / bar.review.rows["dicom"]["folder"] / "report.json").read_text())["lesions"]
    assert lesion["adc_mean"] == mean
    assert [one.volume_ml for one in user.logic.measureLesions(user.panel.outline)] == [
        pytest.approx(lesion["volume_ml"])
    ]


def test_a_script_reviews_a_folder_without_the_panel(host, slicer, out):
    logic = host.module.ProstateSegmentationLogic()
    review = logic.review(out)
    while name := review.next_to_approve():
        logic.approve(logic.refine(review.show(name), base_slice=10))
    review.close()
    lines = [line for line in read_table(out).values() if line["folder"]]
    assert [line["review"] for line in lines] == ["approved"] * 3
    assert all(float(line["volume_ml"]) < float(line["automatic_volume_ml"]) for line in lines)


def test_what_was_approved_with_a_moved_map_is_exported_and_comes_back_whole(user, slicer, scans, out, bar):
    outline, controls = user.panel.outline, user.panel.lesions.diffusion
    name = outline.volume.GetName()
    add_lesion(user, slicer, scans.edge_points(PHANTOM.gland, 9, scale=0.3), comment="Faint")
    click_outside(user, scans)
    user.click(controls.show_adc)
    fitted = user.logic.measureLesions(outline)[0].adc_mean
    shift(slicer, slicer.util.getNode("dicom ADC*"), 6, 2, 0)
    user.type(user.panel.approval.reader, "A. Reader")
    user.wait()
    seen = user.logic.measureLesions(outline)[0].adc_mean
    approve_and_next(user)
    key(user, "PgUp")
    user.wait_until(lambda: bar.review.is_written)
    report = json.loads((out / bar.review.rows["dicom"]["folder"] / "report.json").read_text())
    assert (report["review"], report["reader"]) == ("approved", "A. Reader")
    assert report["lesions"][0]["adc_mean"] == pytest.approx(seen) != fitted
    outline = user.panel.outline
    assert outline.volume.GetName() == name and outline.review == "approved" and not controls.automatic.checked
    assert (len(outline.lesion_curves), outline.edge_points.GetNumberOfControlPoints()) == (1, 1) and outline.can_undo
    assert user.panel.lesions.comment.text == "Faint"


def test_cases_that_arrive_join_the_list_and_leave_the_one_on_show_alone(user, out, bar, monkeypatch):
    outline = user.panel.outline
    user.wait_until(lambda: bar.review.is_written)
    sitk.WriteImage(PHANTOM.image + 1, out.parent / "scans/aa.nii")
    stand_in(monkeypatch)
    segment_folder(out.parent / "scans", out, psa={"a": 5}, export="scan", jobs=1)
    user.wait_until(lambda: bar.cases.count == 4)
    assert bar.cases.itemText(3) == "4. aa" and user.panel.outline == outline
    approve_and_next(user)
    assert bar.progress.text.startswith("1 of 4 approved")
