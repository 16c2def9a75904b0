"""Each fact of a report in words, once, for the terminal, the panel and every format of the report."""

import re
from collections.abc import Iterable
from datetime import datetime

from ... import __version__
from ...imaging.geometry import volume_ml
from ...io.adc import Adc
from ...io.reading import Scan
from ...io.slice_names import pacs_name
from ...measurement.gland import ELLIPSOID_FACTOR, Measurements
from ...measurement.lesions import OUTSIDE, Lesion
from ...result.case import Result, Review
from ...structures import PRODUCT, ZONE_NOTICE
from ..findings import GEOMETRIC_SECTORS, Findings
from ..patient import patient_of
from .section import Row, Section

ESTIMATED_ZONES = "The outline came without zones, so they were estimated from the scan."
READERS_OWN = "Lesions, categories and comments are the reader's; the software finds none."
ADC_UNIT = "× 10⁻⁶ mm²/s"
_STATES = {
    "automatic": "Automatic outline, not yet checked",
    "corrected": "Outline corrected or supplied by a user, not yet approved",
}


def plain(text: str) -> str:
    """Wording without the signs that a terminal or a dictation system may lack."""
    return text.replace("×", "x").replace("⁻⁶ mm²", "^-6 mm2").replace("mL²", "mL per mL")


def as_lines(rows: Iterable[Row]) -> list[str]:
    """One line for each row, though its value, such as a comment, may have several."""
    return [f"{label}: {one_line(text)}" for label, text in rows]


def one_line(text: str) -> str:
    """Lines joined, with a semicolon wherever one ends without a stop."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    return " ".join([*(line if line[-1] in ".,;:!?" else f"{line};" for line in lines[:-1]), *lines[-1:]])


def title(case: str) -> str:
    """The heading of a report, with the user's own name for the case."""
    return f"Prostate MR: {case}" if case else "Prostate MR"


def patient(findings: Findings) -> str:
    """The patient's name and ID and the study's date, if they were asked for and the scan has them."""
    if not findings.show_patient:
        return ""
    known = patient_of(findings.result.scan)
    parts = (("Patient", known.name), ("ID", known.id), ("Study date", known.study_date))
    return "; ".join(f"{label}: {value}" for label, value in parts if value)


def verdict(result: Result, review: Review | None = None) -> str:
    """Who has checked the outline and when, and whether it is doubtful. It never calls an outline good.

    A caller that knows the result's ``review`` saves a pass over the masks by giving it.
    """
    review = review or result.review
    state = _state(result, review)
    if not result.quality.doubtful:
        return state
    advice = "the volume cannot be trusted" if review == "approved" else "check every slice before use"
    return f"DOUBTFUL: {advice}. {state}"


def _state(result: Result, review: Review) -> str:
    if review != "approved" or result.approval is None:
        return f"{_STATES[review]}; marked by {result.named_reader}" if result.named_reader else _STATES[review]
    state = f"Outline approved by {result.approval.reader or 'a user'}"
    if result.approval.time is None:
        return state
    time = datetime.fromisoformat(result.approval.time)
    return f"{state} on {time:%Y-%m-%d at %H:%M} {time.tzname() or ''}".strip()


def footer(findings: Findings) -> str:
    """What every printed page must say, since it may be seen alone."""
    doubt = "DOUBTFUL RESULT" if findings.result.quality.doubtful else ""
    parts = (
        doubt,
        patient(findings),
        _state(findings.result, findings.review),
        "Research software, not a medical device",
    )
    return " ".join(f"{part}." for part in parts if part)


def volume(result: Result, sizes: Measurements) -> str:
    """The gland's volume, with how sure it is."""
    if result.is_cut_off:
        return f"at least {sizes.volume_ml:.1f} mL (a lower bound)"
    if limits := sizes.volume_range_ml:
        return f"{sizes.volume_ml:.1f} mL (likely {limits[0]:.0f} to {limits[1]:.0f} mL)"
    return f"{sizes.volume_ml:.1f} mL"


