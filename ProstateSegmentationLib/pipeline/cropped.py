"""Part of a scan's grid as a small image of its own, which is quick to send and to show."""

import SimpleITK as sitk

from .._shared.arrays import Array


def cropped_image(values: Array, spacing_mm: Array, origin_lps: Array, direction: Array) -> sitk.Image:
    """An image of upright (z, y, x) ``values``. The columns of ``direction`` are those axes in LPS, as in `Grid`."""
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(spacing_mm[::-1].tolist())
    image.SetDirection(direction[:, ::-1].ravel().tolist())
    image.SetOrigin(origin_lps.tolist())
    return image
