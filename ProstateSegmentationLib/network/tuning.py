"""Tuning the appearance model's networks on one labelled scan, in NumPy.

One scan is soon learned by heart, so the networks see only simulated variants of it. What is left of that overfitting
differs from scan to scan, and cancels when the changes of several are averaged.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from .._shared.arrays import Array
from .._shared.threads import map_threads
from ..imaging.grid import IN_PLANE_MM
from ..imaging.intensity import normalise
from .appearance import join, split
from .architecture import CLASSES, Steps, encode, fold, orthogonalised
from .gradients import gradients
from .simulation import Subject, simulate

UPDATES = 32
_PATCH = (20, 64, 64)
#: The size of an update, as a share of the spread of its layer's kernel.
_RATE = 0.012
_WARM_UP, _MOMENTUM, _MEMORY = 4, 0.8, 0.98


@dataclass(frozen=True, eq=False)
class Example:
    """A network's input, each voxel's share of gland, and which voxels were scanned. All are folded."""

    encoded: Array
    gland: Array
    valid: Array

    @classmethod
    def simulated(cls, subject: Subject, rng: np.random.Generator) -> "Example":
        """With the subject's own coil and slice thickness, since those are what is to be learned."""
        spacing_mm = np.array([subject.spacing_mm[0], IN_PLANE_MM, IN_PLANE_MM])
        image, valid, shares = simulate(subject, _PATCH, spacing_mm, rng, coil_share=0)
        return cls(
            encode(normalise(image, spacing_mm, valid), valid), fold(1 - shares[..., :1]), fold(valid[..., None])
        )

    def slope(self, logits: Array) -> Array:
        """The gradient, at the head's output, of twice the gland's cross entropy minus its soft Dice."""
        background, peripheral, transition = logits.reshape(-1, CLASSES).T
        truth, valid = self.gland.ravel(), self.valid.ravel().astype(np.float32)
        # The clipping keeps subnormal floats, which are slow, out of the pass backwards.
        gland = expit(np.clip(np.logaddexp(peripheral, transition) - background, -12, 12))
        inner = expit(np.clip(transition - peripheral, -12, 12))
        total = (gland + truth) @ valid + 300
        dice = (2 * (gland * truth) @ valid + 300) / total
        slope = valid * (2 * (gland - truth) / valid.sum() - (2 * truth - dice) / total * gland * (1 - gland))
        return np.stack([-slope, slope * (1 - inner), slope * inner], axis=-1).reshape(logits.shape)


class _Tuner:
    """One network. Kernels follow the Muon optimiser, as in training, and the head and biases follow Adam."""

    def __init__(self, weights: Mapping[str, Array], steps: Steps) -> None:
        self.weights, self._steps = {name: array.astype(np.float32) for name, array in weights.items()}, steps
        self._spreads = {name: self.weights[name.replace(".bias", ".kernel")].std() for name in weights}
        self._means = {name: np.zeros_like(array) for name, array in self.weights.items()}
        self._squares = {name: np.zeros_like(array) for name, array in self.weights.items()}

    def update(self, example: Example, number: int) -> None:
        rate = _RATE * min((number + 1) / _WARM_UP, 1, 1.6 * (1 - number / UPDATES))
        for name, gradient in gradients(self.weights, self._steps, example.encoded, example.slope).items():
            self.weights[name] -= rate * self._spreads[name] * self._direction(name, gradient, number + 1)

    def _direction(self, name: str, gradient: Array, count: int) -> Array:
        """Its elements are of about unit size."""
        mean, squares = self._means[name], self._squares[name]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        if name.endswith(".bias") or name == "head.kernel":
            squares += (1 - _MEMORY) * (gradient**2 - squares)
            return np.asarray(mean / (1 - _MOMENTUM**count) / (np.sqrt(squares / (1 - _MEMORY**count)) + 1e-9))
        ahead = (gradient + _MOMENTUM * (mean - gradient)).reshape(-1, gradient.shape[-1]).T
        even = orthogonalised(ahead / (np.linalg.norm(ahead) + 1e-20))
        return np.asarray(even.T.reshape(gradient.shape) / (even.std() + 1e-12))


def tune(
    arrays: Mapping[str, Array], steps: Steps, subject: Subject, progress: Callable[[float], None]
) -> dict[str, Array]:
    """Tune every network on the outline of one gland. The same input gives the same result.

    Parameters
    ----------
    arrays, steps
        The appearance model, as for `AppearanceModel`.
    subject
        The scan, with slices as thick as those of its working grid. Its zones only vary its contrast.
    progress
        Receives the share done. It may raise to cancel.

    Returns
    -------
    What to add to each of ``arrays``.
    """
    # Scans get different variants, so that no accident of one draw is common to them all.
    rng = np.random.default_rng(round(1000 * subject.radius_mm))
    tuners = [_Tuner(weights, steps) for weights in split(arrays)]

    def update(number: int, job: tuple[_Tuner, np.random.Generator]) -> None:
        job[0].update(Example.simulated(subject, job[1]), number)

    for number in range(UPDATES):
        progress(number / UPDATES)
        map_threads(partial(update, number), zip(tuners, rng.spawn(len(tuners)), strict=True))
    tuned = join([tuner.weights for tuner in tuners])
    return {name: after - arrays[name] for name, after in zip(arrays, tuned.values(), strict=True)}
