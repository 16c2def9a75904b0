"""Reading a gland that a person has edited, where nobody can be asked what its values mean."""

import SimpleITK as sitk

from ...errors import InputError
from ...structures import GLAND
from ..reading import Scan
from .opening import LabelSource, open_label
from .placing import check_place, draw_zones
from .roles import find_roles, members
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
