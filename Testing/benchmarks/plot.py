"""Draw docs/accuracy.png from what the accuracy benchmark left in the work folder. Needs matplotlib."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from Testing.benchmarks.collection import add_work_option

SERIES = {
    "cross-validation": ("Radboud, cross-validated", "#0072b2"),
    "other-sites": ("Other hospitals, built-in library", "#d55e00"),
    "local-atlases": ("with atlases of the same hospital", "#009e73"),
}
SITES = ("radboud", "bidmc", "hk", "ucl")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_work_option(parser)
    work = parser.parse_args().work
    figure, (overlap, volume) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for (name, (label, colour)), shift in zip(SERIES.items(), (0, -0.17, 0.17), strict=True):
        rows = json.loads((work / f"{name}.json").read_text())
        places = [SITES.index(row["site"]) + shift for row in rows] + np.random.default_rng(0).uniform(
            -0.08, 0.08, len(rows)
        )
        overlap.scatter(places, [row["dice"] for row in rows], 18, colour, label=label)
        volume.scatter(
            [row["reference_volume_ml"] for row in rows], [row["volume_error_percent"] for row in rows], 18, colour
        )
    overlap.set_xticks(range(4), ["Radboud", "BIDMC (coil)", "HK (coil)", "UCL"])
    overlap.set(ylabel="Dice of each scan", ylim=(0.7, 1))
    overlap.legend(loc="lower right", frameon=False)
    volume.set(xlabel="Reference volume, mL", ylabel="Volume error, %", xscale="log")
    volume.set_xticks([20, 50, 100, 300], ["20", "50", "100", "300"])
    volume.minorticks_off()
    volume.axhline(0, color="grey", linewidth=0.8)
    figure.savefig(Path(__file__).resolve().parents[2] / "docs" / "accuracy.png", dpi=90)


if __name__ == "__main__":
    main()
