import numpy as np
import pytest

from ProstateSegmentationLib._shared.arrays import smooth
from ProstateSegmentationLib.imaging.grid import Grid
from ProstateSegmentationLib.registration.search import best_places, likeness, thumbnail

GRID = Grid((24, 110, 110), np.array([6, 2.5, 2.5]), np.zeros(3))
TEXTURE = smooth(np.random.default_rng(0).random(GRID.shape), 4, GRID.spacing_mm)


@pytest.mark.parametrize("place_mm", [(72, 136.25, 136.25), (18, 41.25, 236.25), (120, 251.25, 61.25)])
def test_a_pattern_is_located_anywhere_in_the_field_of_view(place_mm):
    (found_mm, match), (_, runner_up) = best_places(TEXTURE, GRID, thumbnail(TEXTURE, GRID, np.array(place_mm)), 2)
    np.testing.assert_allclose(found_mm, place_mm, atol=0.01)
    assert match > 0.8 > 0.3 > runner_up


def test_likeness_is_a_correlation():
    one, other = (thumbnail(TEXTURE, GRID, np.array(place)) for place in ([72, 80, 80], [72, 190, 190]))
    np.testing.assert_allclose(likeness(np.stack([3 * one, -one, other]), one[None])[:, 0], [1, -1, 0], atol=0.1)
