"""Accuracy, whole-process time and peak memory beside other tools, one after the other on an idle machine."""

import argparse
import json
import shlex

import numpy as np

import ProstateSegmentationLib as psl
from Testing.benchmarks.collection import NINE, add_work_option, cases
from Testing.benchmarks.process import COMMAND, measured
from Testing.benchmarks.table import print_header, print_row

OURS = "ProstateSegmentation"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peers",
        nargs="+",
        metavar="NAME=COMMAND",
        help="a command with {scan}, {output} and perhaps {atlases}, a list of the nine as 'image<TAB>label' lines",
    )
    parser.add_argument("--scans", nargs="+", help="names of outside scans; the default is all")
    add_work_option(parser)
    arguments = parser.parse_args()
    tools = {OURS: [*COMMAND, "segment", "{scan}", "-o", "{output}"]}
    tools |= {name: shlex.split(command) for name, command in (peer.split("=", 1) for peer in arguments.peers)}
    folder = arguments.work / "peers"
    folder.mkdir(parents=True, exist_ok=True)
    atlases = folder / "atlases.txt"
    atlases.write_text("".join(f"{case.image}\t{case.label}\n" for case in cases("radboud") if case.name[-2:] in NINE))
    rows = {name: [] for name in tools}
    for case in cases("other-sites"):
        if arguments.scans and case.name not in arguments.scans:
            continue
        for name, words in tools.items():
            # The peers are slow, so their masks and costs are kept between runs.
            output, costs = folder / f"{name}-{case.name}.nii.gz", folder / f"{name}-{case.name}.json"
            if name == OURS or not costs.exists():
                command = [word.format(scan=case.image, output=output, atlases=atlases) for word in words]
                costs.write_text(json.dumps(measured(command)))
            scores = psl.evaluate(output, case.label)
            rows[name].append([scores["dice"], abs(scores["volume_error_percent"]), *json.loads(costs.read_text())])
    print_header("Tool", "Scans", "Dice", "Worst", "Volume error", "Seconds", "Times ours", "Peak MB")
    for name, found in rows.items():
        dice, error, seconds, peak = np.transpose(found)
        ratio = seconds.mean() / np.mean(rows[OURS], axis=0)[2]
        accuracy = f"{dice.mean():.3f}", f"{dice.min():.3f}", f"{np.median(error):.1f}%"
        print_row(name, len(dice), *accuracy, f"{seconds.mean():.1f}", f"{ratio:.1f}", f"{peak.max():.0f}")


if __name__ == "__main__":
    main()
