"""Agreement between an outline and a reference: overlap, surface distances in mm, and volumes."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array
from .._shared.files import PathLike
from ..errors import InputError
from ..imaging.geometry import box_around, spacing_mm, to_index, to_lps, upright_crop, volume_ml
from ..io.labels import read_mask
from .result import Result

_MOST_VOXELS = 200_000_000


def dice(a: Array, b: Array) -> float:
    """Twice the shared non-zero voxels over the sum of both counts. Two empty masks agree fully."""
    total = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(np.logical_and(a, b)) / total) if total else 1.0


def evaluate(result: Result | sitk.Image | PathLike, reference: sitk.Image | PathLike) -> dict[str, float]:
    """Compare the non-zero voxels of two masks, on the reference's grid.

    A surface is the voxels of a mask that share a face with its outside, and distances run between voxel centres.
    The Hausdorff distance and its 95th percentile are the larger of the two directions; the average is over
    the voxels of both surfaces. Apex, middle and base are thirds of the reference's slices.
    """
    from scipy.spatial import KDTree

    found, truth = read_mask(result.gland if isinstance(result, Result) else result), read_mask(reference)
    a, b, spacing = _on_one_grid(found, truth)
    surface_a, surface_b = (np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in (a, b))
    there, back = KDTree(surface_b).query(surface_a)[0], KDTree(surface_a).query(surface_b)[0]
    used = np.flatnonzero(b.any(axis=(1, 2)))
    third = round((used[-1] + 1 - used[0]) / 3)
    cuts = [used[0] + third, used[-1] + 1 - third]
    apex, middle, base = map(dice, np.split(a, cuts), np.split(b, cuts))
    return {
        "dice": dice(a, b),
        "hausdorff_mm": float(max(there.max(), back.max())),
        "hausdorff95_mm": float(max(np.percentile(there, 95), np.percentile(back, 95))),
        "average_surface_mm": float(np.concatenate([there, back]).mean()),
        "volume_ml": volume_ml(found),
        "reference_volume_ml": volume_ml(truth),
        "volume_error_percent": 100 * (volume_ml(found) / volume_ml(truth) - 1),
        "dice_apex": apex,
        "dice_middle": middle,
        "dice_base": base,
    }


def _on_one_grid(found: sitk.Image, truth: sitk.Image) -> tuple[Array, Array, Array]:
    """Both masks on the reference's upright grid, extended so that a cropped reference hides none of the result."""
    found, truth = (upright_crop(mask, box_around(mask)) for mask in (found, truth))
    corners = np.argwhere(np.ones((2, 2, 2))) * found.GetSize()[::-1] - 0.5
    reach = to_index(truth, to_lps(found, corners))
    low = np.minimum(np.floor(reach.min(0)), 0)
    size = np.maximum(np.ceil(reach.max(0)) + 1, truth.GetSize()[::-1]) - low
    if size.prod() > _MOST_VOXELS:
        raise InputError("The two masks lie far apart; check that they belong to the same scan.")
    grid = sitk.Image([int(n) for n in size[::-1]], sitk.sitkUInt8)
    grid.SetOrigin(to_lps(truth, low).tolist())
    grid.SetSpacing(truth.GetSpacing())
    grid.SetDirection(truth.GetDirection())
    a, b = (
        sitk.GetArrayFromImage(sitk.Resample(mask, grid, interpolator=sitk.sitkNearestNeighbor)) != 0
        for mask in (found, truth)
    )
    if not a.any():
        raise InputError("The result is smaller than one voxel of the reference; check that both are of one scan.")
    return a, b, spacing_mm(truth)
