"""A case's files: writing them from a result, and reading the result back."""

import hashlib
import json
import shutil
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..errors import InputError
from ..export.outputs import Outputs
from ..export.overlay import thumbnail
from ..imaging.geometry import image_like
from ..io.labels import read_mask
from ..io.labels.outline import read_outline
from ..io.reading import Scan, read_image, read_scan
from ..io.writing import write_image
from ..measurement.gland import Measurements
from ..measurement.metrics import evaluate
from ..result.case import Result
from ..result.editing import reconcile, with_outline
from ..result.migration import from_record
from ..result.record import as_record
from ..result.region import Region
from ..structures import Concept, Structure
from . import released
from .cases import Case, ScanChangedError, file_digest, folder_name
from .exports import write_exports
from .job import Job
from .store import STATE, Record, Saved, read_state
from .summary import AUTOMATIC, GLAND, JSON_REPORT, REGION, REPORT, THUMBNAIL, ZONES
from .table import SCORES, Row

_GRID_TOLERANCE = 1e-3


def _fingerprint(image: sitk.Image) -> dict[str, Any]:
    voxels = hashlib.sha256(sitk.GetArrayViewFromImage(image).astype(np.float32, copy=False).data).hexdigest()
    return {"voxels": voxels, "grid": _grid(image)}


def _grid(image: sitk.Image) -> list[float]:
    return [*image.GetSize(), *image.GetOrigin(), *image.GetSpacing(), *image.GetDirection()]


def _lies_on(image: sitk.Image, grid: list[float]) -> bool:
    return len(_grid(image)) == len(grid) and bool(np.allclose(_grid(image), grid, rtol=0, atol=_GRID_TOLERANCE))


def same_image(image: sitk.Image, other: sitk.Image) -> bool:
    """Whether two images have the same values in the same places, allowing for the digits that files keep."""
    voxels, others = sitk.GetArrayViewFromImage(image), sitk.GetArrayViewFromImage(other)
    return _lies_on(image, _grid(other)) and np.array_equal(voxels, others)


def read_saved_scan(saved: Saved, case: Case, root: Path, frame: int | None = None) -> tuple[Scan, int | None]:
    """The scan that a case's masks belong to, with its frame, or else `ScanChangedError`.

    ``frame`` serves only where release 0.2.0 did not keep its own.
    """
    folder, record = saved.folder, saved.record
    if record.key:
        return _read_released_scan(folder, record, case, frame)
    state = read_state(folder)
    chosen = {root / file for file in state["chosen"]}
    scan = read_scan(case.source, frame=state["frame"])
    # A series that was added since, or a later release, may have changed the choice.
    if chosen and set(scan.dicom_files) != chosen and chosen <= set(case.dicom_files):
        scan = read_scan(sorted(chosen), frame=state["frame"])
    if _fingerprint(scan.image)["voxels"] != state["voxels"] or not _lies_on(scan.image, state["grid"]):
        raise ScanChangedError(case.path, folder)
    return scan, state["frame"]


def _read_released_scan(folder: Path, record: Record, case: Case, frame: int | None) -> tuple[Scan, int | None]:
    frames = released.matching_frames(folder, record, case)
    if frames == []:
        raise ScanChangedError(case.path, folder)
    frame = frames[0] if frames else frame
    scan = read_scan(case.source, frame=frame, series=released.series_uid(record))
    unedited = _unedited(folder, record)
    if unedited and not _lies_on(read_image(folder / unedited[0]), _grid(scan.image)):
        raise ScanChangedError(case.path, folder)
    doubt = "Of a case from release 0.2.0 only the scan's grid could be checked; see that the outline fits it."
    return scan if frames else replace(scan, notes=(*scan.notes, doubt)), frame


def _unedited(folder: Path, record: Record) -> list[str]:
    return [name for name in (ZONES, GLAND) if file_digest(folder / name) == record.files.get(name)]


def _as_text(voxels: Array) -> str:
    return b64encode(zlib.compress(np.ascontiguousarray(voxels, np.uint8).data, 1)).decode()


def _from_text(text: str, scan: Scan) -> Array:
    return np.frombuffer(zlib.decompress(b64decode(text)), np.uint8).reshape(scan.image.GetSize()[::-1])


def _earlier_state(saved: Saved | None) -> dict[str, Any]:
    return read_state(saved.folder) if saved and not saved.record.key else {}


