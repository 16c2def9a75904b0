"""How the panel and the views look: in both themes, after a visit to another module, and on a large screen."""

import numpy as np
import qt
import slicer

from .. import steps


def set_theme(user, name):
    """As under Application Settings > Appearance."""
    slicer.app.settingsDialog().findChild("qSlicerSettingsStylesPanel").currentStyle = f"{name} Slicer"
    # Qt 6 hands the palette to the windows through the event loop.
    user.wait()
    assert (slicer.util.mainWindow().palette.color(qt.QPalette.Window).lightness() < 128) == (name == "Dark")


def contrast(user, label):
    """Between a label's darkest and lightest pixel, from 0 to 255."""
    image = user.window.grab(qt.QRect(label.mapTo(user.window, qt.QPoint(0, 0)), label.size)).toImage()
    return np.ptp([image.pixelColor(x, y).lightness() for x in range(60) for y in range(image.height())])


def test_every_section_is_whole_and_readable_in_both_themes(user):
    set_theme(user, "Dark")
    panel = user.panel
    steps.segment_demo(user)
    steps.add_lesion(user)
    user.press(panel.fusion.run)
    user.type(panel.measurements.psa, "not a number, and long enough to need a second line in the message")
    sections = {one.text.split()[0]: one for one in panel.frame.widget.findChildren("ctkCollapsibleButton")}
    width = user.view("Red").width
    for theme in ("Dark", "Light"):
        set_theme(user, theme)
        slicer.util.selectModule("Data")
        user.open_module()
        user.press(panel.approval.approve)
        assert user.is_in_sight(panel.approval.activity.message)
        assert min(contrast(user, label) for label in (panel.result.volume, panel.result.quality)) > 120
        for name, shown in sections.items():
            for one in sections.values():
                one.collapsed = one != shown
            user.wait()
            steps.check_layout(user, panel.approval.approve)
            user.screenshot(f"{theme}-{name}")
            assert user.view("Red").width == width
    user.resize(1920, 1080)
    steps.check_layout(user, panel.approval.approve)
    user.screenshot("large")


def test_the_3d_view_is_filled_by_a_translucent_gland_with_its_lesion(user):
    outline = steps.segment_demo(user)
    steps.add_lesion(user)
    view = slicer.app.layoutManager().threeDWidget(0).threeDView()
    view.forceRender()
    renderer, corners = view.renderWindow().GetRenderers().GetFirstRenderer(), []
    for point in slicer.util.arrayFromModelPoints(outline.model)[::20]:
        renderer.SetWorldPoint(*point, 1)
        renderer.WorldToDisplay()
        corners.append(renderer.GetDisplayPoint()[:2])
    assert 0.4 < np.ptp(corners, axis=0).max() / min(renderer.GetSize()) < 0.9
    assert outline.model.GetDisplayNode().GetOpacity() < 0.5
    assert outline.aid("lesions").GetDisplayVisibility() and outline.aid("lesions").GetPolyData().GetNumberOfPoints()
