import numpy as np
import pytest

from ProstateSegmentationLib.imaging.pieces import without_new_islands, without_specks, zones_without_specks
from Testing.corrections.drawing import SPACING_MM, ball


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_specks_and_pinholes_go_from_the_thick_slices(order):
    clean = ball(19.5) < 0
    spotted = clean.copy()
    spotted[12, 2:4, 2:5], spotted[12, 29:31, 29:31] = True, False
    np.testing.assert_array_equal(
        without_specks(spotted.transpose(order), SPACING_MM[list(order)]), clean.transpose(order)
    )


def test_a_speck_of_one_zone_goes_to_the_other():
    clean = ((ball(19.5) < 0) * (1 + (ball(10.5) < 0))).astype(np.uint8)
    spotted = clean.copy()
    spotted[12, 29:31, 29:31], spotted[12, 29:31, 16:18] = 1, 2
    np.testing.assert_array_equal(zones_without_specks(spotted, SPACING_MM), clean)


def test_an_island_that_was_there_before_stays():
    old, new = ball(4, np.full(3, 9)) < 0, ball(4, np.full(3, 63)) < 0
    before = (ball() < 0) | old
    np.testing.assert_array_equal(without_new_islands(before | new, before), before)
