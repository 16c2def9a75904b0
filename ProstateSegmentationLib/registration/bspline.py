"""The paper's registration: a multi-resolution B-spline on mutual information local to the gland."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array, Box, bounding_box, sample, smooth
from ..imaging.bias import as_image

# For each level: spline cells along an axis (0 is a translation), blur in mm, iterations, first step in mm.
_LEVELS = ((0, 0.0, 30, 0.5), (1, 1.0, 110, 5.0), (3, 0.0, 130, 5.0))
_CUBE_MM = 30.0
_SAMPLES = 500
_BINS = 12
_SURROUND_MM = 10.0
_FEWEST_VOXELS = 500
_FLAT = 1e-3


def register(image: Array, atlas_image: Array, atlas_gland: Array, spacing_mm: Array, start: Array) -> Array:
    """For each voxel of ``image``, its fractional index in the atlas, (3, z, y, x).

    Both share ``spacing_mm``. ``start`` is the first guess: atlas index = image index + start.
    Each step follows the mutual information in one random cube in or around the atlas's gland.
    If too little of that region was scanned, the first guess stands.
    """
    spacing_mm = np.asarray(spacing_mm, float)
    voxels = np.indices(image.shape, np.float32)
    points = voxels + np.reshape(start, (3, 1, 1, 1)).astype(np.float32)
    surround = smooth(atlas_gland, _SURROUND_MM, spacing_mm)
    for cells, blur_mm, iterations, step_mm in _LEVELS:
        region = sample(surround, points) > 0.07 * surround.max()
        if region.sum() < _FEWEST_VOXELS or min(region[bounding_box(region, 0, spacing_mm)].shape) < 2:
            break
        fixed, moving = (smooth(volume, blur_mm, spacing_mm) for volume in (image, sample(atlas_image, points)))
        if np.ptp(moving) < _FLAT:
            break
        shifts = _shifts(fixed, moving, region, spacing_mm, cells, iterations, step_mm)
        earlier = sample(np.moveaxis(points - voxels, 0, -1), voxels + shifts)
        points = voxels + shifts + np.moveaxis(earlier, -1, 0)
    return points


def _shifts(
    fixed: Array, moving: Array, region: Array, spacing_mm: Array, cells: int, iterations: int, step_mm: float
) -> Array:
    """The displacements (3, z, y, x), in voxels, of one level."""
    box = bounding_box(region, 0, spacing_mm)
    domain = _placed(fixed, box, spacing_mm)
    transform = sitk.BSplineTransformInitializer(domain, [cells] * 3) if cells else sitk.TranslationTransform(3)
    whole = as_image(moving, spacing_mm)

    method = _method(transform)
    reach = np.round(_CUBE_MM / 2 / spacing_mm).astype(int)
    first, last = np.array([(part.start, part.stop) for part in box]).T
    for iteration, centre in enumerate(np.random.default_rng(0).choice(np.argwhere(region), iterations)):
        cube = tuple(map(slice, np.maximum(centre - reach, first), np.minimum(centre + reach + 1, last)))
        if np.ptp(fixed[cube]) < _FLAT:
            continue
        method.SetMetricSamplingPercentage(min(_SAMPLES / fixed[cube].size, 1.0), seed=1 + iteration)
        method.SetOptimizerAsRegularStepGradientDescent(
            step_mm * (1 - 0.8 * iteration / iterations), 1e-6, 1, 0.5, 1e-9
        )
        method.Execute(_placed(fixed, cube, spacing_mm), whole)

    field = sitk.TransformToDisplacementField(
        transform, sitk.sitkVectorFloat64, domain.GetSize(), domain.GetOrigin(), domain.GetSpacing()
    )
    shifts = np.moveaxis(sitk.GetArrayFromImage(field)[..., ::-1] / spacing_mm, -1, 0).astype(np.float32)
    # The spline ends with the box; beyond it, its edge is held.
    margins = [(part.start, length - part.stop) for part, length in zip(box, fixed.shape, strict=True)]
    return np.pad(shifts, [(0, 0), *margins], "edge")


def _method(transform: sitk.Transform) -> sitk.ImageRegistrationMethod:
    """Mattes mutual information at random points, changing ``transform`` in place."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(_BINS)
    method.SetMetricSamplingStrategy(method.RANDOM)
    # These filters would run over the whole atlas at every step.
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetSmoothingSigmasPerLevel([0])
    method.SetInitialTransform(transform, inPlace=True)
    # Threads would sum in an order that depends on the machine.
    method.SetNumberOfThreads(1)
    method.SetNumberOfWorkUnits(1)
    return method


def _placed(volume: Array, box: Box, spacing_mm: Array) -> sitk.Image:
    """A part of a volume as an image, where it lies in the whole."""
    image = as_image(volume[box], spacing_mm)
    image.SetOrigin([part.start * step for part, step in zip(box[::-1], image.GetSpacing(), strict=True)])
    return image
