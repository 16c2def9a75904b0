"""Reading an outline and its reference, each on its own grid, for a comparison."""

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...imaging.geometry import to_index, to_lps
from ...structures import GLAND, ZONES
from ..reading import Scan
from .dicom import check_same_study
from .opening import LabelSource, open_label
from .outline import checked_outline, upright_labels
from .placing import MIN_INSIDE, check_place, covering, draw_zones, share_inside, zones_lie_as_usual
from .roles import OWN_ZONES, Roles, find_roles, members
from .rtstruct import Contours
from .segments import Label, UnclearLabelError, points_mm, union

#: Room for the half slice that a contour reaches beyond its plane.
_MARGIN_MM = 8.0
_CONTOUR_PIXEL_MM = 0.5


def read_reference(source: LabelSource, scan: Scan, meaning: str | None) -> sitk.Image:
    """The zones, or else the gland, of a label that lies on ``scan``."""
    label = open_label(source, scan, "reference")
    roles = _roles(label, meaning)
    check_place(label, members(roles), scan.image)
    return checked_outline(_drawn(label, roles, scan.image), label.name)


def read_result(source: LabelSource, scan: Scan, meaning: str | None) -> sitk.Image:
    """The same for the outline that is judged, which is taken with all its faults."""
    label = open_label(source, scan, "result")
    roles = _result_roles(label, meaning)
    check_place(label, members(roles), scan.image)
    return _drawn(label, roles, scan.image)


def read_pair(result: LabelSource, reference: LabelSource, meaning: str | None) -> tuple[sitk.Image, sitk.Image]:
    """The zones, or else the glands, of two labels of one scan. ``meaning`` is the reference's."""
    found = open_label(result, kind="result")
    truth = open_label(reference, found.grid, "reference")
    check_same_study(truth, found.studies, found.frames_of_reference, found.name, found.series)
    found_roles, true_roles = _result_roles(found, meaning), _roles(truth, meaning)
    grids = [label.grid for label in (truth, found) if label.grid is not None]
    if (picture := next((grid for grid in grids if grid.GetDimension() == 2), None)) is not None:
        for label in (found, truth):
            check_place(label, [], picture)
        return draw_zones(found_roles, picture)[0], draw_zones(true_roles, picture)[0]
    lattice = grids[0] if grids else _contour_lattice(true_roles)
    _check_together(found, found_roles, truth, true_roles, lattice)
    return _drawn(found, found_roles, lattice), checked_outline(_drawn(truth, true_roles, lattice), truth.name)


def _result_roles(label: Label, meaning: str | None) -> Roles:
    """The reference's ``meaning`` serves a result only if that is not clear by itself."""
    try:
        return _roles(label, None)
    except UnclearLabelError:
        if meaning is None:
            raise
        return find_roles(label, meaning)


def _roles(label: Label, meaning: str | None) -> Roles:
    """Unnamed 1 and 2 are zones if they lie as this product's do: a crescent behind a solid body."""
    roles = find_roles(label, meaning, merge=True)
    values = sorted(segment.value for segment in roles.get(GLAND, []) if not segment.name)
    if meaning or values != [zone.label for zone in ZONES] or label.grid is None or label.grid.GetDimension() != 3:
        return roles
    zoned = find_roles(label, OWN_ZONES)
    return zoned if zones_lie_as_usual(*upright_labels(draw_zones(zoned, label.grid)[0])) else roles


def _check_together(found: Label, found_roles: Roles, truth: Label, true_roles: Roles, lattice: sitk.Image) -> None:
    """Refuse outlines that are not of one scan. Either grid may be cropped, and so need not hold the other outline."""
    found_segments, true_segments = members(found_roles), members(true_roles)
    is_aligned = False
    if found.grid is not None and truth.grid is not None:
        check_place(found, [], truth.grid)
        check_place(truth, [], found.grid)
        places = (points_mm(true_segments), found.grid), (points_mm(found_segments), truth.grid)
        is_aligned = _share_voxels(found.grid, truth.grid) and any(share_inside(*p) > MIN_INSIDE for p in places)
    grid = covering(lattice, points_mm(true_segments), 0)
    if not is_aligned and not (union(found_segments, grid) & union(true_segments, grid)).any():
        raise InputError(
            f"{truth.name} and the result lie far apart, on different grids; "
            "check that they belong to the same scan and that both kept their position."
        )
    if found.grid is not None and truth.grid is not None and found.grid.GetSize() == truth.grid.GetSize():
        check_place(truth, true_segments, found.grid)


def _share_voxels(grid: sitk.Image, other: sitk.Image) -> bool:
    """Whether the voxel centres of two grids coincide, in any order of axes."""
    index = to_index(grid, to_lps(other, np.eye(4, 3)))
    return bool(np.allclose(index, index.round(), atol=0.02))


def _contour_lattice(roles: Roles) -> sitk.Image:
    """For two structure sets: slices on the planes of the reference's contours."""
    contours = members(roles)[0].shape
    assert isinstance(contours, Contours)
    lattice = sitk.Image([1, 1, 1], sitk.sitkUInt8)
    lattice.SetOrigin(contours.points_mm[0].tolist())
    lattice.SetSpacing([_CONTOUR_PIXEL_MM, _CONTOUR_PIXEL_MM, contours.step_mm or 1.0])
    lattice.SetDirection(contours.axes.T.ravel().tolist())
    return lattice


def _drawn(label: Label, roles: Roles, lattice: sitk.Image) -> sitk.Image:
    grid = covering(lattice, points_mm(members(roles)), _MARGIN_MM) if label.grid is None else label.grid
    labels = draw_zones(roles, lattice if grid.GetDimension() == 2 else grid)[0]
    if not sitk.GetArrayViewFromImage(labels).any():
        raise InputError(f"{label.name} is too small to cover one voxel; check that both outlines are of one scan.")
    return labels
