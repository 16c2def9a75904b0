"""DICOM RT Structure Set: closed planar contours on the source slices."""

import re
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from ..._shared.arrays import Array
from ...imaging.contours import keyhole_outlines
from ...io.dicom.series import Slice
from ...io.dicom.stack import Stack
from ...result.case import Result
from ...structures import PRODUCT, RESEARCH_NOTICE, Structure
from .items import code, item
from .objects import Segment, new_outline, quietly, save, segments, slice_reference
from .source import check_source

_SERIES_NUMBER = 9002
#: The class by which structure sets customarily refer to a study.
_DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


@quietly()
def write_rtstruct(result: Result, path: Path) -> None:
    """Write a result as a DICOM RT Structure Set, with an ROI for the gland, each zone and each further region.

    Parameters
    ----------
    result
        Of a DICOM scan.
    path
        The file to write.
    """
    stack = check_source(result.scan)
    parts = segments(result, stack)
    dataset = new_outline(result, stack, RTStructureSetStorage, "RTSTRUCT", _SERIES_NUMBER)
    dataset.update(
        item(
            OperatorsName="",
            StructureSetLabel="Prostate",
            StructureSetName=dataset.SeriesDescription,
            StructureSetDescription=RESEARCH_NOTICE,
            StructureSetDate=dataset.SeriesDate,
            StructureSetTime=dataset.SeriesTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[_frame_of_reference(stack)],
            StructureSetROISequence=[_roi(part, stack) for part in parts],
            ROIContourSequence=[_contours(part, stack) for part in parts],
            RTROIObservationsSequence=[_observation(part) for part in parts],
        )
    )
    if result.review == "approved":
        # A result keeps neither who approved it nor when.
        dataset.ReviewDate, dataset.ReviewTime, dataset.ReviewerName = dataset.SeriesDate, dataset.SeriesTime, ""
        dataset.ApprovalStatus = "APPROVED"
    # Explicit VR would limit a contour to 64 kB.
    save(dataset, path, ImplicitVRLittleEndian)


def _frame_of_reference(stack: Stack) -> Dataset:
    series = item(SeriesInstanceUID=stack.series.uid, ContourImageSequence=list(map(slice_reference, stack.slices)))
    study = item(
        ReferencedSOPClassUID=_DETACHED_STUDY,
        ReferencedSOPInstanceUID=stack.series.study[1],
        RTReferencedSeriesSequence=[series],
    )
    return item(FrameOfReferenceUID=stack.series.frame_of_reference, RTReferencedStudySequence=[study])


def _roi(part: Segment, stack: Stack) -> Dataset:
    return item(
        ROINumber=part.number,
        ReferencedFrameOfReferenceUID=stack.series.frame_of_reference,
        ROIName=part.structure.name,
        ROIDescription=part.structure.description or None,
        ROIVolume=f"{part.volume_ml:.3f}",
        ROIGenerationAlgorithm=part.algorithm_type,
        ROIGenerationDescription=None if part.algorithm_type == "MANUAL" else PRODUCT,
    )


def _observation(part: Segment) -> Dataset:
    structure = part.structure
    return item(
        ObservationNumber=part.number,
        ReferencedROINumber=part.number,
        SegmentedPropertyCategoryCodeSequence=code(*structure.kind),
        RTROIIdentificationCodeSequence=code(structure.code, structure.meaning),
        RTROIInterpretedType=_interpreted_type(structure),
        ROIInterpreter="",
    )


def _interpreted_type(structure: Structure) -> str:
    """A margin's purpose is known only if its name gives it."""
    if target := re.search(r"(?<![A-Z])[CP]TV(?![A-Z])", structure.name.upper()):
        return target[0]
    if structure.is_lesion:
        return "GTV"
    return "ORGAN" if structure.is_anatomy else ""


def _contours(part: Segment, stack: Stack) -> Dataset:
    row_and_column_mm = stack.steps_mm.T[1::-1]
    contours = [
        _contour(piece, piece.position_mm + loop @ row_and_column_mm)
        for piece, plane in zip(stack.slices, part.planes, strict=True)
        if plane.any()
        for loop in keyhole_outlines(plane)
    ]
    return item(
        ReferencedROINumber=part.number, ROIDisplayColor=list(part.structure.rgb), ContourSequence=contours or None
    )


def _contour(piece: Slice, points_mm: Array) -> Dataset:
    contour = item(
        ContourImageSequence=[slice_reference(piece)],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points_mm),
    )
    text = "\\".join(f"{value:.4f}" for value in points_mm.ravel().tolist()).encode()
    # Under implicit VR these bytes are the decimal strings themselves; pydicom would make an object of each number.
    contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
    return contour
