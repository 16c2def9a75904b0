"""Reviewing a batch folder in the scene, one case at a time.

Each change is at once put on disk as a draft. The worker's second process then writes the case's masks, reports and
exports from it, and reads the next case ahead, so that the user waits for neither.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import InputError
from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib.cohort.review import Row, open_batch

from .background.review import ReadCase, read_case
from .background.worker import Finished, Task, Worker
from .scene import attributes, typed_psa
from .scene.case import add_case, remove_case
from .scene.nodes import Node
from .scene.outline import Outline

#: A case's files are written when it is left, or once it has not changed for this long.
_REST_MS = 3000
#: How often the folder is looked at for cases that a run or the DICOM receiver has added.
_WATCH_MS = 2000


class NotSavedError(InputError):
    """The case in the scene has changes that could not be put on disk. `Review.discard` gives them up."""


@dataclass
class _Shown:
    """The case in the scene."""

    #: As it was loaded, and as it is to be saved. They differ once the scan has been segmented again.
    first: Outline
    outline: Outline
    volume: Node
    loaded: psl.Result
    #: The `Outline.revision` that is on disk.
    saved_revision: str


class Review:
    """The cases of a batch folder, of which one is in the scene. It ends with the scene, or with `close`.

    Parameters
    ----------
    worker
        Reads and writes cases in the background.
    output
        The folder of a batch run's results.
    scans
        The cohort's folder, if it is neither where it was nor has been moved along with the results.

    Attributes
    ----------
    rows : dict
        By name, the table's row for each case that has a result: doubtful ones first, and approved ones last. Cases
        that arrive during the review are added at the end.
    without_result : list of str
        The names of the other cases.
    name : str
        The case last shown, or "".
    notes : list of str
        Why a file or the table is behind, if one is.
    changed : callable
        Called when a case's files have been written, when cases have arrived, and at the end.
    """

    def __init__(self, worker: Worker, output: PathLike, scans: PathLike | None = None) -> None:
        self._worker, self._batch = worker, open_batch(output, scans, follow_edits=False)
        self._scans = Path(scans).resolve() if scans else None
        self.rows: dict[str, Row] = {}
        self.without_result: list[str] = []
        self.name, self.is_open = "", True
        self.changed: Callable[[], None] = lambda: None
        self._shown: _Shown | None = None
        self._ahead: ReadCase | None = None
        self._listing_stamp: object = None
        #: The cases whose files are behind, and those that are being written.
        self._unwritten: list[str] = []
        self._writing: list[str] | None = None
        self._list_cases()
        if not self.rows:
            raise InputError(f"No case in {output} has a result to review; see its index page for the reasons.")
        self._unwritten = [name for name, row in self.rows.items() if row["edited"]]
        self._is_table_behind = True
        self._failures: dict[str, str] = {}
        self._table_notes: list[str] = []
        self._rest, self._watch = qt.QTimer(), qt.QTimer()
        self._rest.setSingleShot(True)
        self._rest.connect("timeout()", self._write_next)
        self._watch.connect("timeout()", self.refresh)
        self._watch.start(_WATCH_MS)
        self._observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self.end())
        slicer.app.connect("aboutToQuit()", self.end)

    @property
    def output(self) -> Path:
        return self._batch.output

    @property
    def notes(self) -> list[str]:
        return [*self._failures.values(), *self._table_notes]

    @property
    def is_written(self) -> bool:
        """Whether the child process has nothing left to write."""
        return not self._unwritten and self._writing is None

    @property
    def outline(self) -> Outline | None:
        """The result of the case in the scene, unless it or its scan has been deleted."""
        shown = self._shown
        return shown.outline if shown and shown.outline in Outline.all() and shown.outline.volume else None

    def refresh(self) -> None:
        """Take in the cases that have arrived or changed, if the table has. An open review does so by itself."""
        # A folder that is being rewritten, or a share that is away, is looked at again later.
        with suppress(InputError, OSError):
            if self.is_open and self._batch.listing_stamp() != self._listing_stamp:
                self._list_cases()
                self.changed()

    def choose(self, outline: Outline) -> None:
        """Take another result of the case's scan for the case's, once a person has corrected or approved it."""
        shown = self._shown
        if shown and outline.volume is shown.volume and (outline == shown.first or outline.review != "automatic"):
            shown.outline = outline

    def next_to_approve(self) -> str | None:
        """The first other case that is not approved, going on from this one and round to the start."""
        names = list(self.rows)
        after = names.index(self.name) + 1 if self.name else 0
        waiting = (name for name in names[after:] + names[:after] if self.rows[name]["review"] != "approved")
        return next((name for name in waiting if name != self.name), None)

    def show(self, name: str) -> Outline:
        """Save the case in the scene, and replace it by another.

        Parameters
        ----------
        name
            A key of `rows`.

        Raises
        ------
        NotSavedError
            If the case in the scene cannot be saved. It stays there.
        InputError
            If the other cannot be read. `name` is that case's all the same, and the scene has none.
        """
        if not self.is_open or name not in self.rows:
            raise InputError(f"This review has no case {name!r}, or has been closed; open the folder again.")
        self.keep()
        self.discard()
        self.name = name
        try:
            case = self._read(name)
            result = psl.from_stored(case.stored, case.scan)
            outline = add_case(name, result, case.companions, case.study_files)
            attributes.set_value(outline.volume, "case", name)
            self._shown = _Shown(outline, outline, outline.volume, result, outline.revision)
            self.rows[name]["review"] = outline.review
        finally:
            if following := self.next_to_approve():
                self._send("read_case", self._read_ahead, name=following)
            self._write_next()
        return outline

    def keep(self, *, settle: bool = True) -> None:
        """Put the case in the scene on disk, if it has changed, or else raise `NotSavedError`.

        Parameters
        ----------
        settle
            Whether first to apply any edits that the result has yet to follow. Not while the user may be painting.
        """
        shown, outline = self._shown, self.outline
        if not (shown and outline):
            return
        try:
            result = outline.result() if settle else outline.shown_result()
            if outline.revision != shown.saved_revision:
                self._save(shown, result)
            typed_psa.ng_per_ml(outline.volume)
        except InputError as refusal:
            raise NotSavedError(f"The last change to {self.name} is not saved. {refusal}") from refusal

    def discard(self) -> None:
        """Take the case out of the scene, and leave it on disk as it was last saved."""
        shown, self._shown = self._shown, None
        if shown:
            remove_case(shown.volume, (shown.first,))

    def close(self) -> None:
        """Save the case, take it out of the scene, and return once every file and the table are up to date."""
        self.keep()
        self.discard()
        self.end()

    def end(self) -> None:
        """As `close`, but for a scene that is about to go: it raises nothing, and removes no node."""
        if not self.is_open:
            return
        try:
            self.keep()
        except NotSavedError as refusal:
            logging.warning("ProstateSegmentation: %s", refusal)
        self._shown, self._ahead, self.is_open = None, None, False
        slicer.mrmlScene.RemoveObserver(self._observer)
        self._rest.stop()
        self._watch.stop()
        for name in filter(self._batch.is_changed, self.rows):
            if name not in (self._writing or ()):
                self._queue(name)
        self._is_table_behind |= bool(self._table_notes)
        self._write_next()
        # Whatever is not written in time waits on disk for the next review or run.
        self._worker.end_helper()
        self._unwritten.clear()
        self.changed()

    def _list_cases(self) -> None:
        """A case that is being reviewed or written keeps its row, which is newer than the table's."""
        stamp, every = self._batch.listing_stamp(), self._batch.cases()
        own = (self.name, *self._unwritten, *(self._writing or ()))
        self.rows |= {row["case"]: row for row in every if (row["folder"] or row["edited"]) and row["case"] not in own}
        self.without_result = [row["case"] for row in every if row["case"] not in self.rows]
        self._listing_stamp = stamp

    def _save(self, shown: _Shown, result: psl.Result) -> None:
        if result.scan is not shown.loaded.scan:
            raise InputError("Its volume was moved, cropped or resampled; choose the case again to go on without that.")
        self._batch.keep(self.name, replace(result, revision=shown.loaded.revision))
        shown.saved_revision, self.rows[self.name]["review"] = shown.outline.revision, shown.outline.review
        self._queue(self.name)
        self._rest.start(_REST_MS)

    def _read(self, name: str) -> ReadCase:
        self._worker.wait_until(lambda: name not in (self._writing or ()))
        ahead, self._ahead = self._ahead, None
        if self._batch.is_changed(name):
            self._queue(name)
        if ahead and (ahead.name, ahead.revision) == (name, self._batch.revision(name)):
            return ahead
        return read_case(self.output, self._scans, name)

    def _read_ahead(self, case: ReadCase | None, _error: Exception | None) -> None:
        """An error is met again, and shown, when the case is asked for."""
        self._ahead = case

    def _queue(self, name: str) -> None:
        if name not in self._unwritten:
            self._unwritten.insert(0, name)

    def _write_next(self) -> None:
        """One case at a time, so that reading ahead never waits for long."""
        if self._writing is None and (self._unwritten or self._is_table_behind):
            self._writing, self._unwritten = self._unwritten[:1], self._unwritten[1:]
            self._is_table_behind = False
            self._send("write_files", partial(self._written, self._writing), names=self._writing)

    def _written(self, names: list[str], reply: Any, error: Exception | None) -> None:
        rows, self._table_notes = ([], [str(error)]) if error else reply
        for name in names:
            self._failures.pop(name, None)
            # A case that was changed again meanwhile is in the queue already.
            if not rows and name not in self._unwritten and self._batch.is_changed(name):
                self._failures[name] = f"The files of {name} do not show its last change yet."
        for row in rows:
            if row["folder"]:
                self.rows[row["case"]] |= row | {"review": self.rows[row["case"]]["review"]}
            else:
                self._failures[row["case"]] = f"The files of {row['case']} are out of date. {row['message']}"
        self._writing = None
        if not self._rest.active or self._unwritten != [self.name]:
            self._write_next()
        self.changed()

    def _send(self, job: str, finished: Finished, **arguments: Any) -> None:
        self._worker.send(Task(f"review:{job}", {"output": self.output, "scans": self._scans} | arguments), finished)
