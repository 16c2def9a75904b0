"""Segment Editor's effects that merge the visible segments into one labelmap, and write each back from it."""

import numpy as np
import pytest

from Testing.slicer_module.series import add_lesion

pytestmark = pytest.mark.slow
ZONES = ["Peripheral_zone", "Transition_zone"]


@pytest.fixture
def settings(user, slicer, outline, ring):
    """The editor, on a gland with zones, a lesion and a margin."""
    add_lesion(user, slicer, ring())
    user.expand(user.panel.lesions)
    user.press(user.panel.lesions.margin)
    user.click(user.panel.correction.edit)
    return user.app.editor.mrmlSegmentEditorNode()


def visible(outline):
    names = outline.segmentation.GetSegmentation().GetSegmentIDs()
    return [name for name in names if outline.segmentation.GetDisplayNode().GetSegmentVisibility(name)]


def voxels_after_merging(slicer, outline):
    """How many each visible segment keeps in the labelmap that the effects start from."""
    from ProstateSegmentationSlicer.scene.nodes import strings
    from vtk.util import numpy_support

    names, merged = visible(outline), slicer.vtkOrientedImageData()
    extent = slicer.vtkSegmentation.EXTENT_UNION_OF_SEGMENTS
    assert outline.segmentation.GenerateMergedLabelmapForAllSegments(merged, extent, None, strings(names))
    labels = numpy_support.vtk_to_numpy(merged.GetPointData().GetScalars())
    return {name: np.count_nonzero(labels == label) for label, name in enumerate(names, 1)}


@pytest.mark.parametrize("effect", ["Fill between slices", "Grow from seeds"])
def test_no_segment_loses_voxels_to_another(slicer, scans, outline, settings, effect):
    every = visible(outline)
    whole = {name: scans.segment_voxels(outline, name).sum() for name in every}
    assert len(every) == 5 and voxels_after_merging(slicer, outline) != whole

    settings.SetActiveEffectName(effect)
    for selected in every:
        settings.SetSelectedSegmentID(selected)
        expected = ZONES if selected in ZONES else [selected]
        assert voxels_after_merging(slicer, outline) == {name: whole[name] for name in expected}

    settings.SetActiveEffectName("Paint")
    assert visible(outline) == every and outline.review == "automatic"


def test_only_joint_smoothing_hides_segments(outline, settings):
    settings.SetActiveEffectName("Smoothing")
    for method, count in (("MEDIAN", 5), ("JOINT_TAUBIN", 1), ("GAUSSIAN", 5)):
        # As an effect sets its parameters.
        settings.SetDisableModifiedEvent(True)
        settings.SetAttribute("Smoothing.SmoothingMethod", method)
        settings.SetDisableModifiedEvent(False)
        settings.InvokeCustomModifiedEvent(settings.EffectParameterModified)
        assert len(visible(outline)) == count


def test_seeds_outside_the_gland_stay_visible_and_what_the_user_hid_stays_hidden(scans, outline, settings):
    lesion, margin = outline.regions
    outline.segmentation.GetDisplayNode().SetSegmentVisibility(lesion, False)
    seeds = outline.segmentation.GetSegmentation().AddEmptySegment("Background")
    scans.paint(outline, np.s_[10, 2:6, 2:6], seeds)
    settings.SetActiveEffectName("Grow from seeds")
    assert visible(outline) == ["Prostate", seeds]
    settings.SetActiveEffectName("")
    assert visible(outline) == ["Prostate", *ZONES, margin, seeds]


def test_a_scene_that_was_saved_during_an_effect_gets_its_segments_back(user, slicer, outline, settings, tmp_path):
    every = visible(outline)
    settings.SetActiveEffectName("Fill between slices")
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    user.app.editor.mrmlSegmentEditorNode().SetActiveEffectName("")
    user.app.select_module("ProstateSegmentation")
    user.wait()
    assert visible(user.panel.outline) == every
