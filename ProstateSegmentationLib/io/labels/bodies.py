"""One lesion for each body: parting those that share a value, and joining the values of an interpolated edge."""

import numpy as np
from scipy import ndimage

from ..._shared.arrays import Array, bounding_box, millilitres, smooth

#: Pieces are one body if no more than this lies between them in a slice, or one empty slice does.
_BRIDGE_MM = 3.0
#: A piece is a stray speck if it is under this size, and under this share of the largest body beside it.
_SPECK_ML, _SPECK_SHARE = 0.03, 0.1
#: Of the highest value of a soft map: where its bodies end, and what one must reach to be a lesion.
_FLOOR, _LOWEST_PEAK = 0.05, 0.25
#: An interpolated edge surrounds this share of the highest value in its slices, and is no thicker than this.
_SURROUNDED, _EDGE_MM = 0.75, 4.5


def separate_bodies(mask: Array, spacing_mm: Array) -> tuple[list[Array], int]:
    """The bodies of a mask that lie apart, the largest first, and the number of stray specks that are in none."""
    sizes = np.maximum(np.round(_BRIDGE_MM / spacing_mm), 1).astype(int) + 1
    labels, count = ndimage.label(ndimage.maximum_filter(mask, sizes, mode="constant"), np.ones((3, 3, 3)))
    labels *= mask
    voxels = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    least = min(_SPECK_ML / millilitres(1, spacing_mm), _SPECK_SHARE * voxels.max())
    bodies = [labels == index + 1 for index in np.argsort(-voxels, kind="stable") if voxels[index] >= least]
    return bodies, count - len(bodies)


def count_bodies(values: Array) -> int:
    """How many bodies `with_sharp_edges` would find in a soft map."""
    return int(ndimage.label(values > _LOWEST_PEAK * values.max())[1])


def with_sharp_edges(values: Array, spacing_mm: Array, *, is_soft: bool) -> tuple[Array, bool]:
    """Cut each body that has a sloping edge at half its own height, and give all of it that height.

    Parameters
    ----------
    values
        (z, y, x), with a positive value somewhere: grades, confidences or likelihoods.
    spacing_mm
        The voxel size.
    is_soft
        Whether every body has such an edge. Otherwise values that merely touch stay as they are.

    Returns
    -------
    The new values, and whether any body was cut.
    """
    top = values.max()
    marked = values > (_FLOOR * top if is_soft else 0)
    around = bounding_box(marked, _EDGE_MM, spacing_mm)
    sharp, was_cut = np.where(marked, values, 0), False
    labels = ndimage.label(marked[around], np.ones((3, 3, 3)))[0]
    for number, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(side.start - 2, 0), side.stop + 2) for side in tight)
        body = labels[box] == number
        own = values[around][box] * body
        peak = own.max()
        if is_soft or _has_sloping_edge(own, spacing_mm):
            inside = _upper_half(own, spacing_mm) & (peak >= _LOWEST_PEAK * top or not is_soft)
            sharp[around][box][body] = (peak * inside)[body]
            was_cut = True
    return sharp, was_cut


def _has_sloping_edge(body: Array, spacing_mm: Array) -> bool:
    """Whether a body's lowest value is a thin shell around its others."""
    lowest = body[body > 0].min()
    inner = body > lowest
    if not inner.any():
        return False
    in_slice = np.expand_dims(ndimage.generate_binary_structure(2, 1), int(spacing_mm.argmax()))
    rim = ndimage.binary_dilation(inner, in_slice) & ~inner
    # Between only two values, a coarse grid leaves holes in the shell.
    if np.mean(body[rim] > 0) < (_SURROUNDED if len(np.unique(body[inner])) == 1 else _SURROUNDED / 2):
        return False
    return bool(np.quantile(ndimage.distance_transform_edt(~inner, spacing_mm)[body == lowest], 0.9) <= _EDGE_MM)


def _upper_half(body: Array, spacing_mm: Array) -> Array:
    """Half height lies between two whole numbers, and those may have been rounded or truncated."""
    if body.dtype.kind == "f":
        return np.asarray(body > body.max() / 2)
    return np.asarray(smooth(body, 0.7 * spacing_mm.min(), spacing_mm) > body.max() / 2 - 0.25)
