"""The one reader of labels: images, Slicer segmentations, DICOM Segmentations and RT Structure Sets."""

from dataclasses import replace

import SimpleITK as sitk

from ...errors import InputError
from ...imaging.geometry import image_like
from ...structures import CATEGORY_TAG, LESION, Structure
from ..reading import Scan
from .opening import LabelSource, is_dicom_label, open_label
from .placing import check_place, draw_zones
from .roles import channels_error, find_roles, further_segments, lesion_segments, members, parse_meaning, structure_of
from .segments import Label, Segment, UnclearLabelError, listed, union

__all__ = [
    "LabelSource",
    "UnclearLabelError",
    "is_dicom_label",
    "parse_meaning",
    "pirads_category",
    "read_labels",
    "read_mask",
    "read_regions",
]


def _image(scan: Scan | sitk.Image) -> sitk.Image:
    return scan.image if isinstance(scan, Scan) else scan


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
    label, image = open_label(source, scan), _image(scan)
    roles = find_roles(label, meaning)
    check_place(label, members(roles), image)
    labels, has_zones = draw_zones(roles, image)
    if not sitk.GetArrayViewFromImage(labels).any():
        raise _too_small(label.name)
    return labels, has_zones


def read_mask(source: LabelSource, scan: Scan | sitk.Image | None = None) -> sitk.Image:
    """Everything that a label marks, whatever it is.

    Parameters
    ----------
    source
        A label of any format.
    scan
        Gives the grid, which is otherwise the label's own. An RT Structure Set needs it.

    Returns
    -------
    sitk.Image
        uint8, 0 and 1. It may be empty.
    """
    label = open_label(source, scan, "mask")
    grid = label.grid if scan is None else _image(scan)
    if grid is None:
        raise InputError(f"{label.name} holds contours, which have no grid of their own; give its scan too.")
    if scan is not None:
        check_place(label, label.segments, grid, 0)
    return image_like(union(label.segments, grid).view("u1"), grid)


def read_regions(
    source: LabelSource, scan: Scan | sitk.Image, *, lesions: bool, meaning: str | None = None
) -> list[tuple[Structure, sitk.Image]]:
    """The lesions in a label, or all that it holds beside the gland and its zones.

    Parameters
    ----------
    source, scan
        As for `read_labels`.
    lesions
        If true, each value or segment is one lesion, under its own name or "Lesion N", unless its name or code says
        that it is the gland, a zone, another organ or a margin. A file with no lesion or an empty one is refused.
        If false, the named segments that are neither gland nor zone are given, lesions among them. Those with no
        voxel on the scan are left out.
    meaning
        As given to `read_labels`, so that the segments which it names are not given again.

    Returns
    -------
    list of (Structure, sitk.Image)
        In the order of their values, or in the file's order if they lie in several layers. Each mask is uint8, 0 and
        1, on the scan's grid, and `pirads_category` gives its stored category.
    """
    label, image = open_label(source, scan), _image(scan)
    segments = _lesions(label) if lesions else further_segments(label, meaning)
    if len({segment.layer for segment in segments}) == 1:
        segments.sort(key=lambda segment: segment.value)
    check_place(label, [], image)
    regions = []
    for number, segment in enumerate(segments, 1):
        structure = structure_of(segment, segment.name or f"{LESION.name} {number}", is_lesion=lesions)
        if lesions:
            check_place(replace(label, name=f"'{structure.name}' in {label.name}"), [segment], image)
        mask = segment.shape.draw(image)
        if mask.any():
            regions.append((structure, image_like(mask.view("u1"), image)))
            if segment.category:
                regions[-1][1].SetMetaData(CATEGORY_TAG, str(segment.category))
        elif lesions:
            raise _too_small(f"'{structure.name}' in {label.name}")
    return regions


def pirads_category(mask: sitk.Image) -> int | None:
    """The PI-RADS category, 1 to 5, that the file stored for a mask from `read_regions`; None if it stored none."""
    return int(mask.GetMetaData(CATEGORY_TAG)) if mask.HasMetaDataKey(CATEGORY_TAG) else None


def _lesions(label: Label) -> list[Segment]:
    if label.has_channels:
        raise channels_error(label, "save the lesions as one volume with a value for each")
    segments = lesion_segments(label)
    if not segments:
        cause = f"holds no lesion, only {listed(label.segments)}" if label.segments else "is empty"
        raise InputError(f"{label.name} {cause}; give a label that marks the lesions.")
    for segment in segments:
        if segment.is_empty:
            cause = "has points or open lines alone, so it is empty" if segment.is_marker else "is empty"
            raise InputError(f"The lesion {segment} in {label.name} {cause}; outline it or delete it.")
    return segments


def _too_small(name: str) -> InputError:
    return InputError(f"{name} is too small to cover one voxel of its image; check that they belong together.")
