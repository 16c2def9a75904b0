"""A result's points, curves and lines: showing its corrections in them, and reading what the user has done to them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import slicer

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.corrections.corrections import is_among, is_redrawn
from ProstateSegmentationLib.corrections.history import Lines

from . import adc, attributes, nodes, slices
from .nodes import Node
from .result_nodes import ResultNodes

#: One step of a case's history.
Edit = Callable[[psl.Result], psl.Result]
#: More new points than this were pasted or imported, and are one step.
_MOST_CLICKS_AT_ONCE = 10


def gland_edits(outline: ResultNodes, result: psl.Result, drawn_lines: Lines) -> list[Edit]:
    """The steps that bring a result into line with the point list, the curves and the measuring lines.

    A line is placed once it has left ``drawn_lines``, and is so no more when one of its ends is deleted.
    """
    known, curves = result.corrections, list(_finished(outline.curves, outline.volume).values())
    points = nodes.read_points(outline.edge_points, outline.volume) if outline.edge_points else known.edge_points
    new_curves, new_points = _missing(curves, known.curves), _missing(points, known.edge_points)
    gone_curves, gone_points = _missing(known.curves, curves), _missing(known.edge_points, points)
    # Clicks that came in a burst are undone one at a time, and one that is refused spoils no other.
    count = 1 if len(new_points) <= _MOST_CLICKS_AT_ONCE else len(new_points)
    edits: list[Edit] = []
    if new_curves or new_points or gone_curves or gone_points:
        remove = psl.Corrections(gone_curves, gone_points)
        edits.append(partial(psl.refine, seed_curves=new_curves, edge_points=new_points[:count], remove=remove))
        edits += [partial(psl.refine, edge_points=point) for point in new_points[count:]]
    lines: dict[str, Any] = dict(result.lines)
    for name, line in outline.lines.items():
        ends = nodes.read_points(line, outline.volume)
        if len(ends) < 2:
            lines.pop(name, None)
        elif name in drawn_lines and not is_among(ends, [drawn_lines[name]]):
            lines[name] = tuple(map(tuple, ends.tolist()))
    return [*edits, partial(psl.with_lines, lines=lines)] if lines != result.lines else edits


def lesion_edits(outline: ResultNodes, result: psl.Result) -> list[Edit]:
    """The steps that bring a result's lesions into line with their curves.

    Curves that were left with fewer than three points are deleted, and so are those of a deleted segment.
    """
    every, placing = outline.segmentation.GetSegmentation(), nodes.being_placed()
    for curve in outline.lesion_curves:
        is_short = curve is not placing and curve.GetNumberOfDefinedControlPoints() < 3
        if is_short or not every.GetSegment(attributes.text(curve, "segment")):
            slicer.mrmlScene.RemoveNode(curve)
    edits: list[Edit] = []
    for region in result.regions:
        own = outline.curves_of(region.key)
        if placing in own or not every.GetSegment(region.key):
            continue
        finished = _finished(own, outline.volume)
        drawn = list(finished.values())
        new = _missing(drawn, region.curves)
        if new and not region.curves and region.is_empty:
            edits.append(partial(_begun, outline, region.key, drawn, slices.seen_under(next(iter(finished)))))
        elif new or len(drawn) != len(region.curves):
            stay = [curve for curve in _missing(drawn, new) if not any(is_redrawn(curve, other) for other in new)]
            edits.append(partial(with_lesion_curves, key=region.key, curves=stay + new))
    return edits


def _begun(outline: ResultNodes, key: str, curves: list[Array], seen: Node, result: psl.Result) -> psl.Result:
    """A lesion's first curve says which series it is drawn on. ``seen`` is the volume that lay under it."""
    regions = tuple(adc.drawn_over(seen, outline, one, result.adc) if one.key == key else one for one in result.regions)
    return with_lesion_curves(replace(result, regions=regions), key, curves)


