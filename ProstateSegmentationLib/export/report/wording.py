"""Each fact of a report in words, once, for the terminal, the text, the web page and the printed pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ... import __version__
from ...imaging.geometry import volume_ml
from ...measurement.gland import ELLIPSOID_FACTOR, Measurements
from ...measurement.lesions import OUTSIDE, Lesion
from ...parameters import DECLARATIONS
from ...result.case import Result
from ...structures import PRODUCT, ZONE_NOTICE
from ..findings import Findings

if TYPE_CHECKING:
    from PIL import Image

#: A label and its value.
Row = tuple[str, str]
#: A caption and its picture.
Figure = tuple[str, "Image.Image"]

ESTIMATED_ZONES = "The outline came without zones, so they were estimated from the scan."
ADC_PLACE = "It is not registered to the T2; check the lesion's place on it."
SLICE_NUMBERS = "Slices are counted from 1, in the scan's own order."
DIAGRAM_LINES = "R and L are the patient's. Dark lines are outlines; white lines are geometric."
DIAGRAM_LESIONS = "A lesion is projected on each level that it reaches."
_STATES = {
    "automatic": "Automatic outline, not yet checked",
    "corrected": "Outline corrected or supplied by a user, not yet approved",
    "approved": "Outline approved by a user",
}
_LEVELS = {"base": "Base", "mid": "Middle", "apex": "Apex"}


@dataclass(frozen=True)
class Section:
    """One part of a report, which every format shows in this order."""

    heading: str
    rows: Sequence[Row] = ()
    figures: Sequence[Figure] = ()
    notes: Sequence[str] = ()
    #: Figures side by side.
    columns: int = 3
    #: The names and colours of the outlines in the figures.
    keys: Sequence[tuple[str, tuple[int, int, int]]] = ()
    #: Whether the rows are small print.
    minor: bool = False


def plain(text: str) -> str:
    """Wording without the signs that a terminal, a dictation system or Pillow's font may lack."""
    return text.replace("×", "x").replace("⁻⁶ mm²", "^-6 mm2").replace("mL²", "mL per mL")


def title(case: str) -> str:
    """The heading of a report, with the user's own name for the case."""
    return "Prostate MR outline" + (f": {case}" if case else "")


def verdict(result: Result) -> str:
    """Who has checked the outline, and whether it is doubtful. It never calls an outline good."""
    if not result.quality.doubtful:
        return _STATES[result.review]
    advice = "the volume cannot be trusted" if result.review == "approved" else "check every slice before use"
    return f"DOUBTFUL: {advice}. {_STATES[result.review]}"


def footer(result: Result) -> str:
    """What every printed page must say, since it may be seen alone."""
    return (
        "DOUBTFUL RESULT. " * result.quality.doubtful
        + f"{_STATES[result.review]}. Research software, not a medical device."
    )


def volume(result: Result, sizes: Measurements) -> str:
    """The gland's volume, with how sure it is."""
    if result.is_cut_off:
        return f"at least {sizes.volume_ml:.1f} mL (a lower bound)"
    limits = sizes.volume_range_ml
    return f"{sizes.volume_ml:.1f} mL" + (" (likely {:.0f} to {:.0f} mL)".format(*limits) if limits else "")


def density(result: Result, sizes: Measurements) -> str | None:
    """The PSA density with its range. None without a PSA, or if the volume cannot be trusted."""
    if sizes.psa_density is None or result.is_cut_off:
        return None
    limits = sizes.psa_density_range
    return f"{sizes.psa_density:.3f} ng/mL²" + (" (likely {:.3f} to {:.3f})".format(*limits) if limits else "")


def size_rows(result: Result, sizes: Measurements) -> list[Row]:
    """The gland's figures, the most important first."""

    def millilitres(value: float | None) -> str | None:
        return None if value is None else "at least " * result.is_cut_off + f"{value:.1f} mL"

    diameters = f"{sizes.width_mm:.0f} × {sizes.height_mm:.0f} × {sizes.length_mm:.0f} mm"
    rows = {
        "Gland volume": volume(result, sizes),
        "PSA density": density(result, sizes),
        "PSA, as entered": None if sizes.psa is None else f"{sizes.psa:g} ng/mL",
        "Peripheral zone": millilitres(sizes.peripheral_ml),
        "Transition zone": millilitres(sizes.transition_ml),
        "Width × height × length": "at least " * result.is_cut_off + diameters,
        "Ellipsoid volume": millilitres(sizes.ellipsoid_ml),
    }
    return [(label, text) for label, text in rows.items() if text]


def lesion_rows(lesion: Lesion) -> list[Row]:
    """A lesion's figures. The mean ADC is left out if there is none."""
    size = f"{lesion.diameter_mm:.1f} mm on axial slice {lesion.axial.slice + 1}"
    if lesion.dicom_image:
        size += " (series {}, image {})".format(*lesion.dicom_image)
    if lesion.longer:
        size += f"; {lesion.longer.length_mm:.1f} mm in the {lesion.longer.plane} plane"
    pieces = f", in {lesion.pieces} separate pieces" if lesion.pieces > 1 else ""
    rows = {
        "PI-RADS category": f"{lesion.category}, assigned by the reader" if lesion.category else "not assigned",
        "Largest diameter": size,
        "Volume": _volume(lesion.volume_ml) + pieces,
        "Zone": _zone(lesion),
        "Sectors": _sectors(lesion),
        "Mean ADC": None if lesion.adc_mean is None else f"{lesion.adc_mean:.0f} × 10⁻⁶ mm²/s",
    }
    return [(label, text) for label, text in rows.items() if text]


