"""Doing a step over and over in a thread, and trying again what has failed."""

import threading
import time
from collections.abc import Callable

from ..errors import InputError

Log = Callable[[str], None]

FIRST_PAUSE_S, LONGEST_PAUSE_S = 1.0, 30.0


class Retries:
    """When each thing that failed may be tried again. The pause doubles with each failure, up to half a minute."""

    def __init__(self) -> None:
        self._failures: dict[str, tuple[int, float]] = {}

    def is_ready(self, key: str) -> bool:
        return time.monotonic() >= self._failures.get(key, (0, 0.0))[1]

    def failed(self, key: str, pause_s: float | None = None) -> int:
        """Note a failure, and return how many there have been in a row."""
        count = self._failures.get(key, (0, 0.0))[0] + 1
        doubled_s = min(FIRST_PAUSE_S * 2 ** min(count - 1, 10), LONGEST_PAUSE_S)
        self._failures[key] = count, time.monotonic() + (pause_s or doubled_s)
        return count

    def forget(self, key: str) -> None:
        self._failures.pop(key, None)


def described(error: Exception) -> str:
    """An error as a sentence for the log."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def repeat(step: Callable[[], None], interval_s: float, stopping: threading.Event, log: Log) -> threading.Thread:
    """Call ``step`` in a new thread until ``stopping`` is set. An error ends nothing, and is logged once."""

    def loop() -> None:
        last_error = ""
        while not stopping.is_set():
            try:
                step()
                last_error = ""
            except Exception as error:
                if described(error) != last_error and not stopping.is_set():
                    log(described(error))
                last_error = described(error)
                stopping.wait(FIRST_PAUSE_S)
            stopping.wait(interval_s)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread
