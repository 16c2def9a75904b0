import numpy as np
import pytest
from skimage.metrics import normalized_mutual_information

from ProstateSegmentationLib.fusion.klein import normalised_mutual_information, selected_vote

IMAGE, NOISE = np.random.default_rng(0).random((2, 8, 30, 30))


def test_normalised_mutual_information_agrees_with_scikit_image():
    first, second = ((v - v.min()) / np.ptp(v) for v in (IMAGE.ravel(), (IMAGE + NOISE).ravel()))
    expected = normalized_mutual_information(first, second, bins=32)
    assert normalised_mutual_information(first, second) == pytest.approx(expected)


def test_only_atlases_that_match_within_the_region_vote_and_they_vote_equally():
    region = np.indices(IMAGE.shape)[0] < 3
    images = np.array([np.where(region, IMAGE, NOISE), 1 - IMAGE, np.where(region, NOISE, IMAGE)])
    glands = np.array([np.full(IMAGE.shape, value) for value in (1, 0.5, 0)])
    np.testing.assert_allclose(selected_vote(IMAGE, images, glands, region), 0.75)
