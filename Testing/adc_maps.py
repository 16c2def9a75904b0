"""A lifelike ADC map of a T2 scan's anatomy, whose true alignment is known."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from ProstateSegmentationLib._shared.arrays import smooth
from ProstateSegmentationLib.imaging.geometry import image_like, spacing_mm, to_lps
from ProstateSegmentationLib.imaging.intensity import equalise
from ProstateSegmentationLib.registration.series import moved

LESION_ADC = 700


def adc_of(t2, gland, lesion=None, displaced_mm=(0, 0, 0), seed=0):
    """A map in 10^-6 mm²/s with pixels of about 2 mm, on the slices of an axial T2.

    The gland reads 900 to 1,900 as its T2 brightens, muscle 1,250, urine 2,800, fat nothing, and a ``lesion`` mask
    `LESION_ADC`. The header is then moved by ``displaced_mm``, so the right shift is the opposite.
    """
    spacing, inside = spacing_mm(t2), sitk.GetArrayFromImage(gland) != 0
    signal = smooth(sitk.GetArrayFromImage(t2), 0.8, spacing)
    rank = equalise(signal)
    values = np.where(rank > 0.6, 0, 1250.0)
    centre = np.array(ndimage.center_of_mass(inside))
    z, y, x = (
        (axis - at) * step
        for axis, at, step in zip(np.indices(inside.shape, sparse=True), centre, spacing, strict=True)
    )
    upwards, backwards = np.sign((to_lps(t2, np.add(centre, (1, 1, 0))) - to_lps(t2, centre))[[2, 1]])
    values[(z * upwards > 10) & (y * backwards < 0) & (np.abs(x) < 30) & (rank > 0.93)] = 2800
    values[inside] = 900 + 1000 * equalise(signal, inside)[inside] ** 1.5
    if lesion is not None:
        values[sitk.GetArrayViewFromImage(lesion) != 0] = LESION_ADC
    coarse = sitk.BinShrink(image_like(values, t2), [max(round(2 / step), 1) for step in t2.GetSpacing()[:2]] + [1])
    values = sitk.GetArrayFromImage(coarse)
    values = (values + np.random.default_rng(seed).normal(0, 80, values.shape)) * (values > 300)
    return moved(image_like(values.round().astype(np.float32), coarse), displaced_mm)
