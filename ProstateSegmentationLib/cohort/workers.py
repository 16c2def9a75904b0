"""Running calls in child processes, so that a crash costs one case and nothing else.

The children are plain interpreters that exchange pickles with their parent over their own pipes. Unlike those of
`multiprocessing`, they start through Slicer's launcher, never run the caller's script again, and die with their parent.
"""

import os
import pickle
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._shared.threads import limit_threads
from ..errors import InputError

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)
_START = f"import sys; sys.path[:0] = sys.argv[2:]; from {__name__} import serve; serve(sys.argv[1])"

#: Each item's position in the input, with the function's value or a `Failure`, in order of completion.
Outcomes = Generator[tuple[int, Any], None, None]


@dataclass(frozen=True)
class Failure:
    """Why a call has no value. It is ``refused`` if the input was at fault, not the program."""

    message: str
    refused: bool = False


def _attempt(request: bytes) -> Any:
    try:
        function, item = pickle.loads(request)
        return function(item)
    except InputError as refusal:
        return Failure(str(refusal), refused=True)
    except Exception as error:
        return Failure(f"An unexpected {type(error).__name__} stopped this case: {' '.join(str(error).split())}")


def serve(scratch: str) -> None:
    """A child's life: answer requests until the parent closes the pipe or dies.

    Temporary files hold patients' scans, so they all go in ``scratch``, which either side deletes at the end.
    """
    tempfile.tempdir = scratch
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    limit_threads(1)
    # The pipes move off the standard streams, where any library might print or read.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(requests))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        pickle.dump(_attempt(waiting.get()), replies)
        replies.flush()


class _Child:
    def __init__(self, python: str) -> None:
        folders = [*filter(None, sys.path), str(Path(__file__).resolve().parents[2])]
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # -P keeps the current folder, which may be the one of scans, off the import path.
        command = [python, "-P", "-c", _START, self._scratch.name, *folders]
        self.process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | _ONE_THREAD
        )

    def call(self, function: Callable[[Any], Any], item: Any) -> Any:
        pickle.dump(pickle.dumps((function, item)), self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def stop(self) -> int:
        """Closing the pipe reaches an interpreter behind a launcher, which a signal would not."""
        with suppress(OSError):
            self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
        self.process.stdout.close()
        status = int(self.process.wait())
        self._scratch.cleanup()
        return status


class Pool:
    """As many children as there are threads calling at once. A child is kept for the next call."""

    def __init__(self, python: str | None = None) -> None:
        self._python = python or sys.executable
        self._lock = threading.Lock()
        self._closed = False
        self._idle: list[_Child] = []
        self._all: set[_Child] = set()

    def call(self, function: Callable[[Any], Any], item: Any) -> Any:
        """``function(item)`` from a child, or a `Failure`. The child must be able to import the function."""
        with self._lock:
            if self._closed:
                return Failure("The run was stopped.")
            child = self._idle.pop() if self._idle else _Child(self._python)
            self._all.add(child)
        try:
            value = child.call(function, item)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = child.stop()
            with self._lock:
                self._all.discard(child)
            return Failure(
                f"The worker process died on this case (status {status}); if memory ran out, run again with fewer jobs."
            )
        with self._lock:
            self._idle.append(child)
        return value

    def close(self) -> None:
        """Stop every child, even in the middle of a call."""
        with self._lock:
            self._closed = True
            children = list(self._all)
        for child in children:
            child.stop()


def run_locally(function: Callable[[Any], Any], items: Sequence[Any], jobs: int, python: str | None = None) -> Outcomes:
    """Call a function on each item in ``jobs`` children. Closing the generator stops them."""
    with ThreadPoolExecutor(jobs) as threads, closing(Pool(python)) as pool:
        futures = {threads.submit(pool.call, function, item): index for index, item in enumerate(items)}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
