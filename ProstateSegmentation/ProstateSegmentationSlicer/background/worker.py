"""The one owner of the module's child processes. They stay alive between tasks, so that each is quick."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import slicer

from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib._shared.protocol import MissingPackage as MissingPackage
from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.errors import InputError

from .process import SCRIPT, Process
from .sources import Volume

_LONGEST_WRITE_S = 30

#: Called once, with the task's value or with the error that ended it.
Finished = Callable[[Any, Exception | None], None]


class Cancelled(WorkerError):
    """The task was stopped before its end."""


@dataclass(frozen=True)
class Handover:
    """A volume for the child process to hold. Sending and checking a large one takes longer than most jobs."""

    volume: Volume
    #: It is not sent again while this stays the same, unless it is ``renewed``.
    revision: object
    renewed: bool = False


@dataclass(frozen=True)
class Task:
    """A function of `jobs`, with its arguments."""

    job: str
    arguments: dict[str, Any]
    #: Turns the reply into the task's value, inside Slicer.
    finish: Callable[[Any], Any] = lambda reply: reply
    #: The task is cancelled if one of these nodes leaves the scene.
    needs: tuple[Any, ...] = ()
    #: A short task that writes the user's files is left to finish.
    cancellable: bool = True
    #: Work of Slicer's own that `finish` needs. It is done at the first report of progress, beside the child's.
    meanwhile: Callable[[], object] = lambda: None
    #: The volume of the task's `Source`.
    handover: Handover | None = None


class Worker:
    """Runs the user's tasks one at a time in one child process, and a review's reading and writing in another.

    Each process runs ``script`` when it starts.
    """

    def __init__(self, script: Path = SCRIPT) -> None:
        self._script = script
        self._process: Process | None = None
        self._helper: Process | None = None
        #: How many tasks the helper has yet to answer.
        self._unanswered = 0
        self._warmed: object = None
        self._held: object = None
        self._prepared: Task | None = None
        #: The task in progress.
        self.task: Task | None = None
        self._finished: Finished = lambda value, error: None
        #: Called whenever a task starts or ends, whoever asked for it.
        self.changed: Callable[[], None] = lambda: None
        #: Earlier processes, which may have yet to end.
        self._stopping: list[Process] = []
        for event in (slicer.vtkMRMLScene.NodeRemovedEvent, slicer.vtkMRMLScene.StartCloseEvent):
            slicer.mrmlScene.AddObserver(event, self._check_nodes)
        slicer.app.connect("aboutToQuit()", self.close)

    def warm_up(self, task: Task | None = None) -> None:
        """Start the child process ahead of need. Returns at once, and leaves the worker free.

        The child also does ``task``, if given and not the same as last time, for what it keeps of it. Its reply or
        error is dropped, and a task that is started meanwhile waits its turn.
        """
        process = self._started()
        if task and self._warmed != (process, task.job, task.arguments):
            self._warmed = process, task.job, task.arguments
            process.send(task.job, task.arguments, lambda kind, content: None)

    def start(self, task: Task, finished: Finished, progress: Progress | None = None) -> None:
        """Returns at once; the callbacks come from Slicer's event loop."""
        if self.task:
            raise InputError("Prostate Segmentation is busy; wait for it to finish, or press Cancel.")
        process = self._started()
        if task.handover:
            self._hand_over(process, task.handover)
        process.send(task.job, task.arguments, partial(self._heard, task, progress))
        self.task, self._finished = task, finished
        self.changed()

    def run(self, task: Task, progress: Progress | None = None) -> Any:
        """Return the task's value, keeping Slicer responsive meanwhile. An exception in ``progress`` cancels."""
        ends: list[tuple[Any, Exception | None]] = []
        stages: list[tuple[str, float]] = []
        self.start(task, lambda value, error: ends.append((value, error)), lambda *stage: stages.append(stage))
        try:
            while not ends and self._process:
                self._process.listen(30)
                slicer.app.processEvents()
                while progress and stages:
                    progress(*stages.pop(0))
        finally:
            if not ends:
                self.cancel()
        value, error = ends[0]
        if error:
            raise error
        return value

    def send(self, task: Task, finished: Finished) -> None:
        """Have the second process do a task, after any that it was sent before. The worker stays free."""

        def heard(kind: str, content: Any) -> None:
            if kind != "progress":
                self._unanswered -= 1
                finished(content, None) if kind == "value" else finished(None, content)

        try:
            if not (self._helper and self._helper.running):
                self._helper = Process(SCRIPT)
            self._helper.send(task.job, task.arguments, heard)
            self._unanswered += 1
        except WorkerError as error:
            finished(None, error)

    def wait_until(self, is_done: Callable[[], bool]) -> None:
        """Hear the second process, for a limited time. No event loop runs, so no key press comes in between."""
        deadline = time.monotonic() + _LONGEST_WRITE_S
        while self._helper and self._unanswered and not is_done() and time.monotonic() < deadline:
            self._helper.listen(50)

    def end_helper(self) -> None:
        """End the second process, once it has done what it was sent."""
        self.wait_until(lambda: False)
        helper, self._helper, self._unanswered = self._helper, None, 0
        if helper:
            helper.interrupt()
            helper.join()

    def cancel(self, reason: str = "Cancelled.") -> None:
        """Stop the task in progress, if it may be stopped. It ends with `Cancelled`."""
        if self.task and self.task.cancellable:
            self._stop(reason)

    def close(self) -> None:
        """End every child process, after any task that cannot be cancelled. A later task starts a new one."""
        self.cancel()
        deadline = time.monotonic() + _LONGEST_WRITE_S
        while self.task and self._process and time.monotonic() < deadline:
            self._process.listen(100)
        self._stop("Cancelled.")
        self.end_helper()
        for process in self._stopping:
            process.join()

    def _started(self) -> Process:
        if not (self._process and self._process.running):
            self._retire()
            self._process = Process(self._script)
        return self._process

    def _hand_over(self, process: Process, handover: Handover) -> None:
        def heard(kind: str, content: Any) -> None:
            if kind == "error":
                self._retire()
                self._end(None, content)

        if handover.renewed or self._held != (process, handover.revision):
            process.send("hold", {"volume": handover.volume}, heard)
            self._held = process, handover.revision

    def _retire(self) -> None:
        if self._process:
            self._process.interrupt()
            self._stopping = [*(process for process in self._stopping if process.running), self._process]
            self._process = None

    def _stop(self, reason: str) -> None:
        self._retire()
        self._end(None, Cancelled(reason))

    def _check_nodes(self, scene: Any, _event: Any) -> None:
        needs = self.task.needs if self.task else ()
        if needs and scene.IsClosing():
            self.cancel("Stopped, because the scene was closed.")
        elif not all(scene.IsNodePresent(node) for node in needs):
            self.cancel("Stopped, because its input was deleted.")

    def _heard(self, task: Task, progress: Progress | None, kind: str, content: Any) -> None:
        if kind == "progress":
            if progress:
                progress(*content)
            if task is not self._prepared:
                self._prepared = task
                # The child process meets the same refusal.
                with suppress(InputError):
                    task.meanwhile()
        elif kind == "error":
            if isinstance(content, WorkerError) and content.details:
                logging.error("ProstateSegmentation worker: %s", content.details)
            self._end(None, content)
        else:
            try:
                value = task.finish(content)
            except Exception as error:
                self._end(None, error)
            else:
                self._end(value, None)

    def _end(self, value: Any, error: Exception | None) -> None:
        if self.task:
            finished, self.task, self._finished = self._finished, None, lambda value, error: None
            self._prepared = None
            self.changed()
            finished(value, error)


@cache
def shared_worker() -> Worker:
    """The one worker of the panel and the console, so that no child process is left behind by a discarded logic."""
    return Worker()
