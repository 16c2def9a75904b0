"""Running one task at a time in a child process, which stays alive between tasks so that Refine is quick."""

import pickle
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import slicer

from ProstateSegmentationLib._shared.progress import Progress
from ProstateSegmentationLib.errors import InputError

from .exchange import REPLY, REQUEST
from .process import GRACE_MS, SCRIPT, Process, WorkerError

_LONGEST_WRITE_MS = 30_000

#: Called once, with the task's value or with the error that ended it.
Finished = Callable[[Any, Exception | None], None]


class Cancelled(WorkerError):
    """The task was stopped before its end."""


class MissingPackage(WorkerError):
    def __init__(self, module: str) -> None:
        super().__init__(f"This needs the Python package {module}, which Slicer does not have; install it first.")
        self.module = module


@dataclass(frozen=True)
class Task:
    """A function of `child.jobs`, with its arguments."""

    job: str
    arguments: dict[str, Any]
    #: Turns the reply into the task's value, inside Slicer.
    finish: Callable[[Any], Any] = lambda reply: reply
    #: The task is cancelled if one of these nodes leaves the scene.
    needs: tuple[Any, ...] = ()
    #: A short task that writes the user's files is left to finish.
    cancellable: bool = True


@dataclass(frozen=True)
class _Run:
    task: Task
    folder: Path
    progress: Progress | None
    finished: Finished


class Worker:
    def __init__(self, script: Path = SCRIPT) -> None:
        self._script = script
        self._process: Process | None = None
        self._run: _Run | None = None
        #: Called whenever a task starts or ends, whoever asked for it.
        self.changed: Callable[[], None] = lambda: None
        #: Cancelled processes that have yet to end. Windows cannot delete a file that one of them has open.
        self._stopping: dict[Process, Path] = {}
        for event in (slicer.vtkMRMLScene.NodeRemovedEvent, slicer.vtkMRMLScene.StartCloseEvent):
            slicer.mrmlScene.AddObserver(event, self._check_nodes)
        slicer.app.connect("aboutToQuit()", self.close)

    @property
    def task(self) -> Task | None:
        """The task in progress."""
        return self._run.task if self._run else None

    def start(self, task: Task, finished: Finished, progress: Progress | None = None) -> None:
        """Returns at once; the callbacks come from Slicer's event loop."""
        if self._run:
            raise InputError("Prostate Segmentation is busy; wait for it to finish, or press Cancel.")
        if not (self._process and self._process.running):
            self._process = Process(self._script, self._heard, self._ended)
        folder = None
        try:
            folder = Path(tempfile.mkdtemp(prefix="ProstateSegmentation-", dir=slicer.app.temporaryPath))
            (folder / REQUEST).write_bytes(pickle.dumps((task.job, task.arguments)))
            self._run = _Run(task, folder, progress, finished)
        except OSError as error:
            raise InputError(
                f"Cannot write to Slicer's temporary folder ({error.strerror}); free some space."
            ) from error
        finally:
            if folder and not self._run:
                shutil.rmtree(folder, ignore_errors=True)
        self._process.send(folder)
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

    def cancel(self, reason: str = "Cancelled.") -> None:
        if self._run and self._process and self._run.task.cancellable:
            process, self._process = self._process, None
            self._stopping[process] = self._run.folder
            process.interrupt()
            self._end(None, Cancelled(reason))

    def close(self) -> None:
        """End every child process. A later task starts a new one."""
        self.cancel()
        for process in [*self._stopping, *([self._process] if self._process else [])]:
            process.join(_LONGEST_WRITE_MS if self._run else GRACE_MS)

    def _check_nodes(self, scene: Any, _event: Any) -> None:
        needs = self._run.task.needs if self._run else ()
        if needs and scene.IsClosing():
            self.cancel("Stopped, because the scene was closed.")
        elif not all(scene.IsNodePresent(node) for node in needs):
            self.cancel("Stopped, because its input was deleted.")

    def _heard(self, process: Process, message: list[Any]) -> None:
        run = self._run
        if process is not self._process or not run:
            return
        if message[0] == "progress":
            if run.progress:
                run.progress(*message[1:])
            return
        try:
            kind, reply = pickle.loads((run.folder / REPLY).read_bytes())
            if kind != "done":
                raise {"refused": InputError, "missing": MissingPackage, "failed": WorkerError}[kind](reply)
            value = run.task.finish(reply)
        except Exception as error:
            self._end(None, error)
        else:
            self._end(value, None)

    def _ended(self, process: Process, last_words: str) -> None:
        if process in self._stopping:
            shutil.rmtree(self._stopping.pop(process), ignore_errors=True)
        elif process is self._process:
            self._process = None
            cause = f" ({last_words})" if last_words else ""
            advice = "if memory was short, close other programs and try again"
            self._end(None, WorkerError(f"The background process stopped unexpectedly{cause}; {advice}."))

    def _end(self, value: Any, error: Exception | None) -> None:
        run, self._run = self._run, None
        if run:
            shutil.rmtree(run.folder, ignore_errors=True)
            self.changed()
            run.finished(value, error)


@cache
def shared_worker() -> Worker:
    """The one worker of the panel and the console, so that no child process is left behind by a discarded logic."""
    return Worker()
