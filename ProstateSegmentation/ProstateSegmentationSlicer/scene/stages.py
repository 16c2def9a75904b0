"""Showing the first paper at work: each registered atlas, each stage's map, and what a change of parameters moved."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
import slicer

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import enclosing_box, millilitres
from ProstateSegmentationLib.imaging.geometry import box_around
from ProstateSegmentationLib.measurement.metrics import dice as dice_of

from ..background.jobs import Fused
from . import drawing, nodes, other_outlines, storage
from .nodes import Node, Volume
from .outline import Outline

#: The name under which `show` draws the voxels that the last change of parameters added and removed.
MOVED = "moved"
_MAP, _CONTOUR, _CHANGE = "stage", "stage contour", "stage change"
_CONTOUR_COLOUR = (0.3, 0.9, 1.0)
_ADDED, _REMOVED = 1, 2
_CHANGE_COLOURS = {"Added": (0.1, 0.9, 0.2), "Removed": (1.0, 0.15, 0.1)}
_FAINTEST = 0.03
#: A reference's gland is compared with a map this far around it. The maps end nearer than that.
_REACH_MM = 40.0


@dataclass
class _Stages:
    maps: dict[str, sitk.Image]
    #: Each registered atlas's image and gland, and a code that is the same for the same registration.
    atlases: dict[str, tuple[sitk.Image, sitk.Image]]
    atlases_code: str
    #: 0, `_ADDED` and `_REMOVED` around the gland; None until a parameter has been changed.
    change: sitk.Image | None


def hold(outline: Outline, fused: Fused, earlier: psl.Result | None) -> None:
    """Take the stages that the child process sent. ``earlier`` is the result before a change of parameters."""
    known, change = _of(outline), None
    if earlier:
        old, new = earlier.gland, outline.shown_result().gland
        box = _around_both(old, new)
        change = (new[box] > old[box]) * _ADDED + (old[box] > new[box]) * _REMOVED
    atlases = fused.atlases or (known.atlases if known else {})
    storage.open_cases()[outline.segmentation].stages = _Stages(fused.maps, atlases, fused.atlases_code, change)


def atlases_code(outline: Outline) -> str:
    """Tells the child process which atlases it need not send again."""
    return known.atlases_code if (known := _of(outline)) else ""


def names(outline: Outline) -> dict[str, list[str]]:
    """The names of the "maps", in their order, and of the "atlases". Both are empty until the stages are fetched."""
    known = _of(outline)
    return {"maps": list(known.maps) if known else [], "atlases": list(known.atlases) if known else []}


def moved(outline: Outline) -> tuple[float, float] | None:
    """The millilitres that the last change of parameters added to the gland and removed from it."""
    known = _of(outline)
    if not known or known.change is None:
        return None
    voxels, spacing = sitk.GetArrayViewFromImage(known.change), known.change.GetSpacing()
    added, removed = (millilitres(np.count_nonzero(voxels == value), spacing) for value in (_ADDED, _REMOVED))
    return added, removed


def show(outline: Outline, name: str | None) -> Node:
    """Lay a map, an atlas with its outline, or `MOVED` over the scan, and return its node. None takes it away."""
    for purpose in (_MAP, _CONTOUR, _CHANGE):
        outline.remove_aid(purpose)
    known = _of(outline)
    if name is None:
        return None
    if known and name == MOVED and known.change is not None:
        node = nodes.add_node("vtkMRMLLabelMapVolumeNode", f"{outline.segmentation.GetName()} moved")
        nodes.write_volume(node, Volume.of(known.change))
        node.GetDisplayNode().SetAndObserveColorNodeID(
            drawing.colour_table("Moved by the fusion", _CHANGE_COLOURS).GetID()
        )
        slicer.util.setSliceViewerLayers(label=outline.add_aid(_CHANGE, node), labelOpacity=1)
        return node
    if not known or name not in (*known.maps, *known.atlases):
        offered = ", ".join(name for some in names(outline).values() for name in some) or "none yet"
        raise psl.InputError(f"The result has no stage {name!r}; it has: {offered}.")
    image, gland = (known.maps[name], None) if name in known.maps else known.atlases[name]
    node = outline.add_aid(_MAP, nodes.add_volume(Volume.of(image), f"{outline.segmentation.GetName()} {name}"))
    if gland is None:
        _style_as_map(node.GetDisplayNode())
    else:
        drawing.draw_contour(outline, _CONTOUR, [gland > 0.5], _CONTOUR_COLOUR)
    slicer.util.setSliceViewerLayers(foreground=node, foregroundOpacity=0.5 if gland is None else 1)
    return node


def dice(outline: Outline, reference: Node) -> dict[str, float]:
    """The Dice of each map, cut at 0.5, with the gland of a segmentation or labelmap node."""
    known = _of(outline)
    if not known:
        return {}
    gland = other_outlines.read_gland(reference, outline.volume)
    truth = gland[_around_both(gland, outline.last_result.gland, _REACH_MM)]
    masks = {name: sitk.GetArrayFromImage(sitk.Resample(image, truth)) > 0.5 for name, image in known.maps.items()}
    return {name: dice_of(mask, sitk.GetArrayViewFromImage(truth) > 0) for name, mask in masks.items()}


def _around_both(mask: sitk.Image, other: sitk.Image, margin_mm: float = 0.0) -> tuple[slice, ...]:
    """The box that holds two masks, in SimpleITK's (x, y, z) order."""
    return enclosing_box([box_around(mask, margin_mm), box_around(other, margin_mm)])[::-1]


def _of(outline: Outline) -> _Stages | None:
    case = storage.open_cases().get(outline.segmentation)
    return case.stages if case else None


def _style_as_map(display: Any) -> None:
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(0, 1)
    display.SetThreshold(_FAINTEST, 1)
    display.ApplyThresholdOn()
