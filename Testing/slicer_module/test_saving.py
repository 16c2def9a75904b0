"""Scenes as Ctrl+S saves them: a file for each node, named after it, in a folder that other scenes share."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from Testing.slicer_module.series import add_lesion, save_and_reload

pytestmark = pytest.mark.slow


def save_into(slicer, folder, name):
    """As the Save dialog does. Returns the file of each node."""
    scene, files = slicer.mrmlScene, {}
    for node in scene.GetNodes():
        if node.IsA("vtkMRMLDisplayableNode") and node.GetSaveWithScene() and node.AddDefaultStorageNode():
            storage = node.GetStorageNode()
            files[node] = folder / f"{node.GetName()}.{storage.GetDefaultWriteFileExtension()}"
            storage.SetFileName(str(files[node]))
            assert storage.WriteData(node)
    scene.SetRootDirectory(str(folder))
    assert scene.Commit(str(folder / name))
    return files


def reopen(user, slicer, path):
    slicer.mrmlScene.Clear(0)
    slicer.mrmlScene.SetURL(str(path))
    assert slicer.mrmlScene.Connect()
    user.wait()
    return user.panel.outline


def test_two_patients_share_no_file_and_a_foreign_curve_overrules_no_lesion(
    user, slicer, scans, small_scan, ring, tmp_path
):
    files, curves, digests = [], [], []
    for name, column in (("first.mrml", 44), ("second.mrml", 28)):
        slicer.mrmlScene.Clear(0)
        volume = scans.load_volume(small_scan.path)
        user.press(user.panel.scan.segment)
        outline = user.panel.outline
        add_lesion(user, slicer, ring(column=column))
        user.logic.refine(outline, edge_points=ring(2, column=2 * column - 33)[:1])
        digests.append(user.logic.approve(outline).result().digest)
        saved = save_into(slicer, tmp_path, name)
        files.append({file for node, file in saved.items() if node is not volume})
        curves.append([saved[outline.lesion_curves[0]], saved[outline.edge_points], saved[outline.lines["width"]]])
    assert len(files[0]) == 8 and not files[0] & files[1]

    for own, foreign in zip(*curves, strict=True):
        shutil.copyfile(foreign, own)
    outline = reopen(user, slicer, tmp_path / "first.mrml")
    assert outline.result().digest == digests[0] and outline.review == "approved"
    assert slicer.util.arrayFromMarkupsControlPoints(outline.lesion_curves[0]) == pytest.approx(ring())


def test_an_outline_whose_scan_was_overwritten_is_doubtful_and_not_approved(
    user, slicer, small_scan, outline, tmp_path
):
    user.logic.approve(outline)
    file = save_into(slicer, tmp_path, "scene.mrml")[outline.volume]
    sitk.WriteImage(sitk.Median(small_scan.image), file)
    outline = reopen(user, slicer, tmp_path / "scene.mrml")
    assert outline.review != "approved" and outline.record["doubtful"]
    assert "voxels have changed" in user.panel.result.notes.text


def test_the_scene_holds_the_librarys_stored_form_and_the_same_voxels_as_python(
    user, slicer, scans, small_scan, outline, edge
):
    automatic = outline.result()
    user.draw_curve(edge(12, 1.15))
    user.click_edge(edge(9, 1.2)[0])
    stored = json.loads(outline.segmentation.GetAttribute("ProstateSegmentation.case"))
    corrections = psl.from_stored(stored, psl.read_scan(small_scan.path)).corrections
    in_python = psl.refine(psl.refine(automatic, corrections.curves), edge_points=corrections.edge_points)
    assert np.array_equal(sitk.GetArrayFromImage(in_python.gland), scans.segment_voxels(outline))


def test_strokes_that_the_panel_has_not_seen_or_not_tidied_survive_saving(user, slicer, scans, outline, tmp_path):
    user.click(user.panel.correction.edit)
    scans.paint(outline, slice(0, 7), erase=True)
    user.wait()
    scans.paint(outline, slice(14, None), erase=True)
    painted = scans.segment_voxels(outline)
    outline = save_and_reload(user, slicer, tmp_path / "scene.mrb")
    assert np.array_equal(sitk.GetArrayFromImage(outline.result().gland), painted) and outline.review == "corrected"


def test_a_case_of_a_later_release_is_named_and_saved_again_as_it_was(user, slicer, outline, tmp_path):
    stored = json.loads(outline.segmentation.GetAttribute("ProstateSegmentation.case")) | {"version": 99}
    outline.segmentation.SetAttribute("ProstateSegmentation.case", json.dumps(stored))
    for _ in range(2):
        assert not save_and_reload(user, slicer, tmp_path / "scene.mrb")
        assert "later release" in user.panel.correction.hint.text and user.panel.correction.hint.visible
