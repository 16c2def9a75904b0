"""Loading scans by Slicer's own readers, and inspecting and editing nodes, apart from the module's code."""

import numpy as np
import pydicom
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

FLIP = np.array([-1, -1, 1])


def load_volume(path, name="T2"):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)


def edge_points(mask, index, count=8, scale=1.0):
    """RAS points on the edge of a SimpleITK mask in one slice; ``scale`` moves them out from its centre."""
    inside = np.argwhere(sitk.GetArrayViewFromImage(mask)[index])[:, ::-1]
    centre = inside.mean(axis=0)
    offsets, points = inside - centre, []
    for angle in np.linspace(0, 2 * np.pi, count, endpoint=False):
        along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
        reach = (offsets[np.abs(offsets @ across) < 0.75] @ along).max() + 0.4
        x, y = centre + scale * reach * along
        points.append(FLIP * mask.TransformContinuousIndexToPhysicalPoint((x, y, float(index))))
    return np.array(points)


def displayed_voxels(node):
    """Where the non-zero voxels of a volume node are displayed, in RAS."""
    matrix, to_world = vtk.vtkMatrix4x4(), vtk.vtkGeneralTransform()
    node.GetIJKToRASMatrix(matrix)
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(node.GetParentTransformNode(), None, to_world)
    indices = np.argwhere(slicer.util.arrayFromVolume(node))[:, ::-1]
    return np.array([to_world.TransformPoint(matrix.MultiplyPoint((*index, 1))[:3]) for index in indices.tolist()])


def voxels_inside(model, volume):
    """Which voxel centres of a volume node a model encloses, by VTK's own rasteriser."""
    matrix, to_voxels, moved = vtk.vtkMatrix4x4(), vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter()
    volume.GetRASToIJKMatrix(matrix)
    to_voxels.SetMatrix(matrix)
    moved.SetTransform(to_voxels)
    moved.SetInputData(model.GetPolyData())
    stencil, image = vtk.vtkPolyDataToImageStencil(), vtk.vtkImageStencilToImage()
    stencil.SetInputConnection(moved.GetOutputPort())
    stencil.SetOutputWholeExtent(volume.GetImageData().GetExtent())
    image.SetInputConnection(stencil.GetOutputPort())
    image.Update()
    voxels = numpy_support.vtk_to_numpy(image.GetOutput().GetPointData().GetScalars())
    return voxels.reshape(volume.GetImageData().GetDimensions()[::-1]) != 0


def segment_voxels(outline, name="Prostate"):
    return slicer.util.arrayFromSegmentBinaryLabelmap(outline.segmentation, name, outline.volume) != 0


def paint(outline, where, name="Prostate", *, erase=False):
    """Change one segment as Segment Editor's brush does when it may overlap other segments."""
    logic, brush = slicer.vtkSlicerSegmentationsModuleLogic, slicer.vtkOrientedImageData()
    voxels = np.zeros(slicer.util.arrayFromVolume(outline.volume).shape, np.uint8)
    voxels[where] = 1
    matrix = vtk.vtkMatrix4x4()
    outline.volume.GetIJKToRASMatrix(matrix)
    brush.SetDimensions(voxels.shape[::-1])
    brush.SetImageToWorldMatrix(matrix)
    brush.GetPointData().SetScalars(numpy_support.numpy_to_vtk((1 - voxels if erase else voxels).ravel(), deep=True))
    assert logic.SetBinaryLabelmapToSegment(
        brush, outline.segmentation, name, logic.MODE_MERGE_MIN if erase else logic.MODE_MERGE_MAX
    )


def load_dicom(app, files):
    """As the DICOM module does for an axial series: sort the files, read them, and note them in the database."""
    headers = {str(file): pydicom.dcmread(file, stop_before_pixels=True) for file in files}
    files, names = sorted(headers, key=lambda file: headers[file].ImagePositionPatient[2]), vtk.vtkStringArray()
    for file in files:
        names.InsertNextValue(file)
    volume = slicer.modules.volumes.logic().AddArchetypeScalarVolume(files[0], "T2", 0, names)
    app.database.files = {headers[file].SOPInstanceUID: file for file in files}
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(app.database.files))
    return volume
