"""A study from Slicer's DICOM database, and its results back into it."""

import numpy as np
import slicer

from .. import steps


def modalities():
    database = slicer.dicomDatabase
    (study,) = database.studiesForPatient(database.patients()[0])
    return {database.fileValue(database.filesForSeries(uid)[0], "0008,0060") for uid in database.seriesForStudy(study)}


def test_a_study_is_windowed_aligned_and_gets_its_objects(user):
    steps.load_study(user, steps.write_study(user.folder / "study", shift_mm=7))
    panel = user.panel
    volume, display = panel.settings.volume, panel.settings.volume.GetDisplayNode()
    assert "sag" not in volume.GetName() and display.GetWindow() == 18000 and not panel.scan.elsewhere.visible
    user.press(panel.scan.segment)
    gland = slicer.util.arrayFromVolume(volume)[slicer.util.arrayFromVolume(panel.outline.labelmap) == 1]
    assert 0.25 < (np.median(gland) - display.GetWindowLevelMin()) / display.GetWindow() < 0.75
    assert panel.result.slices[0].text.startswith("Image ")
    sagittal = slicer.app.layoutManager().sliceWidget("Yellow").sliceLogic().GetBackgroundLayer().GetVolumeNode()
    assert sagittal is not volume and "7.0 mm" in panel.result.alignment.text and not panel.result.notes.visible
    user.screenshot("study")

    display.SetWindowLevel(777, 333)
    user.press(panel.scan.segment)
    assert (display.GetWindow(), display.GetLevel()) == (777, 333)

    user.press(panel.approval.approve)
    user.press(panel.export.presets["pacs"])
    user.press(panel.export.formats["rtstruct"])
    user.press(panel.export.database)
    steps.check_layout(user, panel.export.activity.message)
    user.screenshot("added")
    assert modalities() == {"MR", "SEG", "RTSTRUCT", "SR", "OT"}
