"""Where a batch lies beside the rows of others: the part of their difference that is time.

Centring lays a batch's mean on the others' mean, which is right if all cover the same stretch of time. Its
rivals are shifts that bring mutually nearest rows together. One of them wins only if the rows then mingle
clearly better. This asks nothing of the route's form, so it serves paths, curves, trees and mixtures alike.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skgmn._geometry.components import principal_scores
from skgmn._geometry.neighbours import nearest_among
from skgmn._geometry.vectors import TINY, unit

COMPONENTS = 10
"""Rows are matched in so many leading components, as further ones add mostly noise."""

FEWEST_ROWS = 6
"""A smaller batch has no shape to match."""

MOST_ROWS = 400
"""Of each side. Matching holds all the distances among them."""

PARTNERS = 10
"""A row is matched among so many nearest rows, or a quarter of a small batch."""

NEIGHBOURS = 3
"""Mingling is counted among so few, that routes which merely cross have little of it."""

ROUNDS = 8
"""Of matching. They settle a shift across the route, and are too few to let it slide along."""

CHANCE = 0.7
"""A rival must mingle better than centring by this, over the root of the number of rows."""

AGREED = 0.4
"""Matching bears out the shift that needs the least offset if it changes that by less than this share."""

MARGIN = 0.2
"""Real batches differ in shape too, which some wrong shift makes up for. So other rivals need this more,"""

CREDIBLE = 0.3
"""and this much in all."""

UNEQUAL = 0.5
"""A batch that spreads e times less than the others cannot cover their stretch of time.

On a straight route it mingles alike wherever it is put, so the shift that needs the least offset gains this.
"""

SETTLED = 0.6
"""Batches that mingle so well need no further search."""

THREADED = 0.5
"""Rows lie on a thread if a shift can bring their squared distance from it down to this share."""

MEDIAN_SQUARE = 0.455
"""That of a standard normal number."""


class Placement(NamedTuple):
    """Where a batch's mean belongs, and how well the rows then mingle, from 0 to 1."""

    shift: np.ndarray
    mingling: float


@dataclasses.dataclass
class Placer:
    """The ``axes`` along which rows vary within their batches, and the ascending ``variances`` along them.

    They are in the components of a table of ``n_columns``.
    """

    variances: np.ndarray
    axes: np.ndarray
    n_columns: int

    @classmethod
    def of(cls, parts: Sequence[np.ndarray], n_columns: int) -> "Placer":
        """From the points of each batch."""
        centred = np.concatenate([part - part.mean(axis=0) for part in parts])
        variances, axes = np.linalg.eigh(centred.T @ centred / max(len(centred) - len(parts), 1))
        return cls(variances.clip(0), axes, n_columns)

    def match(
        self,
        reference: np.ndarray,
        rows: np.ndarray,
        difference: np.ndarray,
        by_times: np.ndarray | None = None,
    ) -> Placement:
        """Place centred ``rows`` among those of the ``reference``. Their mean came with this ``difference``.

        A shift ``by_times`` that are known takes the place of centring.
        """
        if min(len(rows), len(reference)) < FEWEST_ROWS:
            return Placement(self._by_chance(difference, len(rows)) if by_times is None else by_times, 1.0)
        pair = _Pair(thinned(reference, MOST_ROWS), thinned(rows, MOST_ROWS), self.axes[:, -COMPONENTS:])
        usual = pair.rate(np.zeros_like(difference) if by_times is None else by_times)
        found = pair.best(usual, self._by_time(difference, self.variances, self._even_offset(difference)))
        threaded = _threaded(reference, rows, found.shift)
        return found if threaded is None else pair.rate(threaded)

    def _by_chance(self, difference: np.ndarray, n_rows: int) -> np.ndarray:
        """How far so few rows lie from the others' mean by the luck of their times.

        Real offsets are larger where rows vary more, and the typical leading axis shows by how much.
        """
        leading = slice(-2 * COMPONENTS, None)
        typical = np.median((difference @ self.axes[:, leading]) ** 2 / (self.variances[leading] + TINY))
        offsets = np.maximum(self._even_offset(difference), typical / MEDIAN_SQUARE * self.variances)
        return self._by_time(difference, self.variances / n_rows, offsets)

    def _even_offset(self, difference: np.ndarray) -> float:
        """The variance of an offset that has no favourite direction."""
        return float(difference @ difference / self.n_columns)

    def _by_time(self, difference: np.ndarray, of_time: np.ndarray, of_offset: Any) -> np.ndarray:
        """The expected part of a ``difference`` that is time, given both variances along each axis."""
        return self.axes @ (difference @ self.axes * of_time / (of_time + of_offset + TINY))


