"""Lesions: segments of a result, which follow the curves that were drawn for them and keep what the brush has done."""

from collections.abc import Iterable
from itertools import count

import numpy as np
import slicer

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.structures import CATEGORY_TAG, LESION

from ..background.exchange import AddedSegment, Array
from . import nodes, segments
from .marks import Points, among, goes_round_the_same_place, same
from .nodes import Node
from .result_nodes import ResultNodes


def ids(result: ResultNodes) -> list[str]:
    """The IDs of the segments that are lesions, whether the module added them or the user did."""
    added = segments.added_structures(result.segmentation)
    return [segment for segment, structure in added.items() if structure.is_lesion]


def add(result: ResultNodes, name: str | None = None) -> str:
    """Add an empty lesion, and return its segment's ID."""
    taken = {structure.name for structure in segments.added_structures(result.segmentation).values()}
    name = name or next(free for number in count(1) if (free := f"{LESION.name} {number}") not in taken)
    grid = nodes.read_volume(result.volume)
    empty = AddedSegment(LESION._replace(name=name), grid.holding(_filled([], result)))
    return segments.write_added(result.segmentation, [empty])[0]


def carry_over(earlier: ResultNodes, result: ResultNodes) -> list[str]:
    """Copy the added segments, with their curves, to a new result of the same volume, and return their names.

    The gland's margins stay behind, since they were grown from the earlier gland. A result that has brought added
    segments of its own gets none, as they may be the same ones.
    """
    if segments.added_structures(result.segmentation):
        return []
    drawn, copied, names = nodes.kept(earlier.segmentation, "drawn") or {}, {}, []
    added = segments.read_added(earlier.segmentation, earlier.volume)
    for segment, one in zip(segments.added_structures(earlier.segmentation), added, strict=True):
        if one.structure.name.startswith(segments.MARGIN):
            continue
        (copy,) = segments.write_added(result.segmentation, [one])
        names.append(one.structure.name)
        if segment in drawn:
            copied[copy] = drawn[segment]
            for points in drawn[segment]["curves"]:
                nodes.keep(add_curve(result, copy, points), "followed", points)
    nodes.keep(result.segmentation, "drawn", copied)
    return names


def remove(result: ResultNodes, segment: str) -> None:
    """Delete a lesion with its curves."""
    result.segmentation.RemoveSegment(segment)
    for curve in curves(result, segment):
        slicer.mrmlScene.RemoveNode(curve)
    drawn = nodes.kept(result.segmentation, "drawn") or {}
    nodes.keep(result.segmentation, "drawn", {other: drawn[other] for other in drawn if other != segment})


def set_category(result: ResultNodes, segment: str, category: int | None) -> None:
    """Give a lesion the reader's PI-RADS category, 1 to 5, or none."""
    if category is not None and (isinstance(category, bool) or category not in range(1, 6)):
        raise InputError(f"The PI-RADS category is {category!r}; give 1 to 5.")
    result.segmentation.GetSegmentation().GetSegment(segment).SetTag(CATEGORY_TAG, str(int(category or 0) or ""))


def curves(result: ResultNodes, segment: str) -> list[Node]:
    return [curve for curve in result.lesion_curves if nodes.kept_text(curve, "segment") == segment]


def is_as_drawn(result: ResultNodes, segment: str) -> bool:
    """Whether a lesion is just what its curves enclose, with no stroke of the brush."""
    drawn, grid = nodes.kept(result.segmentation, "drawn") or {}, nodes.read_volume(result.volume)
    now = grid.holding(segments.read_segment(result.segmentation, result.volume, segment))
    return segment in drawn and now.as_text() == drawn[segment]["labels"]


def add_curve(result: ResultNodes, segment: str, points_lps: Iterable[Iterable[float]] = ()) -> Node:
    """A new curve of a lesion, which follows it at the next `follow_curves`."""
    lesion = result.segmentation.GetSegmentation().GetSegment(segment)
    name = slicer.mrmlScene.GetUniqueNameByString(f"{lesion.GetName()} curve")
    curve = nodes.add_markups("vtkMRMLMarkupsClosedCurveNode", name, lesion.GetColor(), 1.2)
    curve.GetDisplayNode().SetPropertiesLabelVisibility(False)
    nodes.write_points(curve, result.volume, list(points_lps))
    nodes.keep_text(curve, "segment", segment)
    nodes.put_beside(curve, result.segmentation)
    nodes.link_all(result.segmentation, "lesion_curve", [*result.lesion_curves, curve])
    return curve


