"""Reviewing a batch folder in the scene, one case at a time.

Each change is at once put on disk as a draft. A child process of the review's own then writes the case's masks,
reports and exports from it, and reads the next case ahead, so that the user waits for neither.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer

from ProstateSegmentationLib._shared.files import PathLike
from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.cohort.table import Row
from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.result.psa import check_psa

from .background.process import SCRIPT, Listener, Process
from .background.review import PlainCase, load_case
from .scene import nodes
from .scene.case import add_case, history_of, remove_case
from .scene.nodes import Node
from .scene.outline import Outline

#: A case's files are written when it is left, or once it has not changed for this long.
_REST_MS = 3000
#: Whatever is not written by then waits on disk for the next review or run.
_LONGEST_WAIT_S = 30


class NotKeptError(InputError):
    """The case in the scene has changes that could not be put on disk. `Review.discard` gives them up."""


@dataclass
class _Shown:
    """The case in the scene."""

    #: As it was loaded, and as it is to be saved. They differ once the scan has been segmented again.
    first: Outline
    outline: Outline
    #: The T2, and then its other planes.
    volumes: list[Node]
    grid: list[float]
    #: As on disk.
    psa: float | None
    revision: str
    #: The `_state` that is on disk.
    kept: object = None


class Review:
    """The cases of a batch folder, of which one is in the scene. It ends with the scene, or with `close`.

    Parameters
    ----------
    output
        The folder of a batch run's results.
    scans
        The cohort's folder, if it is neither where it was nor has been moved along with the results.

    Attributes
    ----------
    rows : dict
        By name, the table's row for each case that has a result: doubtful ones first, and approved ones last.
    without_result : list of str
        The names of the other cases.
    name : str
        The case last shown, or "".
    notes : list of str
        Why a file or the table is behind, if one is.
    changed : callable
        Called when a case's files have been written, and at the end.
    """

    def __init__(self, output: PathLike, scans: PathLike | None = None) -> None:
        self._batch = open_batch(output, scans, follow_edits=False)
        self._scans = Path(scans).resolve() if scans else None
        every = self._batch.cases()
        self.rows: dict[str, Row] = {row["case"]: row for row in every if row["folder"] or row["edited"]}
        if not self.rows:
            raise InputError(f"No case in {output} has a result to review; see its index page for the reasons.")
        self.without_result = [row["case"] for row in every if row["case"] not in self.rows]
        self.name, self.is_open = "", True
        self.changed: Callable[[], None] = lambda: None
        self._shown: _Shown | None = None
        self._ahead: PlainCase | None = None
        self._process: Process | None = None
        #: The cases whose files are behind, and those that are being written.
        self._unwritten = [name for name, row in self.rows.items() if row["edited"]]
        self._writing: list[str] | None = None
        self._is_table_behind = True
        self._failures: dict[str, str] = {}
        self._table_notes: list[str] = []
        self._rest = qt.QTimer()
        self._rest.setSingleShot(True)
        self._rest.connect("timeout()", self._write_next)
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

    def choose(self, outline: Outline) -> None:
        """Take another result of the case's scan for the case's, once a person has corrected or approved it."""
        shown = self._shown
        if shown and outline.volume is shown.volumes[0] and (outline == shown.first or outline.review != "automatic"):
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
        NotKeptError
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
            case = self._load(name)
            # Which series was read, and how, is in the table. Here it would make every DICOM case look doubtful.
            notes = tuple(note for note in case.kept.notes if note not in (self.rows[name]["note"] or ""))
            outline, volumes = add_case(replace(case, kept=replace(case.kept, notes=notes)))
            self._shown = _Shown(outline, outline, volumes, case.scan.grid, case.psa, case.revision)
            self._shown.kept = _state(outline)
            self.rows[name]["review"] = outline.review
        finally:
            if following := self.next_to_approve():
                self._send("load_case", self._loaded, name=following)
            self._write_next()
        return outline

    def keep(self, *, settle: bool = True) -> None:
        """Put the case in the scene on disk, if it has changed, or else raise `NotKeptError`.

        Parameters
        ----------
        settle
            Whether first to apply any edits that the result has yet to follow. Not while the user may be painting.
        """
        shown, outline = self._shown, self.outline
        if not (shown and outline):
            return
        try:
            if settle:
                outline.plain()
            if _state(outline) != shown.kept:
                self._keep(shown, outline)
        except InputError as refusal:
            raise NotKeptError(f"The last change to {self.name} is not saved. {refusal}") from refusal

    def discard(self) -> None:
        """Take the case out of the scene, and leave it on disk as it was last kept."""
        shown, self._shown = self._shown, None
        if shown:
            remove_case(shown.first, shown.volumes)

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
        except NotKeptError as refusal:
            logging.warning("ProstateSegmentation: %s", refusal)
        self._shown, self._ahead, self.is_open = None, None, False
        slicer.mrmlScene.RemoveObserver(self._observer)
        self._rest.stop()
        for name in filter(self._batch.is_changed, self.rows):
            if name not in (self._writing or ()):
                self._queue(name)
        self._is_table_behind |= bool(self._table_notes)
        self._write_next()
        self._wait(lambda: self.is_written)
        self._unwritten.clear()
        if self._process:
            self._process.interrupt()
            self._process.join()
        self.changed()

    def _keep(self, shown: _Shown, outline: Outline) -> None:
        volume = outline.volume
        if not nodes.read_volume(volume).lies_on(shown.grid):
            raise InputError("Its volume was moved, cropped or resampled; choose the case again to go on without that.")
        # Unlike `Outline.result`, this changes no segment.
        result = outline.shown_result(with_added=True)
        try:
            psa, mistyped = check_psa(nodes.kept_text(volume, "psa") or None), None
        except InputError as refusal:
            psa, mistyped = shown.psa, refusal
        shown.revision = self._batch.keep(
            self.name, result, psa=psa, revision=shown.revision, history=history_of(outline)
        )
        shown.psa, self.rows[self.name]["review"] = psa, outline.review
        self._queue(self.name)
        self._rest.start(_REST_MS)
        if mistyped:
            raise mistyped
        shown.kept = _state(outline)

    def _load(self, name: str) -> PlainCase:
        self._wait(lambda: name not in (self._writing or ()))
        ahead, self._ahead = self._ahead, None
        if self._batch.is_changed(name):
            self._queue(name)
        if ahead and (ahead.name, ahead.revision) == (name, self._batch.revision(name)):
            return ahead
        return load_case(self.output, self._scans, name)

    def _loaded(self, kind: str, case: Any) -> None:
        """An error is met again, and shown, when the case is asked for."""
        if kind == "value":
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

    def _written(self, names: list[str], kind: str, reply: Any) -> None:
        if kind == "progress":
            return
        rows, self._table_notes = reply if kind == "value" else ([], [str(reply)])
        for name in names:
            self._failures.pop(name, None)
            if not rows and self._batch.is_changed(name):
                self._failures[name] = f"The files of {name} do not show its last change yet."
        for row in rows:
            if row["folder"]:
                # The case may have been changed again meanwhile.
                self.rows[row["case"]] |= row | {"review": self.rows[row["case"]]["review"]}
            else:
                self._failures[row["case"]] = f"The files of {row['case']} are out of date. {row['message']}"
        self._writing = None
        if not self._rest.active or self._unwritten != [self.name]:
            self._write_next()
        self.changed()

    def _send(self, job: str, listener: Listener, **arguments: Any) -> None:
        try:
            if not (self._process and self._process.running):
                self._process = Process(SCRIPT)
            self._process.send(f"review:{job}", {"output": self.output, "scans": self._scans} | arguments, listener)
        except WorkerError as error:
            listener("error", error)

    def _wait(self, done: Callable[[], bool]) -> None:
        """Without the event loop, so that no key press comes in between."""
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while self._process and not done() and time.monotonic() < deadline:
            self._process.listen(50)


def _state(outline: Outline) -> object:
    """Changes with anything of a case that is saved."""
    history, psa = nodes.kept_text(outline.segmentation, "history"), nodes.kept_text(outline.volume, "psa")
    return outline.segmentation, outline.revision, history, psa
