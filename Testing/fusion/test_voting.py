import numpy as np

from ProstateSegmentationLib.fusion.voting import vote_likelihood, vote_weights


def test_each_region_follows_the_atlas_that_fits_it_best():
    spacing_mm, left = np.full(3, 4.0), np.broadcast_to(np.arange(40) < 20, (2, 2, 40))
    weights = vote_weights(np.stack([np.where(left, 1, 2), np.where(left, 2, 1)]), spacing_mm)
    np.testing.assert_allclose(weights.sum(axis=0), 1, atol=1e-6)
    likelihood = vote_likelihood(np.stack([np.ones(left.shape), np.zeros(left.shape)]), weights, spacing_mm)
    assert likelihood[..., :15].min() > 0.99
    assert likelihood[..., 25:].max() < 0.01
