"""The report's sections with their pictures, for the web page and the printed pages."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import SimpleITK as sitk

from ...measurement.lesions import Lesion
from ...structures import GLAND, PLANES
from ..findings import Findings
from ..views import Slices, Stack
from . import wording
from .diagram import diagrams
from .wording import Figure, Section

_LARGE, _SMALL = 480, 360
#: The ADC that is shown white, in 10^-6 mm²/s.
_WHITE_ADC = 2400


def illustrated(findings: Findings) -> list[Section]:
    """Every section of the report below its verdict, in order."""
    result, slices = findings.result, Slices(findings.result)
    by_colour: dict[tuple[int, int, int], list[str]] = {}
    for structure, _ in slices.masks:
        by_colour.setdefault(structure.rgb, []).append(structure.name)
    planes = Section(
        "Three planes",
        figures=three_planes(findings, slices, _LARGE),
        notes=[wording.SLICE_NUMBERS],
        keys=[(", ".join(names), rgb) for rgb, names in by_colour.items()],
    )
    beyond = [lesion.region for lesion in findings.lesions if lesion.outside_share]
    with_lesions = Slices(result, beyond) if beyond else slices
    lesions = [
        replace(section, figures=_lesion_figures(findings, lesion, with_lesions))
        for section, lesion in zip(wording.lesions(findings), findings.lesions, strict=True)
    ]
    notes = [wording.DIAGRAM_LINES, wording.sector_borders(result), *[wording.DIAGRAM_LESIONS] * bool(lesions)]
    sectors = Section("PI-RADS v2.1 sectors", figures=diagrams(findings, with_lesions, _LARGE), notes=notes)
    review = (slices.of_scan(result.quality.slice_axis, index) for index in result.quality.review_slices)
    galleries = {
        "Slices most worth a look": [view for view in review if view and result.review != "approved"],
        "From apex to base": [(0, index) for index in slices.apex_to_base(12)],
    }
    return [
        wording.measurements(findings),
        *wording.other_structures(findings),
        planes,
        sectors,
        *lesions,
        *(
            Section(heading, figures=[slices.figure(*view, _SMALL) for view in views], columns=4)
            for heading, views in galleries.items()
            if views
        ),
        wording.provenance(result),
    ]


def three_planes(findings: Findings, slices: Slices, pixels: int) -> list[Figure]:
    """Views through the gland with its diameters, on the study's own sagittal and coronal T2 where it has them."""
    lines = findings.sizes.lines
    views: tuple[tuple[int, Sequence[float], list[str]], ...] = (
        (0, lines["width"][0], ["width"]),
        (2, [(a + b) / 2 for a, b in zip(*lines["length"], strict=True)], ["height", "length"]),
        (1, slices.gland_lps.mean(axis=0), []),
    )
    figures = []
    for axis, point, names in views:
        stack: Stack = slices
        source = ""
        if companion := findings.companions.get(PLANES[axis]):
            stack = Stack(companion, slices.centre_lps, slices.side_mm, slices.gland_lps)
            stack.surface, source = findings.surface, ", the study's own T2"
        elif slices.image.GetSpacing()[2 - axis] < max(slices.image.GetSpacing()) / 2:
            source = ", reformatted"
        caption, picture = stack.figure(axis, stack.through(point, axis), pixels, {name: lines[name] for name in names})
        figures.append((caption + source, picture))
    return figures


def _lesion_figures(findings: Findings, lesion: Lesion, slices: Slices) -> list[Figure]:
    """A lesion where it is widest, on the T2 and the ADC map, and in the other plane in which it is larger."""
    alone = copy(slices)
    alone.masks = [(lesion.region.structure, slices.voxels_of(lesion.region.mask))]
    index = alone.through(lesion.axial.ends[0], 0)
    caption, picture = alone.figure(0, index, _LARGE, {"": lesion.axial.ends})
    figures = [(f"T2, {caption.lower()}", picture)]
    if lesion.longer:
        axis = PLANES.index(lesion.longer.plane)
        caption, picture = alone.figure(
            axis, alone.through(lesion.longer.ends[0], axis), _LARGE, {"": lesion.longer.ends}
        )
        figures.append((f"T2, {caption.lower()}", picture))
    if findings.adc.image is not None:
        adc = sitk.Resample(findings.adc.image, alone.image, outputPixelType=sitk.sitkFloat32)
        alone.show(sitk.GetArrayViewFromImage(adc), 0, _WHITE_ADC)
        # The gland's outline shows whether the map lies where the T2 does.
        alone.masks = [(GLAND, slices.voxels_of(findings.result.gland)), *alone.masks]
        figures.insert(1, ("ADC, with the outlines of the T2", alone.picture(0, index, _LARGE)))
    return figures
