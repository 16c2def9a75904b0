import threading
from types import SimpleNamespace

from ProstateSegmentationLib.node import loops


def test_the_pause_between_attempts_doubles_and_stays_within_half_a_minute(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(loops, "time", SimpleNamespace(monotonic=lambda: clock.now))
    retries, pauses = loops.Retries(), []
    for _ in range(2000):
        retries.failed("PACS")
        began = clock.now
        while not retries.is_ready("PACS"):
            clock.now += 1
        pauses.append(clock.now - began)
    assert (pauses[:7], max(pauses)) == ([1, 2, 4, 8, 16, 30, 30], 30)


def test_a_step_that_fails_is_logged_once_and_called_again(monkeypatch):
    def step():
        calls.append(1)
        if len(calls) < 4:
            raise OSError("the share is gone")
        stopping.set()

    calls, log, stopping = [], [], threading.Event()
    monkeypatch.setattr(loops, "FIRST_PAUSE_S", 0)
    loops.repeat(step, 0, stopping, log.append).join()
    assert (len(calls), log) == (4, ["OSError: the share is gone"])
