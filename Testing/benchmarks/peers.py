"""Accuracy, whole-process time and peak memory beside other tools, one after the other on an idle machine."""

import argparse
import json
import shlex
from collections import defaultdict

import numpy as np

import ProstateSegmentationLib as psl
from Testing.benchmarks.collection import NINE, add_work_option, cases
from Testing.benchmarks.process import COMMAND, measured
from Testing.benchmarks.table import interval, print_header, print_row

OURS = "ProstateSegmentation"


def observe(name, words, case, atlases):
    """The peers are slow, so their masks and costs are kept between runs."""
    output, costs = (atlases.with_name(f"{name}-{case.name}{ending}") for ending in (".nii.gz", ".json"))
    if name == OURS or not costs.exists():
        command = [word.format(scan=case.image, output=output, atlases=atlases) for word in words]
        costs.write_text(json.dumps(measured(command)))
    seconds, peak = json.loads(costs.read_text())
    return {"case": case.name, "site": case.site, "seconds": seconds, "peak": peak, **psl.evaluate(output, case.label)}


def column(rows, key):
    return np.array([row[key] for row in rows])


def print_tables(found):
    """Every comparison is with our results on the same scans."""
    paired = {
        name: (rows, [row for row in found[OURS] if row["case"] in column(rows, "case")])
        for name, rows in found.items()
    }
    sites = sorted(set.intersection(*(set(column(rows, "site")) for rows in found.values())))
    print_header(
        "Tool", "Scans", "Dice", "Worst", *sites, "Surface mm", "Volume error", "Bias", "Our Dice gain", "Wins"
    )
    for name, (rows, ours) in paired.items():
        dice, error = column(rows, "dice"), column(rows, "volume_error_percent")
        cells = [f"{value:.3f}" for value in (dice.mean(), dice.min())]
        cells += [f"{dice[column(rows, 'site') == site].mean():.3f}" for site in sites]
        cells += [f"{column(rows, 'average_surface_mm').mean():.2f}", f"{np.median(np.abs(error)):.1f}%"]
        gain = column(ours, "dice") - dice
        comparison = ["", ""] if name == OURS else [interval(gain, 3), f"{(gain > 0).sum()} of {len(gain)}"]
        print_row(name, len(rows), *cells, f"{error.mean():+.1f}%", *comparison)
    print_header("Tool", "Mean seconds", "Times as long", "Least and most on one scan", "Peak MB")
    for name, (rows, ours) in paired.items():
        seconds, own = column(rows, "seconds"), column(ours, "seconds")
        ratios = f"{seconds.sum() / own.sum():.1f}", f"{(seconds / own).min():.1f} to {(seconds / own).max():.1f}"
        print_row(name, f"{seconds.mean():.1f}", *ratios, f"{column(rows, 'peak').max():.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peers",
        nargs="+",
        metavar="NAME=COMMAND",
        help="a command with {scan}, {output} and perhaps {atlases}, a list of the nine as 'image<TAB>label' lines",
    )
    parser.add_argument("--slow", nargs="+", default=[], metavar="NAME", help="run these on every third scan only")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="run all tools on every Nth scan only")
    add_work_option(parser)
    arguments = parser.parse_args()
    tools = {OURS: [*COMMAND, "segment", "{scan}", "-o", "{output}"]}
    tools |= {name: shlex.split(command) for name, command in (peer.split("=", 1) for peer in arguments.peers)}
    atlases = arguments.work / "peers" / "atlases.txt"
    atlases.parent.mkdir(parents=True, exist_ok=True)
    atlases.write_text("".join(f"{case.image}\t{case.label}\n" for case in cases("radboud") if case.name[-2:] in NINE))
    found = defaultdict(list)
    for number, case in enumerate(cases("other-sites")[:: arguments.every]):
        for name, words in tools.items():
            if name not in arguments.slow or number % 3 == 0:
                found[name].append(observe(name, words, case, atlases))
    print_tables(found)


if __name__ == "__main__":
    main()
