"""The weight delta that fine-tuning on one scan gives the appearance model. It is stored with that scan's atlas.

The library's own networks never change. Deltas are added to a copy of them for each scan that is segmented, so an
atlas that is removed or left out takes all its influence with it.
"""

import io
from collections.abc import Mapping, Sequence

import numpy as np

from .._shared.arrays import Array
from ..network.appearance import join, split
from .atlas import Atlas

#: A delta is rounded to steps of this share of its array's root mean square.
_STEP = 0.5
#: A lone delta counts by half, since nothing cancels what is peculiar to its patient.
_FEWEST = 2
#: Two fine-tuned networks, each seeing both sides, do as well as four.
_NETWORKS = 2
#: Voxel sizes that differ by less than the first share are one protocol's; from the second on, another scanner's.
_SAME_PROTOCOL, _OTHER_PROTOCOL = 0.12, 0.24
#: The weight of a delta from another scanner, beside 1 for the same scanner.
_OTHER_SCANNER_WEIGHT = 0.4


def voxel_size_similarity(atlas: Atlas, spacing_mm: Array) -> float:
    """From 1 for a scan with the atlas's slice spacing and pixel size, and so probably from its scanner, to 0."""
    slices, rows, columns = np.log(atlas.spacing_mm / spacing_mm)
    return float(np.interp(np.hypot(slices, (rows + columns) / 2), (_SAME_PROTOCOL, _OTHER_PROTOCOL), (1, 0)))


def tunable_weights(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The arrays of those of the appearance model's networks that are fine-tuned."""
    return join(split(arrays)[:_NETWORKS])


def pack_delta(changes: Mapping[str, Array]) -> bytes:
    """A NumPy .npz file: for the arrays in the order of their names, all their ``counts``, and each one's ``steps``."""
    arrays = [changes[name].ravel() for name in sorted(changes)]
    steps = np.array([_STEP * np.sqrt(np.mean(array**2)) + 1e-12 for array in arrays], np.float32)
    counts = np.concatenate([array / step for array, step in zip(arrays, steps, strict=True)])
    packed = io.BytesIO()
    np.savez_compressed(packed, counts=counts.round().clip(-127, 127).astype(np.int8), steps=steps)
    return packed.getvalue()


def with_deltas(arrays: Mapping[str, Array], atlases: Sequence[Atlas], spacing_mm: Array) -> dict[str, Array]:
    """Add the atlases' mean delta to the `tunable_weights`, weighted by their similarity to a (z, y, x) voxel size."""
    similarities = [voxel_size_similarity(atlas, spacing_mm) for atlas in atlases]
    weights = np.interp(similarities, (0, 1), (_OTHER_SCANNER_WEIGHT, 1))
    weights /= weights.sum() * max(_FEWEST / len(atlases), 1)
    names = sorted(arrays)
    ends = np.cumsum([arrays[name].size for name in names])
    tuned = {name: array.astype(np.float32) for name, array in arrays.items()}
    for atlas, weight in zip(atlases, weights.tolist(), strict=True):
        with np.load(io.BytesIO(atlas.weight_delta), allow_pickle=False) as delta:
            parts, steps = np.split(delta["counts"], ends[:-1]), delta["steps"] * weight
        for name, counts, step in zip(names, parts, steps, strict=True):
            tuned[name] += step * counts.reshape(arrays[name].shape)
    return tuned
