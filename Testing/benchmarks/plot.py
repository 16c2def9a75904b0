"""Draw docs/methods/accuracy.png from what the accuracy benchmark left in the work folder. Needs matplotlib."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from Testing.benchmarks.collection import add_work_option
from Testing.benchmarks.peers import column

SERIES = {
    "cross-validation": ("Radboud, cross-validated", "#0072b2"),
    "other-sites": ("Other hospitals, built-in library", "#d55e00"),
    "local-atlases": ("with atlases of the same hospital", "#009e73"),
}
SITES = ("radboud", "bidmc", "hk", "ucl")


def draw_accuracy(overlap, volume, work):
    for (name, (label, colour)), shift in zip(SERIES.items(), (0, -0.17, 0.17), strict=True):
        rows = json.loads((work / f"{name}.json").read_text())
        jitter = np.random.default_rng(0).uniform(-0.08, 0.08, len(rows))
        places = [SITES.index(row["site"]) for row in rows] + jitter + shift
        overlap.scatter(places, column(rows, "dice"), 18, colour, label=label)
        volume.scatter(column(rows, "reference_volume_ml"), column(rows, "volume_error_percent"), 18, colour)
    overlap.set_xticks(range(4), ["Radboud", "BIDMC (coil)", "HK (coil)", "UCL"])
    overlap.set(ylabel="Dice of each scan", ylim=(0.7, 1))
    overlap.legend(loc="lower right", frameon=False)
    volume.set(xlabel="Reference volume, mL", ylabel="Volume error, %", xscale="log")
    volume.set_xticks([20, 50, 100, 300], ["20", "50", "100", "300"])
    volume.axhline(0, color="grey", linewidth=0.8)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_option(parser)
    work = parser.parse_args().work
    figure, panels = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    draw_accuracy(*panels, work)
    for axes in panels:
        axes.minorticks_off()
    figure.savefig(Path(__file__).resolve().parents[2] / "docs" / "methods" / "accuracy.png", dpi=90)


if __name__ == "__main__":
    main()
