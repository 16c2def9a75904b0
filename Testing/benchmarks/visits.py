"""Following a patient and aligning ADC maps, on visits and maps that are simulated from the real scans.

python -m Testing.benchmarks.visits {visits,patients,adc,time} [--every N] [--kinds usual,coil]
"""

import argparse
import time
from functools import cache
from itertools import permutations

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.comparison.carrying import Carrier
from ProstateSegmentationLib.comparison.prior import with_prior_outline
from ProstateSegmentationLib.imaging.geometry import to_lps, volume_ml
from ProstateSegmentationLib.registration.series import moved
from ProstateSegmentationLib.registration.visits import LEAST_LIKENESS
from Testing.adc_maps import adc_of
from Testing.benchmarks.collection import ZONES, cases
from Testing.benchmarks.table import print_header, print_row
from Testing.visits import KINDS, ball, centre_of, later_visit


@cache
def reference(case):
    """The published outline, approved, with a lesion of 10 mm around a point of the gland that is drawn by lot."""
    result = psl.from_outline(case.image, case.label, labels=ZONES if case.site == "radboud" else None)
    core = sitk.GetArrayFromImage(sitk.BinaryErode(result.gland, (5, 5, 1)))
    centre_lps = to_lps(result.gland, np.random.default_rng(0).choice(np.argwhere(core)))
    return psl.approve(psl.with_lesions(result, ball(result.gland, centre_lps, 5)))


def _visit_scores(case, seed, kind):
    prior = reference(case)
    visit = later_visit(prior.scan.image, prior.zones or prior.gland, seed, kind)
    try:
        plain = psl.segment(visit.image)
    except psl.InputError:
        print(f"No gland was found on the {kind} visit of {case.name}.")
        return None
    result = with_prior_outline(plain, prior)
    if result.prior is None:
        return None
    true_ml, (low, high) = volume_ml(visit.labels), psl.compare(result).volume_change_range_percent
    return (
        *(psl.evaluate(one.gland, visit.labels != 0)["dice"] for one in (result, plain)),
        *(100 * abs(one.volume_ml - true_ml) / prior.volume_ml for one in (result, plain)),
        np.linalg.norm(result.prior.lesions[0].centre_lps - centre_of(visit.carried(prior.lesions[0].mask))),
        low <= 100 * (true_ml / prior.volume_ml - 1) <= high,
        any(flag.code == "prior_changed" for flag in result.flags),
    )


def visits(chosen, kinds):
    """Only scans of other sites count: the built-in library has seen the rest."""
    chosen = [case for case in chosen if case.site != "radboud"]
    print_header(
        "Visit",
        "Prior used",
        "Dice: mean, worst",
        "Without the prior",
        "Error of the change, points",
        "Without the prior",
        "Lesion's place, mm: mean, worst",
        "Range holds",
        "`prior_changed`",
    )
    for kind in kinds:
        scores = [_visit_scores(case, seed, kind) for seed, case in enumerate(chosen)]
        dice, plain, error, plain_error, place_mm, holds, changed = np.array(list(filter(None, scores))).T
        print_row(
            kind,
            f"{len(dice)} of {len(chosen)}",
            *(f"{one.mean():.3f}, {one.min():.3f}" for one in (dice, plain)),
            *(f"{one.mean():.1f}" for one in (error, plain_error)),
            f"{place_mm.mean():.1f}, {place_mm.max():.1f}",
            *(int(one.sum()) for one in (holds, changed)),
        )


def patients(chosen, _):
    """Every scan against every other as its prior. All 43 take about ten minutes."""
    likeness = np.array([Carrier(reference(one), reference(other)).likeness for one, other in permutations(chosen, 2)])
    print_header("Pairs of different patients", "Likeness: mean", "99th percentile", "Highest", "Taken for one")
    figures = likeness.mean(), np.percentile(likeness, 99), likeness.max()
    print_row(len(likeness), *(f"{figure:.3f}" for figure in figures), np.count_nonzero(likeness >= LEAST_LIKENESS))


def adc(chosen, _):
    """Maps displaced by 5 to 10 mm, against the same map where it truly lies."""
    random, rows = np.random.default_rng(0), []
    for case in chosen:
        result = reference(case)
        image, heading = adc_of(result.scan.image, result.gland, result.lesions[0].mask), random.normal(size=3)
        displaced_mm = heading * random.uniform(5, 10) / np.linalg.norm(heading)
        displaced = moved(image, displaced_mm)
        aligned = psl.with_adc(result, displaced)
        others = psl.with_adc(result, image, (0, 0, 0)), aligned
        true, found = (psl.measure_lesions(one)[0].adc_mean for one in others)
        if true and found:
            rows.append((np.linalg.norm(aligned.adc.shift_mm + displaced_mm), 100 * abs(found / true - 1)))
    error_mm, percent = np.array(rows).T
    print_header("Maps with a number", "Error of the shift, mm: mean, worst", "Of the lesion's mean, %", "Within 5%")
    errors = (f"{one.mean():.1f}, {one.max():.1f}" for one in (error_mm, percent))
    print_row(f"{len(rows)} of {len(chosen)}", *errors, np.count_nonzero(percent <= 5))


def timing(chosen, _):
    """The seconds that a prior adds to `segment`, and that a map takes to align."""
    rows = []
    for case in chosen[::5]:
        prior = reference(case)
        plain = psl.segment(later_visit(prior.scan.image, prior.gland).image)
        image, start = adc_of(prior.scan.image, prior.gland), time.perf_counter()
        with_prior_outline(plain, prior)
        middle = time.perf_counter()
        psl.with_adc(prior, image)
        rows.append((middle - start, time.perf_counter() - middle))
    print_header("Step", "Median, s", "Longest, s")
    for name, seconds in zip(("A prior", "An ADC map"), np.transpose(rows), strict=True):
        print_row(name, f"{np.median(seconds):.2f}", f"{seconds.max():.2f}")


if __name__ == "__main__":
    parts = {"visits": visits, "patients": patients, "adc": adc, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--every", type=int, default=1, help="use only every Nth scan")
    parser.add_argument("--kinds", default=",".join(KINDS))
    arguments = parser.parse_args()
    parts[arguments.part]([*cases("other-sites"), *cases("radboud")][:: arguments.every], arguments.kinds.split(","))
