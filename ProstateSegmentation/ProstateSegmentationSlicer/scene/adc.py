"""The ADC map that a volume's lesions are measured on: the study's own, or a volume that the user has chosen."""

from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ProstateSegmentationLib.errors import InputError

from ..background.exchange import Volume
from . import nodes, study
from .nodes import Node

if TYPE_CHECKING:
    from ProstateSegmentationLib.io.adc import Adc

#: In 10^-6 mm²/s. The same for every patient, so that equal values look alike.
_WINDOW = (0, 2400)


def choose(volume: Node, other: Node) -> None:
    """Take another volume as this one's ADC map. None goes back to the study's own."""
    if other:
        nodes.read_volume(other)
    nodes.link(volume, "chosen_adc", other)


def chosen(volume: Node) -> Node:
    return nodes.linked(volume, "chosen_adc")


def node_of(volume: Node) -> Node:
    """The volume node with the map, or None if none has been chosen or found."""
    return chosen(volume) or nodes.linked(volume, "adc")


def state(volume: Node) -> tuple[object, ...]:
    """Changes whenever the map in the scene does, or its place beside the volume."""
    both = [node for node in (volume, node_of(volume)) if node and node.GetImageData()]
    parents = [node.GetParentTransformNode() for node in both]
    return (
        *((node, node.GetImageData().GetMTime(), *nodes.read_volume(node).grid) for node in both),
        *((parent, parent and parent.GetTransformToWorldMTime()) for parent in parents),
    )


def add(volume: Node, found: "Adc") -> None:
    """Put a map that the library has read into the scene, in 10^-6 mm²/s, as the volume's own."""
    if found.image is not None:
        node = study.add_series(Volume.of(found.image), volume, "ADC")
        node.GetDisplayNode().AutoWindowLevelOff()
        node.GetDisplayNode().SetWindowLevelMinMax(*_WINDOW)
        nodes.keep(node, "adc", {"name": found.name, "note": found.note, "report_name": found.report_name})
        nodes.link(volume, "adc", node)
        nodes.keep(volume, "adc_grid", nodes.read_volume(volume).grid)


def read(volume: Node) -> "Adc":
    """The map where it is displayed, or the reason why there is none. The study's own is loaded at first need."""
    from ProstateSegmentationLib.io.adc import Adc

    if chosen(volume):
        return _read_chosen(volume, state(volume))
    if not nodes.linked(volume, "adc"):
        found = _find(volume, state(volume), tuple(study.study_files(volume)))
        if found.image is None:
            return found
        add(volume, found)
    node = nodes.linked(volume, "adc")
    if not nodes.read_volume(volume).lies_on(nodes.kept(volume, "adc_grid")):
        return Adc(None, "", "The T2 volume was moved or resampled, so the study's ADC map may not line up with it.")
    return Adc(nodes.read_as_displayed(node, volume).image(), **nodes.kept(node, "adc"))


@lru_cache(maxsize=1)
def _find(volume: Node, *_key: object) -> "Adc":
    from ProstateSegmentationLib.io.adc import find_adc

    from ..background.sources import scan_of

    return find_adc(scan_of(study.read_with_study(volume)))


@lru_cache(maxsize=1)
def _read_chosen(volume: Node, _key: object) -> "Adc":
    """Its DICOM files know the units and the patient. They give the voxels too, unless it has been moved since."""
    from ProstateSegmentationLib.io.adc import read_adc

    from ..background.sources import lie_together, scan_of

    node, scan = chosen(volume), scan_of(nodes.read_source(volume))
    image = nodes.read_as_displayed(node, volume).image()
    if files := nodes.dicom_files(node):
        with suppress(InputError):
            found = read_adc(files if len(files) > 1 else files[0], scan)
            if found.image is None or lie_together(found.image, image):
                return found
    return replace(read_adc(image, scan), name=node.GetName())
