"""Labels that are images: whole numbers, soft masks, channels, and Slicer's segmentations."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
from scipy import ndimage

from ..._shared.arrays import Array
from ...errors import InputError
from ...structures import COMMENT_TAG, FURTHER_TAG, Concept
from ..stored import Stored
from .bodies import count_bodies, with_sharp_edges
from .segments import Label, Segment, Voxels, stated_category

_MAX_VALUES = 64
#: A soft map of lesions marks no more than this share of its voxels. A scan does.
_MOST_MARKED = 0.1


def image_label(stored: Stored, name: str, *, of_lesions: bool = False) -> Label:
    """A segment for each value of each layer, and for each empty segment that a segmentation names."""
    described = _slicer_segments(stored.fields)
    layers, was_interpolated = stored.voxels if described else _without_colour(stored.voxels), False
    if of_lesions and not described and layers.ndim == 4 and len(layers) == 1:
        layers, was_interpolated = _lesion_values(layers[0], stored.spacing_mm[::-1], name)
    layers = _whole_numbers(layers, name)
    found = [(index, int(value)) for index, layer in enumerate(layers) for value in np.unique(layer[layer != 0])]
    segments = []
    for index, value in dict.fromkeys([*described, *found]):
        # Slicer saves a segmentation that is wholly empty as one voxel in one layer.
        layer = layers[index] if index < len(layers) else np.zeros_like(layers[0])
        segment = Segment(Voxels(stored, layer, value), value, index)
        segments.append(_described(segment, described.get((index, value), {})))
    has_channels = not described and len({index for index, _ in found}) > 1
    if has_channels:
        segments = [replace(segment, name=f"channel{segment.layer + 1}") for segment in segments]
    grid = stored.place(np.zeros(layers.shape[1:], np.uint8))
    return Label(name, segments, grid, has_channels, was_interpolated=was_interpolated)


def _without_colour(layers: Array) -> Array:
    """One layer, if the others are an opaque alpha channel or the equal channels of grey."""
    if len(layers) in (2, 4) and layers[-1].all():
        layers = layers[:-1]
    return layers[:1] if (layers[1:] == layers[0]).all() else layers


def _slicer_segments(fields: dict[str, str]) -> dict[tuple[int, int], dict[str, str]]:
    """The fields of each segment, in the file's order, by its layer and value."""
    numbered: dict[int, dict[str, str]] = {}
    for key, text in fields.items():
        if match := re.fullmatch(r"Segment(\d+)_(\w+)", key):
            numbered.setdefault(int(match[1]), {})[match[2]] = text
    segments = {}
    for number, own in sorted(numbered.items()):
        with suppress(ValueError):
            # Before Slicer 4.11 each segment had its own layer, and neither of these fields.
            segments[abs(int(own.get("Layer", number))), int(own.get("LabelValue", 1))] = own
    return {(layer, value): own for (layer, value), own in segments.items() if value}


def _described(segment: Segment, fields: dict[str, str]) -> Segment:
    tags = fields.get("Tags", "")
    if comment := re.search(rf"{re.escape(COMMENT_TAG)}:([^|]*)", tags):
        segment, tags = replace(segment, comment=unquote(comment[1])), tags.replace(comment[0], "")
    segment = replace(segment, name=fields.get("Name", "").strip(), category=stated_category(tags))
    segment = replace(segment, is_further=f"{FURTHER_TAG}:1" in tags)
    if entry := re.search(r"TerminologyEntry:[^~|]*~[^^]*\^([^^]*)\^([^~]*)~([^^]*)\^([^^]+)\^([^~|]*)", tags):
        kind, concept = Concept(entry[1], entry[2]), Concept(entry[4], entry[5])
        segment = replace(segment, kind=kind, scheme=entry[3], concept=concept)
    with suppress(ValueError, OverflowError):
        red, green, blue = (min(max(round(255 * float(part)), 0), 255) for part in fields.get("Color", "").split())
        segment = replace(segment, rgb=(red, green, blue))
    return segment


def _whole_numbers(layers: Array, name: str) -> Array:
    """Round away floating-point dust, and cut a mask with soft edges at half its height."""
    if layers.dtype.kind == "f":
        layers = np.nan_to_num(layers, posinf=0, neginf=0)
    values = np.unique(layers[layers != 0]).astype(float)
    if values.size == 0:
        return layers
    whole = np.unique(values.round())
    lossy = {254, 255} <= set(whole[-2:])  # The ripples of JPEG.
    if whole.any() and len(whole) <= _MAX_VALUES and np.abs(values - values.round()).max() < 0.01 and not lossy:
        return layers.round() if layers.dtype.kind == "f" else layers
    top = values[-1]
    # A soft mask reaches 1, 100 or 255. One that reaches 2 or 3 is a label of several values, interpolated.
    if (0 < top < 1.5 or top > 50) and _is_soft_mask((layers / top).astype(np.float32)):
        return np.asarray(layers > top / 2, np.uint8)
    raise _not_a_label(name)


def _lesion_values(layer: Array, spacing_mm: Array, name: str) -> tuple[Array, bool]:
    """One layer of whole numbers, and whether any edge was soft. Confidences are numbered from the highest."""
    if layer.dtype.kind == "f":
        layer = np.nan_to_num(layer, posinf=0, neginf=0)
    values = np.unique(layer[layer != 0]).astype(float)
    if len(values) == 0 or values[-1] <= 0:
        return layer[None], False
    is_soft = len(values) > _MAX_VALUES
    is_whole = values[-1] > 0.5 and np.abs(values - values.round()).max() < 0.01
    if is_soft and is_whole and len(np.unique(values.round())) <= _MAX_VALUES:
        is_soft = False
    if is_soft and (np.mean(layer > 0.1 * values[-1]) > _MOST_MARKED or count_bodies(layer) > _MAX_VALUES):
        raise _not_a_label(name)
    if is_whole and layer.dtype.kind == "f":
        layer = layer.round().astype(np.int32)
    if len(values) == 1:
        return (layer if is_whole else (layer > 0).view(np.uint8))[None], False
    layer, was_cut = with_sharp_edges(layer, spacing_mm, is_soft=is_soft)
    if is_whole and not is_soft:
        return layer[None], was_cut
    marked, ranks = layer > 0, np.zeros(layer.shape, np.uint8)
    ranks[marked] = 1 + np.unique(-layer[marked].astype(float), return_inverse=True)[1]
    return ranks[None], was_cut


def _not_a_label(name: str) -> InputError:
    return InputError(
        f"{name} has the values of a scan or an interpolated label; "
        "give a label of whole numbers, and check that image and label are not swapped."
    )


def _is_soft_mask(heights: Array) -> bool:
    """Whether values up to 1 make one plateau with a sloping edge. A lower plateau would be a second structure."""
    upper, between = heights[heights > 0.5], (np.abs(heights) > 0.15) & (heights < 0.85)
    if np.median(upper) < 0.85 or between.sum() > upper.size or len(np.unique(heights[between])) == 1:
        return False
    level = between & (ndimage.morphological_gradient(heights, 3) < 0.1)
    return bool(level.sum() < 0.002 * upper.size)
