"""Two visits of one patient."""

import slicer

from ProstateSegmentationLib.data.phantom import make_phantom
from Testing.visits import later_visit

from .. import steps


def test_the_visits_are_compared_side_by_side(user):
    from ProstateSegmentationSlicer.scene import nodes

    panel, follow_up, layout = user.panel, user.panel.follow_up, slicer.app.layoutManager()
    steps.segment_demo(user)
    steps.add_lesion(user)
    user.press(panel.approval.approve)
    phantom, usual = make_phantom(), layout.layout
    nodes.add_volume(nodes.Volume.of(later_visit(phantom.image, phantom.gland).image), "Next year")
    user.wait()
    user.pick(panel.scan.selector.findChild("QComboBox"), "Next year")
    user.press(follow_up.segment)
    assert panel.outline.result().prior and follow_up.change.text
    offset_mm = user.slice_node("Red").GetSliceOffset()
    user.press(follow_up.side_by_side)
    assert all(abs(user.slice_node(name).GetSliceOffset() - offset_mm) < 0.01 for name in ("Red", "Prior"))
    steps.check_layout(user, panel.approval.approve)
    user.screenshot("visits")
    assert user.view("Prior").visible and user.view("Red").visible
    user.press(follow_up.take_over)
    assert len(panel.outline.result().lesions) == 1
    user.screenshot("taken")
    slicer.util.selectModule("Data")
    user.wait()
    assert layout.layout == usual
