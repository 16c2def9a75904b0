"""Running calls in child processes, so that a crash or a hang costs one case and nothing else."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

from ..._shared import protocol
from ..._shared.protocol import WorkerError
from ..._shared.startup import defer_unused_numpy_modules
from ..._shared.threads import limit_threads

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)

#: How long a call may take.
TIMEOUT_S = 600.0

#: Each item's position in the input, with the function's value or its error, in order of completion.
Outcomes = Generator[tuple[int, Any], None, None]


def _on_one_thread(function: Callable[[Any], Any], item: Any) -> Any:
    limit_threads(1)
    defer_unused_numpy_modules()
    return function(item)


class _Child:
    def __init__(self, python: str) -> None:
        self._launcher = subprocess.Popen(
            [python, *protocol.ARGUMENTS], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | _ONE_THREAD
        )
        assert self._launcher.stdin and self._launcher.stdout
        self._requests, self._replies = self._launcher.stdin, self._launcher.stdout
        self._interpreter_id = self._launcher.pid
        self._requests.write(protocol.greeting(filter(None, sys.path)))

    def call(self, function: Callable[[Any], Any], item: Any) -> Any:
        """The function's value or error. Raises `EOFError` if the child ends first."""
        with suppress(OSError, ValueError):
            self._requests.write(protocol.request(_on_one_thread, function, item))
            self._requests.flush()
            for kind, content in map(protocol.read, self._replies):
                if kind == "started":
                    self._interpreter_id = content
                elif kind in ("value", "error"):
                    return content
        raise EOFError

    def kill(self) -> None:
        protocol.kill(self._interpreter_id)
        self._launcher.kill()

    def hang_up(self) -> None:
        with suppress(OSError):
            self._requests.close()

    def stop(self) -> int:
        """End the child, and return its exit status."""
        self.hang_up()
        try:
            self._launcher.wait(2 * protocol.GRACE_S)
        except subprocess.TimeoutExpired:
            self.kill()
        self._replies.close()
        return self._launcher.wait()


class Pool:
    """As many children as there are threads calling at once. A child is kept for the next call."""

    def __init__(self, python: str | None = None) -> None:
        self._python = python or sys.executable
        self._lock = threading.Lock()
        self._closed = False
        self._idle: list[_Child] = []
        self._all: set[_Child] = set()

    def call(self, function: Callable[[Any], Any], item: Any, timeout_s: float) -> Any:
        """``function(item)`` from a child, which must be able to import the function. An error is returned too."""
        with self._lock:
            if self._closed:
                return WorkerError("The run was stopped.")
            child = self._idle.pop() if self._idle else _Child(self._python)
            self._all.add(child)
        started = time.monotonic()
        deadline = threading.Timer(timeout_s, child.kill)
        deadline.start()
        try:
            outcome = child.call(function, item)
        except EOFError:
            deadline.cancel()
            late, status = time.monotonic() - started >= timeout_s, child.stop()
            if late:
                return WorkerError(f"This case timed out after {timeout_s:g} s; check its files, or allow more time.")
            return WorkerError(
                f"The worker process died on this case (status {status}); if memory ran out, run again with fewer jobs."
            )
        finally:
            deadline.cancel()
        # A child that answered at the last moment may have been killed all the same.
        if time.monotonic() - started < timeout_s:
            with self._lock:
                self._idle.append(child)
        return outcome

    def run(
        self, function: Callable[[Any], Any], items: Sequence[Any], jobs: int, timeout_s: float = TIMEOUT_S
    ) -> Outcomes:
        """Call a function on each item, ``jobs`` at a time. Closing the generator early closes the pool."""
        finished: SimpleQueue[Future[Any]] = SimpleQueue()
        with ThreadPoolExecutor(jobs) as threads, ExitStack() as stopping:
            stopping.callback(self.close)
            futures = {threads.submit(self.call, function, item, timeout_s): index for index, item in enumerate(items)}
            for future in list(futures):
                future.add_done_callback(finished.put)
            while futures:
                # A wait without a limit would not notice Ctrl-C on Windows, or Cancel in Slicer.
                with suppress(Empty):
                    future = finished.get(timeout=0.2)
                    yield futures.pop(future), future.result()
            stopping.pop_all()

    def close(self) -> None:
        """Stop every child, even in the middle of a call."""
        with self._lock:
            self._closed = True
            children = list(self._all)
        for child in children:
            child.hang_up()
        for child in children:
            child.stop()


def run_locally(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    jobs: int,
    python: str | None = None,
    timeout_s: float = TIMEOUT_S,
) -> Outcomes:
    """`Pool.run` in children that end with the generator."""
    with closing(Pool(python)) as pool:
        yield from pool.run(function, items, jobs, timeout_s)
