import signal

import pytest

from ProstateSegmentationLib._shared.files import replacing
from ProstateSegmentationLib.cli.signals import termination_as_interrupt

HANG_UP = getattr(signal, "SIGHUP", None) or signal.SIGBREAK


@pytest.fixture(autouse=True)
def ordinary_hang_up():
    previous = signal.signal(HANG_UP, signal.SIG_DFL)
    yield
    signal.signal(HANG_UP, previous)


def test_a_hang_up_cleans_up_even_if_it_comes_twice(tmp_path):
    cleaned = False
    with pytest.raises(KeyboardInterrupt) as stop, termination_as_interrupt(), replacing(tmp_path / "a") as scratch:
        scratch.write_text("half")
        try:
            signal.raise_signal(HANG_UP)
        finally:
            signal.raise_signal(HANG_UP)
            cleaned = True
    assert cleaned and stop.value.args == (HANG_UP,)
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(HANG_UP) is signal.SIG_DFL


def test_under_nohup_a_hang_up_stays_ignored():
    signal.signal(HANG_UP, signal.SIG_IGN)
    with termination_as_interrupt():
        assert signal.getsignal(HANG_UP) is signal.SIG_IGN
