"""The segments of a segmentation node: the gland, its two zones, and those that the user has added.

Only the box that holds a segment is read or written, so the cost does not grow with the scan's matrix.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from ProstateSegmentationLib._shared.arrays import Array, Box, enclosing_box
from ProstateSegmentationLib.corrections.outline import Outline
from ProstateSegmentationLib.imaging.geometry import Geometry, image_around, nonzero_box
from ProstateSegmentationLib.structures import (
    ABNORMALITY,
    ANATOMY,
    CATEGORY_TAG,
    GLAND,
    OTHER,
    SCHEME,
    TISSUE,
    ZONES,
    Structure,
    structure_named,
)

from .nodes import Node, strings

_OWN = (GLAND, *ZONES)
_LABELMAP = slicer.vtkSegmentationConverter.GetSegmentationBinaryLabelmapRepresentationName()


@dataclass(frozen=True, eq=False)
class Mask:
    """The smallest box of a scan's (z, y, x) voxels that holds a segment."""

    box: Box
    inside: Array

    @classmethod
    def of(cls, voxels: Array, first: Iterable[int] = (0, 0, 0)) -> "Mask":
        """The non-zero ones of some voxels, which begin at the index ``first``."""
        box = nonzero_box(voxels.view(np.uint8) if voxels.dtype == bool else voxels) if voxels.size else ()
        if not (box and box[0].stop):
            return cls((slice(0, 0),) * 3, np.zeros((0, 0, 0), bool))
        moved = (slice(int(side.start + by), int(side.stop + by)) for side, by in zip(box, first, strict=True))
        return cls(tuple(moved), voxels[box] != 0)

    @classmethod
    def of_image(cls, image: sitk.Image) -> "Mask":
        return cls.of(sitk.GetArrayViewFromImage(image))

    def __bool__(self) -> bool:
        return bool(self.inside.size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mask) and self.box == other.box and np.array_equal(self.inside, other.inside)

    def within(self, box: Box) -> Array:
        """The booleans of a larger box."""
        voxels = np.zeros([side.stop - side.start for side in box], bool)
        if self:
            sides = zip(self.box, box, strict=True)
            voxels[tuple(slice(own.start - side.start, own.stop - side.start) for own, side in sides)] = self.inside
        return voxels

    def overlaps(self, other: "Mask") -> bool:
        box = _box_around([self, other])
        return bool((self.within(box) & other.within(box)).any())

    def image(self, scan: sitk.Image) -> sitk.Image:
        """0 and 1, on the scan's whole grid."""
        return image_around(self.inside.astype(np.uint8), self.box, scan) if self else Geometry.of(scan).blank()


NOTHING = Mask.of(np.zeros((0, 0, 0), bool))


def _box_around(masks: Iterable[Mask]) -> Box:
    return enclosing_box([mask.box for mask in masks if mask] or [NOTHING.box])


def segment_id(structure: Structure) -> str:
    return structure.name.replace(" ", "_")


OWN_IDS = tuple(map(segment_id, _OWN))


def colour(structure: Structure) -> list[float]:
    return [channel / 255 for channel in structure.rgb]


def own_masks(outline: Outline) -> dict[str, Mask]:
    """The gland and each zone, by the ID of its segment."""
    masks = dict.fromkeys(OWN_IDS, NOTHING) | {OWN_IDS[0]: Mask.of(outline.gland.cropped(), outline.gland.first)}
    if outline.zones:
        labels = outline.zones.cropped()
        masks |= {segment_id(zone): Mask.of(labels == zone.label, outline.zones.first) for zone in ZONES}
    return masks


def combine(
    masks: Mapping[str, Mask], written: Mapping[str, Mask], scan: sitk.Image
) -> tuple[sitk.Image, sitk.Image | None]:
    """The gland and the zones that the segments stand for.

    The gland's segment is the outline, and the zones divide it. Where a zone has been painted, it wins over the other
    zone and extends the gland. If a zone is deleted or empty, there are no zones.

    Parameters
    ----------
    masks
        The segments as they are now, by ID. The gland's is not empty.
    written
        As the module last wrote them, if that is known.
    scan
        Any image on the scan's grid.
    """
    gland = masks[OWN_IDS[0]]
    if not all(masks[name] for name in OWN_IDS):
        return gland.image(scan), None
    box = _box_around(some.get(name, NOTHING) for some in (masks, written) for name in OWN_IDS)
    inside = gland.within(box)
    labels, zones = np.zeros(inside.shape, np.uint8), {zone: masks[segment_id(zone)].within(box) for zone in ZONES}
    for zone, voxels in zones.items():
        labels[voxels & inside] = zone.label
    for zone, voxels in zones.items() if written else ():
        labels[voxels & ~written[segment_id(zone)].within(box)] = zone.label
    return image_around((inside | (labels > 0)).astype(np.uint8), box, scan), image_around(labels, box, scan)


def read_all(segmentation: Node, volume: Node) -> dict[str, Mask]:
    """Every segment where it is displayed, on the volume's grid. The gland and the zones are always there."""
    return {name: read(segmentation, volume, name) for name in (*OWN_IDS, *added_ids(segmentation))}


