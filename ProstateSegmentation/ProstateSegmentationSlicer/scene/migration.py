"""Read a result that release 0.1.0, 0.2.0 or 0.3.0 saved in a scene. No other file of the module knows their forms."""

import base64
import hashlib
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import Array
from ProstateSegmentationLib.corrections.corrections import is_among
from ProstateSegmentationLib.imaging.geometry import Geometry, image_like
from ProstateSegmentationLib.io.adc import Adc
from ProstateSegmentationLib.result.case import LibraryChoice
from ProstateSegmentationLib.result.migration import from_record
from ProstateSegmentationLib.result.migration_history import (
    decode_runs,
    geometry_from_json,
    history_from_json,
    outline_from_labels,
)
from ProstateSegmentationLib.result.psa import Psa

from . import adc, attributes, nodes, segments, typed_psa
from .result_nodes import ResultNodes

_ATTRIBUTES = ("record", "shown", "written", "previous", "history", "origin", "packed_likelihood", "drawn", "motion")
#: The export formats' keys of 0.3.0 that have changed.
FORMAT_KEYS = {
    "reports": "report",
    "gland": "nrrd",
    "surface": "stl",
    "dicom_seg": "seg",
    "dicom_sr": "sr",
    "dicom_report": "pages",
}
_NO_MARKS: dict[str, Any] = {"edge_points": [], "curves": [], "apex_slice": None, "base_slice": None, "lines": {}}


def migrate(outline: ResultNodes, scan: psl.Scan) -> psl.Result:
    """The case of an old result, as its segments were last written. No voxel is changed.

    It lies on the grid that the volume had then, and has an empty scan if that is no longer the grid of ``scan``.
    """
    segmentation = outline.segmentation
    old = {name: attributes.value(segmentation, name) for name in _ATTRIBUTES if name != "packed_likelihood"}
    grid = geometry_from_json((old["history"] or old["shown"])["grid"])
    is_on_grid = grid.matches(Geometry.of(scan.image))
    scan = scan if is_on_grid else psl.Scan(grid.blank(sitk.sitkFloat32))
    if not old["history"]:
        old |= _as_of_0_3(outline, old, scan)
    levels = _inflated(attributes.text(segmentation, "packed_likelihood"), grid)
    likelihood = None if levels is None else image_like(levels / np.float32(255), scan.image)
    history = history_from_json(old["history"], scan, likelihood)
    regions, record = _regions(outline, old["drawn"] or {}, scan) if is_on_grid else [], old["record"]
    if record.get("review") == "approved" and _digest_of_added(regions) != old["shown"]["added"]:
        record = record | {"review": "corrected"}
    # Strokes that the segments hold beyond these labels are taken up afterwards, as any others are.
    labels = old["shown"]["labels"] if record.get("review") == "approved" else old["written"]
    gland, zones = outline_from_labels(decode_runs(labels, grid), scan).images()
    psa, found = None, _adc(outline) if any(region.structure.is_lesion for region in regions) else None
    if found and record.get("review") == "approved":
        # The reader has seen this map, and the figures that they approved stay.
        found = replace(found, needs_proof=False)
    with suppress(psl.InputError):
        psa = typed_psa.ng_per_ml(outline.volume)
    result = from_record(
        record | {"corrected": bool(history and history.is_corrected)},
        scan,
        gland,
        zones,
        regions,
        likelihood=likelihood,
        history=history,
        psa=None if psa is None else Psa(psa),
        adc=found,
    )
    if result.library_choice and (path := old["origin"]["library_file"]):
        result = replace(result, library_choice=LibraryChoice(path))
    if companions_grid := attributes.value(outline.volume, "companions_grid"):
        attributes.set_value(outline.volume, "companions_geometry", geometry_from_json(companions_grid))
        attributes.set_value(outline.volume, "companions_grid", None)
    for name in _ATTRIBUTES:
        attributes.set_text(segmentation, name, None)
    return result


