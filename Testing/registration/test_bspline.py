import numpy as np
import pytest
from scipy.interpolate import BSpline

from ProstateSegmentationLib._shared.arrays import sample, smooth
from ProstateSegmentationLib.imaging.grid import Grid
from ProstateSegmentationLib.imaging.intensity import equalise
from ProstateSegmentationLib.registration import bspline
from ProstateSegmentationLib.registration.discrete import Deformation

SPACING = np.array([3.0, 1.5, 1.5])
GRID, ATLAS_GRID = Grid((16, 40, 40), SPACING, np.zeros(3)), Grid((20, 50, 46), SPACING, np.zeros(3))
ATLAS = equalise(smooth(np.random.default_rng(0).random(ATLAS_GRID.shape), 3, SPACING))
START = Deformation.linear(GRID, np.zeros(3), SPACING * (2, 5, 3))
GUESS = START.points(GRID, ATLAS_GRID)
TRUTH = GUESS + np.stack([np.full(GRID.shape, 0.4), 1.5 * np.sin(GUESS[2] / 9), -1.5 + 0.08 * (GUESS[1] - 25)])
WARPED = sample(ATLAS, TRUTH)


def register(image):
    return bspline.register(image, GRID, ATLAS, ATLAS_GRID, START).points(GRID, ATLAS_GRID)


@pytest.mark.parametrize(
    "image", [1 - WARPED, np.where(GUESS[2] < 23, WARPED, 1 - WARPED)], ids=["inverted", "inverted on one side"]
)
def test_a_known_deformation_is_recovered_across_contrasts(image):
    before, after = (
        np.linalg.norm((points - TRUTH).T * SPACING, axis=-1).mean() for points in (GUESS, register(image))
    )
    assert before > 2.5
    assert after < 0.9


def test_with_nothing_to_match_the_first_guess_stands():
    np.testing.assert_allclose(register(np.full(GRID.shape, 0.5)), GUESS, atol=0.3)


def test_the_basis_is_scipys_cubic_b_spline_on_knots_centred_over_the_positions():
    positions_mm = np.linspace(0, 50, 21)
    expected = BSpline.design_matrix(positions_mm, 25 + 14 * np.arange(-5, 6), 3).toarray()
    np.testing.assert_allclose(bspline.basis(positions_mm, 14), expected, atol=1e-6)


def test_the_slopes_are_the_derivative_of_the_information():
    information, moving = bspline.LocalInformation(WARPED, SPACING), np.clip(sample(ATLAS, GUESS), 0.01, 0.99)
    slopes = information(moving)[1]
    change = 1e-3 * np.sign(slopes)
    rise = information(moving + change)[0] - information(moving - change)[0]
    assert rise == pytest.approx(2 * (slopes * change).sum(), rel=0.03)
