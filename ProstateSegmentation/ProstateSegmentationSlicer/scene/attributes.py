"""The module's own attributes and references on nodes. Both are saved and deleted with their node."""

import json
from collections.abc import Iterable
from typing import Any

import slicer

Node = Any
_PREFIX = "ProstateSegmentation."
#: A result's segmentation node has the first of these or, as releases up to 0.3.0 saved it, the second.
_OF_A_RESULT = ("case", "record")


def text(node: Node, name: str) -> str:
    """An attribute, or ""."""
    return node.GetAttribute(_PREFIX + name) or ""


def set_text(node: Node, name: str, content: str | None) -> None:
    node.SetAttribute(_PREFIX + name, content)


def value(node: Node, name: str) -> Any:
    """An attribute that holds JSON, or None."""
    return json.loads(text(node, name) or "null")


def set_value(node: Node, name: str, content: Any) -> None:
    set_text(node, name, None if content is None else json.dumps(content))


def linked(node: Node, role: str) -> Node:
    """The node that has a role for another, or None. Slicer keeps the link true when scenes are merged."""
    return node.GetNodeReference(_PREFIX + role)


def link(node: Node, role: str, other: Node) -> None:
    node.SetNodeReferenceID(_PREFIX + role, other.GetID() if other else None)


def all_linked(node: Node, role: str) -> list[Node]:
    count = node.GetNumberOfNodeReferences(_PREFIX + role)
    return [other for number in range(count) if (other := node.GetNthNodeReference(_PREFIX + role, number))]


def link_all(node: Node, role: str, others: Iterable[Node]) -> None:
    ids = [other.GetID() for other in others]
    node.RemoveNodeReferenceIDs(_PREFIX + role)
    for other in ids:
        node.AddNodeReferenceID(_PREFIX + role, other)


def nodes_of_class(kind: str) -> list[Node]:
    scene = slicer.mrmlScene
    return [scene.GetNthNodeByClass(index, kind) for index in range(scene.GetNumberOfNodesByClass(kind))]


def is_result(node: Node) -> bool:
    """Whether a node is the segmentation of one of the module's results."""
    return bool(node) and node.IsA("vtkMRMLSegmentationNode") and _has_any(node, _OF_A_RESULT)


def _has_any(node: Node, names: Iterable[str]) -> bool:
    """Without copying an attribute, which may be megabytes long."""
    return not set(node.GetAttributeNames()).isdisjoint(_PREFIX + name for name in names)
