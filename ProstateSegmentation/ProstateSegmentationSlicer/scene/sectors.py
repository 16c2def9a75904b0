"""The PI-RADS sector map of a result, as a labelmap whose colour table names the sectors for the Data Probe."""

from typing import TYPE_CHECKING

import slicer

from ..background.exchange import Volume
from . import nodes, segments
from .nodes import Node
from .result_nodes import ResultNodes

if TYPE_CHECKING:
    from ProstateSegmentationLib.result.case import Result


def add(outline: ResultNodes) -> None:
    """Give a result an empty map, for `draw` to fill."""
    node = nodes.add_node("vtkMRMLLabelMapVolumeNode", f"{outline.segmentation.GetName()} sectors")
    node.GetDisplayNode().SetAndObserveColorNodeID(_colours().GetID())
    node.GetDisplayNode().SetSliceIntersectionThickness(1)
    nodes.put_beside(node, outline.segmentation)
    nodes.link(outline.segmentation, "sectors", node)


def draw(outline: ResultNodes, labels: Volume, result: "Result | None") -> None:
    """None is an erased gland, whose ``labels`` are empty."""
    from ProstateSegmentationLib.measurement.sectors import sector_map

    nodes.write_volume(outline.sectors, Volume.of(sector_map(result.gland, result.zones)) if result else labels)
    outline.sectors.SetAndObserveTransformNodeID(outline.volume.GetTransformNodeID())


def _colours() -> Node:
    from ProstateSegmentationLib.measurement.sectors import SECTORS

    for table in nodes.nodes_of_class("vtkMRMLColorTableNode"):
        if nodes.kept(table, "sectors"):
            return table
    table = slicer.vtkMRMLColorTableNode()
    table.SetName("PI-RADS sectors")
    table.SetTypeToUser()
    table.SetHideFromEditors(False)
    table.SetNumberOfColors(len(SECTORS) + 1)
    table.SetColor(0, "Background", 0, 0, 0, 0)
    for sector in SECTORS:
        table.SetColor(sector.label, sector.name, *segments.colour(sector.structure), 1)
    nodes.keep(table, "sectors", True)
    return slicer.mrmlScene.AddNode(table)
