"""What a hurried user gains from seed curves, with the built-in library on other hospitals' scans."""

import argparse
import time
from collections import defaultdict

import numpy as np
import SimpleITK as sitk

import ProstateSegmentationLib as psl
from ProstateSegmentationLib._shared.arrays import bounding_box
from ProstateSegmentationLib.corrections.constraints import Constraints
from ProstateSegmentationLib.corrections.curves import interpolate_curves
from ProstateSegmentationLib.imaging.curves import closed_spline
from ProstateSegmentationLib.imaging.geometry import spacing_mm, to_lps
from ProstateSegmentationLib.imaging.grid import turning
from ProstateSegmentationLib.measurement.metrics import dice
from Testing.benchmarks.collection import cases
from Testing.benchmarks.hurried_user import clicks

HEIGHTS = (0.15, 0.5, 0.85)


def curves_alone(points, truth, step_mm):
    """The Dice of a surface through the curves that never saw the image."""
    box = bounding_box(truth, 20, step_mm)
    corner = np.array([part.start for part in box])
    constraints = Constraints([closed_spline(p - corner) * step_mm for p in points], truth[box].shape, step_mm)
    return dice(interpolate_curves(constraints) < 0, truth[box])


def trials(case, random):
    """For each way of drawing: its name, the Dice, and the seconds that `refine` took."""
    label = sitk.ReadImage(case.label)
    truth, step_mm, axis = sitk.GetArrayFromImage(label) > 0, spacing_mm(label), turning(label)[0][0]
    result = psl.segment(case.image)
    yield "No curve", dice(sitk.GetArrayFromImage(result.gland) > 0, truth), np.nan
    hurried = [clicks(truth, step_mm, height, random, axis=axis) for height in HEIGHTS]
    careful = clicks(truth, step_mm, 0.5, random, count=24, jitter_mm=0, axis=axis)
    for name, points in (("One curve", hurried[1:2]), ("Three curves", hurried), ("One exact curve", [careful])):
        began = time.perf_counter()
        refined = psl.refine(result, [to_lps(label, curve) for curve in points])
        seconds = time.perf_counter() - began
        yield name, dice(sitk.GetArrayFromImage(refined.gland) > 0, truth), seconds
    yield "Three curves alone, interpolated", curves_alone(hurried, truth, step_mm), np.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=int, help="use only the first so many scans")
    rows = defaultdict(list)
    for seed, case in enumerate(cases("other-sites")[: parser.parse_args().scans]):
        for name, overlap, seconds in trials(case, np.random.default_rng(seed)):
            rows[name].append((overlap, seconds))
        print(case.name, *(f"{values[-1][0]:.3f}" for values in rows.values()), flush=True)
    automatic = np.array(rows["No curve"])[:, 0]
    print("\n| Curves | Mean Dice | Worst | Largest loss | Refine, median s | Refine, longest s |\n" + "|---" * 6 + "|")
    for name, values in rows.items():
        overlap, seconds = np.transpose(values)
        cells = [name, f"{overlap.mean():.3f}", f"{overlap.min():.3f}", f"{max((automatic - overlap).max(), 0):.3f}"]
        cells += ["" if np.isnan(value) else f"{value:.2f}" for value in (np.median(seconds), seconds.max())]
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
