"""Non-negative group-sparse weights by Nesterov's method (equation 6)."""

import numpy as np

from .._shared.arrays import Array
from .._shared.threads import map_threads

# Gram matrix entries held at once: few enough to stay in the processor's cache.
_HELD = 2**18


def sparse_weights(
    targets: Array, signatures: Array, inside: Array, lambda_: float, group_weight: float, iterations: int
) -> Array:
    """For each of n voxels, the β ≥ 0 that minimises ½‖f - Aβ‖² + λ‖β‖₁ + group_weight Σ‖β_group‖.

    Parameters
    ----------
    targets
        (n, d): each f.
    signatures
        (n, atlases, k, d): the columns of each A.
    inside
        (n, atlases, k): whether each candidate is gland. A group is one atlas's candidates on one side.
    lambda_, group_weight
        The weights of the two penalties.
    iterations
        Steps of Nesterov's method.

    Returns
    -------
    β, (n, atlases, k).
    """
    chunk = max(_HELD // inside[0].size ** 2, 1)

    def solve(start: int) -> Array:
        part = slice(start, start + chunk)
        return _nesterov(targets[part], signatures[part], inside[part], lambda_, group_weight, iterations)

    return np.concatenate(map_threads(solve, range(0, len(targets), chunk))).reshape(inside.shape)


def _nesterov(
    targets: Array, signatures: Array, inside: Array, lambda_: float, group_weight: float, iterations: int
) -> Array:
    count, atlases, each = inside.shape
    columns = signatures.reshape(count, atlases * each, -1)
    gram = columns @ columns.transpose(0, 2, 1)
    # The greatest absolute row sum bounds the greatest eigenvalue, closely so for columns this alike.
    step = 1 / (np.abs(gram).sum(2).max(1, keepdims=True) + 1e-12)
    descent = np.eye(atlases * each, dtype=gram.dtype) - step[..., None] * gram
    drift = step * ((columns @ targets[..., None])[..., 0] - lambda_)
    threshold = step * group_weight
    same_atlas = np.kron(np.eye(atlases), np.ones((each, each))).astype(gram.dtype)
    gland = inside.reshape(count, -1).astype(gram.dtype)
    background = 1 - gland

    beta = ahead = np.zeros_like(drift)
    for iteration in range(iterations):
        moved = np.maximum((descent @ ahead[..., None])[..., 0] + drift, 0)
        squares = moved * moved
        norms = np.sqrt(gland * (gland * squares @ same_atlas) + background * (background * squares @ same_atlas))
        moved *= np.maximum(norms - threshold, 0) / (norms + 1e-20)
        beta, ahead = moved, moved + iteration / (iteration + 3) * (moved - beta)
    return beta
