"""`contour`: outline any structure in any modality, from labelled examples and a rough start."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, bounding_box
from .._shared.files import PathLike
from .._shared.progress import Progress
from ..corrections.constraints import Constraints
from ..corrections.curves import interpolate_curves
from ..errors import InputError
from ..imaging.geometry import image_like, spacing_mm, to_index
from ..imaging.grid import Grid, resample
from ..imaging.planes import polygon_distance, spaced_evenly
from ..io.labels import read_mask
from ..io.markups import read_curves
from ..io.pairing import pair_folders
from ..io.reading import Source, read_image, source_name
from ..parameters import Parameters
from .slices import slice_axis, trace_slices
from .tracing import Example, Tracer

MAX_EXAMPLES = 200
_CURVE_GRID_VOXELS = 64


@dataclass(frozen=True)
class Contour:
    """A settled contour."""

    #: 1 inside and 0 outside, on the image's own grid.
    mask: sitk.Image
    #: The updates that it took; over several slices, the most that any took.
    iterations: int
    #: Reasons to doubt it, and training files that were left out, as sentences.
    warnings: tuple[str, ...]


def contour(
    image: Source,
    start: Any,
    *,
    train: tuple[Any, Any] | None = None,
    train_slices: PathLike | sitk.Image | None = None,
    parameters: Parameters | dict[str, Any] | None = None,
    learned_score: bool = True,
    progress: Progress | None = None,
) -> Contour:
    """Evolve a rough start onto a structure's edge with the SVM-prior level set.

    Raises `InputError`, also if the contour vanishes or does not settle.

    Parameters
    ----------
    image
        A 2D or 3D image, or its file.
    start
        A mask (a path or a SimpleITK image) or closed curves, as `segment` takes them.
    train
        (images, labels) as two folders, two single images or two lists.
    train_slices
        In place of ``train``, a label on some slices of ``image``.
    parameters
        `Parameters` or a dictionary; the level set's act.
    learned_score
        Without it, the image term uses the intensity, as published.
    progress
        Called with each stage's name and the share done. An exception raised in it cancels the work.
    """
    if (train is None) == (train_slices is None):
        raise InputError("Give either labelled training images or labelled slices of the volume, but not both.")
    parameters, progress = Parameters.of(parameters), progress or (lambda stage, done: None)
    progress("Reading", 0.0)
    target = read_image(image)
    if train_slices is not None:
        partial = _example(target, _training_label(train_slices, target))
        if partial.mask.ndim != 3:
            raise InputError(f"{source_name(image)} has no other slices to learn from; give training images instead.")
        axis = slice_axis(partial.mask)
        volumes = [np.moveaxis(a, axis, 0) for a in (partial.image, partial.mask, _start_mask(start, target, axis))]
        progress("Learning the priors", 0.1)
        in_plane_mm = np.delete(partial.spacing_mm, axis)
        trace = trace_slices(volumes[0], volumes[1], volumes[2], in_plane_mm, parameters, learned_score, progress)
        trace, skipped = replace(trace, mask=np.moveaxis(trace.mask, 0, axis)), list[Path]()
    else:
        first = _example(target, _start_mask(start, target))
        pairs, skipped = _training_pairs(train)
        examples = [_training_example(*pair, target, first.mask.ndim) for pair in pairs]
        progress("Learning the priors", 0.1)
        tracer = Tracer(examples, first.spacing_mm, parameters, learned_score)
        progress("Evolving the contour", 0.7)
        trace = tracer.trace(first)
    mask = image_like(trace.mask.astype(np.uint8).reshape(target.GetSize()[::-1]), target)
    left_out = tuple(f"{path} has no partner of the same name, and was left out." for path in skipped)
    return Contour(mask, trace.iterations, trace.warnings + left_out)


def _example(image: sitk.Image, mask: Array) -> Example:
    """The arrays, in 2D if the volume has a single slice."""
    voxels = sitk.GetArrayFromImage(image)
    long = np.array(voxels.shape) > 1
    if long.sum() < 2:
        raise InputError("An image is a single row of pixels; give a 2D or 3D image.")
    return Example(voxels.squeeze(), mask.squeeze(), spacing_mm(image)[long])


def _training_pairs(train: Any) -> tuple[Sequence[tuple[Any, Any]], list[Path]]:
    if not isinstance(train, tuple | list) or len(train) != 2:
        raise InputError("Give train as (images, labels): two folders, two images or two lists.")
    images, labels = (list(part) if isinstance(part, tuple | list) else [part] for part in train)
    pairs, skipped = list(zip(images, labels, strict=False)), list[Path]()
    if len(images) != len(labels) or not pairs:
        raise InputError(f"There are {len(images)} training images and {len(labels)} labels; give one label for each.")
    if isinstance(train[1], str | os.PathLike) and Path(train[1]).is_dir():
        pairs, skipped = pair_folders(*train)
    if len(pairs) > MAX_EXAMPLES:
        raise InputError(f"There are {len(pairs)} training images; give at most {MAX_EXAMPLES}.")
    return pairs, skipped


def _training_label(source: PathLike | sitk.Image, image: sitk.Image) -> Array:
    mask = sitk.GetArrayFromImage(read_mask(source, image)) > 0
    if not mask.any():
        raise InputError(f"{source_name(source, 'training label')} is empty; outline the structure in it or remove it.")
    return np.asarray(mask)


def _training_example(source: Source, label: PathLike | sitk.Image, target: sitk.Image, dimensions: int) -> Example:
    """One training pair, with its axes in the target's order, cropped so that many of them fit in memory."""
    image = read_image(source)
    if dimensions == image.GetDimension() == 3:
        code = sitk.DICOMOrientImageFilter.GetOrientationFromDirectionCosines(target.GetDirection())
        image = sitk.DICOMOrient(image, code)
    whole = _example(image, _training_label(label, image))
    if whole.mask.ndim != dimensions:
        raise InputError(
            f"{source_name(source, 'training image')} is {whole.mask.ndim}D but the image to outline is {dimensions}D; "
            "train on images like it, or on its own labelled slices."
        )
    box = bounding_box(whole.mask, max(whole.extent_mm, 32 * whole.spacing_mm.min()), whole.spacing_mm)
    return Example(whole.image[box].copy(), whole.mask[box].copy(), whole.spacing_mm)


