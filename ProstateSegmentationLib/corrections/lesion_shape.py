"""The voxels of a lesion that was drawn with closed curves."""

import numpy as np
import SimpleITK as sitk
from scipy.interpolate import PchipInterpolator

from .._shared.arrays import Array, sample
from ..imaging.compressed import CompressedImage
from ..imaging.geometry import Geometry, spacing_mm, to_index, to_lps
from ..imaging.planes import SAME_PLANE_MM, Plane, polygon_distance
from .constraints import Constraints
from .curves import interpolate_curves

#: The cosine of 15 degrees. An ADC map's slices may be tilted a little from the T2's.
_PARALLEL = 0.966
#: `interpolate_curves` is made for glands, so a lesion is stretched to this size each way, on a grid of these cells.
_GLAND_MM, _MARGIN_MM, _CELL_MM = 45.0, 10.0, 1.5


def enclosed(curves: list[Array], scan: sitk.Image) -> CompressedImage:
    """Fill curves, and add no depth that they do not show.

    One curve gives one slice. Parallel curves give the slices from the first to the last. Curves that cross give a
    smooth body through them all.

    Parameters
    ----------
    curves
        Closed (n, 3) polylines in LPS mm, each in one plane.
    scan
        Any image on the scan's grid.

    Returns
    -------
    0 and 1, on that grid.
    """
    geometry = Geometry.of(scan)
    if not curves:
        return CompressedImage.of_voxels(np.zeros((1, 1, 1), np.uint8), geometry)
    first, shape = _box_around(np.concatenate(curves), scan)
    points = to_lps(scan, np.indices(shape).reshape(3, -1).T + first)
    planes = [Plane.through(curve) for curve in curves]
    if all(abs(plane.axes[2] @ planes[0].axes[2]) > _PARALLEL for plane in planes):
        within = _in_stack(points, curves, planes[0], max(scan.GetSpacing()))
    else:
        within = _in_body(points, curves)
    return CompressedImage.of_voxels(within.reshape(shape).astype(np.uint8), geometry, first)


def _box_around(points_lps: Array, scan: sitk.Image) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The first array index and the shape of a box around some points. It lies in the grid, and is never empty."""
    index = to_index(scan, points_lps)
    margin = (max(scan.GetSpacing()) + np.ptp(points_lps, axis=0).max() * _MARGIN_MM / _GLAND_MM) / spacing_mm(scan)
    size = np.array(scan.GetSize()[::-1])
    low = np.clip(np.ceil(index.min(0) - margin), 0, size - 1).astype(int)
    high = np.clip(np.ceil(index.max(0) + margin), low + 1, size).astype(int)
    return tuple(low.tolist()), tuple((high - low).tolist())


def _in_stack(points: Array, curves: list[Array], plane: Plane, slice_mm: float) -> Array:
    """Between two planes, the shape and the centre go over linearly, and the area smoothly, as in a rounded body."""
    sections: list[tuple[float, list[Array]]] = []
    for flat, heights in sorted(map(plane.coordinates, curves), key=lambda pair: pair[1].mean()):
        if not sections or heights.mean() - sections[-1][0] > SAME_PLANE_MM:
            sections.append((heights.mean(), []))
        sections[-1][1].append(flat)
    levels = np.array([level for level, _ in sections])
    centres = np.array([np.concatenate(polygons).mean(axis=0) for _, polygons in sections])
    radii_mm = np.array([np.concatenate(polygons).std(axis=0).mean() for _, polygons in sections])

    flat, heights = plane.coordinates(points)
    # Half-open, so that a curve midway between two slices gets one of them.
    reached = (levels[0] - slice_mm / 2 <= heights.round(4)) & (heights.round(4) < levels[-1] + slice_mm / 2)
    heights = heights.clip(levels[0], levels[-1])
    weights = np.column_stack([np.interp(heights, levels, own) for own in np.eye(len(levels))])
    size_mm = np.sqrt(PchipInterpolator(levels, radii_mm**2)(heights))[:, None] if len(levels) > 1 else radii_mm
    offsets, level = (flat - weights @ centres) / size_mm, np.zeros(len(points))
    for weight, centre, radius_mm, (_, polygons) in zip(weights.T, centres, radii_mm, sections, strict=True):
        near = reached & (weight > 0)
        distances_mm = [polygon_distance(centre + radius_mm * offsets[near], polygon) for polygon in polygons]
        level[near] += weight[near] * np.min(distances_mm, axis=0) / radius_mm
    return np.asarray(level < 0)


def _in_body(points: Array, curves: list[Array]) -> Array:
    edge = np.concatenate(curves)
    axes = Plane.through(edge).axes.T
    corner_mm, size_mm = (edge @ axes).min(axis=0), np.ptp(edge @ axes, axis=0)

    def enlarged(some: Array) -> Array:
        return np.asarray((some @ axes - corner_mm) * _GLAND_MM / size_mm + _MARGIN_MM)

    shape = np.ceil((enlarged(edge).max(axis=0) + _MARGIN_MM) / _CELL_MM).astype(int)
    level = interpolate_curves(Constraints(list(map(enlarged, curves)), shape.tolist(), np.full(3, _CELL_MM)))
    index = enlarged(points) / _CELL_MM
    return np.asarray((sample(level, index.T) < 0) & ((index >= 0) & (index <= shape - 1)).all(axis=1))
