"""The other series of a volume's study: which one to segment, and the sagittal and coronal T2 to show beside it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
import slicer
import vtk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import Geometry
from ProstateSegmentationLib.io.companions import Companion, find_companions, overlaps
from ProstateSegmentationLib.io.dicom import choose_axial_t2
from ProstateSegmentationLib.registration.series import find_shift

from ..background.sources import Source, Volume
from . import attributes, nodes
from .nodes import Node

#: By the patient's axis that is normal to them.
PLANES = ("sagittal", "coronal", "axial")
_ACROSS = PLANES[:2]
#: A series of more files than this is dynamic or diffusion-weighted, and its headers are slow to read.
MOST_FILES = 300
#: Slices are at least this many times as thick as their pixels are wide.
_THICK = 1.5
_PLANE_WORDS = {"t2", "t2w", "tra", "ax", "axial", "sag", "sagittal", "cor", "coronal"}
#: A volume of the user's own that fits to within this is shown as it is. Otherwise an aligned copy is.
_FITTING_MM = 1.0


@dataclass
class _ReadScan:
    """The library's scan for a volume node, as long as that node has this revision."""

    revision: object
    scan: psl.Scan
    #: The study's files when they were last listed, and the scan with the series among them.
    study_files: tuple[str, ...]
    in_study: psl.Scan


@cache
def _read_scans() -> dict[Node, _ReadScan]:
    found: dict[Node, _ReadScan] = {}

    @vtk.calldata_type(vtk.VTK_OBJECT)
    def forget(_scene: object, _event: object, node: Node) -> None:
        found.pop(node, None)

    slicer.mrmlScene.AddObserver(slicer.mrmlScene.NodeRemovedEvent, forget)
    return found


def revision_of_scan(volume: Node) -> object:
    """Changes with a volume's voxels, grid or series. The DICOM module names the series only after adding the node."""
    return nodes.revision_of(volume), volume.GetAttribute("DICOM.instanceUIDs")


def scan_of(volume: Node, *, with_new_series: bool = False) -> psl.Scan:
    """The library's scan for a volume: the same object until the volume changes.

    ``with_new_series`` gives one that also knows the series which have joined its study since.
    """
    nodes.read_volume(volume)
    known = _read_scans().get(volume)
    if not known or known.revision != revision_of_scan(volume):
        source = read_with_study(volume)
        scan = source.scan()
        known = _read_scans()[volume] = _ReadScan(revision_of_scan(volume), scan, source.study_files, scan)
    elif with_new_series and (source := read_with_study(volume)).study_files != known.study_files:
        known.study_files, known.in_study = source.study_files, source.scan()
    return known.in_study if with_new_series else known.scan


def add_scan(scan: psl.Scan, name: str, files: list[str] | None = None) -> Node:
    """A volume node for a scan that the library has read. ``files`` are its study's, if the scan does not know all."""
    volume = nodes.add_volume(Volume.of(scan.image), name)
    if scan.dicom:
        own = [str(file.absolute()) for file in scan.dicom_files]
        others = (series.paths for series in scan.dicom.siblings if len(series.paths) <= MOST_FILES)
        attributes.set_value(volume, "dicom_files", own)
        every = files or own + [str(file.absolute()) for some in others for file in some]
        attributes.set_value(volume, "study_files", every)
    _read_scans()[volume] = _ReadScan(revision_of_scan(volume), scan, (), scan)
    return volume


def scans() -> list[Node]:
    """The volumes that may be scans."""
    kind = "vtkMRMLScalarVolumeNode"
    found = (node for node in nodes.nodes_of_class(kind) if node.GetClassName() == kind and node.GetImageData())
    return [node for node in found if not attributes.text(node, "aid")]


def axial_t2(volume: Node) -> Node:
    """The volume to segment, of those loaded from the same study as this one. For DICOM, it is the command's choice."""
    if len(scans()) < 2:
        return volume
    if not nodes.dicom_files(volume):
        axial = [other for other in _named_alike(volume) if _plane(other) == "axial"]
        return axial[0] if axial and _plane(volume) in _ACROSS else volume
    loaded = _loaded_series(volume)
    index = choose_axial_t2(list(loaded.values()))
    return volume if index is None else list(loaded)[index]


def companions(volume: Node) -> dict[str, Node]:
    """The "sagittal" and "coronal" volumes that `link_companions` found, as long as the volume has not left them."""
    grid = attributes.value(volume, "companions_geometry")
    if not (grid and Geometry(*map(tuple, grid)).matches(nodes.read_volume(volume).geometry)):
        return {}
    found = {plane: attributes.linked(volume, plane) for plane in _ACROSS}
    return {plane: node for plane, node in found.items() if node and _lies_with(node, volume)}


