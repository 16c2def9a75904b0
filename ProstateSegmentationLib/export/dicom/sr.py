"""DICOM Structured Report after TID 1500: a group of measurements for each segment, in the SEG's order.

highdicom builds the content. The patient, study and series are those of `objects.new_object`, as in every other object.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage

from ... import __version__
from ..._shared.arrays import Array
from ...corrections.history import Point
from ...io.dicom.stack import Stack
from ...measurement.lesions import Diameter, Lesion, adc_mean_in, axial_diameter
from ...result.region import Region
from ...structures import GLAND, PRODUCT, RESEARCH_NOTICE, SCHEME, ZONES
from ..findings import Findings
from ..report import follow_up, wording
from .items import code, instance_reference, item
from .objects import approval_time, new_object, quietly, reader_name, save, series_reference, slice_reference
from .segments import Segment, uid_of
from .source import check_source

_SERIES_NUMBER = 9003
_AS_A_LESION = "A long axis is the largest diameter on an axial slice, for the gland as for a lesion."
# Spelt out, since Slicer 5.10's pydicom lacks several of these concepts.
_PROCEDURE = Code("25056-3", "LN", "MRI unspecified body region")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_PERSON = sr.CodedConcept("121006", "DCM", "Person")
#: A person's name may not be empty, nor may a verifying organisation's.
_UNNAMED_READER, _UNNAMED_ORGANISATION = "Unnamed reader", "Not stated"
_SOURCE = Code("121112", "DCM", "Source of Measurement")
_UNKNOWN = ("114010", "Value unknown", "DCM")
_COMMENT = Code("121106", "DCM", "Comment")
_VOLUME = Code("118565006", SCHEME, "Volume")
_ELLIPSOID = Code("121221", "DCM", "Volume of ellipsoid")
_WIDTH = Code("103355008", SCHEME, "Width")
_HEIGHT = Code("121207", "DCM", "Height")
_LENGTH = Code("410668003", SCHEME, "Length")
_LONG_AXIS = Code("103339001", SCHEME, "Long axis")
_ADC = Code("113041", "DCM", "Apparent Diffusion Coefficient")
_PSA = Code("2857-1", "LN", "Prostate Specific Antigen")
_PSA_DENSITY = Code("15325-4", "LN", "Prostate Specific Antigen Density")
_MEAN = Code("373098007", SCHEME, "Mean")
_MINIMUM = Code("255605001", SCHEME, "Minimum")
_BELOW = Code("371885007", SCHEME, "-, range of lower measurement uncertainty")
_ABOVE = Code("371886008", SCHEME, "+, range of upper measurement uncertainty")
_CATEGORY = Code("RID50295", "RADLEX", "PI-RADS Lesion Assessment Category")
#: CID 6328.
_CATEGORIES = {
    number: Code(f"RID{50295 + number}", "RADLEX", f"PI-RADS {number} - {words} (lesion)")
    for number, words in enumerate(("Very low", "Low", "Intermediate", "High", "Very high"), 1)
}


@quietly()
def write_dicom_sr(findings: Findings, parts: Sequence[Segment], path: Path, seg: Dataset | None = None) -> None:
    """Write a result's measurements, review state and doubts as a Comprehensive SR.

    Parameters
    ----------
    findings, parts
        Of a DICOM scan, and their `segments`.
    path
        The file to write.
    seg
        What `write_dicom_seg` returned for the same result, if that file is delivered too. Each group then refers to
        its segment (TID 1411). Without it the report stands alone (TID 1501), and refers to nothing but the scan.
    """
    stack = check_source(findings.result.scan)
    dataset = new_object(findings, stack, ComprehensiveSRStorage, "SR", _SERIES_NUMBER, "measurements")
    device = sr.DeviceObserverIdentifyingAttributes(uid_of(f"{PRODUCT} {__version__}"), PRODUCT)
    has_reader = findings.reader or findings.lesions or findings.review == "approved"
    observers = sr.ObservationContext(_reader(findings) if has_reader else None, sr.ObserverContext(_DEVICE, device))
    (root,) = sr.MeasurementReport(observers, _PROCEDURE, [_group(part, findings, stack, seg) for part in parts])
    # It stands before the measurements, which come last.
    root.ContentSequence.insert(len(root.ContentSequence) - 1, _image_library(stack))
    evidence = [series_reference(stack, "ReferencedSOPSequence")]
    if seg is not None:
        evidence.append(item(SeriesInstanceUID=seg.SeriesInstanceUID, ReferencedSOPSequence=[instance_reference(seg)]))
    dataset.update(root)
    dataset.update(
        item(
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            CompletionFlag="COMPLETE",
            PreliminaryFlag="FINAL" if findings.review == "approved" else "PRELIMINARY",
            VerificationFlag="UNVERIFIED",
            PerformedProcedureCodeSequence=[],
            ReferencedPerformedProcedureStepSequence=[],
            CurrentRequestedProcedureEvidenceSequence=[
                item(StudyInstanceUID=dataset.StudyInstanceUID, ReferencedSeriesSequence=evidence)
            ],
        )
    )
    if findings.review == "approved" and reader_name(findings):
        dataset.VerificationFlag = "VERIFIED"
        dataset.VerifyingObserverSequence = [
            item(
                VerifyingObserverName=reader_name(findings),
                VerifyingObserverIdentificationCodeSequence=[],
                VerifyingOrganization=_UNNAMED_ORGANISATION,
                VerificationDateTime=f"{approval_time(findings):%Y%m%d%H%M%S%z}",
            )
        ]
    save(dataset, path)


def _reader(findings: Findings) -> sr.ObserverContext:
    return sr.ObserverContext(_PERSON, sr.PersonObserverIdentifyingAttributes(reader_name(findings) or _UNNAMED_READER))


def _image_library(stack: Stack) -> Any:
    """The scan's images (TID 1600). Viewers such as OHIF find through it what to draw the measurements on."""
    group: Any = sr.ContainerContentItem(Code("126200", "DCM", "Image Library Group"), relationship_type="CONTAINS")
    modality = sr.CodeContentItem(
        Code("121139", "DCM", "Modality"), Code("MR", "DCM", "Magnetic Resonance"), "HAS ACQ CONTEXT"
    )
    files = {piece.header.instance: piece.header.storage_class for piece in stack.slices}
    name = Code("260753009", SCHEME, "Source")
    entries = (sr.ImageContentItem(name, kind, uid, relationship_type="CONTAINS") for uid, kind in files.items())
    group.ContentSequence = [modality, *entries]
    library: Any = sr.ContainerContentItem(Code("111028", "DCM", "Image Library"), relationship_type="CONTAINS")
    library.ContentSequence = [group]
    return library


