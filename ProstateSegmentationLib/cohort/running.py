"""A run over some cases: what each still needs, and what becomes of each outcome."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .. import __version__
from .._shared.progress import Progress
from ..errors import InputError
from . import released
from .cases import Case
from .exports import EXPORTS, place
from .job import Job, Settings, reference_digest, row_of
from .listing import Listing, publish, read_listing, relative_path, write_listing
from .store import STATE, Saved, Store
from .summary import GLAND, TABLE, ZONES
from .table import Row
from .workers import Outcomes

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """What a run was asked for. Where it was given no PSA list or no references, the cases keep their own."""

    root: Path
    settings: Settings
    caption: str
    exports: set[str]
    labels: str | None
    has_psa_list: bool
    has_references: bool


@dataclass(frozen=True)
class _Plan:
    case: Case
    #: The case's earlier result, if that is of this scan or is a person's.
    saved: Saved | None = None
    keeps_outline: bool = False
    exports: tuple[str, ...] = ()
    labels: str | None = None
    is_done: bool = False


def some(names: list[str]) -> str:
    """A few names for a sentence."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _same_scan(saved: Saved, case: Case) -> bool:
    if not saved.record.key:
        return saved.record.scan == case.digest
    try:
        return released.matching_frames(saved.folder, saved.record, case) != []
    except InputError:
        return False


def _plan(case: Case, request: Request, store: Store) -> _Plan:
    if case.problem:
        raise InputError(case.problem)
    saved = store.saved(case.name)
    exports = tuple(sorted(request.exports | set(saved.record.exports if saved else ())))
    if saved is None:
        return _Plan(case, exports=exports, labels=request.labels)
    folder, record = saved.folder, saved.record
    same_scan, is_a_persons = _same_scan(saved, case), record.reviewed or saved.is_changed
    if not (same_scan or is_a_persons):
        return _Plan(case, exports=exports, labels=request.labels)

    labels = request.labels
    if saved.typed_psa or not request.has_psa_list:
        case = replace(case, psa=saved.psa)
    if not request.has_references:
        case, labels = replace(case, reference=Path(record.reference) if record.reference else None), record.labels
    missing = {file for file in record.files if not place(folder, file).is_file()}
    keeps_outline = is_a_persons or (record.settings == request.settings.digest and not missing & {GLAND, ZONES, STATE})
    # An export that was refused is tried again when it is asked for, unless it cannot succeed.
    possible = (EXPORTS[name] for name in request.exports if case.dicom_files or not EXPORTS[name].needs_dicom)
    unwritten = any(not place(folder, export.file).exists() for export in possible)
    wanted = (__version__, case.psa, reference_digest(case), labels, list(exports))
    is_current = wanted == (record.version, record.row["psa"], record.reference_digest, record.labels, record.exports)
    is_done = keeps_outline and same_scan and is_current and not (saved.is_changed or missing or unwritten)
    return _Plan(case, saved, keeps_outline, exports, labels, is_done)


def failure_row(case: Case, error: Exception) -> Row:
    """The row of a case that has no result to show."""
    return row_of(case, {"status": "refused" if isinstance(error, InputError) else "failed", "message": str(error)})


def _earlier_row(plan: _Plan, store: Store) -> Row | None:
    """The row of the case's files as they are, if that is still true to the scan and the masks."""
    saved = store.saved(plan.case.name)
    if saved is None or saved.is_changed or not (saved.folder / GLAND).is_file():
        return None
    is_true = _same_scan(saved, plan.case)
    return saved.record.row | {"scan": str(plan.case.path)} if is_true else None


def _after_failure(plan: _Plan, store: Store, error: Exception) -> Row:
    """No file has been touched, so an earlier result may stay in the table."""
    if row := _earlier_row(plan, store):
        message = f"This is the result of an earlier run, as this one could not replace it: {error}"
        return row | {"message": f"{row['message'] or ''} {message}".strip(), "outdated": True}
    return failure_row(plan.case, error)


def run_cases(
    cases: list[Case],
    request: Request,
    store: Store,
    run: Callable[[list[Job]], Outcomes],
    progress: Progress,
    notify: Notify,
) -> list[Row]:
    """Bring each case's files, the table and the index page up to date, and return the rows."""
    rows: dict[str, Row] = {}
    plans: list[_Plan] = []
    shown = {row["case"]: row for row in read_listing(store.output).rows}
    for position, case in enumerate(cases):
        progress("Checking for finished cases", position / len(cases))
        try:
            plan = _plan(case, request, store)
        except InputError as refusal:
            rows[case.name] = failure_row(case, refusal)
            continue
        if plan.saved and plan.is_done:
            rows[case.name] = plan.saved.record.row | {"scan": str(case.path)}
        else:
            texts = {name: shown.get(case.name, {}).get(name) for name in ("message", "note", "review")}
            rows[case.name] = row_of(plan.case, texts | {"status": "pending"})
            plans.append(plan)
        if plan.saved and plan.saved.typed_psa and case.psa not in (None, plan.case.psa):
            notify(f"{case.name} keeps the PSA that was given in its review, not the list's.")
    if done := sum(bool(row["folder"]) for row in rows.values()):
        notify(f"Resuming: {done} of {len(cases)} cases are up to date.")
    if standing := [plan.case.name for plan in plans if plan.keeps_outline]:
        notify(f"The files of {some(standing)} are written again from their masks, without segmenting.")

    def listing() -> Listing:
        return Listing(list(rows.values()), [], relative_path(request.root, store.output), request.caption)

    # A table shows no old figures beside new outlines, even after a kill.
    has_table = (store.output / TABLE).exists()
    notes = publish(store.output, listing()) if has_table and plans else []
    if not has_table:
        write_listing(store.output, listing())
    try:
        _do(plans, request, store, run, progress, rows)
    except BaseException:
        if has_table:
            # The cases that were not reached show their earlier results again.
            waiting = (plan for plan in plans if plan.saved and rows[plan.case.name]["status"] == "pending")
            rows |= {plan.case.name: row for plan in waiting if (row := _earlier_row(plan, store))}
            with suppress(InputError):
                publish(store.output, listing())
        raise
    for note in notes + publish(store.output, listing()):
        notify(note)
    return list(rows.values())


def _do(
    plans: list[_Plan],
    request: Request,
    store: Store,
    run: Callable[[list[Job]], Outcomes],
    progress: Progress,
    rows: dict[str, Row],
) -> None:
    """Each case's row goes into ``rows`` as it is finished."""
    jobs = []
    for plan in plans:
        earlier = plan.saved if plan.keeps_outline else None
        jobs.append(Job(plan.case, request.root, store.stage(), request.settings, earlier, plan.exports, plan.labels))
    if jobs:
        progress(f"Finished 0 of {len(jobs)} cases", 0.0)
    with closing(run(jobs)) as outcomes:
        for count, (index, outcome) in enumerate(outcomes, 1):
            plan, job = plans[index], jobs[index]
            if not isinstance(outcome, Exception):
                typed_psa = bool(plan.saved and plan.saved.typed_psa)
                try:
                    outcome = job.commit(store, outcome, typed_psa=typed_psa)
                except InputError as refusal:
                    outcome = refusal
            rows[job.case.name] = _after_failure(plan, store, outcome) if isinstance(outcome, Exception) else outcome
            progress(f"Finished {count} of {len(jobs)} cases", count / len(jobs))
