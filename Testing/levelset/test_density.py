import numpy as np
import pytest
from scipy import optimize, special, stats

from ProstateSegmentationLib.errors import InputError
from ProstateSegmentationLib.levelset.density import SvmDensity
from Testing.levelset.mixtures import MIXTURES, best_parzen_error, l1_error


@pytest.mark.parametrize(
    ("name", "gamma", "margin"),
    [("2D, two modes", 3.4, 1), ("2D, anti-correlated", 4, 1.15), ("3D, two modes", 2.8, 1)],
)
def test_it_is_sparse_and_rivals_a_tuned_parzen_estimate(name, gamma, margin):
    samples = MIXTURES[name].sample(500, 0)
    density = SvmDensity.fit(samples, gamma)
    assert 0.02 <= len(density.weights) / 500 <= 0.07
    assert l1_error(density, MIXTURES[name]) <= margin * best_parzen_error(samples, MIXTURES[name])


def test_the_weights_solve_the_linear_program_as_the_paper_prints_it():
    x = MIXTURES["2D, two modes"].sample(60, 1)
    x = (x - x.mean(0)) / x.std(0)
    difference, eye = x[:, None] - x, np.eye(60)
    empirical = np.heaviside(difference, 0.5).prod(2).mean(1)
    kernel, tube = special.expit(4 * difference).prod(2), 0.3 * np.sqrt(empirical * (1 - empirical) / 60)
    alpha = optimize.linprog(
        np.r_[(difference**2).sum(2).mean(1), np.full(120, 10)],
        A_ub=np.block([[-kernel, -eye, 0 * eye], [kernel, 0 * eye, -eye]]),
        b_ub=np.r_[tube - empirical, tube + empirical],
        A_eq=[np.r_[np.ones(60), np.zeros(120)]],
        b_eq=[1],
        method="highs-ipm",
    ).x[:60]
    expected = stats.logistic.pdf(difference, scale=1 / 4).prod(2) @ alpha
    np.testing.assert_allclose(np.exp(SvmDensity.fit(x).log_density(x)), expected, rtol=1e-3)


def test_the_gradient_is_that_of_the_log_density_even_far_away():
    density = SvmDensity.fit(MIXTURES["3D, two modes"].sample(80, 0) * (1, 100, 0.1))
    points = np.random.default_rng(0).normal(size=(20, 3)) * (1, 100, 0.1) * np.geomspace(1, 1000, 20)[:, None]
    slopes = [(density.log_density(points + h) - density.log_density(points - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(density.log_gradient(points), np.transpose(slopes), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_saturated_score_is_fitted_whichever_way_it_runs(sign):
    random = np.random.default_rng(0)
    distance = random.uniform(-8, 8, 300)
    score = np.clip(0.5 + sign * (distance + random.normal(size=300)) / 3, 0, 1)
    density = SvmDensity.fit(np.column_stack([score, distance]))
    seen, unseen = density.log_density([[1, 5 * sign], [0, -5 * sign]]), density.log_density([[0, 5 * sign]])
    assert abs(seen[0] - seen[1]) < 1 and seen.min() > unseen + 2.5


def test_integers_keep_their_mean_and_integrate_to_one():
    samples = np.random.default_rng(0).binomial(6, 0.4, 500)
    axis = np.linspace(-10, 16, 2601)
    mass = np.exp(SvmDensity.fit(samples).log_density(axis)) * 0.01
    assert mass.sum() == pytest.approx(1, abs=1e-4)
    assert mass @ axis == pytest.approx(samples.mean(), abs=0.08)


def test_a_constant_variable_gets_a_peak_at_its_value():
    density = SvmDensity.fit(np.column_stack([np.full(50, 0.1), np.linspace(0, 1, 50)]))
    assert np.sign(density.log_gradient([[0, 0.5], [0.2, 0.5]])[:, 0]).tolist() == [1, -1]


@pytest.mark.parametrize("samples", [[], [1.0], [1, np.nan, 2], np.zeros(5001), np.zeros((4, 2, 2))])
def test_unusable_samples_are_refused(samples):
    with pytest.raises(InputError, match="finite samples"):
        SvmDensity.fit(samples)
