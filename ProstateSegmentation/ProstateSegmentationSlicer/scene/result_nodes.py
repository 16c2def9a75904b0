"""The nodes of one result. Its segmentation node, which is what the user edits, links to the others."""

from typing import Self

import slicer

from ProstateSegmentationLib.structures import GLAND

from . import attributes, nodes, segments, study
from .nodes import Node

LINES = ("width", "height", "length")
_LINE_COLOUR, _CORRECTION_COLOUR = (0.35, 1.0, 0.55), (1.0, 0.35, 0.85)
#: By segmentation node and purpose. A saved reference to an unsaved node could come to mean another result's.
_aids: dict[Node, dict[str, Node]] = {}


class ResultNodes:
    """A node that the user has deleted is None."""

    def __init__(self, segmentation: Node) -> None:
        #: The segments: the gland, its zones, and any that the user has added.
        self.segmentation = segmentation

    @classmethod
    def add_for(cls, volume: Node) -> Self:
        """Empty nodes, in a new folder beside a volume."""
        name = nodes.name_for(f"{volume.GetName()} prostate", volume)
        new = cls(nodes.add_node("vtkMRMLSegmentationNode", name))
        made = {
            "volume": volume,
            "transform": volume.GetParentTransformNode(),
            "labelmap": nodes.add_node("vtkMRMLLabelMapVolumeNode", f"{name} label"),
            "model": nodes.add_node("vtkMRMLModelNode", f"{name} model"),
            **{line: _add_line(nodes.name_for(line.capitalize(), volume)) for line in LINES},
        }
        for role, node in made.items():
            attributes.link(new.segmentation, role, node)
        new.model.GetDisplayNode().SetColor(segments.colour(GLAND))
        new.use_grid_of_volume()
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
        return attributes.linked(self.segmentation, "volume")

    @property
    def labelmap(self) -> Node:
        """The gland as 0 and 1, on the volume's grid."""
        return attributes.linked(self.segmentation, "labelmap")

    @property
    def model(self) -> Node:
        """The gland's smooth surface."""
        return attributes.linked(self.segmentation, "model")

    @property
    def likelihood(self) -> Node:
        """The likelihood map, if one was asked for."""
        return attributes.linked(self.segmentation, "likelihood")

    @property
    def lines(self) -> dict[str, Node]:
        """The measuring lines, by "width", "height" and "length"."""
        return {name: node for name in LINES if (node := attributes.linked(self.segmentation, name))}

    @property
    def edge_points(self) -> Node:
        """The point list on the gland's edge, once there is one."""
        return attributes.linked(self.segmentation, "edge_points")

    @property
    def curves(self) -> list[Node]:
        """The closed curves that the outline follows."""
        return attributes.all_linked(self.segmentation, "curve")

    @property
    def lesion_curves(self) -> list[Node]:
        """The closed curves that its lesions follow."""
        return attributes.all_linked(self.segmentation, "lesion_curve")

    @property
    def sectors(self) -> Node:
        """The sector map, once it has been asked for."""
        return attributes.linked(self.segmentation, "sectors")

    @property
    def aids(self) -> list[Node]:
        """Nodes that are only there to be looked at, such as a stage's map or the place of an earlier lesion."""
        return [node for node in _aids.get(self.segmentation, {}).values() if node.GetScene()]

    @property
    def mark_nodes(self) -> list[Node]:
        """The point list and all curves."""
        return [node for node in (self.edge_points, *self.curves, *self.lesion_curves) if node]

    @property
    def nodes(self) -> list[Node]:
        """Every node but the volume."""
        every = (self.segmentation, self.labelmap, self.model, self.likelihood, self.sectors, *self.lines.values())
        return [node for node in every if node] + self.mark_nodes + self.aids

    def adopt(self, node: Node) -> Node:
        """Put a node into the result's folder, and under its volume's transform."""
        nodes.put_beside(node, self.segmentation)
        node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())
        return node

    def aid(self, purpose: str) -> Node:
        """The one of `aids` that has a purpose, or None."""
        node = _aids.get(self.segmentation, {}).get(purpose)
        return node if node and node.GetScene() else None

    def add_aid(self, purpose: str, node: Node) -> Node:
        """Make a node one of `aids`. It is not saved with the scene."""
        attributes.set_text(node, "aid", purpose)
        for part in (node, node.GetDisplayNode()):
            part.SetSaveWithScene(False)
        for gone in [segmentation for segmentation in _aids if not segmentation.GetScene()]:
            del _aids[gone]
        _aids.setdefault(self.segmentation, {})[purpose] = node
        return self.adopt(node)

    def remove_aid(self, purpose: str) -> None:
        if node := self.aid(purpose):
            nodes.remove(node)

    def return_to_folder(self) -> None:
        """Each of Segment Editor's effects files the segmentation beside its volume."""
        sibling = self.labelmap or self.model
        if sibling and nodes.folder_of(self.segmentation) == nodes.folder_of(self.volume) != nodes.folder_of(sibling):
            nodes.put_beside(self.segmentation, sibling)

    def use_grid_of_volume(self) -> None:
        """Have Segment Editor paint the volume's own voxels."""
        self.segmentation.SetReferenceImageGeometryParameterFromVolumeNode(self.volume)

    def choose_curves(self, curves: list[Node]) -> None:
        """Make these closed curves the outline's. It follows them at its next `follow_marks`."""
        attributes.link_all(self.segmentation, "curve", curves)

    def add_curve(self) -> Node:
        """A new, empty curve of this outline."""
        curve = self.adopt(add_seed_curve(self.volume))
        self.choose_curves([*self.curves, curve])
        return curve

    def curves_of(self, segment: str) -> list[Node]:
        """The closed curves of one lesion."""
        return [curve for curve in self.lesion_curves if attributes.text(curve, "segment") == segment]

    def add_lesion_curve(self, segment: str) -> Node:
        """A new, empty curve of a lesion."""
        lesion = self.segmentation.GetSegmentation().GetSegment(segment)
        curve = self.adopt(add_closed_curve(f"{lesion.GetName()} curve", self.volume, lesion.GetColor(), 1.2))
        attributes.set_text(curve, "segment", segment)
        attributes.link_all(self.segmentation, "lesion_curve", [*self.lesion_curves, curve])
        return curve

    def point_list(self) -> Node:
        """`edge_points`, which is made if need be."""
        if not self.edge_points:
            name = nodes.name_for("Edge points", self.volume)
            points = nodes.add_markups("vtkMRMLMarkupsFiducialNode", name, _CORRECTION_COLOUR, 2.0)
            points.GetDisplayNode().SetPointLabelsVisibility(False)
            attributes.link(self.segmentation, "edge_points", self.adopt(points))
        return self.edge_points

    def follow_transform(self, *, hardened: bool) -> None:
        """Keep the nodes, and the series loaded for the volume, on it when its transform is changed or hardened."""
        old, new = attributes.linked(self.segmentation, "transform"), self.volume.GetParentTransformNode()
        if old is new:
            return
        attributes.link(self.segmentation, "transform", new)
        for node in (*self.nodes, *study.added_series(self.volume)):
            if node.GetParentTransformNode() is old:
                if hardened:
                    node.HardenTransform()
                node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())


def add_closed_curve(name: str, volume: Node, colour: tuple[float, float, float], glyph_scale: float) -> Node:
    """An empty closed curve that moves with a volume."""
    curve = nodes.add_markups("vtkMRMLMarkupsClosedCurveNode", nodes.name_for(name, volume), colour, glyph_scale)
    curve.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    curve.GetDisplayNode().SetPropertiesLabelVisibility(False)
    attributes.set_value(curve, "ours", True)
    return curve


def add_seed_curve(volume: Node) -> Node:
    """An empty curve for the gland's edge."""
    return add_closed_curve("Edge curve", volume, _CORRECTION_COLOUR, 2.0)


def _add_line(name: str) -> Node:
    """A measuring line, hidden until asked for. The three labels would cover each other, and the panel has them."""
    line = nodes.add_markups("vtkMRMLMarkupsLineNode", name, _LINE_COLOUR, 1.8)
    line.GetDisplayNode().SetVisibility(False)
    line.GetDisplayNode().SetPropertiesLabelVisibility(False)
    return line
