"""Part of a scan's grid as a small image of its own, which is quick to send and to show."""

import numpy as np
import SimpleITK as sitk

from .._shared.arrays import Array
from ..imaging.grid import Grid
from ..imaging.upright import UprightScan
from ..imaging.window import Window


def cropped_image(values: Array, grid: Grid, scan: UprightScan | Window) -> sitk.Image:
    """An image of (z, y, x) ``values`` in their place in the patient. ``grid`` counts its positions on ``scan``."""
    direction = scan.whole.direction if isinstance(scan, Window) else scan.grid.direction
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(grid.spacing_mm[::-1].tolist())
    image.SetDirection(direction[:, ::-1].ravel().tolist())
    image.SetOrigin((direction @ (grid.start_mm - scan.from_lps(np.zeros(3)))).tolist())
    return image
