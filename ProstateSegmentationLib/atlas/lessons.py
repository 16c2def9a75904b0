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
#: Voxel sizes that differ by less than the first share are one protocol's; from the second on, another scanner's.
_SAME_PROTOCOL, _OTHER_PROTOCOL = 0.12, 0.24
#: The weight of a lesson from another scanner, beside a familiar one's 1.
_FOREIGN = 0.4


def familiarity(atlas: Atlas, spacing_mm: Array) -> float:
    """From 1 for a scan with the atlas's slice spacing and pixel size, and so probably from its scanner, to 0."""
    slices, rows, columns = np.log(atlas.spacing_mm / spacing_mm)
    return float(np.interp(np.hypot(slices, (rows + columns) / 2), (_SAME_PROTOCOL, _OTHER_PROTOCOL), (1, 0)))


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


def with_lessons(arrays: Mapping[str, Array], teachers: Sequence[Atlas], spacing_mm: Array) -> dict[str, Array]:
    """The arrays of the `pupils` with the mean lesson of these atlases, for a scan of this (z, y, x) voxel size.

    Familiar atlases count more.
    """
    weights = np.interp([familiarity(atlas, spacing_mm) for atlas in teachers], (0, 1), (_FOREIGN, 1))
    weights /= weights.sum() * max(_FEWEST / len(teachers), 1)
    names = sorted(arrays)
    ends = np.cumsum([arrays[name].size for name in names])
    taught = {name: array.astype(np.float32) for name, array in arrays.items()}
    for atlas, weight in zip(teachers, weights.tolist(), strict=True):
        with np.load(io.BytesIO(atlas.lesson), allow_pickle=False) as lesson:
            parts, steps = np.split(lesson["counts"], ends[:-1]), lesson["steps"] * weight
        for name, counts, step in zip(names, parts, steps, strict=True):
            taught[name] += step * counts.reshape(arrays[name].shape)
    return taught
