"""Cheap work for real worker processes. A scan here is a text file that says what to do."""

import csv
import os
import tempfile
import time
import uuid
from dataclasses import replace
from pathlib import Path

from ProstateSegmentationLib._shared.protocol import WorkerError
from ProstateSegmentationLib.cohort.overview.listing import update_listing
from ProstateSegmentationLib.cohort.store.folder import Store
from ProstateSegmentationLib.errors import InputError


class PlacedError(InputError):
    def __init__(self, line):
        super().__init__(f"Line {line} is wrong.")
        self.line = line


def obey(order):
    verb, _, argument = order.partition(" ")
    if verb == "litter":
        with tempfile.TemporaryDirectory(dir=argument):
            wait_for(lambda: False)
    if verb == "place":
        raise PlacedError(7)
    if verb == "crash":
        os._exit(3)
    if verb == "refuse":
        raise InputError("This is no prostate; give another scan.")
    if verb == "raise":
        raise KeyError("lost")
    if verb == "print":
        os.write(1, b"chatter from a library\n")
    if verb == "hang":
        scratch = Path(f"{argument}.new")
        scratch.write_text(str(os.getpid()))
        scratch.replace(argument)
        time.sleep(120)
    return {"order": order, "pid": os.getpid(), "threads": os.environ["OPENBLAS_NUM_THREADS"]}


def work(job):
    """Stands in for `do_job`. The note differs on every segmentation, which shows whether a case was redone."""
    if job.earlier:
        mask, row = (job.earlier.folder / "gland.nii.gz").read_text(), job.earlier.record.row
        cells = row | {"revision": None, "review": row["review"] if len(mask) == row["volume_ml"] else "corrected"}
    else:
        mask = "refuse" if job.settings.frame else job.case.path.read_text()
        status = "doubtful" if mask == "doubt" else "ok"
        cells = {"status": status, "review": "automatic", "note": uuid.uuid4().hex, "study_date": "2020-01-31"}
    (job.folder / "gland.nii.gz").write_text(mask)
    (job.folder / "report.html").write_text(f"{mask} {job.case.psa}")
    obey(mask)
    return cells | {"volume_ml": float(len(mask)), "width_mm": 41.2537}


def in_this_process(monkeypatch):
    """Starting workers is slow, and has tests of its own."""

    def call(pool, function, item, timeout_s):
        try:
            return function(item)
        except InputError as refusal:
            return refusal
        except KeyError:
            return WorkerError("Lost.")

    monkeypatch.setattr("ProstateSegmentationLib.cohort.run.workers.Pool.call", call)


def publish(output, rows, caption=""):
    return update_listing(Store(output), lambda listing: replace(listing, rows=rows, caption=caption))


def read_table(output):
    with (output / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return {line["case"]: line for line in csv.DictReader(file)}


def save_table(output, lines, encoding="utf-8", delimiter=","):
    with (output / "results.csv").open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list({name: 0 for line in lines for name in line}), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(lines)


def make_files(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def is_gone(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
