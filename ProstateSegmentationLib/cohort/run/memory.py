"""How many scans this machine can work on at once."""

import ctypes
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from ..._shared.threads import core_count

JOB_BYTES = 600 * 10**6


def linux_free_bytes(root: Path = Path("/")) -> int:
    """The available memory, or less under the limit of a container or a cluster's job."""
    free = [1024 * int(re.findall(r"MemAvailable:\s*(\d+)", (root / "proc/meminfo").read_text())[0])]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            group = Path(path.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (group, *group.parents):
                # A level with no limit has no such file, or the word "max" in it.
                with suppress(OSError, ValueError):
                    free.append(int((root / "sys/fs/cgroup" / controllers / level / name).read_text()))
    return min(free)


def free_bytes() -> int:
    """The memory that new processes can take without swapping."""
    if sys.platform == "linux":
        return linux_free_bytes()
    if sys.platform == "win32":
        # MEMORYSTATUSEX: its own length in the first word, and the available physical memory in the third.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[2])
    # macOS keeps nearly all memory in use as a cache, so count on half of it.
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def job_count(wanted: int | None = None) -> int:
    """The jobs wanted (by default one a core), cut to what fits in memory, and at least one."""
    return max(1, min(wanted or core_count(), free_bytes() // JOB_BYTES))
