"""Subclass and linear discriminant analysis (equations 1 to 4 and Algorithm 1)."""

import numpy as np

from .._shared.arrays import Array

_KEPT_VARIANCE = 0.95
# Affinity propagation is quadratic in time and memory, so it sees this many samples of a class.
_CLUSTERED = 800
_DAMPING = 0.7
#: It stops once the exemplars have stayed the same for so many rounds, or after the most rounds.
_STEADY_ROUNDS, _MOST_ROUNDS = 15, 200


def subclasses(samples: Array) -> Array:
    """Each sample's subclass, numbered from 0: its nearest exemplar found by affinity propagation."""
    chosen = samples[:: -(-len(samples) // _CLUSTERED)].astype(float)
    found = exemplars(-_squared_distances(chosen, chosen))
    if not len(found):
        return np.zeros(len(samples), int)
    return np.unique(_squared_distances(samples, chosen[found]).argmin(axis=1), return_inverse=True)[1]


def exemplars(similarity: Array) -> Array:
    """Affinity propagation (Frey and Dueck 2007), with the median similarity as every sample's preference.

    It is written here so that a library can learn its projection again where only NumPy is installed.

    Parameters
    ----------
    similarity
        (n, n): how well the sample of each column would stand for that of each row.

    Returns
    -------
    The exemplars' indices. Those that have not settled still partition the samples.
    """
    rows = np.arange(len(similarity))
    preferred = similarity.astype(np.float32)
    preferred[rows, rows] = np.median(similarity)
    responsibility, availability = np.zeros_like(preferred), np.zeros_like(preferred)
    found, steady = rows[:0], 0
    for _ in range(_MOST_ROUNDS):
        offers = availability + preferred
        best = offers.argmax(axis=1)
        new = preferred - offers[rows, best][:, None]
        offers[rows, best] = -np.inf
        new[rows, best] = preferred[rows, best] - offers.max(axis=1)
        responsibility += (1 - _DAMPING) * (new - responsibility)

        support = np.maximum(responsibility, 0)
        support[rows, rows] = responsibility[rows, rows]
        others = support.sum(axis=0) - support
        new = np.minimum(others, 0)
        new[rows, rows] = others[rows, rows]
        availability += (1 - _DAMPING) * (new - availability)

        before, found = found, np.flatnonzero(availability[rows, rows] + responsibility[rows, rows] > 0)
        steady = steady + 1 if len(found) and np.array_equal(before, found) else 1
        if steady >= _STEADY_ROUNDS:
            break
    if not len(found):
        return found
    # Each cluster is finally given its most central member.
    clusters = similarity[:, found].argmax(axis=1)
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    return np.sort([some[similarity[np.ix_(some, some)].sum(axis=0).argmax()] for some in members])


def _squared_distances(first: Array, second: Array) -> Array:
    return np.asarray((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T)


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
    from scipy import linalg  # Slow to import, and segmenting seldom needs it.

    within = within_scatter(classes)
    within += np.eye(len(within)) * (shrinkage * np.trace(within) / len(within) + 1e-12)
    values, vectors = linalg.eigh(between_scatter(classes, members), within)
    values, vectors = np.maximum(values[::-1], 1e-12), vectors[:, ::-1]
    count = leading_count(values)
    return np.asarray((vectors[:, :count] / np.sqrt(values[:count])).T)


def leading_count(values: Array) -> int:
    """The fewest of the falling eigenvalues that hold over 95% of their sum."""
    return int(np.searchsorted(np.cumsum(values), _KEPT_VARIANCE * values.sum(), "right")) + 1
