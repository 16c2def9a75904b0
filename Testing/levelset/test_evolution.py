import numpy as np
import pytest

from ProstateSegmentationLib.levelset.evolution import ContourError, evolve
from ProstateSegmentationLib.levelset.priors import Priors
from ProstateSegmentationLib.measurement.metrics import dice
from Testing import figures

PIXEL = np.ones(2)
START = 0.5 - figures.disc()


@pytest.fixture(scope="module")
def cases():
    random = np.random.default_rng(0)
    masks = [figures.outline("ellipse", random) for _ in range(6)]
    return [figures.noisy(mask, random) for mask in masks], masks


@pytest.fixture(scope="module")
def priors(cases):
    return Priors.learn(cases[0][1:], cases[1][1:], [PIXEL] * 5, 4.0, centred=False)


def test_it_finds_a_noisy_ellipse_on_the_raw_intensity(cases, priors):
    assert dice(evolve(cases[0][0], START, PIXEL, priors).phi < 0, cases[1][0]) > 0.975


def test_the_curvature_term_earns_its_place(cases, priors):
    without, with_it = (evolve(cases[0][0], START, PIXEL, priors, curvature_weight=w, iterations=300) for w in (0, 0.2))
    assert dice(with_it.phi < 0, cases[1][0]) > dice(without.phi < 0, cases[1][0])


def test_the_unit_of_length_only_scales_the_result(cases, priors):
    small, large = (evolve(cases[0][0], START, PIXEL * size, priors) for size in (0.25, 2))
    np.testing.assert_allclose(8 * small.phi, large.phi, atol=0.01)


def test_a_smaller_step_takes_longer_to_reach_the_same_place(cases, priors):
    slow, fast = (evolve(cases[0][0], START, PIXEL, priors, step=step, iterations=600) for step in (0.3, 1))
    assert slow.iterations > 2 * fast.iterations and dice(slow.phi < 0, fast.phi < 0) > 0.98


def test_stored_priors_give_the_same_forces(priors):
    restored, values = Priors.from_arrays(priors.as_arrays()), np.linspace(-1, 2, 9)
    np.testing.assert_array_equal(restored.image_force(values, values), priors.image_force(values, values))
    np.testing.assert_array_equal(restored.curvature_force(values), priors.curvature_force(values))


@pytest.mark.parametrize(("value", "message"), [(-1, "vanished"), (2, "filled the whole image")])
def test_a_contour_with_no_edge_to_find_is_an_error(priors, value, message):
    with pytest.raises(ContourError, match=message):
        evolve(np.full((40, 40), value), 0.5 - figures.disc(40), PIXEL, priors, iterations=300)


def test_a_contour_that_is_still_moving_is_an_error(cases, priors):
    with pytest.raises(ContourError, match="did not settle in 8 iterations"):
        evolve(cases[0][0], START, PIXEL, priors, iterations=8)
