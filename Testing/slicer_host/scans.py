"""Loading scans by Slicer's own readers, and inspecting and editing nodes, apart from the module's code."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from .pythonqt import real

FLIP = np.array([-1, -1, 1])


def load_volume(path, name="T2"):
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), name, 0)


def load_labelmap(path, name="Label"):
    logic = slicer.modules.volumes.logic()
    return logic.AddArchetypeVolume(str(path), name, logic.LabelMap)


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
    """One stroke of the brush or the eraser, through Segment Editor's own logic."""
    editor = real(slicer.util.getModuleWidget("SegmentEditor").editor)
    editor.setSegmentationNode(outline.segmentation)
    editor.setSourceVolumeNode(outline.volume)
    editor.setCurrentSegmentID(name)
    logic = editor.logic
    assert logic.UpdateReferenceGeometryImage() and logic.ResetModifierLabelmapToDefault()
    brush = logic.GetModifierLabelmap()
    numpy_support.vtk_to_numpy(brush.GetPointData().GetScalars()).reshape(brush.GetDimensions()[::-1])[where] = 1
    brush.Modified()
    logic.SaveStateForUndo()
    mode = logic.ModificationModeRemove if erase else logic.ModificationModeAdd
    logic.ModifySegmentByLabelmap(outline.segmentation, name, brush, mode, False, False)


def load_segmentation(path):
    return slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path), False)


def load_dicom(app, files, name="T2"):
    """As the DICOM module does for a series: note the files in the database, sort them, and read them."""
    app.database.insert(files := list(map(str, files)))
    headers, names = app.database.headers, vtk.vtkStringArray()
    normal = np.cross(*np.reshape(headers[files[0]].ImageOrientationPatient, (2, 3)))
    files.sort(key=lambda file: normal @ headers[file].ImagePositionPatient)
    for file in files:
        names.InsertNextValue(file)
    volume = slicer.modules.volumes.logic().AddArchetypeScalarVolume(files[0], name, 0, names)
    app.processEvents()
    volume.SetAttribute("DICOM.instanceUIDs", " ".join(headers[file].SOPInstanceUID for file in files))
    return volume
