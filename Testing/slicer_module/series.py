"""Other series of the small synthetic scan's study, and curves to draw on them."""

import numpy as np
import SimpleITK as sitk

ADC_TAGS = {"SeriesDescription": "ep2d_diff_ADC", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"]}
#: The voxel order, as SimpleITK names it, of each plane's series.
ORDERS = {"sag": "PIR", "cor": "LIP"}


def in_plane(image, plane, shift_mm=0.0):
    """The scan in slices of 3 mm of another plane, with the patient moved towards the head."""
    turned = sitk.DICOMOrient(image, ORDERS[plane])
    spacing = (1.5, 1.5, 3.0)
    size = [int(n * old / new) for n, old, new in zip(turned.GetSize(), turned.GetSpacing(), spacing, strict=True)]
    moved = sitk.TranslationTransform(3, (0, 0, -shift_mm))
    return sitk.Resample(turned, size, moved, sitk.sitkLinear, turned.GetOrigin(), spacing, turned.GetDirection())


def adc_map(small_scan, scale=1.0):
    """1,500 in 10^-6 mm²/s with a little noise, and 700 around the voxel (44, 38, 10)."""
    voxels = np.random.default_rng(0).normal(1500, 10, small_scan.image.GetSize()[::-1])
    voxels[8:13, 31:46, 37:52] -= 800
    image = sitk.GetImageFromArray((scale * voxels).astype(np.float32))
    image.CopyInformation(small_scan.image)
    return image


def ellipse(centre, first, second, count=8):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    return centre + np.cos(angles) * first + np.sin(angles) * second
