"""The second paper's experiments, beside Chan-Vese: `python -m Testing.benchmarks.level_set [EXPERIMENT ...]`."""

import argparse
import time
from collections import defaultdict
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from skimage.segmentation import chan_vese, morphological_chan_vese

from ProstateSegmentationLib._shared.arrays import largest_component
from ProstateSegmentationLib.contouring.slices import interpolate_slices, slice_examples
from ProstateSegmentationLib.contouring.tracing import Example, Tracer
from ProstateSegmentationLib.imaging.grid import resample, upright
from ProstateSegmentationLib.levelset.density import SvmDensity
from ProstateSegmentationLib.levelset.evolution import ContourError
from ProstateSegmentationLib.levelset.geometry import signed_distance
from ProstateSegmentationLib.measurement.metrics import dice
from ProstateSegmentationLib.parameters import Parameters
from Testing import figures
from Testing.levelset.mixtures import MIXTURES, best_parzen_error, l1_error
from Testing.real_scans import DATA

PIXEL = np.ones(2)
CHAN_VESE_ITERATIONS = 200


def synthetic(kind, texture=figures.noisy):
    """Nineteen images to train, as published, and five to test."""
    random = np.random.default_rng(0)
    masks = [figures.outline(kind, random) for _ in range(24)]
    examples = [Example(texture(mask, random), mask, PIXEL) for mask in masks]
    yield examples[:19], [(Example(e.image, figures.disc(), PIXEL), e.mask, {}) for e in examples[19:]]


def corpus_callosum():
    """The start is the mean training shape, shifted by 3 pixels each way and dilated by 4."""
    images, labels = (
        [sitk.GetArrayFromImage(sitk.ReadImage(path)) for path in sorted((DATA / "corpus-callosum" / kind).iterdir())]
        for kind in ("images", "labels")
    )
    examples = [Example(image, label > 0, PIXEL) for image, label in zip(images, labels, strict=True)]
    start = _displaced(np.mean([example.mask for example in examples[:10]], axis=0) > 0.5)
    yield examples[:10], [(Example(e.image, start, PIXEL), e.mask, {}) for e in examples[10:]]


