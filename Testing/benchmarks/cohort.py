"""Throughput of `prostate-seg batch` on one and two jobs, and its peak memory as the cohort grows.

The cohorts repeat the Radboud scans, or synthetic ones with --synthetic. Run it on an idle machine.
"""

import argparse
import csv
import shutil
import tempfile
from itertools import cycle
from pathlib import Path

from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.io.writing import write_image
from Testing.benchmarks.process import COMMAND, measured
from Testing.real_scans import DATA


def run_batch(scans, count, jobs):
    """The wall seconds and the peak MB of one whole command."""
    with tempfile.TemporaryDirectory() as scratch:
        cohort, output = Path(scratch, "scans"), Path(scratch, "results")
        cohort.mkdir()
        for index, scan in zip(range(count), cycle(scans)):
            shutil.copyfile(scan, cohort / f"{index:04}-{scan.name}")
        seconds, peak = measured([*COMMAND, "batch", cohort, "-o", output, f"--jobs={jobs}"])
        with (output / "results.csv").open(encoding="utf-8-sig") as table:
            assert sum(bool(row["volume_ml"]) for row in csv.DictReader(table)) == count
        return seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=20, help="scans in the small cohort, run on 1 and 2 jobs")
    parser.add_argument("--large", type=int, default=200, help="scans in the large cohort, run on 2 jobs; 0 skips it")
    parser.add_argument("--synthetic", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.synthetic:
            scans = [Path(scratch, f"synthetic{seed}.nii.gz") for seed in range(min(arguments.small, 10))]
            for seed, path in enumerate(scans):
                write_image(make_phantom(seed).image, path)
        else:
            # Both cohorts repeat the same scans, so that only their number differs.
            scans = sorted((DATA / "radboud" / "images").glob("*.nii.gz"))[: arguments.small]
        if not scans:
            parser.error(f"there are no scans in {DATA}; set PROSTATE_SEG_DATA or use --synthetic")
        print("| Scans | Jobs | Seconds | Scans an hour | Peak MB, all processes |\n|---|---|---|---|---|")
        runs = []
        for count, jobs in ((arguments.small, 1), (arguments.small, 2), (arguments.large, 2)):
            if count:
                seconds, peak = run_batch(scans, count, jobs)
                runs.append((seconds, peak))
                print(f"| {count} | {jobs} | {seconds:.1f} | {3600 * count / seconds:.0f} | {peak:.0f} |", flush=True)
    print(f"\nTwo jobs give {runs[0][0] / runs[1][0]:.2f} times the throughput of one.")
    if arguments.large:
        print(f"{arguments.large} scans take {runs[2][1] / runs[1][1]:.2f} times the memory of {arguments.small}.")


if __name__ == "__main__":
    main()
