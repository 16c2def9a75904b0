"""A running node: the receiver, and a thread each for segmenting, for approvals, for a destination and for the page."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from .._shared.files import PathLike
from ..cohort.intake import Intake
from ..cohort.run.workers import TIMEOUT_S
from ..cohort.store.exports import check_exports
from ..errors import InputError
from ..export.formats import DICOM_FORMATS
from ..parameters import Parameters
from .approvals import ApprovalWatcher
from .courier import Courier
from .inbox import RECEIVED, open_inbox
from .loops import Log, repeat
from .receiver import receiving
from .segmenter import Segmenter
from .settings import Settings, endpoint
from .status import StatusPage
from .study import now

#: The second keeps a study that hangs from holding up the rest. Its process starts only when the first is busy.
JOBS = 2
#: How long a thread has to finish its step. One that waits on a silent destination is left behind.
_STOP_S = 5.0


@contextmanager
def running_node(
    output: PathLike,
    settings: Settings,
    log: Log,
    *,
    export: str | Iterable[str] = DICOM_FORMATS,
    library: PathLike | None = None,
    parameters: Parameters | Mapping[str, Any] | None = None,
    atlases: Iterable[str] | None = None,
    timeout_s: float = TIMEOUT_S,
) -> Iterator[int]:
    """Receive, segment and send during the block, going on from wherever an earlier node in the folder stopped.

    Parameters
    ----------
    output
        A batch folder, which is made if need be. The studies are stored in its ``received``.
    settings
        The addresses, the quiet period and the limits.
    log
        Called from any thread with a sentence, which names no patient.
    export
        The keys of the formats to write for each case. The DICOM ones among them are sent.
    library, parameters, atlases, timeout_s
        As for `segment_folder`.

    Yields
    ------
    int
        The port on which it listens.
    """
    formats = check_exports(export)
    if settings.destinations and formats.isdisjoint(DICOM_FORMATS):
        raise InputError(f"There would be nothing to send; export at least one of {', '.join(DICOM_FORMATS)}.")
    output, stopping = Path(output).resolve(), threading.Event()
    threads: list[threading.Thread] = []
    with ExitStack() as stack:
        method: dict[str, Any] = {"library": library, "parameters": parameters, "atlases": atlases}
        intake = stack.enter_context(Intake(output / RECEIVED, output, export=formats, timeout_s=timeout_s, **method))
        inbox = stack.enter_context(open_inbox(output / RECEIVED, settings.min_free_gb, log))
        # In reverse: the threads are told to stop, their workers are ended, and then they are waited for.
        stack.callback(_join, threads)
        stack.callback(intake.close)
        stack.callback(stopping.set)
        intake.drop_deleted()
        port = stack.enter_context(receiving(settings, inbox, log))
        address = endpoint(settings.host, port)
        couriers = [Courier(one, inbox, intake.batch, formats, settings, log) for one in settings.destinations]
        page = StatusPage(inbox, intake, couriers, settings, address)
        segmenter = Segmenter(inbox, intake, settings, stopping, log)
        steps = [
            (segmenter.list_arrivals, 0.5),
            *[(segmenter.step, 0.1)] * JOBS,
            *((courier.step, 0.1) for courier in couriers),
            (ApprovalWatcher(inbox, intake, settings, log).step, 0.5),
        ]
        threads += [repeat(step, interval_s, stopping, log) for step, interval_s in steps]
        publisher = repeat(page.step, 1.0, stopping, log)
        log(f"Listening as {settings.ae_title} on {address}{', with TLS' if settings.tls else ''}.")
        try:
            yield port
        finally:
            stopping.set()
            publisher.join()
            page.state = f"Not listening since {now()}."
            with suppress(InputError, OSError):
                page.step()


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        thread.join(_STOP_S)