def follow_curves(result: ResultNodes) -> bool:
    """Apply whatever was done to the lesions' curves, and return whether anything was.

    A curve that is refused goes back to where it was or, if it is new, is deleted.
    """
    drawn = nodes.kept(result.segmentation, "drawn") or {}
    changed = False
    for segment in dict.fromkeys([*drawn, *(nodes.kept_text(curve, "segment") for curve in result.lesion_curves)]):
        if result.segmentation.GetSegmentation().GetSegment(segment):
            changed |= _follow(result, segment)
        else:
            remove(result, segment)
    return changed


def _follow(result: ResultNodes, segment: str) -> bool:
    grid, every = nodes.read_volume(result.volume), nodes.kept(result.segmentation, "drawn") or {}
    known = every.get(segment, {"curves": [], "labels": "", "grid": grid.grid})
    finished = _finished_curves(result, segment)
    new = [curve for curve, points in finished.items() if not among(points, known["curves"])]
    regridded = not grid.lies_on(known["grid"])
    if not (new or regridded) and len(finished) == len(known["curves"]):
        return False
    fresh = [finished[curve] for curve in new if not nodes.kept(curve, "followed")]
    replaced = [
        curve
        for curve, points in finished.items()
        if curve not in new and any(goes_round_the_same_place(points, other) for other in fresh)
    ]
    kept = {curve: points for curve, points in finished.items() if curve not in replaced}
    try:
        filled = _filled(list(kept.values()), result)
    except InputError:
        for curve in new:
            _put_back(curve, result.volume)
        raise
    # On a new grid, the segment and its curves have been moved together.
    if not regridded:
        now, last = segments.read_segment(result.segmentation, result.volume, segment), known["labels"]
        before = earlier.voxels != 0 if last and (earlier := grid.from_text(last)) else _filled([], result)
        painted, erased = now & ~before, before & ~now
        for points in fresh:
            erased &= ~_filled([points], result)
        segments.bring_onto(result.segmentation, result.volume)
        segments.write_segment(result.segmentation, segment, grid.holding((filled | painted) & ~erased))
    for curve in replaced:
        slicer.mrmlScene.RemoveNode(curve)
    for curve, points in kept.items():
        nodes.keep(curve, "followed", points)
    every[segment] = {"curves": list(kept.values()), "labels": grid.holding(filled).as_text(), "grid": grid.grid}
    nodes.keep(result.segmentation, "drawn", every)
    return True


def _finished_curves(result: ResultNodes, segment: str) -> dict[Node, Points]:
    """Curves that were left with fewer than three points are deleted."""
    finished: dict[Node, Points] = {}
    for curve in curves(result, segment):
        if curve is nodes.being_placed():
            if points := nodes.kept(curve, "followed"):
                finished[curve] = points
        elif curve.GetNumberOfDefinedControlPoints() < 3:
            slicer.mrmlScene.RemoveNode(curve)
        else:
            finished[curve] = nodes.read_curve(curve, result.volume).tolist()
    return finished


def _put_back(curve: Node, volume: Node) -> None:
    points = nodes.kept(curve, "followed")
    if points and not same(points, nodes.read_curve(curve, volume)):
        nodes.write_points(curve, volume, points)
    else:
        slicer.mrmlScene.RemoveNode(curve)


def _filled(drawn: list[Points], result: ResultNodes) -> Array:
    from ProstateSegmentationLib.imaging.curves import checked_curve

    from .lesion_shape import enclosed

    polylines = [checked_curve(np.array(points), "The lesion's curve") for points in drawn]
    inside = enclosed(polylines, nodes.read_volume(result.volume))
    if drawn and not inside.any():
        raise InputError("The lesion's curve encloses no voxel of the T2 scan; draw it where the T2 has slices.")
    return inside
