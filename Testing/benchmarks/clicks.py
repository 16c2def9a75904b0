"""What a simulated user gains from clicks on the edge and from the two ends, beside a floor that ignores the image."""

import argparse
from collections import defaultdict

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import apply_matrices, interpolation_matrix, sample, smooth
from ProstateSegmentationLib.results.metrics import dice
from ProstateSegmentationLib.stages.window import Window
from Testing.benchmarks.collection import SETS, add_work_option

CLICKS = 10
SHOWN = (1, 2, 3, 4, 6, 10)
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


def session(corrected, user, with_ends, count=CLICKS):
    """(count + 1, 2): the Dice and the relative volume error before the first click, and after each."""
    points_mm, scores = np.empty((0, 3)), []
    for done in range(count + 1):
        mask = corrected(points_mm, user.ends if with_ends else None)
        scores.append((dice(mask, user.truth), abs(mask.sum() / user.truth.sum() - 1)))
        if done < count:
            points_mm = np.vstack([points_mm, user.click(mask)])
    return np.array(scores)


def sessions(result, reference, seed):
    """The scores of each method, without the ends and with them."""
    window = Window.around([result.gland, reference], 12.0)
    truth, mask = (window.read(image) > 0 for image in (reference, result.gland))
    spacing_mm = window.grid.spacing_mm
    for name, corrected in (("product", product(result, window)), ("floor", floor(mask, spacing_mm))):
        for with_ends in (False, True):
            yield (name, with_ends), session(corrected, User(truth, spacing_mm, np.random.default_rng(seed)), with_ends)


def report(scores):
    """Print a table from (scan, click, 2) arrays, by method and by whether the ends were given."""
    print("| Correction | Mean Dice | Worst | Volume error | Floor: mean | Worst | Volume error |\n" + "|---" * 7 + "|")
    for with_ends, count in [(False, 0), *((False, n) for n in SHOWN), (True, 0), (True, 3), (True, 6)]:
        words = ["The two ends"] * with_ends + [f"{count} click{'s' * (count > 1)}"] * bool(count)
        cells = [" and ".join(words) or "None"]
        for name in ("product", "floor"):
            overlap, error = scores[name, with_ends][:, count].T
            cells += [f"{overlap.mean():.3f}", f"{overlap.min():.3f}", f"{error.mean():.1%}"]
        print("| " + " | ".join(cells) + " |")
    for name in ("product", "floor"):
        losses = -np.concatenate([np.diff(scores[name, with_ends][..., 0]).ravel() for with_ends in (False, True)])
        print(f"Largest loss from one of {losses.size} clicks, {name}: {losses.max():.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["other-sites", "cross-validation"], metavar="SET")
    add_work_option(parser)
    arguments = parser.parse_args()
    for name in arguments.sets:
        scores = defaultdict(list)
        for seed, (case, library) in enumerate(SETS[name](arguments.work)):
            for key, values in sessions(psl.segment(case.image, library=library), sitk.ReadImage(case.label), seed):
                scores[key].append(values)
        print(f"\n{name}\n")
        report({key: np.array(values) for key, values in scores.items()})


if __name__ == "__main__":
    main()
