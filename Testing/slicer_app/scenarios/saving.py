"""Slicer's Save dialog, and opening what it wrote."""

import subprocess
from pathlib import Path

import numpy as np
import qt
import SimpleITK as sitk
import slicer

from .. import events, steps


def save(user, path):
    """Press Ctrl+S, name the scene, and give every file one folder."""

    def answer(dialog):
        table = dialog.findChild("QTableWidget")
        table.cellWidget(0, 1).setCurrentIndex(table.cellWidget(0, 1).findText(path.suffix, qt.Qt.MatchContains))
        table.item(0, 0).setText(path.name)
        dialog.findChild("ctkDirectoryButton", "DirectoryButton").directory = str(path.parent)
        button = dialog.findChild("QDialogButtonBox").button(qt.QDialogButtonBox.Save)
        events.click(button, button.rect.center())

    user.key(qt.Qt.Key_S, qt.Qt.ControlModifier, answer)
    assert path.is_file()


def case_of(user):
    result = user.panel.outline.result()
    return result.digest, result.review, result.history.can_undo, len(result.lesions)


def open_scene(user, path):
    slicer.mrmlScene.Clear(0)
    slicer.util.loadScene(str(path))
    user.wait()


def test_two_patients_saved_into_one_folder_stay_apart(user):
    from ProstateSegmentationSlicer.scene import nodes

    from ProstateSegmentationLib.data.phantom import make_phantom

    (folder := user.folder / "scenes").mkdir()
    cases, centres = {}, {}
    for name, side in (("first", 0.5), ("second", -0.5)):
        slicer.mrmlScene.Clear(0)
        nodes.add_volume(nodes.Volume.of(make_phantom(len(cases)).image), name)
        user.wait()
        user.press(user.panel.scan.segment)
        user.place(user.panel.correction.points, [steps.middle(user.panel.outline, back=-1.15)])
        centres[name] = steps.add_lesion(user, left=side)
        user.press(user.panel.approval.approve)
        cases[name] = case_of(user)
        save(user, folder / f"{name}.mrml")
    save(user, folder / "second.mrb")

    for file in ("first.mrml", "second.mrml", "second.mrb"):
        open_scene(user, folder / file)
        name = file.partition(".")[0]
        assert case_of(user) == cases[name] and cases[name][1:] == ("approved", True, 1)
        assert steps.gland_share_of_3d_view() > 0.1
        for curve in user.panel.outline.lesion_curves:
            assert np.linalg.norm(slicer.util.arrayFromMarkupsControlPoints(curve).mean(axis=0) - centres[name]) < 2
    steps.check_layout(user, user.panel.approval.approve)
    user.screenshot("loaded")

    slicer.util.selectModule("Data")
    for file in ("first.mrml", "second.mrb"):
        open_scene(user, folder / file)
        assert steps.gland_share_of_3d_view() > 0.1


def test_a_scene_from_the_command_line_fills_the_views_in_any_module(user):
    from ProstateSegmentationSlicer.scene import views

    from ProstateSegmentationLib.data.phantom import make_phantom

    phantom, files = make_phantom(), [user.folder / name for name in ("t2.nrrd", "gland.nrrd", "case.mrb")]
    for image, file in zip((phantom.image, phantom.gland), files, strict=False):
        sitk.WriteImage(image, file)
    script = Path(__file__).resolve().parents[3] / "Resources" / "prostate_seg.py"
    command = [slicer.app.launcherExecutableFilePath or slicer.app.applicationFilePath(), "--no-splash"]
    command += ["--no-main-window", "--python-script", script, "--", "measure", *files[:2], "--scene", files[2]]
    subprocess.run(command, check=True, capture_output=True)
    slicer.util.selectModule("Data")
    open_scene(user, files[2])
    assert views.backgrounds() and steps.gland_share_of_3d_view() > 0.1
