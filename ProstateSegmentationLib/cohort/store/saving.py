"""Writing a case's files in a review."""

from dataclasses import replace
from pathlib import Path

from ..inputs.case import input_digest
from .folder import Store
from .job import Job
from .loading import FoundScan, other_scan, read_result, restoration_notes
from .records import CaseState, revision_of
from .rows import Row
from .submission import Submission, psa_of, stored_form
from .writing import write_case


def save_case(store: Store, state: CaseState, found: FoundScan, submission: Submission) -> Row:
    """Write a case's files from a reviewer's result, and return its row."""
    if submission.result.scan.digest != found.scan.digest:
        raise other_scan(state)
    result = replace(submission.result_for(state), scan=found.scan)
    with store.scratch() as scratch:
        job = _job(state, found, psa_of(result), store.make_stage(scratch / "0"))
        cells = write_case(result, job, found.frame) | {"revision": revision_of(stored_form(result))}
        is_changed = cells["digest"] != state.record.row["digest"] or len(result.history.steps) > 1
        return job.commit(store, cells, editor=submission.editor, by_person=is_changed)


def follow_case(store: Store, state: CaseState, found: FoundScan) -> Row:
    """Write a case's files from its draft or its edited masks, and return its row."""
    result = read_result(state, found.scan)
    with store.scratch() as scratch:
        job = _job(state, found, state.psa, store.make_stage(scratch / "0"))
        return job.commit(store, write_case(result, job, found.frame, restoration_notes(state)))


def _job(state: CaseState, found: FoundScan, psa: float | None, stage: Path) -> Job:
    record = state.record
    reference = Path(record.reference) if record.reference else None
    case = replace(found.case, psa=psa, reference=reference, digest=record.input_digest or input_digest(found.case))
    typed_psa = state.typed_psa or psa != state.psa
    return Job(case, found.root, state, True, None, tuple(record.exports), record.labels, True, typed_psa, folder=stage)
