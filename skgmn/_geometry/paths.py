"""Quick paths through a few rows, by which two ways of measuring them are compared."""

import numpy as np

from skgmn._geometry.vectors import TINY, unit
from skgmn._search.symmetric import shortest_path

FLOOR = 0.1
"""No squared step counts as shorter than this share of the median, or stills would outvote all else."""


def squared_distances(rows: np.ndarray, others: np.ndarray | None = None) -> np.ndarray:
    """From each of ``rows`` to each of ``others``; without those, to each other, and infinite to itself."""
    rows = rows.reshape(len(rows), -1)
    centre = rows.mean(axis=0)
    rows = rows - centre
    targets = rows if others is None else others.reshape(len(others), -1) - centre
    squares = np.vecdot(rows, rows)[:, None] + np.vecdot(targets, targets) - 2 * (rows @ targets.T)
    if others is None:
        np.fill_diagonal(squares, np.inf)
    return np.maximum(squares, TINY)


def quick_path(squares: np.ndarray) -> np.ndarray:
    """A short path under squared distances, which is right in nearly all links where a thorough one is."""
    lengths = np.sqrt((squares + squares.T) / 2)
    np.fill_diagonal(lengths, 0)
    return shortest_path(lengths, cyclic=False, rng=np.random.default_rng(0), effort=0)


def along(pairs: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The entries of a matrix of ``pairs`` for the links of ``path``."""
    return pairs[path[:-1], path[1:]]


def excess(squares: np.ndarray, path: np.ndarray, best: np.ndarray) -> float:
    """The log of how many times longer a typical step of ``path`` is than one of the ``best`` path."""
    floor = FLOOR * np.median(along(squares, best))
    return float(np.log((along(squares, path) + floor) / (along(squares, best) + floor)).mean() / 2)


def regret(squares: np.ndarray, path: np.ndarray, best: np.ndarray) -> float:
    """How long ``path`` is, from 0 for the ``best`` path to 1 for a random one."""
    lengths = np.sqrt(squares)
    shortest = along(lengths, best).mean()
    return float(
        (along(lengths, path).mean() - shortest) / (lengths[lengths < np.inf].mean() - shortest + TINY)
    )


def straightness(rows: np.ndarray, path: np.ndarray) -> float:
    """The mean cosine between successive steps: 1 for smooth motion, 0 for a random walk, -0.5 for noise."""
    steps = unit(np.diff(rows[path], axis=0))
    return float(np.vecdot(steps[1:], steps[:-1]).mean())
