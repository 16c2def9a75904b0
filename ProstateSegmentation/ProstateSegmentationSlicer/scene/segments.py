"""The segments of a segmentation node: the gland, its two zones, and those that the user has added."""

import hashlib
from collections.abc import Iterable

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from ProstateSegmentationLib.structures import (
    ABNORMALITY,
    ANATOMY,
    CATEGORY_TAG,
    GLAND,
    OTHER,
    PERIPHERAL,
    SCHEME,
    TISSUE,
    TRANSITION,
    ZONES,
    Structure,
    structure_named,
)

from ..background.exchange import NO_ZONE, AddedSegment, Array, Volume
from .nodes import Node, oriented_image, read_volume, strings

#: The name of a copy of the gland that is to be grown.
MARGIN = f"{GLAND.name} margin"
_OWN = (GLAND, *ZONES)
_FAINT = 0.35


def segment_id(structure: Structure) -> str:
    return structure.name.replace(" ", "_")


def colour(structure: Structure) -> list[float]:
    return [channel / 255 for channel in structure.rgb]


def read_labels(segmentation: Node, volume: Node, written: str) -> Volume:
    """The segments as they are now, on the volume's grid. ``written`` is the text of the labels last written, if known.

    The gland's segment is the outline, and the zones divide it. Where a zone has been painted since, it wins over
    the other zone and extends the gland. If a zone is deleted or empty, there are no zones.
    """
    grid = read_volume(volume)
    gland, peripheral, transition = (read_segment(segmentation, volume, segment_id(part)) for part in _OWN)
    labels = gland * np.uint8(NO_ZONE)
    if peripheral.any() and transition.any():
        zones = {PERIPHERAL.label: peripheral, TRANSITION.label: transition}
        for label, zone in zones.items():
            labels[zone & gland] = label
        if gland.any() and written and (before := grid.from_text(written)):
            for label, zone in zones.items():
                labels[zone & (before.voxels != label)] = label
    return grid.holding(labels)


def bring_onto(segmentation: Node, volume: Node) -> None:
    """Put a segmentation under its volume's transform, ready for writing. Each segment stays where it is displayed."""
    if segmentation.GetParentTransformNode() is volume.GetParentTransformNode():
        return
    grid = read_volume(volume)
    masks = {name: read_segment(segmentation, volume, name) for name in segmentation.GetSegmentation().GetSegmentIDs()}
    segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    for name, mask in masks.items():
        write_segment(segmentation, name, grid.holding(mask))


def write_labels(segmentation: Node, volume: Node, labels: Volume) -> None:
    """Replace the gland and its zones, leaving alone any segments that the user has added."""
    bring_onto(segmentation, volume)
    segmentation.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    _add_or_write(segmentation, segment_id(GLAND), GLAND, labels.holding(labels.voxels != 0))
    for zone in ZONES:
        mask = labels.voxels == zone.label
        if mask.any() or segmentation.GetSegmentation().GetSegment(segment_id(zone)):
            _add_or_write(segmentation, segment_id(zone), zone, labels.holding(mask))


def added_structures(segmentation: Node) -> dict[str, Structure]:
    """What each segment that the user has added is, by its ID."""
    every, own = segmentation.GetSegmentation(), list(map(segment_id, _OWN))
    return {name: _structure_of(every.GetSegment(name)) for name in every.GetSegmentIDs() if name not in own}


def category(segmentation: Node, name: str) -> int | None:
    """A lesion's PI-RADS category."""
    text = tag(segmentation.GetSegmentation().GetSegment(name), CATEGORY_TAG)
    return int(text) if text in list("12345") else None


def read_added(segmentation: Node, volume: Node) -> tuple[AddedSegment, ...]:
    """The segments that the user has added, empty ones too, on the volume's grid."""
    grid = read_volume(volume)
    return tuple(
        AddedSegment(structure, grid.holding(read_segment(segmentation, volume, name)), category(segmentation, name))
        for name, structure in added_structures(segmentation).items()
    )


def added_digest(segmentation: Node, volume: Node) -> str:
    """Changes with the name, category or any voxel of an added segment; "" if none has a voxel."""
    added = [one for one in read_added(segmentation, volume) if one.mask.voxels.any()]
    described = [(one.structure.name, one.structure.code, one.category, one.mask.as_text()) for one in added]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16] if added else ""


