"""Reading a gland where nobody can be asked what its values mean, or warned of its faults."""

import SimpleITK as sitk

from ..._shared.arrays import Array
from ...errors import InputError
from ...imaging.geometry import box_around, upright_crop
from ...imaging.grid import upright
from ...structures import GLAND
from ..reading import Scan
from .gaps import fill_gaps, named_slices
from .opening import LabelSource, open_label
from .placing import check_place, draw_zones, zones_are_swapped
from .roles import MIN_SOLIDITY, find_roles, members, solidity
from .segments import UnclearLabelError, listed


def read_outline(source: LabelSource, scan: Scan | None = None) -> tuple[sitk.Image, sitk.Image | None]:
    """The gland in a label, without the lesions, margins and organs beside it.

    Parameters
    ----------
    source
        A label of any format. Unnamed values are all gland if they form one body, and are refused otherwise.
    scan
        Gives the grid, which is otherwise the label's own. An RT Structure Set needs it.

    Returns
    -------
    gland
        uint8, 0 and 1. It may be empty.
    zones
        1 peripheral and 2 transition, if the label names them; else None.
    """
    label = open_label(source, scan, "mask")
    grid = label.grid if scan is None else scan.image
    if grid is None:
        raise InputError(f"{label.name} holds contours, which have no grid of their own; give its scan too.")
    marked = [segment for segment in label.segments if not segment.is_empty]
    try:
        roles = find_roles(label, None, merge=True) if len(marked) > 1 else {GLAND: marked}
    except UnclearLabelError as error:
        raise InputError(
            f"{label.name} holds {listed(marked)}, which leave open what the prostate is; "
            "keep the gland alone in it, and save anything else in a file of its own."
        ) from error
    if scan is not None:
        check_place(label, members(roles), grid, 0)
    labels, has_zones = draw_zones(roles, grid)
    return labels != 0, labels if has_zones else None


def upright_labels(labels: sitk.Image) -> tuple[Array, Array]:
    """The voxels around an outline, upright, and their size."""
    voxels, grid = upright(upright_crop(labels, box_around(labels)))
    return voxels, grid.spacing_mm


def checked_outline(labels: sitk.Image, name: str) -> sitk.Image:
    """Refuse a gland with swapped zones or skipped slices, where no result could carry the doubt."""
    if labels.GetDimension() != 3:
        return labels
    if sitk.GetArrayViewFromImage(labels).max() > GLAND.label and zones_are_swapped(*upright_labels(labels)):
        raise UnclearLabelError(
            f"{name} has its transition zone where the peripheral zone belongs; check which value is which zone."
        )
    filled, axis, skipped = fill_gaps(labels != 0)
    if skipped and solidity(sitk.GetArrayViewFromImage(filled)) > MIN_SOLIDITY:
        raise InputError(f"{name} skips {named_slices(labels, skipped, axis)}; outline the gland on every slice.")
    return labels
