"""A folder of scans, segmented from the panel and reviewed by keyboard."""

import qt
import SimpleITK as sitk

from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.data.phantom import make_phantom

from .. import events, steps
from ..user import choose

UID = "1.2.826.0.1.3680043.8.498.12345678901234567890123456789012345678"


def test_a_folder_is_reviewed_by_keyboard(user):
    panel, scans, output = user.panel, user.folder / "scans", user.folder / "results"
    steps.write_study(scans / UID)
    sitk.WriteImage(make_phantom(1).image, scans / "b.nrrd")
    output.mkdir()
    user.press(panel.cohort.browse["folder"], choose(scans))
    user.press(panel.cohort.browse["output"], choose(output))
    user.press(panel.cohort.run)
    assert panel.cohort.activity.message.text.startswith("Segmented 2 of 2")
    width = user.view("Red").width
    user.press(panel.cohort.review)
    bar, first = panel.review, panel.review.review.name
    user.wait_until(lambda: bar.approve.enabled)
    user.screenshot("review")
    steps.check_layout(user, bar.approve, bar.next, panel.correction.points, panel.correction.undo)

    automatic_ml = panel.outline.measurements["volume_ml"]
    for _ in range(2):
        user.key(qt.Qt.Key_E)
        user.click_at(steps.middle(panel.outline, left=1.15))
        user.wait()
        events.click(user.view("Red"), qt.QPoint(20, 20), events.RIGHT)
        user.wait()
    user.key(qt.Qt.Key_U)
    corrected_ml = panel.outline.measurements["volume_ml"]
    assert corrected_ml > automatic_ml
    user.key(qt.Qt.Key_PageDown)
    assert bar.review.name != first
    user.key(qt.Qt.Key_PageUp)
    assert panel.outline.measurements["volume_ml"] == corrected_ml and panel.correction.undo.enabled
    assert not panel.outline.volume.GetName().endswith("_1")

    for _ in range(2):
        user.wait_until(lambda: bar.approve.enabled)
        steps.check_layout(user, bar.approve)
        user.key(qt.Qt.Key_Return, qt.Qt.ControlModifier)
    user.screenshot("reviewed")
    assert user.view("Red").width == width
    user.press(bar.close)
    batch = open_batch(output)
    assert [case["review"] for case in batch.cases()] == ["approved", "approved"]
    assert abs(batch.load(first).result.volume_ml - corrected_ml) < 1e-6
