"""Reading and writing single nodes. Slicer's coordinates are RAS and the library's are LPS."""

from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from ProstateSegmentationLib.errors import InputError

from ..background.exchange import Array, Source, Volume

Node = Any
#: Multiplies a point to take it from RAS to LPS, or back.
FLIP = np.array([-1.0, -1.0, 1.0])
_MOST_CURVE_POINTS = 200


def add_node(kind: str, name: str) -> Node:
    node = slicer.mrmlScene.AddNewNodeByClass(kind, name)
    node.CreateDefaultDisplayNodes()
    return node


def nodes_of_class(kind: str) -> list[Node]:
    scene = slicer.mrmlScene
    return [scene.GetNthNodeByClass(index, kind) for index in range(scene.GetNumberOfNodesByClass(kind))]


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


def add_volume(volume: Volume, name: str) -> Node:
    """The voxels go in first, since the display node sets its window from them."""
    node = slicer.vtkMRMLScalarVolumeNode()
    node.SetName(slicer.mrmlScene.GetUniqueNameByString(name))
    write_volume(node, volume)
    slicer.mrmlScene.AddNode(node)
    node.CreateDefaultDisplayNodes()
    return node


def stored_file(node: Node) -> str:
    """The file that a node was last loaded from or saved to, or ""."""
    storage = node.GetStorageNode()
    return (storage.GetFileName() or "") if storage else ""


def dicom_files(node: Node) -> tuple[str, ...]:
    """The files of a volume that came from the DICOM database or from a .dcm file, if they are still there."""
    database, uids = slicer.app.dicomDatabase(), (node.GetAttribute("DICOM.instanceUIDs") or "").split()
    if uids and database and database.isOpen:
        files = [database.fileForInstance(uid) for uid in uids]
    else:
        files = [file for file in [stored_file(node)] if file.lower().endswith((".dcm", ".ima"))]
    return tuple(files) if all(file and Path(file).is_file() for file in files) else ()


def read_source(node: Node) -> Source:
    return Source(read_volume(node), dicom_files(node))


def read_curve(curve: Node, volume: Node) -> Array:
    """LPS control points, in the volume's own coordinates, of the spline that matches a curve as it is displayed."""
    if not isinstance(curve, slicer.vtkMRMLMarkupsClosedCurveNode):
        raise InputError("A seed curve must be a closed curve node; draw it with Slicer's Closed Curve tool.")
    placed = [
        curve.GetNthControlPointPosition(index)
        for index in range(curve.GetNumberOfControlPoints())
        if curve.GetNthControlPointPositionStatus(index) == curve.PositionDefined
    ]
    if len(placed) < 3:
        raise InputError(f"{curve.GetName()} has fewer than three points; place more around the edge, or delete it.")
    parents = curve.GetParentTransformNode(), volume.GetParentTransformNode()
    to_volume = vtk.vtkGeneralTransform()
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, to_volume)
    is_spline = curve.GetCurveType() == slicer.vtkCurveGenerator.CURVE_TYPE_CARDINAL_SPLINE
    if not (is_spline and slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(to_volume)):
        drawn = numpy_support.vtk_to_numpy(curve.GetCurvePoints().GetData())
        placed = drawn[:: -(-len(drawn) // _MOST_CURVE_POINTS)].tolist()
    return np.asarray(FLIP * [to_volume.TransformDoublePoint(*point) for point in placed])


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
