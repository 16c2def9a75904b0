import numpy as np

from ProstateSegmentationLib.features import projections, signature


def test_a_description_is_the_centred_projection_and_a_constant_at_unit_length():
    random = np.random.default_rng(0)
    image = random.random((2, 5, 6), np.float32)
    full = signature.signatures(image, np.argwhere(np.ones(image.shape)))
    model = {"mean": full.mean(0), "sda": random.normal(size=(4, full.shape[1])).astype(np.float32)}
    expected = np.column_stack([(full - model["mean"]) @ model["sda"].T, np.full(image.size, 0.5)])
    described = projections.describer(model, "sda", image.shape)(image).reshape(-1, 5)
    np.testing.assert_allclose(described, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-4)
