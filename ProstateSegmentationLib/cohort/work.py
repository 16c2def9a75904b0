"""What a worker process does. The process that asks for it need import nothing heavy."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .cases import Case
from .job import Cohort, Inputs, Job
from .store import digest_of
from .table import Row

if TYPE_CHECKING:
    from ..atlas.library import Library


@lru_cache(maxsize=1)
def _library(path: Path | None, fingerprint: str) -> "Library":
    from ..atlas.library import load_library

    library = load_library(path)
    if library.fingerprint != fingerprint:
        raise InputError("The library is not the one that this run began with; run the batch again.")
    return library


def read_inputs(inputs: Inputs) -> Cohort:
    """Find the cases, and check all that they will be segmented with."""
    from .reading import read_cohort

    return read_cohort(inputs)


def scan_digest(case: Case) -> str:
    """One hash of all of a case's files."""
    return digest_of(case.content_digests())


def do_job(job: Job) -> Row:
    """Segment a case, unless its outline stands, and write its files. Returns its cells of the table."""
    from ..io.reading import read_scan
    from .saved import read_result, read_saved_scan, write_result

    settings = job.settings
    if job.earlier:
        scan, frame = read_saved_scan(job.earlier, job.case, job.root, settings.frame if settings else None)
        return write_result(read_result(job.earlier, scan), job, frame)
    from ..pipeline.automatic import segment

    assert settings
    scan = read_scan(job.case.t2_source, frame=settings.frame)
    library = _library(settings.library, settings.library_fingerprint)
    result = segment(scan, library=library, parameters=settings.parameters, atlases=settings.atlases)
    return write_result(result, job, settings.frame)
