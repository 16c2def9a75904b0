"""The report's sections with their pictures, for the web page and the printed pages."""

from collections.abc import Sequence
from dataclasses import replace

from ...imaging.geometry import spacing_mm
from ...measurement.lesions import Lesion
from ...registration.series import moved
from ...result.prior import PriorLesion
from ...structures import GLAND, LESION, PLANES, RESEARCH_NOTICE
from ..findings import Findings
from ..views import ImageSlices, Slices
from . import follow_up, wording
from .diagram import diagrams
from .section import Figure, Section
from .summary import summary

_LARGE, _SMALL = 480, 360
#: The ADC that is shown black and white, in 10^-6 mm²/s.
_ADC_WINDOW = 0, 2400
_GUIDE = LESION._replace(rgb=(0, 220, 220))
_DIAGRAM_LINES = "R and L are the patient's. Dark lines are outlines; white lines are geometric."
_DIAGRAM_LESIONS = "A lesion is projected on each level that it reaches."


def illustrated(findings: Findings) -> list[Section]:
    """Every section of the report below its verdict, in order. The first is the summary."""
    result, slices = findings.result, Slices(findings.result)
    beyond = [lesion.region for lesion in findings.lesions if lesion.outside_share]
    with_lesions = Slices(result, beyond) if beyond else slices
    prior = _prior_slices(findings, with_lesions)
    return [
        summary(findings),
        *(_lesion(findings, lesion, with_lesions, prior) for lesion in findings.ranked_lesions),
        *_follow_up(findings, with_lesions, prior),
        _gland(findings, slices),
        *wording.other_structures(findings),
        *_sectors(findings, with_lesions),
        *_adc_fit(findings, slices),
        *_galleries(findings, slices),
        Section("", notes=[wording.provenance(result), RESEARCH_NOTICE]),
    ]


def _gland(findings: Findings, slices: Slices) -> Section:
    by_colour: dict[tuple[int, int, int], list[str]] = {}
    for structure, _ in slices.masks:
        by_colour.setdefault(structure.rgb, []).append(structure.name)
    section = wording.gland_section(findings)
    return replace(
        section,
        figures=three_planes(findings, slices, _LARGE),
        keys=[(", ".join(names), rgb) for rgb, names in by_colour.items()],
        notes=[*section.notes, *(companion.note for companion in findings.companions.values())],
    )


def three_planes(findings: Findings, slices: Slices, pixels: int) -> list[Figure]:
    """Views through the gland with its diameters, on the study's own sagittal and coronal T2 where it has them."""
    lines, spacing = findings.sizes.lines, spacing_mm(slices.grid)
    views: tuple[tuple[int, Sequence[float], list[str]], ...] = (
        (0, lines["width"][0], ["width"]),
        (2, [(a + b) / 2 for a, b in zip(*lines["length"], strict=True)], ["height", "length"]),
        (1, slices.gland_lps.mean(axis=0), []),
    )
    figures = []
    for axis, point, names in views:
        shown: ImageSlices = slices
        companion = findings.companions.get(PLANES[axis])
        if companion:
            shown = ImageSlices(companion.image, slices.centre_lps, slices.side_mm, slices.gland_lps, companion.scan)
            shown.surface = findings.surface
        caption, picture = shown.figure(axis, shown.through(point, axis), pixels, {name: lines[name] for name in names})
        if not companion and spacing[axis] < spacing.max() / 2:
            caption = f"{PLANES[axis].capitalize()}, reformatted"
        figures.append((caption, picture))
    return figures


def _lesion(findings: Findings, lesion: Lesion, slices: Slices, prior: ImageSlices | None) -> Section:
    """A lesion's figures and pictures, beside the prior's if it is paired. Its comment is in the summary."""
    section, earlier = wording.lesion_section(findings, lesion), findings.earlier_lesion(lesion)
    figures = _lesion_figures(findings, lesion, slices)
    if earlier and prior:
        figures.insert(0, _earlier_figure(earlier, prior))
    table = follow_up.lesion_table(earlier, lesion) if earlier else ()
    in_table = {(label, today) for label, _, today, _ in table}
    elsewhere = {"Comment", "PI-RADS category"} if earlier else {"Comment"}
    return replace(
        section,
        rows=[row for row in section.rows if row[0] not in elsewhere and row not in in_table],
        table=table,
        figures=figures,
        columns=max(len(figures), 3),
    )


