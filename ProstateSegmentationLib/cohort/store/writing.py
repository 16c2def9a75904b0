"""Writing a case's files from its result."""

import json
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk

from ..._shared.files import explained
from ...errors import InputError
from ...export.findings import Findings
from ...export.formats import FORMATS
from ...export.outputs import Outputs
from ...export.overlay import thumbnail
from ...imaging.compressed import voxel_digest
from ...imaging.geometry import same_grid
from ...io.reading import read_image
from ...io.writing import write_image
from ...result.adc import with_study_adc
from ...result.case import Result
from ...result.editing import reconcile
from ..inputs.digests import file_digest
from ..layout import AUTOMATIC, GLAND, JSON_REPORT, LOCATION, REPORT, SCAN, STORED_RESULT, THUMBNAIL, ZONES
from .cells import case_cells
from .exports import DATASET_EXPORT, is_exported, needs_dicom
from .job import Job
from .loading import automatic_file
from .masks import region_files
from .radiomics import list_structures
from .records import CaseState, Location
from .rows import Row
from .submission import stored_form


def write_case(result: Result, job: Job, frame: int | None, messages: Sequence[str] = ()) -> Row:
    """Write all of a case's files in the job's folder, and return its cells of the table.

    Parameters
    ----------
    result
        With the PSA that the case is to have.
    job
        Says where the files go, and which exports.
    frame
        That of a 4D file which was read.
    messages
        Sentences for the row, beside those that the result and its exports give.
    """
    folder, result = job.folder, with_study_adc(reconcile(result))
    with explained(folder.parents[1]):
        masks = _write_masks(result, job)
        _write_stored(result, job, frame)
        findings = Outputs(reports=(folder / REPORT, folder / JSON_REPORT), case=job.case.name).write(result)
        (folder / THUMBNAIL).write_bytes(thumbnail(result))
        has_scan = DATASET_EXPORT in job.exports
        if has_scan and not (job.earlier and is_exported(job.earlier.folder, DATASET_EXPORT)):
            write_image(result.scan.image, folder / SCAN)
        structures = list_structures(result, folder if has_scan else None)
    failures = _write_exports(findings, [key for key in FORMATS if key in job.exports], folder)
    return case_cells(findings, job, [*messages, *failures]) | {
        "structures": structures,
        "has_scan": has_scan,
        "masks": masks,
    }


def _write_masks(result: Result, job: Job) -> dict[str, str]:
    """Returns the `voxel_digest` of each, by its file."""
    digests = {}
    regions = {file: region.mask != 0 for file, region in zip(region_files(result), result.regions, strict=True)}
    for file, mask in ({GLAND: result.gland, ZONES: result.zones} | regions).items():
        if mask is None:
            continue
        digests[file] = voxel_digest(mask)
        # A file that already holds the mask stays as it is, as a person may have saved it.
        if job.earlier and _holds(job.earlier, file, mask, digests[file]):
            shutil.copyfile(job.earlier.folder / file, job.folder / file)
        else:
            write_image(mask, job.folder / file)
    outline_file = job.folder / (GLAND if result.zones is None else ZONES)
    if automatic := automatic_file(job.earlier) if job.earlier else outline_file:
        shutil.copyfile(automatic, job.folder / AUTOMATIC)
    elif outline := result.history.automatic:
        write_image((outline.zones or outline.gland).image(), job.folder / AUTOMATIC)
    return digests


def _holds(state: CaseState, file: str, mask: sitk.Image, digest: str) -> bool:
    path, written = state.folder / file, state.record.row.get("masks")
    if written and file_digest(path) == state.record.files.get(file):
        return bool(written[file] == digest)
    with suppress(InputError):
        image = read_image(path)
        return same_grid(image, mask) and voxel_digest(sitk.Cast(image, mask.GetPixelID())) == digest
    return False


def _write_stored(result: Result, job: Job, frame: int | None) -> None:
    def places(paths: Iterable[Path]) -> list[str]:
        return [path.relative_to(job.root).as_posix() for path in paths]

    case, stored = job.case, stored_form(result)
    chosen = result.scan.dicom_files if case.dicom_files else ()
    files, t2_files = places(case.dicom_files), places(case.t2_files)
    location = Location(places([case.path])[0], stored["scan"], files, t2_files, places(chosen), frame)
    (job.folder / STORED_RESULT).write_text(json.dumps(stored), "utf-8")
    (job.folder / LOCATION).write_text(json.dumps(vars(location)), "utf-8")


def _write_exports(findings: Findings, keys: list[str], folder: Path) -> list[str]:
    """Write what can be written, and return a sentence on whatever cannot.

    No export carries the case's name, which is often the patient's.
    """
    result, messages = findings.result, []
    if not result.scan.dicom_files and (lacking := list(filter(needs_dicom, keys))):
        messages.append(f"Not exported as {', '.join(lacking)}: the scan is not DICOM.")
        keys = [key for key in keys if key not in lacking]

    def failure(some: list[str]) -> str:
        try:
            Outputs.in_folder(some, folder, has_zones=result.zones is not None).write(findings)
        except InputError as refusal:
            return str(refusal)
        except Exception as error:  # No export is worth the case.
            return f"{type(error).__name__}: {error}."
        return ""

    # Together if possible, as a structured report refers to the segmentation that is written with it.
    if keys and failure(keys):
        causes = {key: failure([key]) for key in keys}
        messages += [f"Not exported as {key}: {cause}" for key, cause in causes.items() if cause]
    return messages
