"""A study of three planes: which series is preselected, and what the views show."""

import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.io.reading import read_scan
from ProstateSegmentationLib.structures import GLAND
from Testing.dicom_series import write_series
from Testing.slicer_module.series import in_plane

pytestmark = pytest.mark.slow


@pytest.fixture
def study(small_scan, tmp_path):
    """Writes a study, and returns the files of each series."""

    def write(shift_mm=0.0):
        images = {"sag": in_plane(small_scan.image, "sag", shift_mm), "tra": small_scan.image}
        images["cor"] = in_plane(small_scan.image, "cor")
        return {
            name: write_series(
                image, tmp_path / "study" / name, SeriesDescription=f"t2_tse_{name}", SeriesNumber=number
            )
            for number, (name, image) in enumerate(images.items(), 3)
        }

    return write


def backgrounds(user):
    scene = user.logic.getParameterNode().GetScene()
    ids = (logic.GetSliceCompositeNode().GetBackgroundVolumeID() for logic in user.app.layout.logics.values())
    return [scene.GetNodeByID(one).GetName() for one in ids]


def test_the_commands_series_is_preselected_until_the_user_chooses(user, scans, small_scan, study, tmp_path):
    files, selector = study(), user.panel.scan.selector
    for name in ("sag", "tra", "cor"):
        scans.load_dicom(user.app, files[name], name)
    user.wait()
    assert set(read_scan(tmp_path / "study").dicom_files) == set(files[selector.currentNode().GetName()])
    assert selector.currentNode().GetName() == "tra"
    user.pick(selector, "cor")
    scans.load_dicom(user.app, write_series(small_scan.image, tmp_path / "repeat", SeriesNumber=9), "repeat")
    user.wait()
    assert selector.currentNode().GetName() == "cor"


def test_another_patients_series_is_neither_preselected_nor_shown(user, scans, small_scan, study, tmp_path):
    scans.load_dicom(user.app, study()["sag"], "sag")
    other = {"PatientID": "OTHER", "StudyInstanceUID": "1.2.3"}
    scans.load_dicom(user.app, write_series(small_scan.image, tmp_path / "other", **other), "other")
    user.wait()
    assert user.panel.settings.volume.GetName() == "sag"
    user.pick(user.panel.scan.selector, "other")
    user.press(user.panel.scan.segment)
    assert backgrounds(user) == ["other"] * 3


def test_the_studys_own_planes_are_shown_with_the_smooth_outline(user, slicer, scans, study):
    files = study()
    scans.load_dicom(user.app, files["tra"], "tra")
    scans.load_dicom(user.app, files["sag"], "sag")
    user.app.database.insert(files["cor"])
    user.press(user.panel.scan.segment)
    outline = user.panel.outline
    assert backgrounds(user) == ["tra", "sag", "tra coronal"] and not outline.motion_warnings

    def shown_in(node, view):
        display = node.GetDisplayNode()
        return bool(display.GetVisibility2D() and display.IsDisplayableInView(f"vtkMRMLSliceNode{view}"))

    assert [shown_in(outline.model, view) for view in ("Red", "Yellow", "Green")] == [False, True, True]
    assert [shown_in(outline.segmentation, view) for view in ("Red", "Yellow", "Green")] == [True, False, False]
    assert (np.abs(np.asarray(user.app.layout.render("Yellow")).astype(int) - GLAND.rgb).max(axis=2) < 30).sum() > 300
    user.click(user.panel.correction.edit)
    assert shown_in(outline.segmentation, "Yellow") and not shown_in(outline.model, "Yellow")

    # Slicer's Segment Editor puts its source volume in every view.
    slicer.util.setSliceViewerLayers(background=outline.volume)
    user.app.select_module("ProstateSegmentation")
    assert backgrounds(user) == ["tra", "sag", "tra coronal"]
    user.press(user.panel.scan.segment)
    assert backgrounds(user) == ["tra", "sag", "tra coronal"]
    assert slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 3 + 2


def test_the_panel_warns_if_the_patient_moved(user, scans, study):
    files = study(shift_mm=8)
    scans.load_dicom(user.app, files["tra"], "tra")
    user.press(user.panel.scan.segment)
    scans.load_dicom(user.app, files["sag"], "sag")
    user.wait()
    (warning,) = user.panel.outline.motion_warnings
    assert warning.startswith("Sagittal T2") and warning in user.panel.result.quality.text


def test_files_count_as_one_study_only_if_their_names_differ_in_the_plane_alone(user, scans, small_scan, tmp_path):
    images = {"case7_sag": "sag", "case8_cor": "cor", "case7_t2w": None}
    for name, plane in images.items():
        sitk.WriteImage(in_plane(small_scan.image, plane) if plane else small_scan.image, tmp_path / f"{name}.nii.gz")
        scans.load_volume(tmp_path / f"{name}.nii.gz", name)
        user.wait()
    user.press(user.panel.scan.segment)
    assert backgrounds(user) == ["case7_t2w", "case7_sag", "case7_t2w"]
