"""How well the volume range, the slices worth a look and the flags work on unseen scans, and on spoiled copies.

It also prints the constants of quality/assessment.py that the Radboud scans alone would give.
"""

import argparse
import pickle
from dataclasses import dataclass, replace
from functools import cached_property, partial
from unittest import mock

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.atlas.selection import mean_thumbnail
from ProstateSegmentationLib.imaging.geometry import box_around, spacing_mm, volume_ml
from ProstateSegmentationLib.imaging.upright import UprightScan
from ProstateSegmentationLib.pipeline import job as pipeline
from ProstateSegmentationLib.quality import header as pelvis
from ProstateSegmentationLib.quality.assessment import assess, predictors
from Testing.benchmarks.collection import SETS, add_work_option, resampled
from Testing.benchmarks.table import print_header, print_row
from Testing.degradations import DEGRADATIONS, IMPOSTORS, flipped, part_of, spoil, with_voxel_size

WITH_NETWORK, WITHOUT_NETWORK = ("cross-validation", "other-sites"), ("nine",)
COVERAGE = 0.9
#: The axis (x, y, z), and the gland's share that is left out at its low and high end.
CUTS = ((2, 0.15, 0), (2, 0, 0.1), (2, 0.15, 0.15), (2, 0, 0.3), (0, 0.2, 0), (2, 0, 0.15), (1, 0, 0.2))
HEADERS = {
    "Truly resampled to 1 mm": partial(resampled, spacing_mm=(1, 1, 1)),
    "Pixel size written as 1 mm": partial(with_voxel_size, pixel_mm=1),
    "Slice spacing written as 1 mm": partial(with_voxel_size, slice_mm=1),
    "Both written as 1 mm": partial(with_voxel_size, pixel_mm=1, slice_mm=1),
    "Front and back swapped": partial(flipped, axis=1),
    "Head and feet swapped": partial(flipped, axis=2),
}


@dataclass
class Observation:
    """One segmentation, kept so that new constants can judge it. A refusal has only the first three fields."""

    site: str
    has_network: bool
    change: str
    #: The arguments of `assess`, cropped to the gland.
    judged: tuple | None = None
    dice: float = 0.0
    #: The natural logarithm of the reference's volume over the outline's.
    log_ratio: float = 0.0
    #: The slices with the most wrong area, and with the largest distance between the outlines.
    worst_slices: tuple = ()

    @cached_property
    def quality(self):
        return self.judged and assess(*self.judged)

    @property
    def codes(self):
        return {flag.code for flag in self.quality.flags} if self.judged else {"refused"}

    @property
    def reach(self):
        """The logarithms of the range's limits over the outline's volume; None if there is no range."""
        limits = self.judged and self.quality.volume_range_ml
        return limits and tuple(np.log(np.divide(limits, volume_ml(self.judged[1]))))

    @property
    def needed_scale(self):
        """By how much the range must widen to just hold the reference."""
        return self.log_ratio / self.reach[int(self.log_ratio > 0)]


def array_of(image):
    return sitk.GetArrayFromImage(image) > 0


def worst_slices(gland, label):
    near = (slice(None), *box_around(gland | (label > 0))[1:])
    a, b = array_of(gland)[near], array_of(label)[near]
    distances = [ndimage.distance_transform_edt(~p, spacing_mm(gland)) * q for p, q in ((a, b), (b, a))]
    return (a ^ b).sum(axis=(1, 2)).argmax(), np.max(distances, axis=(0, 2, 3)).argmax()


def unseen_pelvis(library):
    """The built-in library's usual pelvis has seen the Radboud scans, so the library under test stands in."""
    return mock.patch.object(pelvis, "_usual_pelvis", return_value=mean_thumbnail(library))


