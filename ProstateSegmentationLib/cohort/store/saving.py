"""Saving a reviewer's result, over nobody else's work."""

from dataclasses import dataclass, replace
from pathlib import Path

from ...result.case import Result
from ...result.editing import reconcile
from ...result.psa import check_psa
from ..inputs.case import input_digest
from .folder import Store
from .job import Job
from .loading import FoundScan, check_scan, other_scan, read_result, restoration_notes
from .psa import with_case_psa
from .records import CaseState, Draft, StaleRevisionError, revision_of
from .rows import Row
from .writing import stored_form, write_case


@dataclass(frozen=True)
class Submission:
    """The arguments of `Batch.save`.

    A loaded result's revision is the case's, a slash, and a random name for that load. A case remembers the load that
    saved it, so one editor can save again and again, while any other load is stale.
    """

    result: Result
    psa: float | str | None
    revision: str | None
    #: The `Result.revision` of the batch's last load of this case. It stands in for a result that was made anew.
    last_load: str | None

    @property
    def _load(self) -> tuple[str, str]:
        revision, _, editor = (self.result.revision or self.last_load or "").partition("/")
        return revision, editor

    @property
    def editor(self) -> str:
        return self._load[1]

    def check(self, state: CaseState) -> None:
        """Refuse to replace what the reviewer has not seen, or to put an outline on another scan."""
        check_scan(state, self.result)
        revision, editor = self._load
        if self.revision is not None:
            is_fresh = self.revision.partition("/")[0] == state.revision
        elif revision:
            is_fresh = revision == state.revision or bool(editor and editor == state.editor)
        else:
            is_fresh = not state.is_reviewed
        if not is_fresh:
            raise StaleRevisionError(state.name)

    def result_for(self, state: CaseState) -> Result:
        """The result with the PSA that the case is to have."""
        result = reconcile(self.result)
        if self.psa is not None:
            psa = None if self.psa == "" else check_psa(self.psa)
            if psa != _psa_of(result):
                return with_case_psa(result, psa, "typed", is_approved_too=state.review != "approved")
        elif result.revision is None and result.psa is None and state.psa is not None:
            return with_case_psa(result, state.psa, "typed" if state.typed_psa else "list")
        return result


def write_draft(store: Store, name: str, submission: Submission) -> str:
    """Make a result a case's draft, and return the new revision."""

    def draft_for(state: CaseState) -> Draft:
        submission.check(state)
        result = submission.result_for(state)
        stored, psa, digest = stored_form(result), _psa_of(result), result.digest
        typed_psa = state.typed_psa or psa != state.psa
        return Draft(revision_of(stored), _review_of(result), psa, typed_psa, stored, submission.editor, digest)

    return store.write_draft(name, draft_for).revision


def save_case(store: Store, state: CaseState, found: FoundScan, submission: Submission) -> Row:
    """Write a case's files from a reviewer's result, and return its row."""
    if submission.result.scan.digest != found.scan.digest:
        raise other_scan(state)
    result = replace(submission.result_for(state), scan=found.scan)
    with store.scratch() as scratch:
        job = _job(state, found, _psa_of(result), store.make_stage(scratch / "0"))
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


def _psa_of(result: Result) -> float | None:
    return result.psa.ng_per_ml if result.psa else None


def _review_of(result: Result) -> str:
    """That of a reconciled result, without another pass over its masks."""
    if result.approval:
        return "approved"
    return "corrected" if result.corrected else "automatic"
