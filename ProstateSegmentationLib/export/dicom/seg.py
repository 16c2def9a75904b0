"""DICOM Segmentation: a binary segment for the gland, each zone and each further region.

highdicom would parse the source's geometry anew, and refuses or misreads series that the reader accepts.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import SegmentationStorage, generate_uid

from ... import __version__
from ...io.dicom.series import Slice
from ...io.dicom.stack import Stack
from ...structures import PRODUCT
from ..findings import Findings
from .items import code, item
from .objects import new_outline, quietly, reader_name, save, series_reference, slice_reference
from .segments import Segment
from .source import check_source

_SERIES_NUMBER = 9001


@quietly()
def write_dicom_seg(findings: Findings, parts: Sequence[Segment], path: Path) -> Dataset:
    """Write a result as a DICOM Segmentation.

    Parameters
    ----------
    findings, parts
        Of a DICOM scan, and their `segments`.
    path
        The file to write.

    Returns
    -------
    pydicom.Dataset
        What was written, for objects that refer to it.
    """
    stack = check_source(findings.result.scan)
    frames = [(part, index) for part in parts for index in part.planes()]
    # Dimension indices count from 1 without gaps.
    ranks = {index: rank for rank, index in enumerate(sorted({index for _, index in frames}), 1)}
    places = {index: _slice_groups(stack.slices[index]) for index in ranks}
    dataset = new_outline(findings, stack, SegmentationStorage, "SEG", _SERIES_NUMBER)
    content = item(
        ImageType=["DERIVED", "PRIMARY"],
        ContentDate=dataset.SeriesDate,
        ContentTime=dataset.SeriesTime,
        ContentLabel="PROSTATE",
        ContentDescription="Research software, not a medical device",
        ContentCreatorName=reader_name(findings),
        SegmentationType="BINARY",
        SegmentsOverlap="YES" if _overlap(parts) else "NO",
        SegmentSequence=[_description(part) for part in parts],
        ReferencedSeriesSequence=[series_reference(stack, "ReferencedInstanceSequence")],
        SharedFunctionalGroupsSequence=[_shared_groups(stack)],
        PerFrameFunctionalGroupsSequence=[_frame_groups(part, places[index], ranks[index]) for part, index in frames],
    )
    for module in (content, _dimensions(), _pixels(frames, stack)):
        dataset.update(module)
    save(dataset, path)
    return dataset


def _overlap(parts: Sequence[Segment]) -> bool:
    first = np.min([part.first for part in parts], axis=0)
    taken = np.zeros(np.max([np.add(part.first, part.voxels.shape) for part in parts], axis=0) - first, bool)
    for part in parts:
        place = taken[tuple(map(slice, part.first - first, part.first - first + part.voxels.shape))]
        if (place & part.voxels).any():
            return True
        place |= part.voxels
    return False


def _description(part: Segment) -> Dataset:
    structure = part.structure
    description = item(
        SegmentNumber=part.number,
        SegmentLabel=structure.name,
        SegmentDescription=structure.description or None,
        SegmentedPropertyCategoryCodeSequence=code(*structure.kind),
        SegmentedPropertyTypeCodeSequence=code(structure.code, structure.meaning),
        SegmentAlgorithmType=part.algorithm_type,
        RecommendedDisplayCIELabValue=_cielab(structure.rgb),
        TrackingID=structure.name,
        TrackingUID=part.tracking_uid,
    )
    if part.algorithm_type != "MANUAL":
        family = code("123110", "Artificial Intelligence", "DCM")
        description.SegmentAlgorithmName = PRODUCT
        description.SegmentationAlgorithmIdentificationSequence = [
            item(AlgorithmFamilyCodeSequence=family, AlgorithmName=PRODUCT, AlgorithmVersion=__version__)
        ]
    return description


def _decimals(values: Iterable[float]) -> list[str]:
    """At most the 16 characters of a decimal string."""
    return [f"{round(value, 10):.10g}" for value in values]


def _shared_groups(stack: Stack) -> Dataset:
    column_mm, row_mm, slice_mm = _decimals(np.linalg.norm(stack.steps_mm, axis=0))
    # A segment's voxels fill the gaps between the slices, as in its volume.
    measures = item(PixelSpacing=[row_mm, column_mm], SliceThickness=slice_mm, SpacingBetweenSlices=slice_mm)
    orientation = item(ImageOrientationPatient=_decimals(stack.directions.T[:2].ravel()))
    return item(PixelMeasuresSequence=[measures], PlaneOrientationSequence=[orientation])


def _slice_groups(piece: Slice) -> Dataset:
    """The functional groups that all the frames on a slice have alike."""
    source = slice_reference(piece)
    source.SpatialLocationsPreserved = "YES"
    source.PurposeOfReferenceCodeSequence = code("121322", "Source image for image processing operation", "DCM")
    derivation = item(SourceImageSequence=[source], DerivationCodeSequence=code("113076", "Segmentation", "DCM"))
    position = item(ImagePositionPatient=_decimals(piece.position_mm))
    return item(DerivationImageSequence=[derivation], PlanePositionSequence=[position])


def _frame_groups(part: Segment, of_slice: Dataset, rank: int) -> Dataset:
    groups = item(
        FrameContentSequence=[item(DimensionIndexValues=[part.number, rank])],
        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=part.number)],
    )
    groups.update(of_slice)
    return groups


def _dimensions() -> Dataset:
    """Frames are indexed by segment, and then by position."""
    uid = generate_uid(None)
    pointers = {
        "ReferencedSegmentNumber": "SegmentIdentificationSequence",
        "ImagePositionPatient": "PlanePositionSequence",
    }
    return item(
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=uid)],
        DimensionIndexSequence=[
            item(DimensionOrganizationUID=uid, DimensionIndexPointer=Tag(index), FunctionalGroupPointer=Tag(group))
            for index, group in pointers.items()
        ],
    )


def _pixels(frames: list[tuple[Segment, int]], stack: Stack) -> Dataset:
    lossy = any(piece.text("LossyImageCompression") == "01" for piece in stack.slices)
    pixels = item(
        NumberOfFrames=len(frames),
        Columns=stack.size[0],
        Rows=stack.size[1],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        PixelRepresentation=0,
        LossyImageCompression="01" if lossy else "00",
    )
    planes = np.zeros((len(frames), *stack.size[1::-1]), bool)
    for plane, (part, index) in zip(planes, frames, strict=True):
        (lowest, top, left), (_, rows, columns) = part.first, part.voxels.shape
        plane[top : top + rows, left : left + columns] = part.voxels[index - lowest]
    # Frames follow each other bit by bit, with no padding between them (PS3.5, 8.1.1).
    packed = np.packbits(planes, bitorder="little").tobytes()
    pixels.add_new("PixelData", "OB", packed + bytes(len(packed) % 2))
    return pixels


def _cielab(rgb: tuple[int, int, int]) -> list[int]:
    """An sRGB colour in DICOM's 16-bit CIELab, about the D65 white that dcmqi and Slicer assume."""
    shade = np.array(rgb) / 255
    linear = np.where(shade > 0.04045, ((shade + 0.055) / 1.055) ** 2.4, shade / 12.92)
    to_xyz = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
    share = to_xyz @ linear / to_xyz.sum(axis=1)
    x, y, z = np.where(share > 0.008856, np.cbrt(share), 7.787 * share + 16 / 116)
    return [round((116 * y - 16) * 655.35), round((500 * (x - y) + 128) * 257), round((200 * (y - z) + 128) * 257)]
