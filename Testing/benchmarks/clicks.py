"""What a simulated user gains from clicks on the edge and from the two ends, beside a floor that ignores the image."""

import argparse
import time
from collections import defaultdict
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import apply_matrices, interpolation_matrix, sample, smooth
from ProstateSegmentationLib.corrections import displacement
from ProstateSegmentationLib.imaging.window import Window
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.benchmarks.collection import SETS, add_work_option
from Testing.benchmarks.table import interval, print_header, print_row

#: The clicks of a session without the ends and with them, and the counts that are shown.
SHOWN = {False: (0, 1, 2, 3, 4, 6, 10), True: (0, 3, 6)}
#: The floor's Gaussian process: (share of the variance, correlation length in mm), and its noise.
FLOOR_KERNELS, FLOOR_NOISE = ((0.6, 7.0), (0.4, 16.0)), 0.05


def edge_voxels(mask):
    return np.argwhere(mask & ~ndimage.binary_erosion(mask, border_value=1))


class User:
    """Clicks the reference's edge where an outline is most wrong. Masks are upright, and points are mm on them."""

    def __init__(self, truth, spacing_mm, random):
        self.truth, self.spacing_mm, self.random = truth, spacing_mm, random
        self.edge = edge_voxels(truth)
        slopes = np.gradient(smooth(truth, 1.5, spacing_mm), *spacing_mm)
        inwards = np.column_stack([slope[tuple(self.edge.T)] for slope in slopes])
        self.outwards = -inwards / (np.linalg.norm(inwards, axis=1, keepdims=True) + 1e-9)
        self.ends = np.flatnonzero(truth.any(axis=(1, 2)))[[0, -1]]

    def click(self, mask):
        wrong = smooth(mask != self.truth, 3.0, self.spacing_mm)[tuple(self.edge.T)]
        # Only the most wrong quarter can win, and asking for their distances alone saves most of the time.
        likely = np.flatnonzero(wrong >= np.quantile(wrong, 0.75))
        distance_mm = KDTree(edge_voxels(mask) * self.spacing_mm).query(self.edge[likely] * self.spacing_mm)[0]
        worst = likely[np.argmax(wrong[likely] * distance_mm)]
        jitter_mm = np.append(0, self.random.normal(0, 0.7, 2))
        return (self.edge[worst] + self.outwards[worst] / 2) * self.spacing_mm + jitter_mm


def floor(mask, spacing_mm):
    """A function of points and ends: it cuts or stretches the outline, and adds a Gaussian process to its distance."""
    distance_mm = ndimage.distance_transform_edt(~mask, spacing_mm) - ndimage.distance_transform_edt(mask, spacing_mm)

    def corrected(points_mm, ends):
        phi, slices = distance_mm.astype(np.float32), np.arange(len(mask))
        if ends is not None:
            first, last = np.flatnonzero(mask.any(axis=(1, 2)))[[0, -1]]
            low, high, third = min(ends[0], first), max(ends[1], last), (last - first) / 3
            shift = np.interp(slices, [low, first + third, last - third, high], [first - low, 0, 0, last - high])
            phi = apply_matrices(phi, [interpolation_matrix(slices + shift, len(mask))])
        if len(points_mm):
            squared = ((points_mm[:, None] - points_mm) ** 2).sum(2)
            covariance = sum(share * np.exp(-squared / (2 * length**2)) for share, length in FLOOR_KERNELS)
            gaps_mm = -sample(phi, (points_mm / spacing_mm).T)
            weights = np.linalg.solve(covariance + FLOOR_NOISE * np.eye(len(gaps_mm)), gaps_mm)
            for share, length in FLOOR_KERNELS:
                z, y, x = (
                    np.exp(-(np.subtract.outer(np.arange(count) * step, at) ** 2) / (2 * length**2))
                    for count, step, at in zip(mask.shape, spacing_mm, points_mm.T, strict=True)
                )
                phi = phi + (z[:, None] * (y * share * weights)) @ x.T
        between = np.ones(len(mask), bool) if ends is None else (ends[0] <= slices) & (slices <= ends[1])
        return (phi < 0) & between[:, None, None]

    return corrected


def product(result, window):
    """The same function, by `apply_corrections`."""
    own = {window.slices({"": index})[""]: index for index in range(window.whole.shape[0])}

    def corrected(points_mm, ends):
        points = window.to_lps(window.grid.start_mm + points_mm)
        slices = () if ends is None else (own[end] for end in ends)
        return window.read(psl.apply_corrections(result, psl.Corrections((), points, *slices)).gland) > 0

    return corrected


