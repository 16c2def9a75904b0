"""The level set from a seed, and running the fusion again, on the outside scans and on a large one."""

import argparse
import time

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import ProstateSegmentationLib as psl
from ProstateSegmentationLib.imaging.geometry import spacing_mm, to_lps
from Testing.benchmarks.collection import cases, resampled
from Testing.benchmarks.table import interval, print_header, print_row
from Testing.corrections.drawing import ring


def circle(gland, radius_mm=8.0, axis=0, shift_mm=(0, 0, 0)):
    """Control points in LPS around the centre of a mask, moved by (z, y, x) mm, in the plane across an array axis."""
    centre = np.round(ndimage.center_of_mass(sitk.GetArrayViewFromImage(gland) > 0))
    return to_lps(gland, centre + ring(np.array(shift_mm), radius_mm, axis) / spacing_mm(gland))


def measure(image, label):
    """The automatic and the seeded Dice, the ratio of their volumes, the iterations, and two times."""
    result, seed = psl.segment(image, keep_stages=True), circle(label)
    start = time.perf_counter()
    *_, last = psl.level_set_steps(result, seed)
    seeded = psl.with_level_set(result, last)
    grown = time.perf_counter()
    psl.fuse_again(result, {"lambda_": 0.3})
    seconds = grown - start, time.perf_counter() - grown
    scores = [psl.evaluate(each.gland, label)["dice"] for each in (result, seeded)]
    return *scores, seeded.volume_ml / result.volume_ml, last.iteration, *seconds


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    pairs = [(sitk.ReadImage(case.image), sitk.ReadImage(case.label)) for case in cases("other-sites")]
    automatic, seeded, ratios, iterations, *seconds = np.array([measure(*pair) for pair in pairs]).T
    print_header("Outline", "Dice", "Worst", "Against the automatic one", "Volume", "Iterations")
    print_row("Automatic", f"{automatic.mean():.3f}", f"{automatic.min():.3f}", "", "", "")
    change, span = interval(seeded - automatic, 4), f"{iterations.min():.0f} to {iterations.max():.0f}"
    print_row("From the seed", f"{seeded.mean():.3f}", f"{seeded.min():.3f}", change, f"{ratios.mean() - 1:+.1%}", span)

    image, label = pairs[-1]
    fine_mm = (np.multiply(image.GetSize(), image.GetSpacing()) / (1024, 1024, 40)).tolist()
    large = measure(resampled(image, fine_mm), resampled(sitk.Cast(label, sitk.sitkFloat32), fine_mm) > 0.5)
    print_header("Seconds", "Median", "Slowest", "1024 x 1024 x 40")
    for name, usual, slow in zip(("Level set from a seed", "Fusion again"), seconds, large[-2:], strict=True):
        print_row(name, f"{np.median(usual):.2f}", f"{usual.max():.2f}", f"{slow:.2f}")


if __name__ == "__main__":
    main()
