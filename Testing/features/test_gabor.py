import numpy as np
import pytest

from ProstateSegmentationLib.features.gabor import ORIENTATIONS, WAVELENGTHS, gabor_bank


def test_the_bank_has_fifty_kernels_that_ignore_brightness():
    bank = gabor_bank()
    assert bank.shape == (50, 13, 13)
    np.testing.assert_allclose(bank.sum((1, 2)), 0, atol=1e-12)


@pytest.mark.parametrize("scale", range(5))
def test_a_grating_excites_the_kernels_of_its_own_orientation_most(scale):
    y, x = np.mgrid[-6:7, -6:7]
    for number, angle in enumerate(ORIENTATIONS):
        grating = np.cos(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / WAVELENGTHS[scale] + 0.7)
        energy = (np.tensordot(gabor_bank(), grating) ** 2).reshape(5, 5, 2).sum(-1)
        assert energy[scale].argmax() == number


def test_the_odd_kernels_agree_with_scikit_image():
    from skimage.filters import gabor_kernel

    wavelength, angle = WAVELENGTHS[3], ORIENTATIONS[2]
    theirs = gabor_kernel(1 / wavelength, angle, sigma_x=0.3 * wavelength, sigma_y=0.3 * wavelength, n_stds=8).imag
    margin = len(theirs) // 2 - 6
    theirs = theirs[margin:-margin, margin:-margin]
    np.testing.assert_allclose(gabor_bank().reshape(5, 5, 2, 13, 13)[3, 2, 1], theirs / np.abs(theirs).sum(), atol=1e-9)
