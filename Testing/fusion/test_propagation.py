import numpy as np
import pytest

from ProstateSegmentationLib.fusion.propagation import find_candidates, propagate, window_offsets

SHAPE = (3, 6, 7)
VOXELS = np.argwhere(np.ones(SHAPE))
OFFSETS = window_offsets(3, np.ones(3))
PENALTIES = 0.01 * (OFFSETS**2).sum(1)
IMAGE, *ATLASES = np.random.default_rng(0).random((3, *SHAPE), np.float32)
GLANDS = np.random.default_rng(1).random((2, *SHAPE), np.float32)
WEIGHTS = np.random.default_rng(2).random((len(VOXELS), 2, 3))


def describe(image):
    return np.stack([image, np.sin(9 * image)], -1)


@pytest.fixture(scope="module")
def found():
    return find_candidates(describe, describe(IMAGE), np.array(ATLASES), VOXELS, OFFSETS, PENALTIES, 3)


@pytest.mark.parametrize(("window", "sides"), [(1, [1, 1, 1]), (4, [3, 5, 5]), (5, [3, 5, 5]), (15, [7, 15, 15])])
def test_the_window_is_about_a_cube_in_millimetres(window, sides):
    offsets = window_offsets(window, np.array([3, 1.25, 1.25]))
    assert list(np.ptp(offsets, axis=0) + 1) == sides
    assert len(offsets) == np.prod(sides)


def test_candidates_are_the_nearest_in_the_window_by_exhaustive_search(found):
    targets, signatures = describe(IMAGE), describe(ATLASES[1])
    for number, x in enumerate(VOXELS):
        near = [y for y in VOXELS if np.abs(y - x).max() <= 1]
        near.sort(key=lambda y, x=x: np.sum((signatures[*y] - targets[*x]) ** 2) + 0.01 * np.sum((y - x) ** 2))
        assert set(map(tuple, found.sources[number, 1])) == set(map(tuple, near[:3]))
        np.testing.assert_array_equal(found.signatures[number, 1], signatures[*found.sources[number, 1].T])


def test_with_no_radius_it_is_equation_5(found):
    expected = [
        sum(w[i, k] * GLANDS[i, *y[i, k]] for i in range(2) for k in range(3)) / w.sum()
        for w, y in zip(WEIGHTS, found.sources, strict=True)
    ]
    np.testing.assert_allclose(propagate(found, WEIGHTS, GLANDS, 0, np.zeros(SHAPE)).ravel(), expected, atol=1e-6)
    np.testing.assert_allclose((WEIGHTS * found.labels(GLANDS)).sum((1, 2)) / WEIGHTS.sum((1, 2)), expected, atol=1e-6)


def test_a_candidate_passes_on_its_neighbours_labels_and_the_fallback_stands_elsewhere():
    moved = np.roll(IMAGE, (1, -1), (1, 2))
    found = find_candidates(describe, describe(IMAGE), moved[None], np.array([[1, 2, 3]]), OFFSETS, 0 * PENALTIES, 1)
    expected = np.full(SHAPE, 9.0)
    expected[1, 1:4, 2:5] = GLANDS[0, 1, 2:5, 1:4]
    np.testing.assert_allclose(propagate(found, np.ones((1, 1, 1)), GLANDS[:1], 1, np.full(SHAPE, 9)), expected, 1e-6)


def test_where_all_weights_vanish_the_fallback_stands(found):
    np.testing.assert_array_equal(propagate(found, 0 * WEIGHTS, GLANDS, 2, IMAGE), IMAGE)