def _volume(millilitres: float) -> str:
    return f"{millilitres:.{2 if millilitres >= 0.1 else 3}f} mL"


def _zone(lesion: Lesion) -> str:
    if lesion.zone == OUTSIDE:
        return "outside the gland"
    zone = f"{lesion.zone} zone" if lesion.zone else "unknown, as the outline has no zones"
    if lesion.outside_share > 0.5:
        return (
            f"{min(lesion.outside_share, 0.99):.0%} lies outside the gland"
            + f", the rest mainly in the {zone}" * bool(lesion.zone)
        )
    return zone + (f"; {lesion.outside_share:.0%} lies outside the gland" if lesion.outside_share > 0.005 else "")


def _sectors(lesion: Lesion) -> str:
    named = lesion.main_sectors
    more = len(lesion.sectors) - len(named)
    return ", ".join([f"{sector.name} {share:.0%}" for sector, share in named] + [f"and {more} more"] * bool(more))


def measurements(findings: Findings) -> Section:
    """The gland's figures, and how to read them."""
    result, sizes = findings.result, findings.sizes
    notes = [f"The ellipsoid volume is width × height × length × {ELLIPSOID_FACTOR}, as in PI-RADS."]
    if sizes.volume_range_ml:
        notes.insert(0, "A likely range is meant to hold the true value on nine scans in ten.")
    if sizes.psa_density is not None:
        notes.append("The PSA density is by the gland volume.")
    if result.library and result.quality.estimated_dice is None:
        notes.append(ESTIMATED_ZONES)
    if result.lines:
        notes.append(f"A user placed the ends of the {' and '.join(result.lines)}.")
    return Section("Measurements", size_rows(result, sizes), notes=notes + [ZONE_NOTICE] * (result.zones is not None))


def lesions(findings: Findings) -> list[Section]:
    """A section for each lesion."""
    return [lesion_section(findings, lesion) for lesion in findings.lesions]


def lesion_section(findings: Findings, lesion: Lesion) -> Section:
    """A lesion's figures, with the source of its ADC or the reason for none."""
    rows, adc = dict(lesion_rows(lesion)), findings.adc
    if adc.image is None:
        rows["Mean ADC"] = f"none. {adc.note}"
    elif lesion.adc_mean is None:
        rows["Mean ADC"] = f"none, as {adc.report_name} has no values in most of the lesion"
    else:
        partly = f", which has values in {lesion.adc_share:.0%} of the lesion" if lesion.adc_share < 0.99 else ""
        rows["Mean ADC"] += f", from {adc.report_name}{partly}"
    return Section(lesion.name, list(rows.items()), notes=[adc.note, ADC_PLACE] * (lesion.adc_mean is not None))


def other_structures(findings: Findings) -> list[Section]:
    """A section with the volume of each region that is no lesion, if there are any."""
    rows = [(region.structure.name, _volume(volume_ml(region.mask))) for region in findings.others]
    return [Section("Other structures", rows)] if rows else []


def level(name: str) -> str:
    """One of the sectors' levels, as a caption."""
    return _LEVELS[name]


def sector_borders(result: Result) -> str:
    """Which borders of the sector map are only geometric."""
    if result.zones is None:
        return "The outline has no zones, so every border between sectors is only geometric, that of the PZ too."
    return (
        "Only the border between the peripheral and the transition zone follows the scan. All other borders between "
        "sectors are geometric: the urethra, the anterior stroma (AS) and the central zone (CZ) are not outlined."
    )


def provenance(result: Result) -> Section:
    """The software, the scan's grid and, for an outline that began as an automatic one, the method."""
    image, library = result.scan.image, result.library
    grid = "{} × {} × {} voxels of {:.3g} × {:.3g} × {:.3g} mm".format(*image.GetSize(), *image.GetSpacing())
    rows = [("Software", f"{PRODUCT} {__version__}"), ("Scan", grid)]
    if library:
        network = library.get("network_share", 0)
        shares = [(atlas, share * (1 - network)) for atlas, share in result.contributions.items()]
        shares = [("network", network)] * bool(network) + sorted(shares, key=lambda item: -item[1])
        # The atlases have a row of their own.
        used = (d for d in DECLARATIONS if result.parameters.uses(d) and d.name != "atlas_count")
        settings = (f"{d.label}: {_setting(getattr(result.parameters, d.name))} {d.unit}".strip() for d in used)
        rows += [
            ("Library", "{name}; atlases: {atlases}; fingerprint: {fingerprint}".format(**library)),
            ("Shares of the vote", ", ".join(f"{atlas} ({share:.0%})" for atlas, share in shares)),
            ("Parameters", "; ".join(settings)),
        ]
    return Section("How it was made", [row for row in rows if row[1]], minor=True)


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)
