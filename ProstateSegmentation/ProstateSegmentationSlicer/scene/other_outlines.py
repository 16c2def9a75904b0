"""Segmentations and labelmaps that the module did not make, as labels for the library to read."""

from dataclasses import replace

import SimpleITK as sitk
import slicer

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import InputError
from ProstateSegmentationLib.imaging.masks import fit_zones
from ProstateSegmentationLib.io.labels.outline import read_outline
from ProstateSegmentationLib.structures import CATEGORY_TAG, FURTHER_TAG

from . import attributes, nodes, segments, study
from .nodes import Node
from .outline import Outline

_KINDS = ("vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode")


def in_scene() -> list[Node]:
    """Every segmentation and labelmap that is not part of a volume's result.

    A result's segmentation has no volume if it is a clone, or if the volume has been deleted.
    """
    own = [node for outline in Outline.all() for node in outline.nodes]
    own = [node for node in own if not node.IsA(_KINDS[0]) or Outline(node).volume]
    found = (node for kind in _KINDS for node in nodes.nodes_of_class(kind))
    return [node for node in found if node not in own and not node.GetHideFromEditors()]


def as_result(node: Node, volume: Node, labels: str | None = None) -> psl.Result:
    """A segmentation or a labelmap as a result of a volume. ``labels`` says what its values or segments mean."""
    scan = study.scan_of(volume)
    if labels is not None or not attributes.is_result(node):
        return psl.from_outline(scan, read_label(node, volume), labels=labels)
    # One of the module's own, whose zones may not have been cut to its gland yet.
    masks = segments.read_all(node, volume)
    if not masks[segments.OWN_IDS[0]]:
        raise InputError(f"{node.GetName()} marks no prostate on this volume; choose another segmentation.")
    gland, zones = segments.combine(masks, {}, scan.image)
    zones = fit_zones(gland, zones)
    result = (
        psl.from_outline(scan, gland, labels="gland=1")
        if zones is None
        else psl.from_outline(scan, zones, labels="pz=1,tz=2")
    )
    added = {name: node.GetSegmentation().GetSegment(name) for name in segments.added_ids(node)}
    regions = (
        psl.Region(segments.structure_of(segment), masks[name].image(scan.image), segments.category(segment))
        for name, segment in added.items()
    )
    return replace(result, regions=tuple(regions))


def read_gland(node: Node, volume: Node) -> sitk.Image:
    """The gland of a segmentation or a labelmap, on a volume's grid."""
    if attributes.is_result(node):
        return segments.read(node, volume, segments.OWN_IDS[0]).image(study.scan_of(volume).image)
    return read_outline(read_label(node, volume), study.scan_of(volume))[0]


def read_label(node: Node, volume: Node) -> sitk.Image:
    """A node's voxels as they are displayed, in the volume's own coordinates. The node is not changed."""
    if not any(isinstance(node, getattr(slicer, kind)) for kind in _KINDS):
        raise InputError("There is no outline to start from; choose a segmentation or a labelmap.")
    if node.IsA("vtkMRMLSegmentationNode"):
        return _read_segmentation(node, volume)
    return nodes.read_as_displayed(node, volume).image()


def _read_segmentation(node: Node, volume: Node) -> sitk.Image:
    """The layers and fields of the node's .seg.nrrd file."""
    carrier, converter = slicer.vtkMRMLSegmentationNode(), slicer.vtkSegmentationConverter
    copy = carrier.GetSegmentation()
    copy.DeepCopy(node.GetSegmentation())
    labelmap, grid = converter.GetSegmentationBinaryLabelmapRepresentationName(), slicer.vtkOrientedImageData()
    if not copy.ContainsRepresentation(labelmap):
        # Surfaces and contours have no voxels yet, and get the scan's.
        geometry = converter.SerializeImageGeometry(nodes.oriented_image(nodes.read_volume(volume)))
        copy.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
        copy.CreateRepresentation(labelmap)
    filled = copy.GetNumberOfSegments() and copy.ContainsRepresentation(labelmap)
    every = nodes.strings(copy.GetSegmentIDs())
    geometry = filled and copy.DetermineCommonLabelmapGeometry(copy.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED, every)
    if not (geometry and converter.DeserializeImageGeometry(geometry, grid, False)) or grid.IsEmpty():
        raise InputError(f"{node.GetName()} is empty; choose a segmentation that marks the prostate.")

    layers = []
    fields: dict[str, str] = {}
    for layer in range(copy.GetNumberOfLayers(labelmap)):
        names, image = copy.GetSegmentIDsForLayer(layer, labelmap), slicer.vtkOrientedImageData()
        carrier.GenerateMergedLabelmapForAllSegments(image, copy.EXTENT_REFERENCE_GEOMETRY, grid, nodes.strings(names))
        layers.append(nodes.placed(image, node, volume))
        for value, name in enumerate(names, 1):
            described = {"Layer": str(layer), "LabelValue": str(value), **_fields(copy.GetSegment(name))}
            fields |= {f"Segment{copy.GetSegmentIndex(name)}_{key}": text for key, text in described.items()}
    label = layers[0].image() if len(layers) == 1 else sitk.Compose([layer.image() for layer in layers])
    for key, text in fields.items():
        label.SetMetaData(key, text)
    return label


def _fields(segment: Node) -> dict[str, str]:
    tags = (segment.GetTerminologyEntryTagName(), CATEGORY_TAG, FURTHER_TAG)
    return {
        "Name": segment.GetName(),
        "Color": " ".join(map(str, segment.GetColor())),
        "Tags": "".join(f"{name}:{segments.tag(segment, name)}|" for name in tags),
    }
