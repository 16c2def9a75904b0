"""Every change that a person makes to a case. Each function returns a copy, and none segments again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import SimpleITK as sitk

from .._shared.threads import side_by_side
from ..corrections.corrections import Corrections, brush_strokes
from ..corrections.history import History, LesionShape, Lines
from ..corrections.outline import Outline, Start
from ..corrections.reshape import is_another_outline, reshape
from ..errors import InputError
from ..imaging.geometry import Geometry
from ..imaging.masks import check_grid
from ..imaging.window import Window
from ..io.markups import read_control_points, read_curves
from ..quality.assessment import reassess, without_approval
from .case import Result
from .margins import margin, regrown
from .psa import Psa, check_psa
from .region import Region


def reconcile(result: Result) -> Result:
    """A result whose history, zones, doubts and approval are true to its fields, which a program may have replaced."""
    check_grid(result.gland, result.scan.image, "The gland and the scan")
    for region in result.regions:
        check_grid(region.mask, result.scan.image, f"'{region.structure.name}' and the scan")
    outline = result.history.outline
    is_on_grid = outline.gland.geometry.matches(Geometry.of(result.gland))
    if not (is_on_grid and outline.has_voxels_of(result.gland, result.zones)):
        return with_outline(result, result.gland, result.zones)
    if result.corrected and not result.history.is_corrected:
        return _following(result, _leaving(result).then(Start(outline, by_person=True), Corrections(), outline))
    return result if result.is_approved else _unapproved(result)


def with_outline(result: Result, gland: sitk.Image, zones: sitk.Image | None) -> Result:
    """Take over an outline that a person has edited.

    What differs becomes brush strokes, which later corrections and Undo leave alone. An outline that differs along
    most of its edge, or has lost or gained its zones, is a step of its own, with no earlier corrections.

    Parameters
    ----------
    result
        The case so far.
    gland
        Non-zero in the gland, on the scan's grid.
    zones
        On the same grid. They are cut or extended to fill the gland.
    """
    check_grid(gland, result.scan.image, "The gland and the scan")
    is_binary = gland.GetPixelID() == sitk.sitkUInt8 and sitk.GetArrayViewFromImage(gland).max() <= 1
    history, outline = result.history, Outline.fitted(gland if is_binary else gland != 0, zones)
    before = history.outline
    if not before.gland.geometry.matches(outline.gland.geometry):
        history = History.starting(Start(outline, by_person=True))
    elif outline == before:
        gland, zones = outline.images()
        return reconcile(replace(result, gland=gland, zones=zones))
    elif (outline.zones is None) != (before.zones is None) or is_another_outline(outline.gland, before.gland, gland):
        history = _leaving(result).then(Start(outline, by_person=True), Corrections(), outline)
    else:
        history = history.with_strokes(brush_strokes(before, outline, gland), outline, gland)
    return _following(result, history)


def apply_corrections(base: Result, corrections: Corrections) -> Result:
    """Correct an outline. To drag, delete or undo something, call again with the same ``base``.

    Nothing is segmented again, and only the result's scan, gland, zones and likelihood, if it has one, are used.

    Parameters
    ----------
    base
        Any result, before any of these corrections. It is not changed.
    corrections
        All of them. Brush edits overrule the rest, and a point in a curve's plane overrules the curve close by.

    Returns
    -------
    A corrected copy, or ``base`` itself if there are no corrections.

    Raises
    ------
    InputError
        If a correction lies outside the scan, far from the gland, or beyond an end.
    """
    if not corrections:
        return base
    base = reconcile(base)
    return with_step(
        base, replace(base.history.start, outline=base.history.outline, by_person=base.corrected), corrections
    )


def with_step(result: Result, start: Start, corrections: Corrections) -> Result:
    """Add a step to a reconciled result's history, in which all of ``corrections`` are applied to ``start``."""
    outline = reshape(result.scan.image, start, corrections)
    return _following(result, _leaving(result).then(start, corrections, outline))


def with_lines(result: Result, lines: Lines) -> Result:
    """Place measuring lines, as a step that `undo` takes back.

    Parameters
    ----------
    result
        Any result.
    lines
        The two ends in LPS mm of each of "width", "height" and "length" that a person placed. The others are measured.
    """
    placed = {name: (tuple(map(float, start)), tuple(map(float, end))) for name, (start, end) in lines.items()}
    return reconcile(replace(_with_same_outline(reconcile(result)), lines=placed))


