"""Slicer's Segment Editor, as it works on a result."""

from contextlib import suppress
from typing import Any

import slicer

from ProstateSegmentationLib.structures import GLAND

from . import attributes, segments, views
from .nodes import Node
from .outline import Outline

_ZONES = segments.OWN_IDS[1:]


def open_on(outline: Outline, segment: str = segments.segment_id(GLAND), effect: str = "") -> None:
    """Switch to Segment Editor, with a segment selected and, if one is named, an effect."""
    views.stop_placing()
    slicer.util.selectModule("SegmentEditor")
    _choose(outline)
    _widget().setCurrentSegmentID(segment)
    if effect:
        _widget().setActiveEffectByName(effect)


def turn_to(outline: Outline) -> None:
    """If the editor would open on another result, which is hidden and may be another patient's, give it this one."""
    # With none chosen, it takes the scene's first.
    opened = Outline(_segmentation() or slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode"))
    if opened != outline and opened in Outline.all() and outline.volume.GetID() in views.backgrounds():
        # While Slicer quits, its editor may be gone already.
        with suppress(RuntimeError):
            _choose(outline)
        views.show_companions(outline.volume)


def forget_strokes(outline: Outline) -> None:
    """Empty the editor's Undo, which would take back with a stroke every click and lesion that came after it."""
    if _segmentation() is outline.segmentation:
        # Enabling Undo is the widget's only way to clear it.
        with suppress(RuntimeError):
            _widget().setUndoEnabled(True)


def hide_overlapping_segments() -> None:
    """Some effects give each voxel to just one of the visible segments, so the zones would take the whole gland.

    While such an effect is active on a result, only segments that lie apart are visible. Then the others come back.
    """
    editors = filter(_merges_visible_segments, attributes.nodes_of_class("vtkMRMLSegmentEditorNode"))
    selected = {settings.GetSegmentationNode(): settings.GetSelectedSegmentID() for settings in editors}
    for outline in Outline.all():
        node, display = outline.segmentation, outline.segmentation.GetDisplayNode()
        before = attributes.value(node, "hidden_segments") or []
        if not (before or node in selected):
            continue
        names = node.GetSegmentation().GetSegmentIDs()
        shown = [name for name in names if name in before or display.GetSegmentVisibility(name)]
        hidden = _overlapping(outline, shown, selected[node]) if node in selected and outline.volume else []
        attributes.set_value(node, "hidden_segments", hidden or None)
        for name in shown:
            display.SetSegmentVisibility(name, name not in hidden)


def _merges_visible_segments(settings: Node) -> bool:
    effect = settings.GetActiveEffectName()
    if effect == "Smoothing":
        return bool(settings.GetAttribute("Smoothing.SmoothingMethod") == "JOINT_TAUBIN")
    # Watershed comes with the extension SegmentEditorExtraEffects.
    return effect in ("Fill between slices", "Grow from seeds", "Watershed")


def _overlapping(outline: Outline, names: list[str], selected: str) -> list[str]:
    """The segments to leave out, so that the rest lie apart. The selected one stays, and the zones only together."""
    first = _ZONES if selected in _ZONES else (selected,)
    kept, left_out = list[segments.Mask](), []
    for name in sorted(names, key=lambda name: name not in first):
        mask = segments.read(outline.segmentation, outline.volume, name)
        if name in first or not (name in _ZONES or any(map(mask.overlaps, kept))):
            kept.append(mask)
        else:
            left_out.append(name)
    return left_out


def _widget() -> Any:
    return slicer.util.getModuleWidget("SegmentEditor").editor


def _segmentation() -> Node:
    """The node that the editor works on, or None. Unlike `_widget`, this does not build the editor."""
    settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    return settings and settings.GetSegmentationNode()


def _choose(outline: Outline) -> None:
    _widget().setSegmentationNode(outline.segmentation)
    _widget().setSourceVolumeNode(outline.volume)
