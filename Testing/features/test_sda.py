import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import AffinityPropagation
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ProstateSegmentationLib.features import sda


def clouds(centres, count, seed):
    noise = np.random.default_rng(seed).normal(0, 0.3, (len(centres), count, 5))
    return (np.pad(centres, [(0, 0), (0, 3)])[:, None] + noise).reshape(-1, 5)


@pytest.fixture(scope="module")
def crossed():
    """Two classes with the same mean, which no single direction separates."""
    return [clouds([[3, 3], [-3, -3]], 40, 0), clouds([[3, -3], [-3, 3]], 30, 1)]


def test_affinity_propagation_finds_the_clouds_of_a_class():
    members = sda.subclasses(clouds([[3, 3], [-3, -3], [3, -3]], 30, 0)).reshape(3, 30)
    assert (members == members[:, :1]).all()
    assert sorted(members[:, 0]) == [0, 1, 2]


@pytest.mark.parametrize("seed", range(4))
def test_the_exemplars_are_scikit_learns(seed):
    samples = np.random.default_rng(seed).normal(size=(120, 4))
    theirs = AffinityPropagation(damping=0.7, random_state=0).fit(samples).cluster_centers_indices_
    np.testing.assert_array_equal(sda.exemplars(-cdist(samples, samples, "sqeuclidean")), theirs)


@pytest.mark.parametrize("count", [2, 9])
def test_identical_samples_are_one_subclass(count):
    assert not sda.subclasses(np.ones((count, 3))).any()


def test_the_scatter_matrices_are_the_sums_of_equations_3_and_4(crossed):
    members = [np.arange(80) % 3, np.arange(60) // 45]
    between = np.zeros((5, 5))
    for j in range(3):
        for k in range(2):
            a, b = crossed[0][members[0] == j], crossed[1][members[1] == k]
            between += len(a) / 140 * len(b) / 140 * np.outer(a.mean(0) - b.mean(0), a.mean(0) - b.mean(0))
    within = sum(np.outer(row - rows.mean(0), row - rows.mean(0)) for rows in crossed for row in rows)
    np.testing.assert_allclose(sda.between_scatter(crossed, members), between, atol=1e-12)
    np.testing.assert_allclose(sda.within_scatter(crossed), within / 140, atol=1e-12)


def test_the_projection_is_the_leading_eigenvectors_over_the_roots_of_their_eigenvalues(crossed):
    members = [sda.subclasses(samples) for samples in crossed]
    within, between = sda.within_scatter(crossed), sda.between_scatter(crossed, members)
    values = np.sort(np.linalg.eigvals(np.linalg.inv(within) @ between).real)[::-1]
    matrix = sda.discriminants(crossed, members, shrinkage=0)
    assert len(matrix) == 2
    np.testing.assert_allclose(np.linalg.solve(within, between @ matrix.T), matrix.T * values[:2], atol=1e-8)
    np.testing.assert_allclose(matrix @ within @ matrix.T, np.diag(1 / values[:2]), atol=1e-8)
    assert np.abs(matrix[:, :2]).sum() > 5 * np.abs(matrix[:, 2:]).sum()


def test_one_subclass_a_class_gives_scikit_learns_linear_discriminant():
    mixing = np.random.default_rng(2).normal(size=(5, 5))
    classes = [clouds([[1, 0]], 90, 0) @ mixing, clouds([[0, 1]], 50, 1) @ mixing]
    (ours,) = sda.discriminants(classes, [np.zeros(90, int), np.zeros(50, int)], shrinkage=0)
    theirs = LinearDiscriminantAnalysis().fit(np.vstack(classes), np.arange(140) >= 90).coef_[0]
    assert abs(ours @ theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs) == pytest.approx(1)


@pytest.mark.parametrize(("values", "count"), [([96, 4], 1), ([95, 5], 2), ([60, 30, 6, 4], 3), ([1], 1)])
def test_the_fewest_eigenvalues_that_hold_over_95_percent_are_kept(values, count):
    assert sda.leading_count(np.array(values, float)) == count