def _regions(outline: ResultNodes, drawn: dict[str, Any], scan: psl.Scan) -> list[psl.Region]:
    """A lesion's curves are those that it last followed. The curve nodes may have come from another scene's files."""
    regions = []
    for name in segments.added_ids(outline.segmentation):
        segment = outline.segmentation.GetSegmentation().GetSegment(name)
        mask = segments.read(outline.segmentation, outline.volume, name).image(scan.image)
        curves = tuple(tuple(map(tuple, curve)) for curve in drawn.get(name, {}).get("curves", ()))
        structure, category = segments.structure_of(segment), segments.category(segment)
        regions.append(psl.Region(structure, mask, category, curves=curves, identifier=name))
    return regions


def _digest_of_added(regions: list[psl.Region]) -> str:
    """What 0.3.0 noted of the added segments when it last looked at them."""
    described = [
        (one.structure.name, one.structure.code, one.category, _encode_runs(sitk.GetArrayFromImage(one.mask)))
        for one in regions
        if not one.is_empty
    ]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16] if described else ""


def _adc(outline: ResultNodes) -> Adc:
    """The map that the panel measured on, where it was displayed."""
    volume, node = outline.volume, attributes.linked(outline.volume, "adc")
    if adc.chosen(volume) or not node:
        return adc.read_source(volume)
    found = Adc(nodes.read_as_displayed(node, volume).image(), **attributes.value(node, "adc"))
    return adc.as_placed(found, node, volume)


def _as_of_0_3(outline: ResultNodes, old: dict[str, Any], scan: psl.Scan) -> dict[str, Any]:
    """The attributes of 0.1.0 and 0.2.0 in the form of 0.3.0. Their Undo Refine becomes a step of the history."""
    grid, record, previous = Geometry.of(scan.image), old["record"], old["previous"]
    written = _inflated(old["written"], grid)
    starts, position = [_start(written, record)], 0
    if previous and (other := _inflated(previous["labels"], grid)) is not None and other.any():
        starts.insert(previous["undone"], _start(other, previous["record"]))
        position = 0 if previous["undone"] else 1
    present = starts[position]
    steps = [{"marks": start["marks"], "brush": "", "start": number} for number, start in enumerate(starts)]
    history = {"starts": starts, "steps": steps, "applied": present["labels"], "position": position}

    # The curves were the volume's. Those that this outline follows become its own.
    volume = outline.volume
    drawn = [curve for curve in attributes.all_linked(volume, "curve") if curve.GetNumberOfDefinedControlPoints() > 2]
    own = [curve for curve in drawn if is_among(nodes.read_curve(curve, volume), present["marks"]["curves"])]
    outline.choose_curves(own)
    attributes.link_all(volume, "curve", [curve for curve in drawn if curve not in own])
    segments.describe_own(outline.segmentation)
    for line in outline.lines.values():
        line.SetLocked(False)
    return {
        "record": present["record"],
        "written": present["labels"],
        "history": history | {"grid": old["shown"]["grid"]},
        "origin": {"library_file": record["options"]["library"]},
    }


def _start(labels: Any, record: dict[str, Any]) -> dict[str, Any]:
    """Curves that were painted over are left out, as following them again would take those strokes back."""
    is_edited = hashlib.sha256(labels.tobytes()).hexdigest()[:16] != record["digest"]
    marks: dict[str, Any] = _NO_MARKS | {"curves": [] if is_edited else record.get("curves", [])}
    record = record | {"corrected": record["corrected"] or is_edited}
    return {"labels": _encode_runs(labels), "record": record, "marks": marks}


def _inflated(text: str, grid: Geometry) -> Array | None:
    voxels = np.frombuffer(zlib.decompress(base64.b64decode(text)) if text else b"", np.uint8)
    return voxels.reshape(grid.size[::-1]) if voxels.size == np.prod(grid.size) else None


def _encode_runs(voxels: Array) -> str:
    flat = voxels.ravel()
    ends = np.append(np.flatnonzero(flat[1:] != flat[:-1]), flat.size - 1)
    runs = np.array([np.diff(ends, prepend=-1), flat[ends]], "<u4")
    return base64.b64encode(zlib.compress(runs.tobytes(), 1)).decode()
