"""Using the machine's cores. NumPy, SciPy and SimpleITK release the interpreter lock, so threads suffice.

No two threads may use one SimpleITK image. While a filter reads it, taking its array view replaces its memory.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")

# Each thread holds one atlas's cost volume, so the cap also bounds memory.
_limit = 5


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def limit_threads(count: int) -> None:
    """Cap the threads of `map_threads` in this process."""
    global _limit
    _limit = count


def map_threads(function: Callable[[A], B], items: Iterable[A]) -> list[B]:
    """``function`` of each item, in order."""
    count = min(core_count(), _limit)
    if count == 1:
        # Another thread would only keep a second heap.
        return list(map(function, items))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))


def side_by_side(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """The results of two independent calls, on two cores if there are two."""
    calls: list[Callable[[], Any]] = [first, second]
    one, other = map_threads(lambda call: call(), calls)
    return one, other
