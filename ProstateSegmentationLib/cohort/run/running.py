"""A run over some cases, and what becomes of each outcome."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from ..._shared.files import relative_path
from ..._shared.progress import Progress
from ...errors import InputError
from ..inputs.case import Case
from ..inputs.visits import Visit, by_patient, in_date_order
from ..layout import GLAND, TABLE
from ..overview.listing import Listing, read_listing, update_listing
from ..sentences import Notify, some
from ..store.folder import Store
from ..store.job import Job
from ..store.records import StaleRevisionError
from ..store.rows import Row, case_row, failure_row
from .plan import Plan, Request, is_same_input, latest_approved, plan_case
from .workers import Outcomes

#: How often a case is planned, if reviewers keep changing it while its job runs.
_ROUNDS = 4


class Run:
    """Brings some cases' files up to date, while reviewers may be changing them.

    Parameters
    ----------
    request, store
        What is asked for, and the batch folder.
    visits
        Those of the whole cohort, among which a case finds its prior.
    do_jobs
        Does some jobs in other processes.
    progress, notify
        As for `segment_folder`.
    """

    def __init__(
        self,
        request: Request,
        store: Store,
        visits: Iterable[Visit],
        do_jobs: Callable[[list[Job]], Outcomes],
        progress: Progress = lambda stage, done: None,
        notify: Notify = lambda sentence: None,
    ) -> None:
        self._request, self._store, self._patients = request, store, by_patient(visits)
        self._do_jobs, self._progress, self._notify = do_jobs, progress, notify
        self._rows: dict[str, Row] = {}
        #: By case, the prior that it was last planned with.
        self._priors: dict[str, str] = {}

    def all_cases(self, cases: Sequence[Case]) -> list[Row]:
        """Do a whole cohort, drop any other case from the table, and return the rows."""
        output, cases = self._store.output, in_date_order(cases, Visit.of)
        shown = {row["case"]: row for row in read_listing(output).rows}
        plans = self._plan(cases)
        for plan in plans:
            name = plan.job.case.name
            self._rows[name] |= {key: shown.get(name, {}).get(key) for key in ("message", "note", "review")}
        if done := sum(bool(row["folder"]) for row in self._rows.values()):
            self._notify(f"Resuming: {done} of {len(cases)} cases are up to date.")
        if standing := [plan.job.case.name for plan in plans if plan.job.keeps_outline]:
            self._notify(f"The files of {some(standing)} are written again from their masks, without segmenting.")

        # A table shows no old figures beside new outlines, even after a kill.
        has_table = (output / TABLE).exists()
        notes = update_listing(
            self._store, lambda listing: self._listed(replace(listing, rows=[])), publish=has_table and bool(plans)
        )
        try:
            self._finish(cases, plans)
        except BaseException:
            if has_table:
                # The cases that were not reached show their earlier results again.
                waiting = (case for case in cases if self._rows[case.name]["status"] == "pending")
                self._rows |= {case.name: row for case in waiting if (row := self._earlier_row(case))}
                with suppress(InputError):
                    update_listing(self._store, self._listed)
            raise
        for note in dict.fromkeys(notes + update_listing(self._store, self._listed)):
            self._notify(note)
        if gone := [row["case"] for row in read_listing(output).rows if row["status"] == "missing"]:
            self._notify(f"The scans of {some(gone)} are gone; to use the work on them, restore their old names.")
        if odd := [name for name, row in self._rows.items() if "reference_mismatch" in (row["warnings"] or "")]:
            self._notify(f"The references of {some(odd)} hardly overlap their outlines; check whose they are.")
        return [self._rows[case.name] for case in cases]

    def one_case(self, case: Case) -> Row:
        """Do one case, without locking or hashing any other but its prior, and return its row. It is not listed yet."""
        self._finish([case], self._plan([case]))
        return self._rows[case.name]

    def _listed(self, listing: Listing) -> Listing:
        scans = relative_path(self._request.root, self._store.output)
        return replace(listing, scans=scans, caption=self._request.caption).with_rows(self._rows.values())

    def _plan(self, cases: Sequence[Case]) -> list[Plan]:
        """Give each case its row for now, and return the plans of those that need a job."""
        plans = []
        for position, case in enumerate(cases):
            self._progress("Checking for finished cases", position / len(cases))
            prior = latest_approved(case, self._patients, self._store)
            is_first = case.name not in self._priors
            self._priors[case.name] = prior.identity if prior else ""
            try:
                plan = plan_case(case, self._request, self._store, prior)
            except InputError as refusal:
                self._rows[case.name] = self._store.in_place_of_result(failure_row(case, refusal))
                continue
            for note in plan.notes if is_first else ():
                self._notify(note)
            state = plan.job.replaced
            if state and plan.is_done:
                self._rows[case.name] = state.record.row | {"scan": str(case.path)}
            else:
                stamp = state.record.row["stamp"] if state else None
                self._rows[case.name] = case_row(plan.job.case, {"status": "pending", "stamp": stamp})
                plans.append(plan)
        return plans

    def _finish(self, cases: Sequence[Case], plans: list[Plan]) -> None:
        """A case is planned again if a reviewer overtook its job, or if its prior has changed meanwhile."""
        overtaken: set[str] = set()
        for number in range(_ROUNDS):
            if number:
                plans = self._plan([case for case in cases if case.name in overtaken or self._has_new_prior(case)])
            if not plans:
                return
            overtaken = self._do(plans, "Caught up with" if number else "Finished")
        for case in (case for case in cases if case.name in overtaken):
            busy = InputError("A reviewer kept changing this case; run again when they have left it.")
            self._rows[case.name] = self._after_failure(case, busy)

    def _has_new_prior(self, case: Case) -> bool:
        prior = latest_approved(case, self._patients, self._store)
        return self._priors[case.name] != (prior.identity if prior else "")

    def _do(self, plans: list[Plan], verb: str) -> set[str]:
        """Each case gets its row as it is finished. Returns the cases that were changed from elsewhere meanwhile."""
        overtaken = set()
        with self._store.scratch() as scratch:
            jobs = [replace(plan.job, folder=scratch / str(number)) for number, plan in enumerate(plans)]
            for job in jobs:
                self._store.make_stage(job.folder)
            self._progress(f"{verb} 0 of {len(jobs)} cases", 0.0)
            with closing(self._do_jobs(jobs)) as outcomes:
                for count, (index, outcome) in enumerate(outcomes, 1):
                    job = jobs[index]
                    try:
                        self._rows[job.case.name] = self._outcome_row(job, outcome)
                    except StaleRevisionError:
                        overtaken.add(job.case.name)
                    shutil.rmtree(job.folder, ignore_errors=True)
                    self._progress(f"{verb} {count} of {len(jobs)} cases", count / len(jobs))
        return overtaken

    def _outcome_row(self, job: Job, outcome: Any) -> Row:
        try:
            if not isinstance(outcome, Exception):
                return job.commit(self._store, outcome)
            # It may have failed on files that a reviewer was replacing.
            self._store.check_unchanged(job.case.name, job.replaced)
        except StaleRevisionError:
            raise
        except InputError as refusal:
            outcome = refusal
        return self._after_failure(job.case, outcome)

    def _after_failure(self, case: Case, error: Exception) -> Row:
        """No file has been touched, so an earlier result may stay in the table."""
        if row := self._earlier_row(case):
            message = f"This is the result of an earlier run, as this one could not replace it: {error}"
            return row | {"message": f"{row['message'] or ''} {message}".strip(), "outdated": True}
        return self._store.in_place_of_result(failure_row(case, error))

    def _earlier_row(self, case: Case) -> Row | None:
        """The row of the case's files as they are, if that is still true to the scan and the masks."""
        with suppress(InputError):
            state = self._store.state(case.name)
            if state and not state.is_changed and (state.folder / GLAND).is_file() and is_same_input(state, case):
                return state.record.row | {"scan": str(case.path)}
        return None
