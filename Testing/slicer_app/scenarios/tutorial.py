"""The tutorial, by mouse."""

import json

import numpy as np
import qt
import slicer

from .. import steps
from ..user import accept, choose


def test_the_tutorial(user):
    """Each state is checked for its layout, and leaves a picture."""
    panel, red = user.panel, user.view("Red")
    place = red.mapToGlobal(qt.QPoint(0, 0)).x(), red.width, red.height

    def look(name, *in_sight):
        steps.check_layout(user, *in_sight)
        assert (red.mapToGlobal(qt.QPoint(0, 0)).x(), red.width, red.height) == place, "the views have moved"
        user.screenshot(name)

    look("empty", panel.scan.demo)
    user.press(panel.scan.demo)
    look("start", panel.scan.segment)
    user.press(panel.scan.segment)
    outline, approve = panel.outline, panel.approval.approve
    automatic_ml = outline.measurements["volume_ml"]
    assert 35 < automatic_ml < 55 and "likely" in panel.result.volume.text
    look("segmented", approve, panel.correction.points, panel.correction.undo)
    user.type(panel.measurements.psa, "6.5")
    assert f"{6.5 / automatic_ml:.3f}" in panel.measurements.density.text
    user.press(panel.measurements.lines["width"])
    look("result", approve)
    user.press(panel.measurements.show_lines)

    used = steps.gland_slices(outline)
    user.scroll_to(steps.point_in(outline, used[1]))
    user.press(panel.correction.ends["apex"])
    assert steps.gland_slices(outline)[0] == used[1]
    before_ml, point = outline.measurements["volume_ml"], steps.middle(outline, left=-1.15)
    user.place(panel.correction.points, [point])
    assert outline.measurements["volume_ml"] > before_ml
    assert np.linalg.norm(steps.middle(outline, left=-1) - point) < 3
    look("correct", approve)
    user.press(panel.correction.undo)
    assert outline.measurements["volume_ml"] == before_ml

    steps.add_lesion(user)
    user.pick(panel.lesions.category, "PI-RADS 4")
    user.press(panel.lesions.show_sectors)
    panel.frame.reveal(panel.lesions.widget)
    user.wait()
    look("lesion", approve)
    user.press(panel.lesions.show_sectors)

    user.press(approve)
    assert outline.review == "approved" and not panel.export.presets["pacs"].enabled
    look("export", panel.export.presets["research"], panel.export.export)
    user.press(panel.export.presets["research"])
    (exported := user.folder / "exported").mkdir()
    user.press(panel.export.export, choose(exported))
    look("exported", panel.export.activity.message)
    report = json.loads(next(exported.glob("*.json")).read_text("utf-8"))
    (lesion,) = report["lesions"]
    assert (report["review"], lesion["category"]) == ("approved", 4) and 9 < lesion["diameter_mm"] < 11.5
    assert panel.result.volume.text == f"Volume {report['volume_ml']:.1f} mL"
    assert list(exported.glob("*.nii.gz")) and list(exported.glob("*.seg.nrrd"))
    user.press(panel.export.copy)
    assert f"{report['volume_ml']:.1f} mL" in slicer.app.clipboard().text()

    user.click(panel.teaching.add, accept)
    user.wait_until(lambda: panel.settings.library)
    look("library", approve)
    slicer.mrmlScene.Clear(0)
    user.wait()
    assert not panel.export.activity.message.text and not panel.outline
    look("closed", panel.scan.demo)


def test_cancel_reload_and_the_self_test(user):
    user.press(user.panel.scan.demo)
    user.click(user.panel.scan.segment)
    user.press(user.panel.scan.activity.cancel)
    assert user.panel.scan.activity.message.text == "Cancelled." and not user.panel.outline
    slicer.util.reloadScriptedModule("ProstateSegmentation")
    user.open_module()
    user.press(user.panel.scan.segment)
    steps.check_layout(user, user.panel.approval.approve)

    import ProstateSegmentation

    ProstateSegmentation.ProstateSegmentationTest().runTest()
