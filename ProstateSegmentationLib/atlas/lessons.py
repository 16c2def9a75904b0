"""What each single scan taught the appearance model: a change to its weights, kept with the scan's atlas.

The library's own networks never change. Lessons are added to a copy of them for each scan that is segmented, so
an atlas that is removed or left out takes all its influence with it.
"""

import io
from collections.abc import Mapping, Sequence

import numpy as np

from .._shared.arrays import Array
from ..network.appearance import join, split
from .atlas import Atlas

#: A change is rounded to steps of this share of its array's root mean square.
_STEP = 0.5
#: A lone lesson counts by half, since nothing cancels what is peculiar to its patient.
_FEWEST = 2
#: Two tuned networks, each seeing both sides, do as well as four.
_NETWORKS = 2


def pupils(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays of those of the appearance model's networks that take lessons."""
    return join(split(arrays)[:_NETWORKS])


def pack_lesson(changes: Mapping[str, Array]) -> bytes:
    """A NumPy .npz file: for the arrays in the order of their names, all their ``counts``, and each one's ``steps``."""
    arrays = [changes[name].ravel() for name in sorted(changes)]
    steps = np.array([_STEP * np.sqrt(np.mean(array**2)) + 1e-12 for array in arrays], np.float32)
    counts = np.concatenate([array / step for array, step in zip(arrays, steps, strict=True)])
    packed = io.BytesIO()
    np.savez_compressed(packed, counts=counts.round().clip(-127, 127).astype(np.int8), steps=steps)
    return packed.getvalue()


def with_lessons(arrays: Mapping[str, Array], teachers: Sequence[Atlas]) -> dict[str, Array]:
    """The arrays of the `pupils`, with the mean of the lessons of these atlases added."""
    names = sorted(arrays)
    ends = np.cumsum([arrays[name].size for name in names])
    taught = {name: array.astype(np.float32) for name, array in arrays.items()}
    for atlas in teachers:
        with np.load(io.BytesIO(atlas.lesson), allow_pickle=False) as lesson:
            parts, steps = np.split(lesson["counts"], ends[:-1]), lesson["steps"] / max(len(teachers), _FEWEST)
        for name, counts, step in zip(names, parts, steps, strict=True):
            taught[name] += step * counts.reshape(arrays[name].shape)
    return taught
