"""What the slice views and the 3D view show. It works on nodes, so it does no harm where there are no views."""

import numpy as np
import slicer
from numpy.typing import ArrayLike

from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import GLAND, PERIPHERAL, TRANSITION, ZONES

from . import adc, attributes, framing, nodes, segments, study
from .nodes import Node
from .outline import Outline
from .slices import column_of, seen_in, slice_views

#: Of the gland in the 3D view, through which its lesions show; and of the peripheral zone in Segment Editor.
_GLAND_OPACITY, _ZONE_FILL_OPACITY = 0.35, 0.3


def backgrounds() -> set[str]:
    """The IDs of the volumes that the slice views show."""
    return {layers.GetBackgroundVolumeID() for _, layers in slice_views()} - {None, ""}


def shown_instead_of(volume: Node) -> list[str]:
    """The names of the volumes in the slice views, if this one is not among them."""
    shown = [] if volume.GetID() in backgrounds() else map(slicer.mrmlScene.GetNodeByID, backgrounds())
    return sorted(node.GetName() for node in shown if node)


def hide_results_of_others(volume: Node) -> None:
    """Hide the results and the ADC map of every other volume, whether it is still in the scene or not."""
    for other in Outline.all():
        if other.volume is not volume:
            set_visible(other, False)
    maps = {adc.node_of(other) or (other if adc.is_map(other) else None) for other in study.scans()}
    for node in filter(None, maps - {adc.node_of(volume)}):
        hide(node)


def hide(node: Node) -> None:
    """Take a node out of the views, unless it is a background volume."""
    if not node.IsA("vtkMRMLVolumeNode"):
        node.SetDisplayVisibility(False)
    for _, layers in slice_views():
        if layers.GetLabelVolumeID() == node.GetID():
            layers.SetLabelVolumeID(None)
        if layers.GetForegroundVolumeID() == node.GetID():
            layers.SetForegroundVolumeID(None)


def set_visible(outline: Outline, visible: bool) -> None:
    for node in filter(None, (outline.segmentation, outline.model, outline.aid("lesions"), *outline.mark_nodes)):
        node.SetDisplayVisibility(visible)
    if not visible:
        show_lines(outline, False)
        for layer in filter(None, (outline.labelmap, outline.sectors, outline.likelihood, *outline.aids)):
            hide(layer)


def show(volume: Node, outline: Outline | None) -> None:
    """Show a volume with one result alone, so that another scan's outline never lies over it."""
    likelihood = outline.likelihood if outline else None
    hide_results_of_others(volume)
    for other in Outline.all():
        set_visible(other, other == outline)
    if likelihood:
        slicer.util.setSliceViewerLayers(foreground=likelihood, foregroundOpacity=0.3)
    slicer.util.setSliceViewerLayers(background=volume, fit=volume.GetID() not in backgrounds())
    show_companions(volume)


def show_companions(volume: Node) -> None:
    """In the sagittal and coronal views, put the study's own T2 of that plane in the place of the volume's reformat."""
    companions = study.companions(volume)
    for view, layers in slice_views():
        companion = companions.get(_plane(view))
        if companion and layers.GetBackgroundVolumeID() == volume.GetID():
            layers.SetBackgroundVolumeID(companion.GetID())
            _turn(view, companion)


def is_over(node: Node) -> bool:
    """Whether a volume, which may be None, lies over the scan in a view."""
    return bool(node) and any(layers.GetForegroundVolumeID() == node.GetID() for _, layers in slice_views())


def show_over(node: Node, visible: bool) -> None:
    """Lay a volume, such as the ADC map, over the scan in the axial views, or take it away. None changes nothing."""
    for view, layers in slice_views() if node else ():
        if visible and _plane(view) == "axial":
            layers.SetForegroundVolumeID(node.GetID())
            layers.SetForegroundOpacity(1)
        elif layers.GetForegroundVolumeID() == node.GetID():
            layers.SetForegroundVolumeID(None)


def shows_adc(volume: Node) -> bool:
    return is_over(adc.node_of(volume))


