"""Moving a surface onto points that a person clicked on the edge, by Gaussian processes of three widths.

A surface is the zero level of a (z, y, x) function that is negative inside. Points are (n, 3), in mm from the first
voxel. At an anchor, the function stays as it is.
"""

from collections.abc import Sequence

import numpy as np

from .._shared.arrays import Array, sample, smooth

#: Gaussian kernels: (share of the variance, correlation lengths in mm along z, y and x).
Kernels = Sequence[tuple[float, tuple[float, float, float]]]
#: An outline's errors go together about half as far from slice to slice as within one.
WIDE: Kernels = ((1.0, (11.0, 22.0, 18.0)),)
NARROW: Kernels = ((1.0, (3.0, 5.5, 5.5)),)
PINNING: Kernels = ((0.3, (1.5, 1.5, 1.5)), (0.7, (2.0, 4.0, 4.0)))
NOISE = 0.05
#: The noise leaves part of each gap, which matters where the level function is flat.
_PINNING_ROUNDS = 2
#: A click is itself off by about this much.
CLICK_ERROR_MM = 0.5
#: The share of the wide error that only parts which face the same way have in common.
_FACING = 0.8
#: The narrow error's variance beside the wide one's, at a point within the outline and at one outside it. People
#: click the largest errors first, so it grows by a share of that with each point.
_NARROW_INSIDE, _NARROW_OUTSIDE, _NARROWER = 0.5, 0.9, 0.7
#: So far to each side of a point in its slice, the level function is at least so far from zero.
_BESIDE_MM, _BESIDE_LEVEL = 2.5, 0.8
#: On the way from a far point to the old surface, it is checked at this step, and has at least this slope.
_PATH_STEP_MM, _PATH_SLOPE = 3.0, 0.5
_MOST_PATH_KNOTS = 500
#: A point nearer than this to its slice's contour needs no more than the processes.
_WIDENING_GAP_MM = 3.0
#: The least width of the contour that reaches out to a point, as a share of its length.
_LEAST_WIDTH = 0.45
_FAR_OUTSIDE_MM = 100.0
#: Two points contradict each other if, seen from the gland's centre, one hides the other: their distance across the
#: line of sight is under this length, or under this share of their distance along it.
_SAME_PLACE_MM, _SAME_RAY = 1.5, 0.3


def standing(points_mm: Array, centre_mm: Array) -> Array:
    """Which of (n, 3) points, oldest first, no later one contradicts."""
    rays = points_mm - centre_mm
    between = rays[:, None] - rays
    sight = rays[:, None] + rays
    along = np.abs((between * sight).sum(2)) / (np.linalg.norm(sight, axis=2) + 1e-9)
    across = np.sqrt(np.maximum((between**2).sum(2) - along**2, 0))
    hidden = (across < np.maximum(_SAME_PLACE_MM, _SAME_RAY * along)) & (rays @ rays.T > 0)
    return np.asarray(~np.triu(hidden, 1).any(axis=1))


def beyond_error(gaps_mm: Array, error_mm: float) -> Array:
    """Gaps, shrunk where a person's own error could explain them: such a gap says little about the surface nearby."""
    return np.asarray(gaps_mm**3 / (gaps_mm**2 + (2 * error_mm) ** 2))


def spread(
    level: Array,
    phi: Array,
    spacing_mm: Array,
    points_mm: Array,
    anchors_mm: Array,
    earlier: int = 0,
) -> Array:
    """Move a surface by the part of the points' gaps that a wide region is likely to share.

    Parameters
    ----------
    level, phi, spacing_mm
        The level function, the surface's signed distance, and their voxel size.
    points_mm, anchors_mm
        The points, oldest first, and the anchors.
    earlier
        How many other corrections, such as ends, have removed large errors already.
    """
    slopes = np.stack([*np.gradient(smooth(phi, 3.0, spacing_mm), *spacing_mm.tolist())], axis=-1)
    normals = slopes * np.sqrt(_FACING / (np.einsum("...i,...i", slopes, slopes) + 0.05))[..., None]
    directions = np.concatenate([normals, np.full_like(normals[..., :1], np.sqrt(1 - _FACING))], axis=-1)
    knots_mm, gaps = _knots(level, spacing_mm, points_mm, anchors_mm)
    facing = values_at(directions, spacing_mm, knots_mm)

    age = np.append(earlier + np.arange(len(points_mm)), np.zeros(len(anchors_mm)))
    size = np.sqrt(np.where(gaps > 0, _NARROW_INSIDE, _NARROW_OUTSIDE) * (1 + _NARROWER * age))
    covariance = np.outer(size, size) * (_covariance(knots_mm, knots_mm, NARROW) + NOISE * np.eye(len(gaps)))
    covariance += _covariance(knots_mm, knots_mm, WIDE) * (facing @ facing.T)
    weights = np.linalg.solve(covariance, beyond_error(gaps, CLICK_ERROR_MM))
    heights = facing * weights[:, None]
    return np.asarray(
        level
        + sum(directions[..., n] * bumps(level.shape, spacing_mm, knots_mm, heights[:, n], WIDE) for n in range(4))
    )