def thinned(points: np.ndarray, size: int) -> np.ndarray:
    if len(points) <= size:
        return points
    return points[np.random.default_rng(0).choice(len(points), size, replace=False)]


@dataclasses.dataclass
class _Pair:
    """Two sets of rows, which are compared along ``axes``. The last of those is the first component."""

    reference: np.ndarray
    rows: np.ndarray
    axes: np.ndarray

    @property
    def size(self) -> int:
        return min(len(self.rows), len(self.reference))

    def best(self, usual: Placement, least: np.ndarray) -> Placement:
        """The ``usual`` shift, or a rival. One starts from the shift that needs the ``least`` offset."""
        bar = usual.mingling + CHANCE / np.sqrt(self.size)
        bonus = self._inequality()
        if bar > 1 + bonus:
            return usual
        kept = self.rate(self.refine(least))
        rivals = [kept, self.rate(self.refine(usual.shift))]
        if max(one.mingling for one in (usual, *rivals)) < SETTLED:
            starts = [target - half for target in _halves(self.reference) for half in _halves(self.rows)]
            rivals += [self.rate(self.refine(start)) for start in starts]
        leads = [one.mingling - max(bar + MARGIN, CREDIBLE) for one in rivals]
        if np.linalg.norm((kept.shift - least) @ self.axes) < AGREED * np.linalg.norm(least @ self.axes):
            leads[0] = kept.mingling - bar  # the means and the shapes both say so
        leads[0] += bonus
        return rivals[int(np.argmax(leads))] if max(leads) > 0 else usual

    def _inequality(self) -> float:
        own = np.var(self.rows @ self.axes, axis=0) + TINY
        theirs = np.var(self.reference @ self.axes, axis=0) + TINY
        straightness = max(1 - theirs[:-1].max(initial=0) / theirs[-1], 0)
        return UNEQUAL * straightness * min(np.log(own[-1] / theirs[-1]) ** 2 / 4, 1)

    def refine(self, shift: np.ndarray) -> np.ndarray:
        """Move the rows onto their mutual neighbours. A stretch that only one set covers has none."""
        last = int(np.clip(self.size // 4, 2, PARTNERS)) - 1
        for _ in range(ROUNDS):
            squares = cdist((self.rows + shift) @ self.axes, self.reference @ self.axes, "sqeuclidean")
            pairs = squares <= np.partition(squares, last, axis=1)[:, last, None]
            pairs &= squares <= np.partition(squares, last, axis=0)[last]
            shift = (pairs.sum(axis=0) @ self.reference - pairs.sum(axis=1) @ self.rows) / pairs.sum()
        return shift

    def rate(self, shift: np.ndarray) -> Placement:
        """Mingling is the share of a row's neighbours that are of the other set, over that by chance."""
        points = np.r_[self.reference, self.rows + shift] @ self.axes
        moved = np.arange(len(points)) >= len(self.reference)
        squares = cdist(points, points, "sqeuclidean")
        np.fill_diagonal(squares, np.inf)
        foreign = moved[np.argpartition(squares, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]] != moved[:, None]
        shares = [min(foreign[own].mean() / (1 - own.mean()), 1) for own in (moved, ~moved)]
        return Placement(shift, float(np.mean(shares)))


def _halves(points: np.ndarray) -> list[np.ndarray]:
    """The means of the two halves along the first component: where another batch may overlap."""
    by_first = np.argsort(principal_scores(points)[:, :1].sum(axis=1), kind="stable")
    return [points[half].mean(axis=0) for half in np.array_split(by_first, 2)]


def _threaded(reference: np.ndarray, rows: np.ndarray, shift: np.ndarray) -> np.ndarray | None:
    """The shift that lays the rows on the links of the reference, if that is a clean path; else ``None``.

    A path needs its offsets to within a fraction of a step, which no mean of rows gives. Only distances
    across the links count, so rows may fall between those of the reference.
    """
    misses = []
    for _ in range(ROUNDS):
        tails, heads = reference[nearest_among(reference, rows + shift, 2).T]
        ways = unit(heads - tails)
        away = rows + shift - tails
        along = np.vecdot(away, ways)
        across = away - along[:, None] * ways
        squares = (across**2).sum(axis=1)
        between = along >= 0  # the rest may lie beyond the reference's ends
        if between.sum() < FEWEST_ROWS:
            return None
        misses.append(np.median(squares[between]))
        if len(misses) == 3 and misses[-1] > np.sqrt(THREADED) * misses[0]:
            return None
        weights = between / (1 + squares / (misses[-1] + TINY))
        stiffness = 1.01 * weights.sum() * np.eye(len(shift)) - (weights * ways.T) @ ways
        shift = shift - np.linalg.solve(stiffness, weights @ across)
    return shift if misses[-1] < THREADED * misses[0] else None
