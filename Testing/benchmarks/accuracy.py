"""Accuracy under default settings on scans that the library never saw, with time per stage and peak memory."""

import argparse
import json
import resource
import sys

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from Testing.benchmarks.collection import SETS, add_work_option
from Testing.benchmarks.learning import print_learning
from Testing.benchmarks.table import print_header, print_row


def scores(result, case):
    row = {"case": case.name, "site": case.site, **psl.evaluate(result.gland, case.label)}
    if case.site == "radboud":
        reference = sitk.ReadImage(case.label)
        for zone, value in (("peripheral", 1), ("transition", 2)):
            row[zone] = psl.evaluate(result.zones == value, reference == value)["dice"]
    return row


def print_table(name, rows):
    print_header(
        name,
        "Scans",
        "Dice",
        "Worst",
        "Surface mm",
        "HD95 mm",
        "Hausdorff mm",
        "Volume error",
        "Bias",
        "Apex",
        "Middle",
        "Base",
    )
    sites = sorted({row["site"] for row in rows})
    for site in ["all", *sites] if len(sites) > 1 else ["all"]:
        column = {key: np.array([row[key] for row in rows if site in ("all", row["site"])]) for key in rows[0]}
        dice, error = column["dice"], column["volume_error_percent"]
        cells = [site, len(dice), f"{dice.mean():.3f}", f"{dice.min():.3f}"]
        cells += [f"{column[key].mean():.2f}" for key in ("average_surface_mm", "hausdorff95_mm", "hausdorff_mm")]
        cells += [f"{np.median(np.abs(error)):.1f}%", f"{error.mean():+.1f}%"]
        cells += [f"{column['dice_' + part].mean():.3f}" for part in ("apex", "middle", "base")]
        print_row(*cells)
    for zone in ("peripheral", "transition"):
        if zone in rows[0]:
            print(f"Dice of the {zone} zone: {np.mean([row[zone] for row in rows]):.3f}")
    stages = {stage: np.median([row["timings_s"].get(stage, 0) for row in rows]) for stage in rows[0]["timings_s"]}
    print("Median seconds: " + ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stages.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=f"of {', '.join(SETS)}; the default is all")
    add_work_option(parser)
    arguments = parser.parse_args()
    for name in arguments.sets:
        rows = []
        for case, library in SETS[name](arguments.work):
            result = psl.segment(case.image, library=library)
            rows.append({**scores(result, case), "timings_s": result.timings_s, "doubtful": result.quality.doubtful})
        (arguments.work / f"{name}.json").write_text(json.dumps(rows, indent=1))
        print_table(name, rows)
        if name == "local-atlases":
            print_learning(arguments.work, rows)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"\nPeak memory of this run, library builds included: {peak:.0f} MB")


if __name__ == "__main__":
    main()
