"""Whether poor results are called doubtful and good ones are not, on unseen scans and spoiled copies of them.

It also fits the coefficients of the estimated Dice in results/quality.py, on Radboud scans alone.
"""

import argparse
import dataclasses
import json
from unittest import mock

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib import pipeline
from ProstateSegmentationLib.results.quality import Evidence, assess, predictors
from Testing.benchmarks.collection import SETS, add_work_option
from Testing.benchmarks.table import print_header, print_row
from Testing.degradations import DEGRADATIONS, IMPOSTORS, spoil

COPIES = {"cross-validation": 3, "other-sites": 3, "nine": 2}


def observe(image, label, library):
    """A result's Dice and its evidence; both None if the scan is refused."""
    with mock.patch.object(pipeline, "assess", wraps=pipeline.assess) as spy:
        try:
            result = psl.segment(image, library=library)
        except psl.InputError:
            return {"dice": None, "evidence": None}
    return {"dice": psl.evaluate(result.gland, label)["dice"], "evidence": dataclasses.asdict(spy.call_args.args[0])}


def observations(name, work):
    """Kept in the work folder, so that a new rule can be judged without segmenting again."""
    path = work / f"quality-{name}.json"
    if not path.exists():
        rows = []
        for number, (case, library) in enumerate(SETS[name](work)):
            image, label, rng = sitk.ReadImage(case.image), sitk.ReadImage(case.label), np.random.default_rng(number)
            rows.append({"case": case.name, "change": "none", **observe(image, label, library)})
            changes = [
                DEGRADATIONS[(number * COPIES[name] + n + number // 2) % len(DEGRADATIONS)] for n in range(COPIES[name])
            ]
            for change in [*changes, IMPOSTORS[number % len(IMPOSTORS)]]:
                spoiled = spoil(image, label, change, rng.random(), number)
                rows.append({"case": case.name, "change": change.__name__, **observe(spoiled, label, library)})
        path.write_text(json.dumps(rows))
    return json.loads(path.read_text())


def share(rows):
    return f"{sum(row['doubtful'] for row in rows)} of {len(rows)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(COPIES), help=f"of {', '.join(COPIES)}; the default is all")
    add_work_option(parser)
    arguments = parser.parse_args()
    impostors = {change.__name__ for change in IMPOSTORS}
    print_header(
        "Set",
        "Refused",
        "Doubtful, Dice under 0.80",
        "Doubtful, Dice over 0.87",
        "Same, unspoiled",
        "Impostors caught",
        "Error of the estimate",
    )
    fits = []
    for name in arguments.sets:
        rows = observations(name, arguments.work)
        for row in rows:
            row["quality"] = row["evidence"] and assess(Evidence(**row["evidence"]), ())
            row["doubtful"] = not row["quality"] or row["quality"].doubtful
        real = [row for row in rows if row["change"] not in impostors]
        done = [row for row in real if row["quality"]]
        poor, good = [row for row in done if row["dice"] < 0.8], [row for row in done if row["dice"] > 0.87]
        cells = [name, f"{len(real) - len(done)} of {len(real)}", share(poor), share(good)]
        cells += [
            share([row for row in good if row["change"] == "none"]),
            share([row for row in rows if row["change"] in impostors]),
        ]
        cells += [f"{np.mean([abs(row['quality'].estimated_dice - row['dice']) for row in done]):.3f}"]
        print_row(*cells)
        if name != "other-sites":
            kind = done[0]["evidence"]["by_appearance"]
            same = [row for row in done if row["evidence"]["by_appearance"] == kind and row["change"] != "implant"]
            terms = [predictors(Evidence(**row["evidence"])) for row in same]
            fits.append((name, np.linalg.lstsq(terms, np.log([1 - row["dice"] for row in same]), rcond=None)[0]))
    for name, coefficients in fits:
        print(f"Coefficients fitted on {name}: {np.round(coefficients, 2).tolist()}")


if __name__ == "__main__":
    main()