def _group(part: Segment, findings: Findings, stack: Stack, seg: Dataset | None) -> Any:
    """One structure's measurements, with the report's own words on them as comments."""
    structure = part.structure
    concept = Code(structure.code, SCHEME, structure.meaning)
    lesion = next((lesion for lesion in findings.lesions if lesion.region is part.region), None)
    lower_bound = _MINIMUM if findings.result.is_cut_off and part.region is None else None
    limits = findings.sizes.volume_range_ml if part.number == 1 else None
    measurements = [_number(_VOLUME, lesion.volume_ml if lesion else part.volume_ml, "mL", lower_bound, limits)]
    sites, categories, comments = [sr.FindingSite(concept)] if structure.is_anatomy else [], [], []
    if part.number == 1:
        measurements += _gland_figures(findings, stack, lower_bound)
        comments = _gland_comments(findings)
    elif lesion:
        measurements.append(_long_axis(lesion.axial, stack))
        if lesion.adc_mean is not None:
            measurements.append(_mean_adc(lesion.adc_mean))
        sites, comments = _sites(lesion), _lesion_comments(findings, lesion)
        if lesion.category:
            categories = [sr.QualitativeEvaluation(_CATEGORY, _CATEGORIES[lesion.category])]
            # An item's own observer replaces those that it would inherit, so the software is not credited with it.
            categories[0][0].ContentSequence = list(_reader(findings))
    else:
        # OHIF stops drawing at the first group that has no coordinates.
        volume = measurements[0][0]
        volume.ContentSequence = [*volume.get("ContentSequence", ()), _point_in(part, stack)]

    content: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(part.tracking_uid, structure.name),
        "finding_type": concept,
        "finding_sites": sites,
    }
    group: Any
    if seg is None:
        group = sr.MeasurementsAndQualitativeEvaluations(**content)
    else:
        series = sr.SourceSeriesForSegmentation(stack.series.uid)
        segment = sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, part.number, source_series=series)
        group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=segment, **content)
    # The templates are extensible, but highdicom's constructor takes no measurement with coordinates beside a segment.
    group[0].ContentSequence.extend(template[0] for template in (*measurements, *categories))
    group[0].ContentSequence.extend(sr.TextContentItem(_COMMENT, wording.plain(text), "CONTAINS") for text in comments)
    return group


def _gland_figures(findings: Findings, stack: Stack, lower_bound: Code | None) -> list[sr.Measurement]:
    result, sizes, figures = findings.result, findings.sizes, []
    if findings.lesions:
        # Slicer's QuantitativeReporting heads its table's columns by the first group, and fills them by position. A
        # lesion's diameter and ADC would stand under "Width" and "Height" if the gland did not begin as a lesion does.
        figures.append(_long_axis(axial_diameter(result.gland), stack))
        if any(lesion.adc_mean is not None for lesion in findings.lesions):
            figures.append(_mean_adc(adc_mean_in(Region(GLAND, result.gland), result.adc)[0]))
    figures += [
        _diameter(_WIDTH, sizes.width_mm, sizes.lines["width"], stack),
        _diameter(_HEIGHT, sizes.height_mm, sizes.lines["height"], stack),
        _diameter(_LENGTH, sizes.length_mm, sizes.lines["length"], stack),
        _number(_ELLIPSOID, sizes.ellipsoid_ml, "mL", lower_bound),
    ]
    if sizes.psa is not None:
        figures.append(_number(_PSA, sizes.psa, "ng/mL"))
    if sizes.psa_density is not None:
        figures.append(_number(_PSA_DENSITY, sizes.psa_density, "ng/mL/mL", limits=sizes.psa_density_range))
    return figures


