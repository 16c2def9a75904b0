"""The one reader of labels: images, Slicer segmentations, DICOM Segmentations and RT Structure Sets."""

import SimpleITK as sitk

from ...errors import InputError
from ...imaging.geometry import image_like
from ..reading import Scan
from .opening import LabelSource, is_dicom_label, open_label
from .placing import Alignment, aligned_grid, check_place, draw_zones, image_of, too_small
from .regions import LabelRegion, read_lesion_label
from .roles import find_roles, members, parse_meaning
from .segments import Label, UnclearLabelError, union

__all__ = [
    "LabelRegion",
    "LabelSource",
    "UnclearLabelError",
    "is_dicom_label",
    "labels_on",
    "parse_meaning",
    "read_labels",
    "read_lesion_label",
    "read_mask",
]


def read_labels(source: LabelSource, scan: Scan | sitk.Image, meaning: str | None = None) -> tuple[sitk.Image, bool]:
    """The gland or its zones, on a scan's grid.

    Parameters
    ----------
    source
        A label of any format, on any grid.
    scan
        The scan or its image. A `Scan` read from DICOM also lets a DICOM label's study be checked.
    meaning
        The values or segments that count, as in "pz=1,tz=2" or "gland=Prostate". All others are background.
        Without it, a single value is the gland, and segments are known by their names and codes.

    Returns
    -------
    labels
        uint8: 1 peripheral and 2 transition zone if the label has zones, and else 1 in the gland.
    has_zones

    Raises
    ------
    UnclearLabelError
        If ``meaning`` is needed, or does not fit the label.
    InputError
        If the label is empty or does not belong to the scan.
    """
    return labels_on(open_label(source, scan), image_of(scan), meaning)


def labels_on(
    label: Label, image: sitk.Image, meaning: str | None, to_label: Alignment | None = None
) -> tuple[sitk.Image, bool]:
    """As `read_labels`, for a label that is open already. ``to_label`` aligns one of another series."""
    roles = find_roles(label, meaning)
    check_place(label, members(roles), image)
    labels, has_zones = draw_zones(roles, aligned_grid(label, image, to_label))
    labels.CopyInformation(image)
    if not sitk.GetArrayViewFromImage(labels).any():
        raise too_small(label.name)
    return labels, has_zones


def read_mask(
    source: LabelSource, scan: Scan | sitk.Image | None = None, to_label: Alignment | None = None
) -> sitk.Image:
    """Everything that a label marks, whatever it is.

    Parameters
    ----------
    source
        A label of any format.
    scan
        Gives the grid, which is otherwise the label's own. An RT Structure Set needs it.
    to_label
        Aligns a label that was drawn on another series.

    Returns
    -------
    sitk.Image
        uint8, 0 and 1. It may be empty.
    """
    label = open_label(source, scan, "mask")
    grid = label.grid if scan is None else image_of(scan)
    if grid is None:
        raise InputError(f"{label.name} holds contours, which have no grid of their own; give its scan too.")
    if scan is not None:
        check_place(label, label.segments, grid, 0)
    return image_like(union(label.segments, aligned_grid(label, grid, to_label)).view("u1"), grid)
