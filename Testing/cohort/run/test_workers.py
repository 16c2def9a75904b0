import os
import sys

import pytest

from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.cohort.run.workers import run_locally
from ProstateSegmentationLib.errors import InputError
from Testing.cohort.stand_ins import PlacedError, is_gone, obey, wait_for


def test_a_refusal_an_error_and_a_crash_each_cost_one_call():
    orders = ["first", "refuse", "raise", "print", "crash", "last"]
    first, refused, raised, printed, crashed, last = dict(sorted(run_locally(obey, orders, 1))).values()
    assert type(refused) is InputError and str(refused) == "This is no prostate; give another scan."
    assert type(raised) is WorkerError and "KeyError" in str(raised) and "stand_ins.py" in raised.details
    assert type(crashed) is WorkerError and "died" in str(crashed) and "status 3" in str(crashed)
    assert [first["order"], printed["order"], last["order"]] == ["first", "print", "last"]
    assert os.getpid() != first["pid"] == printed["pid"] != last["pid"]
    assert is_gone(last["pid"])


def test_a_worker_has_one_thread_whatever_the_caller_has(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "16")
    assert [value["threads"] for _, value in run_locally(obey, ["a"], 1)] == ["1"]


@pytest.mark.skipif(os.name == "nt", reason="the launcher is a shell script")
def test_jobs_run_side_by_side_and_closing_ends_a_busy_one_behind_a_launcher(tmp_path):
    launcher, busy = tmp_path / "launcher", tmp_path / "busy"
    launcher.write_text(f'#!/bin/sh\necho "$@" >"$0.log"; printf chatter\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    outcomes = run_locally(obey, [f"hang {busy}", "quick"], 2, python=str(launcher))
    assert next(outcomes)[0] == 1
    wait_for(busy.exists)
    outcomes.close()
    assert is_gone(int(busy.read_text()))
    assert "/" not in launcher.with_suffix(".log").read_text()


def test_an_error_arrives_with_its_own_class_and_fields():
    [(_, error)] = run_locally(obey, ["place"], 1)
    assert type(error) is PlacedError and error.line == 7 and str(error) == "Line 7 is wrong."


def test_a_hung_call_times_out_and_the_next_one_runs(tmp_path):
    hung, after = dict(run_locally(obey, [f"hang {tmp_path / 'busy'}", "quick"], 1, timeout_s=10)).values()
    assert type(hung) is WorkerError and "timed out after 10 s" in str(hung) and after["order"] == "quick"
    assert is_gone(int((tmp_path / "busy").read_text()))


def test_a_stopped_worker_cleans_up(tmp_path):
    outcomes = run_locally(obey, ["quick", f"litter {tmp_path}"], 1)
    next(outcomes)
    wait_for(lambda: list(tmp_path.iterdir()))
    outcomes.close()
    assert not list(tmp_path.iterdir())