def _gland_comments(findings: Findings) -> list[str]:
    result = findings.result
    comments = [
        f"{wording.verdict(result, findings.review)}.",
        *(flag.message for flag in findings.doubts),
        f"Gland volume: {wording.volume(result, findings.sizes)}",
    ]
    if findings.change:
        comments += wording.as_lines(follow_up.summary_rows(findings.change))
    comments += [*wording.gland_section(findings).notes, *wording.adc_notes(findings)]
    if findings.lesions:
        comments += [wording.sector_borders(result), _AS_A_LESION]
    return [*comments, RESEARCH_NOTICE]


def _lesion_comments(findings: Findings, lesion: Lesion) -> list[str]:
    comments = ["Index lesion"] if lesion is findings.ranked_lesions[0] else []
    rows = [*wording.lesion_section(findings, lesion).rows, *follow_up.comparison_rows(findings, lesion)]
    return comments + wording.as_lines(rows)


def _long_axis(diameter: Diameter, stack: Stack) -> sr.Measurement:
    return _diameter(_LONG_AXIS, diameter.length_mm, diameter.ends, stack)


def _mean_adc(mean: float | None) -> sr.Measurement:
    """From a mean in 10^-6 mm²/s, which is µm²/s."""
    return _number(_ADC, mean, "um2/s", _MEAN)


def _diameter(name: Code, length_mm: float, ends_lps: tuple[Point, Point], stack: Stack) -> sr.Measurement:
    """A length with its line on the scan's image or, if it crosses slices, with each end on its own (TID 320)."""
    index = np.linalg.solve(stack.steps_mm, (np.array(ends_lps) - stack.slices[0].position_mm).T).T
    # An end lies on a voxel's face, and belongs to the slice on its inner side.
    slices = np.clip((index + 0.01 * (index[::-1] - index))[:, 2].round(), 0, len(stack.slices) - 1).astype(int)
    # DICOM counts from the first pixel's corner.
    pixels = np.clip(index[:, :2] + 0.5, 0, stack.size[:2])
    if slices[0] == slices[1]:
        graphics = [_graphic("POLYLINE", pixels, slices[0], stack)]
    else:
        graphics = [_graphic("POINT", pixels[[end]], slices[end], stack) for end in (0, 1)]
    measurement = _number(name, length_mm, "mm")
    measurement[0].ContentSequence = graphics
    return measurement


def _point_in(part: Segment, stack: Stack) -> Any:
    """The middle of one of a structure's pixels, on its largest slice."""
    index, plane = max(part.planes().items(), key=lambda pair: np.count_nonzero(pair[1]))
    inside = np.argwhere(plane)
    nearest = inside[np.linalg.norm(inside - inside.mean(axis=0), axis=1).argmin()]
    return _graphic("POINT", (nearest + part.first[1:])[None, ::-1] + 0.5, index, stack)


def _graphic(kind: str, pixels: Array, index: int, stack: Stack) -> Any:
    """(n, 2) columns and rows on one slice."""
    reference = slice_reference(stack.slices[index])
    frames = [int(reference.ReferencedFrameNumber)] if "ReferencedFrameNumber" in reference else None
    image = sr.SourceImageForRegion(reference.ReferencedSOPClassUID, reference.ReferencedSOPInstanceUID, frames)
    graphic: Any = sr.ScoordContentItem(_SOURCE, kind, pixels, relationship_type="INFERRED FROM")
    graphic.ContentSequence = [image]
    return graphic


def _sites(lesion: Lesion) -> list[sr.FindingSite]:
    """The sectors, the largest share first, and then the zone. A sector's code has its side."""
    sites = [sr.FindingSite(Code(one.code, SCHEME, one.meaning)) for one, _ in lesion.main_sectors]
    return sites + [sr.FindingSite(Code(zone.code, SCHEME, zone.meaning)) for zone in ZONES if zone.key == lesion.zone]


def _number(
    name: Code, value: float | None, unit: str, derivation: Code | None = None, limits: Sequence[float] | None = None
) -> sr.Measurement:
    """A figure in a UCUM unit, with how far its low and high ``limits`` lie from it. None is an unknown value."""
    units = Code(unit, "UCUM", unit)
    if value is None:
        # It keeps its place, since some readers fill their tables by position.
        measurement = sr.Measurement(name, 0, units)
        measurement[0].MeasuredValueSequence = []
        measurement[0].NumericValueQualifierCodeSequence = code(*_UNKNOWN)
        return measurement
    measurement = sr.Measurement(name, _rounded(value), units, derivation=derivation)
    if limits:
        spans = {_BELOW: value - limits[0], _ABOVE: limits[1] - value}
        measurement[0].ContentSequence = [
            sr.NumContentItem(side, _rounded(span), units, relationship_type="HAS PROPERTIES")
            for side, span in spans.items()
        ]
    return measurement


def _rounded(value: float) -> float:
    """Viewers show every digit."""
    return float(f"{value:.5g}")
