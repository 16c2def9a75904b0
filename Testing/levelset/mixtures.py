"""Gaussian mixtures, whose true density judges an estimate."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist


@dataclass
class Mixture:
    weights: list
    means: list
    covariances: list

    def sample(self, count, seed):
        random = np.random.default_rng(seed)
        parts = zip(self.means, self.covariances, random.multinomial(count, self.weights), strict=True)
        return np.concatenate([random.multivariate_normal(*part) for part in parts])

    def lattice(self):
        """Points that cover the mixture, the true density at them, and the volume of a cell."""
        dimensions = len(self.means[0])
        axis = np.linspace(-7, 7, (400, 70, 28)[dimensions - 1])
        points = np.stack(np.meshgrid(*[axis] * dimensions), -1).reshape(-1, dimensions)
        parts = zip(self.weights, self.means, self.covariances, strict=True)
        truth = sum(weight * stats.multivariate_normal(mean, cov).pdf(points) for weight, mean, cov in parts)
        return points, truth, (axis[1] - axis[0]) ** dimensions


MIXTURES = {
    "1D, two modes": Mixture([0.4, 0.6], [[-2], [1.5]], [[[0.6]], [[1.0]]]),
    "2D, two modes": Mixture([0.5, 0.5], [[-1.5, -1], [1.5, 1]], [[[1, 0.3], [0.3, 0.8]], [[0.8, 0], [0, 1.2]]]),
    "2D, anti-correlated": Mixture([0.5, 0.5], [[-1.5, 1.5], [1.5, -1.5]], [[[1, -0.4], [-0.4, 1]]] * 2),
    "3D, two modes": Mixture([0.5, 0.5], [[-1, -1, 1], [1.5, 1, -1]], [np.eye(3)] * 2),
}


def l1_error(density, mixture):
    points, truth, cell = mixture.lattice()
    return np.abs(np.exp(density.log_density(points)) - truth).sum() * cell


def best_parzen_error(samples, mixture):
    """The error of a Gaussian Parzen estimate at the width that is best for these very samples."""
    points, truth, cell = mixture.lattice()
    spread = samples.std(0)
    squared = cdist(points / spread, samples / spread, "sqeuclidean").astype(np.float32)
    estimates = (
        np.exp(-np.minimum(squared / (2 * width**2), 50)).mean(1) / np.prod(np.sqrt(2 * np.pi) * width * spread)
        for width in np.geomspace(0.08, 0.5, 9).tolist()
    )
    return min(np.abs(estimate - truth).sum() * cell for estimate in estimates)