def read_likelihood(saved: Saved, scan: Scan) -> sitk.Image | None:
    """That of the automatic outline, in steps of 1/255. It guides a reviewer's corrections."""
    text = _earlier_state(saved).get("likelihood")
    return image_like(_from_text(text, scan) / np.float32(255), scan.image) if text else None


def _likelihood_text(result: Result, job: Job) -> str | None:
    if job.earlier or result.likelihood is None:
        return _earlier_state(job.earlier).get("likelihood")
    return _as_text(255 * sitk.GetArrayViewFromImage(result.likelihood) + 0.5)


def packed(result: Result, history: Any) -> dict[str, Any]:
    """A result without its scan, and an editor's account of its steps, as the content of a draft."""

    def text(mask: sitk.Image) -> str:
        return _as_text(sitk.GetArrayViewFromImage(mask))

    result = _as_stored(result)
    return {
        "grid": _grid(result.gland),
        "result": as_record(result),
        "gland": text(result.gland),
        "zones": None if result.zones is None else text(result.zones),
        "regions": [_described(region) | {"mask": text(region.mask)} for region in result.regions],
        "history": None if history is None else {"digest": result.digest, "steps": history},
    }


def _unpacked(content: dict[str, Any], scan: Scan) -> Result:
    def mask(text: str) -> sitk.Image:
        return image_like(_from_text(text, scan), scan.image)

    zones = None if content["zones"] is None else mask(content["zones"])
    regions = [_region(fields, mask(fields["mask"])) for fields in content["regions"]]
    return from_record(content["result"], scan, mask(content["gland"]), zones, regions)


def _as_stored(result: Result) -> Result:
    """With masks of 0 and 1, as they are read back, and the same review state."""
    result = reconcile(result)
    stored = replace(result, regions=tuple(replace(region, mask=region.mask != 0) for region in result.regions))
    return replace(stored, approval=replace(result.approval, digest=stored.digest)) if result.approval else stored


def _described(region: Region) -> dict[str, Any]:
    return {"structure": region.structure._asdict(), "category": region.category}


def _region(described: dict[str, Any], mask: sitk.Image) -> Region:
    fields = described["structure"]
    structure = Structure(**fields)._replace(rgb=tuple(fields["rgb"]), kind=Concept(*fields["kind"]))
    return Region(structure, mask, described["category"])


def read_history(saved: Saved, result: Result) -> dict[str, Any] | None:
    """The ``steps`` that `packed` was last given, if they led to this result's masks."""
    content = saved.draft.content if saved.draft else _earlier_state(saved)
    history = content.get("history")
    return history if history and history["digest"] == result.digest else None


def read_result(saved: Saved, scan: Scan) -> Result:
    """A case's result: its newest draft, or else what its files hold.

    It is corrected, and not approved, if another program has changed a voxel of its masks.
    """
    folder, record, draft, edited = saved
    if draft and not _lies_on(scan.image, draft.content["grid"]):
        raise InputError(f"{folder / draft.files[-1]} holds an outline of another scan; delete it.")
    if draft:
        return _unpacked(draft.content, scan)
    state = {"result": released.read_report(folder), "regions": {}} if record.key else read_state(folder)
    if not (folder / GLAND).is_file():
        raise InputError(f"{folder / GLAND} is missing; restore it, or delete that folder to segment the scan again.")
    gland, _ = read_outline(folder / GLAND, scan)
    zones = _read_zones(folder / ZONES, scan) if ZONES in record.files and (folder / ZONES).exists() else None
    regions = [
        _region(fields, read_mask(folder / file, scan))
        for file, fields in state["regions"].items()
        if (folder / file).exists()
    ]
    if zones is not None and ZONES in edited and GLAND not in edited:
        gland = zones != 0
    if not sitk.GetArrayViewFromImage(gland).any():
        raise InputError(f"The gland in {folder} is empty; undo that edit, or delete the folder to segment it again.")
    result = from_record(state["result"], scan, gland, zones, regions)
    is_changed = bool(edited) if record.key else result.digest != state["digest"]
    return with_outline(result, gland, zones) if is_changed else result


def _read_zones(path: Path, scan: Scan) -> sitk.Image:
    """An editor may have cropped the image. A zone that a person erased is no fault."""
    zones = read_image(path)
    if zones.GetDimension() != 3:
        raise InputError(f"{path} is no longer a 3D image; undo that edit.")
    return sitk.Resample(zones, scan.image, interpolator=sitk.sitkNearestNeighbor, outputPixelType=sitk.sitkUInt8)


