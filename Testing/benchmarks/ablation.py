"""What each stage adds, as paired differences with 95% confidence intervals."""

import argparse
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.pipeline import job as pipeline
from Testing.benchmarks.collection import SETS, add_work_option
from Testing.benchmarks.table import interval, print_header, print_row

# Constants that are replaced to leave a part out.
EVEN_ODDS = {"surface._LOWERED_EDGE": 0.5}
UNFUSED = EVEN_ODDS | {"likelihood._COARSE_SHARE": 0, "likelihood._FINE_SHARE": 0, "likelihood._RESTORED": 0}
NETWORK_ALONE = UNFUSED | {"likelihood._APPEARANCE_SHARES": (1, 1)}
# Each row: its name, its parameters, and the row that it is compared with.
PAPER = [
    ("Weighted vote", {"method": "vote"}, None),
    ("Klein", {"method": "klein"}, "Weighted vote"),
    ("Non-local means", {"method": "nonlocal"}, "Weighted vote"),
    ("CL", {"method": "cl"}, "Weighted vote"),
    ("SDA+CL", {"method": "sda-cl"}, "CL"),
    ("SDA+CL+FL", {"method": "sda-cl-fl"}, "SDA+CL"),
    ("Both blended with the vote (default)", {}, "Weighted vote"),
    ("+ level set", {"level_set": True}, "Both blended with the vote (default)"),
]
DEFAULT = [
    ("The network alone", {"patch": NETWORK_ALONE}, None),
    ("+ the atlases' vote", {"patch": UNFUSED}, "The network alone"),
    ("+ SDA+CL+FL", {"patch": EVEN_ODDS}, "+ the atlases' vote"),
    ("+ the surface at 0.47 (default)", {}, "+ SDA+CL+FL"),
    ("+ SDA+CL+FL and the level set", {"patch": EVEN_ODDS, "level_set": True}, "+ SDA+CL+FL"),
]
PRESET = [(name, {"preset": "paper", **values}, against) for name, values, against in PAPER if "method" in values]
TABLES = {
    "stages": (PAPER, ["nine"]),
    "built-in": (DEFAULT, ["cross-validation", "other-sites"]),
    "preset": (PRESET, ["nine"]),
}


@contextmanager
def registering_once():
    """The rows of a table differ only after registration, so the first row's serves them all."""

    def once(function):
        results = []
        return lambda *arguments: results[0] if results else results.append(function(*arguments)) or results[0]

    with ExitStack() as stack:
        for name in ("find_gland", "register"):
            stack.enter_context(mock.patch.object(pipeline, name, once(getattr(pipeline, name))))
        yield


def measure(case, library, patch=(), **values):
    with ExitStack() as stack:
        for name, value in dict(patch).items():
            stack.enter_context(mock.patch(f"ProstateSegmentationLib.stages.{name}", value))
        result = psl.segment(case.image, library=library, parameters={"level_set": False, **values})
    scores = psl.evaluate(result.gland, case.label)
    return scores["dice"], scores["average_surface_mm"], scores["hausdorff_mm"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), help=f"of {', '.join(TABLES)}; the default is all")
    parser.add_argument("--every", type=int, default=1, help="take every Nth scan")
    add_work_option(parser)
    arguments = parser.parse_args()
    for table in arguments.tables:
        rows, sets = TABLES[table]
        pairs = [pair for name in sets for pair in SETS[name](arguments.work)][:: arguments.every]
        found = {name: [] for name, _, _ in rows}
        for case, library in pairs:
            with registering_once():
                for name, values, _ in rows:
                    found[name].append(measure(case, library, **values))
        print_header(
            f"{table}, {len(pairs)} scans",
            "Dice",
            "Worst",
            "Surface mm",
            "Hausdorff mm",
            "Against",
            "Dice gain",
            "Surface change mm",
        )
        for name, _, against in rows:
            own = np.array(found[name])
            change = own - np.array(found[against or name])
            paired = [against, interval(change[:, 0], 4), interval(change[:, 1], 2)] if against else ["", "", ""]
            dice, surface, hausdorff = own.mean(axis=0)
            print_row(name, f"{dice:.3f}", f"{own[:, 0].min():.3f}", f"{surface:.2f}", f"{hausdorff:.1f}", *paired)


if __name__ == "__main__":
    main()
