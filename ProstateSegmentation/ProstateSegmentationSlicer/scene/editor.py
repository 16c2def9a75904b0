"""Slicer's Segment Editor, as it works on a result."""

from contextlib import suppress
from typing import Any

import slicer

from ProstateSegmentationLib.structures import GLAND

from . import segments, views
from .nodes import Node
from .outline import Outline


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


def _widget() -> Any:
    return slicer.util.getModuleWidget("SegmentEditor").editor


def _segmentation() -> Node:
    """The node that the editor works on, or None. Unlike `_widget`, this does not build the editor."""
    settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    return settings and settings.GetSegmentationNode()


def _choose(outline: Outline) -> None:
    _widget().setSegmentationNode(outline.segmentation)
    _widget().setSourceVolumeNode(outline.volume)
