"""How a reader finds a slice: by the PACS's series and image numbers, or else by its place in the scan."""

import numpy as np

from ..imaging.geometry import to_lps
from ..imaging.grid import turning
from .reading import Scan


def slice_name(scan: Scan, index: int, axis: int | None = None) -> str:
    """A slice as "series 6, image 12" if the scan's DICOM numbers tell it from the others, and else as "slice 12".

    Parameters
    ----------
    scan
        Its image may be in any voxel order.
    index
        From 0.
    axis
        The axis that ``index`` counts along, in SimpleITK's order. By default, that across the axial slices.
    """
    return pacs_name(scan, index, axis) or f"slice {index + 1}"


def pacs_name(scan: Scan, index: int, axis: int | None = None) -> str | None:
    """As `slice_name`, but None for a slice that is no numbered DICOM image or frame."""
    stack, image = scan.dicom, scan.image
    if stack is None:
        return None
    across = np.eye(3)[turning(image)[0][0] if axis is None else 2 - axis]
    here, beyond = to_lps(image, np.outer([index, index + 1], across))
    normal = stack.directions[:, 2]
    if abs((beyond - here) @ normal) < 0.9 * np.linalg.norm(beyond - here):
        return None
    nearest = int(np.abs(([piece.position_mm for piece in stack.slices] - here) @ normal).argmin())
    piece = stack.slices[nearest]
    if len(stack.files) == 1:
        name = f"frame {piece.index + 1}"
    else:
        numbers = [int(one.number("InstanceNumber")) for one in stack.slices]
        if len(set(numbers)) < len(numbers):
            return None
        name = f"image {numbers[nearest]}"
    series = int(piece.number("SeriesNumber"))
    return f"series {series}, {name}" if series else name
