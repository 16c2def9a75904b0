"""Time and peak memory beside another checkout, taking turns on each scan. Run it on an idle machine."""

import argparse
import json
import os
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ProstateSegmentationLib.imaging.geometry import volume_ml
from Testing.benchmarks.collection import cases, resampled
from Testing.benchmarks.process import COMMAND, installed, measured
from Testing.benchmarks.table import print_header, print_row
from Testing.real_scans import DATA

HERE = Path(__file__).resolve().parents[2]
RUNS = 3
#: For each row of usual scans. They differ by little more than the machine's noise.
COMMANDS = 30
LARGE = (1024, 1024, 40)
# It segments a scan, clicks 4 mm beside the gland's widest point, writes the file exports, and prints the seconds.
WHOLE_JOB = """
import json, sys, time
import numpy as np, SimpleITK as sitk
import ProstateSegmentationLib as psl
scan, folder = sys.argv[1:]
outputs = psl.Outputs(
    gland=f"{folder}/gland.nii.gz", zones=f"{folder}/zones.seg.nrrd", surface=f"{folder}/gland.stl",
    reports=[f"{folder}/report.html", f"{folder}/report.json"],
)
psl.segment, psl.refine
def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start
result, segment_s = timed(psl.segment, scan)
index = np.argwhere(sitk.GetArrayViewFromImage(result.gland))
point = np.add(result.gland.TransformIndexToPhysicalPoint(index[index[:, 2].argmax()][::-1].tolist()), (4, 0, 0))
del index
result, click_s = timed(psl.refine, result, edge_points=point)
_, export_s = timed(outputs.write, result)
with open(f"{folder}/seconds.json", "w") as file:
    json.dump([segment_s, click_s, export_s], file)
"""


def large_scans(folder):
    """Real scans on the matrix of a newer scanner."""
    radboud = {case.name: case for case in cases("radboud")}
    scans = {}
    for name in ("radboud14", "radboud37", "radboud16"):
        title = f"A gland of {volume_ml(sitk.ReadImage(radboud[name].label)):.0f} mL"
        image, scans[title] = sitk.ReadImage(radboud[name].image), folder / f"{name}.nii.gz"
        spacing_mm = np.multiply(image.GetSpacing(), image.GetSize()) / LARGE
        sitk.WriteImage(resampled(image, spacing_mm.tolist()), scans[title])
    return scans


def whole_job(checkout, scan, folder):
    with chdir(checkout):
        peak_mb = measured([sys.executable, "-c", WHOLE_JOB, scan, folder])[1]
    seconds = json.loads((folder / "seconds.json").read_text())
    return *seconds, sum(seconds), peak_mb


def command(checkout, scan, folder):
    with chdir(checkout):
        return measured([*COMMAND, "segment", scan, "-o", folder / "gland.nii.gz"])


def in_turns(run, checkouts, scan, folder, runs=RUNS):
    """(checkout, figure): the median of the runs."""
    return np.median([[run(checkout, scan, folder) for checkout in checkouts] for _ in range(runs)], axis=0)


def print_comparison(title, figures):
    """The last two figures are the total seconds and the peak memory."""
    seconds = ["{:.2f} → {:.2f}".format(*pair) for pair in figures.T[:-1]]
    print_row(title, *seconds, f"{figures[0, -2] / figures[1, -2]:.2f}", "{:.0f} → {:.0f}".format(*figures[:, -1]))


def compare(checkouts, folder):
    print_header("1024 × 1024 × 40 voxels", "Segment, s", "A click", "Exports", "Together", "Times as fast", "Peak MB")
    for title, scan in large_scans(folder).items():
        print_comparison(title, in_turns(whole_job, checkouts, scan, folder))
    usual = {
        "Every fifth Radboud scan": [case.image for case in cases("radboud")[::5]],
        "Every third outside scan": [case.image for case in cases("other-sites")[::3]],
        "A DICOM study": [DATA / "dicom" / "study"],
    }
    print_header("Usual scans", "Whole command, s", "Times as fast", "Peak MB")
    for title, scans in usual.items():
        runs = COMMANDS // len(scans)
        figures = [in_turns(command, checkouts, scan, folder, runs) for scan in scans]
        print_comparison(title, np.mean(figures, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the other checkout of the project")
    other = parser.parse_args().checkout
    # Each copy is imported from the current folder.
    os.environ.pop("PYTHONPATH", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare((installed(other, folder / "theirs"), installed(HERE, folder / "ours")), folder)


if __name__ == "__main__":
    main()
