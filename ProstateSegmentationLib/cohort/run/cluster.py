"""Running calls on a Dask cluster.

A task hands its call to a child process, as a local run does. So a crash costs one case, not a Dask worker and
every task that it held.
"""

import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ... import __version__
from ..._shared.protocol import WorkerError
from ...errors import InputError
from .workers import TIMEOUT_S, Outcomes, Pool

_CONNECT_S = 10
_PACKAGE = __name__.partition(".")[0]

# On each Dask worker: the pool of each run.
_pools: dict[str, Pool] = {}


def _pool(run: str) -> Pool:
    return _pools.setdefault(run, Pool())


def _call(item: Any, run: str, function: Callable[[Any], Any], timeout_s: float, version: str) -> Any:
    """A worker that joined after the run began has not been checked."""
    if version != __version__:
        return InputError(_mismatch("A Dask worker", __version__, version))
    return _pool(run).call(function, item, timeout_s)


def _close(run: str) -> None:
    """The closed pool stays listed, so that a task which starts late starts no child."""
    _pool(run).close()


def connect(address: str) -> Any:
    """A client of the scheduler at an address, once that and its workers are known to have this release."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('A scheduler needs Dask; install it with `pip install "dask[distributed]"`.') from error
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}; check the address and that it is running."
        ) from error
    try:
        _check_versions(client)
    except BaseException:
        client.close()
        raise
    return client


def _check_versions(client: Any) -> None:
    # Dask sends a nested function by value, so this one runs even where the package is missing.
    def installed(package: str) -> str | None:
        import importlib

        try:
            return str(importlib.import_module(package).__version__)
        except ImportError:
            return None

    versions = {f"The Dask scheduler {client.scheduler.address}": client.run_on_scheduler(installed, _PACKAGE)}
    versions |= {f"The Dask worker {address}": found for address, found in client.run(installed, _PACKAGE).items()}
    for name, found in versions.items():
        if found != __version__:
            raise InputError(_mismatch(name, found, __version__))


def _mismatch(name: str, found: str | None, wanted: str) -> str:
    has = f"has ProstateSegmentation {found}" if found else "lacks ProstateSegmentation"
    return f"{name} {has}; install release {wanted} there, and start it again."


def run_on_cluster(
    function: Callable[[Any], Any], items: Sequence[Any], client: Any, timeout_s: float = TIMEOUT_S
) -> Outcomes:
    """Call a function on each item, one call to a thread of the cluster. Closing the generator stops the calls."""
    from distributed import as_completed

    run = uuid.uuid4().hex
    futures = {
        client.submit(_call, item, run, function, timeout_s, __version__, key=f"prostate-seg-{run}-{index}"): index
        for index, item in enumerate(items)
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            try:
                value = future.result()
            except ImportError:
                value = InputError(
                    f"A Dask worker lacks this release; install ProstateSegmentation {__version__} there."
                )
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
