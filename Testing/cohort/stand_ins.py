"""Cheap work for real worker processes. A scan here is a text file that says what to do."""

import os
import tempfile
import time
import uuid
from pathlib import Path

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
    """Stands in for `segment_case`. The note differs on every call, which shows whether a case was redone."""
    order = job.case.path.read_text()
    (job.folder / "gland.nii.gz").write_text(order)
    obey(order)
    status = "doubtful" if order == "doubt" else "ok"
    return {"status": status, "volume_ml": float(len(order)), "note": uuid.uuid4().hex}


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
