"""The nodes of one case of a cohort, which are in the scene only while it is reviewed."""

from typing import TYPE_CHECKING, Any

import numpy as np
import slicer

from ProstateSegmentationLib import __version__

from . import nodes
from .nodes import Node
from .outline import Outline

if TYPE_CHECKING:
    from ..background.review import PlainCase

#: White is this many times as bright as the gland's brightest tissue.
_HEADROOM = 1.25


def add_case(case: "PlainCase") -> tuple[Outline, list[Node]]:
    """Add a case, with the marks and the Undo of an earlier review. Returns its result and its volumes, T2 first."""
    # Slicer cannot load a scene again if the name of a node with a file holds an ampersand.
    volume = nodes.add_volume(case.scan, case.name.replace("&", "+"))
    _window_on_gland(volume, case)
    nodes.keep(volume, "case", case.name)
    nodes.keep_text(volume, "psa", "" if case.psa is None else str(case.psa).removesuffix(".0"))
    if case.study_files:
        nodes.keep(volume, "dicom_files", case.dicom_files)
        nodes.keep(volume, "study_files", case.study_files)
    outline = Outline.create(volume, case.kept)
    volumes = [volume]
    for plane, companion in case.companions.items():
        volumes.append(nodes.add_volume(companion, f"{volume.GetName()} {plane}"))
        nodes.link(volume, plane, volumes[-1])
    if case.companions:
        nodes.keep(volume, "companions_grid", case.scan.grid)
        nodes.keep(outline.segmentation, "motion", case.motion)
    if case.history and case.history["version"] == __version__:
        nodes.keep(outline.segmentation, "history", case.history["history"])
        outline.show_marks()
    return outline, volumes


def _window_on_gland(volume: Node, case: "PlainCase") -> None:
    """Slicer's own window spans the fat and a coil's glare, which leaves the gland dark in case after case."""
    black = float(case.scan.voxels.min())
    brightest = float(np.percentile(case.scan.voxels[case.kept.labels.voxels != 0], 99))
    display = volume.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(black, black + _HEADROOM * (brightest - black))


def history_of(outline: Outline) -> dict[str, Any]:
    """What `add_case` needs to bring back the marks and the Undo."""
    return {"version": __version__, "history": nodes.kept(outline.segmentation, "history")}


def remove_case(first: Outline, volumes: list[Node]) -> None:
    """Remove what `add_case` returned, and any later result of the scan, as far as the user has not."""
    scene = slicer.mrmlScene
    hierarchy = scene.GetSubjectHierarchyNode()
    outlines = [outline for outline in Outline.all() if outline == first or outline.volume is volumes[0]]
    folders = [nodes.folder_of(outline.segmentation) for outline in outlines]
    adc = nodes.linked(volumes[0], "adc")
    for node in filter(None, (*(node for outline in outlines for node in outline.nodes), adc, *volumes)):
        displays = [node.GetNthDisplayNode(number) for number in range(node.GetNumberOfDisplayNodes())]
        for part in (node, *displays, node.GetStorageNode()):
            if part and scene.IsNodePresent(part):
                scene.RemoveNode(part)
    for folder in folders:
        if folder != hierarchy.GetSceneItemID() and not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)
