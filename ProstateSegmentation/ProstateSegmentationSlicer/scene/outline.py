"""One result in the scene.

The segmentation node is what the user edits. The labelmap, the model and the measurement lines follow it. All else
that is known of the result is kept in the segmentation node's attributes, so it is saved and deleted with it.
"""

import json
from typing import Any

import numpy as np
import slicer

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import GLAND

from ..background.exchange import Drawing, Outcome, Volume
from . import nodes, segments
from .nodes import FLIP, Node

LINES = ("width", "height", "length")
_KEY = "ProstateSegmentation."
_LINE_COLOUR = (0.35, 1.0, 0.55)


class Outline:
    """The nodes of one result. A node that the user has deleted is None."""

    def __init__(self, segmentation: Node) -> None:
        self.segmentation = segmentation

    @classmethod
    def all(cls) -> list["Outline"]:
        """Every result in the scene, the oldest first."""
        found = nodes.nodes_of_class("vtkMRMLSegmentationNode")
        return [cls(node) for node in found if node.GetAttribute(_KEY + "record")]

    @classmethod
    def create(cls, volume: Node, outcome: Outcome) -> "Outline":
        """New nodes for a result. Earlier results stay in the scene, so no edit is ever overwritten."""
        name = slicer.mrmlScene.GetUniqueNameByString(f"{volume.GetName()} prostate")
        outline = cls(nodes.add_node("vtkMRMLSegmentationNode", name))
        outline._link("volume", volume)
        outline._link("labelmap", nodes.add_node("vtkMRMLLabelMapVolumeNode", f"{name} label"))
        outline._link("model", nodes.add_node("vtkMRMLModelNode", f"{name} model"))
        outline.model.GetDisplayNode().SetColor(segments.colour(GLAND))
        outline.segmentation.GetDisplayNode().SetOpacity2DFill(0.15)
        outline.segmentation.GetDisplayNode().SetSliceIntersectionThickness(2)
        if outcome.likelihood:
            outline._link("likelihood", nodes.add_volume(outcome.likelihood, f"{name} likelihood"))
        for line in LINES:
            outline._link(line, _add_line(line.capitalize()))
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
        item = hierarchy.GetItemByDataNode(volume)
        folder = hierarchy.CreateFolderItem(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID(), name)
        for node in outline.nodes:
            hierarchy.CreateItem(folder, node)
            node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        outline._take(outcome.drawing, outcome.record)
        return outline

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Outline) and self.segmentation is other.segmentation

    @property
    def volume(self) -> Node:
        return self._linked("volume")

    @property
    def labelmap(self) -> Node:
        return self._linked("labelmap")

    @property
    def model(self) -> Node:
        return self._linked("model")

    @property
    def likelihood(self) -> Node:
        return self._linked("likelihood")

    @property
    def lines(self) -> dict[str, Node]:
        return {name: node for name in LINES if (node := self._linked(name))}

    @property
    def nodes(self) -> list[Node]:
        every = (self.segmentation, self.labelmap, self.model, self.likelihood, *self.lines.values())
        return [node for node in every if node]

    @property
    def record(self) -> dict[str, Any]:
        """Its quality, flags, parameters, library and contributions, named as in the JSON report."""
        return dict(self._get("record"))

    @property
    def measurements(self) -> dict[str, Any] | None:
        """As of the last `update`. None if the user has erased the whole gland."""
        return self._get("shown")["measurements"]

    @property
    def edited(self) -> bool:
        """Whether, as of the last `update`, the user had changed the segments."""
        return bool(self._get("shown")["digest"] != self.record["digest"])

    @property
    def restorable(self) -> bool:
        return self._get("previous") is not None

    @property
    def restored(self) -> bool:
        """Whether the last Refine has been taken back."""
        return self.restorable and bool(self._get("previous")["undone"])

    @property
    def undone_record(self) -> dict[str, Any]:
        """The record of the Refine that has been taken back, if any."""
        return dict(self._get("previous")["record"]) if self.restored else {}

    def labels(self) -> Volume:
        """The segments as they are now, on the volume's grid."""
        self._follow_transform()
        return segments.read_labels(self.segmentation, self.volume, self._get("written"))

    def update(self, *, tidy: bool = False) -> Volume:
        """Bring the other nodes up to date with the segments, and return their labels.

        ``tidy`` also fits the zones' segments to the gland's, which must not happen while the user paints.
        """
        labels, shown = self.labels(), self._get("shown")
        stale = labels.digest != shown["digest"] or not labels.lies_on(shown["grid"])
        if not labels.voxels.any():
            self._show(labels, None)
        elif stale or (tidy and not shown["tidy"]):
            from ..background import conversion

            drawing = conversion.draw(*conversion.masks(labels))
            has_zones = drawing.measurements["peripheral_ml"] is not None
            if tidy and has_zones and self.segmentation.GetTransformNodeID() == self.volume.GetTransformNodeID():
                self._take(drawing, self.record)
                return drawing.labels
            self._show(labels, drawing, tidy=tidy)
        return labels

    def replace(self, drawing: Drawing, record: dict[str, Any], *, undoing: bool = False) -> None:
        """Take another outline, keeping the present one for `restore`."""
        self._set("previous", {"labels": self.update().as_text(), "record": self.record, "undone": undoing})
        self._take(drawing, record)

    def restore(self) -> None:
        """Swap the outline with the one before the last Refine. A second call swaps them back."""
        from ..background import conversion

        previous = self._get("previous")
        labels = nodes.read_volume(self.volume).from_text(previous["labels"]) if previous else None
        if labels is None:
            raise InputError("There is no earlier outline on this volume's grid to go back to.")
        self.replace(conversion.draw(*conversion.masks(labels)), previous["record"], undoing=not previous["undone"])

    def _take(self, drawing: Drawing, record: dict[str, Any]) -> None:
        segments.write_labels(self.segmentation, self.volume, drawing.labels)
        self._link("transform", self.volume.GetParentTransformNode())
        self._set("written", drawing.labels.as_text())
        self._show(drawing.labels, drawing, tidy=True)
        self._set("record", record)

    def _show(self, labels: Volume, drawing: Drawing | None, *, tidy: bool = False) -> None:
        measurements = drawing.measurements if drawing else None
        if self.labelmap:
            nodes.write_volume(self.labelmap, labels.holding(labels.voxels != 0))
        if self.model:
            mesh = (drawing.vertices_lps, drawing.triangles) if drawing else (np.zeros((0, 3)), np.zeros((0, 3), int))
            nodes.write_model(self.model, *mesh)
        for name, line in self.lines.items():
            ends = FLIP * measurements["lines"][name] if measurements else np.zeros(0)
            slicer.util.updateMarkupsControlPointsFromArray(line, ends)
        for node in filter(None, (self.labelmap, self.model, *self.lines.values())):
            node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())
        self._set("shown", {"digest": labels.digest, "grid": labels.grid, "tidy": tidy, "measurements": measurements})

    def _follow_transform(self) -> None:
        """Keep the nodes on the volume when it is put under another transform, or when its transform is hardened."""
        grid = nodes.read_volume(self.volume)
        old, new = self._linked("transform"), self.volume.GetParentTransformNode()
        if old is new:
            return
        self._link("transform", new)
        hardened = not grid.lies_on(self._get("shown")["grid"])
        for node in self.nodes:
            if node.GetParentTransformNode() is old:
                if hardened:
                    node.HardenTransform()
                node.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())

    def _linked(self, role: str) -> Node:
        return self.segmentation.GetNodeReference(_KEY + role)

    def _link(self, role: str, node: Node) -> None:
        self.segmentation.SetNodeReferenceID(_KEY + role, node.GetID() if node else None)

    def _get(self, name: str) -> Any:
        return json.loads(self.segmentation.GetAttribute(_KEY + name) or "null")

    def _set(self, name: str, value: Any) -> None:
        self.segmentation.SetAttribute(_KEY + name, json.dumps(value))


def _add_line(name: str) -> Node:
    """A measurement line: hidden until asked for, and locked because the outline sets its ends."""
    line = nodes.add_node("vtkMRMLMarkupsLineNode", name)
    line.SetLocked(True)
    display = line.GetDisplayNode()
    display.SetVisibility(False)
    display.SetSelectedColor(_LINE_COLOUR)
    display.SetGlyphScale(1.5)
    display.SetTextScale(2.4)
    return line
