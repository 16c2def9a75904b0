"""The panel's size and colours, and how the views are framed. Testing/slicer_app checks the same in the application."""

import numpy as np
import pytest

from Testing.slicer_host.pythonqt import real

pytestmark = pytest.mark.slow
#: What Slicer leaves for a module on a screen of 768 lines, with the Data Probe open.
LAPTOP_HEIGHT = 425


def is_in_sight(widget):
    return real(widget).visibleRegion().boundingRect() == real(widget).rect()


def test_the_size_that_slicer_is_asked_for_ignores_the_text(user, quick, volume, ring):
    def asked():
        user.settle()
        return user.window.sizeHint().width(), user.window.minimumSizeHint().width()

    before = asked()
    quick.behave("doubt")
    user.press(user.panel.scan.segment)
    user.draw_curve(ring(), button=user.panel.lesions.add)
    user.panel.correction.activity.say("1.2.840" * 40, "error")
    volume.SetName("A long name " * 20)
    for part in (user.panel.export, user.panel.library, user.panel.cohort, user.panel.advanced):
        user.expand(part)
    assert asked() == before
    user.window.resize(before[1], LAPTOP_HEIGHT)
    user.wait()
    assert not real(user.panel.frame.body).horizontalScrollBar().maximum()


def test_the_status_and_approve_stay_in_sight_and_a_message_comes_into_it(user, outline, ring, tmp_path):
    panel = user.panel
    user.window.resize(user.window.width(), LAPTOP_HEIGHT)
    user.draw_curve(ring(), button=panel.lesions.add)
    user.expand(panel.advanced)
    user.wait()
    assert user.window.height() == LAPTOP_HEIGHT and not is_in_sight(panel.correction.points)
    assert all(map(is_in_sight, (panel.result.volume, panel.result.quality, panel.approval.approve)))
    user.press(panel.approval.approve)
    assert is_in_sight(panel.export.export)
    user.press(panel.export.export, tmp_path)
    assert is_in_sight(panel.export.activity.message)


def test_the_text_follows_a_change_of_theme(user, outline):
    from PySide6 import QtGui, QtWidgets

    usual = user.app.palette()
    try:
        for colour in ("#fefefe", "#010101"):
            palette = QtGui.QPalette(usual)
            palette.setColor(QtGui.QPalette.WindowText, colour)
            user.app.setPalette(palette)
            user.settle()
            labels = user.window.findChildren(QtWidgets.QLabel)
            assert {label.palette().windowText().color().name() for label in labels} == {colour}
    finally:
        user.app.setPalette(usual)


def test_a_message_goes_with_its_scene(user, slicer, outline):
    user.press(user.panel.scan.segment)
    assert "earlier result" in user.panel.scan.activity.message.text
    slicer.mrmlScene.Clear(0)
    user.wait()
    assert not user.panel.scan.activity.message.text


def test_a_headers_window_gives_way_to_the_glands_but_the_users_does_not(user, slicer, scans, volume):
    # A full bladder above the gland.
    slicer.util.arrayFromVolume(volume)[-2:] = 9000
    display = volume.GetDisplayNode()
    display.AddWindowLevelPreset(18000, 9000)
    display.SetWindowLevelFromPreset(0)
    display.AutoWindowLevelOff()
    user.press(user.panel.scan.segment)
    gland = slicer.util.arrayFromVolume(volume)[scans.segment_voxels(user.panel.outline)]
    assert 0.25 < (np.median(gland) - display.GetWindowLevelMin()) / display.GetWindow() < 0.75
    display.SetWindowLevel(777, 333)
    user.press(user.panel.scan.segment)
    assert (display.GetWindow(), display.GetLevel()) == (777, 333)


def test_the_camera_is_aimed_at_a_translucent_gland(user, slicer, volume):
    camera = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLCameraNode").GetCamera()
    user.press(user.panel.scan.segment)
    model = user.panel.outline.model
    points = slicer.util.arrayFromModelPoints(model)
    assert np.linalg.norm(camera.GetFocalPoint() - points.mean(axis=0)) < 5
    seen_mm = 2 * camera.GetDistance() * np.tan(np.radians(camera.GetViewAngle() / 2))
    assert 0.5 < np.ptp(points, axis=0).max() / seen_mm < 0.8 and model.GetDisplayNode().GetOpacity() < 0.5
