"""The bank of 50 Gabor kernels (section 2.1 of the label propagation paper)."""

import numpy as np

from .._shared.arrays import Array

RADIUS = 6
WAVELENGTHS = np.geomspace(3, 9, 5)
ORIENTATIONS = np.arange(5) * np.pi / 5
_SIGMA_PER_WAVELENGTH = 0.3


def gabor_bank() -> Array:
    """In-plane kernels (50, 13, 13): five wavelengths (voxels), five orientations, even then odd.

    Each has zero sum, so it ignores brightness, and an absolute sum of one.
    """
    y, x = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    kernels = []
    for wavelength in WAVELENGTHS:
        envelope = np.exp(-0.5 * (x**2 + y**2) / (_SIGMA_PER_WAVELENGTH * wavelength) ** 2)
        for angle in ORIENTATIONS:
            phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength
            for wave in (np.cos(phase), np.sin(phase)):
                kernel = envelope * (wave - np.average(wave, weights=envelope))
                kernels.append(kernel / np.abs(kernel).sum())
    return np.array(kernels)
