"""The nodes of one case of a cohort, which are in the scene only while it is reviewed."""

from typing import TYPE_CHECKING, Any

import slicer

from ProstateSegmentationLib import __version__

from . import nodes, study
from .nodes import Node
from .outline import Outline

if TYPE_CHECKING:
    from ..background.review import PlainCase


def add_case(case: "PlainCase") -> tuple[Outline, list[Node]]:
    """Add a case, with the marks and the Undo of an earlier review. Returns its result and its volumes, T2 first."""
    volume = nodes.add_volume(case.scan, case.name)
    nodes.keep(volume, "case", case.name)
    nodes.keep_text(volume, "psa", "" if case.psa is None else str(case.psa).removesuffix(".0"))
    if case.study_files:
        nodes.keep(volume, "dicom_files", case.dicom_files)
        nodes.keep(volume, "study_files", case.study_files)
    outline = Outline.create(volume, case.kept)
    for plane, companion in case.companions.items():
        nodes.link(volume, plane, study.add_series(companion, volume, plane))
    if case.companions:
        nodes.keep(volume, "companions_grid", case.scan.grid)
        nodes.keep(outline.segmentation, "motion", case.motion)
    if case.history and case.history["version"] == __version__:
        nodes.keep(outline.segmentation, "history", case.history["history"])
        outline.show_marks()
    return outline, [volume, *study.added_series(volume)]


def history_of(outline: Outline) -> dict[str, Any]:
    """What `add_case` needs to bring back the marks and the Undo."""
    return {"version": __version__, "history": nodes.kept(outline.segmentation, "history")}


def remove_case(first: Outline, volumes: list[Node]) -> None:
    """Remove what `add_case` returned, and any later result of the scan, as far as the user has not."""
    scene = slicer.mrmlScene
    hierarchy = scene.GetSubjectHierarchyNode()
    outlines = [outline for outline in Outline.all() if outline == first or outline.volume is volumes[0]]
    folders = [nodes.folder_of(outline.segmentation) for outline in outlines]
    own = [node for outline in outlines for node in outline.nodes]
    for node in (*own, *study.added_series(volumes[0]), *volumes):
        displays = [node.GetNthDisplayNode(number) for number in range(node.GetNumberOfDisplayNodes())]
        for part in (node, *displays, node.GetStorageNode()):
            if part and scene.IsNodePresent(part):
                scene.RemoveNode(part)
    for folder in folders:
        if folder != hierarchy.GetSceneItemID() and not hierarchy.GetNumberOfItemChildren(folder):
            hierarchy.RemoveItem(folder)
