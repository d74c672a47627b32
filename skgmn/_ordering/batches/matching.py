"""Where a batch lies beside the rows of others: the part of their difference that is time.

Centring lays a batch's mean on the others' mean, which is right if all cover the same stretch of time. Its
rivals are shifts that bring mutually nearest rows together. One of them wins only if the rows then mingle
clearly better. No order is needed for this, so it serves paths, curves, trees and mixtures alike.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skgmn._geometry.vectors import TINY

COMPONENTS = 10
"""Rows are matched in so many leading components, as further ones add mostly noise."""

FEWEST_ROWS = 6
"""A smaller batch has no shape to match."""

MOST_ROWS = 500
"""Of each side. Matching holds all the distances among them."""

NEIGHBOURS = 10
"""A row has so many neighbours, or a quarter of a small batch."""

ROUNDS = 8
"""Of matching. They settle a shift across the route, and are too few to let it slide along."""

MARGIN = 0.7
"""A rival must mingle better than centring by this, over the root of the number of rows."""

UNEQUAL = 0.5
"""A batch that spreads e times less than the others cannot cover their stretch of time.

On a straight route it mingles alike wherever it is put, so the shift that needs the least offset gains this.
"""


class Match(NamedTuple):
    """Where a batch's mean belongs, and how well the rows then mingle, from 0 to 1."""

    shift: np.ndarray
    mingling: float


def match(
    reference: np.ndarray,
    rows: np.ndarray,
    difference: np.ndarray,
    n_columns: int,
    by_times: np.ndarray | None = None,
) -> Match:
    """Place centred ``rows`` among those of the ``reference``.

    Before centring, their mean lay at ``difference``. The components come from a table of ``n_columns``.
    A shift ``by_times`` that are known takes the place of centring, unless it is zero.
    """
    reference = thinned(reference)
    rows = thinned(rows)
    usual = np.zeros_like(difference) if by_times is None else by_times
    pooled = np.r_[reference - reference.mean(axis=0), rows]
    variances, axes = np.linalg.eigh(pooled.T @ pooled / len(pooled))

    def expected(n_draws: int) -> np.ndarray:
        """Time moves the mean of ``n_draws`` rows where rows vary. An offset has no favourite direction."""
        by_time = variances.clip(0) / n_draws
        return axes @ (difference @ axes * by_time / (by_time + difference @ difference / n_columns + TINY))

    size = min(len(rows), len(reference))
    if size < FEWEST_ROWS:
        return Match(usual if usual.any() else expected(len(rows)), 1.0)
    pair = _Pair(reference, rows, axes[:, -COMPONENTS:], int(np.clip(size // 4, 2, NEIGHBOURS)))
    centred = pair.rate(usual)
    refined = pair.rate(pair.refine(centred.shift))
    least = pair.rate(pair.refine(expected(1)))
    ratio = (np.std(rows @ axes[:, -1]) + TINY) / (np.std(reference @ axes[:, -1]) + TINY)
    scores = [
        centred.mingling + MARGIN / np.sqrt(size),
        refined.mingling,
        least.mingling + UNEQUAL * min(np.log(ratio) ** 2, 1),
    ]
    return (centred, refined, least)[int(np.argmax(scores))]


def thinned(points: np.ndarray) -> np.ndarray:
    if len(points) <= MOST_ROWS:
        return points
    return points[np.random.default_rng(0).choice(len(points), MOST_ROWS, replace=False)]


@dataclasses.dataclass
class _Pair:
    """Two sets of rows, which are compared along ``axes``."""

    reference: np.ndarray
    rows: np.ndarray
    axes: np.ndarray
    n_neighbours: int

    def refine(self, shift: np.ndarray) -> np.ndarray:
        """Move the rows onto their mutual neighbours. A stretch that only one set covers has none."""
        last = self.n_neighbours - 1
        for _ in range(ROUNDS):
            squares = cdist((self.rows + shift) @ self.axes, self.reference @ self.axes, "sqeuclidean")
            pairs = squares <= np.partition(squares, last, axis=1)[:, last, None]
            pairs &= squares <= np.partition(squares, last, axis=0)[last]
            shift = (pairs.sum(axis=0) @ self.reference - pairs.sum(axis=1) @ self.rows) / pairs.sum()
        return shift

    def rate(self, shift: np.ndarray) -> Match:
        """Mingling is the share of a row's neighbours that are of the other set, over that by chance."""
        points = np.r_[self.reference, self.rows + shift] @ self.axes
        moved = np.arange(len(points)) >= len(self.reference)
        squares = cdist(points, points, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        near = np.argpartition(squares, self.n_neighbours, axis=1)[:, : self.n_neighbours]
        foreign = moved[near] != moved[:, None]
        shares = [min(foreign[own].mean() / (1 - own.mean()), 1) for own in (moved, ~moved)]
        return Match(shift, float(np.mean(shares)))
