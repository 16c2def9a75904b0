"""Reading and writing single nodes. Slicer's coordinates are RAS and the library's are LPS."""

import uuid
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from ProstateSegmentationLib import InputError
from ProstateSegmentationLib._shared.arrays import Array

from ..background.sources import Source
from ..background.sources import Volume as Volume
from . import attributes
from .attributes import Node as Node
from .attributes import nodes_of_class as nodes_of_class

#: Multiplies a point to take it from RAS to LPS, or back.
FLIP = np.array([-1.0, -1.0, 1.0])
_MOST_CURVE_POINTS = 200
_CODE_LENGTH = 6


def free_name(name: str) -> str:
    """A name that no node has now. Slicer cannot load a scene again if a node with a file has an ampersand in it."""
    name = name.replace("&", "+")
    numbered = (f"{name}_{number}" if number else name for number in count())
    return next(one for one in numbered if not slicer.mrmlScene.GetFirstNodeByName(one))


def name_for(name: str, volume: Node) -> str:
    """The name for a node that belongs to a volume. It ends in a code of the volume's own.

    Slicer names each file after its node, and offers one folder for all scenes. Without the code, two patients'
    lesions would share a file.
    """
    if not attributes.text(volume, "code"):
        attributes.set_text(volume, "code", uuid.uuid4().hex[:_CODE_LENGTH])
    return free_name(f"{name} {attributes.text(volume, 'code')}")


def add_node(kind: str, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(kind, free_name(name))
    node.CreateDefaultDisplayNodes()
    return node


def remove(node: Node) -> None:
    """Delete a node with its display and storage nodes, as far as they are still in the scene."""
    for layers in nodes_of_class("vtkMRMLSliceCompositeNode"):
        # Otherwise the view's own selector would show the next volume in its list, which may be another patient's.
        for layer in ("Background", "Foreground", "Label"):
            if getattr(layers, f"Get{layer}VolumeID")() == node.GetID():
                getattr(layers, f"Set{layer}VolumeID")(None)
    displays = [node.GetNthDisplayNode(number) for number in range(node.GetNumberOfDisplayNodes())]
    for part in (node, *displays, node.GetStorageNode()):
        if part and slicer.mrmlScene.IsNodePresent(part):
            slicer.mrmlScene.RemoveNode(part)


def add_markups(kind: str, name: str, colour: tuple[float, float, float], glyph_scale: float) -> Node:
    """Slicer would send the user's next clicks to the new node. Here they keep going where they went."""
    selection = slicer.app.applicationLogic().GetSelectionNode()
    active, active_kind = selection.GetActivePlaceNodeID(), selection.GetActivePlaceNodeClassName()
    node = add_node(kind, name)
    if active:
        selection.SetReferenceActivePlaceNodeClassName(active_kind)
        selection.SetActivePlaceNodeID(active)
    node.GetDisplayNode().SetSelectedColor(colour)
    node.GetDisplayNode().SetGlyphScale(glyph_scale)
    return node


def being_placed() -> Node:
    """The markups node that the user's clicks go to, or None if they place nothing."""
    logic = slicer.app.applicationLogic()
    interaction, active = logic.GetInteractionNode(), logic.GetSelectionNode().GetActivePlaceNodeID()
    placing = interaction.GetCurrentInteractionMode() == interaction.Place
    return slicer.mrmlScene.GetNodeByID(active) if placing and active else None


def put_beside(node: Node, neighbour: Node) -> None:
    """File a node in the same folder or study of the Data module as another."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    hierarchy.CreateItem(folder_of(neighbour), node)


def folder_of(node: Node) -> int:
    """The item above a node's in the Data module."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(node)
    return int(hierarchy.GetItemParent(item) if item else hierarchy.GetSceneItemID())


def remove_if_empty(folder: int) -> None:
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    if folder != hierarchy.GetSceneItemID() and not hierarchy.GetNumberOfItemChildren(folder):
        hierarchy.RemoveItem(folder)


def strings(texts: Iterable[str]) -> Any:
    array = vtk.vtkStringArray()
    for text in texts:
        array.InsertNextValue(text)
    return array


def read_volume(node: Node) -> Volume:
    """A volume in its own coordinates, before any parent transform. The voxels are not copied."""
    if not (isinstance(node, slicer.vtkMRMLScalarVolumeNode) and slicer.mrmlScene.IsNodePresent(node)):
        raise InputError("There is no volume to work on; load the T2 scan and choose it.")
    image = node.GetImageData()
    if image is None or not image.GetNumberOfPoints() or image.GetNumberOfScalarComponents() != 1:
        raise InputError(f"{node.GetName()} is empty or has several channels; choose the T2 volume.")
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    directions = np.zeros((3, 3))
    node.GetIJKToRASDirections(directions)
    origin, direction = FLIP * node.GetOrigin(), FLIP[:, None] * directions
    return Volume(voxels, tuple(origin.tolist()), node.GetSpacing(), tuple(direction.ravel().tolist()))


def write_volume(node: Node, volume: Volume) -> None:
    node.SetOrigin(FLIP * volume.origin)
    node.SetSpacing(volume.spacing)
    node.SetIJKToRASDirections(FLIP[:, None] * np.reshape(volume.direction, (3, 3)))
    slicer.util.updateVolumeFromArray(node, volume.voxels)


def oriented_image(volume: Volume) -> Node:
    """A copy of a volume as the image that Slicer's segmentations hold."""
    carrier, image, ijk_to_ras = slicer.vtkMRMLLabelMapVolumeNode(), slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    write_volume(carrier, volume)
    carrier.GetIJKToRASMatrix(ijk_to_ras)
    image.ShallowCopy(carrier.GetImageData())
    image.SetImageToWorldMatrix(ijk_to_ras)
    return image


def placed(image: Node, node: Node, volume: Node) -> Volume:
    """An oriented image of a node, which is changed, in a volume's own coordinates."""
    if node.GetParentTransformNode() is not volume.GetParentTransformNode():
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, transform_between(node, volume))
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    to_lps = FLIP[:, None] * np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(3)])
    origin, spacing = to_lps @ [*image.GetExtent()[::2], 1], np.linalg.norm(to_lps[:, :3], axis=0)
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return Volume(voxels.copy(), *(tuple(part.ravel().tolist()) for part in (origin, spacing, to_lps[:, :3] / spacing)))


