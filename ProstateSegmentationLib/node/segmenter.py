"""Making a case of each study that has been quiet."""

import threading
import time
from pathlib import Path

from ..cohort.intake import Intake
from ..cohort.run.workers import TIMEOUT_S
from ..cohort.store.rows import Row
from .inbox import Inbox
from .loops import Log, Retries, described
from .results import follow_case, hold_reason
from .settings import Settings
from .study import Study

#: How often a study may crash its worker or time out, before it waits for more images or a restart.
ATTEMPTS = 3
_INCOMPLETE = "Some images of the axial T2 were refused, as damaged or for lack of room; send them again."


class Segmenter:
    """Several threads may call `step`, and each then works on a study of its own."""

    def __init__(self, inbox: Inbox, intake: Intake, settings: Settings, stopping: threading.Event, log: Log) -> None:
        self._inbox, self._intake, self._settings, self._stopping, self._log = inbox, intake, settings, stopping, log
        self._busy: set[str] = set()
        self._listed: set[str] = set()
        #: Keeps a study from being listed as waiting after its outcome.
        self._listing = threading.Lock()
        self._retries = Retries()

    def list_arrivals(self) -> None:
        """Give each waiting study that has no result a row in the table, and so a card on the index page."""
        for study in self._inbox.studies():
            with self._listing:
                if study.is_waiting and not study.case_folder and study.name not in self._listed | self._busy:
                    self._intake.set_status(study.name, "pending", "")
                    self._listed.add(study.name)

    def step(self) -> None:
        """Work through the quiet studies, in the order of their arrival."""
        while not self._stopping.is_set() and (study := self._claim()):
            try:
                self._segment(study)
            except Exception as error:
                if self._retries.failed(study.name) == 1 and not self._stopping.is_set():
                    self._log(f"{study.name}: will be tried again. {described(error)}")
            finally:
                self._busy.discard(study.name)

    def _claim(self) -> Study | None:
        with self._listing, self._inbox.lock:
            for study in self._inbox.studies():
                if study.is_waiting and self._is_ready(study) and not self._inbox.forget_if_deleted(study):
                    self._busy.add(study.name)
                    return study
        return None

    def _is_ready(self, study: Study) -> bool:
        is_quiet = time.monotonic() - self._inbox.last_image_at(study) >= self._settings.quiet_s
        return is_quiet and study.name not in self._busy and self._retries.is_ready(study.name)

    def _segment(self, study: Study) -> None:
        with self._inbox.lock:
            arrived, began = study.images, self._inbox.last_image_at(study)
        row = self._intake.take(study.name)
        # A stop kills the worker, which is no fault of the study's.
        if self._stopping.is_set():
            return
        has_failed = row["status"] == "failed" or bool(row.get("outdated"))
        if has_failed and self._retries.failed(study.name) < ATTEMPTS:
            self._log(f"{study.name}: will be tried again. {row['message']}")
            return
        held = hold_reason(row) or self._incompleteness(study)
        with self._inbox.changing(study):
            study.is_waiting = self._inbox.last_image_at(study) != began
            study.has_failed, study.held = has_failed, held
            study.case_folder = row["folder"] or study.case_folder
            if not row.get("touched"):
                study.images_used = arrived
            follow_case(study, row, is_new=True, has_destinations=bool(self._settings.destinations))
        self._retries.forget(study.name)
        self._listed.discard(study.name)
        self._log(f"{study.name}: {_outcome(study, row)}")

    def _incompleteness(self, study: Study) -> str:
        """A series without its last slices can pass for a whole one."""
        with self._inbox.lock:
            lacking = set(study.refused.values())
        if not lacking:
            return ""
        chosen = self._intake.pool.call(_segmented_series, self._inbox.folder / study.name, TIMEOUT_S)
        return _INCOMPLETE if isinstance(chosen, Exception) or chosen in lacking else ""


def _segmented_series(folder: Path) -> str:
    """The UID of a study's axial T2. It runs in a worker."""
    from ..io.dicom.choice import best_t2
    from ..io.dicom.series import series_in

    return best_t2(series_in(folder)).uid


def _outcome(study: Study, row: Row) -> str:
    if row.get("touched"):
        return "left as it is, since a reader has worked on it."
    if study.held:
        return f"{'failed' if study.has_failed else 'held'}. {study.held}"
    return f"segmented from {study.images_used} images{', doubtful' if row['status'] == 'doubtful' else ''}."
