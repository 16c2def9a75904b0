"""Self-similarity descriptors (MIND, Heinrich et al. 2012), which compare structure and not brightness."""

import numpy as np

from .._shared.arrays import Array

_OFFSETS = [(0, y, x) for y in (-2, 0, 2) for x in (-2, 0, 2) if y or x] + [(-1, 0, 0), (1, 0, 0)]
_INTENSITY_WEIGHT = 2.5
CHANNELS = len(_OFFSETS) + 1
_MIRRORED = [_OFFSETS.index((z, y, -x)) for z, y, x in _OFFSETS]


def describe(image: Array) -> Array:
    """(z, y, x, 11): likeness of each voxel's 3 x 3 patch to ten neighbours' patches, then its intensity."""
    depth, height, width = image.shape
    padded = np.pad(image.astype(np.float32), [(1, 1), (3, 3), (3, 3)], mode="edge")
    centre = padded[1:-1, 2:-2, 2:-2]
    channels = np.empty((CHANNELS, *image.shape), np.float32)
    distances = channels[:-1]
    for distance, (z, y, x) in zip(distances, _OFFSETS, strict=True):
        squares = np.square(centre - padded[1 + z : 1 + z + depth, 2 + y : 4 + y + height, 2 + x : 4 + x + width])
        rows = squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
        np.add(rows[..., :-2] + rows[..., 1:-1], rows[..., 2:], out=distance)
    distances -= distances.min(axis=0)
    distances *= -1 / (distances.mean(axis=0) + 1e-4)
    np.exp(distances, out=distances)
    channels[-1] = _INTENSITY_WEIGHT * image
    return np.ascontiguousarray(np.moveaxis(channels, 0, -1))


def mirror(descriptor: Array) -> Array:
    """The descriptor of the image flipped left to right. Further channels are just flipped."""
    return np.take(descriptor[..., ::-1, :], [*_MIRRORED, *range(len(_MIRRORED), descriptor.shape[-1])], axis=-1)


def intensity(descriptor: Array) -> Array:
    """The image that a descriptor was made from."""
    return descriptor[..., CHANNELS - 1] / _INTENSITY_WEIGHT
