"""The nodes that are drawn from a result and never read back: the labelmap, the models and the sector map."""

from collections.abc import Mapping, Sequence

import numpy as np
import SimpleITK as sitk
import slicer

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.corrections.outline import Outline
from ProstateSegmentationLib.imaging.geometry import Geometry
from ProstateSegmentationLib.measurement.sectors import SECTORS
from ProstateSegmentationLib.structures import LESION

from . import attributes, nodes, segments
from .nodes import Node, Volume
from .result_nodes import ResultNodes

#: Vertices in LPS mm, and triangles.
Surface = tuple[Array, Array]
_LESIONS = "lesions"
_NO_SURFACE = (np.zeros((0, 3)), np.zeros((0, 3), int))


def new_surface(result: psl.Result | None, earlier: psl.Result | None) -> Surface | None:
    """The gland's, unless an earlier result has the same. It uses no node or image, so any thread may run it."""
    if result is None:
        return _NO_SURFACE
    gland = result.history.outline.gland
    if earlier and (old := earlier.history.outline.gland) == gland and old.geometry == gland.geometry:
        return None
    return psl.surface(gland.cropped_image())


def draw(outline: ResultNodes, result: psl.Result | None, earlier: psl.Result | None, surface: Surface | None) -> None:
    """Redraw what differs from an ``earlier`` result, or everything. A ``result`` of None is an erased gland.

    ``surface`` is from `new_surface`.
    """
    new, old = (one.history.outline if one else None for one in (result, earlier))
    if new and old and new.gland.geometry != old.gland.geometry:
        old = None
    if surface:
        _draw_labelmap(outline, new, old)
        if outline.model:
            nodes.write_model(outline.model, *surface)
    if outline.sectors and not (new and new == old):
        draw_sectors(outline, result)
    lesions, earlier_lesions = (
        [one.mask for one in some.regions if one.structure.is_lesion] if some else [] for some in (result, earlier)
    )
    if list(map(id, lesions)) != list(map(id, earlier_lesions)):
        _draw_lesions(outline, lesions)
    for node in filter(None, (outline.labelmap, outline.model, outline.sectors)):
        node.SetAndObserveTransformNodeID(outline.volume.GetTransformNodeID())


def _draw_labelmap(outline: ResultNodes, new: Outline | None, old: Outline | None) -> None:
    """If the node has the old gland, only the two boxes are written."""
    node, grid = outline.labelmap, nodes.read_volume(outline.volume)
    if not node:
        return
    has_grid = node.GetImageData() and nodes.read_volume(node).geometry.matches(grid.geometry)
    if not (old and has_grid):
        voxels = new.gland.voxels() if new else np.zeros(grid.voxels.shape, np.uint8)
        nodes.write_volume(node, Volume(voxels, grid.origin, grid.spacing, grid.direction))
        return
    voxels = nodes.read_volume(node).voxels
    voxels[old.gland.box] = 0
    if new:
        voxels[new.gland.box] = new.gland.cropped()
    node.GetImageData().GetPointData().GetScalars().Modified()
    node.GetImageData().Modified()


def _draw_lesions(outline: ResultNodes, masks: list[sitk.Image]) -> None:
    """For the 3D view alone. The slice views draw the lesions' segments."""
    is_visible = outline.segmentation.GetDisplayVisibility()
    display = draw_contour(outline, _LESIONS, masks, segments.colour(LESION)).GetDisplayNode()
    display.SetVisibility2D(False)
    display.SetOpacity(1)
    display.SetVisibility(is_visible)


def draw_contour(outline: ResultNodes, purpose: str, masks: Sequence[sitk.Image], colour: Sequence[float]) -> Node:
    """Show some masks, on any grids, as lines in the slice views and a faint surface. Returns the model, an aid."""
    node = outline.aid(purpose)
    if not node:
        node = outline.add_aid(
            purpose, nodes.add_node("vtkMRMLModelNode", f"{outline.segmentation.GetName()} {purpose}")
        )
        display = node.GetDisplayNode()
        display.SetColor(*colour)
        display.SetOpacity(0.4)
        display.SetVisibility2D(True)
        display.SetSliceIntersectionThickness(2)
    vertices, triangles = _NO_SURFACE
    for mask in masks:
        if sitk.GetArrayViewFromImage(mask).any():
            more, faces = psl.surface(mask)
            vertices, triangles = np.vstack([vertices, more]), np.vstack([triangles, faces + len(vertices)])
    nodes.write_model(node, vertices, triangles)
    node.SetDisplayVisibility(True)
    return node


def add_sectors(outline: ResultNodes) -> None:
    """Give a result an empty PI-RADS sector map, whose colour table names the sectors for the Data Probe."""
    node = nodes.add_node("vtkMRMLLabelMapVolumeNode", f"{outline.segmentation.GetName()} sectors")
    colours = {sector.name: segments.colour(sector.structure) for sector in sorted(SECTORS, key=lambda one: one.label)}
    node.GetDisplayNode().SetAndObserveColorNodeID(colour_table("PI-RADS sectors", colours).GetID())
    node.GetDisplayNode().SetSliceIntersectionThickness(1)
    attributes.link(outline.segmentation, "sectors", outline.adopt(node))


def draw_sectors(outline: ResultNodes, result: psl.Result | None) -> None:
    grid: Geometry = nodes.read_volume(outline.volume).geometry
    nodes.write_volume(
        outline.sectors, Volume.of(psl.sector_map(result.gland, result.zones) if result else grid.blank())
    )


def colour_table(name: str, colours: Mapping[str, Sequence[float]]) -> Node:
    """The scene's table of this name, which is made if need be. Its values count from 1, and 0 is transparent."""
    if table := slicer.mrmlScene.GetFirstNode(name, "vtkMRMLColorTableNode"):
        return table
    table = slicer.vtkMRMLColorTableNode()
    table.SetName(name)
    table.SetTypeToUser()
    table.SetHideFromEditors(False)
    table.SetNumberOfColors(len(colours) + 1)
    table.SetColor(0, "Background", 0, 0, 0, 0)
    for value, (meaning, colour) in enumerate(colours.items(), 1):
        table.SetColor(value, meaning, *colour, 1)
    return slicer.mrmlScene.AddNode(table)
