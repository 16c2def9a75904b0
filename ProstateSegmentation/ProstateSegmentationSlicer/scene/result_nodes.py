"""The nodes of one result.

The segmentation node is what the user edits, and the labelmap, the model and the measuring lines are drawn from it.
It links to the others and keeps all else that is known in its attributes, which are saved and deleted with it.
"""

from typing import Any, Self

import numpy as np
import slicer

from ProstateSegmentationLib.structures import GLAND

from ..background.exchange import Array, Volume
from . import nodes, segments, study
from .marks import Marks, Points, among, same
from .nodes import Node

LINES = ("width", "height", "length")
_LINE_COLOUR, _MARK_COLOUR = (0.35, 1.0, 0.55), (1.0, 0.35, 0.85)


class ResultNodes:
    """A node that the user has deleted is None."""

    def __init__(self, segmentation: Node) -> None:
        #: The segments: the gland, its zones, and any that the user has added.
        self.segmentation = segmentation

    @classmethod
    def add_for(cls, volume: Node, likelihood: Volume | None) -> Self:
        """Empty nodes, in a new folder beside a volume."""
        name = slicer.mrmlScene.GetUniqueNameByString(f"{volume.GetName()} prostate")
        new = cls(nodes.add_node("vtkMRMLSegmentationNode", name))
        made = {
            "volume": volume,
            "labelmap": nodes.add_node("vtkMRMLLabelMapVolumeNode", f"{name} label"),
            "model": nodes.add_node("vtkMRMLModelNode", f"{name} model"),
            "likelihood": likelihood and nodes.add_volume(likelihood, f"{name} likelihood"),
            **{line: _add_line(line.capitalize()) for line in LINES},
        }
        for role, node in made.items():
            nodes.link(new.segmentation, role, node)
        new.model.GetDisplayNode().SetColor(segments.colour(GLAND))
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        folder = hierarchy.CreateFolderItem(nodes.folder_of(volume), name)
        for node in new.nodes:
            hierarchy.CreateItem(folder, node)
            node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        return new

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ResultNodes) and self.segmentation is other.segmentation

    @property
    def volume(self) -> Node:
        """The scan."""
        return nodes.linked(self.segmentation, "volume")

    @property
    def labelmap(self) -> Node:
        """The gland as 0 and 1, on the volume's grid."""
        return nodes.linked(self.segmentation, "labelmap")

    @property
    def model(self) -> Node:
        """The gland's smooth surface."""
        return nodes.linked(self.segmentation, "model")

    @property
    def likelihood(self) -> Node:
        """The likelihood map, if one was asked for."""
        return nodes.linked(self.segmentation, "likelihood")

    @property
    def lines(self) -> dict[str, Node]:
        """The measuring lines, by "width", "height" and "length"."""
        return {name: node for name in LINES if (node := nodes.linked(self.segmentation, name))}

    @property
    def edge_points(self) -> Node:
        """The point list on the gland's edge, once there is one."""
        return nodes.linked(self.segmentation, "edge_points")

    @property
    def curves(self) -> list[Node]:
        """The closed curves that the outline follows."""
        return nodes.all_linked(self.segmentation, "curve")

    @property
    def lesion_curves(self) -> list[Node]:
        """The closed curves that its lesions follow."""
        return nodes.all_linked(self.segmentation, "lesion_curve")

    @property
    def sectors(self) -> Node:
        """The sector map, once it has been asked for."""
        return nodes.linked(self.segmentation, "sectors")

    @property
    def mark_nodes(self) -> list[Node]:
        """The point list and all curves."""
        return [node for node in (self.edge_points, *self.curves, *self.lesion_curves) if node]

    @property
    def nodes(self) -> list[Node]:
        """Every node but the volume."""
        every = (self.segmentation, self.labelmap, self.model, self.likelihood, self.sectors, *self.lines.values())
        return [node for node in every if node] + self.mark_nodes

    def choose_curves(self, curves: list[Node]) -> None:
        """Make these closed curves the outline's. It follows them at its next `follow_marks`."""
        nodes.link_all(self.segmentation, "curve", curves)

    def add_curve(self) -> Node:
        """A new, empty curve of this outline."""
        curve = add_seed_curve(self.volume)
        nodes.put_beside(curve, self.segmentation)
        self.choose_curves([*self.curves, curve])
        return curve

    def point_list(self) -> Node:
        """`edge_points`, which is made if need be."""
        if not self.edge_points:
            points = nodes.add_markups("vtkMRMLMarkupsFiducialNode", "Edge points", _MARK_COLOUR, 2.0)
            points.GetDisplayNode().SetPointLabelsVisibility(False)
            points.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())
            nodes.put_beside(points, self.segmentation)
            nodes.link(self.segmentation, "edge_points", points)
        return self.edge_points

    def _read_marks(self, known: Marks, drawn_lines: dict[str, Points]) -> Marks:
        """The marks as the nodes have them. ``known`` supplies what no node holds.

        A line is placed once it has left its ``drawn_lines``, and is so no more when one of its ends is deleted.
        """
        points, lines = known.edge_points, dict(known.lines)
        if self.edge_points:
            points = nodes.read_points(self.edge_points, self.volume).tolist()
        for name, line in self.lines.items():
            ends = nodes.read_points(line, self.volume).tolist()
            if len(ends) < 2:
                lines.pop(name, None)
            elif name in drawn_lines and not same(ends, drawn_lines[name]):
                lines[name] = ends
        curves = list(self._finished_curves().values())
        return Marks(points, curves, known.apex_slice, known.base_slice, lines)

    def _finished_curves(self) -> dict[Node, Points]:
        finished = (curve for curve in self.curves if curve is not nodes.being_placed())
        return {
            curve: nodes.read_curve(curve, self.volume).tolist()
            for curve in finished
            if curve.GetNumberOfDefinedControlPoints() >= 3
        }

    def write_marks(self, marks: Marks, *, discard: bool = True) -> None:
        """Make the point list and the curves show ``marks``.

        A curve that is left over is no longer the outline's. It is deleted if the module made it, and ``discard``.
        """
        present = nodes.read_points(self.edge_points, self.volume).tolist() if self.edge_points else []
        if not same(present, marks.edge_points):
            nodes.write_points(self.point_list(), self.volume, marks.edge_points)
        drawn = self._finished_curves()
        spare = [curve for curve, points in drawn.items() if not among(points, marks.curves)]
        for points in marks.curves:
            if not among(points, drawn.values()):
                curve = spare.pop() if spare else self.add_curve()
                curve.SetCurveTypeToCardinalSpline()
                nodes.write_points(curve, self.volume, points)
        if spare:
            self.choose_curves([curve for curve in self.curves if curve not in spare])
        for curve in spare:
            if discard and nodes.kept(curve, "ours"):
                slicer.mrmlScene.RemoveNode(curve)

    def _draw(self, labels: Volume, surface: tuple[Array, Array] | None) -> None:
        if self.labelmap:
            nodes.write_volume(self.labelmap, labels.holding(labels.voxels != 0))
        if self.model:
            nodes.write_model(self.model, *(surface or (np.zeros((0, 3)), np.zeros((0, 3), int))))
        for node in filter(None, (self.labelmap, self.model)):
            node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())

    def _draw_lines(self, ends: dict[str, Any]) -> None:
        for name, line in self.lines.items():
            if not same(nodes.read_points(line, self.volume).tolist(), ends.get(name, [])):
                nodes.write_points(line, self.volume, ends.get(name, []))

    def _follow_transform(self, grid: list[float]) -> None:
        """Keep the nodes, and the series loaded for the volume, on it when its transform is changed or hardened.

        ``grid`` is the one that the volume had before.
        """
        old, new = nodes.linked(self.segmentation, "transform"), self.volume.GetParentTransformNode()
        if old is new:
            return
        nodes.link(self.segmentation, "transform", new)
        hardened = not nodes.read_volume(self.volume).lies_on(grid)
        for node in (*self.nodes, *study.added_series(self.volume)):
            if node.GetParentTransformNode() is old:
                if hardened:
                    node.HardenTransform()
                node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())


def add_seed_curve(volume: Node) -> Node:
    """An empty closed curve that moves with a volume."""
    name = slicer.mrmlScene.GetUniqueNameByString("Seed curve")
    curve = nodes.add_markups("vtkMRMLMarkupsClosedCurveNode", name, _MARK_COLOUR, 2.0)
    curve.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    curve.GetDisplayNode().SetPropertiesLabelVisibility(False)
    nodes.keep(curve, "ours", True)
    return curve


def _add_line(name: str) -> Node:
    """A measuring line, hidden until asked for. The three labels would cover each other, and the panel has them."""
    line = nodes.add_markups("vtkMRMLMarkupsLineNode", name, _LINE_COLOUR, 1.8)
    line.GetDisplayNode().SetVisibility(False)
    line.GetDisplayNode().SetPropertiesLabelVisibility(False)
    return line
