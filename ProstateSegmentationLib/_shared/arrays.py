"""Fast filtering and sampling of small volumes, shared by the numerical packages.

Volumes are indexed (z, y, x). Channels, if any, come last.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

Array = NDArray[Any]
Box = tuple[slice, ...]

#: A volume with more voxels than this does not fit the processor's cache, and is shrunk piece by piece.
_LARGE_VOXELS = 3_000_000
_ROWS_AT_ONCE = 8


def apply_matrices(volume: Array, matrices: Sequence[Array | None]) -> Array:
    """Multiply each axis of a volume by a matrix.

    Parameters
    ----------
    volume
        (z, y, x), perhaps with channels.
    matrices
        For each leading axis, a (new length, old length) matrix, or None to leave it.

    Returns
    -------
    A float32 volume of the new lengths.
    """
    rows = matrices[1] if volume.ndim == len(matrices) == 3 else None
    if rows is not None and volume.size > _LARGE_VOXELS and 2 * len(rows) <= volume.shape[1]:
        volume, matrices = _with_fewer_rows(volume, rows), [matrices[0], None, matrices[2]]
    volume = np.asarray(volume, np.float32)
    for axis, matrix in enumerate(matrices):
        if matrix is None:
            continue
        before, after = volume.shape[:axis], volume.shape[axis + 1 :]
        if after:
            flat = matrix @ volume.reshape(-1, volume.shape[axis], int(np.prod(after)))
        else:
            flat = volume.reshape(-1, volume.shape[axis]) @ matrix.T
        volume = flat.reshape(*before, len(matrix), *after)
    return volume


def _with_fewer_rows(volume: Array, matrix: Array) -> Array:
    """Multiply the y axis by a banded matrix. Any view of any type is read once, and never copied whole."""
    fewer = np.empty((len(volume), len(matrix), volume.shape[2]), np.float32)
    for first in range(0, len(matrix), _ROWS_AT_ONCE):
        rows = slice(first, first + _ROWS_AT_ONCE)
        used = np.flatnonzero(matrix[rows].any(axis=0))
        band = slice(used[0], used[-1] + 1)
        weights = np.ascontiguousarray(matrix[rows, band], np.float32)
        for section, shrunk in zip(volume, fewer, strict=True):
            np.matmul(weights, np.ascontiguousarray(section[band], np.float32), out=shrunk[rows])
    return fewer


@lru_cache(maxsize=512)
def _gaussian_matrix(length: int, sigma: float) -> Array:
    distance = np.subtract.outer(np.arange(length), np.arange(length)) / sigma
    # Far weights would be subnormal floats, which slow a matrix product a hundredfold.
    weights = np.where(np.abs(distance) < 5, np.exp(-0.5 * distance**2), 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def smooth(volume: Array, sigma_mm: float, spacing_mm: Sequence[float] | Array) -> Array:
    """Gaussian blur, renormalised at the edges so that a constant stays constant.

    Parameters
    ----------
    volume
        (z, y, x) or (y, x), perhaps with channels.
    sigma_mm
        The standard deviation. An axis on which it is under a fifth of a voxel is left as it is.
    spacing_mm
        The voxel size along each axis to blur.

    Returns
    -------
    A float32 volume of the same shape.
    """
    sigmas = (round(sigma_mm / float(step), 3) for step in spacing_mm)
    return apply_matrices(
        volume,
        [_gaussian_matrix(n, s) if s > 0.2 else None for n, s in zip(volume.shape, sigmas, strict=False)],
    )


def smooth_within(volume: Array, valid: Array, sigma_mm: float, spacing_mm: Sequence[float] | Array) -> Array:
    """Gaussian blur that draws on ``valid`` voxels alone.

    Parameters
    ----------
    volume, sigma_mm, spacing_mm
        As in `smooth`.
    valid
        A mask of the same shape. Far from it, the result is zero.
    """
    weight = np.asarray(valid, np.float32)
    return smooth(volume * weight, sigma_mm, spacing_mm) / (smooth(weight, sigma_mm, spacing_mm) + 1e-6)


def interpolation_matrix(positions: Array, length: int, width: float = 1.0) -> Array:
    """Weights that sample an axis at fractional indices, holding its end values beyond it.

    Parameters
    ----------
    positions
        (n,) fractional indices.
    length
        That of the axis.
    width
        In voxels. 1 is linear interpolation; a wider tent also averages, against aliasing.

    Returns
    -------
    (n, length), with rows that sum to 1.
    """
    clamped = np.clip(positions, 0, length - 1)
    weights = np.maximum(1 - np.abs(np.subtract.outer(clamped, np.arange(length))) / width, 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def pool(volume: Array, factors: Sequence[int]) -> Array:
    """Mean over blocks; a last block that is not full averages what it has.

    Parameters
    ----------
    volume
        (z, y, x), perhaps with channels.
    factors
        A block's size along each axis, in voxels.
    """

    def matrix(length: int, factor: int) -> Array:
        member = np.equal.outer(np.arange(-(-length // factor)), np.arange(length) // factor)
        return (member / member.sum(1, keepdims=True)).astype(np.float32)

    return apply_matrices(
        volume, [matrix(n, f) if f > 1 else None for n, f in zip(volume.shape, factors, strict=False)]
    )


def sampler(points: Array, shape: Sequence[int]) -> sparse.csr_array:
    """Trilinear sampling as a sparse matrix. Edge values are held beyond the volume.

    Parameters
    ----------
    points
        (3, ...) fractional indices.
    shape
        That of the volumes to sample.

    Returns
    -------
    (points, voxels): multiply a flattened volume by it.
    """
    count = points[0].size
    columns, weights = np.zeros((1, count), np.int32), np.ones((1, count), np.float32)
    for position, length in zip(points, shape[:3], strict=True):
        position = np.clip(position.ravel(), 0, length - 1).astype(np.float32)
        low = position.astype(np.int32)
        fraction = position - low.astype(np.float32)
        columns = np.concatenate([columns * length + low, columns * length + np.minimum(low + 1, length - 1)])
        weights = np.concatenate([weights * (1 - fraction), weights * fraction])
    rows = np.arange(0, 8 * count + 1, 8, dtype=np.int32)
    return sparse.csr_array((weights.T.ravel(), columns.T.ravel(), rows), shape=(count, int(np.prod(shape[:3]))))


def sample(volume: Array, points: Array) -> Array:
    """Trilinear samples of a volume. Edge values are held beyond it.

    Parameters
    ----------
    volume
        (z, y, x), perhaps with channels.
    points
        (3, ...) fractional indices.

    Returns
    -------
    (..., channels), or (...) without channels.
    """
    matrix = sampler(points, volume.shape)
    flat = matrix @ np.asarray(volume, np.float32).reshape(matrix.shape[1], -1)
    return np.asarray(flat).reshape(*points.shape[1:], *volume.shape[3:])


def largest_component(mask: Array) -> Array:
    """The largest connected piece of a mask; an empty mask stays empty."""
    pieces, count = ndimage.label(mask)
    if count == 0:
        return np.zeros(mask.shape, bool)
    return np.asarray(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax())


def bounding_box(mask: Array, margin_mm: float, spacing_mm: Sequence[float] | Array) -> Box:
    """Slices around a mask that is not empty, widened by a margin and kept inside the volume.

    Parameters
    ----------
    mask
        Of any dimension.
    margin_mm
        Added on every side, rounded up to whole voxels.
    spacing_mm
        The voxel size along each axis.
    """
    box = []
    for axis, step in enumerate(spacing_mm):
        used = np.flatnonzero(mask.any(axis=tuple(a for a in range(mask.ndim) if a != axis)))
        margin = int(np.ceil(margin_mm / step))
        box.append(slice(max(int(used[0]) - margin, 0), min(int(used[-1]) + 1 + margin, mask.shape[axis])))
    return tuple(box)


def enclosing_box(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds one or more others. An empty one counts too, where it lies."""
    return tuple(
        slice(int(min(side.start for side in sides)), int(max(side.stop for side in sides)))
        for sides in zip(*boxes, strict=True)
    )


def dice(a: Array, b: Array) -> float:
    """Twice the shared non-zero voxels over the sum of both counts. Two empty masks agree fully."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(np.logical_and(a, b)) / total) if total else 1.0


def millilitres(voxel_count: float | np.number, spacing_mm: Sequence[float] | Array) -> float:
    """The volume of so many voxels."""
    return float(voxel_count * np.prod(spacing_mm) / 1000)


def fill_from_nearest(labels: Array, spacing_mm: Sequence[float] | Array) -> Array:
    """``labels``, which are not all zero, with each zero replaced by the nearest other value."""
    nearest = ndimage.distance_transform_edt(labels == 0, spacing_mm, return_distances=False, return_indices=True)
    return np.asarray(labels[tuple(nearest)])
