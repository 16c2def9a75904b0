"""What the slice views and the 3D view show. It works on nodes, so it does no harm where there are no views."""

import numpy as np
import slicer
from numpy.typing import ArrayLike

from ProstateSegmentationLib.structures import GLAND

from ..background.exchange import Array
from . import nodes, segments
from .nodes import Node
from .outline import Outline

#: The views zoom until their shorter side spans this many times the gland's largest diameter.
_ZOOM = 2.4
_CURVE_COLOUR = (1.0, 0.35, 0.85)


def backgrounds() -> set[str]:
    """The IDs of the volumes that the slice views show."""
    return {view.GetBackgroundVolumeID() for view in nodes.nodes_of_class("vtkMRMLSliceCompositeNode")} - {None, ""}


def shown_instead_of(volume: Node) -> list[str]:
    """The names of the volumes in the slice views, if this one is not among them."""
    shown = [] if volume.GetID() in backgrounds() else map(slicer.mrmlScene.GetNodeByID, backgrounds())
    return sorted(node.GetName() for node in shown if node)


def hide_results_of_others(volume: Node) -> None:
    """Hide the results of every other volume, whether it is still in the scene or not."""
    for other in Outline.all():
        if other.volume is not volume:
            _set_visible(other, False)


def _set_visible(outline: Outline, visible: bool) -> None:
    for node in filter(None, (outline.segmentation, outline.model)):
        node.SetDisplayVisibility(visible)
    if not visible:
        show_lines(outline, False)


def show(volume: Node, outline: Outline | None) -> None:
    """Show a volume with one result alone, so that another scan's outline never lies over it."""
    likelihood = outline.likelihood if outline else None
    for other in Outline.all():
        _set_visible(other, other == outline)
    others = {other.likelihood.GetID() for other in Outline.all() if other.likelihood}
    for view in nodes.nodes_of_class("vtkMRMLSliceCompositeNode"):
        if view.GetForegroundVolumeID() in others:
            view.SetForegroundVolumeID(None)
    if likelihood:
        slicer.util.setSliceViewerLayers(foreground=likelihood, foregroundOpacity=0.3)
    slicer.util.setSliceViewerLayers(background=volume, fit=backgrounds() != {volume.GetID()})


def show_lines(outline: Outline, visible: bool) -> None:
    for line in outline.lines.values():
        line.SetDisplayVisibility(visible)


def jump_to_gland(outline: Outline) -> None:
    """Turn the views to the scan's own planes, and centre and zoom them on the gland."""
    if not outline.measurements:
        return
    side_mm = _ZOOM * max(outline.measurements[f"{name}_mm"] for name in outline.measurements["lines"])
    for view in nodes.nodes_of_class("vtkMRMLSliceNode"):
        width, height, depth = view.GetFieldOfView()
        view.SetFieldOfView(side_mm * width / min(width, height), side_mm * height / min(width, height), depth)
    _jump(outline, _position_lps(outline, _middle_voxel(outline)))
    if layout := slicer.app.layoutManager():
        layout.resetThreeDViews()


def jump_to_slice(outline: Outline, index: int) -> None:
    voxel = _middle_voxel(outline)
    voxel[outline.record["slice_axis"]] = index
    _jump(outline, _position_lps(outline, voxel))


def jump_to_line(outline: Outline, name: str) -> None:
    show_lines(outline, True)
    if outline.measurements:
        _jump(outline, np.mean(outline.measurements["lines"][name], axis=0))


def start_curve(volume: Node) -> Node:
    """Add a closed curve that moves with the volume, and let the user place its points."""
    curve = nodes.add_node("vtkMRMLMarkupsClosedCurveNode", slicer.mrmlScene.GetUniqueNameByString("Seed curve"))
    curve.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    curve.GetDisplayNode().SetSelectedColor(_CURVE_COLOUR)
    curve.GetDisplayNode().SetGlyphScale(2.0)
    curve.GetDisplayNode().SetPropertiesLabelVisibility(False)
    slicer.modules.markups.logic().SetActiveList(curve)
    slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()
    return curve


def stop_placing() -> None:
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()


def open_in_segment_editor(outline: Outline) -> None:
    stop_placing()
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(outline.segmentation)
    editor.setSourceVolumeNode(outline.volume)
    editor.setCurrentSegmentID(segments.segment_id(GLAND))
    # The zones overlap the gland. By default, painting one segment would erase the others beneath the brush.
    editor.mrmlSegmentEditorNode().SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)


def _middle_voxel(outline: Outline) -> Array:
    """The (i, j, k) index nearest the gland's centre, or the volume's if the gland is erased."""
    labels = outline.labels().voxels
    middle = np.argwhere(labels).mean(axis=0) if labels.any() else np.array(labels.shape) / 2
    return np.asarray(np.round(middle[::-1]))


def _position_lps(outline: Outline, voxel: ArrayLike) -> Array:
    grid = nodes.read_volume(outline.volume)
    return np.asarray(grid.origin + np.reshape(grid.direction, (3, 3)) @ np.multiply(voxel, grid.spacing))


def _jump(outline: Outline, point_lps: Array) -> None:
    parent = outline.volume.GetParentTransformNode()
    for view in nodes.nodes_of_class("vtkMRMLSliceNode"):
        if not parent or parent.IsTransformToWorldLinear():
            view.RotateToVolumePlane(outline.volume)
        view.JumpSliceByCentering(*nodes.to_world(outline.volume, point_lps))
