"""A whole case from the library in the scene: its scan, its result, and the study's other planes."""

from collections.abc import Mapping

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.io.companions import Companion

from . import level_set, nodes, study
from .nodes import Node
from .outline import Outline


def add_case(
    name: str, result: psl.Result, companions: Mapping[str, Companion], study_files: list[str] | None = None
) -> Outline:
    """``study_files`` are all the DICOM files of the study, if the result's scan does not know them."""
    volume = study.add_scan(result.scan, name, study_files)
    try:
        study.add_companions(volume, companions)
        return Outline.create(volume, result)
    except Exception:
        remove_case(volume)
        raise


def remove_case(volume: Node, known: tuple[Outline, ...] = ()) -> None:
    """Remove a volume with its results and series, as far as the user has not. ``known`` are results that it had."""
    for outline in Outline.all():
        if outline in known or outline.volume is volume:
            outline.remove()
    for node in filter(None, (level_set.seed_of(volume), *study.added_series(volume), volume)):
        nodes.remove(node)