def with_lesion_curves(result: psl.Result, key: str, curves: list[Array]) -> psl.Result:
    """As the library's, but curves that leave the lesion empty are refused."""
    redrawn = psl.with_lesion_curves(result, key, curves)
    if curves and any(region.key == key and region.is_empty for region in redrawn.regions):
        raise psl.InputError("The lesion's curve encloses no voxel of the T2 scan; draw it where the T2 has slices.")
    return redrawn


def as_displayed(outline: ResultNodes, result: psl.Result) -> tuple[psl.Corrections, Lines, tuple[psl.Region, ...]]:
    """A result's corrections, placed lines and regions, with the points where their nodes have them now."""
    volume = outline.volume

    def curves(some: list[Node]) -> tuple[Any, ...]:
        return tuple(tuple(map(tuple, points.tolist())) for points in _finished(some, volume).values())

    points = nodes.read_points(outline.edge_points, volume) if outline.edge_points else None
    ends = {name: nodes.read_points(line, volume).tolist() for name, line in outline.lines.items()}
    lines = {name: (tuple(two[0]), tuple(two[1])) for name in result.lines if len(two := ends.get(name, ())) == 2}
    regions = tuple(replace(region, curves=curves(outline.curves_of(region.key))) for region in result.regions)
    return psl.Corrections(curves(outline.curves), points), lines, regions


def have_same_marks(one: psl.Corrections, other: psl.Corrections) -> bool:
    """Whether two sets of corrections have the same points and curves."""
    same_curves = len(one.curves) == len(other.curves) and not _missing(one.curves, other.curves)
    return same_curves and is_among(one.edge_points, [other.edge_points])


def show_corrections(outline: ResultNodes, corrections: psl.Corrections, *, delete: bool = True) -> None:
    """Make the point list and the gland's curves show some corrections.

    A curve that is left over is no longer the outline's. It is deleted if the module made it, and ``delete``.
    """
    present = nodes.read_points(outline.edge_points, outline.volume) if outline.edge_points else np.empty((0, 3))
    if not is_among(present, [corrections.edge_points]):
        nodes.write_points(outline.point_list(), outline.volume, corrections.edge_points)
    if spare := _show_curves(outline.curves, corrections.curves, outline.volume, outline.add_curve):
        outline.choose_curves([curve for curve in outline.curves if curve not in spare])
    for curve in spare:
        if delete and attributes.value(curve, "ours"):
            slicer.mrmlScene.RemoveNode(curve)


def show_lesion_curves(outline: ResultNodes, regions: Iterable[psl.Region]) -> None:
    for region in regions:
        if not outline.segmentation.GetSegmentation().GetSegment(region.key):
            continue
        add = partial(outline.add_lesion_curve, region.key)
        for curve in _show_curves(outline.curves_of(region.key), region.curves, outline.volume, add):
            slicer.mrmlScene.RemoveNode(curve)


def show_lines(outline: ResultNodes, lines: Lines) -> None:
    for name, line in outline.lines.items():
        ends = np.reshape(lines.get(name, ()), (-1, 3))
        if not is_among(nodes.read_points(line, outline.volume), [ends]):
            nodes.write_points(line, outline.volume, ends)


def _show_curves(curves: list[Node], wanted: Sequence[Any], volume: Node, add: Callable[[], Node]) -> list[Node]:
    """Move or add nodes until each wanted curve has one, and return those that are left over."""
    drawn = _finished(curves, volume)
    spare = [curve for curve, points in drawn.items() if not is_among(points, wanted)]
    for points in _missing(wanted, drawn.values()):
        curve = spare.pop() if spare else add()
        curve.SetCurveTypeToCardinalSpline()
        nodes.write_points(curve, volume, points)
    return spare


def _finished(curves: list[Node], volume: Node) -> dict[Node, Array]:
    placing = nodes.being_placed()
    whole = (curve for curve in curves if curve is not placing and curve.GetNumberOfDefinedControlPoints() >= 3)
    return {curve: nodes.read_curve(curve, volume) for curve in whole}


def _missing(some: Iterable[Any], others: Iterable[Any]) -> list[Any]:
    """Those of some points, or curves, that are not among others."""
    others = list(others)
    return [one for one in some if not is_among(one, others)]
