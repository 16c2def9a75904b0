"""Adding, describing and deleting a result's lesions and margins."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.result.editing import reconcile
from ProstateSegmentationLib.result.margins import is_margin
from ProstateSegmentationLib.structures import LESION

from . import markups, segments
from .outline import Outline
from .synced import new_segment_id


def ids(outline: Outline) -> list[str]:
    """The IDs of the segments that are lesions, whether the module added them or the user did."""
    return [name for name, region in outline.regions.items() if region.structure.is_lesion]


def add(outline: Outline, curves: Sequence[Array] = (), name: str = "", **fields: Any) -> str:
    """Add a lesion, and return its segment's ID. ``curves`` are in LPS mm, and ``fields`` are those of a `Region`."""
    segment = new_segment_id()

    def added(result: psl.Result) -> psl.Result:
        taken = {region.structure.name for region in result.regions}
        title = name or next(free for number in count(1) if (free := f"{LESION.name} {number}") not in taken)
        empty = segments.NOTHING.image(result.scan.image)
        result = _with(result, psl.Region(LESION._replace(name=title), empty, identifier=segment, **fields))
        return markups.with_lesion_curves(result, segment, list(curves)) if curves else result

    outline.change(added)
    return segment


def add_margin(outline: Outline, margin_mm: float) -> str:
    """Add the gland with a margin as a structure of its own, and return its segment's ID."""
    segment = new_segment_id()

    def added(result: psl.Result) -> psl.Result:
        margin = psl.with_margin(result, margin_mm).regions[-1]
        return _with(result, replace(margin, identifier=segment))

    outline.change(added)
    return segment


def describe(outline: Outline, segment: str, **fields: Any) -> None:
    """Give a lesion another ``category`` or ``comment``."""

    def described(result: psl.Result) -> psl.Result:
        regions = tuple(replace(one, **fields) if one.key == segment else one for one in result.regions)
        return reconcile(replace(result, regions=regions))

    outline.change(described)


def remove(outline: Outline, segment: str) -> None:
    """Delete a lesion or a margin, with its curves."""
    outline.change(
        lambda result: reconcile(replace(result, regions=tuple(one for one in result.regions if one.key != segment)))
    )


def carry_over(earlier: Outline, outline: Outline) -> list[str]:
    """Copy the added structures and the ADC map to a new result of the same volume.

    The gland's margins stay behind, since they were grown from the earlier gland. A result that has brought added
    structures of its own gets none, as they may be the same ones. Returns the names of those copied.
    """
    earlier.update()
    source = earlier.last_result
    regions = () if outline.regions else tuple(one for one in source.regions if not is_margin(one))
    if regions or source.adc:
        outline.change(lambda new: reconcile(replace(new, regions=new.regions or regions, adc=new.adc or source.adc)))
    return [region.structure.name for region in regions]


def _with(result: psl.Result, region: psl.Region) -> psl.Result:
    return reconcile(replace(result, regions=(*result.regions, region)))
