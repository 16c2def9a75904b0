"""DICOM Structured Report after TID 1500: a group of measurements for each segment, in the SEG's order.

highdicom builds the content. The patient, study and series are those of `objects.new_object`, as in every other object.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code
from pydicom.uid import ComprehensiveSRStorage

from ... import __version__
from ...io.dicom.stack import Stack
from ...measurement.lesions import Lesion, measure_region
from ...result.region import Region
from ...structures import GLAND, PRODUCT, RESEARCH_NOTICE, SCHEME, ZONES
from ..findings import Findings
from ..report import wording
from .items import item
from .objects import Segment, new_object, quietly, save, segments, series_reference, uid_of
from .source import check_source

_SERIES_NUMBER = 9003
_AS_A_LESION = "A long axis is the largest diameter on an axial slice, for the gland as for a lesion."
# Spelt out, since Slicer 5.10's pydicom lacks several of these concepts.
_PROCEDURE = Code("25056-3", "LN", "MRI unspecified body region")
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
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
_SIDES = {"right": Code("24028007", SCHEME, "Right"), "left": Code("7771000", SCHEME, "Left")}
_CATEGORY = Code("RID50295", "RADLEX", "PI-RADS Lesion Assessment Category")
#: CID 6328.
_CATEGORIES = {
    number: Code(f"RID{50295 + number}", "RADLEX", f"PI-RADS {number} - {words} (lesion)")
    for number, words in enumerate(("Very low", "Low", "Intermediate", "High", "Very high"), 1)
}


@quietly()
def write_dicom_sr(findings: Findings, path: Path, seg: Dataset | None = None) -> None:
    """Write a result's measurements, review state and doubts as a Comprehensive SR.

    Parameters
    ----------
    findings
        Of a DICOM scan.
    path
        The file to write.
    seg
        What `write_dicom_seg` returned for the same result, if that file is delivered too. Each group then refers to
        its segment (TID 1411). Without it the report stands alone (TID 1501), and refers to nothing but the scan.
    """
    result = findings.result
    stack = check_source(result.scan)
    dataset = new_object(result, stack, ComprehensiveSRStorage, "SR", _SERIES_NUMBER, "measurements")
    device = sr.DeviceObserverIdentifyingAttributes(uid_of(f"{PRODUCT} {__version__}"), PRODUCT)
    (root,) = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device)),
        _PROCEDURE,
        [_group(part, findings, stack, seg) for part in segments(result, stack)],
    )
    evidence = [series_reference(stack, "ReferencedSOPSequence")]
    if seg is not None:
        own = item(ReferencedSOPClassUID=seg.SOPClassUID, ReferencedSOPInstanceUID=seg.SOPInstanceUID)
        evidence.append(item(SeriesInstanceUID=seg.SeriesInstanceUID, ReferencedSOPSequence=[own]))
    dataset.update(root)
    dataset.update(
        item(
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            CompletionFlag="COMPLETE",
            PreliminaryFlag="FINAL" if result.review == "approved" else "PRELIMINARY",
            # A verified report names who verified it, which a result does not keep.
            VerificationFlag="UNVERIFIED",
            PerformedProcedureCodeSequence=[],
            ReferencedPerformedProcedureStepSequence=[],
            CurrentRequestedProcedureEvidenceSequence=[
                item(StudyInstanceUID=dataset.StudyInstanceUID, ReferencedSeriesSequence=evidence)
            ],
        )
    )
    save(dataset, path)


def _group(part: Segment, findings: Findings, stack: Stack, seg: Dataset | None) -> Any:
    """One structure's measurements, with the report's own words on them as comments."""
    structure = part.structure
    concept = Code(structure.code, SCHEME, structure.meaning)
    lesion = next((lesion for lesion in findings.lesions if lesion.region is part.region), None)
    lower_bound = _MINIMUM if findings.result.is_cut_off and part.region is None else None
    limits = findings.sizes.volume_range_ml if part.number == 1 else None
    measurements = [_number(_VOLUME, part.volume_ml, "mL", lower_bound, limits)]
    sites, categories, comments = [sr.FindingSite(concept)] if structure.is_anatomy else [], [], []
    if part.number == 1:
        measurements += _gland_figures(findings, lower_bound)
        comments = _gland_comments(findings)
    elif lesion:
        measurements += _lesion_figures(lesion)
        sites = _sites(lesion)
        categories = [sr.QualitativeEvaluation(_CATEGORY, _CATEGORIES[lesion.category])] if lesion.category else []
        comments = [f"{label}: {text}" for label, text in wording.lesion_section(findings, lesion).rows]

    content: dict[str, Any] = {
        "tracking_identifier": sr.TrackingIdentifier(part.tracking_uid, structure.name),
        "finding_type": concept,
        "finding_sites": sites,
        "measurements": measurements,
        "qualitative_evaluations": categories,
    }
    group: Any
    if seg is None:
        group = sr.MeasurementsAndQualitativeEvaluations(**content)
    else:
        series = sr.SourceSeriesForSegmentation(stack.series.uid)
        segment = sr.ReferencedSegment(seg.SOPClassUID, seg.SOPInstanceUID, part.number, source_series=series)
        group = sr.VolumetricROIMeasurementsAndQualitativeEvaluations(referenced_segment=segment, **content)
    group[0].ContentSequence.extend(sr.TextContentItem(_COMMENT, wording.plain(text), "CONTAINS") for text in comments)
    return group


def _gland_figures(findings: Findings, lower_bound: Code | None) -> list[sr.Measurement]:
    result, sizes, figures = findings.result, findings.sizes, []
    if findings.lesions:
        # Slicer's QuantitativeReporting heads its table's columns by the first group, and fills them by position. A
        # lesion's diameter and ADC would stand under "Width" and "Height" if the gland did not begin as a lesion does.
        whole = measure_region(Region(GLAND, result.gland), result, findings.sectors, findings.adc)
        figures += _lesion_figures(whole)
    figures += [
        _number(_WIDTH, sizes.width_mm, "mm"),
        _number(_HEIGHT, sizes.height_mm, "mm"),
        _number(_LENGTH, sizes.length_mm, "mm"),
        _number(_ELLIPSOID, sizes.ellipsoid_ml, "mL", lower_bound),
    ]
    if sizes.psa is not None:
        figures.append(_number(_PSA, sizes.psa, "ng/mL"))
    if sizes.psa_density is not None:
        figures.append(_number(_PSA_DENSITY, sizes.psa_density, "ng/mL/mL", limits=sizes.psa_density_range))
    return figures


def _gland_comments(findings: Findings) -> list[str]:
    result = findings.result
    return [
        f"{wording.verdict(result)}.",
        *(flag.message for flag in (*result.flags, *findings.warnings)),
        f"Gland volume: {wording.volume(result, findings.sizes)}",
        *wording.measurements(findings).notes,
        *[wording.sector_borders(result), _AS_A_LESION] * bool(findings.lesions),
        RESEARCH_NOTICE,
    ]


def _lesion_figures(lesion: Lesion) -> list[sr.Measurement]:
    figures = [_number(_LONG_AXIS, lesion.diameter_mm, "mm")]
    if lesion.adc_mean is not None:
        # 10^-6 mm²/s.
        figures.append(_number(_ADC, lesion.adc_mean, "um2/s", _MEAN))
    return figures


def _sites(lesion: Lesion) -> list[sr.FindingSite]:
    """The sectors, the largest share first, and then the zone."""
    sites = [sr.FindingSite(Code(one.code, SCHEME, one.meaning), _SIDES[one.side]) for one, _ in lesion.main_sectors]
    return sites + [sr.FindingSite(Code(zone.code, SCHEME, zone.meaning)) for zone in ZONES if zone.key == lesion.zone]


def _number(
    name: Code, value: float, unit: str, derivation: Code | None = None, limits: Sequence[float] | None = None
) -> sr.Measurement:
    """A figure in a UCUM unit, with how far its low and high ``limits`` lie from it."""
    units = Code(unit, "UCUM", unit)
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
