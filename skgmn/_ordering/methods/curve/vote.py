"""The vote among rough orders of noisy rows.

The likeliest curve alone is a poor guide, since it gains by threading every cluster. So an order's vote also
falls with how far it pulls neighbouring rows apart, which is large wherever a curve doubles back.
"""

import numpy as np
from scipy.special import softmax

from skgmn._common.topology import Topology, even_times, quantiles
from skgmn._data.validation import Rows
from skgmn._geometry.components import principal_scores
from skgmn._geometry.neighbours import nearest_rows
from skgmn._ordering.methods.curve.hints import HintEvidence
from skgmn._ordering.methods.curve.model import NODES, em_round, log_window, series_evidence, smooth_basis
from skgmn._ordering.methods.curve.starts import first_orders, loop_orders
from skgmn._ordering.methods.curve.tuning import CurveTuning
from skgmn._ordering.methods.snapshots import column_totals
from skgmn._ordering.sequence import N_PLAUSIBLE


class _OrderScorer:
    """Refines and scores batches of orders, each an (s, n) array of the rows' quantiles."""

    def __init__(
        self, X: Rows, scores: np.ndarray, hints: HintEvidence, abundances: bool, tuning: CurveTuning
    ) -> None:
        scores = principal_scores(scores)
        points = scores / scores.std(axis=0) ** tuning.whitening
        k = min(tuning.neighbours, len(scores) // 3)
        self.near = nearest_rows(points, k, np.random.default_rng(0))[0]
        self.shares = softmax(-np.log1p(np.arange(k)))
        self.X = X
        self.scores = scores[:, : tuning.components]
        self.hints = hints
        self.topology = hints.topology
        self.abundances = abundances
        self.tuning = tuning
        self.row_totals = np.asarray(X.sum(axis=1)).ravel()
        self.column_totals = column_totals(X)

    def stretch(self, places: np.ndarray) -> np.ndarray:
        """How far in time neighbours are: the geometric mean of their mean lag and their RMS lag."""
        lag = self.topology.apart(places[:, self.near] - places[..., None])
        return np.sqrt(lag.mean(axis=1) @ self.shares * np.sqrt((lag**2).mean(axis=1) @ self.shares))

    def span(self, places: np.ndarray) -> np.ndarray:
        """How far in time a column's mass is spread, which correspondence analysis minimises."""
        marks = self.topology.encode(places)
        within = np.abs(marks) ** 2 @ self.row_totals - np.abs(marks @ self.X) ** 2 @ (1 / self.column_totals)
        return np.sqrt(np.maximum(within / self.row_totals.sum(), 1e-9))

    def refine_by_em(self, places: np.ndarray, n_rounds: int) -> tuple[np.ndarray, np.ndarray]:
        """The orders after some rounds of EM, and each curve's evidence."""
        topology = self.topology
        noise = None
        members = np.exp(log_window(places, self.tuning.first_window, NODES, topology))
        for _ in range(n_rounds):
            fits = em_round(self.scores, members, smooth_basis(NODES, self.tuning.waves, topology), noise)
            members = fits.members
            noise = fits.noise
        return quantiles(
            topology.decode(members @ topology.encode(even_times(NODES))) + 1e-6 * places
        ), fits.gain

    def opened(self, key: np.ndarray) -> np.ndarray:
        """A loop as a line, cut where the neighbours and the hints mind least."""
        lines = (quantiles(key) + np.arange(self.tuning.cuts)[:, None] / self.tuning.cuts) % 1
        return lines[
            np.argmax(self.hints.orient(lines)[1] - self.tuning.stretch_vote * np.log(self.stretch(lines)))
        ]

    def votes(self, places: np.ndarray) -> np.ndarray:
        """The log weight of each order."""
        tuning = self.tuning
        gains = self.refine_by_em(places, 1)[1]
        votes = tuning.gain_vote * np.arcsinh(2 * gains)  # a log that allows gains below zero
        votes -= tuning.stretch_vote * np.log(self.stretch(places))
        if self.abundances:
            votes -= tuning.column_vote * np.log(self.span(places))
        elif len(self.scores) <= tuning.few_rows:
            evidence = series_evidence(self.scores, places.argsort(), self.topology)
            votes = tuning.few_vote * votes + tuning.series_vote * evidence
        return votes + self.hints.orient(places)[1]


def vote(
    X: Rows,
    scores: np.ndarray,
    hints: HintEvidence,
    given: list[np.ndarray],
    abundances: bool,
    tuning: CurveTuning,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float, np.ndarray]:
    """The consensus as quantiles, how far apart in it neighbours typically are, and plausible orders.

    ``scores`` are principal components of the table ``X``, and ``given`` further keys to start from. In a
    table of ``abundances``, an order also gains by keeping each column's entries together.
    """
    scorer = _OrderScorer(X, scores, hints, abundances, tuning)
    topology = hints.topology
    keys = given + first_orders(X, scorer.scores, topology, tuning, rng) + hints.first_orders(scorer.scores)
    if not topology.closed:
        keys += [scorer.opened(key) for key in loop_orders(scorer.scores, tuning)]
    starts = quantiles(np.array(keys))
    # The starts stand too, since EM spoils a curve that winds more than the waves allow.
    places = np.r_[starts, scorer.refine_by_em(starts, tuning.rounds)[0]]
    votes = scorer.votes(places)
    agreed = hints.orient(_consensus(places, softmax(votes), topology)[None])[0]
    ranked = np.argsort(-votes, kind="stable")
    drawn = np.searchsorted(np.cumsum(softmax(votes[ranked] / tuning.doubt)), even_times(N_PLAUSIBLE))
    return agreed[0], float(scorer.stretch(agreed)[0]), places[ranked[drawn]]


def _consensus(places: np.ndarray, weights: np.ndarray, topology: Topology) -> np.ndarray:
    """The order that agrees best with the weighted orders, whichever way each of them runs."""
    marks = np.sqrt(weights)[:, None] * topology.encode(places)
    modes = np.linalg.svd(np.r_[marks.real, marks.imag[: len(marks) * topology.closed]], full_matrices=False)[
        2
    ]
    return quantiles(topology.key(modes.T))
