"""The other series of a volume's study: which one to segment, and the sagittal and coronal T2 to show beside it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import slicer

from ProstateSegmentationLib.errors import InputError

from ..background.exchange import Source, Volume
from . import nodes
from .nodes import Node

if TYPE_CHECKING:
    import SimpleITK as sitk

    from ProstateSegmentationLib.io.reading import Scan

#: By the patient's axis that is normal to them.
PLANES = ("sagittal", "coronal", "axial")
_ACROSS = PLANES[:2]
#: A series of more files than this is dynamic or diffusion-weighted, and its headers are slow to read.
_MOST_FILES = 300
#: Slices are at least this many times as thick as their pixels are wide.
_THICK = 1.5
_PLANE_WORDS = {"t2", "t2w", "tra", "ax", "axial", "sag", "sagittal", "cor", "coronal"}


def scans() -> list[Node]:
    """The volumes that may be scans."""
    kind = "vtkMRMLScalarVolumeNode"
    return [node for node in nodes.nodes_of_class(kind) if node.GetClassName() == kind and node.GetImageData()]


def axial_t2(volume: Node) -> Node:
    """The volume to segment, of those loaded from the same study as this one. For DICOM, it is the command's choice."""
    if len(scans()) < 2:
        return volume
    if not nodes.dicom_files(volume):
        axial = [other for other in _named_alike(volume) if _plane(other) == "axial"]
        return axial[0] if axial and _plane(volume) in _ACROSS else volume
    from ProstateSegmentationLib.io.dicom import choose_axial_t2

    loaded = _loaded_series(volume)
    index = choose_axial_t2(list(loaded.values()))
    return volume if index is None else list(loaded)[index]


def companions(volume: Node) -> dict[str, Node]:
    """The "sagittal" and "coronal" volumes that `link_companions` found, as long as the volume has not left them."""
    grid = nodes.kept(volume, "companions_grid")
    if not (grid and nodes.read_volume(volume).lies_on(grid)):
        return {}
    found = {plane: nodes.linked(volume, plane) for plane in _ACROSS}
    return {plane: node for plane, node in found.items() if node and _lies_with(node, volume)}


def link_companions(volume: Node) -> dict[str, Node]:
    """Find the study's sagittal and coronal T2 in the scene, or else load them from the DICOM database."""
    found = companions(volume)
    is_whole = len(found) == len(_ACROSS) or nodes.kept(volume, "study_files")
    if not is_whole and _plane(volume) not in _ACROSS:
        # Files that have gone or changed since the volume was loaded only mean that there is nothing to show.
        with suppress(InputError, OSError):
            found |= _from_dicom(volume, found) if nodes.dicom_files(volume) else _from_files(volume) | found
    for plane in _ACROSS:
        nodes.link(volume, plane, found.get(plane))
    nodes.keep(volume, "companions_grid", nodes.read_volume(volume).grid if found else None)
    return found


def add_study(volume: Node, scan: "Scan") -> None:
    """Give the volume of a scan that the library has read its DICOM files, and the study's sagittal and coronal T2."""
    from ProstateSegmentationLib.io.companions import find_companions

    if scan.dicom is None:
        return
    own = [str(file.absolute()) for file in scan.dicom_files]
    others = (series.paths for series in scan.dicom.siblings if len(series.paths) <= _MOST_FILES)
    nodes.keep(volume, "dicom_files", own)
    nodes.keep(volume, "study_files", own + [str(file.absolute()) for files in others for file in files])
    nodes.keep(volume, "companions_grid", nodes.read_volume(volume).grid)
    for plane, companion in find_companions(scan).items():
        nodes.link(volume, plane, add_series(Volume.of(companion.image), volume, plane))


def motion_warnings(volume: Node, gland: "sitk.Image") -> list[str]:
    """A sentence for each companion in which the gland lies elsewhere than in the volume."""
    from ProstateSegmentationLib.registration.series import moved_between

    scan = nodes.read_volume(volume).image()
    images = {plane: nodes.read_volume(node).image() for plane, node in companions(volume).items()}
    flags = {plane: moved_between(scan, image, gland) for plane, image in images.items()}
    return [f"{plane.capitalize()} T2: {flag.message}" for plane, flag in flags.items() if flag]


