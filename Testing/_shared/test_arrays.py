import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from ProstateSegmentationLib._shared import arrays
from ProstateSegmentationLib._shared.arrays import bounding_box, largest_component, pool, sample, smooth

shapes = st.tuples(*[st.integers(1, 7)] * 3)
quick = settings(max_examples=25, derandomize=True, deadline=None)


@quick
@given(shapes, st.integers(0, 99))
def test_sampling_agrees_with_scipy_inside_and_beyond_the_volume(shape, seed):
    rng = np.random.default_rng(seed)
    volume, points = rng.random((*shape, 2)), rng.uniform(-2, 9, (3, 4, 5))
    for channel in range(2):
        expected = ndimage.map_coordinates(volume[..., channel], points, order=1, mode="nearest")
        np.testing.assert_allclose(sample(volume, points)[..., channel], expected, atol=1e-5)


@quick
@given(shapes, st.floats(1, 6))
def test_smoothing_is_a_gaussian_in_millimetres_renormalised_at_the_edges(shape, sigma_mm):
    volume, spacing_mm = np.random.default_rng(0).random(shape), np.array([3.0, 1.25, 1.0])
    blurred, weight = (
        ndimage.gaussian_filter(part, sigma_mm / spacing_mm, mode="constant", truncate=6)
        for part in (volume, np.ones(shape))
    )
    np.testing.assert_allclose(smooth(volume, sigma_mm, spacing_mm), blurred / weight, atol=2e-3)


def test_pooling_averages_what_a_last_partial_block_has():
    np.testing.assert_allclose(pool(np.arange(5.0).reshape(1, 1, 5), (1, 1, 2)).ravel(), [0.5, 2.5, 4])


def test_the_largest_component_is_kept_and_an_empty_mask_stays_empty():
    assert largest_component(np.array([1, 0, 1, 1, 0], bool)).tolist() == [False, False, True, True, False]
    assert not largest_component(np.zeros(4, bool)).any()


def test_a_bounding_box_has_its_margin_in_millimetres_and_stays_inside():
    mask = np.zeros((10, 10), bool)
    mask[5, 1] = True
    assert bounding_box(mask, 4, (2, 1)) == (slice(3, 8), slice(0, 6))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_large_volume_is_shrunk_piece_by_piece_to_the_same_values(dtype, monkeypatch):
    monkeypatch.setattr(arrays, "_LARGE_VOXELS", 0)
    volume = np.random.default_rng(0).uniform(0, 200, (50, 7, 90)).astype(dtype).transpose(1, 2, 0)[:, ::-1]
    matrices = [
        arrays.interpolation_matrix(np.linspace(-2, old, new), old, 2.5)
        for old, new in zip(volume.shape, (9, 21, 12), strict=True)
    ]
    expected = np.einsum("az,by,cx,zyx->abc", *matrices, volume.astype(float), optimize=True)
    np.testing.assert_allclose(arrays.apply_matrices(volume, matrices), expected, rtol=1e-5)


@quick
@given(st.integers(1, 4), st.integers(0, 99))
def test_the_enclosing_box_is_that_of_the_boxes_painted_together(count, seed):
    rng, painted = np.random.default_rng(seed), np.zeros((12, 12, 12), np.uint8)
    starts, lengths = rng.integers(0, 7, (count, 3)), rng.integers(1, 6, (count, 3))
    boxes = [tuple(map(slice, first, last)) for first, last in zip(starts, starts + lengths, strict=True)]
    for box in boxes:
        painted[box] = 1
    assert [arrays.enclosing_box(boxes)] == ndimage.find_objects(painted)