def prostate():
    """The middle slice of every third Radboud scan, trained on up to five slices on each side.

    The start is the label of the slice below, displaced as for the corpus callosum.
    """
    for path in sorted((DATA / "radboud" / "images").iterdir())[::3]:
        volume, grid = upright(sitk.ReadImage(path))
        truth = upright(sitk.ReadImage(DATA / "radboud" / "labels" / path.name))[0] > 0
        used, spacing_mm = np.flatnonzero(truth.any(axis=(1, 2))), grid.spacing_mm[1:]
        middle = used[len(used) // 2]
        known = truth & np.isin(np.abs(np.arange(len(truth)) - middle), range(1, 6))[:, None, None]
        start = np.zeros_like(truth)
        start[middle] = _displaced(truth[middle - 1])
        training, starts = slice_examples(volume, known, start, spacing_mm)
        adjacent = {index: signed_distance(0.5 - truth[index], spacing_mm) for index in (middle - 1, middle + 1)}
        yield training, [(starts[middle], truth[middle], {"interpolation": interpolate_slices(adjacent, middle) < 0})]


def _displaced(mask):
    return ndimage.distance_transform_edt(~np.roll(mask, (3, 3), (0, 1))) <= 4


def _chan_vese(image, start, weight):
    """From +-0.5, since it stalls from a signed distance."""
    mask, _, energies = chan_vese(
        image, mu=weight, init_level_set=start - 0.5, max_num_iter=CHAN_VESE_ITERATIONS, extended_output=True
    )
    return mask, len(energies)


def _morphological(image, start, smoothing):
    """It has no stop rule, so the count is of the iterations until it stays within 1% of its last state."""
    states = []
    mask = morphological_chan_vese(image, 60, start, smoothing=smoothing, iter_callback=lambda u: states.append(u > 0))
    return mask > 0, max(step + 1 if dice(state, mask > 0) < 0.99 else 1 for step, state in enumerate(states))


RIVALS = {f"Chan-Vese (mu {mu})": partial(_chan_vese, weight=mu) for mu in (0.03, 0.15)} | {
    f"morphological Chan-Vese (smoothing {count})": partial(_morphological, smoothing=count) for count in (1, 3)
}


def _ours(tracer, start):
    try:
        trace = tracer.trace(start)
    except ContourError:
        return np.zeros_like(start.mask), tracer.parameters.level_set_iterations
    return trace.mask, trace.iterations


def _rival(method, image, phi, grid, start):
    """On the level set's own window and normalisation, and likewise reduced to one solid piece."""
    mask, iterations = method(image, phi < 0)
    mask = np.pad(ndimage.binary_fill_holes(largest_component(mask))[1:-1, 1:-1], 1)
    return resample(mask, grid, start.grid) > 0.5, iterations


def compare(name, trials, rivals):
    """Print mean and worst Dice, iterations and CPU time. A failure counts as Dice 0."""
    rows, learning_s = defaultdict(list), []
    for training, tests in trials:
        for on, learned in (("score", True), ("intensity", False)):
            began = time.process_time()
            tracer = Tracer(training, training[0].spacing_mm, Parameters(), learned, one_scan=name == "prostate")
            learning_s += [time.process_time() - began] * learned
            for start, truth, baselines in tests:
                methods = {"level set": partial(_ours, tracer, start)}
                if rivals:
                    window = tracer.appearance(start)
                    methods |= {key: partial(_rival, method, *window, start) for key, method in rivals.items()}
                for key, method in methods.items():
                    began = time.process_time()
                    mask, iterations = method()
                    rows[f"{key} on {on}"].append((dice(mask, truth), iterations, time.process_time() - began))
                for key, mask in ({"start": start.mask} | baselines).items() if learned else ():
                    rows[key].append((dice(mask, truth), 0, 0))
    print(f"\n{name}: {len(rows['start'])} tests; learning takes {np.mean(learning_s):.1f} CPU s")
    for key, values in sorted(rows.items()):
        overlap, iterations, seconds = np.transpose(values)
        print(
            f"  {key:<52} Dice {overlap.mean():.3f}, worst {overlap.min():.3f};"
            f" {iterations.mean():3.0f} iterations; {seconds.mean():.2f} CPU s",
            flush=True,
        )


def density():
    """500 samples, eight draws of each mixture. Both kernels' widths are tuned against the true density."""
    print("\ndensity")
    for name, mixture in MIXTURES.items():
        rows = []
        for seed in range(8):
            samples = mixture.sample(500, seed)
            fits = (SvmDensity.fit(samples, gamma, tube=0.05) for gamma in (2.8, 3.2, 3.6, 4, 4.5))
            fitted = min(fits, key=partial(l1_error, mixture=mixture))
            rows.append((len(fitted.weights) / 500, l1_error(fitted, mixture), best_parzen_error(samples, mixture)))
        share, error, parzen = np.mean(rows, axis=0)
        print(f"  {name:<20} support vectors {share:.1%}; L1 error {error:.3f}, Parzen {parzen:.3f}", flush=True)


EXPERIMENTS = {kind: partial(synthetic, kind) for kind in figures.SHAPES} | {
    "speckle": partial(synthetic, "egg", figures.speckled),
    "corpus-callosum": corpus_callosum,
    "prostate": prostate,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="EXPERIMENT", help=", ".join(["density", *EXPERIMENTS]))
    parser.add_argument("--alone", action="store_true", help="leave out Chan-Vese, which takes most of the time")
    arguments = parser.parse_args()
    for name in arguments.names or ["density", *EXPERIMENTS]:
        if name == "density":
            density()
        else:
            compare(name, EXPERIMENTS[name](), {} if arguments.alone else RIVALS)


if __name__ == "__main__":
    main()
