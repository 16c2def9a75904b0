import numpy as np
import pytest

from ProstateSegmentationLib._shared.arrays import sample, smooth
from ProstateSegmentationLib.imaging.grid import Grid
from ProstateSegmentationLib.registration.descriptor import describe, mirror
from ProstateSegmentationLib.registration.discrete import Deformation, Level, Search, block_costs, soften


@pytest.mark.parametrize("block", [(2, 2, 2), (1, 4, 4)])
def test_block_costs_equal_the_literal_sums(block):
    rng = np.random.default_rng(0)
    fixed, moving = rng.random((2, 4, 8, 3)), rng.random((4, 8, 10, 3))
    costs = block_costs(fixed, moving, block)
    assert costs.shape[3:] == (3, 5, 3)
    for index in np.ndindex(costs.shape):
        first = np.multiply(index[:3], block)
        here, there = (tuple(map(slice, corner, corner + block)) for corner in (first, first + index[3:]))
        assert costs[index] == pytest.approx((fixed[here] * moving[there]).sum())


def test_the_descriptor_equals_its_literal_formula_and_mirrors_with_the_image():
    image = np.random.default_rng(1).random((3, 9, 10))
    offsets = [(0, y, x) for y in (-2, 0, 2) for x in (-2, 0, 2) if y or x] + [(-1, 0, 0), (1, 0, 0)]
    distances = np.array(
        [((image[1, 3:6, 4:7] - image[1 + z, 3 + y : 6 + y, 4 + x : 7 + x]) ** 2).sum() for z, y, x in offsets]
    )
    distances -= distances.min()
    np.testing.assert_allclose(
        describe(image)[1, 4, 5], [*np.exp(-distances / distances.mean()), 2.5 * image[1, 4, 5]], atol=1e-3
    )
    np.testing.assert_allclose(mirror(describe(image)), describe(image[..., ::-1]), atol=1e-5)


def test_deformations_compose_in_order():
    grid = Grid((9, 9, 9), np.ones(3), np.zeros(3))
    doubling = Deformation.linear(grid, np.zeros(3), np.zeros(3), 2.0)
    composed = doubling.after(grid, np.ones((9, 9, 9, 3), np.float32))
    np.testing.assert_allclose(composed.points(grid, grid)[:, 1, 2, 3], [4, 6, 8], atol=1e-5)


def test_the_search_recovers_a_known_smooth_deformation():
    grid = Grid((14, 56, 56), np.array([3, 1.25, 1.25]), np.zeros(3))
    texture = smooth(np.random.default_rng(2).random(grid.shape), 2.5, grid.spacing_mm)
    moving = (texture - texture.min()) / np.ptp(texture)
    z, y, x = np.indices(grid.shape, np.float32)
    truth = np.stack([z + 1, y + 3 * np.sin(x / 14), x - 4 + y / 20])
    fixed = describe(sample(moving, truth))
    deformation = Deformation.linear(grid, np.zeros(3), np.zeros(3))
    for level in (Level((1, 2, 2), (2, 4, 4), (2, 2, 2), 6), Level((1, 1, 1), (0, 2, 2), (1, 4, 4), 3)):
        search = Search(fixed, np.ones(grid.shape), grid, level)
        deformation = search.improve(deformation, *soften(describe(moving), grid, level.pooling))
    error_mm = np.linalg.norm(np.moveaxis(deformation.points(grid, grid) - truth, 0, -1) * grid.spacing_mm, axis=-1)
    assert error_mm[2:-2, 8:-8, 8:-8].mean() < 0.6
