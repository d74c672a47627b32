"""The vote among rough orders of noisy rows.

The likeliest curve alone is a poor guide, since it gains by threading every cluster. So an order's vote also
falls with how far it pulls neighbouring rows apart, which is large wherever a curve doubles back.
"""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from skgmn._data.validation import Rows
from skgmn._ordering.curve.hints import Guide
from skgmn._ordering.curve.model import (
    NODES,
    em_round,
    lags,
    log_window,
    mean_times,
    quantiles,
    series_evidence,
    smooth_basis,
)
from skgmn._ordering.curve.starts import FEW_ROWS, column_totals, first_orders, loop_orders, rejoined

COMPONENTS = 16
"""Components that the voters' curves see. A full noise covariance over more would need many rows."""

WAVES = 14
"""Their degrees of freedom: enough for a few turns."""

ROUNDS = 5
"""Rounds of EM for each start. They clean an order up; many more would let it wander."""

FIRST_WINDOW = 0.04
"""The share of the whole time by which a start may misplace a row."""

GENERATIONS, PARENTS, CHILDREN = 3, 4, 12
"""How often the best orders are cut up and rejoined, how many of them, and into how many new starts."""

CUTS = 48
"""Places at which to try cutting a line whose ends meet."""

NEIGHBOURS = 10
"""The neighbours that an order should keep close to a row. The j-th nearest counts 1 / j."""

WHITENING = 0.3
"""Neighbours are found after dividing each component by this power of its spread.

The weak components then have a say. The curves have not seen them, so they are fresh evidence.
"""

GAIN_VOTE, STRETCH_VOTE, COLUMN_VOTE = 8.0, 20.0, 30.0
"""Weights in an order's vote, of the logs of its evidence, its neighbours' lags and its columns' spans.

Chosen on real and simulated sets together. They leave a handful of orders a say, not one and not all.
"""

FEW_VOTE, SERIES_VOTE = 0.4, 24.0
"""Among few rows, neighbours and clusters say less. Their weight shrinks, and the series' evidence joins."""


class _Jury:
    """Cleans up and judges batches of orders, each an (s, n) array of the rows' quantiles."""

    def __init__(self, X: Rows, scores: np.ndarray, guide: Guide, abundances: bool) -> None:
        left, lengths, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
        scores = (left * lengths)[:, lengths > 1e-9 * lengths[0]]
        points = scores / scores.std(axis=0) ** WHITENING
        apart = cdist(points, points, "sqeuclidean")
        np.fill_diagonal(apart, np.inf)
        self.near = np.argsort(apart, axis=1)[:, : min(NEIGHBOURS, len(scores) // 3)]
        self.shares = softmax(-np.log1p(np.arange(self.near.shape[1])))
        self.X, self.scores, self.guide, self.cyclic = X, scores[:, :COMPONENTS], guide, guide.cyclic
        self.abundances = abundances
        self.row_totals, self.column_totals = np.asarray(X.sum(axis=1)).ravel(), column_totals(X)

    def stretch(self, places: np.ndarray) -> np.ndarray:
        """How far in time neighbours are: the geometric mean of their mean lag and their RMS lag."""
        lag = lags(places[:, self.near] - places[..., None], self.cyclic)
        return np.sqrt(lag.mean(axis=1) @ self.shares * np.sqrt((lag**2).mean(axis=1) @ self.shares))

    def span(self, places: np.ndarray) -> np.ndarray:
        """How far in time a column's mass is spread, which correspondence analysis minimises."""
        within = np.zeros(len(places))
        for marks in (np.cos(2 * np.pi * places), np.sin(2 * np.pi * places)) if self.cyclic else (places,):
            within += marks**2 @ self.row_totals - (marks @ self.X) ** 2 @ (1 / self.column_totals)
        return np.sqrt(np.maximum(within / self.row_totals.sum(), 1e-9))

    def settle(self, places: np.ndarray, n_rounds: int) -> tuple[np.ndarray, np.ndarray]:
        """The orders after some rounds of EM, and each curve's evidence."""
        members, noise = np.exp(log_window(places, FIRST_WINDOW, NODES, self.cyclic)), None
        for _ in range(n_rounds):
            fits = em_round(self.scores, members, smooth_basis(NODES, WAVES, self.cyclic), noise)
            members, noise = fits.members, fits.noise
        return quantiles(mean_times(members, self.cyclic) + 1e-6 * places), fits.gain

    def opened(self, key: np.ndarray) -> np.ndarray:
        """A loop as a line, cut where the neighbours and the hints mind least."""
        lines = (quantiles(key) + np.arange(CUTS)[:, None] / CUTS) % 1
        return lines[np.argmax(self.guide.judge(lines)[1] - STRETCH_VOTE * np.log(self.stretch(lines)))]

    def votes(self, places: np.ndarray) -> np.ndarray:
        """The log weight of each order."""
        votes = GAIN_VOTE * np.arcsinh(2 * self.settle(places, 1)[1])  # a log that allows gains below zero
        votes -= STRETCH_VOTE * np.log(self.stretch(places))
        if self.abundances:
            votes -= COLUMN_VOTE * np.log(self.span(places))
        elif len(self.scores) <= FEW_ROWS:
            votes = FEW_VOTE * votes + SERIES_VOTE * series_evidence(
                self.scores, places.argsort(), self.cyclic
            )
        return votes + self.guide.judge(places)[1]


def vote(
    X: Rows,
    scores: np.ndarray,
    guide: Guide,
    given: list[np.ndarray],
    abundances: bool,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The rows' quantiles in the consensus order, and how far apart in it neighbours typically are.

    ``scores`` are principal components of the table ``X``, and ``given`` further keys to start from. In a
    table of ``abundances``, an order also gains by keeping each column's entries together.
    """
    jury, cyclic = _Jury(X, scores, guide, abundances), guide.cyclic
    keys = given + first_orders(X, jury.scores, cyclic, rng) + guide.first_orders(jury.scores)
    if not cyclic:
        keys += [jury.opened(key) for key in loop_orders(jury.scores)]
    starts = quantiles(np.array(keys))
    # The starts stand too, since EM spoils a curve that winds more than the waves allow.
    places = np.r_[starts, jury.settle(starts, ROUNDS)[0]]
    votes = jury.votes(places)
    for _ in range(GENERATIONS):
        parents = places[np.argsort(-votes)[np.arange(CHILDREN) % PARENTS]]
        children = jury.settle(rejoined(parents, rng), ROUNDS)[0]
        places, votes = np.r_[places, children], np.r_[votes, jury.votes(children)]
    agreed = guide.judge(_consensus(places, softmax(votes), cyclic)[None])[0]
    return agreed[0], float(jury.stretch(agreed)[0])


def _consensus(places: np.ndarray, weights: np.ndarray, cyclic: bool) -> np.ndarray:
    """The order that agrees best with the weighted orders, whichever way each of them runs."""
    roots = np.sqrt(weights)[:, None]
    if not cyclic:
        return quantiles(np.linalg.svd(roots * (places - 0.5), full_matrices=False)[2][0])
    circles = roots * np.exp(2j * np.pi * places)
    plane = np.linalg.svd(np.r_[circles.real, circles.imag], full_matrices=False)[2]
    return quantiles(np.arctan2(plane[0], plane[1]))
