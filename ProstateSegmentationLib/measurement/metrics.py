"""Agreement between an outline and a reference: overlap, surface distances in mm, and volumes."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from .._shared.arrays import Array, dice
from ..errors import InputError
from ..imaging.geometry import box_around, spacing_mm, upright_crop, volume_ml
from ..imaging.masks import fit_zones
from ..io.labels import LabelSource
from ..io.labels.comparing import read_pair, read_reference, read_result
from ..io.labels.placing import corners_mm, covering
from ..result.case import Result
from ..structures import GLAND, ZONES

__all__ = ["dice", "evaluate"]


def evaluate(
    result: Result | LabelSource, reference: Result | LabelSource, labels: str | None = None
) -> dict[str, float]:
    """Compare a gland with a reference, on the reference's grid. Both are read as the labels of an atlas are.

    A surface is the voxels of a mask that share a face with its outside, and distances run between voxel centres.

    Parameters
    ----------
    result
        A `Result`, or a label of any format.
    reference
        The same. If it is an RT Structure Set, the result's grid is used.
    labels
        What the reference's values or segments mean, as in "pz=1,tz=2" or "gland=1". Without it, unnamed values that
        together form one body, as zones do, are the gland. It also serves a result that is not clear by itself.

    Returns
    -------
    dict
        ``dice``; ``hausdorff_mm`` and ``hausdorff95_mm``, each the larger of the two directions;
        ``average_surface_mm``, over the voxels of both surfaces; ``volume_ml``, ``reference_volume_ml`` and
        ``volume_error_percent``; ``dice_apex``, ``dice_middle`` and ``dice_base``, in thirds of the reference's slices.
        ``dice_peripheral`` and ``dice_transition`` are there only if both sides have zones: by their names, by
        ``labels``, or as the values 1 and 2 where they lie as peripheral and transition zone do.
        2D pictures have no thirds and no volumes in mL, and their pixels count as 1 mm.
    """
    from scipy.spatial import KDTree

    if isinstance(reference, Result):
        truth = _labels(reference)
        found = _labels(result) if isinstance(result, Result) else read_result(result, reference.scan, labels)
    elif isinstance(result, Result):
        found = _labels(result)
        truth = read_reference(reference, result.scan, labels)
    else:
        found, truth = read_pair(result, reference, labels)
    a, b, spacing = _on_one_grid(found, truth)
    surface_a, surface_b = (np.argwhere(mask & ~ndimage.binary_erosion(mask)) * spacing for mask in (a > 0, b > 0))
    there, back = KDTree(surface_b).query(surface_a)[0], KDTree(surface_a).query(surface_b)[0]
    scores = {
        "dice": dice(a, b),
        "hausdorff_mm": float(max(there.max(), back.max())),
        "hausdorff95_mm": float(max(np.percentile(there, 95), np.percentile(back, 95))),
        "average_surface_mm": float(np.concatenate([there, back]).mean()),
    }
    if a.ndim == 3:
        scores |= {"volume_ml": volume_ml(found), "reference_volume_ml": volume_ml(truth)}
    scores["volume_error_percent"] = 100 * (volume_ml(found) / volume_ml(truth) - 1)
    if a.ndim == 3:
        scores |= _dice_of_thirds(a, b)
    if a.max() > GLAND.label and b.max() > GLAND.label:
        scores |= {f"dice_{zone.key}": dice(a == zone.label, b == zone.label) for zone in ZONES}
    return scores


def _labels(result: Result) -> sitk.Image:
    zones = fit_zones(result.gland, result.zones)
    return result.gland != 0 if zones is None else zones


def _dice_of_thirds(found: Array, truth: Array) -> dict[str, float]:
    used = np.flatnonzero(truth.any(axis=(1, 2)))
    third = round((used[-1] + 1 - used[0]) / 3)
    cuts = [used[0] + third, used[-1] + 1 - third]
    scores = map(dice, np.split(found, cuts), np.split(truth, cuts))
    return dict(zip(("dice_apex", "dice_middle", "dice_base"), scores, strict=True))


def _on_one_grid(found: sitk.Image, truth: sitk.Image) -> tuple[Array, Array, Array]:
    """Both labels on the reference's upright grid, extended so that a cropped reference hides none of the result."""
    if truth.GetDimension() == 3:
        found, truth = (upright_crop(labels, box_around(labels)) for labels in (found, truth))
        grid = covering(truth, np.concatenate([corners_mm(found), corners_mm(truth)]), 0)
        found, truth = (sitk.Resample(labels, grid, interpolator=sitk.sitkNearestNeighbor) for labels in (found, truth))
    if not sitk.GetArrayViewFromImage(found).any():
        raise InputError("The result is smaller than one voxel of the reference; check that both are of one scan.")
    return sitk.GetArrayFromImage(found), sitk.GetArrayFromImage(truth), spacing_mm(truth)
