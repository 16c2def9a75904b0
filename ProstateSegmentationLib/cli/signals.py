"""Ending a command cleanly when the system asks it to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

#: A request to end, a closed terminal, and Ctrl-Break on Windows.
_STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """Let a termination or a hang-up unwind the stack as Ctrl-C does, so that scratch files and workers are cleaned up.

    The KeyboardInterrupt holds the signal's number. A signal that is ignored, as under ``nohup``, stays ignored.
    """

    def interrupt(number: int, _frame: object) -> NoReturn:
        # A closing terminal hangs up twice, and the second time must not stop the clean-up.
        if number != signal.SIGTERM:
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt(number)

    with ExitStack() as restore:
        for number in _STOPS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:
                previous = signal.signal(number, interrupt)
                restore.callback(signal.signal, number, signal.SIG_DFL if previous is None else previous)
        yield
