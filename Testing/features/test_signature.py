import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ProstateSegmentationLib.features import signature


def test_a_signature_is_each_feature_map_sampled_on_patches_of_5_9_and_13():
    image = np.random.default_rng(0).random((3, 27, 29), np.float32)
    maps = np.stack([ndimage.correlate(image, kernel[None]) for kernel in signature.map_kernels()], -1)
    expected = np.concatenate([maps[1 + z, 13 + y, 15 + x] for z, y, x in signature.OFFSETS])
    np.testing.assert_allclose(signature.signatures(image, np.array([[1, 13, 15]]))[0], expected, atol=1e-5)
    assert {2 * max(abs(y), abs(x)) + 1 for _, y, x in signature.OFFSETS} == {1, 5, 9, 13}


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.tuples(st.integers(1, 6), st.integers(1, 11), st.integers(1, 11)))
def test_the_folded_filters_give_the_projection_of_the_full_signature_up_to_the_edges(shape):
    random = np.random.default_rng(1)
    image = random.random(shape, np.float32)
    full = signature.signatures(image, np.argwhere(np.ones(shape)))
    matrix = random.normal(size=(3, full.shape[1])).astype(np.float32)
    np.testing.assert_allclose(signature.projector(matrix, shape)(image).reshape(-1, 3), full @ matrix.T, atol=1e-4)
