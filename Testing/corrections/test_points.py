import numpy as np
import pytest
from scipy import special
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from ProstateSegmentationLib.corrections.displacement import by_likelihood
from ProstateSegmentationLib.corrections.points import (
    NOISE,
    PINNING,
    displace,
    reach_points,
    spread,
    standing,
    values_at,
)
from Testing.corrections.drawing import CENTRE_MM, POSITION_MM, SPACING_MM, ball

NONE = np.empty((0, 3))


def at(*offset_mm):
    return CENTRE_MM + np.array([offset_mm], float)


def value(level, point_mm):
    return values_at(level, SPACING_MM, point_mm)[0]


def test_the_displacement_is_scikit_learns_gaussian_process():
    points_mm = CENTRE_MM + np.random.default_rng(0).normal(0, 5, (7, 3))
    (first, near), (second, wide) = PINNING
    process = GaussianProcessRegressor(first * RBF(near) + second * RBF(wide), alpha=NOISE, optimizer=None)
    gaps = np.arange(7.0) - 3
    process.fit(points_mm, gaps)
    expected = process.predict(POSITION_MM.reshape(-1, 3)).reshape(ball().shape)
    moved = displace(ball(), SPACING_MM, points_mm, gaps, PINNING, NONE, np.empty(0))
    np.testing.assert_allclose(moved - ball(), expected, atol=1e-3)


def test_an_anchor_holds_the_surface_beside_a_point():
    point_mm, anchor_mm = at(0, 0, 25), at(3, 0, 19.8)
    free, held = (reach_points(ball(), ball(), SPACING_MM, point_mm, anchors) for anchors in (NONE, anchor_mm))
    assert value(free, anchor_mm) < -1.5
    assert abs(value(held, anchor_mm)) < 0.3 and abs(value(held, point_mm)) < 0.6


def test_the_side_of_a_point_follows_it_and_the_other_side_stays():
    moved = spread(ball(), ball(), SPACING_MM, at(0, 0, 25), NONE)
    assert -3.5 < value(moved, at(0, 0, 20)) < -2 and abs(value(moved, at(0, 0, -20))) < 0.15


def test_a_move_goes_further_where_the_likelihood_is_unsure():
    sure, unsure = (by_likelihood(ball(), special.expit(-ball() / width)) for width in (0.5, 3))
    assert ((sure < 0) == (ball() < 0)).all() and (unsure < 1).sum() > 1.1 * (sure < 1).sum()


@pytest.mark.parametrize(
    ("later", "stands"), [((0, 0, 26), False), ((0, 1, 20), False), ((0, 4, 20), True), ((3, 0, 22), True)]
)
def test_a_later_point_replaces_one_on_the_same_ray(later, stands):
    assert standing(np.array([(0, 0, 20), later], float), np.zeros(3)).tolist() == [stands, True]