def density(result: Result, sizes: Measurements) -> str | None:
    """The PSA density with its range. None without a PSA, or if the volume cannot be trusted."""
    if sizes.psa_density is None or result.is_cut_off:
        return None
    if limits := sizes.psa_density_range:
        return f"{sizes.psa_density:.3f} ng/mL² (likely {limits[0]:.3f} to {limits[1]:.3f})"
    return f"{sizes.psa_density:.3f} ng/mL²"


def size_rows(result: Result, sizes: Measurements) -> list[Row]:
    """The gland's figures, the most important first."""
    return [*main_size_rows(result, sizes), *_further_size_rows(result, sizes)]


def main_size_rows(result: Result, sizes: Measurements) -> list[Row]:
    """The volume, the PSA density and the PSA."""
    psa = None if sizes.psa is None else f"{sizes.psa:g} ng/mL"
    return present(
        {"Gland volume": volume(result, sizes), "PSA density": density(result, sizes), "PSA, as entered": psa}
    )


def _further_size_rows(result: Result, sizes: Measurements) -> list[Row]:
    bound = "at least " if result.is_cut_off else ""

    def millilitres(value: float | None) -> str | None:
        return None if value is None else f"{bound}{value:.1f} mL"

    diameters = f"{bound}{sizes.width_mm:.0f} × {sizes.height_mm:.0f} × {sizes.length_mm:.0f} mm"
    return present(
        {
            "Peripheral zone": millilitres(sizes.peripheral_ml),
            "Transition zone": millilitres(sizes.transition_ml),
            "Width × height × length": diameters,
            "Ellipsoid volume": millilitres(sizes.ellipsoid_ml),
        }
    )


def present(rows: dict[str, str | None]) -> list[Row]:
    """The rows that have a value."""
    return [(label, text) for label, text in rows.items() if text]


def gland_section(findings: Findings) -> Section:
    """The gland's figures beyond `main_size_rows`, and how to read them."""
    result = findings.result
    notes = [f"The ellipsoid volume is width × height × length × {ELLIPSOID_FACTOR}, as in PI-RADS."]
    if result.library and result.quality.estimated_dice is None:
        notes.append(ESTIMATED_ZONES)
    if result.lines:
        notes.append(f"A user placed the ends of the {' and '.join(result.lines)}.")
    if result.zones is not None:
        notes.append(ZONE_NOTICE)
    return Section("Gland", _further_size_rows(result, findings.sizes), notes=notes)


def lesion_section(findings: Findings, lesion: Lesion) -> Section:
    """A lesion's figures, with the source of its ADC or the reason for none, and the reader's comment."""
    rows = dict(lesion_rows(lesion, findings.result.scan))
    rows["Mean ADC"] = _adc(lesion, findings.adc)
    if "Comment" in rows:
        rows["Comment"] = rows.pop("Comment")
    is_index = lesion is findings.ranked_lesions[0] and "index" not in lesion.name.casefold()
    return Section(f"Index lesion: {lesion.name}" if is_index else lesion.name, list(rows.items()))


def lesion_rows(lesion: Lesion, scan: Scan | None = None) -> list[Row]:
    """A lesion's figures. The mean ADC is left out if there is none. With its ``scan``, slices go by the PACS."""
    size = f"{lesion.diameter_mm:.1f} mm on {sized_on(lesion, scan)}"
    if lesion.drawn_on != lesion.size_series:
        size += f", as outlined on {lesion.drawn_on}"
    if lesion.longer:
        size += f"; {lesion.longer.length_mm:.1f} mm in the {lesion.longer.plane} plane"
    extent = (
        "not given: it is outlined on one slice only" if lesion.volume_ml is None else small_volume(lesion.volume_ml)
    )
    return present(
        {
            "PI-RADS category": f"{lesion.category}, assigned by the reader" if lesion.category else "not assigned",
            "Largest diameter": size,
            "Volume": f"{extent}, in {lesion.pieces} separate pieces" if lesion.pieces > 1 else extent,
            "Zone": _zone(lesion),
            "Sectors": _sectors(lesion),
            "Mean ADC": None if lesion.adc_mean is None else f"{lesion.adc_mean:.0f} {ADC_UNIT}",
            "Comment": comment(lesion),
        }
    )


