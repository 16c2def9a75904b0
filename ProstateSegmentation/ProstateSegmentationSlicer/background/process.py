"""One child process, seen from Slicer."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import qt

import ProstateSegmentationLib

from .exchange import PREFIX

SCRIPT = Path(__file__).resolve().with_name("main.py")
#: How long a cancelled process may take to stop by itself.
GRACE_MS = 2000


class WorkerError(RuntimeError):
    """The child process gave no result. The text says why, in plain words."""


def python_slicer() -> str:
    """The launcher of Slicer's own Python."""
    launcher = shutil.which("PythonSlicer")
    if not launcher:
        raise WorkerError("PythonSlicer is not on the path; start Slicer through its usual launcher.")
    return launcher


class Process:
    """Calls ``heard(process, message)`` for each message, and ``ended(process, last_words)`` once."""

    def __init__(
        self, script: Path, heard: Callable[["Process", list[Any]], None], ended: Callable[["Process", str], None]
    ) -> None:
        self._heard, self._ended = heard, ended
        self._unread, self._last_words = b"", ""
        self._interpreter_id = 0
        self._deadline = qt.QTimer()
        self._deadline.connect("timeout()", self._kill)
        self._launcher = qt.QProcess()
        self._launcher.connect("readyReadStandardOutput()", self._read)
        self._launcher.connect("readyReadStandardError()", self._log)
        self._launcher.connect("finished(int,QProcess::ExitStatus)", self._finished)
        folders = [str(Path(ProstateSegmentationLib.__file__).resolve().parents[1]), str(SCRIPT.parents[2])]
        self._launcher.start(python_slicer(), [str(script), *folders])
        if not self._launcher.waitForStarted():
            raise WorkerError(f"PythonSlicer did not start ({self._launcher.errorString()}); reinstall Slicer.")

    @property
    def running(self) -> bool:
        return bool(self._launcher.state() != qt.QProcess.NotRunning)

    def send(self, folder: Path) -> None:
        self._last_words = ""
        self._launcher.write(f"{json.dumps(str(folder))}\n".encode())

    def listen(self, milliseconds: int) -> None:
        """Wait for messages without an event loop."""
        self._launcher.waitForReadyRead(milliseconds)

    def interrupt(self) -> None:
        """Ask the process to drop its job and end, and kill it if it does not. Returns at once."""
        self._launcher.closeWriteChannel()
        self._deadline.start(GRACE_MS)
        if self._interpreter_id and sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.kill(self._interpreter_id, signal.SIGTERM)

    def join(self, milliseconds: int) -> None:
        """Let the process finish its job and end, and kill it if that takes longer than given."""
        self._launcher.closeWriteChannel()
        if self.running and not self._launcher.waitForFinished(milliseconds):
            self._kill()
            self._launcher.waitForFinished(GRACE_MS)

    def _kill(self) -> None:
        """Killing the launcher would leave the interpreter running, so kill that, with any children of its own."""
        if not (self.running and self._interpreter_id):
            return
        if sys.platform == "win32":
            command = ["taskkill", "/F", "/T", "/PID", str(self._interpreter_id)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._interpreter_id, signal.SIGKILL)

    def _read(self) -> None:
        *lines, self._unread = (self._unread + self._launcher.readAllStandardOutput().data()).split(b"\n")
        for line in lines:
            if line.startswith(PREFIX.encode()):
                message = json.loads(line[len(PREFIX) :])
                if message[0] == "process":
                    self._interpreter_id = message[1]
                else:
                    self._heard(self, message)

    def _log(self) -> None:
        text = self._launcher.readAllStandardError().data().decode(errors="replace").strip()
        if text:
            logging.warning("ProstateSegmentation worker: %s", text)
            self._last_words = text.splitlines()[-1]

    def _finished(self) -> None:
        self._deadline.stop()
        self._read()
        self._log()
        self._ended(self, self._last_words)
