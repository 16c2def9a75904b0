"""Throughput and peak memory of `prostate-seg batch`, and the time to the next case in a review.

Also a save in a folder that lists many cases, which rewrites its tables and index page.

python -m Testing.benchmarks.cohort [--beside CHECKOUT]

The cohorts repeat the Radboud scans and a DICOM study, or synthetic scans with --synthetic. Run it on an idle machine.
"""

import argparse
import csv
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from itertools import cycle, pairwise
from pathlib import Path

from ProstateSegmentationLib.cohort.layout import RECORD
from ProstateSegmentationLib.cohort.overview.listing import update_listing
from ProstateSegmentationLib.cohort.review import open_batch
from ProstateSegmentationLib.cohort.store.folder import Store
from ProstateSegmentationLib.data.phantom import make_phantom
from ProstateSegmentationLib.io.writing import write_image
from Testing.benchmarks.process import PACKAGE, installed, measured
from Testing.benchmarks.table import print_header, print_row
from Testing.real_scans import DATA


def make_cohort(folder, scans, count):
    folder.mkdir()
    for index, scan in zip(range(count), cycle(scans)):
        (shutil.copytree if scan.is_dir() else shutil.copyfile)(scan, folder / f"{index:04}-{scan.name}")
    return folder


def run_batch(package, cohort, output, jobs):
    """The wall seconds and the peak MB of one whole command."""
    os.environ["PYTHONPATH"] = str(package)
    seconds, peak = measured([sys.executable, "-P", "-m", PACKAGE, "batch", cohort, "-o", output, f"--jobs={jobs}"])
    with (output / "results.csv").open(encoding="utf-8-sig") as table:
        assert sum(bool(row["volume_ml"]) for row in csv.DictReader(table)) == len(list(cohort.iterdir()))
    return seconds, peak


def time_batches(runs, own, other):
    """Each run is a title, a cohort and its jobs. Returns this checkout's last results of each cohort."""
    compared = ["Beside: seconds", "Peak MB", "Times as fast"] if other else []
    print_header("Cohort", "Jobs", "Seconds", "Cases an hour", "Peak MB, all processes", *compared)
    results = {}
    for title, cohort, jobs, is_compared in runs:
        count = len(list(cohort.iterdir()))
        results[title] = own / f"{cohort.name}-{jobs}"
        seconds, peak = run_batch(own, cohort, results[title], jobs)
        cells = [f"{seconds:.1f}", f"{3600 * count / seconds:.0f}", f"{peak:.0f}", *[""] * len(compared)]
        if other and is_compared:
            slower, larger = run_batch(other, cohort, other / results[title].name, jobs)
            cells[3:] = f"{slower:.1f}", f"{larger:.0f}", f"{slower / seconds:.2f}"
        print_row(title, jobs, *cells)
    return results


def time_reviews(results, steps):
    """From the press of a button until the panel and the scene show the case. Drawing the views is not included."""
    from Testing.slicer_host import application
    from Testing.slicer_host.user import User

    user = User(application.start(), application.load_module())
    bar = user.panel.review

    def timed(action, *arguments):
        # A reader looks at a case for longer than it takes to save the last and to read the next.
        user.wait_until(lambda: bar.review.is_written and bar.approve.enabled)
        start = time.perf_counter()
        action(*arguments)
        user.wait()
        return time.perf_counter() - start

    print_header("Review, seconds: median (longest)", "Approve and next", "A case that was not read ahead")
    for title, output in results.items():
        bar.open(str(output))
        count = min(steps, len(bar.review.rows) - 1)
        onward = [timed(user.click, bar.approve) for _ in range(count)]
        back = [timed(user.click, bar.previous) for _ in range(count)]
        print_row(title, *(f"{statistics.median(times):.2f} ({max(times):.2f})" for times in (onward, back)))
    user.leave()


def time_saves(output, counts):
    """The folder's first case is listed again and again under other names."""
    batch, store = open_batch(output), Store(output)
    name = batch.cases()[0]["case"]
    result = batch.load(name).result
    print_header("Cases listed", "A click's draft, seconds", "A save, seconds", "Opening and listing, seconds")
    for count in counts:
        record = store.record(name)
        rows = [record.row | {"case": f"copy/{n}", "scan": f"/{n}", "folder": f"cases/{n:010}"} for n in range(count)]
        for row in rows:
            folder = store.folder(row["case"])
            shutil.copytree(store.folder(name), folder, ignore=shutil.ignore_patterns(".*"), copy_function=os.link)
            (folder / RECORD).write_text(json.dumps(vars(record) | {"row": row}))
        update_listing(store, lambda listing, rows=rows: listing.with_rows(rows))
        times = [time.perf_counter()]
        for step in (batch.keep, batch.save, lambda *_: open_batch(output).cases()):
            step(name, result)
            times.append(time.perf_counter())
        print_row(count, *(f"{after - before:.2f}" for before, after in pairwise(times)))
        for row in rows:
            shutil.rmtree(store.folder(row["case"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--beside", metavar="CHECKOUT", type=Path, help="another checkout of the project to time")
    parser.add_argument("--small", type=int, default=8, help="scans in the small cohort, run on 1 and 2 jobs")
    parser.add_argument("--large", type=int, default=0, help="scans in the large cohort, run on 2 jobs; 0 skips it")
    parser.add_argument("--studies", type=int, default=4, help="DICOM studies, run on 2 jobs; 0 skips them")
    parser.add_argument("--steps", type=int, default=3, help="cases to step through in the panel; 0 skips that")
    parser.add_argument("--synthetic", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if arguments.synthetic:
            scans = [scratch / f"synthetic{seed}.nii.gz" for seed in range(min(arguments.small, 10))]
            for seed, path in enumerate(scans):
                write_image(make_phantom(seed).image, path)
        else:
            # Both cohorts repeat the same scans, so that only their number differs.
            scans = sorted((DATA / "radboud" / "images").glob("*.nii.gz"))[: arguments.small]
        if not scans:
            parser.error(f"there are no scans in {DATA}; set PROSTATE_SEG_DATA or use --synthetic")
        small = make_cohort(scratch / "small", scans, arguments.small)
        runs = [(f"{arguments.small} scans", small, jobs, True) for jobs in (1, 2)]
        if arguments.studies and not arguments.synthetic:
            studies = make_cohort(scratch / "studies", [DATA / "dicom" / "study"], arguments.studies)
            runs.append((f"{arguments.studies} DICOM studies", studies, 2, True))
        if arguments.large:
            runs.append((f"{arguments.large} scans", make_cohort(scratch / "large", scans, arguments.large), 2, False))

        own = installed(Path(__file__).parents[2], scratch / "own")
        other = arguments.beside and installed(arguments.beside, scratch / "other")
        results = time_batches(runs, own, other)
        if arguments.steps:
            time_reviews({title: results[title] for title, _, _, is_compared in runs if is_compared}, arguments.steps)
        time_saves(results[runs[0][0]], (10, 1000))


if __name__ == "__main__":
    main()