def study_files(volume: Node) -> list[str]:
    """The DICOM files of a volume's study: those of the loaded volumes, and those in Slicer's database."""
    every = list(_loaded_series(volume).values())
    database = slicer.app.dicomDatabase()
    if every and database and database.isOpen and (series := database.seriesForFile(nodes.dicom_files(volume)[0])):
        others = map(database.filesForSeries, database.seriesForStudy(database.studyForSeries(series)))
        every += [files for files in others if len(files) <= _MOST_FILES]
    every.append(nodes.kept(volume, "study_files") or ())
    return [file for file in dict.fromkeys(file for files in every for file in files) if Path(file).is_file()]


def read_with_study(volume: Node) -> Source:
    return replace(nodes.read_source(volume), study_files=tuple(study_files(volume)))


def add_series(series: Volume, volume: Node, kind: str) -> Node:
    """A node for another series of a volume's study, which is named after the volume and moves with it."""
    node = nodes.add_volume(series, f"{volume.GetName()} {kind}")
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    nodes.put_beside(node, volume)
    nodes.link_all(volume, "series", [*added_series(volume), node])
    return node


def added_series(volume: Node) -> list[Node]:
    """The nodes of `add_series`."""
    return nodes.all_linked(volume, "series")


def _lies_with(node: Node, volume: Node) -> bool:
    return node.GetParentTransformNode() is volume.GetParentTransformNode()


def _loaded_series(volume: Node) -> dict[Node, tuple[str, ...]]:
    """The DICOM files of each volume of the same study."""
    import pydicom

    def study(files: tuple[str, ...]) -> object:
        try:
            return pydicom.dcmread(files[0], specific_tags=["StudyInstanceUID"], force=True).get("StudyInstanceUID")
        except (OSError, ValueError, EOFError):
            return None

    loaded = {node: files for node in scans() if (files := nodes.dicom_files(node))}
    own = study(loaded[volume]) if volume in loaded else None
    return {node: files for node, files in loaded.items() if node is volume or (own and study(files) == own)}


def _from_dicom(volume: Node, known: dict[str, Node]) -> dict[str, Node]:
    from ProstateSegmentationLib.io.companions import find_companions

    from ..background.sources import dicom_scan

    loaded = {Path(files[0]): node for node, files in _loaded_series(volume).items() if _lies_with(node, volume)}
    found = {}
    for plane, companion in find_companions(dicom_scan(read_with_study(volume))).items():
        if plane not in known:
            node = next((loaded[file] for file in companion.dicom_files if file in loaded), None)
            found[plane] = node or add_series(Volume.of(companion.image), volume, plane)
    return found


def _from_files(volume: Node) -> dict[str, Node]:
    others = [other for other in _named_alike(volume) if _plane(other) in _ACROSS and _lies_with(other, volume)]
    if not others:
        return {}
    from ProstateSegmentationLib.io.companions import overlaps

    scan = nodes.read_volume(volume).image()
    return {_plane(other): other for other in others if overlaps(nodes.read_volume(other).image(), scan)}


def _named_alike(volume: Node) -> Iterator[Node]:
    """Volumes from files of the same folder whose names differ only in the plane, as case7_t2w and case7_sag do."""

    def case(node: Node) -> tuple[Path, list[str]] | None:
        if not (file := nodes.stored_file(node)):
            return None
        words = re.findall(r"[^\W_]+", Path(file).name.lower())
        return Path(file).parent, [word for word in words if word not in _PLANE_WORDS]

    own = case(volume)
    return (other for other in scans() if own and other is not volume and case(other) == own)


def _plane(volume: Node) -> str:
    """The plane of a volume's slices, or "" if its voxels are about cubes."""
    directions, spacing = np.zeros((3, 3)), np.array(volume.GetSpacing())
    volume.GetIJKToRASDirections(directions)
    thick = spacing.max() >= _THICK * np.median(spacing)
    return PLANES[np.abs(directions[:, spacing.argmax()]).argmax()] if thick else ""
