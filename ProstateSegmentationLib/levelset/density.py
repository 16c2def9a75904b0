"""Density estimation by a support vector machine (Zhang et al. 2006, equations 4 to 22)."""

from dataclasses import dataclass

import numpy as np

from .._shared.arrays import Array
from ..errors import InputError

MAX_SAMPLES = 5000


@dataclass(frozen=True, eq=False)
class SvmDensity:
    """A sparse mixture of logistic kernels (equation 14), in the samples' own units."""

    #: The support vectors, (m, dimensions).
    centres: Array
    #: Their weights α, which sum to 1.
    weights: Array
    #: γ over the spread of each variable.
    sharpness: Array

    @classmethod
    def fit(cls, samples: Array, gamma: float = 4.0, tube: float = 0.3, penalty: float = 10.0) -> "SvmDensity":
        """Fit (l,) or (l, dimensions) samples.

        ``gamma`` is the kernel's sharpness on standardised variables, ``tube`` the λ of
        equation 19 and ``penalty`` the C of equation 16.
        """
        samples = np.asarray(samples, float)
        if samples.ndim not in (1, 2) or not 2 <= len(samples) <= MAX_SAMPLES or not np.isfinite(samples).all():
            raise InputError(f"A density needs 2 to {MAX_SAMPLES} finite samples, one to a row.")
        if not (gamma > 0 and tube >= 0 and penalty > 0):
            raise InputError("A density needs a positive gamma and penalty, and a tube that is not negative.")
        samples = samples.reshape(len(samples), -1)
        spread = np.where(np.ptp(samples, axis=0) > 0, samples.std(0), 1.0)
        standard = (samples - samples.mean(0)) / spread
        weights = _solve(standard * _orientation(standard), gamma, tube, penalty)
        support = weights > 1e-9
        return cls(samples[support], weights[support] / weights[support].sum(), gamma / spread)

    def log_density(self, points: Array) -> Array:
        """log P at (n,) or (n, dimensions) points; finite however far they lie."""
        return np.asarray(np.logaddexp.reduce(self._log_terms(self._offsets(points)), axis=1))

    def log_gradient(self, points: Array) -> Array:
        """The gradient of log P, (n, dimensions)."""
        offsets = self._offsets(points)
        terms = self._log_terms(offsets)
        shares = np.exp(terms - terms.max(1, keepdims=True))
        shares /= shares.sum(1, keepdims=True)
        return np.asarray(-np.einsum("nm,nmd->nd", shares, np.tanh(offsets / 2)) * self.sharpness)

    def _offsets(self, points: Array) -> Array:
        return np.asarray((np.reshape(points, (-1, 1, len(self.sharpness))) - self.centres) * self.sharpness)

    def _log_terms(self, offsets: Array) -> Array:
        """log of α times the cross kernel (equation 22), for each point and support vector."""
        size = np.abs(offsets)
        kernel = np.log(self.sharpness) - size - 2 * np.log1p(np.exp(-size))
        return np.asarray(np.log(self.weights) + kernel.sum(2))


def _orientation(standard: Array) -> Array:
    """Signs that make the variables rise together.

    Between anti-correlated variables the empirical distribution is near zero at every sample, and
    says nothing. The cross kernel is even, so the weights found on flipped axes hold as they are.
    """
    leading = np.linalg.eigh(standard.T @ standard)[1][:, -1]
    return np.where(leading * leading[0] < 0, -1.0, 1.0)


def _solve(standard: Array, gamma: float, tube: float, penalty: float) -> Array:
    """The weights α, from the linear program of equations 15 to 20."""
    from scipy import optimize, sparse

    distinct, counts = np.unique(standard, axis=0, return_index=True, return_counts=True)[1:]
    points, size = standard[distinct], len(distinct)
    below, kernel = np.ones((size, size)), np.ones((size, size))
    for column in points.T:
        difference = np.subtract.outer(column, column)
        below *= np.heaviside(difference, 0.5)
        kernel *= 0.5 + 0.5 * np.tanh(gamma * difference / 2)
    empirical = below @ counts / len(standard)
    slack = tube * np.sqrt(empirical * (1 - empirical) / len(standard))
    mean_square_distance = (points**2).sum(1) + (standard**2).sum(1).mean()

    # The unknowns are α, ξ, ξ* and a residual within ±ε: K α + ξ - ξ* - residual = F, and Σ α = 1.
    identity = sparse.eye_array(size)
    kernel = sparse.csr_array(np.where(kernel > 1e-7, kernel, 0))
    solution = optimize.linprog(
        np.concatenate([mean_square_distance, np.tile(penalty * counts, 2), np.zeros(size)]),
        A_eq=sparse.block_array([[kernel, identity, -identity, -identity], [np.ones((1, size)), None, None, None]]),
        b_eq=np.append(empirical, 1),
        bounds=np.vstack([np.tile([0, np.inf], (3 * size, 1)), np.column_stack([-slack, slack])]),
        method="highs-ds",
        options={"presolve": False},
    )
    if not solution.success:
        raise InputError("The SVM density could not be fitted to these samples; try another gamma.")
    weights = np.zeros(len(standard))
    weights[distinct] = solution.x[:size]
    return weights