def write_result(result: Result, job: Job, frame: int | None) -> Row:
    """Write all of a case's files in the job's folder, and return its cells of the table."""

    def places(paths: Iterable[Path]) -> list[str]:
        return [path.relative_to(job.root).as_posix() for path in paths]

    case, folder = job.case, job.folder
    result = _as_stored(result)
    regions = {
        f"{REGION}{number}-{folder_name(region.structure.name)[:-11][-20:]}.nii.gz": region
        for number, region in enumerate(result.regions, 1)
    }
    masks = {GLAND: result.gland, ZONES: result.zones} | {file: region.mask for file, region in regions.items()}
    for file, mask in masks.items():
        if mask is not None:
            _write_mask(mask, file, job)
    _keep_automatic(job)
    state = _fingerprint(result.scan.image) | {
        "place": case.path.relative_to(job.root).as_posix(),
        "dicom_files": places(case.dicom_files),
        "t2_files": places(case.t2_files),
        "chosen": places(result.scan.dicom_files if case.dicom_files else ()),
        "frame": frame,
        "result": as_record(result),
        "digest": result.digest,
        "regions": {file: _described(region) for file, region in regions.items()},
        "likelihood": _likelihood_text(result, job),
        "history": read_history(job.earlier, result) if job.earlier else None,
    }
    (folder / STATE).write_text(json.dumps(state), "utf-8")

    common = Outputs(psa=case.psa, case=case.name)
    findings = replace(common, reports=(folder / REPORT, folder / JSON_REPORT)).write(result)
    (folder / THUMBNAIL).write_bytes(thumbnail(result))
    return _cells(result, findings.sizes, job, write_exports(result, job.exports, folder, common))


def _write_mask(mask: sitk.Image, file: str, job: Job) -> None:
    """A file that already holds the mask stays as it is, as a person may have saved it."""
    with suppress(InputError):
        if job.earlier and same_image(read_image(job.earlier.folder / file), mask):
            shutil.copyfile(job.earlier.folder / file, job.folder / file)
            return
    write_image(mask, job.folder / file)


def _keep_automatic(job: Job) -> None:
    if job.earlier is None:
        sources = [job.folder / ZONES, job.folder / GLAND]
    else:
        folder, record = job.earlier.folder, job.earlier.record
        # Release 0.2.0 kept no copy, but a mask that is still as it wrote it will do.
        sources = [folder / name for name in (AUTOMATIC, *([] if record.reviewed else _unedited(folder, record)))]
    if source := next(filter(Path.exists, sources), None):
        shutil.copyfile(source, job.folder / AUTOMATIC)


def _scores(result: Result, job: Job) -> Row:
    """A review that changes no mask keeps the scores, as the reference may be out of a reviewer's reach."""
    if job.earlier and not job.settings and job.earlier.record.row["dice"] is not None:
        record = job.earlier.record
        if all(file_digest(job.folder / name) == record.files.get(name, "") for name in (GLAND, ZONES)):
            return {column: record.row[column] for column in SCORES}
    return evaluate(result, job.case.reference, job.labels) if job.case.reference else {}


def _cells(result: Result, sizes: Measurements, job: Job, messages: list[str]) -> Row:
    try:
        scores = _scores(result, job)
    except InputError as refusal:
        scores, messages = {}, [f"Not scored: {refusal}", *messages]
    volume_low, volume_high = sizes.volume_range_ml or (None, None)
    density_low, density_high = sizes.psa_density_range or (None, None)
    return {
        **scores,
        **sizes.as_dict(),
        "status": "doubtful" if result.quality.doubtful else "ok",
        "review": result.review,
        "automatic_volume_ml": job.earlier.record.row["automatic_volume_ml"] if job.earlier else sizes.volume_ml,
        "volume_low_ml": volume_low,
        "volume_high_ml": volume_high,
        "psa_density_low": density_low,
        "psa_density_high": density_high,
        "estimated_dice": result.quality.estimated_dice,
        "flags": " ".join(flag.code for flag in result.flags),
        "message": " ".join([*(flag.message for flag in result.flags), *messages]),
        "note": " ".join(result.scan.notes),
        "study_date": result.scan.study_date or None,
    }
