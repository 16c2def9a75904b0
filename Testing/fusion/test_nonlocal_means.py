import numpy as np

from ProstateSegmentationLib.fusion.nonlocal_means import intensity_patches, nonlocal_weights


def test_a_patch_holds_the_intensities_around_its_voxel():
    image = np.random.default_rng(0).random((4, 8, 9))
    np.testing.assert_array_equal(intensity_patches(image)[2, 3, 4], image[1:4, 1:6, 2:7].ravel())


def test_weights_fall_with_the_distance_relative_to_the_best_match():
    signatures = np.array([[[[3.0, 0], [1, 4]], [[1, -2], [7, 0]]]])
    weights = nonlocal_weights(np.array([[1.0, 0]]), signatures)
    np.testing.assert_allclose(weights, np.exp(-np.array([[[4, 16], [4, 36]]]) / 4), rtol=1e-5)
