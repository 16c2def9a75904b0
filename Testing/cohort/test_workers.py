import os
import sys
import tempfile

import pytest

from ProstateSegmentationLib.cohort.workers import Failure, run_locally
from Testing.cohort.stand_ins import is_gone, obey, wait_for


def test_a_refusal_an_error_and_a_crash_each_cost_one_call():
    orders = ["first", "refuse", "raise", "print", "crash", "last"]
    first, refused, raised, printed, crashed, last = dict(sorted(run_locally(obey, orders, 1))).values()
    assert refused == Failure("This is no prostate; give another scan.", refused=True)
    assert not raised.refused and "KeyError" in raised.message
    assert not crashed.refused and "died" in crashed.message and "status 3" in crashed.message
    assert [first["order"], printed["order"], last["order"]] == ["first", "print", "last"]
    assert os.getpid() != first["pid"] == printed["pid"] != last["pid"]
    assert is_gone(last["pid"])


def test_a_worker_has_one_thread_whatever_the_caller_has(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "16")
    assert [value["threads"] for _, value in run_locally(obey, ["a"], 1)] == ["1"]


@pytest.mark.skipif(os.name == "nt", reason="the launcher is a shell script")
def test_jobs_run_side_by_side_and_closing_ends_a_busy_one_behind_a_launcher(tmp_path):
    launcher, busy = tmp_path / "launcher", tmp_path / "busy"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    outcomes = run_locally(obey, [f"hang {busy}", "quick"], 2, python=str(launcher))
    assert next(outcomes)[0] == 1
    wait_for(busy.exists)
    outcomes.close()
    assert is_gone(int(busy.read_text()))


def test_a_crashed_or_stopped_worker_leaves_no_temporary_file(tmp_path, monkeypatch):
    temporary, busy = tmp_path / "temporary", tmp_path / "busy"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    outcomes = run_locally(obey, ["litter crash", f"litter hang {busy}"], 1)
    assert "died" in next(outcomes)[1].message
    wait_for(busy.exists)
    assert len(list(temporary.rglob("*.nii"))) == 1
    outcomes.close()
    assert not list(temporary.iterdir())
