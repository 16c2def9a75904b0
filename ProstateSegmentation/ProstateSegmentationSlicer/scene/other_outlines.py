"""Segmentations and labelmaps that the module did not make, as labels for the library to read."""

from typing import TYPE_CHECKING

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import CATEGORY_TAG

from ..background.exchange import Volume
from . import nodes, segments
from .nodes import FLIP, Node
from .outline import Outline

if TYPE_CHECKING:
    import SimpleITK as sitk

_KINDS = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")


def in_scene() -> list[Node]:
    """Every segmentation and labelmap that is not part of a result."""
    own = [node for outline in Outline.all() for node in (outline.segmentation, outline.labelmap)]
    found = (node for kind in _KINDS for node in nodes.nodes_of_class(kind))
    return [node for node in found if node not in own and not node.GetHideFromEditors()]


def read_label(node: Node, volume: Node) -> "sitk.Image":
    """A node's voxels as they are displayed, in the volume's own coordinates. The node is not changed."""
    if not any(isinstance(node, getattr(slicer, kind)) for kind in _KINDS):
        raise InputError("There is no outline to start from; choose a segmentation or a labelmap.")
    if node.IsA("vtkMRMLSegmentationNode"):
        return _read_segmentation(node, volume)
    voxels = nodes.read_volume(node)
    return _placed(nodes.oriented_image(voxels), node, volume).image()


def _placed(image: Node, node: Node, volume: Node) -> Volume:
    if node.GetParentTransformNode() is not volume.GetParentTransformNode():
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(image, nodes.transform_between(node, volume))
    matrix = vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(matrix)
    to_lps = FLIP[:, None] * np.array([[matrix.GetElement(row, column) for column in range(4)] for row in range(3)])
    origin, spacing = to_lps @ [*image.GetExtent()[::2], 1], np.linalg.norm(to_lps[:, :3], axis=0)
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return Volume(voxels.copy(), *(tuple(part.ravel().tolist()) for part in (origin, spacing, to_lps[:, :3] / spacing)))


def _read_segmentation(node: Node, volume: Node) -> "sitk.Image":
    """The layers and fields of the node's .seg.nrrd file."""
    import SimpleITK as sitk

    copy, converter = slicer.vtkSegmentation(), slicer.vtkSegmentationConverter
    copy.DeepCopy(node.GetSegmentation())
    labelmap, grid = converter.GetSegmentationBinaryLabelmapRepresentationName(), slicer.vtkOrientedImageData()
    if not copy.ContainsRepresentation(labelmap):
        # Surfaces and contours have no voxels yet, and get the scan's.
        geometry = converter.SerializeImageGeometry(nodes.oriented_image(nodes.read_volume(volume)))
        copy.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
        copy.CreateRepresentation(labelmap)
    filled = copy.GetNumberOfSegments() and copy.ContainsRepresentation(labelmap)
    every = vtk.vtkStringArray()
    copy.GetSegmentIDs(every)
    geometry = filled and copy.DetermineCommonLabelmapGeometry(copy.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED, every)
    if not (geometry and converter.DeserializeImageGeometry(geometry, grid, False)) or grid.IsEmpty():
        raise InputError(f"{node.GetName()} is empty; choose a segmentation that marks the prostate.")

    layers, fields = [], {}
    for layer in range(copy.GetNumberOfLayers(labelmap)):
        names, image = copy.GetSegmentIDsForLayer(layer, labelmap), slicer.vtkOrientedImageData()
        copy.GenerateMergedLabelmap(image, copy.EXTENT_REFERENCE_GEOMETRY, grid, names)
        layers.append(_placed(image, node, volume))
        for value, name in enumerate(names, 1):
            described = {"Layer": str(layer), "LabelValue": str(value), **_fields(copy.GetSegment(name))}
            fields |= {f"Segment{copy.GetSegmentIndex(name)}_{key}": text for key, text in described.items()}
    label = layers[0].image() if len(layers) == 1 else sitk.Compose([layer.image() for layer in layers])
    for key, text in fields.items():
        label.SetMetaData(key, text)
    return label


def _fields(segment: Node) -> dict[str, str]:
    tags = (segment.GetTerminologyEntryTagName(), CATEGORY_TAG)
    return {
        "Name": segment.GetName(),
        "Color": " ".join(map(str, segment.GetColor())),
        "Tags": "".join(f"{name}:{segments.tag(segment, name)}|" for name in tags),
    }
