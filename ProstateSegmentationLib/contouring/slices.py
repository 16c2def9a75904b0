"""Tracing the slices of a volume with priors learned from its own labelled slices."""

import numpy as np

from .._shared.arrays import Array
from .._shared.progress import Progress
from ..errors import InputError
from ..io.labels.gaps import interpolate_slices
from ..levelset.evolution import ContourError, VanishedError
from ..levelset.geometry import signed_distance
from ..parameters import Parameters
from .tracing import Example, Trace, Tracer

#: The score learns what neighbouring labels suggest from the labelled slices between others, and needs two of those.
_SLICES_FOR_HINTS = 4


def slice_axis(partial: Array) -> int:
    """The axis along which a label was drawn: the one with the most gaps, or else the fewest slices."""

    def rank(axis: int) -> tuple[float, int]:
        used = _used_slices(np.moveaxis(partial, axis, 0))
        return len(used) / (np.ptp(used) + 1), len(used)

    return min(range(3), key=rank)


def slice_examples(
    volume: Array, partial: Array, start: Array, spacing_mm: Array
) -> tuple[list[Example], dict[int, Example]]:
    """The labelled slices, and by index the others that ``start`` touches, each with what the other labels suggest."""
    labelled = _used_slices(partial).tolist()
    if any(partial[index].all() for index in labelled):
        raise InputError("A training label fills a whole slice; outline the structure alone.")
    distances_mm = _distances_mm(partial, spacing_mm)

    def example(index: int, masks: Array) -> Example:
        hint = interpolate_slices(distances_mm, index) if len(labelled) >= _SLICES_FOR_HINTS else None
        if hint is not None and index in labelled:
            # A left-out slice has twice the gap to bridge, so its hint's bias is not that of the slices between.
            hint = hint - hint[np.abs(distances_mm[index]) < spacing_mm.min()].mean()
        return Example(volume[index], masks[index], spacing_mm, hint)

    starts = {index: example(index, start) for index in _used_slices(start).tolist() if index not in labelled}
    return [example(index, partial) for index in labelled], starts


def trace_slices(
    volume: Array,
    partial: Array,
    start: Array,
    spacing_mm: Array,
    parameters: Parameters,
    learned_score: bool,
    progress: Progress,
) -> Trace:
    """Trace each slice (first axis) that ``start`` touches. A labelled slice among them keeps its label.

    A score from under four slices mistakes unfamiliar parts for background. So between the labelled slices, the result
    then keeps at least what their interpolation and the start share: a convex body holds all of that.
    """
    training, starts = slice_examples(volume, partial, start, spacing_mm)
    if not starts:
        raise InputError("The start lies only on slices that are labelled already; draw it on the slices to be found.")
    tracer = Tracer(training, spacing_mm, parameters, learned_score, one_scan=True)
    mask, iterations, warnings = np.zeros(volume.shape, bool), list[int](), list[str]()
    touched = _used_slices(start)
    mask[touched] = partial[touched]
    distances_mm = _distances_mm(partial, spacing_mm)
    for done, index in enumerate(starts):
        if len(training) < _SLICES_FOR_HINTS:
            mask[index] = (interpolate_slices(distances_mm, index) < 0) & start[index]
        progress("Evolving the contour", 0.5 + 0.5 * done / len(starts))
        try:
            trace = tracer.trace(starts[index])
        except InputError as error:
            if isinstance(error, ContourError) and mask[index].any():
                warnings.append(f"Slice {index + 1}: The contour found no edge, so the slice is interpolated.")
            elif not isinstance(error, VanishedError):
                raise type(error)(f"Slice {index + 1}: {error}") from error
            elif index == max(starts) and not mask[list(starts)].any():
                raise
            else:
                warnings.append(f"Slice {index + 1}: The contour vanished, so the slice is empty.")
        else:
            mask[index] |= trace.mask
            iterations.append(trace.iterations)
            warnings += [f"Slice {index + 1}: {warning}" for warning in trace.warnings]
    return Trace(mask, max(iterations, default=0), tuple(warnings))


def _distances_mm(partial: Array, spacing_mm: Array) -> dict[int, Array]:
    """The signed distance on each labelled slice."""
    return {index: signed_distance(0.5 - partial[index], spacing_mm) for index in _used_slices(partial).tolist()}


def _used_slices(mask: Array) -> Array:
    return np.flatnonzero(mask.any(axis=(1, 2)))
