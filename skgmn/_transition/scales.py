"""Closed-form estimates of how a chain steps: its drift, and the scatter of what remains."""

import numpy as np
from scipy import special

from skgmn._geometry.vectors import TINY, typical
from skgmn._transition.heads import OUTSIDE_TAIL

TAILS = np.array([2.5, 4.0, 8.0, 30.0, 100.0])

RIDGES = (1e-3, 1.0, 30.0, 1000.0)

OUTLYING = 5.0
"""A residual this many times the typical one weighs half, so that a cut does not set the drift."""

CLEAR_GAIN = 0.05
"""A drift must cut the held-out log squares by this much, or chance would often pick one."""


def fit_scatter(residuals: np.ndarray, floor: float, student: bool) -> tuple[np.ndarray, float]:
    """The Cholesky factor of a shrunk scatter matrix, and the likeliest of `TAILS`, by EM."""
    n, k = residuals.shape
    shrunk = 1 - k / (k + n) * (1 - np.eye(k))
    lengths = np.einsum("ij,ij->i", residuals, residuals)
    weights = 1 / (lengths + typical(lengths)) if student else np.ones(n)
    tail = TAILS[-1]
    for _ in range(10 if student else 1):
        scatter = shrunk * ((residuals.T * weights) @ residuals) / weights.sum()
        factor = np.linalg.cholesky(scatter + (floor**2 + 1e-14 * np.trace(scatter)) * np.eye(k))
        squares = ((residuals @ np.linalg.inv(factor).T) ** 2).sum(axis=1)
        constants = special.gammaln((TAILS + k) / 2) - special.gammaln(TAILS / 2) - k * np.log(TAILS) / 2
        tail = TAILS[np.argmax(constants - (TAILS + k) / 2 * np.log1p(squares[:, None] / TAILS).mean(axis=0))]
        weights = 1 / (tail + squares)
    return factor, float(tail)


def fit_scale(squares: np.ndarray, n_dims: int, student: bool) -> float:
    """The scale of an isotropic density, from squared lengths."""
    variance = squares.mean() / n_dims
    for _ in range(20 * student):
        variance = np.average(squares, weights=1 / (OUTSIDE_TAIL * variance + squares + TINY)) / n_dims
    return float(np.sqrt(variance))


def fit_drift(features: np.ndarray, residuals: np.ndarray, held: np.ndarray) -> np.ndarray:
    """An intercept and slopes that predict ``residuals``, by the ridge that suits the ``held`` rows best.

    Zero competes too, and wins unless some ridge clearly shortens the held-out residuals.
    """
    design = np.c_[np.ones(len(features)), features]
    best = np.zeros((features.shape[1] + 1, residuals.shape[1]))
    if held.all() or not held.any():
        return best
    lengths = np.vecdot(residuals, residuals)
    weighted = design[~held].T / (1 + lengths[~held] / (OUTLYING**2 * typical(lengths)))
    gram = weighted @ design[~held]
    moments = weighted @ residuals[~held]

    def loss(drift: np.ndarray) -> float:
        left = residuals[held] - design[held] @ drift
        return np.log(np.vecdot(left, left) + 1e-6 * typical(lengths)).mean()

    fits = [np.linalg.solve(gram + ridge * np.eye(len(gram)), moments) for ridge in RIDGES]
    return min([best, *fits], key=lambda drift: loss(drift) + CLEAR_GAIN * drift.any())
