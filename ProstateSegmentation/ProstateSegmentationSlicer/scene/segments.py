"""An outline's labels as the three overlapping segments of a segmentation node."""

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from ProstateSegmentationLib.structures import GLAND, PERIPHERAL, TRANSITION, ZONES, Structure

from ..background.exchange import NO_ZONE, Array, Volume
from .nodes import Node, read_volume, write_volume


def segment_id(structure: Structure) -> str:
    return structure.name.replace(" ", "_")


def colour(structure: Structure) -> list[float]:
    return [channel / 255 for channel in structure.rgb]


def read_labels(segmentation: Node, volume: Node, written: str) -> Volume:
    """The segments as they are now, on the volume's grid. ``written`` is the text of the labels last written.

    The gland's segment is the outline, and the zones divide it. Where a zone has been painted since, it wins over
    the other zone and extends the gland. If a zone is deleted or empty, there are no zones.
    """
    grid = read_volume(volume)
    gland, peripheral, transition = (_read_segment(segmentation, volume, part) for part in (GLAND, *ZONES))
    labels = gland * np.uint8(NO_ZONE)
    if peripheral.any() and transition.any():
        zones = {PERIPHERAL.label: peripheral, TRANSITION.label: transition}
        for label, zone in zones.items():
            labels[zone & gland] = label
        if gland.any() and (before := grid.from_text(written)):
            for label, zone in zones.items():
                labels[zone & (before.voxels != label)] = label
    return grid.holding(labels)


def write_labels(segmentation: Node, volume: Node, labels: Volume) -> None:
    """Replace the gland and its zones, leaving alone any segments that the user has added."""
    segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    _write_segment(segmentation, GLAND, labels.holding(labels.voxels != 0))
    for zone in ZONES:
        mask = labels.voxels == zone.label
        if mask.any() or segmentation.GetSegmentation().GetSegment(segment_id(zone)):
            _write_segment(segmentation, zone, labels.holding(mask))


def _read_segment(segmentation: Node, volume: Node, structure: Structure) -> Array:
    shape = volume.GetImageData().GetDimensions()[::-1]
    if not segmentation.GetSegmentation().GetSegment(segment_id(structure)):
        return np.zeros(shape, bool)
    ids, image = vtk.vtkStringArray(), slicer.vtkOrientedImageData()
    ids.InsertNextValue(segment_id(structure))
    slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
        segmentation, volume, ids, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY, image
    )
    return np.asarray(numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape) != 0)


def _write_segment(segmentation: Node, structure: Structure, mask: Volume) -> None:
    name, segments, logic = (
        segment_id(structure),
        segmentation.GetSegmentation(),
        slicer.vtkSlicerSegmentationsModuleLogic,
    )
    if not segments.GetSegment(name):
        segments.AddEmptySegment(name, structure.name, colour(structure))
        segments.GetSegment(name).SetTag(slicer.vtkSegment.GetTerminologyEntryTagName(), structure.slicer_entry)
        # The gland is a line and the zones are a tint, so that the scan shows through.
        hide = "SetSegmentVisibility2DFill" if structure is GLAND else "SetSegmentVisibility2DOutline"
        getattr(segmentation.GetDisplayNode(), hide)(name, False)
    carrier, image, ijk_to_ras = slicer.vtkMRMLLabelMapVolumeNode(), slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    write_volume(carrier, mask)
    carrier.GetIJKToRASMatrix(ijk_to_ras)
    image.ShallowCopy(carrier.GetImageData())
    image.SetImageToWorldMatrix(ijk_to_ras)
    logic.SetBinaryLabelmapToSegment(image, segmentation, name, logic.MODE_REPLACE)
