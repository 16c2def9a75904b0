"""Seed curves as a hurried user would draw them on a reference mask."""

import numpy as np
from scipy import ndimage
from skimage.measure import find_contours

from ProstateSegmentationLib._shared.arrays import largest_component
from ProstateSegmentationLib.imaging.planes import spaced_evenly


def clicks(truth, spacing_mm, height, random, *, count=8, jitter_mm=1.0, axis=0):
    """Control points around the slice at a share of the mask's height, as fractional (z, y, x) indices.

    They are evenly spaced from a random place on the edge, and jittered along both axes of the slice.
    """
    slices, step_mm = np.moveaxis(truth, axis, 0), np.delete(spacing_mm, axis)
    used = np.flatnonzero(slices.any(axis=(1, 2)))
    index = round(used[0] + height * (used[-1] - used[0]))
    section = np.pad(ndimage.binary_fill_holes(largest_component(slices[index])), 1)
    edge_mm = (max(find_contours(section, 0.5), key=len)[:-1] - 1) * step_mm
    dense_mm = spaced_evenly(np.roll(edge_mm, random.integers(len(edge_mm)), axis=0), 0.1)
    points_mm = dense_mm[np.arange(count) * len(dense_mm) // count] + random.normal(0, jitter_mm, (count, 2))
    return np.insert(points_mm / step_mm, axis, index, axis=1)
