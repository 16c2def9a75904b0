import numpy as np
import pytest
import SimpleITK as sitk

from ProstateSegmentationLib.imaging.bias import correct_bias, prepare_as_published

SPACING = np.array([4.0, 3.0, 3.0])
z, y, x = np.indices((8, 32, 32))
BRIGHT = (y // 3 + x // 3 + z // 2) % 2 == 1
SHADED = np.where(y > 0, (100 + 100 * BRIGHT) * np.exp(y / 40), 0).astype(np.float32)


def test_n4_removes_most_of_a_smooth_shading():
    tissue = BRIGHT & (y > 0)
    before, after = (v[tissue].std() / v[tissue].mean() for v in (SHADED, correct_bias(SHADED, SPACING)))
    assert after < before / 3


def test_the_prepared_image_is_equalised_whatever_the_scale_and_offset():
    image = SHADED + np.random.default_rng(0).random(SHADED.shape, np.float32) * 20
    prepared = prepare_as_published(image, SPACING)
    np.testing.assert_allclose(np.quantile(prepared, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.01)
    np.testing.assert_allclose(prepare_as_published(7 * image - 900, SPACING), prepared, atol=0.01)


@pytest.mark.parametrize("image", [np.ones((4, 8, 8)), SHADED[:1], SHADED[:2, :5, :5]])
def test_a_blank_or_tiny_image_stays_finite(image):
    assert np.isfinite(prepare_as_published(image, SPACING)).all()


def test_the_correction_does_not_depend_on_the_number_of_cores():
    image = (1 + BRIGHT) * np.exp(x / 32)
    usual, found = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads(), []
    try:
        for count in (1, 3):
            sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(count)
            found.append(correct_bias(image, SPACING))
            assert sitk.ProcessObject.GetGlobalDefaultNumberOfThreads() == count
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(usual)
    np.testing.assert_array_equal(*found)
