"""The fine level: Laplacian regularised least squares on the scan's own confident voxels (equations 7 to 9)."""

import numpy as np
from scipy import sparse

from .._shared.arrays import Array
from .._shared.threads import map_threads

CONFIDENT_GLAND = 0.85
CONFIDENT_BACKGROUND = 0.15
_NEIGHBOURS = 8
_CLASSIFIERS = 2
_SAMPLES = 400
_CHUNK = 128


def confident(likelihood: Array) -> Array:
    """The labelled samples of section 2.2. Certain background says nothing of the edge, and is left out."""
    return np.asarray((likelihood >= CONFIDENT_GLAND) | ((likelihood > 0) & (likelihood <= CONFIDENT_BACKGROUND)))


def gaussian_kernel(first: Array, second: Array, tau: float) -> Array:
    """exp(-τ‖a - b‖²) for every row a of ``first`` and b of ``second``."""
    exponent = first @ (2 * tau * second).T
    exponent -= tau * np.einsum("nd,nd->n", first, first)[:, None]
    exponent -= tau * np.einsum("nd,nd->n", second, second)
    # Subnormal floats would slow every later product.
    return np.asarray(np.exp(np.clip(exponent, -30, 0, out=exponent), out=exponent))


def graph_laplacian(gram: Array) -> sparse.csr_array:
    """L = D - W, where W holds the heat kernel between each sample and its nearest neighbours."""
    size, count = len(gram), min(_NEIGHBOURS + 1, len(gram))
    rows, columns = np.repeat(np.arange(size), count), np.argpartition(gram, -count)[:, -count:].ravel()
    weights = sparse.csr_array((gram[rows, columns], (rows, columns)), shape=gram.shape)
    weights = weights.maximum(weights.T)
    return sparse.csr_array(sparse.diags_array(weights.sum(1)) - weights)


def fit(samples: Array, values: Array, trust: Array, gamma_a: float, gamma_i: float, tau: float) -> Array:
    """α of equation 9. ``trust`` is J's diagonal: 1 for a labelled sample and 0 for an unlabelled one, or between."""
    samples, trust = samples.astype(float), trust.astype(float)
    gram = gaussian_kernel(samples, samples, tau)
    size, known = len(samples), trust.sum()
    system = (sparse.diags_array(trust) + gamma_i * known / size**2 * graph_laplacian(gram)) @ gram
    system[np.diag_indices(size)] += gamma_a * known
    return np.linalg.solve(system, trust * values)


def predict(features: Array, samples: Array, alpha: Array, tau: float) -> Array:
    """Φ of equation 8 at each row of ``features``."""
    parts = np.array_split(features, len(features) // _CHUNK + 1)
    return np.concatenate([gaussian_kernel(part, samples, tau) @ alpha.astype(part.dtype) for part in parts])


def classify(
    features: Array, labels: Array, trust: Array, order: Array, gamma_a: float, gamma_i: float, tau: float
) -> Array | None:
    """A likelihood for each row of ``features``, learned from the rows themselves.

    Equation 9 is cubic, so a few classifiers, each on its own run of rows, are averaged.

    Parameters
    ----------
    features
        (n, d).
    labels
        (n,), 0 to 1.
    trust
        (n,): 1 for a labelled row and 0 for an unlabelled one, or between.
    order
        Row numbers, of which any run is a fair sample.
    gamma_a, gamma_i, tau
        γA and γI of equation 7, and the kernel's τ.

    Returns
    -------
    (n,), 0 to 1; or None if a classifier has no trusted gland or no trusted background to learn from.
    """
    runs = np.array_split(order[: _CLASSIFIERS * _SAMPLES], _CLASSIFIERS)
    if any(len(np.unique(labels[run][trust[run] > 0] > 0.5)) < 2 for run in runs):
        return None

    def one(run: Array) -> Array:
        # With labels about zero the penalties pull towards doubt; with 0 and 1 they would shrink the gland.
        alpha = fit(features[run], labels[run] - 0.5, trust[run], gamma_a, gamma_i, tau)
        return 0.5 + predict(features, features[run], alpha, tau)

    return np.asarray(np.clip(np.mean(map_threads(one, runs), 0), 0, 1))