def link_companions(volume: Node, gland: sitk.Image) -> dict[str, Node]:
    """Find the study's sagittal and coronal T2 in the scene or the DICOM database, and align them around a gland."""
    found = companions(volume)
    sentences = {plane: one for plane, one in (attributes.value(volume, "alignment") or {}).items() if plane in found}
    is_whole = len(found) == len(_ACROSS) or attributes.text(volume, "study_files")
    if not is_whole and _plane(volume) not in _ACROSS:
        # Files that have gone or changed since the volume was loaded only mean that there is nothing to show.
        with suppress(psl.InputError, OSError):
            found |= _from_dicom(volume, found) if nodes.dicom_files(volume) else _from_files(volume) | found
    for plane in found.keys() - sentences.keys():
        node, image = found[plane], nodes.read_volume(found[plane]).image()
        companion = Companion(f"{plane} T2", psl.Scan(image), find_shift(scan_of(volume).image, image, gland))
        if node in added_series(volume):
            nodes.write_volume(node, Volume.of(companion.image))
        elif _is_moved(companion):
            found[plane] = add_series(Volume.of(companion.image), volume, plane)
        sentences[plane] = _sentences(companion)
    _link(volume, found, sentences)
    return found


def add_companions(volume: Node, aligned: Mapping[str, Companion]) -> None:
    """Give a volume the sagittal and coronal T2 that the library has read and aligned."""
    found = {plane: add_series(Volume.of(one.image), volume, plane) for plane, one in aligned.items()}
    _link(volume, found, {plane: _sentences(one) for plane, one in aligned.items()})


def alignment_sentences(volume: Node, kind: str) -> list[str]:
    """Each companion's "note" on how far it was moved, or its "warning" that it could not be aligned."""
    sentences = attributes.value(volume, "alignment") or {}
    return [text for plane in companions(volume) if (text := sentences.get(plane, {}).get(kind))]


def _is_moved(companion: Companion) -> bool:
    return companion.shift_mm is not None and bool(np.linalg.norm(companion.shift_mm) >= _FITTING_MM)


def _sentences(companion: Companion) -> dict[str, str]:
    if companion.warning:
        return {"warning": companion.warning.message}
    return {"note": companion.note} if _is_moved(companion) else {}


def _link(volume: Node, found: Mapping[str, Node], sentences: Mapping[str, object]) -> None:
    for plane in _ACROSS:
        attributes.link(volume, plane, found.get(plane))
    attributes.set_value(volume, "companions_geometry", nodes.read_volume(volume).geometry if found else None)
    attributes.set_value(volume, "alignment", sentences or None)


def study_files(volume: Node) -> list[str]:
    """The DICOM files of a volume's study: those of the loaded volumes, and those in Slicer's database."""
    every = list(_loaded_series(volume).values())
    database = slicer.app.dicomDatabase()
    if every and database and database.isOpen and (series := database.seriesForFile(nodes.dicom_files(volume)[0])):
        others = map(database.filesForSeries, database.seriesForStudy(database.studyForSeries(series)))
        every += [files for files in others if len(files) <= MOST_FILES]
    every.append(attributes.value(volume, "study_files") or ())
    return [file for file in dict.fromkeys(file for files in every for file in files) if Path(file).is_file()]


def read_with_study(volume: Node) -> Source:
    return replace(nodes.read_source(volume), study_files=tuple(study_files(volume)))


def add_series(series: Volume, volume: Node, kind: str) -> Node:
    """A node for another series of a volume's study, which is named after the volume and moves with it."""
    node = nodes.add_volume(series, nodes.name_for(f"{volume.GetName()} {kind}", volume))
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    nodes.put_beside(node, volume)
    attributes.link_all(volume, "series", [*added_series(volume), node])
    return node


def added_series(volume: Node) -> list[Node]:
    """The nodes of `add_series`."""
    return attributes.all_linked(volume, "series")


def _lies_with(node: Node, volume: Node) -> bool:
    return node.GetParentTransformNode() is volume.GetParentTransformNode()


def _loaded_series(volume: Node) -> dict[Node, tuple[str, ...]]:
    """The DICOM files of each volume of the same study."""

    def study(files: tuple[str, ...]) -> object:
        try:
            return pydicom.dcmread(files[0], specific_tags=["StudyInstanceUID"], force=True).get("StudyInstanceUID")
        except (OSError, ValueError, EOFError):
            return None

    loaded = {node: files for node in scans() if (files := nodes.dicom_files(node))}
    own = study(loaded[volume]) if volume in loaded else None
    return {node: files for node, files in loaded.items() if node is volume or (own and study(files) == own)}


def _from_dicom(volume: Node, known: dict[str, Node]) -> dict[str, Node]:
    loaded = {Path(files[0]): node for node, files in _loaded_series(volume).items() if _lies_with(node, volume)}
    found = {}
    for plane, companion in find_companions(scan_of(volume, with_new_series=True)).items():
        if plane not in known:
            node = next((loaded[file] for file in companion.dicom_files if file in loaded), None)
            found[plane] = node or add_series(Volume.of(companion.image), volume, plane)
    return found


def _from_files(volume: Node) -> dict[str, Node]:
    others = [other for other in _named_alike(volume) if _plane(other) in _ACROSS and _lies_with(other, volume)]
    scan = scan_of(volume).image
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
