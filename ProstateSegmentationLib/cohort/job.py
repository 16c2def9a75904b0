"""The work on one case, as a worker process does it."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .cases import Case
from .summary import GLAND, REPORT, THUMBNAIL, ZONES, Row

if TYPE_CHECKING:
    from ..atlas.library import Library


@dataclass(frozen=True)
class Settings:
    """What all the cases of a run share."""

    library: Path | None
    library_fingerprint: str
    parameters: dict[str, Any]
    atlases: tuple[str, ...] | None
    frame: int | None


@dataclass(frozen=True)
class Job:
    """One case, and the empty ``folder`` that its files go in."""

    case: Case
    settings: Settings
    folder: Path


@lru_cache(maxsize=1)
def _library(path: Path | None, fingerprint: str) -> "Library":
    from ..atlas.library import load_library

    library = load_library(path)
    if library.fingerprint != fingerprint:
        raise InputError("The library is not the one that this run began with; run the batch again.")
    return library


def segment_case(job: Job) -> Row:
    """Segment a case and write its files. Returns its cells of the table."""
    from ..io.reading import read_scan
    from ..pipeline import segment
    from ..results.export import Outputs
    from ..results.measurements import measure
    from ..results.metrics import evaluate
    from ..results.overlay import thumbnail

    case, settings, folder = job.case, job.settings, job.folder
    scan = read_scan(case.source, frame=settings.frame)
    library = _library(settings.library, settings.library_fingerprint)
    result = segment(scan, library=library, parameters=settings.parameters, atlases=settings.atlases)
    Outputs(
        gland=folder / GLAND,
        zones=None if result.zones is None else folder / ZONES,
        reports=(folder / REPORT, (folder / REPORT).with_suffix(".json")),
        psa=case.psa,
        case=case.name,
    ).write(result)
    (folder / THUMBNAIL).write_bytes(thumbnail(result))

    row, messages = measure(result, psa=case.psa).as_dict(), [flag.message for flag in result.flags]
    if case.reference:
        try:
            row |= evaluate(result.gland, case.reference)
        except InputError as refusal:
            messages.append(f"Not scored: {refusal}")
    return row | {
        "status": "doubtful" if result.quality.doubtful else "ok",
        "estimated_dice": result.quality.estimated_dice,
        "flags": " ".join(flag.code for flag in result.flags),
        "message": " ".join(messages),
        "note": " ".join(scan.notes),
    }
