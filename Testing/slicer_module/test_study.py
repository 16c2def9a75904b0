"""A study of three planes: which series is preselected, and what the views show."""

import re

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
    # The module's own nodes end in their volume's code.
    return [re.sub(r" \w{6}$", "", scene.GetNodeByID(one).GetName()) for one in ids]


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


def test_a_series_in_which_the_patient_moved_is_shown_aligned_and_the_users_own_stays(user, slicer, scans, study):
    files = study(shift_mm=8)
    scans.load_dicom(user.app, files["tra"], "tra")
    user.press(user.panel.scan.segment)
    own = scans.load_dicom(user.app, files["sag"], "sag")
    origin = own.GetOrigin()
    user.wait()
    outline = user.panel.outline
    (note,), aligned = outline.alignment_notes, outline.find_companions()["sagittal"]
    assert np.subtract(aligned.GetOrigin(), origin) == pytest.approx([0, 0, -8], abs=1) and own.GetOrigin() == origin
    assert "sagittal T2 was aligned" in note and note in user.panel.result.alignment.text
    assert not outline.motion_warnings
    assert backgrounds(user)[1] == "tra sagittal"


def test_a_series_that_fits_nowhere_is_shown_with_a_warning(user, scans, small_scan, tmp_path):
    scans.load_dicom(user.app, write_series(small_scan.image, tmp_path / "tra"), "tra")
    noise = sitk.AdditiveGaussianNoise(in_plane(small_scan.image, "sag") * 0 + 500, 80, seed=1)
    user.app.database.insert(write_series(noise, tmp_path / "sag", SeriesDescription="t2_tse_sag", SeriesNumber=4))
    user.press(user.panel.scan.segment)
    (warning,) = user.panel.outline.motion_warnings
    assert "could not be aligned" in warning and warning in user.panel.result.notes.text


def test_files_count_as_one_study_only_if_their_names_differ_in_the_plane_alone(user, scans, small_scan, tmp_path):
    images = {"case7_sag": "sag", "case8_cor": "cor", "case7_t2w": None}
    for name, plane in images.items():
        sitk.WriteImage(in_plane(small_scan.image, plane) if plane else small_scan.image, tmp_path / f"{name}.nii.gz")
        scans.load_volume(tmp_path / f"{name}.nii.gz", name)
        user.wait()
    user.press(user.panel.scan.segment)
    assert backgrounds(user) == ["case7_t2w", "case7_sag", "case7_t2w"]
