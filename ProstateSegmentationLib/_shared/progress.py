"""Progress reports, and the time spent between them."""

import time
from collections.abc import Callable

#: Called with the stage's name and the share of the whole job that is done. It may raise to cancel.
Progress = Callable[[str, float], None]


class Stages:
    """Announces each stage and times it."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.timings_s: dict[str, float] = {}
        self._progress = progress
        self._current: tuple[str, float] | None = None
        self._done = 0.0

    def begin(self, stage: str, done: float) -> None:
        """End the current stage and start the next. The share done never falls."""
        now = time.perf_counter()
        if self._current:
            name, since = self._current
            self.timings_s[name] = self.timings_s.get(name, 0.0) + now - since
        self._current, self._done = (stage, now), max(done, self._done)
        if self._progress:
            self._progress(stage, self._done)

    def end(self) -> None:
        self.begin("Done", 1.0)
