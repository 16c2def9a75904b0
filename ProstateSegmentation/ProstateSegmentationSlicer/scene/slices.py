"""The slice views' nodes, and which volume a reader sees in each."""

import numpy as np
import slicer

from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.imaging.planes import Plane

from . import nodes
from .nodes import Node

#: The layout name of the slice view that shows an earlier scan.
PRIOR_VIEW = "Prior"
#: The cosine of 15 degrees.
_PARALLEL = 0.966


def slice_views() -> list[tuple[Node, Node]]:
    """Each slice node, with the node that says which volumes it shows. The prior's view is left out."""
    layers = {node.GetLayoutName(): node for node in nodes.nodes_of_class("vtkMRMLSliceCompositeNode")}
    views = [view for view in nodes.nodes_of_class("vtkMRMLSliceNode") if view.GetLayoutName() != PRIOR_VIEW]
    return [(view, layers[view.GetLayoutName()]) for view in views if view.GetLayoutName() in layers]


def column_of(view: Node, column: int) -> Array:
    """Column 2 is a view's normal, and 3 a point of its plane, in RAS."""
    return np.array([view.GetSliceToRAS().GetElement(row, column) for row in range(3)])


def seen_in(layers: Node) -> Node:
    """The volume that gives a view most of its grey, or None."""
    is_covered = layers.GetForegroundVolumeID() and layers.GetForegroundOpacity() > 0.5
    seen = layers.GetForegroundVolumeID() if is_covered else layers.GetBackgroundVolumeID()
    return slicer.mrmlScene.GetNodeByID(seen or "")


def seen_under(curve: Node) -> Node:
    """The volume in the view in which a curve has just been drawn, or None.

    Of several views in the curve's plane, that is the one with the mouse in it.
    """
    normal = Plane.through(slicer.util.arrayFromMarkupsControlPoints(curve, world=True)).axes[2]
    along = {view: layers for view, layers in slice_views() if abs(column_of(view, 2) @ normal) > _PARALLEL}
    crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
    with_mouse = crosshair and crosshair.GetCursorPositionXYZ([0.0, 0.0, 0.0])
    layers = along.get(with_mouse) or next(iter(along.values()), None)
    return seen_in(layers) if layers else None
