import numpy as np
import pytest
from scipy import optimize
from scipy.sparse import csgraph
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import kneighbors_graph

from ProstateSegmentationLib.fusion import laprls

SAMPLES = np.random.default_rng(0).normal(size=(24, 3))


def laplacian(samples, tau):
    linked = kneighbors_graph(samples, 8).toarray()
    return csgraph.laplacian(np.maximum(linked, linked.T) * rbf_kernel(samples, gamma=tau))


def test_confident_samples_follow_the_published_thresholds():
    assert list(laprls.confident(np.array([0, 0.01, 0.15, 0.16, 0.84, 0.85, 1]))) == [0, 1, 1, 0, 0, 1, 1]


def test_the_laplacian_is_that_of_the_heat_kernel_on_nearest_neighbours():
    ours = laprls.graph_laplacian(laprls.gaussian_kernel(SAMPLES, SAMPLES, 0.4))
    np.testing.assert_allclose(ours.toarray(), laplacian(SAMPLES, 0.4), atol=1e-12)


@pytest.mark.parametrize(("gamma_a", "gamma_i", "doubtful"), [(1e-2, 0, 0), (1e-3, 5, 0), (1e-2, 20, 0.7)])
def test_the_closed_form_is_the_minimum_of_equation_7(gamma_a, gamma_i, doubtful):
    values, trust = (SAMPLES[:, 0] > 0).astype(float), np.where(np.arange(24) < 10, 1, doubtful)
    gram, graph = rbf_kernel(SAMPLES, gamma=1.0), laplacian(SAMPLES, 1.0)

    def energy(alpha):
        q = gram @ alpha
        return trust @ (values - q) ** 2 / trust.sum() + gamma_a * alpha @ q + gamma_i / 24**2 * q @ graph @ q

    expected = optimize.minimize(energy, np.zeros(24), method="BFGS", jac="3-point", tol=1e-10).x
    alpha = laprls.fit(SAMPLES, values, trust, gamma_a, gamma_i, 1.0)
    elsewhere = SAMPLES + 0.3
    np.testing.assert_allclose(
        laprls.predict(elsewhere, SAMPLES, alpha, 1.0), rbf_kernel(elsewhere, SAMPLES, gamma=1.0) @ expected, atol=1e-4
    )


def test_the_graph_carries_a_few_labels_along_two_moons():
    points, moon = make_moons(400, noise=0.04, shuffle=False, random_state=0)
    trust = np.isin(np.arange(400), [100, 101, 300, 301]).astype(float)
    order = np.r_[0:400:2, 1:400:2]
    right = [np.mean((laprls.classify(points, moon, trust, order, 1e-6, g, 8) > 0.5) == moon) for g in (0, 1e3)]
    assert right[0] < 0.9
    assert right[1] == 1


def test_there_is_no_classifier_without_trusted_samples_of_both_kinds():
    labels = np.arange(24) % 2.0
    assert laprls.classify(SAMPLES, labels, labels, np.arange(24), 1e-3, 1, 1) is None
