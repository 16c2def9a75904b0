"""DICOM RT Structure Set: closed planar contours on the source slices."""

from datetime import datetime
from pathlib import Path
from typing import Any

import highdicom
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import ImplicitVRLittleEndian, RTStructureSetStorage

from ..._shared.arrays import Array
from ...imaging.geometry import volume_ml
from ...structures import PRODUCT, RESEARCH_NOTICE, SCHEME
from ..masks import structures
from ..outlines import keyhole_outlines
from ..result import Result
from .source import Frame, Source, algorithm_type, new_series, quietly, read_source, save

_SERIES_NUMBER = 9002
#: The class by which structure sets customarily refer to a study.
_DETACHED_STUDY = "1.2.840.10008.3.1.2.3.1"


@quietly()
def write_rtstruct(result: Result, path: Path) -> None:
    source = read_source(result.scan)
    dataset = _empty_set(result, source)
    for number, (structure, mask) in enumerate(structures(result.gland, result.zones).items(), 1):
        dataset.StructureSetROISequence.append(
            _item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=dataset.FrameOfReferenceUID,
                ROIName=structure.name,
                ROIDescription=structure.description,
                ROIVolume=f"{volume_ml(mask):.3f}",
                ROIGenerationAlgorithm=algorithm_type(result),
                ROIGenerationDescription=PRODUCT,
            )
        )
        dataset.ROIContourSequence.append(
            _item(
                ReferencedROINumber=number, ROIDisplayColor=list(structure.rgb), ContourSequence=_contours(mask, source)
            )
        )
        dataset.RTROIObservationsSequence.append(
            _item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                SegmentedPropertyCategoryCodeSequence=_code(structure.kind.code, structure.kind.meaning),
                RTROIIdentificationCodeSequence=_code(structure.code, structure.meaning),
                RTROIInterpretedType="ORGAN",
                ROIInterpreter="",
            )
        )
    save(dataset, path)


def _empty_set(result: Result, source: Source) -> Dataset:
    header, now = source.headers[0], datetime.now()
    dataset = highdicom.SOPClass(
        study_instance_uid=header.StudyInstanceUID,
        sop_class_uid=RTStructureSetStorage,
        modality="RTSTRUCT",
        # Explicit VR would limit a contour to 64 kB.
        transfer_syntax_uid=ImplicitVRLittleEndian,
        **new_series(result, _SERIES_NUMBER),
    )
    dataset.copy_patient_and_study_information(header)
    series = _item(
        SeriesInstanceUID=header.SeriesInstanceUID, ContourImageSequence=[_reference(f) for f in source.frames]
    )
    study = _item(
        ReferencedSOPClassUID=_DETACHED_STUDY,
        ReferencedSOPInstanceUID=header.StudyInstanceUID,
        RTReferencedSeriesSequence=[series],
    )
    dataset.update(
        _item(
            OperatorsName="",
            FrameOfReferenceUID=header.FrameOfReferenceUID,
            PositionReferenceIndicator=header.PositionReferenceIndicator,
            StructureSetLabel="Prostate",
            StructureSetDescription=RESEARCH_NOTICE,
            StructureSetDate=f"{now:%Y%m%d}",
            StructureSetTime=f"{now:%H%M%S}",
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                _item(FrameOfReferenceUID=header.FrameOfReferenceUID, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[],
            ROIContourSequence=[],
            RTROIObservationsSequence=[],
        )
    )
    return dataset


def _contours(mask: sitk.Image, source: Source) -> list[Dataset]:
    return [
        _contour(frame, frame.origin_mm + loop @ frame.steps_mm)
        for frame, plane in zip(source.frames, source.planes(mask), strict=True)
        if plane.any()
        for loop in keyhole_outlines(plane)
    ]


def _contour(frame: Frame, points_mm: Array) -> Dataset:
    item = _item(
        ContourImageSequence=[_reference(frame)],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points_mm),
    )
    text = "\\".join(f"{value:.4f}" for value in points_mm.ravel().tolist()).encode()
    # Under implicit VR these bytes are the decimal strings themselves; pydicom would make an object of each number.
    item.add_new("ContourData", "OB", text + b" " * (len(text) % 2))
    return item


def _reference(frame: Frame) -> Dataset:
    item = _item(ReferencedSOPClassUID=frame.header.SOPClassUID, ReferencedSOPInstanceUID=frame.header.SOPInstanceUID)
    if frame.number:
        item.ReferencedFrameNumber = frame.number
    return item


def _code(value: str, meaning: str) -> list[Dataset]:
    return [_item(CodeValue=value, CodingSchemeDesignator=SCHEME, CodeMeaning=meaning)]


def _item(**attributes: Any) -> Dataset:
    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item
