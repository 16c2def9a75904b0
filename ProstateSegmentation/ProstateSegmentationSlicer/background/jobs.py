"""Each job that Slicer can ask for: a call to the library, between plain arguments and a plain reply."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.io.reading import Scan, read_scan
from ProstateSegmentationLib.results.result import Result

from .conversion import in_voxel_order_of, labels_of, masks, outcome_of, result_of
from .exchange import Array, Outcome, Source, Volume

#: What Refine reuses, by record id: the latest result, and those that Undo Refine may go back to.
_recent: deque[tuple[str, Result]] = deque(maxlen=3)


def _dicom_scan(source: Source) -> Scan:
    """The series that a volume came from, or a refusal if the two no longer lie in the same place."""
    files = source.dicom_files
    series = read_scan(files if len(files) > 1 else files[0])
    own, loaded = (Volume.of(sitk.DICOMOrient(image, "LPS")) for image in (series.image, source.volume.image()))
    if not np.allclose(own.grid, loaded.grid, rtol=0, atol=0.01):
        raise InputError("The volume was moved, cropped or resampled since it came from DICOM; load the series again.")
    return series


def _scan(source: Source) -> Scan:
    """The volume as it is in Slicer, with any doubts that its DICOM header raises."""
    scan = read_scan(source.volume.image())
    if not source.dicom_files:
        return scan
    try:
        return replace(scan, flags=tuple(dict.fromkeys(scan.flags + _dicom_scan(source).flags)))
    except InputError as doubt:
        return replace(scan, notes=(*scan.notes, f"The volume could not be matched with its DICOM files. {doubt}"))


def _same(one: sitk.Image, other: sitk.Image) -> bool:
    return bool(one.IsSameImageGeometryAs(other, 1e-3, 1e-4) and sitk.Hash(one) == sitk.Hash(other))


def _remembered(result: Result, outcome: Outcome) -> Outcome:
    _recent.append((outcome.record["id"], result))
    return outcome


def demo(progress: Progress) -> Volume:
    from ProstateSegmentationLib.data.phantom import make_phantom

    return Volume.of(make_phantom().image)


def segment(source: Source, likelihood: bool, progress: Progress, **options: Any) -> Outcome:
    result = psl.segment(_scan(source), progress=progress, **options)
    return _remembered(result, outcome_of(result, likelihood=likelihood))


def refine(source: Source, labels: Volume, record: dict[str, Any], curves: list[Array], progress: Progress) -> Outcome:
    """If this process does not hold the earlier result, as after loading a scene, it segments the scan again."""
    result, image = dict(_recent).get(record["id"]), read_scan(source.volume.image()).image
    if not (result and _same(result.scan.image, image)):
        guides = curves if record["corrected"] else None
        result = psl.segment(_scan(source), seed_curves=guides, progress=progress, **record["options"])
    gland, zones = masks(labels)
    edited = labels.digest != labels_of(result.gland, result.zones).digest
    result = psl.refine(result, curves, start=gland, progress=progress)
    # The user's zones stand; drawing the outcome fits them to the new outline.
    return _remembered(result, outcome_of(replace(result, zones=zones) if edited else result))


def export(
    source: Source, labels: Volume, record: dict[str, Any], inputs: list[str], progress: Progress, **files: Any
) -> None:
    from ProstateSegmentationLib.results.export import Outputs

    outputs = Outputs(**files)
    if source.dicom_files and (outputs.dicom_seg or outputs.rtstruct):
        scan = _dicom_scan(source)
        labels, record = in_voxel_order_of(scan.image, labels, record)
    else:
        scan = read_scan(source.volume.image())
    outputs.check(scan, [*inputs, *source.dicom_files])
    outputs.write(result_of(scan, labels, record))


def new_library(path: str, progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.new_library(path)


def add_atlas(path: str, source: Source, labels: Volume, progress: Progress) -> str:
    from ProstateSegmentationLib.learning import editing

    gland, zones = masks(labels)
    if not Path(path).exists():
        editing.new_library(path)
    label, meaning = (gland, "gland=1") if zones is None else (zones, "pz=1,tz=2")
    return editing.add_atlas(path, _scan(source), label, meaning)


def remove_atlases(path: str, ids: list[str], progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.remove_atlases(path, ids)


def export_templates(path: str, output: str, progress: Progress) -> None:
    from ProstateSegmentationLib.learning import editing

    editing.export_templates(path, output, progress=progress)


def validate_library(path: str | None, progress: Progress) -> dict[str, tuple[float, bool]]:
    from ProstateSegmentationLib.learning import validation

    return {check.id: (check.dice, check.suspect) for check in validation.validate_library(path, progress)}


def segment_folder(folder: str, output: str, progress: Progress, **options: Any) -> dict[str, Any]:
    from ProstateSegmentationLib import batch
    from ProstateSegmentationLib.cohort.summary import INDEX

    notes: list[str] = []
    rows = batch.segment_folder(folder, output, progress=progress, notify=notes.append, **options)
    return {"rows": rows, "notes": notes, "index": str(Path(output, INDEX))}
