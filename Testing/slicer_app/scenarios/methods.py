"""The two papers' controls: the level-set seed curve, and the fusion's stages."""

import qt
import slicer

from ProstateSegmentationLib.data.phantom import make_phantom

from .. import events, steps


def test_a_seed_grows_to_the_edge_and_can_be_stepped_back(user):
    panel, seed = user.panel, user.panel.seed
    outline = steps.segment_demo(user)
    automatic_ml = outline.measurements["volume_ml"]
    user.place(seed.draw, steps.ring(user, steps.middle(outline), 8))
    user.wait_until(lambda: "settled" in seed.hint.text)
    user.wait()
    assert outline.shown_result().level_set and abs(outline.measurements["volume_ml"] / automatic_ml - 1) < 0.1
    user.reach(seed.steps)
    events.key(seed.steps, qt.Qt.Key_Home)
    events.key(seed.steps, qt.Qt.Key_Right)
    user.wait()
    steps.check_layout(user, panel.approval.approve)
    user.screenshot("seed")
    user.press(seed.use)
    assert outline.measurements["volume_ml"] < 0.8 * automatic_ml and outline.review == "corrected"
    user.press(panel.correction.undo)
    assert abs(outline.measurements["volume_ml"] / automatic_ml - 1) < 0.1


def test_the_stages_are_shown_and_follow_lambda(user):
    from ProstateSegmentationSlicer.scene import nodes

    panel, fusion = user.panel, user.panel.fusion
    outline = steps.segment_demo(user)
    nodes.write_volume(nodes.add_node("vtkMRMLLabelMapVolumeNode", "Truth"), nodes.Volume.of(make_phantom().gland))
    # The panel now offers that outline in a new row, which moves all below it.
    user.wait()
    layers = slicer.app.layoutManager().sliceWidget("Red").sliceLogic().GetSliceCompositeNode()
    user.press(fusion.run)
    assert all(name in fusion.dice.text for name in ("network", "vote", "propagation", "refinement"))
    for name, title in (("map", "The propagation"), ("atlas", "Atlas ")):
        user.pick(fusion.shown, title)
        assert layers.GetForegroundVolumeID()
        steps.check_layout(user, panel.approval.approve)
        user.screenshot(name)
    user.pick(fusion.shown, "The outline alone")
    assert not layers.GetForegroundVolumeID()
    before_ml = outline.measurements["volume_ml"]
    user.type(fusion.form.controls["lambda_"], "0.6")
    assert outline.measurements["volume_ml"] != before_ml and layers.GetLabelVolumeID()
    user.screenshot("moved")
