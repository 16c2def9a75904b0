"""Backpropagation through the appearance model, in NumPy."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._shared.arrays import Array
from .architecture import Steps, forward
from .layers import apply_layer, blocks, convolve, merge, shrink, slice_windows


def _kernel_gradient(x: Array, slope: Array, shape: tuple[int, ...]) -> Array:
    """That of `convolve`, for the loss's ``slope`` at its output."""
    depth, height, width, inputs, outputs = shape
    padded = np.pad(slope, [(depth // 2,) * 2, (0, 0), (0, 0), (0, 0)])
    reached = np.concatenate([padded[first : first + len(x)] for first in reversed(range(depth))], axis=-1)
    total = sum(rows.T @ reached[part].reshape(len(rows), -1) for part, rows in slice_windows(x, height, width))
    return np.moveaxis(np.reshape(total, (height, width, inputs, depth, outputs)), 3, 0)


def gradients(
    weights: Mapping[str, Array], steps: Steps, x: Array, slope_of: Callable[[Array], Array]
) -> dict[str, Array]:
    """The gradient of a loss for every kernel and bias.

    Parameters
    ----------
    weights, steps
        One network.
    x
        Its folded input.
    slope_of
        Takes the head's folded output to the loss's gradient there.
    """
    tape: list[tuple[str | Sequence[int], Array, Array]] = []

    def taped_layer(name: str, x: Array) -> Array:
        tape.append((name, x, apply_layer(weights, name, x)))
        return tape[-1][2]

    def taped_shrink(x: Array, factors: Sequence[int]) -> Array:
        tape.append((factors, x, shrink(x, factors)))
        return tape[-1][2]

    def taped_merge(coarse: Array, fine: Array) -> Array:
        tape.append(("merge", coarse, fine))
        return merge(coarse, fine)

    slope = slope_of(forward(steps, x, taped_layer, taped_shrink, taped_merge))
    found: dict[str, Array] = {}
    finer = []
    for step, before, after in reversed(tape):
        if step == "merge":
            finer.append(slope)
            slope = blocks(slope, np.floor_divide(after.shape, before.shape)[:3]).sum(axis=1).sum(axis=2).sum(axis=3)
        elif isinstance(step, str):
            kernel = weights[f"{step}.kernel"]
            if step != "head":
                slope = slope * (after > 0)
            found[f"{step}.kernel"] = _kernel_gradient(before, slope, kernel.shape)
            found[f"{step}.bias"] = slope.reshape(-1, slope.shape[-1]).sum(axis=0)
            if before is not x:
                slope = convolve(slope, kernel[::-1, ::-1, ::-1].swapaxes(3, 4))
        else:
            is_largest = blocks(before, step) == after[:, None, :, None, :, None]
            slope = (is_largest * slope[:, None, :, None, :, None]).reshape(before.shape) + finer.pop()
    return found
