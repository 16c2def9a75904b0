"""Noticing what readers do to the cases, from this computer or another."""

import time
from collections import deque
from pathlib import Path

from ..cohort.intake import Intake
from ..cohort.review import open_batch
from ..cohort.run.workers import TIMEOUT_S
from ..errors import InputError
from .inbox import Inbox
from .loops import Log, Retries, described
from .results import follow_case
from .settings import Settings
from .study import Study

#: So that a step costs the same after years of studies.
_CASES_A_STEP = 500
#: Some file systems count time in steps of 2 s, within which a second change would not show.
_CLOCK_STEP_S = 2.5


class ApprovalWatcher:
    """A case is read only when its folder's time of change has moved, which every save and draft does."""

    def __init__(self, inbox: Inbox, intake: Intake, settings: Settings, log: Log) -> None:
        self._inbox, self._intake, self._settings, self._log = inbox, intake, settings, log
        self._turns: deque[Study] = deque()
        #: By name, the folder's time of change, and when to read the case once more; None if that is done.
        self._seen: dict[str, tuple[int, float | None]] = {}
        self._retries = Retries()

    def step(self) -> None:
        """Look at the next cases in turn, the newest first."""
        if not self._turns:
            self._turns.extend(self._inbox.studies())
        for _ in range(min(len(self._turns), _CASES_A_STEP)):
            study = self._turns.pop()
            if self._inbox.forget_if_deleted(study):
                self._seen.pop(study.name, None)
                continue
            try:
                if study.case_folder and self._retries.is_ready(study.name) and self._may_have_changed(study):
                    self._follow(study)
                    self._retries.forget(study.name)
            except Exception as error:
                self._seen.pop(study.name, None)
                if self._retries.failed(study.name) == 2:
                    self._log(f"{study.name}: its case cannot be read. {described(error)}")

    def _may_have_changed(self, study: Study) -> bool:
        changed_ns = (self._intake.batch.output / study.case_folder).stat().st_mtime_ns
        seen_ns, again_at = self._seen.get(study.name, (None, None))
        if changed_ns != seen_ns:
            self._seen[study.name] = changed_ns, time.monotonic() + _CLOCK_STEP_S
            return True
        if again_at is not None and time.monotonic() >= again_at:
            self._seen[study.name] = changed_ns, None
            return True
        return False

    def _follow(self, study: Study) -> None:
        batch = self._intake.batch
        row = batch.row(study.name)
        if row["edited"] and row["review"] == "approved":
            problem = self._intake.pool.call(_write_files, (batch.output, study.name), TIMEOUT_S)
            row = batch.row(study.name)
            if row["edited"] and row["review"] == "approved":
                raise InputError(f"Its approved files cannot be written. {problem}")
        with self._inbox.lock:
            # The segmenter follows a waiting study's automatic result itself, and this row may be older than its.
            if not row["touched"] and (study.is_waiting or row != batch.row(study.name)):
                return
            if follow_case(study, row, is_new=False, has_destinations=bool(self._settings.destinations)):
                self._inbox.save(study)
                if row["review"] == "approved":
                    self._log(f"{study.name}: approved.")


def _write_files(case: tuple[Path, str]) -> str:
    """Write a case's files from its reader's draft, and return what went wrong. It runs in a worker."""
    output, name = case
    batch = open_batch(output, follow_edits=False)
    rows = batch.follow_edits(only=[name])
    return " ".join([*batch.notes, *(row["message"] or "" for row in rows)])
