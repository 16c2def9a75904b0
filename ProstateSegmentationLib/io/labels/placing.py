"""Putting segments on an image's grid, or refusing those that do not belong there."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk

from ..._shared.arrays import Array, Box, enclosing_box, fill_from_nearest
from ...errors import InputError
from ...imaging.geometry import Geometry, image_around, nonzero_box, spacing_mm, to_index, to_lps
from ...structures import GLAND, PERIPHERAL, TRANSITION, ZONES
from ..reading import Scan
from ..stored import MAX_VOXELS
from .roles import MIN_SOLIDITY, Roles, solidity
from .segments import Label, Segment, points_mm

#: The share of a label that must lie inside its image.
MIN_INSIDE = 0.9
#: The centres of real peripheral zones lie 1 to 32 mm behind those of their transition zones.
_IN_FRONT_MM = 2.0

#: From the UIDs of the series that a label names and its own grid, the rigid transform that takes a point of the scan
#: to the same anatomy in the label; None if they are aligned.
Alignment = Callable[[frozenset[str], sitk.Image | None], sitk.Transform | None]


def share_inside(points_mm: Array, image: sitk.Image) -> float:
    """The share of (n, 3) LPS positions, at least one, that lie in an image's field of view."""
    index = to_index(image, points_mm)[:, ::-1]
    return float(np.all((index >= -0.51) & (index <= np.array(image.GetSize()) - 0.49), axis=1).mean())


def corners_mm(image: sitk.Image) -> Array:
    """The (8, 3) LPS positions of the corners of an image's field of view."""
    return to_lps(image, np.argwhere(np.ones((2, 2, 2))) * image.GetSize()[::-1] - 0.5)


def _lost_position(grid: sitk.Image, other: sitk.Image) -> bool:
    """Whether ``grid`` is ``other`` saved as a bare array: of the same size, but with no origin or no voxel size."""
    if sorted(grid.GetSize()) != sorted(other.GetSize()):
        return False
    if np.allclose(np.sort(corners_mm(grid), axis=0), np.sort(corners_mm(other), axis=0), atol=0.25):
        return False
    no_origin = not any(grid.GetOrigin()) and any(other.GetOrigin())
    no_size = grid.GetSpacing() == (1, 1, 1) and other.GetSpacing() != (1, 1, 1)
    return no_origin or no_size


def check_place(label: Label, segments: list[Segment], image: sitk.Image, min_inside: float = MIN_INSIDE) -> None:
    """Refuse segments that lost their position, or of which no more than ``min_inside`` lies on the image."""
    own = image.GetSize() if label.grid is None else label.grid.GetSize()
    if 2 in (len(own), image.GetDimension()):
        # Pictures have no position, so only their sizes can be compared.
        if label.grid is None or [n for n in own if n > 1] != [n for n in image.GetSize() if n > 1]:
            raise InputError(f"{label.name} does not have its image's size, {image.GetSize()}; give one that matches.")
        return
    if label.grid is not None and _lost_position(label.grid, image):
        raise InputError(
            f"{label.name} does not lie on its image, since it has lost its position or voxel size; "
            "save it again with the image's header."
        )
    points = points_mm(segments)
    if len(points) and (inside := share_inside(points, image)) <= min_inside:
        raise InputError(
            f"{label.name} does not lie on its image ({1 - inside:.0%} of it is outside); "
            "check that they belong together and that both kept their position."
        )


def image_of(scan: Scan | sitk.Image) -> sitk.Image:
    return scan.image if isinstance(scan, Scan) else scan


def aligned_grid(label: Label, image: sitk.Image, to_label: Alignment | None) -> sitk.Image:
    """The grid to draw a label on, so that it is aligned with ``image`` once it is given that image's place."""
    transform = to_label(label.series, label.grid) if to_label else None
    if transform is None:
        return image
    grid = Geometry.of(image)
    origin = np.array(transform.TransformPoint(grid.origin))
    axes = [transform.TransformPoint(grid.origin + axis) - origin for axis in np.reshape(grid.direction, (3, 3)).T]
    return grid._replace(origin=tuple(origin), direction=tuple(np.transpose(axes).ravel())).blank()


