"""Other series of the small synthetic scan's study, and curves to draw on them."""

import numpy as np
import SimpleITK as sitk

from Testing.adc_maps import adc_of

ADC_TAGS = {"SeriesDescription": "ep2d_diff_ADC", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}
#: The voxel order, as SimpleITK names it, of each plane's series.
ORDERS = {"sag": "PIR", "cor": "LIP"}


def in_plane(image, plane, shift_mm=0.0):
    """The scan in slices of 3 mm of another plane, with the patient moved towards the head."""
    turned = sitk.DICOMOrient(image, ORDERS[plane])
    spacing = (1.5, 1.5, 3.0)
    size = [int(n * old / new) for n, old, new in zip(turned.GetSize(), turned.GetSpacing(), spacing, strict=True)]
    moved = sitk.TranslationTransform(3, (0, 0, -shift_mm))
    return sitk.Resample(turned, size, moved, sitk.sitkLinear, turned.GetOrigin(), spacing, turned.GetDirection())


def adc_map(small_scan, scale=1.0, displaced_mm=(0, 0, 0)):
    """A lifelike map, which is `LESION_ADC` around the voxel (44, 38, 10) of the scan."""
    lesion = small_scan.gland * 0
    lesion[38:51, 32:45, 9:12] = 1
    return adc_of(small_scan.image, small_scan.gland, lesion, displaced_mm) * scale


def closed_curve(slicer, points_ras):
    curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode")
    slicer.util.updateMarkupsControlPointsFromArray(curve, points_ras)
    return curve


def add_lesion(user, slicer, points_ras, **keywords):
    """Through the logic, to the result on show. Returns the segment's ID."""
    curve = closed_curve(slicer, points_ras)
    segment = user.logic.addLesion(user.panel.outline, curve, **keywords)
    slicer.mrmlScene.RemoveNode(curve)
    return segment


def shift(slicer, node, *ras_mm):
    """Put a node under a new transform."""
    import vtk

    move, parent = vtk.vtkTransform(), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    move.Translate(*ras_mm)
    parent.SetAndObserveTransformToParent(move)
    node.SetAndObserveTransformNodeID(parent.GetID())
    return move


def save_and_reload(user, slicer, path):
    """Returns the result that is then on show."""
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear(0)
    assert slicer.mrmlScene.ReadFromMRB(str(path))
    user.wait()
    return user.panel.outline


def ellipse(centre, first, second, count=8):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return centre + np.cos(angles) * first + np.sin(angles) * second