def observe(case, library, change, image, label):
    seen = Observation(case.site, "appearance" in library.models, change)
    with unseen_pelvis(library), mock.patch.object(pipeline, "assess", wraps=assess) as spy:
        try:
            psl.segment(image, library=library)
        except psl.InputError:
            return seen
    evidence, gland, scan = spy.call_args.args
    box = box_around(gland, 8)[::-1]
    return replace(
        seen,
        judged=(evidence, gland[box], replace(scan, image=scan.image[box])),
        dice=psl.evaluate(gland, label > 0)["dice"],
        log_ratio=np.log(volume_ml(label) / volume_ml(gland)),
        worst_slices=worst_slices(gland, label),
    )


def unspoiled(number, image, label):
    yield "none", image, label


def spoiled(number, image, label):
    """Two degradations of every scan, and an impostor of every second one."""
    changes = [DEGRADATIONS[(2 * number + n + number // 3) % len(DEGRADATIONS)] for n in range(2)]
    changes += [IMPOSTORS[number // 2 % len(IMPOSTORS)]] * (number % 2 == 0)
    for change, strength in zip(changes, np.random.default_rng(number).random(3), strict=False):
        yield change.__name__, spoil(image, label, change, strength, number), label


def cut(number, image, label):
    yield "cut", *part_of(image, label, *CUTS[number % len(CUTS)])


def observations(copies, sets, arguments):
    rows = []
    for name in sets:
        path = arguments.work / f"quality-{name}-{copies.__name__}.pickle"
        if not (arguments.reuse and path.exists()):
            found = [
                vars(observe(case, library, *copy))
                for number, (case, library) in enumerate(SETS[name](arguments.work))
                for copy in copies(number, sitk.ReadImage(case.image), sitk.ReadImage(case.label))
            ]
            path.write_bytes(pickle.dumps(found))
        rows += [Observation(**fields) for fields in pickle.loads(path.read_bytes())]
    return rows


def share(truths):
    truths = [bool(truth) for truth in truths]
    return f"{sum(truths)} of {len(truths)}"


def groups(rows):
    """Each hospital with the network, all of them, and the library without one."""
    helped = [row for row in rows if row.has_network]
    named = {site: [row for row in helped if row.site == site] for site in dict.fromkeys(row.site for row in helped)}
    return named | {"all": helped, "no network": [row for row in rows if not row.has_network]}


def ranged(rows):
    return [row for row in rows if row.reach]


def held(rows, scale=1.0):
    """How many ranges hold the reference, and their median (mean) half-width, if they are widened by ``scale``."""
    if not (rows := ranged(rows)):
        return "", ""
    widths = np.diff(np.exp(scale * np.array([row.reach for row in rows]))) / 2
    return share(row.needed_scale <= scale for row in rows), f"{np.median(widths):.1%} ({np.mean(widths):.1%})"


def calibrated_scale(rows):
    """The least widening that holds a further scan of the same kind with the chance `COVERAGE` (split conformal)."""
    scores = np.sort([row.needed_scale for row in ranged(rows)])
    return scores[min(int(np.ceil(COVERAGE * (len(scores) + 1))), len(scores)) - 1]


def report_unspoiled(rows):
    print_header(
        "Unspoiled",
        *("Range holds", "Half-width", "Calibrated on the other hospitals: holds", "Half-width"),
        *("Worst slice shown, by area", "By distance", "Doubtful", "By cut_off, voxel_size or not_axial"),
    )
    for name, group in groups(rows).items():
        others = [row for row in rows if row.has_network and row.site != name]
        left_out = held(group, calibrated_scale(others)) if name == group[0].site else ("", "")
        done = [row for row in group if row.judged]
        shown = [
            share(np.abs(np.subtract(row.quality.review_slices, row.worst_slices[n])).min() <= 1 for row in done)
            for n in range(2)
        ]
        doubtful = share(row.codes for row in group)
        untrusted = share(row.codes & {"cut_off", "voxel_size", "not_axial"} for row in group)
        print_row(name, *held(group), *left_out, *shown, doubtful, untrusted)
    print()
    done = [row for row in rows if row.has_network and row.judged]
    dice, estimates = np.array([(row.dice, row.quality.estimated_dice) for row in done]).T
    errors = np.abs(estimates - dice).mean(), np.abs(dice.mean() - dice).mean()
    print("The estimated Dice errs by {:.3f}, and a constant by {:.3f}.".format(*errors))
    for has_network in (True, False):
        radboud = [row for row in rows if row.site == "radboud" and row.has_network == has_network]
        least = calibrated_scale(radboud) * min(row.reach[1] for row in ranged(radboud))
        print(f"The least half-width that the Radboud scans allow, with has_network={has_network}: {least:.3f}")


def report_spoiled(rows):
    impostors = {change.__name__ for change in IMPOSTORS}
    print_header(
        "With spoiled copies",
        *("Refused", "Doubtful, Dice under 0.80", "Doubtful, Dice over 0.87", "Impostors caught"),
        *("Error of the estimated Dice", "Range holds, if not doubtful", "Half-width", "If doubtful", "Half-width"),
    )
    for name, group in groups(rows).items():
        real = [row for row in group if row.change not in impostors]
        done = [row for row in real if row.judged]
        print_row(
            name,
            share(not row.judged for row in real),
            share(row.codes for row in done if row.dice < 0.8),
            share(row.codes for row in done if row.dice > 0.87),
            share(row.codes for row in group if row.change in impostors),
            f"{np.mean([abs(row.quality.estimated_dice - row.dice) for row in done]):.3f}",
            *held([row for row in done if not row.codes]),
            *held([row for row in done if row.codes]),
        )
    print()
    usable = [row for row in rows if row.site == "radboud" and row.judged and row.change not in {*impostors, "implant"}]
    for kind in (True, False):
        same = [row for row in usable if row.has_network == row.judged[0].by_appearance == kind]
        terms, errors = [predictors(row.judged[0]) for row in same], np.log([1 - row.dice for row in same])
        coefficients = np.linalg.lstsq(terms, errors, rcond=None)[0]
        print(f"Coefficients fitted on the Radboud scans, with has_network={kind}: {coefficients.round(2).tolist()}")


def report_cuts(rows):
    print_header("Part of the gland", "Refused", "cut_off", "Not doubtful")
    refused, flagged = (share(code in row.codes for row in rows) for code in ("refused", "cut_off"))
    print_row("all", refused, flagged, share(not row.codes for row in rows))


def report_headers(work):
    print_header("Header", "voxel_size", "orientation", "No flag")
    pairs = [pair for name in WITH_NETWORK for pair in SETS[name](work)]
    images = [sitk.ReadImage(case.image, sitk.sitkFloat32) for case, _ in pairs]
    for name, change in HEADERS.items():
        codes = []
        for (_, library), image in zip(pairs, images, strict=True):
            upright = UprightScan(change(image))
            with unseen_pelvis(library):
                codes.append([flag.code for flag in pelvis.header_flags(upright.voxels, upright.grid)])
        passed = [case.name for (case, _), found in zip(pairs, codes, strict=True) if not found]
        flagged = (share(code in found for found in codes) for code in ("voxel_size", "orientation"))
        print_row(name, *flagged, ", ".join(passed) if len(passed) < 10 else len(passed))


def main():
    parts = ("unspoiled", "spoiled", "cut", "headers")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"of {', '.join(parts)}; the first is the quick one")
    parser.add_argument("--reuse", action="store_true", help="judge the last run's outlines with today's constants")
    add_work_option(parser)
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if {"unspoiled", "spoiled"} & set(arguments.parts):
        clean = observations(unspoiled, WITH_NETWORK + WITHOUT_NETWORK, arguments)
        report_unspoiled(clean)
    if "spoiled" in arguments.parts:
        report_spoiled(clean + observations(spoiled, WITH_NETWORK + WITHOUT_NETWORK, arguments))
    if "cut" in arguments.parts:
        report_cuts(observations(cut, WITH_NETWORK, arguments))
    if "headers" in arguments.parts:
        report_headers(arguments.work)


if __name__ == "__main__":
    main()
