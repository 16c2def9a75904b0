"""One child process, seen from Slicer: the library's protocol over a QProcess, as Python threads starve in Slicer."""

import logging
import shutil
from collections import deque
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import qt

from ProstateSegmentationLib._shared import protocol
from ProstateSegmentationLib._shared.protocol import WorkerError

SCRIPT = Path(__file__).resolve().with_name("main.py")
#: How long a process may take to stop by itself.
GRACE_MS = round(2000 * protocol.GRACE_S)

#: Hears "progress" any number of times and then "value" or "error", each with its content.
Listener = Callable[[str, Any], None]


def python_slicer() -> str:
    """The launcher of Slicer's own Python."""
    launcher = shutil.which("PythonSlicer")
    if not launcher:
        raise WorkerError("PythonSlicer is not on the path; start Slicer through its usual launcher.")
    return launcher


class Process:
    """Does the jobs that it is sent, in order.

    No listener runs inside one of QProcess's signals. A listener may run an event loop, as Slicer's DICOM indexer
    does, and Slicer would then freeze.
    """

    def __init__(self, script: Path) -> None:
        self._listeners: deque[Listener] = deque()
        self._messages: deque[tuple[str, Any]] = deque()
        self._unread, self._last_words = bytearray(), ""
        self._interpreter_id = 0
        self._deadline = qt.QTimer()
        self._deadline.connect("timeout()", self._kill)
        self._soon = qt.QTimer()
        self._soon.setSingleShot(True)
        self._soon.connect("timeout()", self._deliver)
        self._launcher = qt.QProcess()
        self._launcher.connect("readyReadStandardOutput()", self._read)
        self._launcher.connect("readyReadStandardError()", self._log)
        self._launcher.connect("finished(int,QProcess::ExitStatus)", self._finished)
        self._launcher.start(python_slicer(), list(protocol.ARGUMENTS))
        if not self._launcher.waitForStarted():
            raise WorkerError(f"PythonSlicer did not start ({self._launcher.errorString()}); reinstall Slicer.")
        self._launcher.write(protocol.greeting([SCRIPT.parents[2]], script))

    @property
    def running(self) -> bool:
        return bool(self._launcher.state() != qt.QProcess.NotRunning)

    def send(self, job: str, arguments: dict[str, Any], listener: Listener) -> None:
        """Ask for a function of `jobs`, or as "module:name" for one of another module beside it."""
        function = f"{__package__}.{job if ':' in job else 'jobs:' + job}"
        self._launcher.write(protocol.request(function, progress=protocol.report, **arguments))
        self._listeners.append(listener)
        self._last_words = ""

    def listen(self, milliseconds: int) -> None:
        """Wait for messages without an event loop."""
        if not self._messages:
            self._launcher.waitForReadyRead(milliseconds)
        self._deliver()

    def interrupt(self) -> None:
        """Ask the process to drop its jobs and end, and kill it if it does not. Returns at once."""
        self._listeners.clear()
        self._launcher.closeWriteChannel()
        self._deadline.start(GRACE_MS)

    def join(self) -> None:
        """Wait for an interrupted process to end."""
        if self.running and not self._launcher.waitForFinished(GRACE_MS):
            self._kill()
            self._launcher.waitForFinished(GRACE_MS)

    def _kill(self) -> None:
        if self.running and self._interpreter_id:
            protocol.kill(self._interpreter_id)

    def _read(self) -> None:
        chunk = self._launcher.readAllStandardOutput().data()
        self._unread += chunk
        if b"\n" in chunk:
            end = self._unread.rindex(b"\n") + 1
            lines, self._unread = BytesIO(self._unread[:end]), self._unread[end:]
            for kind, content in map(protocol.read, lines):
                if kind == "started":
                    self._interpreter_id = content
                elif kind != "other":
                    self._messages.append((kind, content))
            self._soon.start(0)

    def _deliver(self) -> None:
        """A listener may run the event loop, and so come back here."""
        while self._messages:
            kind, content = self._messages.popleft()
            if self._listeners:
                listener = self._listeners[0] if kind == "progress" else self._listeners.popleft()
                listener(kind, content)

    def _log(self) -> None:
        text = self._launcher.readAllStandardError().data().decode(errors="replace").strip()
        if text:
            logging.warning("ProstateSegmentation worker: %s", text)
            self._last_words = text.splitlines()[-1]

    def _finished(self) -> None:
        self._deadline.stop()
        self._read()
        self._log()
        cause = f" ({self._last_words})" if self._last_words else ""
        advice = "if memory was short, close other programs and try again"
        error = WorkerError(f"The background process stopped unexpectedly{cause}; {advice}.")
        self._messages += [("error", error)] * len(self._listeners)
        self._soon.start(0)
