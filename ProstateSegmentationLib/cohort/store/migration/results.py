"""Read the results and scans of the cases that earlier releases wrote."""

import re
import zlib
from base64 import b64decode
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ...._shared.arrays import Array
from ....corrections.history import History
from ....errors import InputError
from ....imaging.geometry import Geometry, image_like, same_grid
from ....io.reading import Scan, read_image, read_scan
from ....result.case import Result
from ....result.editing import reconcile
from ....result.encoding import encode
from ....result.migration import from_record
from ....result.migration_history import history_from_json
from ....result.psa import Psa
from ....result.region import Region
from ....structures import Concept, Structure
from ...inputs.case import Case
from ...inputs.digests import file_digest
from ...inputs.finding import find_cases
from ...layout import AUTOMATIC, GLAND, JSON_REPORT, ZONES
from ..masks import read_gland_and_zones, read_region
from ..records import CaseState, Location, ScanChangedError
from .records import STATE, is_of_0_2, matching_frames, read_json, scan_place


def read_location(state: CaseState) -> Location:
    """Where the scan of such a case lies."""
    if is_of_0_2(state.record):
        return Location(scan_place(state.record.row))
    old = read_json(state.folder / STATE)
    scan = {"digest": old["voxels"], "grid": encode(_geometry(old["grid"]))}
    return Location(old["place"], scan, old["dicom_files"], old.get("t2_files", []), old["chosen"], old["frame"])


def _geometry(grid: list[float]) -> Geometry:
    size, origin, spacing, direction = grid[:3], grid[3:6], grid[6:9], grid[9:]
    return Geometry(
        size=tuple(map(int, size)), origin=tuple(origin), spacing=tuple(spacing), direction=tuple(direction)
    )


def read_unidentified_scan(state: CaseState, case: Case, frame: int | None) -> tuple[Case, Scan, int | None]:
    """The scan of a case of release 0.2.0, which recorded neither its files, its frame nor its digest."""
    folder, record = state.folder, state.record
    if not (case.dicom_files or case.path.is_file()):
        found = [one for one in find_cases(case.path, lambda path: True) if one.path == case.path and one.dicom_files]
        named = [one for one in found if one.first_file.name == case.name.rpartition("/")[2]] or found
        case = replace(named[0], name=case.name) if len(named) == 1 else case
    frames = matching_frames(folder, record, case)
    if frames == []:
        raise ScanChangedError(case.path, folder)
    frame = frames[0] if frames else frame
    # A later release might choose another series.
    series = re.search(r"slices, UID ([\w.]+)\)", record.row["note"] or "")
    scan = read_scan(case.source, frame=frame, series=series[1] if series else None)
    unedited = _unedited_mask(state)
    if unedited and not same_grid(read_image(unedited), scan.image):
        raise ScanChangedError(case.path, folder)
    doubt = "Of a case from release 0.2.0 only the scan's grid could be checked; see that the outline fits it."
    return case, scan if frames else replace(scan, notes=(*scan.notes, doubt)), frame


def _unedited_mask(state: CaseState) -> Path | None:
    files = (name for name in (ZONES, GLAND) if file_digest(state.folder / name) == state.record.files.get(name))
    return next((state.folder / name for name in files), None)


def automatic_file(state: CaseState) -> Path | None:
    """Release 0.2.0 kept no copy of the automatic outline, but a mask that is still as it wrote it will do."""
    return _unedited_mask(state) if is_of_0_2(state.record) and AUTOMATIC not in state.record.files else None


def read_result(state: CaseState, scan: Scan) -> Result:
    """The result of such a case: its draft, or else what its files hold."""
    old: dict[str, Any] = (
        {"result": read_json(state.folder / JSON_REPORT)}
        if is_of_0_2(state.record)
        else read_json(state.folder / STATE)
    )
    likelihood = (
        image_like(_voxels(text, scan) / np.float32(255), scan.image) if (text := old.get("likelihood")) else None
    )
    psa = None if state.psa is None else Psa(state.psa, "typed" if state.typed_psa else "list")
    if state.draft:
        old = state.draft.result
        if not _geometry(old["grid"]).matches(Geometry.of(scan.image)):
            raise InputError(f"{state.folder / state.draft.revision} holds an outline of another scan; delete it.")
        gland = image_like(_voxels(old["gland"], scan), scan.image)
        zones = image_like(_voxels(old["zones"], scan), scan.image) if old["zones"] else None
        regions = [_region(one, image_like(_voxels(one["mask"], scan), scan.image)) for one in old["regions"]]
    else:
        gland, zones = read_gland_and_zones(state, scan)
        masks = {file: read_region(state.folder / file, scan) for file in old.get("regions", ())}
        regions = [_region(old["regions"][file], mask) for file, mask in masks.items() if mask is not None]
    history = _history(old, scan, likelihood)
    result = from_record(old["result"], scan, gland, zones, regions, likelihood=likelihood, history=history, psa=psa)
    has_lost_zones = zones is None and ZONES in state.record.files
    if state.draft or not (state.edited or has_lost_zones):
        return result
    # These releases kept the masks only as files, so what they were before the edit is lost.
    result = reconcile(replace(result, approval=replace(result.approval, digest="") if result.approval else None))
    return reconcile(replace(result, corrected=True)) if {GLAND, ZONES} & state.edited.keys() else result


def _history(old: dict[str, Any], scan: Scan, likelihood: sitk.Image | None) -> History | None:
    """The Slicer module's. Another editor may have kept anything in its place."""
    with suppress(KeyError, TypeError, IndexError):
        return history_from_json(old["history"]["steps"]["history"], scan, likelihood)
    return None


def _voxels(text: str, scan: Scan) -> Array:
    return np.frombuffer(zlib.decompress(b64decode(text)), np.uint8).reshape(scan.image.GetSize()[::-1])


def _region(described: dict[str, Any], mask: sitk.Image) -> Region:
    fields = described["structure"]
    structure = Structure(**fields)._replace(rgb=tuple(fields["rgb"]), kind=Concept(*fields["kind"]))
    return Region(structure, mask, described["category"])