def reach_points(level: Array, phi: Array, spacing_mm: Array, points_mm: Array, anchors_mm: Array) -> Array:
    """Close most of the gaps with the narrow kernel, such that a far point gets no island or cavity of its own.

    The straight path from each point to the old surface, whose signed distance is ``phi``, changes sides all along.
    """
    knots_mm, gaps = _knots(level, spacing_mm, points_mm, anchors_mm)
    paths = _paths(phi, spacing_mm, points_mm)
    return displace(level, spacing_mm, knots_mm, beyond_error(gaps, CLICK_ERROR_MM), NARROW, *paths)


def widened_to_points(section: Array, spacing_mm: Array, inside_mm: Array, points_mm: Array) -> Array:
    """Let a slice's contour reach out to each point well beyond it, as half an ellipse of its own width.

    The surface grazes an end slice, so a point there can be near to it and yet far from the slice's contour. The
    processes alone would give it an island or a square tab.

    Parameters
    ----------
    section, spacing_mm
        One (y, x) slice of the level function after the processes, and its pixel size.
    inside_mm
        (n, 2) positions that fill the contour before them.
    points_mm
        (m, 2), in the same slice.
    """
    ellipses, shares = np.full_like(section, _FAR_OUTSIDE_MM), np.zeros_like(section)
    for point_mm in points_mm if len(inside_mm) else ():
        if np.linalg.norm(inside_mm - point_mm, axis=1).min() < _WIDENING_GAP_MM:
            continue
        centre_mm = inside_mm.mean(axis=0)
        length_mm = np.linalg.norm(point_mm - centre_mm)
        along = (point_mm - centre_mm) / length_mm
        across = np.array([-along[1], along[0]])
        # An ellipse's half-width is twice the standard deviation of its pixels.
        width_mm = max(2 * float((inside_mm @ across).std()), _LEAST_WIDTH * length_mm)
        offsets_mm = np.moveaxis(np.indices(section.shape), 0, -1) * spacing_mm - centre_mm
        ahead, aside = offsets_mm @ along / length_mm, offsets_mm @ across / width_mm
        distance_mm = (np.hypot(ahead, aside) - 1) * min(width_mm, length_mm)
        np.minimum(ellipses, distance_mm, out=ellipses, where=ahead > 0)
        np.maximum(shares, ahead.clip(0, 1) ** 2, out=shares)
    # Towards a point, its ellipse takes over from the processes.
    return np.asarray((1 - shares) * np.minimum(section, ellipses) + shares * ellipses)


def pin_points(level: Array, spacing_mm: Array, points_mm: Array, anchors_mm: Array) -> Array:
    """Close the last gaps at the points. One in the middle of a slice gets gland on one side of it in that slice.

    Near the apex and the base, the surface could else touch the slice at the point, and leave no contour to be seen.
    """
    heights = points_mm[:, 0] / spacing_mm[0]
    in_slice_mm = points_mm[np.abs(heights - np.round(heights)) < 1e-3]
    steps_mm = _BESIDE_MM * np.array([[0, 1, 0], [0, 0, 1]])
    slopes = sum(
        np.outer(np.subtract(*(values_at(level, spacing_mm, in_slice_mm + side * step) for side in (1, -1))), step)
        for step in steps_mm
    ) + np.array([0, 1e-6, 0])
    outwards_mm = _BESIDE_MM * slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    beside_mm = np.concatenate([in_slice_mm + outwards_mm, in_slice_mm - outwards_mm])
    bounds = np.repeat([_BESIDE_LEVEL, -_BESIDE_LEVEL], len(in_slice_mm))
    for _ in range(_PINNING_ROUNDS):
        knots_mm, gaps = _knots(level, spacing_mm, points_mm, anchors_mm)
        level = displace(level, spacing_mm, knots_mm, gaps, PINNING, beside_mm, bounds)
    return level