def with_lesion_curves(result: Result, key: str, curves: Any) -> Result:
    """Give a region other curves, as a step that `undo` takes back. What was painted on it or erased from it stays.

    Parameters
    ----------
    result
        Any result.
    key
        The region's identifier or, if it has none, its name.
    curves
        All its closed curves, in any form that `refine` takes.
    """
    # SciPy's interpolation is slow to import, and most commands never need it.
    from ..corrections.lesion_shape import enclosed

    result = reconcile(result)
    region = next((region for region in result.regions if region.key == key), None)
    if region is None:
        raise InputError(f"The outline has no lesion {key!r}; add it to its regions first.")
    old, new = (enclosed(read_curves(some), result.scan.image) for some in (region.curves, curves))
    window = Window.around([region.mask, old, new], 0)
    now, before, after = window.read(region.mask) != 0, window.read(old) != 0, window.read(new) != 0
    painted, erased = now & ~before, before & ~now
    points = tuple(tuple(map(tuple, curve.tolist())) for curve in read_control_points(curves))
    shape = LesionShape(points, window.compressed((after | painted) & ~erased), region.source_grid, region.shift_mm)
    return reconcile(_with_shapes(_with_same_outline(result, [region]), {key: shape}))


def with_margin(result: Result, margin_mm: float) -> Result:
    """Add the gland with a margin, as the last region. It follows the gland until it is edited or renamed.

    Parameters
    ----------
    result
        Any result.
    margin_mm
        The distance from the gland's surface, from 0.1 to 30 mm.
    """
    result = reconcile(result)
    added = margin(result.gland, margin_mm)
    if any(region.structure.name == added.structure.name for region in result.regions):
        raise InputError(f"There is a {added.structure.name} already; give another size.")
    return reconcile(replace(result, regions=(*result.regions, added)))


def with_psa(result: Result, psa: float | str | None, source: str = "typed") -> Result:
    """A copy of a result with a PSA. Another value than it had withdraws any approval.

    Parameters
    ----------
    result
        Any result.
    psa
        In ng/mL, as a number or as typed. None removes it.
    source
        "typed", or "list" for a value from a cohort's PSA list.
    """
    value = check_psa(psa)
    return reconcile(replace(result, psa=None if value is None else Psa(value, source)))


def undo(result: Result) -> Result:
    """Take back the last point, curve, end, line or lesion curve. Brush edits of the gland stay."""
    return _moved(reconcile(result), -1, "There is no correction to undo.")


def redo(result: Result) -> Result:
    """Apply again what `undo` took back."""
    return _moved(reconcile(result), 1, "There is no correction to redo.")


def _moved(result: Result, by: int, refusal: str) -> Result:
    position = result.history.position + by
    if not 0 <= position < len(result.history.steps):
        raise InputError(refusal)
    step = result.history.steps[position]
    history = _leaving(result, [region for region in result.regions if region.key in step.lesions])
    outline = step.outline or reshape(result.scan.image, history.starts[step.start], step.corrections)
    history = replace(history, position=position).with_present(replace(step, outline=outline, lesions={}))
    return _following(replace(_with_shapes(result, step.lesions), lines=step.lines), history)


def _leaving(result: Result, changing: Sequence[Region] = ()) -> History:
    """The history, whose present step now holds what a return to it must restore."""
    shapes = {region.key: region.shape for region in changing}
    return result.history.with_present(replace(result.history.step, lines=result.lines, lesions=shapes))


def _with_same_outline(result: Result, changing: Sequence[Region] = ()) -> Result:
    """Add a step that leaves the gland as it is."""
    history = _leaving(result, changing)
    return replace(result, history=history.then(history.start, result.corrections, history.outline))


def _with_shapes(result: Result, shapes: Mapping[str, LesionShape]) -> Result:
    def reshaped(region: Region) -> Region:
        shape = shapes.get(region.key)
        return region.with_shape(shape).moved_with(result.adc) if shape else region

    return replace(result, regions=tuple(map(reshaped, result.regions)))


def _following(result: Result, history: History) -> Result:
    """The result with the outline of a history's present step, and with that outline's doubts and margins."""
    images, quality = side_by_side(history.outline.images, lambda: reassess(result.quality, result.scan, history))
    gland, zones = images
    return replace(
        result,
        gland=gland,
        zones=zones,
        regions=regrown(result.regions, result.history.outline, history.outline),
        quality=quality,
        history=history,
        corrected=history.is_corrected,
        approval=None,
    )


def _unapproved(result: Result) -> Result:
    if result.approval is None:
        return result
    return replace(result, quality=without_approval(result.quality), approval=None)