def read_as_displayed(node: Node, volume: Node) -> Volume:
    """One volume node where it is displayed, in another's own coordinates."""
    return placed(oriented_image(read_volume(node)), node, volume)


def add_volume(volume: Volume, name: str) -> Node:
    """The voxels go in first, since the display node sets its window from them."""
    node = slicer.vtkMRMLScalarVolumeNode()
    node.SetName(free_name(name))
    write_volume(node, volume)
    slicer.mrmlScene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    return node


def revision_of(node: Node) -> tuple[object, ...]:
    """Changes with a volume node's voxels or grid."""
    return node.GetID(), node.GetImageData().GetMTime(), read_volume(node).geometry


def stored_file(node: Node) -> str:
    """The file that a node was last loaded from or saved to, or ""."""
    storage = node.GetStorageNode()
    return (storage.GetFileName() or "") if storage else ""


def dicom_files(node: Node) -> tuple[str, ...]:
    """The files of a volume that came from the DICOM database, a .dcm file or a command, if they are still there."""
    database, uids = slicer.app.dicomDatabase(), (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    if uids and database and database.isOpen:
        files = [database.fileForInstance(uid) for uid in uids]
    else:
        files = attributes.value(node, "dicom_files") or [
            file for file in [stored_file(node)] if file.lower().endswith((".dcm", ".ima"))
        ]
    return tuple(files) if all(file and Path(file).is_file() for file in files) else ()


def read_source(node: Node) -> Source:
    return Source(read_volume(node), dicom_files(node))


def transform_between(node: Node, other: Node) -> Any:
    """Takes RAS points from one node's own coordinates to another's. None stands for the world."""
    transform = vtk.vtkGeneralTransform()
    parents = (one.GetParentTransformNode() if one else None for one in (node, other))
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def moved(points_ras: Any, transform: Any) -> Array:
    """(n, 3) points under a transform."""
    return np.reshape([transform.TransformDoublePoint(*point) for point in points_ras], (-1, 3))


def read_points(markups: Node, volume: Node) -> Array:
    """The (n, 3) placed control points of a markups node, in LPS in the volume's own coordinates."""
    placed = [
        markups.GetNthControlPointPosition(index)
        for index in range(markups.GetNumberOfControlPoints())
        if markups.GetNthControlPointPositionStatus(index) == markups.PositionDefined
    ]
    return np.asarray(FLIP * moved(placed, transform_between(markups, volume)))


def write_points(markups: Node, volume: Node, points_lps: Any) -> None:
    """The reverse of `read_points`. The node then moves with the volume."""
    markups.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    # This also removes the point that follows the mouse in place mode, which must not be moved and taken as placed.
    markups.RemoveAllControlPoints()
    slicer.util.updateMarkupsControlPointsFromArray(markups, FLIP * np.reshape(points_lps, (-1, 3)))


def read_curve(curve: Node, volume: Node) -> Array:
    """LPS control points, in the volume's own coordinates, of the spline that matches a curve as it is displayed."""
    if not isinstance(curve, slicer.vtkMRMLMarkupsClosedCurveNode):
        raise InputError("A seed curve must be a closed curve node; draw it with Slicer's Closed Curve tool.")
    points, to_volume = read_points(curve, volume), transform_between(curve, volume)
    if len(points) < 3:
        raise InputError(f"{curve.GetName()} has fewer than three points; place more around the edge, or delete it.")
    is_spline = curve.GetCurveType() == slicer.vtkCurveGenerator.CURVE_TYPE_CARDINAL_SPLINE
    if is_spline and slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(to_volume):
        return points
    drawn = numpy_support.vtk_to_numpy(curve.GetCurvePoints().GetData())
    return np.asarray(FLIP * moved(drawn[:: -(-len(drawn) // _MOST_CURVE_POINTS)].tolist(), to_volume))


def write_model(node: Node, vertices_lps: Array, triangles: Array) -> None:
    points, cells, mesh = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_support.numpy_to_vtk(FLIP * vertices_lps, deep=True))
    cells.SetData(3, numpy_support.numpy_to_vtk(triangles.ravel(), deep=True, array_type=vtk.VTK_ID_TYPE))
    mesh.SetPoints(points)
    mesh.SetPolys(cells)
    normals = vtk.vtkPolyDataNormals()
    normals.SplittingOff()
    normals.ConsistencyOff()
    normals.SetInputData(mesh)
    normals.Update()
    node.SetAndObservePolyData(normals.GetOutput())


def to_world(node: Node, point_lps: Array) -> list[float]:
    """Where a point in a node's own coordinates is displayed, in RAS."""
    world = [0.0, 0.0, 0.0]
    node.TransformPointToWorld(FLIP * point_lps, world)
    return world