def show_adc(volume: Node, visible: bool) -> None:
    show_over(adc.node_of(volume), visible)


def align_adc(outline: Outline) -> None:
    """Where a view shows the ADC map as it was acquired, show it where it is measured, over the scan."""
    volume = outline.volume
    in_place = (None, volume, *study.added_series(volume), *study.companions(volume).values())
    others = [layers for _, layers in slice_views() if seen_in(layers) not in in_place]
    if others and not outline.last_result.adc:
        outline.load_adc()
    for layers in others:
        if adc.is_unaligned(seen_in(layers), volume, outline.last_result.adc):
            layers.SetBackgroundVolumeID(volume.GetID())
            layers.SetForegroundVolumeID(adc.node_of(volume).GetID())
            layers.SetForegroundOpacity(1)


def shows_sectors(outline: Outline) -> bool:
    node = outline.sectors
    return bool(node) and any(layers.GetLabelVolumeID() == node.GetID() for _, layers in slice_views())


def show_sectors(outline: Outline, visible: bool) -> None:
    """Draw the borders of the sectors in the axial views, or take them away."""
    if outline.sectors:
        hide(outline.sectors)
    for view, layers in slice_views() if visible else ():
        if _plane(view) == "axial":
            layers.SetLabelVolumeID(outline.sector_map().GetID())
            view.SetUseLabelOutline(True)


def smooth_across_slices(outline: Outline, smooth: bool) -> None:
    """Show the smooth surface in the sagittal and coronal views, or the voxels' own stepped edge in every view.

    The axial views always show the voxels, which are what is measured.
    """
    _style_zones(outline.segmentation, is_editing=not smooth)
    across = [view.GetID() for view, _ in slice_views() if smooth and outline.model and _plane(view) != "axial"]
    solid = [view.GetID() for view in nodes.nodes_of_class("vtkMRMLViewNode")]
    every = [view.GetID() for view, _ in slice_views()] + solid
    _limit(outline.segmentation.GetDisplayNode(), [view for view in every if view not in across] if across else [])
    if outline.model:
        surface = outline.model.GetDisplayNode()
        surface.SetVisibility2D(bool(across))
        surface.SetSliceIntersectionThickness(2)
        _limit(surface, across + solid if across else [])
    # A second display keeps the segments that the user has added in those views.
    added = (
        outline.segmentation.GetNthDisplayNode(1) if attributes.value(outline.segmentation, "added_display") else None
    )
    if across and not added:
        added = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationDisplayNode")
        outline.segmentation.AddAndObserveDisplayNodeID(added.GetID())
        attributes.set_value(outline.segmentation, "added_display", True)
        added.SetVisibility2DFill(False)
        added.SetSliceIntersectionThickness(2)
        added.SetVisibility3D(False)
        added.SetVisibility(outline.segmentation.GetDisplayNode().GetVisibility())
    if added:
        added.SetVisibility2D(bool(across))
        _limit(added, across)
        own = [segments.segment_id(structure) for structure in (GLAND, *ZONES)]
        for name in outline.segmentation.GetSegmentation().GetSegmentIDs():
            visible = name not in own and outline.segmentation.GetDisplayNode().GetSegmentVisibility(name)
            if added.GetSegmentVisibility(name) != visible:
                added.SetSegmentVisibility(name, visible)


def _style_zones(segmentation: Node, *, is_editing: bool) -> None:
    """The peripheral zone's line runs along the gland's or the transition zone's, and would blend with them to grey.

    So it has no line, and is tinted while it can be painted.
    """
    display, peripheral = segmentation.GetDisplayNode(), segments.segment_id(PERIPHERAL)
    if all(segmentation.GetSegmentation().GetSegment(segments.segment_id(zone)) for zone in ZONES):
        display.SetSegmentVisibility2DOutline(peripheral, False)
        display.SetSegmentVisibility2DFill(peripheral, is_editing)
        display.SetSegmentOpacity2DFill(peripheral, _ZONE_FILL_OPACITY)
        display.SetSegmentOpacity2DOutline(segments.segment_id(TRANSITION), 1.0)


