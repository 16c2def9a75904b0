"""What a hospital's own scans do for it, and to other hospitals. `accuracy local-atlases` prints this too."""

import numpy as np

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.library import save_library
from Testing.benchmarks.collection import cases, cross_validation, local_libraries
from Testing.benchmarks.table import interval, print_header, print_row


def _dice(case, library):
    return psl.evaluate(psl.segment(case.image, library=library).gland, case.label)["dice"]


def print_radboud_loss(work):
    """What each outside hospital's scans do to the Radboud scans that the first fold's network never saw."""
    pairs = cross_validation(work)
    start = pairs[0][1]
    before = {case: _dice(case, start) for case, library in pairs if library is start}
    print_header("Library of", "Unseen Radboud scans", "Change in Dice", "Worst change")
    for site in sorted({case.site for case in cases("other-sites")}):
        path = work / f"fold-and-{site}.atlas"
        save_library(start, path)
        for case in [case for case in cases("other-sites") if case.site == site][:5]:
            psl.add_atlas(path, case.image, case.label)
        changes = np.array([_dice(case, path) - dice for case, dice in before.items()])
        print_row(site, len(changes), interval(changes, 3), f"{changes.min():+.3f}")


def print_learning(work, left_out):
    """``left_out`` has each scan's scores with the other scans of its hospital."""
    built_in = {case.name: _dice(case, None) for case in cases("other-sites")}
    gains = np.array([row["dice"] - built_in[row["case"]] for row in left_out])
    print(f"Built-in library: {np.mean(list(built_in.values())):.3f}; gain of the local scans: {interval(gains, 3)}")
    print_header("Library of", "Its own scans", "Worst", "Other hospitals' scans", "Change in Dice", "Worst change")
    for site, (library, members) in local_libraries(work).items():
        own = [_dice(case, library) for case in members]
        others = [case for case in cases("other-sites") if case not in members]
        changes = np.array([_dice(case, library) - built_in[case.name] for case in others])
        print_row(
            site, f"{np.mean(own):.3f}", f"{min(own):.3f}", len(others), interval(changes, 3), f"{changes.min():+.3f}"
        )
    print_radboud_loss(work)
