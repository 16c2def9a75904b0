import psutil
import pytest

from ProstateSegmentationLib.cohort.run import memory
from Testing.cohort.stand_ins import make_files


@pytest.mark.parametrize(
    ("wanted", "free_mb", "jobs"), [(None, 64_000, 8), (None, 1900, 3), (2, 1900, 2), (6, 1900, 3), (4, 100, 1)]
)
def test_the_job_count_is_cut_to_the_free_memory(monkeypatch, wanted, free_mb, jobs):
    monkeypatch.setattr(memory, "core_count", lambda: 8)
    monkeypatch.setattr(memory, "free_bytes", lambda: free_mb * 10**6)
    assert memory.job_count(wanted) == jobs


@pytest.mark.parametrize(
    ("groups", "limits", "free"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000"}, 5000),
        ("0::/", {"memory.max": "max"}, 8192),
        ("3:cpu:/x\n2:memory:/job", {"memory/job/memory.limit_in_bytes": "700"}, 700),
    ],
)
def test_a_containers_limit_counts(tmp_path, groups, limits, free):
    make_files(tmp_path, {"proc/meminfo": "MemFree: 1 kB\nMemAvailable:    8 kB\n", "proc/self/cgroup": groups})
    make_files(tmp_path / "sys/fs/cgroup", limits)
    assert memory.linux_free_bytes(tmp_path) == free


def test_this_machines_free_memory_is_plausible():
    assert 50e6 < memory.free_bytes() <= psutil.virtual_memory().total