def session(corrected, user, with_ends, count):
    """(count + 1, 2): the Dice and the relative volume error before the first click, and after each."""
    points_mm, scores = np.empty((0, 3)), []
    for done in range(count + 1):
        mask = corrected(points_mm, user.ends if with_ends else None)
        scores.append((dice(mask, user.truth), abs(mask.sum() / user.truth.sum() - 1)))
        if done < count:
            points_mm = np.vstack([points_mm, user.click(mask)])
    return np.array(scores)


class Scan:
    """An automatic result and its reference, in a window around both."""

    def __init__(self, result, reference):
        window = Window.around([result.gland, reference], 12.0)
        truth, mask = (window.read(image) > 0 for image in (reference, result.gland))
        self.user = User(truth, window.grid.spacing_mm, None)
        self.methods = {"product": product(result, window), "floor": floor(mask, window.grid.spacing_mm)}


def sessions(scans, method, with_ends, count, repeats):
    """(scan, repeat, count + 1, 2). Each repeat draws other jitter."""

    def one(number, repeat):
        scan = scans[number]
        scan.user.random = np.random.default_rng(number + 1000 * repeat)
        return session(scan.methods[method], scan.user, with_ends, count)

    return np.array([[one(number, repeat) for repeat in range(repeats)] for number in range(len(scans))])


def gains(scans, repeats):
    """Print Dice and volume error against clicks. The worst is the worst scan's mean over the repeats."""
    print_header("Correction", "Mean Dice", "Worst", "Volume error", "Floor: mean", "Worst", "Volume error")
    losses = defaultdict(list)
    for with_ends, counts in SHOWN.items():
        scores = {name: sessions(scans, name, with_ends, counts[-1], repeats) for name in ("product", "floor")}
        for count in counts:
            words = ["The two ends"] if with_ends else []
            if count:
                words.append("1 click" if count == 1 else f"{count} clicks")
            cells = [" and ".join(words) or "None"]
            for values in scores.values():
                overlap, error = values[:, :, count].mean(axis=1).T
                cells += [f"{overlap.mean():.4f}", f"{overlap.min():.3f}", f"{error.mean():.1%}"]
            print_row(*cells)
        for name, values in scores.items():
            losses[name].extend(-np.diff(values[..., 0]).ravel())
    for name, values in losses.items():
        over = np.count_nonzero(np.array(values) > 0.005)
        print(f"{name}: {over} of {len(values)} clicks cost over 0.005, and the worst {max(values):.4f}")


#: What each variant puts in the place of a function of `displacement`.
PARTS = {
    "Without the likelihood": ("by_likelihood", lambda phi, likelihood: phi),
    "Without the wide process": ("spread", lambda level, *rest, earlier: level),
    "Without blunt ends": ("blunt_ends", lambda level, *rest: level),
}


def parts(scans, repeats):
    """Print each variant's paired change in Dice."""

    def scores(variant):
        with patch.object(displacement, *variant) if variant else nullcontext():
            ends = sessions(scans, "product", True, 0, 1)[:, 0, 0, 0]
            return ends, *sessions(scans, "product", False, 6, repeats)[:, :, [3, 6], 0].mean(axis=1).T

    print_header("Variant", "The two ends", "3 clicks", "6 clicks")
    whole = scores(None)
    for name, variant in PARTS.items():
        print_row(name, *(interval(part - full, 4) for part, full in zip(scores(variant), whole, strict=True)))


def times(scans):
    """Print the processor time of a correction by the two ends and one click."""
    seconds = []
    for scan in scans:
        scan.user.random = np.random.default_rng(0)
        point_mm = scan.user.click(scan.methods["product"](np.empty((0, 3)), scan.user.ends))
        began = time.process_time()
        scan.methods["product"](point_mm[None], scan.user.ends)
        seconds.append(time.process_time() - began)
    print(f"A correction takes {np.median(seconds):.3f} s of processor time, and at most {max(seconds):.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["other-sites", "cross-validation"], metavar="SET")
    parser.add_argument("--repeats", type=int, default=3, help="sessions a scan")
    parser.add_argument("--parts", action="store_true", help="measure what each part earns instead")
    add_work_option(parser)
    arguments = parser.parse_args()
    for name in arguments.sets:
        print(f"\n{name}")
        scans = [
            Scan(psl.segment(case.image, library=library), sitk.ReadImage(case.label))
            for case, library in SETS[name](arguments.work)
        ]
        (parts if arguments.parts else gains)(scans, arguments.repeats)
        times(scans)


if __name__ == "__main__":
    main()
