"""A job's result: a new segmentation, or the case's own with the run's PSA and prior."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from ...atlas.library import Library, load_library
from ...comparison.prior import figures_digest, with_prior
from ...errors import InputError
from ...io.reading import read_scan
from ...pipeline import automatic
from ...result.case import Result
from ...result.editing import with_psa
from ..store.exports import DATASET_EXPORT
from ..store.job import Job
from ..store.loading import find_scan, read_own_scan, read_result, restoration_notes
from ..store.records import revision_of
from ..store.rows import Row
from ..store.writing import write_case


@lru_cache(maxsize=1)
def cached_library(path: Path | None, fingerprint: str) -> Library:
    """The run's library, which a worker loads once."""
    library = load_library(path)
    if library.fingerprint != fingerprint:
        raise InputError("The library is not the one that this run began with; run the batch again.")
    return library


def segment_case(job: Job) -> Row:
    """Segment a case, and write its files."""
    case, settings = job.case, job.settings
    assert settings
    # Only the data set needs the ADC map of a case that has no lesion.
    scan = read_scan(case.source if DATASET_EXPORT in job.exports else case.t2_source, frame=settings.frame)
    library = cached_library(settings.library, settings.library_fingerprint)
    prior, messages = _read_prior(job)
    result = automatic.segment(
        scan, library=library, parameters=settings.parameters, atlases=settings.atlases, prior=prior
    )
    result = with_psa(result, case.psa, "typed" if job.typed_psa else "list")
    return write_case(result, job, settings.frame, messages) | {"has_read_prior": prior is not None}


def rewrite_case(job: Job) -> Row:
    """Write the files of a case whose outline stands."""
    state = job.earlier
    assert state
    found = read_own_scan(state, job.case, job.root, job.settings.frame if job.settings else None)
    result = stored = read_result(state, found.scan)
    prior, messages = _read_prior(job)
    if job.case.psa != state.psa:
        result = with_psa(result, job.case.psa, "list")
        if stored.is_approved:
            before, after = ("none" if psa is None else f"{psa:g}" for psa in (state.psa, job.case.psa))
            messages.append(f"Its approval was withdrawn, as the list changed its PSA from {before} to {after}.")
    # A prior that the reviewer chose stays.
    if result.prior and not state.record.prior:
        prior = None
    if prior is None:
        job = replace(job, prior=None)
    elif not (result.is_approved and result.prior and result.prior.figures_digest == figures_digest(prior)):
        if result.is_approved:
            messages.append("Its approval was withdrawn, as its prior was corrected since.")
        result = with_prior(result, prior)
    cells = write_case(result, job, found.frame, [*messages, *restoration_notes(state)])
    revision = None if result is stored else revision_of([state.revision, cells["digest"]])
    return cells | {"revision": revision, "has_read_prior": prior is not None}


def _read_prior(job: Job) -> tuple[Result | None, list[str]]:
    """The job's prior, or else a sentence on why it cannot be had."""
    if job.prior is None:
        return None, []
    try:
        prior = read_result(job.prior, find_scan(job.prior, [job.root], t2_only=True).scan)
    except InputError as refusal:
        return None, [f"Not compared with {job.prior.name}: {refusal}"]
    return (prior if prior.is_approved else None), []
