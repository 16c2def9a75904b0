"""DICOM RT Structure Set: closed planar contours on the source slices."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from ..._shared.arrays import Array
from ...imaging.contours import keyhole_outlines
from ...io.dicom.series import Slice
from ...io.dicom.stack import Stack
from ...structures import PRODUCT, RESEARCH_NOTICE, Structure
from ..findings import Findings
from .items import code, item
from .objects import approval_time, new_outline, quietly, reader_name, save, slice_reference
from .segments import Segment
from .source import check_source

_SERIES_NUMBER = 9002
#: The class by which structure sets customarily refer to a study.
_DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


@quietly()
def write_rtstruct(findings: Findings, parts: Sequence[Segment], path: Path) -> None:
    """Write a result as a DICOM RT Structure Set, with an ROI for the gland, each zone and each further region.

    Parameters
    ----------
    findings, parts
        Of a DICOM scan, and their `segments`.
    path
        The file to write.
    """
    stack = check_source(findings.result.scan)
    dataset = new_outline(findings, stack, RTStructureSetStorage, "RTSTRUCT", _SERIES_NUMBER)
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
            StructureSetROISequence=[
                _roi(part, dataset.FrameOfReferenceUID, _has_volume(part, findings)) for part in parts
            ],
            ROIContourSequence=[_contours(part, stack) for part in parts],
            RTROIObservationsSequence=[_observation(part, reader_name(findings)) for part in parts],
        )
    )
    if findings.review == "approved":
        time = approval_time(findings)
        dataset.ReviewDate, dataset.ReviewTime = f"{time:%Y%m%d}", f"{time:%H%M%S}"
        dataset.ReviewerName = reader_name(findings)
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


def _has_volume(part: Segment, findings: Findings) -> bool:
    """A lesion that is outlined on one slice, and is too wide to end there, has none."""
    return all(lesion.volume_ml is not None for lesion in findings.lesions if lesion.region is part.region)


def _roi(part: Segment, frame_of_reference: str, has_volume: bool) -> Dataset:
    return item(
        ROINumber=part.number,
        ReferencedFrameOfReferenceUID=frame_of_reference,
        ROIName=part.structure.name,
        ROIDescription=part.structure.description or None,
        ROIVolume=f"{part.volume_ml:.3f}" if has_volume else None,
        ROIGenerationAlgorithm=part.algorithm_type,
        ROIGenerationDescription=None if part.algorithm_type == "MANUAL" else PRODUCT,
    )


def _observation(part: Segment, reader: str) -> Dataset:
    structure = part.structure
    return item(
        ObservationNumber=part.number,
        ReferencedROINumber=part.number,
        SegmentedPropertyCategoryCodeSequence=code(*structure.kind),
        RTROIIdentificationCodeSequence=code(structure.code, structure.meaning),
        RTROIInterpretedType=_interpreted_type(structure),
        ROIInterpreter=reader if part.region else "",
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
        _contour(stack.slices[index], stack.slices[index].position_mm + (loop + part.first[1:]) @ row_and_column_mm)
        for index, plane in part.planes().items()
        for loop in keyhole_outlines(plane)
    ]
    return item(ReferencedROINumber=part.number, ROIDisplayColor=list(part.structure.rgb), ContourSequence=contours)


def _contour(piece: Slice, points_mm: Array) -> Dataset:
    contour = item(
        ContourImageSequence=[slice_reference(piece)],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points_mm),
    )
    text = (b"%.4f\\" * points_mm.size % tuple(points_mm.ravel().tolist()))[:-1]
    # Under implicit VR these bytes are the decimal strings themselves; pydicom would make an object of each number.
    contour.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
    return contour
