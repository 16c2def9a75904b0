"""Slicer's Segment Editor, as it works on a result."""

from typing import Any

import slicer
import vtk

from ProstateSegmentationLib.structures import GLAND, structure_named

from ..background.exchange import AddedSegment
from . import nodes, segments, views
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
        _choose(outline)
        views.show_companions(outline.volume)


def start_margin(outline: Outline) -> None:
    """Open the Margin effect on a copy of the gland, so that the gland stays as it is."""
    labels = outline.plain().labels
    copy = AddedSegment(structure_named(segments.MARGIN), labels.holding(labels.voxels != 0))
    segments.bring_onto(outline.segmentation, outline.volume)
    (segment,) = segments.write_added(outline.segmentation, [copy])
    open_on(outline, segment, "Margin")


def forget_strokes(outline: Outline) -> None:
    """Empty the editor's Undo, which would take back with a stroke every click and lesion that came after it."""
    if _segmentation() is outline.segmentation:
        # Enabling Undo is the widget's only way to clear it.
        _widget().setUndoEnabled(True)


def allow_overlap_in_results() -> None:
    """From now on, however the editor is opened, painting one segment of a result erases no other.

    By Slicer's default, a lesion, a margin or a zone would be cut out of the gland, and change its volume.
    """
    observed: set[Node] = set()

    def look(*_: object) -> None:
        for settings in nodes.nodes_of_class("vtkMRMLSegmentEditorNode"):
            if settings not in observed:
                observed.add(settings)
                settings.AddObserver(vtk.vtkCommand.ModifiedEvent, _set_overlap)
            _set_overlap(settings)

    for event in (slicer.vtkMRMLScene.NodeAddedEvent, slicer.vtkMRMLScene.EndBatchProcessEvent):
        slicer.mrmlScene.AddObserver(event, look)


def _widget() -> Any:
    return slicer.util.getModuleWidget("SegmentEditor").editor


def _segmentation() -> Node:
    """The node that the editor works on, or None. Unlike `_widget`, this does not build the editor."""
    settings = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    return settings and settings.GetSegmentationNode()


def _choose(outline: Outline) -> None:
    _widget().setSegmentationNode(outline.segmentation)
    _widget().setSourceVolumeNode(outline.volume)


def _set_overlap(settings: Node, *_: object) -> None:
    """The user's own choice comes back when the editor moves on to another segmentation."""
    if not settings.GetScene() or settings.GetScene().IsBatchProcessing():
        return
    own, mode = nodes.kept(settings, "overwrite_mode"), settings.GetOverwriteMode()
    if Outline(settings.GetSegmentationNode()) in Outline.all():
        if mode != settings.OverwriteNone:
            settings.SetOverwriteMode(settings.OverwriteNone)
            nodes.keep(settings, "overwrite_mode", mode)
    elif own is not None:
        nodes.keep(settings, "overwrite_mode", None)
        settings.SetOverwriteMode(own)