def read(segmentation: Node, volume: Node, name: str) -> Mask:
    segment = segmentation.GetSegmentation().GetSegment(name)
    if not segment:
        return NOTHING
    image, value = segment.GetRepresentation(_LABELMAP), segment.GetLabelValue()
    if image and image.IsEmpty():
        return NOTHING
    if not (image and _lies_in(image, segmentation, volume)):
        image, value = slicer.vtkOrientedImageData(), 1
        slicer.vtkSlicerSegmentationsModuleLogic.GenerateMergedLabelmapInReferenceGeometry(
            segmentation, volume, strings([name]), slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY, image
        )
    voxels = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    return Mask.of(voxels == value, image.GetExtent()[4::-2])


def _lies_in(image: Node, segmentation: Node, volume: Node) -> bool:
    """Whether a segment's voxels are some of the volume's own."""
    own, scans = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    image.GetImageToWorldMatrix(own)
    volume.GetIJKToRASMatrix(scans)
    extent = np.array(image.GetExtent())
    return (
        segmentation.GetParentTransformNode() is volume.GetParentTransformNode()
        and all(abs(own.GetElement(*at) - scans.GetElement(*at)) < 1e-5 for at in np.ndindex(3, 4))
        and bool((extent[::2] >= 0).all() and (extent[1::2] < volume.GetImageData().GetDimensions()).all())
    )


def bring_onto(segmentation: Node, volume: Node) -> None:
    """Put a segmentation under its volume's transform, ready for writing. Each segment stays where it is displayed."""
    if segmentation.GetParentTransformNode() is volume.GetParentTransformNode():
        return
    masks = {name: read(segmentation, volume, name) for name in segmentation.GetSegmentation().GetSegmentIDs()}
    segmentation.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    for name, mask in masks.items():
        write(segmentation, volume, name, mask)


def add(segmentation: Node, name: str, structure: Structure) -> None:
    """Add an empty segment, unless there is one with this ID."""
    if not segmentation.GetSegmentation().GetSegment(name):
        segmentation.GetSegmentation().AddEmptySegment(name, structure.name, colour(structure))
        _describe(segmentation, name, structure)


def write(segmentation: Node, volume: Node, name: str, mask: Mask) -> None:
    """Replace one segment's voxels, and no other's."""
    box, inside = (mask.box, mask.inside) if mask else ((slice(0, 1),) * 3, np.zeros(1, bool))
    image, ijk_to_ras = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(ijk_to_ras)
    image.SetImageToWorldMatrix(ijk_to_ras)
    image.SetExtent(*(end for side in box[::-1] for end in (side.start, side.stop - 1)))
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(inside.astype(np.uint8).ravel(), deep=True))
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    logic.SetBinaryLabelmapToSegment(image, segmentation, name, logic.MODE_REPLACE)


def added_ids(segmentation: Node) -> list[str]:
    """The IDs of the segments beside the gland and its zones."""
    return [name for name in segmentation.GetSegmentation().GetSegmentIDs() if name not in OWN_IDS]


def category(segment: Node) -> int | None:
    """A lesion's PI-RADS category."""
    text = tag(segment, CATEGORY_TAG)
    return int(text) if text in list("12345") else None


def set_category(segment: Node, number: int | None) -> None:
    if category(segment) != number:
        segment.SetTag(CATEGORY_TAG, str(number or ""))


def describe_own(segmentation: Node) -> None:
    """Give the gland and its zones the terms and the look that this release gives them."""
    for structure in _OWN:
        if segmentation.GetSegmentation().GetSegment(segment_id(structure)):
            _describe(segmentation, segment_id(structure), structure)


def tag(segment: Node, name: str) -> str:
    value = vtk.reference("")
    segment.GetTag(name, value)
    return str(value.get())


def structure_of(segment: Node, known: Structure | None = None) -> Structure:
    """A segment's name says what it is. Where it does not, a term from Slicer's picker does.

    ``known`` is what it was written as, and stays as long as its name and its term do.
    """
    red, green, blue = (round(255 * channel) for channel in segment.GetColor())
    entry, text = slicer.vtkSlicerTerminologyEntry(), tag(segment, segment.GetTerminologyEntryTagName())
    if known and (known.name, known.slicer_entry) == (segment.GetName(), text):
        return known._replace(rgb=(red, green, blue))
    structure = structure_named(segment.GetName(), (red, green, blue))
    terminologies = slicer.modules.terminologies.logic()
    if structure.code != OTHER.code or not terminologies.DeserializeTerminologyEntry(text, entry):
        return structure
    term, kinds = entry.GetTypeObject(), {kind.code: kind for kind in (ANATOMY, ABNORMALITY)}
    if term.GetCodingSchemeDesignator() != SCHEME or term.GetCodeValue() in [own.code for own in _OWN]:
        return structure
    kind = kinds.get(entry.GetCategoryObject().GetCodeValue(), TISSUE)
    return structure._replace(code=term.GetCodeValue(), meaning=term.GetCodeMeaning(), kind=kind)


def _describe(segmentation: Node, name: str, structure: Structure) -> None:
    segment, display = segmentation.GetSegmentation().GetSegment(name), segmentation.GetDisplayNode()
    segment.SetTag(segment.GetTerminologyEntryTagName(), structure.slicer_entry)
    # Lines alone, so that the tissue keeps its own grey.
    display.SetSliceIntersectionThickness(2)
    display.SetSegmentVisibility2DFill(name, False)
    display.SetSegmentVisibility2DOutline(name, True)