def slice_on_show(outline: Outline) -> int:
    """The index of the scan's slice in the first axial view that shows it."""
    volume = outline.volume
    for view, layers in slice_views():
        if _plane(view) == "axial" and layers.GetBackgroundVolumeID() == volume.GetID():
            centre = outline.centre_index
            grid, axis = nodes.read_volume(volume), outline.last_result.quality.slice_axis
            # Where the view's plane crosses the gland's own axis, so that a view which is tilted gives the same.
            ends = [nodes.to_world(volume, _position_lps(outline, centre + n * np.eye(3)[axis])) for n in (0, 1)]
            heights = (np.array(ends) - column_of(view, 3)) @ column_of(view, 2)
            index = round(centre[axis] + heights[0] / (heights[0] - heights[1]))
            if 0 <= index < grid.voxels.shape[2 - axis]:
                return int(index)
    raise InputError("No axial view shows a slice of this scan; scroll to the slice in the axial view first.")


def show_lines(outline: Outline, visible: bool) -> None:
    for line in outline.lines.values():
        line.SetDisplayVisibility(visible)


def gland_extent(outline: Outline) -> tuple[Array, float]:
    """The centre in LPS and the largest diameter, of a gland that has not been erased."""
    sizes = outline.measurements
    assert sizes
    return _position_lps(outline, outline.centre_index), max(sizes[f"{name}_mm"] for name in sizes["lines"])


def jump_to_gland(outline: Outline) -> None:
    """Turn the views to the scan's own planes, and centre, zoom and window them on the gland."""
    if not outline.measurements:
        return
    centre_lps, diameter_mm = gland_extent(outline)
    framing.zoom_slice_views(diameter_mm)
    jump_to_point(outline, centre_lps)
    for volume in (outline.volume, *study.companions(outline.volume).values()):
        framing.set_window(volume, centre_lps, diameter_mm)
    framing.aim_cameras(nodes.to_world(outline.volume, centre_lps), diameter_mm)
    if outline.model and outline.model.GetDisplayNode().GetOpacity() == 1:
        outline.model.GetDisplayNode().SetOpacity(_GLAND_OPACITY)


def jump_to_slice(outline: Outline, index: int) -> None:
    voxel = outline.centre_index
    voxel[outline.last_result.quality.slice_axis] = index
    jump_to_point(outline, _position_lps(outline, voxel))


def jump_to_line(outline: Outline, name: str) -> None:
    show_lines(outline, True)
    if outline.measurements:
        jump_to_point(outline, np.mean(outline.measurements["lines"][name], axis=0))


def place_in(markups: Node) -> None:
    """Send the user's clicks to a point list or a curve, until a right-click."""
    stop_placing()
    markups.SetDisplayVisibility(True)
    slicer.modules.markups.logic().SetActiveList(markups)
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    if markups.IsA("vtkMRMLMarkupsFiducialNode"):
        interaction.SwitchToPersistentPlaceMode()
    else:
        interaction.SwitchToSinglePlaceMode()


def stop_placing() -> None:
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()


def _position_lps(outline: Outline, voxel: ArrayLike) -> Array:
    grid = nodes.read_volume(outline.volume)
    return np.asarray(grid.origin + grid.steps_mm @ np.asarray(voxel))


def jump_to_point(outline: Outline, point_lps: Array) -> None:
    companions = {node.GetID(): node for node in study.companions(outline.volume).values()}
    for view, layers in slice_views():
        _turn(view, companions.get(layers.GetBackgroundVolumeID(), outline.volume))
        view.JumpSliceByCentering(*nodes.to_world(outline.volume, point_lps))


def _turn(view: Node, volume: Node) -> None:
    parent = volume.GetParentTransformNode()
    if not parent or parent.IsTransformToWorldLinear():
        view.RotateToVolumePlane(volume)


def _plane(view: Node) -> str:
    return study.PLANES[np.abs(column_of(view, 2)).argmax()]


def _limit(display: Node, view_ids: list[str]) -> None:
    """No IDs stand for every view."""
    if list(display.GetViewNodeIDs()) != view_ids:
        display.SetViewNodeIDs(view_ids)