def _start_mask(start: Any, image: sitk.Image, axis: int | None = None) -> Array:
    """A mask as it is, or the inside of curves. Curves within slices along ``axis`` fill those slices alone."""
    is_path = isinstance(start, str | os.PathLike)
    if isinstance(start, sitk.Image) or (is_path and Path(start).suffix.lower() not in (".json", ".fcsv")):
        mask = sitk.GetArrayFromImage(read_mask(start, image)) > 0
    else:
        volume = image if image.GetDimension() == 3 else sitk.JoinSeries(image)
        shape, step_mm = np.array(volume.GetSize()[::-1]), spacing_mm(volume)
        curves = [to_index(volume, curve) * (image.GetDimension() == 3, 1, 1) for curve in read_curves(start)]
        if any((np.abs(curve - (shape - 1) / 2) > shape / 2).any(1).mean() > 0.25 for curve in curves):
            raise InputError("A start curve lies outside the image; draw it on this image, in Slicer or in LPS mm.")
        axis = int(shape.argmin()) if shape.min() == 1 else axis
        if axis is not None and all(np.ptp(curve[:, axis]) < 1 for curve in curves):
            mask = _filled_slices(curves, shape, axis)
        else:
            mask = _filled_volume([curve * step_mm for curve in curves], Grid(tuple(shape), step_mm, np.zeros(3)))
    if not mask.any():
        raise InputError("The start is empty; give a mask or a closed curve roughly along the structure's edge.")
    return np.asarray(mask)


def _filled_slices(curves: list[Array], shape: Array, axis: int) -> Array:
    mask = np.zeros(shape, bool)
    slices = np.moveaxis(mask, axis, 0)
    for curve in curves:
        polygon = np.delete(curve, axis, 1)
        polygon = spaced_evenly(polygon, np.ptp(polygon, axis=0).max() / 32)
        low, high = np.clip([polygon.min(0), polygon.max(0) + 1], 0, slices.shape[1:]).astype(int)
        pixels = np.indices(high - low).reshape(2, -1).T + low
        index = min(max(round(curve[:, axis].mean()), 0), len(slices) - 1)
        slices[index][tuple(pixels[polygon_distance(pixels, polygon) < 0].T)] = True
    return mask


def _filled_volume(curves_mm: list[Array], grid: Grid) -> Array:
    """A smooth body through the curves, found on a small grid that is scaled to a prostate's size."""
    mask = np.zeros(grid.shape, bool)
    if curves_mm:
        points_mm = np.concatenate(curves_mm)
        step_mm = 2 * np.ptp(points_mm, axis=0).max() / _CURVE_GRID_VOXELS
        corner_mm = (points_mm.min(0) + points_mm.max(0) - _CURVE_GRID_VOXELS * step_mm) / 2
        small = Grid((_CURVE_GRID_VOXELS,) * 3, np.full(3, step_mm), corner_mm)
        phi = interpolate_curves(Constraints([small.index(curve) for curve in curves_mm], small.shape, np.ones(3)))
        mask = resample(np.pad(phi[1:-1, 1:-1, 1:-1], 1, constant_values=1), small, grid) < 0
    return mask
