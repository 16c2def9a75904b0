"""Starting a task from a button, and showing its progress and its end beside that button."""

import logging
from collections.abc import Callable
from subprocess import CalledProcessError
from typing import Any

import qt

from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.errors import InputError

from .. import packages
from ..background.worker import Cancelled, MissingPackage, Task, Worker
from .widgets import button, column, label, row, say


class Activity:
    """A progress bar with Cancel while its task runs, and a message afterwards."""

    def __init__(self, worker: Worker, changed: Callable[[], None]) -> None:
        self._worker, self._changed = worker, changed
        self.bar = qt.QProgressBar()
        self.cancel = button("Cancel", "Stop now. Nothing in the scene is changed.", lambda: worker.cancel())
        self.message = label()
        self._running = row(self.bar, self.cancel, stretch=self.bar)
        self.widget = column(self._running, self.message)
        self._running.visible = False
        #: Whether the panel has yet to scroll to its message.
        self.is_unseen = False
        self.say("")

    def say(self, text: str, tint: str = "") -> None:
        self.is_unseen |= bool(text) and text != self.message.text
        say(self.message, text, tint)
        self.widget.visible = bool(text)

    def clear(self) -> None:
        """Forget the last message, unless the task is still running."""
        if self._running.isHidden():
            self.say("")

    def attempt(self, action: Callable[[], object]) -> None:
        """Do something at once, and show a refusal as a message."""
        self.clear()
        try:
            action()
        except (InputError, WorkerError) as error:
            self.say(str(error), "error")
        self._changed()

    def start(
        self,
        make_task: Callable[[], Task],
        done: Callable[[Any], str | None],
        failed: Callable[[Exception], None] = lambda _: None,
        ended: Callable[[], None] = lambda: None,
    ) -> None:
        """``done`` takes the task's value, and may return a message. ``failed`` hears why there is none.

        ``ended`` is called first when the task ends in any way, and also if it cannot start.
        """

        def finished(value: Any, error: Exception | None) -> None:
            self._running.visible = False
            ended()
            if isinstance(error, MissingPackage) and error.module in packages.OPTIONAL:
                self.attempt(lambda: self._install(error, lambda: self.start(make_task, done, failed, ended)))
            elif error:
                self._fail(error)
                failed(error)
            else:
                self.attempt(lambda: succeed(value))

        def succeed(value: Any) -> None:
            if message := done(value):
                self.say(message, "good")

        def begin() -> None:
            try:
                task = make_task()
                self._worker.start(task, finished, self._progress)
            except Exception:
                ended()
                raise
            self._running.visible, self.cancel.visible = True, task.cancellable
            self.bar.setRange(0, 0)
            self.say("Working…")

        self.attempt(begin)

    def _progress(self, stage: str, done: float) -> None:
        self.bar.setRange(0, 100)
        self.bar.value = round(100 * done)
        say(self.message, f"{stage}…")

    def _fail(self, error: Exception) -> None:
        if not isinstance(error, InputError | WorkerError):
            logging.error("ProstateSegmentation could not show a result", exc_info=error)
        self.say(str(error), "" if isinstance(error, Cancelled) else "error")

    @staticmethod
    def _install(missing: MissingPackage, retry: Callable[[], None]) -> None:
        try:
            if not packages.offer_to_install(missing.module):
                raise missing
        except CalledProcessError as error:
            raise WorkerError("The package could not be installed; check the network connection.") from error
        retry()
