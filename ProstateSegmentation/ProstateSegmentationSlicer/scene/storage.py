"""Where a result's case lives: in the library's stored form on its segmentation node, and in memory once it is used."""

import json
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import SimpleITK as sitk
import slicer
import vtk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import Geometry
from ProstateSegmentationLib.result.stored import OtherScanError

from . import attributes, migration, study
from .nodes import Node
from .result_nodes import ResultNodes
from .segments import Mask


@dataclass
class OpenCase:
    """A result's case, and what its nodes were last seen to hold."""

    #: As of the last update.
    result: psl.Result
    #: The result whose outline was last written to the segments. All strokes since then count as one edit of it.
    written: psl.Result
    #: The segments as they were last read or written, by ID.
    masks: dict[str, Mask] = field(default_factory=dict)
    #: How often they have changed.
    mask_changes: int = 0
    #: Whether the segments of the gland and the zones are still as they were written.
    is_tidy: bool = True
    #: Whether the gland's segment is empty or deleted. `result` then has the outline from before that.
    is_erased: bool = False
    #: The result that the other nodes show, and its figures.
    drawn: psl.Result | None = None
    is_drawn: bool = False
    revision: str = ""
    measurements: dict[str, Any] | None = None
    #: What the ADC map was last read from, and where its node was last seen.
    adc_source: object = None
    adc_place: object = None
    #: The maps of `stages`, once they have been fetched.
    stages: Any = None

    def before_strokes(self, result: psl.Result) -> psl.Result:
        """A result with the outline that was last written to the segments."""
        names = ("gland", "zones", "history", "quality", "corrected", "approval")
        if self.is_tidy:
            return result
        return replace(result, **{name: getattr(self.written, name) for name in names})


@cache
def open_cases() -> dict[Node, OpenCase]:
    """By segmentation node."""
    cases: dict[Node, OpenCase] = {}

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def forget(_scene: object, _event: object, node: Node) -> None:
        cases.pop(node, None)

    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeRemovedEvent, forget)
    return cases


def load(outline: ResultNodes) -> psl.Result:
    """The case that a scene was saved with, or a refusal.

    If the volume has changed since, the case has an empty scan on the grid that it was made on.
    """
    segmentation, scan = outline.segmentation, study.scan_of(outline.volume)
    if attributes.text(segmentation, "record"):
        result = migration.migrate(outline, scan)
        store(segmentation, psl.to_stored(result))
        return result
    stored = attributes.value(segmentation, "case")
    try:
        return psl.from_stored(stored, scan)
    except OtherScanError:
        grid = Geometry(**{name: tuple(numbers) for name, numbers in stored["scan"]["grid"].items()})
        lost = psl.Scan(grid.blank(sitk.sitkFloat32))
        vars(lost)["digest"] = stored["scan"]["digest"]
        return psl.from_stored(stored, lost)


def store(segmentation: Node, stored: dict[str, Any]) -> None:
    """Slicer gives no notice before it saves a scene, so this follows every change."""
    attributes.set_text(segmentation, "case", json.dumps(stored, separators=(",", ":")))
