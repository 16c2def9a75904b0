"""Segment Editor's effects on a result."""

import numpy as np
import slicer

from .. import steps


def use(user, effect, segment="Prostate", **parameters):
    """Go to Segment Editor by the panel's button, and choose a segment and an effect."""
    user.press(user.panel.correction.edit)
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setCurrentSegmentID(segment)
    user.press(editor.findChild("QToolButton", effect))
    for name, value in parameters.items():
        editor.activeEffect().setParameter(name, str(value))
    return editor.activeEffect()


def volume_ml(user):
    """Back in the panel."""
    user.open_module()
    return user.panel.outline.measurements["volume_ml"]


def test_effects_change_the_measurements_and_the_surface(user):
    outline = steps.segment_demo(user)
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    folder = hierarchy.GetItemParent(hierarchy.GetItemByDataNode(outline.segmentation))
    user.press(user.panel.approval.approve)
    automatic_ml, island = volume_ml(user), steps.middle(outline, left=1.6)

    use(user, "Paint", BrushDiameterIsRelative=0, BrushAbsoluteDiameter=8)
    user.drag(island, island + np.array([0, 4, 0]))
    user.screenshot("editor")
    painted_ml = volume_ml(user)
    assert painted_ml > automatic_ml + 0.1 and outline.review == "corrected"
    assert np.linalg.norm(slicer.util.arrayFromModelPoints(outline.model) - island, axis=1).min() < 5
    steps.check_layout(user, user.panel.approval.approve)

    user.press(use(user, "Islands").self().applyButton)
    assert abs(volume_ml(user) - automatic_ml) < 0.01

    use(user, "Erase", BrushDiameterIsRelative=0, BrushAbsoluteDiameter=8)
    user.drag(steps.middle(outline, left=1), steps.middle(outline, left=0.8))
    erased_ml = volume_ml(user)
    assert erased_ml < automatic_ml - 0.05

    user.press(use(user, "Margin", MarginSizeMm=4).self().applyButton)
    assert volume_ml(user) > 1.2 * erased_ml
    assert hierarchy.GetItemParent(hierarchy.GetItemByDataNode(outline.segmentation)) == folder


def test_painting_a_lesion_leaves_the_gland_alone(user):
    outline = steps.segment_demo(user)
    centre = steps.add_lesion(user)
    gland_ml, (lesion,) = volume_ml(user), outline.regions
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(outline.segmentation, lesion, outline.volume).sum()
    user.press(user.panel.lesions.brush)
    user.drag(centre, steps.middle(outline))
    user.screenshot("brush")
    assert volume_ml(user) == gland_ml
    assert slicer.util.arrayFromSegmentBinaryLabelmap(outline.segmentation, lesion, outline.volume).sum() > voxels


def test_a_margin_below_the_slice_spacing_is_grown(user):
    outline = steps.segment_demo(user)
    gland_ml = volume_ml(user)
    user.press(user.panel.lesions.margin)
    (margin,) = outline.regions
    grown = slicer.util.arrayFromSegmentBinaryLabelmap(outline.segmentation, margin, outline.volume)
    assert user.panel.lesions.margin_mm.value < outline.volume.GetSpacing()[2]
    assert 1.3 < grown.sum() / slicer.util.arrayFromVolume(outline.labelmap).sum() < 1.7 and volume_ml(user) == gland_ml
