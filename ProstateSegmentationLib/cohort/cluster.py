"""Running calls on a Dask cluster.

A task hands its call to a child process, as a local run does. So a crash costs one case, not a Dask worker and
every task that it held.
"""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .._shared.protocol import WorkerError
from ..errors import InputError
from .workers import TIMEOUT_S, Outcomes, Pool

_CONNECT_S = 10

# On each Dask worker: the pool of each run.
_pools: dict[str, Pool] = {}


def _pool(run: str) -> Pool:
    return _pools.setdefault(run, Pool())


def _call(item: Any, run: str, function: Callable[[Any], Any], timeout_s: float) -> Any:
    return _pool(run).call(function, item, timeout_s)


def _close(run: str) -> None:
    """The closed pool stays listed, so that a task which starts late starts no child."""
    _pool(run).close()


def connect(address: str) -> Any:
    """A client of the scheduler at an address."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('A scheduler needs Dask; install it with `pip install "dask[distributed]"`.') from error
    try:
        return Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}; check the address and that it is running."
        ) from error


def run_on_cluster(
    function: Callable[[Any], Any], items: Sequence[Any], client: Any, timeout_s: float = TIMEOUT_S
) -> Outcomes:
    """Call a function on each item, one call to a thread of the cluster. Closing the generator stops the calls."""
    from distributed import as_completed

    run = uuid.uuid4().hex
    futures = {
        client.submit(_call, item, run, function, timeout_s, key=f"prostate-seg-{run}-{index}"): index
        for index, item in enumerate(items)
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            try:
                value = future.result()
            except Exception as error:
                value = WorkerError(
                    f"The cluster lost this case ({type(error).__name__}); check its logs and run again."
                )
            yield futures.pop(future), value
    finally:
        if client.status == "running":
            with suppress(OSError):
                client.cancel(list(futures))
                client.run(_close, run, on_error="ignore")
