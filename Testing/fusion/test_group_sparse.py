import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from ProstateSegmentationLib.fusion import group_sparse
from ProstateSegmentationLib.fusion.group_sparse import sparse_weights


def problem(seed, count=1):
    random = np.random.default_rng(seed)
    columns = random.normal(0.5, 1, (count, 13, 20))
    columns /= np.linalg.norm(columns, axis=-1, keepdims=True)
    return columns[:, 0], columns[:, 1:].reshape(count, 3, 4, 20), random.random((count, 3, 4)) > 0.5


def energy(beta, target, signatures, inside, lambda_, group_weight):
    """Equation 6, as printed."""
    beta = beta.reshape(inside.shape)
    groups = sum(np.linalg.norm(beta[i][inside[i] == side]) for i in range(len(beta)) for side in (True, False))
    return 0.5 * np.sum((target - np.tensordot(beta, signatures)) ** 2) + lambda_ * beta.sum() + group_weight * groups


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(0, 999), st.floats(0, 0.2), st.floats(0, 0.2))
def test_a_general_optimiser_finds_no_lower_energy(seed, lambda_, group_weight):
    batch = problem(seed)
    given = (*(part[0] for part in batch), lambda_, group_weight)
    ours = sparse_weights(*batch, lambda_, group_weight, 400)[0]
    theirs = optimize.minimize(energy, np.full(12, 0.1), given, "SLSQP", bounds=[(0, None)] * 12, tol=1e-12)
    assert ours.min() >= 0
    assert theirs.fun - 1e-3 < energy(ours, *given) < theirs.fun + 1e-7


def test_without_penalties_it_is_non_negative_least_squares():
    targets, signatures, inside = problem(0)
    expected = optimize.nnls(signatures.reshape(12, 20).T, targets[0])[0]
    np.testing.assert_allclose(sparse_weights(targets, signatures, inside, 0, 0, 1000).ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("penalty", ["lambda_", "group_weight"])
def test_a_larger_penalty_leaves_fewer_weights_and_at_last_none(penalty):
    used = [
        np.count_nonzero(
            sparse_weights(*problem(0, 50), **{"lambda_": 0, "group_weight": 0, penalty: v}, iterations=99)
        )
        for v in (0, 0.4, 2)
    ]
    assert used[0] > used[1] > used[2] == 0


def test_voxels_are_solved_independently_of_their_chunk(monkeypatch):
    together = sparse_weights(*problem(0, 7), 0.01, 0.05, 20)
    monkeypatch.setattr(group_sparse, "_HELD", 3 * 12**2)
    np.testing.assert_allclose(sparse_weights(*problem(0, 7), 0.01, 0.05, 20), together, atol=1e-12)
