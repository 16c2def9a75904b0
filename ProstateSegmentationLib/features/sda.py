"""Subclass and linear discriminant analysis (equations 1 to 4 and Algorithm 1)."""

import warnings

import numpy as np

from .._shared.arrays import Array

_KEPT_VARIANCE = 0.95
# Affinity propagation is quadratic in time and memory, so it sees this many samples of a class.
_CLUSTERED = 800


def subclasses(samples: Array) -> Array:
    """Each sample's subclass, numbered from 0: its nearest exemplar found by affinity propagation."""
    from sklearn.cluster import AffinityPropagation
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.metrics import pairwise_distances_argmin

    chosen = samples[:: -(-len(samples) // _CLUSTERED)].astype(float)
    with warnings.catch_warnings():
        # Exemplars that have not settled still partition the class.
        warnings.simplefilter("ignore", ConvergenceWarning)
        exemplars = AffinityPropagation(damping=0.7, random_state=0).fit(chosen).cluster_centers_
    if not len(exemplars):
        return np.zeros(len(samples), int)
    return np.unique(pairwise_distances_argmin(samples, exemplars), return_inverse=True)[1]


def within_scatter(classes: list[Array]) -> Array:
    """S_W of equation 3, over the number of samples."""
    centred = np.concatenate([samples - samples.mean(0) for samples in classes])
    return np.asarray(centred.T @ centred / len(centred), float)


def between_scatter(classes: list[Array], members: list[Array]) -> Array:
    """S_B of equation 4 for two classes. With one subclass each it is equation 2, up to scale."""
    total = sum(map(len, classes))
    shares = [np.bincount(member) / total for member in members]
    means = [
        np.array([samples[member == j].mean(0, dtype=float) for j in range(member.max() + 1)])
        for samples, member in zip(classes, members, strict=True)
    ]
    # The sum over all pairs of subclasses separates into sums over each class.
    (p, q), (a, b) = shares, means
    cross = np.outer(p @ a, q @ b)
    return np.asarray(q.sum() * (a.T * p) @ a + p.sum() * (b.T * q) @ b - cross - cross.T)


def discriminants(classes: list[Array], members: list[Array], shrinkage: float) -> Array:
    """M of Algorithm 1.

    Parameters
    ----------
    classes
        For each of the two classes, its (samples, d) signatures.
    members
        For each class, the subclass of each sample, from 0.
    shrinkage
        This many times the mean variance is added to the diagonal of S_W.

    Returns
    -------
    (components, d).
    """
    from scipy import linalg

    within = within_scatter(classes)
    within += np.eye(len(within)) * (shrinkage * np.trace(within) / len(within) + 1e-12)
    values, vectors = linalg.eigh(between_scatter(classes, members), within)
    values, vectors = np.maximum(values[::-1], 1e-12), vectors[:, ::-1]
    count = leading_count(values)
    return np.asarray((vectors[:, :count] / np.sqrt(values[:count])).T)


def leading_count(values: Array) -> int:
    """The fewest of the falling eigenvalues that hold over 95% of their sum."""
    return int(np.searchsorted(np.cumsum(values), _KEPT_VARIANCE * values.sum(), "right")) + 1
