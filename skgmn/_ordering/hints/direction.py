"""Which way an order runs, where the hints leave that open."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

from skgmn._common.topology import Topology
from skgmn._data.validation import Rows
from skgmn._geometry.components import STEP_COMPONENTS, fit_components
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.vectors import unit
from skgmn._transition.evaluation import links_of

PLACED_ROWS = 500
"""Enough rows to tell whether an order agrees with the fitted positions."""

COMPARED_LINKS = 50_000
"""Enough links to tell which sequences run the same way."""


def ascends(rows: Rows, orders: Sequence[np.ndarray]) -> bool:
    """The fixed rule: whether the column that changes most along the orders rises."""
    ramp = np.zeros(rows.shape[0], np.float32)
    for order in orders:
        ramp[order] = np.linspace(-1, 1, len(order)) * (len(order) > 1)
    trends = ramp @ rows
    strongest = np.abs(trends) >= 0.999 * np.abs(trends).max(initial=0)  # the first, of columns that tie
    return bool(not len(trends) or trends[strongest.argmax()] >= 0)


def concordance(
    place: Callable[[np.ndarray], np.ndarray], topology: Topology, ways: Sequence[np.ndarray]
) -> np.ndarray:
    """How far the fitted positions rise along each way, from -1 to 1. ``place`` takes row numbers."""
    places = place(ways[0][:: 1 + len(ways[0]) // PLACED_ROWS])
    if topology.closed:
        rises = np.sin(2 * np.pi * np.diff(places, append=places[0]))
    else:
        rises = np.linspace(-1, 1, len(places)) * (places - places.mean())
    return np.array([1, -1]) * rises.sum() / (np.abs(rises).sum() + 1e-6)


def align(
    rows: Rows, orders: Sequence[np.ndarray], fixed: np.ndarray, topology: Topology, seed: int
) -> list[np.ndarray]:
    """Reverse some of the orders, so that all run alike. Those marked ``fixed`` stay, and lead the rest.

    Nearby links of two sequences vote: by their directions, and on lines by how far along they lie.
    """
    rng = np.random.default_rng(seed)
    links = links_of(orders, topology)
    links = links.only(np.sort(rng.permutation(len(links.owner))[:COMPARED_LINKS]))
    signs = np.ones(len(orders))
    if len(np.unique(links.owner)) > 1 and not fixed.all():
        points = fit_components(rows, STEP_COMPONENTS, rng).project(rows)
        tails = points[links.current]
        heads = points[links.following]
        near = nearest_rows((tails + heads) / 2, 20, rng)[0]
        directions = unit(heads - tails)
        along = np.zeros(len(points))
        for order in orders:
            along[order] = np.linspace(-1, 1, len(order)) * (not topology.closed)
        along = along[links.current] + along[links.following]
        votes = np.einsum("ik,ijk->ij", directions, directions[near]) + along[:, None] * along[near] / 4
        pairs = np.repeat(links.owner, near.shape[1]), links.owner[near].ravel()
        ballot = sparse.csr_array((votes.ravel() * (pairs[0] != pairs[1]), pairs), shape=(len(orders),) * 2)
        signs = _sides(ballot + ballot.T, rng)
    if fixed.any():
        signs = np.where(fixed, 1, signs * (1 if signs[fixed].sum() >= 0 else -1))
    turned = [order[::-1] if sign < 0 else order for order, sign in zip(orders, signs, strict=True)]
    return turned if fixed.any() or ascends(rows, turned) else [order[::-1] for order in turned]


def _sides(ballot: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Signs that agree with most votes: those of the leading eigenvector."""
    scale = sparse.diags_array((np.abs(ballot).sum(axis=1) + 1e-9) ** -0.5)
    matrix = scale @ ballot @ scale + sparse.eye_array(ballot.shape[0])
    if ballot.shape[0] <= 1000:
        leading = np.linalg.eigh(matrix.toarray())[1][:, -1]
    else:
        leading = eigsh(matrix, 1, which="LA", v0=rng.normal(size=ballot.shape[0]), tol=1e-3)[1][:, 0]
    return np.where(leading < 0, -1, 1)
