import numpy as np
import pytest
from scipy import ndimage, special

from ProstateSegmentationLib._shared.arrays import dice, smooth
from ProstateSegmentationLib.levelset.evolution import ContourError
from ProstateSegmentationLib.parameters import DECLARATIONS, Parameters
from ProstateSegmentationLib.stages.surface import fit_priors, refine_surface
from Testing.corrections.drawing import SPACING_MM, ball


def likelihood_of(phi, seed=None):
    noise = 0 * phi if seed is None else smooth(np.random.default_rng(seed).normal(size=phi.shape), 1.5, SPACING_MM)
    return special.expit(-phi / 1.5 + 4 * noise).astype(np.float32)


@pytest.fixture(scope="module")
def model():
    shapes = [ball(radius) for radius in (16, 20, 24)]
    return fit_priors(
        [likelihood_of(phi, n) for n, phi in enumerate(shapes)], [phi < 0 for phi in shapes], [SPACING_MM] * 3
    )


@pytest.fixture(scope="module")
def refine(model):
    def run(likelihood=None, **parameters):
        likelihood = likelihood_of(ball()) if likelihood is None else likelihood
        return refine_surface(likelihood, SPACING_MM, model, Parameters(**{"level_set": True} | parameters)).phi

    return run


def test_the_level_set_smooths_a_rough_likelihood_and_keeps_its_volume(refine):
    rough = likelihood_of(ball(), 9)
    plain, evolved = (refine(likelihood=rough, level_set=on) for on in (False, True))
    edge = np.abs(ball()) < 1
    assert np.abs(evolved - ball())[edge].mean() < 0.95 * np.abs(plain - ball())[edge].mean()
    assert dice(evolved < 0, ball() < 0) > dice(plain < 0, ball() < 0)
    assert (evolved < 0).sum() == pytest.approx((plain < 0).sum(), rel=0.002)


def test_a_likelihood_that_undersegments_is_cut_at_a_lower_level(model):
    likelihood = likelihood_of(ball())
    plain, grown = (
        refine_surface(likelihood, SPACING_MM, model, Parameters(), undersegments=on).phi < 0 for on in (False, True)
    )
    assert plain.sum() < grown.sum() < likelihood.sum()


def test_the_result_is_one_solid_piece(refine):
    phi = refine(likelihood=likelihood_of(np.minimum(np.maximum(ball(), -ball(6)), ball(5, np.full(3, 9)))))
    assert dice(phi < 0, ball() < 0) > 0.99 and ndimage.label(phi < 0)[1] == ndimage.label(phi >= 0)[1] == 1


@pytest.mark.parametrize("end", ["minimum", "maximum"])
@pytest.mark.parametrize("name", ["level_set_step", "level_set_gamma"])
def test_each_parameter_acts_and_works_at_the_ends_of_its_range(refine, name, end):
    value = getattr(next(declaration for declaration in DECLARATIONS if declaration.name == name), end)
    rough = likelihood_of(ball(), 9)
    phi = refine(likelihood=rough, **{name: value})
    assert dice(phi < 0, ball() < 0) > dice(rough > 0.5, ball() < 0) - 0.005
    assert np.abs(phi - refine(likelihood=rough)).max() > 0.01


def test_an_empty_likelihood_is_an_error(refine):
    with pytest.raises(ContourError, match="vanished"):
        refine(likelihood=likelihood_of(ball(-5)))
