"""Time and peak memory of `segment` beside another checkout, taking turns on each scan. Run it on an idle machine."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from Testing.benchmarks.collection import cases, resampled
from Testing.benchmarks.process import COMMAND, installed, measured
from Testing.benchmarks.table import print_header, print_row
from Testing.real_scans import DATA

HERE = Path(__file__).resolve().parents[2]
RUNS = 3
# It segments each scan that it is sent, and answers with the seconds.
SERVER = """
import sys, time
import ProstateSegmentationLib as psl
for line in sys.stdin:
    start = time.perf_counter()
    psl.segment(line.strip())
    print(time.perf_counter() - start, flush=True)
"""


def groups(folder):
    radboud = {case.name: case.image for case in cases("radboud")}
    usual = sitk.ReadImage(radboud["radboud14"])
    sitk.WriteImage(resampled(usual, np.divide(usual.GetSpacing(), (2.24, 2.24, 2)).tolist()), folder / "fine.nii.gz")
    return {
        "Every fifth Radboud scan": list(radboud.values())[::5],
        "Every third outside scan": [case.image for case in cases("other-sites")[::3]],
        "A gland of 316 mL": [radboud["radboud16"]],
        "Ten times the usual voxels": [folder / "fine.nii.gz"],
        "A DICOM study": [DATA / "dicom" / "study"],
    }


def call(server, scan):
    print(scan, file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())


def command(checkout, scan, folder):
    with chdir(checkout):
        return measured([*COMMAND, "segment", scan, "-o", folder / "gland.nii.gz"])


def compare(checkouts, servers, folder):
    print_header("Scans", "Running process, s", "Times as fast", "Whole command, s", "Times as fast", "Peak MB")
    for title, scans in groups(folder).items():
        calls = [[[call(server, scan) for server in servers] for _ in range(RUNS)] for scan in scans]
        wholes = [[[command(each, scan, folder) for each in checkouts] for _ in range(RUNS)] for scan in scans]
        call_s, (whole_s, peak_mb) = np.median(calls, axis=1), np.moveaxis(np.median(wholes, axis=1), -1, 0)
        cells = []
        for before, now in (call_s.mean(axis=0), whole_s.mean(axis=0)):
            cells += [f"{before:.2f} → {now:.2f}", f"{before / now:.2f}"]
        print_row(title, *cells, "{:.0f} → {:.0f}".format(*peak_mb.max(axis=0)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the other checkout of the project")
    other = parser.parse_args().checkout
    # Each copy is imported from the current folder.
    os.environ.pop("PYTHONPATH", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkouts = installed(other, folder / "theirs"), installed(HERE, folder / "ours")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        theirs, ours = (subprocess.Popen([sys.executable, "-c", SERVER], cwd=each, **pipes) for each in checkouts)
        with theirs, ours:
            compare(checkouts, (theirs, ours), folder)


if __name__ == "__main__":
    main()