def comment(lesion: Lesion) -> str:
    """The reader's own words, without the control characters that a paste may bring and DICOM forbids."""
    lines = (re.sub(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]", " ", line) for line in lesion.region.comment.splitlines())
    return "\n".join(lines).strip()


def sized_on(lesion: Lesion, scan: Scan | None) -> str:
    """The series on which PI-RADS sizes a lesion, and the slice of its largest axial diameter."""
    t2_slice = (scan and pacs_name(scan, lesion.axial.slice)) or f"axial slice {lesion.axial.slice + 1}"
    if lesion.size_image and (lesion.size_series == "ADC" or scan is None):
        return "{} (series {}, image {})".format(lesion.size_series, *lesion.size_image)
    return f"ADC (at the T2's {t2_slice})" if lesion.size_series == "ADC" else f"T2 ({t2_slice})"


def small_volume(millilitres: float) -> str:
    """A lesion's or another structure's."""
    return f"{millilitres:.{2 if millilitres >= 0.1 else 3}f} mL"


def _zone(lesion: Lesion) -> str:
    if lesion.zone == OUTSIDE:
        return "outside the gland"
    zone = f"{lesion.zone} zone" if lesion.zone else "unknown, as the outline has no zones"
    outside = f"{min(lesion.outside_share, 0.99):.0%} lies outside the gland"
    if lesion.outside_share > 0.5:
        return f"{outside}, the rest mainly in the {zone}" if lesion.zone else outside
    return f"{zone}; {outside}" if lesion.outside_share > 0.005 else zone


def _sectors(lesion: Lesion) -> str:
    named = [f"{name} {share:.0%}" for name, share in lesion.places]
    more = len(lesion.all_places) - len(named)
    return ", ".join([*named, f"and {more} more"] if more else named)


def _adc(lesion: Lesion, adc: Adc) -> str:
    source = adc.report_name or "the map"
    if adc.image is None:
        return f"none. {adc.note}"
    if lesion.adc_mean is None and adc.shift_mm is None and lesion.drawn_on != "ADC":
        return f"none. {adc.alignment_note}"
    if lesion.adc_mean is None:
        return f"none, as {source} has no values in most of the lesion"
    mean = f"{lesion.adc_mean:.0f} {ADC_UNIT}, from {source}"
    return f"{mean}, which has values in {lesion.adc_share:.0%} of the lesion" if lesion.adc_share < 0.99 else mean


def adc_notes(findings: Findings) -> list[str]:
    """How the lesions' ADC map was aligned, and where its units came from."""
    adc = findings.adc
    return (
        [] if adc.image is None or not findings.lesions else [note for note in (adc.alignment_note, adc.note) if note]
    )


def other_structures(findings: Findings) -> list[Section]:
    """A section with the volume of each region that is no lesion, if there are any."""
    rows = [(region.structure.name, small_volume(volume_ml(region.mask))) for region in findings.others]
    return [Section("Other structures", rows)] if rows else []


def sector_borders(result: Result) -> str:
    """Which borders of the sector map are only geometric."""
    if result.zones is None:
        return GEOMETRIC_SECTORS.message
    return (
        "Only the border between the peripheral and the transition zone follows the scan. All other borders between "
        "sectors are geometric: the urethra, the anterior stroma (AS) and the central zone (CZ) are not outlined."
    )


def provenance(result: Result) -> str:
    """The software and the scan's grid. The JSON has the library and the parameters."""
    image = result.scan.image
    grid = "{} × {} × {} voxels of {:.3g} × {:.3g} × {:.3g} mm".format(*image.GetSize(), *image.GetSpacing())
    return f"Made by {PRODUCT} {__version__}, on a scan of {grid}."