def _lesion_figures(findings: Findings, lesion: Lesion, slices: Slices) -> list[Figure]:
    """A lesion where it is widest, on the T2 and the ADC map, and in the other plane in which it is larger."""
    alone = slices.outlining((lesion.region.structure, lesion.region.mask))
    index, adc, diameter = alone.through(lesion.axial.ends[0], 0), findings.adc, {"": lesion.axial.ends}
    is_sized_on_map = lesion.size_series == "ADC"
    caption, picture = alone.figure(0, index, _LARGE, None if is_sized_on_map else diameter)
    figures = [(f"T2, {caption.lower()}", picture)]
    # A lesion that was drawn on the map is shown where it was drawn.
    shift_mm = lesion.region.shift_mm if lesion.drawn_on == "ADC" else adc.shift_mm
    if adc.image is not None and shift_mm is not None:
        on_map = alone.showing(moved(adc.image, shift_mm), *_ADC_WINDOW)
        caption = "ADC, in the same plane"
        figures.append((caption, on_map.picture(0, index, _LARGE, diameter if is_sized_on_map else None)))
    if longer := lesion.longer:
        axis = PLANES.index(longer.plane)
        picture = alone.picture(axis, alone.through(longer.ends[0], axis), _LARGE, {"": longer.ends})
        figures.append((f"T2, {longer.plane}", picture))
    return figures


def _adc_fit(findings: Findings, slices: Slices) -> list[Section]:
    """The T2's outlines over the ADC map, before and after its alignment."""
    adc = findings.adc
    if adc.image is None or not findings.lesions:
        return []
    gland, index = slices.outlining(*(mask for mask in slices.masks if mask[0].key)), slices.middle[0]
    caption, picture = gland.figure(0, index, _LARGE)
    figures = [(f"T2, {caption.lower()}", picture)]
    maps = {"ADC, as acquired": adc.image, "ADC, aligned": adc.aligned if any(adc.shift_mm or ()) else None}
    for caption, image in maps.items():
        if image is not None:
            figures.append((caption, gland.showing(image, *_ADC_WINDOW).picture(0, index, _LARGE)))
    notes = [*wording.adc_notes(findings), "The outlines are those of the T2."]
    return [Section("Fit of the ADC map", figures=figures, notes=notes)]


def _sectors(findings: Findings, slices: Slices) -> list[Section]:
    """None for a gland that is cut off, whose thirds are unknown."""
    if findings.result.is_cut_off:
        return []
    notes = [_DIAGRAM_LINES, wording.sector_borders(findings.result)]
    if findings.lesions:
        notes.append(_DIAGRAM_LESIONS)
    return [Section("PI-RADS v2.1 sectors", figures=diagrams(findings, slices, _LARGE), notes=notes)]


def _galleries(findings: Findings, slices: Slices) -> list[Section]:
    quality = findings.result.quality
    uncertain = () if findings.review == "approved" else quality.review_slices
    galleries = {
        "Slices most worth a look": [
            view for index in uncertain if (view := slices.of_scan(quality.slice_axis, index))
        ],
        "From apex to base": [(0, index) for index in slices.apex_to_base(12)],
    }
    return [
        Section(heading, figures=[slices.figure(*view, _SMALL) for view in views], columns=4)
        for heading, views in galleries.items()
        if views
    ]


def _prior_slices(findings: Findings, slices: Slices) -> ImageSlices | None:
    """The prior's T2, at the place and scale of today's."""
    prior = findings.result.prior
    if prior is None or prior.image is None or prior.gland is None:
        return None
    return ImageSlices(prior.image, slices.centre_lps, slices.side_mm, slices.gland_lps).outlining((GLAND, prior.gland))


def _earlier_figure(earlier: PriorLesion, prior: ImageSlices) -> Figure:
    """An earlier lesion as it was drawn, where it was widest."""
    alone = prior.outlining((LESION, earlier.outline))
    return "Prior T2", alone.picture(0, alone.through(earlier.ends[0], 0), _LARGE, {"": earlier.ends})


def _follow_up(findings: Findings, slices: Slices, prior: ImageSlices | None) -> list[Section]:
    """Each earlier lesion that is not marked today, with its place now, and then the gland at both visits."""
    if findings.change is None:
        return []
    unmarked = [earlier for earlier, today in findings.change.pairs if today is None]
    sections = [*map(follow_up.unmarked_section, unmarked), follow_up.gland_section(findings, findings.change)]
    if prior is None:
        return sections
    figures = []
    for earlier in unmarked:
        now = slices.outlining((_GUIDE, earlier.guide.image()))
        caption, place = now.figure(0, now.through(earlier.centre_lps, 0), _LARGE)
        figures.append([_earlier_figure(earlier, prior), (f"Its place today, {caption.lower()}", place)])
    middle_lps = slices.gland_lps.mean(axis=0)
    caption, today = slices.outlining((GLAND, findings.result.gland)).figure(0, slices.through(middle_lps, 0), _LARGE)
    before = prior.picture(0, prior.through(middle_lps, 0), _LARGE)
    figures.append([("Prior T2", before), (f"Today, {caption.lower()}", today)])
    return [replace(section, figures=some) for section, some in zip(sections, figures, strict=True)]
