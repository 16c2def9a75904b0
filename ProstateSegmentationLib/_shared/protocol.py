"""Calling functions in a child process: what passes through its pipes, and the child's side of it.

The parent starts an interpreter with `ARGUMENTS`, and writes a `greeting` and then any number of `request` lines. The
child answers them in order, and ends when its input is closed. Unlike the children of `multiprocessing`, it starts
through Slicer's launcher and never runs the caller's script again.

A message is a pickle in one line of base64. So it is safe from Windows's text mode, from PythonQt, which may end a
byte string at its first zero, and from whatever a launcher prints.
"""

import _thread
import os
import pickle
import pkgutil
import queue
import runpy
import signal
import sys
import threading
import time
import traceback
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from ..errors import InputError

#: No path is an argument, as the launcher of Slicer 5.10 overflows on any that is not ASCII. -P keeps the current
#: folder, which may be the one of scans, off the import path.
ARGUMENTS = ("-P", "-c", "exec(open(0,'rb',0,closefd=False).readline())")
#: How long a child has to clean up, once its input is closed.
GRACE_S = 1.5
_PREFIX = b"prostate-segmentation:"

_replies: BinaryIO
#: Set once the parent has closed the input. The exception that says so is lost if it lands in a finaliser.
_closed = threading.Event()


class WorkerError(RuntimeError):
    """A child process gave no result, through no fault of the input. The text says why, in plain words."""

    #: The child's traceback, if it has one.
    details = ""


class MissingPackage(WorkerError):
    """The work needs a package that is not installed."""

    def __init__(self, module: str) -> None:
        super().__init__(f"This needs the Python package {module}, which is not installed; install it first.")
        self.module = module


class _Abandoned(BaseException):
    """Nobody waits for the reply. Not an Exception, so that no handler mistakes it for a failure."""


def _line(*message: Any) -> bytes:
    return b"".join((b"\n", _PREFIX, b64encode(pickle.dumps(message, pickle.HIGHEST_PROTOCOL)), b"\n"))


def greeting(folders: Iterable[str | Path] = (), script: Path | None = None) -> bytes:
    """The first line for a child, which imports from ``folders`` and runs ``script`` before it takes requests."""
    paths = [*map(str, folders), str(Path(__file__).resolve().parents[2])]
    return f"import sys; sys.path[:0] = {paths!a}; import {__name__} as p; p.serve({str(script or '')!a})\n".encode()


def request(function: Callable[..., Any] | str, /, *arguments: Any, **keywords: Any) -> bytes:
    """The line that asks for a call. The function is one that the child can import, or its "module:name"."""
    return _line(function, arguments, keywords)


def read(line: bytes) -> tuple[str, Any]:
    """What a line says.

    Returns
    -------
    kind, content
        "started" and the interpreter's process id; "progress" and (stage, share done); "value" and the function's
        value; "error" and an `InputError`, with its own class and fields, or a `WorkerError`; or "other" and None.
    """
    if not (line.startswith(_PREFIX) and line.endswith(b"\n")):
        return "other", None
    kind, content = pickle.loads(b64decode(line[len(_PREFIX) :]))
    if kind == "error":
        # Pickle's own way would call __init__ with the message, which need not be its argument.
        error_class, arguments, fields = content
        content = error_class.__new__(error_class, *arguments)
        vars(content).update(fields)
    return kind, content


def kill(process_id: int) -> None:
    """End the interpreter that said "started". Killing a launcher would leave it running."""
    with suppress(OSError):
        os.kill(process_id, getattr(signal, "SIGKILL", signal.SIGTERM))


def report(stage: str, done: float) -> None:
    """Tell the parent of progress. The parent passes this function as a call's ``progress``."""
    if _closed.is_set():
        raise _Abandoned
    _send(_line("progress", (stage, float(done))))


def _send(line: bytes) -> None:
    try:
        _replies.write(line)
        _replies.flush()
    except OSError as error:
        raise _Abandoned from error


def _for_parent(error: Exception) -> Exception:
    for cause in (error, error.__cause__):
        if isinstance(cause, ModuleNotFoundError) and cause.name:
            return MissingPackage(cause.name.partition(".")[0])
    if isinstance(error, InputError):
        return error
    if isinstance(error, MemoryError):
        return WorkerError("The computer ran out of memory; close other programs and try again.")
    failure = WorkerError(f"The work failed unexpectedly ({type(error).__name__}: {' '.join(str(error).split())}).")
    failure.details = "".join(traceback.format_exception(error))
    return failure


def _answer(line: bytes) -> bytes:
    try:
        function, arguments, keywords = pickle.loads(b64decode(line[len(_PREFIX) :]))
        if isinstance(function, str):
            function = pkgutil.resolve_name(function)
        return _line("value", function(*arguments, **keywords))
    except Exception as raised:
        error = _for_parent(raised)
        return _line("error", (type(error), error.args, vars(error)))


def _abandon(*_: object) -> NoReturn:
    raise _Abandoned


def _listen(requests: BinaryIO, waiting: "queue.SimpleQueue[bytes]") -> NoReturn:
    """Pass requests on until the parent closes the pipe or dies. Then unwind the call, or else end the process."""
    with suppress(OSError):
        for line in filter(bytes.strip, requests):
            waiting.put(line)
    _closed.set()
    _thread.interrupt_main(signal.SIGTERM)
    waiting.put(b"")
    time.sleep(GRACE_S)
    os._exit(0)


def serve(script: str) -> NoReturn:
    """A child's life."""
    global _replies
    # The pipes move off the standard streams, where any library might print or read.
    requests, _replies = os.fdopen(os.dup(0), "rb", 1 << 16), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # The pipeline runs its own threads, which the linear algebra library's would only compete with.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # A terminal signals the parent too, which decides.
    for name in {"SIGINT", "SIGHUP"} & vars(signal).keys():
        signal.signal(getattr(signal, name), signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _abandon)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with suppress(_Abandoned):
        threading.Thread(target=_listen, args=(requests, waiting), daemon=True).start()
        _send(_line("started", os.getpid()))
        if script:
            runpy.run_path(script)
        while line := waiting.get():
            _send(_answer(line))
    sys.stderr.flush()
    os._exit(0)