def displace(
    level: Array, spacing_mm: Array, knots_mm: Array, gaps: Array, kernels: Kernels, held_mm: Array, bounds: Array
) -> Array:
    """Add to a level function the mean of a Gaussian process that is all but ``gaps`` at the knots.

    At the (m, 3) positions ``held_mm``, the sum also takes the sign of ``bounds``, and at least their size.
    """
    moved = _with_process(level, spacing_mm, knots_mm, gaps, kernels)
    shares = values_at(moved, spacing_mm, held_mm) / bounds
    if (shares >= 1).all():
        return moved
    gaps = np.append(gaps, bounds * np.maximum(shares, 1) - values_at(level, spacing_mm, held_mm))
    return _with_process(level, spacing_mm, np.concatenate([knots_mm, held_mm]), gaps, kernels)


def values_at(volume: Array, spacing_mm: Array, points_mm: Array) -> Array:
    """A volume's values at points, of which there may be none."""
    return sample(volume, (points_mm / spacing_mm).T) if len(points_mm) else np.zeros(0, np.float32)


def bumps(shape: Sequence[int], spacing_mm: Array, centres_mm: Array, heights: Array, kernels: Kernels) -> Array:
    """The sum of the kernels around (n, 3) centres, with (n,) heights. Each kernel costs one matrix product."""
    total = np.zeros(shape, np.float32)
    for share, lengths in kernels:
        z, y, x = (
            np.exp(-np.minimum(np.subtract.outer(np.arange(count) * step, at) ** 2 / (2 * length**2), 20), dtype="f4")
            for count, step, at, length in zip(shape, spacing_mm, centres_mm.T, lengths, strict=True)
        )
        total += (z[:, None] * (y * (share * heights).astype(np.float32))) @ x.T
    return total


def _paths(phi: Array, spacing_mm: Array, points_mm: Array) -> tuple[Array, Array]:
    """Positions between the far points and the surface, and the bound on the level function at each."""
    gaps_mm = values_at(phi, spacing_mm, points_mm)
    far = np.abs(gaps_mm) > 2 * _PATH_STEP_MM
    edge_mm = np.argwhere(np.abs(phi) <= max(spacing_mm.min(), np.abs(phi).min())) * spacing_mm
    paths_mm, bounds = [np.empty((0, 3))], [np.empty(0)]
    for point_mm, gap_mm in zip(points_mm[far], gaps_mm[far], strict=True):
        foot_mm = edge_mm[((edge_mm - point_mm) ** 2).sum(1).argmin()]
        paths_mm.append(np.linspace(point_mm, foot_mm, int(abs(gap_mm) / _PATH_STEP_MM) + 1)[1:])
        bounds.append(np.linspace(0, -_PATH_SLOPE * gap_mm, len(paths_mm[-1]) + 1)[1:])
    every = max(sum(map(len, bounds)) // _MOST_PATH_KNOTS, 1)
    return np.concatenate(paths_mm)[::every], np.concatenate(bounds)[::every]


def _knots(level: Array, spacing_mm: Array, points_mm: Array, anchors_mm: Array) -> tuple[Array, Array]:
    """The points and the anchors, and what is to be added at each."""
    gaps = np.append(-values_at(level, spacing_mm, points_mm), np.zeros(len(anchors_mm)))
    return np.concatenate([points_mm, anchors_mm]), gaps


def _covariance(first_mm: Array, second_mm: Array, kernels: Kernels) -> Array:
    squared = (first_mm[:, None] - second_mm) ** 2
    return np.asarray(sum(share * np.exp(-squared @ (0.5 / np.square(lengths))) for share, lengths in kernels))


def _with_process(level: Array, spacing_mm: Array, knots_mm: Array, gaps: Array, kernels: Kernels) -> Array:
    weights = np.linalg.solve(_covariance(knots_mm, knots_mm, kernels) + NOISE * np.eye(len(gaps)), gaps)
    return np.asarray(level + bumps(level.shape, spacing_mm, knots_mm, weights, kernels))
