"""What each case of a run still needs."""

from dataclasses import dataclass, replace
from pathlib import Path

from ... import __version__
from ...errors import InputError
from ..inputs.case import Case, reference_digest
from ..inputs.digests import file_digest
from ..inputs.visits import Visit
from ..layout import GLAND, LOCATION, STORED_RESULT, ZONES
from ..store.exports import DATASET_EXPORT, is_exported, needs_dicom
from ..store.folder import Store
from ..store.job import Job, Settings
from ..store.migration.records import may_be_same_input
from ..store.records import CaseState


@dataclass(frozen=True)
class Request:
    """What a run was asked for. Where it was given no PSA list or no references, the cases keep their own."""

    root: Path
    settings: Settings
    #: A sentence on the settings, for the index page.
    caption: str
    exports: set[str]
    labels: str | None = None
    has_psa_list: bool = False
    has_references: bool = False


@dataclass(frozen=True)
class Plan:
    """A case's job, whether there is any need to do it, and what the user should know."""

    job: Job
    is_done: bool = False
    notes: tuple[str, ...] = ()


def is_same_input(state: CaseState, case: Case) -> bool:
    """Whether a case's files are those that its result was made from."""
    return state.record.input_digest == case.digest or may_be_same_input(state.folder, state.record, case)


def latest_approved(case: Case, patients: dict[str, list[Visit]], store: Store) -> CaseState | None:
    """The latest approved study of a case's patient that is older than the case. ``patients`` is from `by_patient`."""
    own = Visit.of(case)
    for visit in reversed(patients.get(own.patient, [])):
        if visit.date < own.date:
            try:
                state = store.state(visit.name)
            except InputError:
                continue
            if state and state.review == "approved":
                return state
    return None


def plan_case(case: Case, request: Request, store: Store, prior: CaseState | None) -> Plan:
    """Compare a case with what the batch folder has of it. ``prior`` is from `latest_approved`."""
    if case.problem:
        raise InputError(case.problem)
    state = store.state(case.name)
    exports = tuple(sorted(request.exports.union(state.record.exports if state else ())))
    job = Job(case, request.root, state, False, request.settings, exports, request.labels, prior=prior)
    is_same = state is not None and is_same_input(state, case)
    if state is None or not (is_same or state.is_reviewed):
        return Plan(job)

    record, notes = state.record, []
    if state.typed_psa and case.psa not in (None, state.psa):
        notes.append(f"{case.name} keeps the PSA that was given in its review, not the list's.")
    if state.typed_psa or not request.has_psa_list:
        case = replace(case, psa=state.psa)
    if not request.has_references:
        case = replace(case, reference=Path(record.reference) if record.reference else None)
        job = replace(job, labels=record.labels)
    job = replace(job, case=case, typed_psa=state.typed_psa, keeps_scores=not request.has_references)

    lost = _lost_files(state)
    has_prior = record.prior == (prior.identity if prior else "")
    is_whole = not lost & {GLAND, ZONES, STORED_RESULT, LOCATION}
    if not (state.is_reviewed or (is_whole and has_prior and record.settings == request.settings.digest)):
        if not (is_whole and job.keeps_scores and record.row["dice"] is not None and not case.reference):
            return Plan(job, notes=tuple(notes))
        notes.append(f"{case.name} keeps its outline and its scores; give its reference to segment it again.")
    is_prior_revised = bool(record.prior) and prior is not None and prior.name == record.row["prior"]
    if state.review == "approved" and record.prior and not (has_prior or is_prior_revised):
        notes.append(f"{case.name} stays compared with {record.row['prior']}, as that was when it was approved.")
    has_own_prior = not record.prior and record.row["volume_change_percent"] is not None
    keeps_prior = has_prior or has_own_prior or (state.review == "approved" and not is_prior_revised)
    job = replace(job, keeps_outline=True, prior=None if keeps_prior else prior)
    is_done = is_same and not (state.is_changed or lost or job.prior) and _has_files_for(job, request)
    return Plan(job, is_done, tuple(notes))


def _lost_files(state: CaseState) -> set[str]:
    """Those that are gone or, of those that no person edits, damaged."""
    files = state.record.files
    damaged = {
        file for file in files.keys() & {STORED_RESULT, LOCATION} if file_digest(state.folder / file) != files[file]
    }
    return damaged | {file for file in files if not (state.folder / file).is_file()}


def _has_files_for(job: Job, request: Request) -> bool:
    assert job.earlier
    case, record = job.case, job.earlier.record
    # An export that was refused is tried again when it is asked for, unless it cannot succeed.
    due = {export for export in request.exports if case.dicom_files or not needs_dicom(export)}
    due |= {DATASET_EXPORT}.intersection(job.exports)
    wanted = (__version__, case.psa, reference_digest(case), job.labels, list(job.exports), None)
    found = (record.version, record.row["psa"], record.reference_digest, record.labels, record.exports, record.original)
    return wanted == found and all(is_exported(job.earlier.folder, export) for export in due)