def too_small(name: str) -> InputError:
    return InputError(f"{name} is too small to cover one voxel of its image; check that they belong together.")


def covering(lattice: sitk.Image, points_mm: Array, margin_mm: float) -> sitk.Image:
    """A blank image whose voxels coincide with those of ``lattice``, around (n, 3) LPS positions."""
    index, margin = to_index(lattice, points_mm), margin_mm / spacing_mm(lattice)
    first = np.floor(index.min(axis=0) - margin)
    size = np.ceil(index.max(axis=0) + margin) + 1 - first
    if size.prod() > MAX_VOXELS:
        raise InputError("The outlines lie far apart; check that they belong to the same scan.")
    grid = sitk.Image([int(length) for length in size[::-1]], sitk.sitkUInt8)
    grid.SetOrigin(to_lps(lattice, first).tolist())
    grid.SetSpacing(lattice.GetSpacing())
    grid.SetDirection(lattice.GetDirection())
    return grid


def zones_are_swapped(zones: Array, spacing_mm: Array) -> bool:
    """Whether, in upright zones, the peripheral zone lies in front of the transition zone, or is the one enclosed."""
    pz, tz = zones == PERIPHERAL.label, zones == TRANSITION.label
    return _behind_mm(pz, tz, spacing_mm) < -_IN_FRONT_MM or solidity(tz) < MIN_SOLIDITY < solidity(pz)


def zones_lie_as_usual(zones: Array, spacing_mm: Array) -> bool:
    """Whether, in upright zones, the peripheral zone is a shell or a crescent, and does not lie in front."""
    pz, tz = zones == PERIPHERAL.label, zones == TRANSITION.label
    return _behind_mm(pz, tz, spacing_mm) > -_IN_FRONT_MM and solidity(pz) < min(MIN_SOLIDITY, solidity(tz))


def _behind_mm(pz: Array, tz: Array, spacing_mm: Array) -> float:
    return float((np.nonzero(pz)[1].mean() - np.nonzero(tz)[1].mean()) * spacing_mm[1])


def draw_zones(roles: Roles, grid: sitk.Image) -> tuple[sitk.Image, bool]:
    """The zones on a grid and True, or else the gland and False.

    One zone leaves the rest of the gland to the other; what two zones leave goes to the nearer.
    """
    masks = {role: [segment.shape.draw(grid) for segment in roles.get(role, [])] for role in (GLAND, *ZONES)}
    box = _box_around([mask for some in masks.values() for mask in some], grid)
    gland, pz, tz = (np.zeros([side.stop - side.start for side in box], bool) for _ in masks)
    for part, some in zip((gland, pz, tz), masks.values(), strict=True):
        for mask in some:
            part |= mask[box]
    gland |= pz | tz
    if not tz.any():
        tz = gland & ~pz
    elif not pz.any():
        pz = gland & ~tz
    pz &= ~tz
    if not (pz.any() and tz.any()):
        return image_around(gland.view(np.uint8), box, grid), False
    zones = np.uint8(PERIPHERAL.label) * pz + np.uint8(TRANSITION.label) * tz
    if (gland & (zones == 0)).any():
        zones = fill_from_nearest(zones, spacing_mm(grid)) * gland
    return image_around(zones, box, grid), True


def _box_around(masks: list[Array], grid: sitk.Image) -> Box:
    """The box that holds some masks; all of a picture, or of a grid on which they are empty."""
    boxes = [nonzero_box(mask.view(np.uint8)) for mask in masks if mask.ndim == 3]
    if not (boxes := [box for box in boxes if box[0].stop]):
        return tuple(slice(0, length) for length in grid.GetSize()[::-1])
    return enclosing_box(boxes)