def write_added(segmentation: Node, added: Iterable[AddedSegment]) -> list[str]:
    """Add segments beside the gland and its zones, and return their IDs."""
    names = []
    for one in added:
        name = segmentation.GetSegmentation().GenerateUniqueSegmentID("Segment")
        _add_or_write(segmentation, name, one.structure, one.mask)
        if one.category:
            segmentation.GetSegmentation().GetSegment(name).SetTag(CATEGORY_TAG, str(one.category))
        names.append(name)
    return names


def describe_own(segmentation: Node) -> None:
    """Give the gland and its zones the terms and the look that this release gives them."""
    for structure in _OWN:
        if segmentation.GetSegmentation().GetSegment(segment_id(structure)):
            _describe(segmentation, segment_id(structure), structure)


def draw_zone_border_once(segmentation: Node, once: bool) -> None:
    """The peripheral zone's line runs all along the gland's or the transition zone's, so only editing needs it."""
    display = segmentation.GetDisplayNode()
    if all(segmentation.GetSegmentation().GetSegment(segment_id(zone)) for zone in ZONES):
        display.SetSegmentVisibility2DOutline(segment_id(PERIPHERAL), not once)
        display.SetSegmentOpacity2DOutline(segment_id(TRANSITION), 0.8 if once else _FAINT)


def tag(segment: Node, name: str) -> str:
    value = vtk.reference("")
    segment.GetTag(name, value)
    return str(value.get())


def _structure_of(segment: Node) -> Structure:
    """A segment's name says what it is. Where it does not, a term from Slicer's picker does."""
    red, green, blue = (round(255 * channel) for channel in segment.GetColor())
    structure = structure_named(segment.GetName(), (red, green, blue))
    entry, text = slicer.vtkSlicerTerminologyEntry(), tag(segment, segment.GetTerminologyEntryTagName())
    if structure.code != OTHER.code or not slicer.modules.terminologies.logic().DeserializeTerminologyEntry(
        text, entry
    ):
        return structure
    term, kinds = entry.GetTypeObject(), {kind.code: kind for kind in (ANATOMY, ABNORMALITY)}
    if term.GetCodingSchemeDesignator() != SCHEME or term.GetCodeValue() in [own.code for own in _OWN]:
        return structure
    kind = kinds.get(entry.GetCategoryObject().GetCodeValue(), TISSUE)
    return structure._replace(code=term.GetCodeValue(), meaning=term.GetCodeMeaning(), kind=kind)


def _describe(segmentation: Node, name: str, structure: Structure) -> None:
    segment, display = segmentation.GetSegmentation().GetSegment(name), segmentation.GetDisplayNode()
    segment.SetTag(segment.GetTerminologyEntryTagName(), structure.slicer_entry)
    # Lines alone, so that the tissue keeps its own grey. The zones' are faint, as most of each is the gland's too.
    display.SetSliceIntersectionThickness(2)
    display.SetSegmentVisibility2DFill(name, False)
    display.SetSegmentVisibility2DOutline(name, True)
    display.SetSegmentOpacity2DOutline(name, _FAINT if structure in ZONES else 1.0)


def read_segment(segmentation: Node, volume: Node, name: str) -> Array:
    """One segment as booleans on the volume's grid."""
    shape = volume.GetImageData().GetDimensions()[::-1]
    if not segmentation.GetSegmentation().GetSegment(name):
        return np.zeros(shape, bool)
    ids, image = strings([name]), slicer.vtkOrientedImageData()
    slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
        segmentation, volume, ids, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY, image
    )
    return np.asarray(numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(shape) != 0)


def _add_or_write(segmentation: Node, name: str, structure: Structure, mask: Volume) -> None:
    segments = segmentation.GetSegmentation()
    if not segments.GetSegment(name):
        segments.AddEmptySegment(name, structure.name, colour(structure))
        _describe(segmentation, name, structure)
    write_segment(segmentation, name, mask)


def write_segment(segmentation: Node, name: str, mask: Volume) -> None:
    """Replace one segment's voxels, and no other's."""
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(oriented_image(mask), segmentation, name, logic.MODE_REPLACE)
