"""Lengths and directions of vectors, and the momentum of steps."""

import numpy as np
from scipy import linalg

TINY = 1e-30


def typical(lengths: np.ndarray) -> float:
    """The median of the lengths that are not zero; 1 if all are."""
    lengths = lengths[lengths > 0]
    return float(np.median(lengths)) if len(lengths) else 1.0


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one. Zero rows stay zero."""
    return vectors / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + TINY)[:, None]


def distances(points: np.ndarray) -> np.ndarray:
    """All distances among centred points."""
    gram = points @ points.T
    squares = gram.diagonal().copy()
    return np.sqrt(np.maximum(squares[:, None] + squares - 2 * gram, 0))


def whiten(points: np.ndarray, differences: np.ndarray, shrinkage: float = 0.05) -> np.ndarray:
    """``points`` in the metric that makes the directions of ``differences`` equally likely.

    The ``shrinkage`` is the share of a typical variance that is added in every direction. Columns beyond
    those of ``differences`` are taken to have only that.
    """
    directions = unit(differences)
    scatter = directions.T @ directions
    k = differences.shape[1]
    ridge = shrinkage * (scatter**2).sum() / (np.trace(scatter) + TINY) + 1e-12
    factor = np.linalg.cholesky(scatter + ridge * np.eye(k))
    strong = linalg.solve_triangular(factor, points[:, :k].T, lower=True, check_finite=False).T
    return np.c_[strong, points[:, k:] / np.sqrt(ridge)]


def products(moves: np.ndarray, past: np.ndarray) -> np.ndarray:
    """The (3, n) inner products that give a residual's length under any momentum."""
    return np.array([np.einsum("ij,ij->i", a, b) for a, b in ((moves, moves), (moves, past), (past, past))])


def fit_momentum(
    products: np.ndarray, momenta: np.ndarray, floor: float, penalties: np.ndarray | float = 0.0
) -> tuple[int, float, np.ndarray]:
    """Which momentum has the least mean log residual plus penalty; that loss; and the squared residuals."""
    squares = np.abs(np.c_[np.ones_like(momenta), -2 * momenta, momenta**2] @ products)
    losses = np.log(squares + floor**2).mean(axis=1) / 2 + penalties
    best = int(losses.argmin())
    return best, float(losses[best]), squares[best]
