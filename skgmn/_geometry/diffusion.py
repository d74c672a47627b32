"""The random walk on a graph of rows."""

import numpy as np
from scipy import linalg

EXACT_ROWS = 200
"""Up to here a whole decomposition is the faster."""

N_ROUNDS = 10
"""Of inverse iteration. Modes that need more are too nearly as slow as the next ones to be told apart."""


def slow_modes(affinity: np.ndarray, n_modes: int) -> tuple[np.ndarray, np.ndarray]:
    """The walk's greatest eigenvalues below the first, and their (n, ``n_modes``) modes, slowest first."""
    affinity = affinity + 1e-4 * affinity.mean()  # connects a graph that is in pieces
    root = np.sqrt(affinity.sum(axis=1))
    walk = affinity / root / root[:, None]
    if len(walk) <= EXACT_ROWS:
        values, modes = np.linalg.eigh(walk)
        values = values[:-1]
        modes = modes[:, :-1]
    else:
        basis = _slow_subspace(walk, root / np.linalg.norm(root), 2 * n_modes + 4)
        values, turn = np.linalg.eigh(basis.T @ walk @ basis)
        modes = basis @ turn
    return values[::-1][:n_modes], modes[:, ::-1][:, :n_modes] / root[:, None]


def _slow_subspace(walk: np.ndarray, first: np.ndarray, width: int) -> np.ndarray:
    """Orthonormal columns that span the slowest modes but the ``first``, by inverse iteration."""
    laplacian = np.eye(len(walk)) - walk + np.outer(first, first)
    factor = linalg.cho_factor(laplacian.T, overwrite_a=True, check_finite=False)
    basis = np.random.default_rng(0).standard_normal((len(walk), width))
    for _ in range(N_ROUNDS):
        basis = linalg.cho_solve(factor, basis, check_finite=False)
        basis = np.linalg.qr(basis - np.outer(first, first @ basis))[0]
    return basis
