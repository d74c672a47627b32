"""Order noisy snapshots of a smooth process: many rough orders vote, and one curve follows the vote.

The likeliest curve alone is a poor guide, since it gains by threading every cluster. So an order's vote also
falls with how far it pulls neighbouring rows apart, which is large wherever a curve doubles back.
"""

import dataclasses

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from skgmn._chain.components import fit_components
from skgmn._chain.snapshot_hints import Guide
from skgmn._chain.snapshot_model import em_round, lags, log_window, mean_times, quantiles, smooth_basis
from skgmn._chain.snapshot_starts import first_orders, rejoined
from skgmn._common.hints import Hints
from skgmn._common.state import stored
from skgmn._common.validation import Rows, row_blocks

FITTED_ROWS = 8000
"""The curve is fitted to at most this many rows. More no longer move it."""

VOTING_ROWS = 1000
"""The vote holds all distances among this many of them."""

COMPONENTS = 16
"""Components that the vote sees. A full noise covariance over more would need more rows than most have."""

WILD = 4.0
"""A row this many times as far out as nine rows in ten is left out of the fit."""

NODES, WAVES, STIFF_WAVES, REACH = 32, 14, 4, 0.3
"""The voters' curves: their nodes, their waves while they move and while they are judged, their smoothness."""

ROUNDS = 5
"""Rounds of EM for each start. They clean an order up; many more would let it thread clusters."""

REJOINED = 8
"""Further starts, made by cutting up the best four."""

NEIGHBOURS = 3
"""The neighbours of a row that an order should keep close to it."""

GAIN_VOTE, STRETCH_VOTE = 8.0, 14.0
"""Weights in an order's vote, of its evidence and of its neighbours' distance in time, both on log scales."""

MAX_ITER, TOL = 200, 1e-2
"""The last fit stops when a round adds less than `TOL` nats per row."""


@stored("curve")
@dataclasses.dataclass
class Curve:
    """A polyline through evenly timed ``nodes`` (g, k), in a space where the noise is a unit sphere.

    A row x lies there at ``x @ axes - offset``. With ``profiles``, x is first divided by its sum.
    """

    profiles: bool
    axes: np.ndarray
    offset: np.ndarray
    nodes: np.ndarray
    cyclic: bool

    def project(self, X: Rows) -> np.ndarray:
        """Each row's expected place: about 0 to 1 along a line, and in [0, 1) on a loop."""
        places = np.empty(X.shape[0])
        width = max(4 * len(self.nodes), 0 if sparse.issparse(X) else X.shape[1])
        for block in row_blocks(X.shape[0], width):
            rows = X[block].astype(np.float64)
            places[block] = self._place(
                (_profiles(rows) if self.profiles else rows) @ self.axes - self.offset
            )
        return places

    def _place(self, points: np.ndarray) -> np.ndarray:
        closed = self.cyclic and len(self.nodes) > 2
        steps = np.diff(self.nodes, axis=0, append=self.nodes[:1])[: len(self.nodes) - 1 + closed]
        corners, lengths = self.nodes[: len(steps)], np.linalg.norm(steps, axis=1) + 1e-12
        along = (points @ steps.T - np.vecdot(corners, steps)) / lengths
        inside = np.clip(along, 0, lengths)
        nearness = points @ corners.T - np.vecdot(corners, corners) / 2 + inside * (along - inside / 2)
        weights = softmax(nearness, axis=1)
        # The slope beyond a segment parts rows that share their nearest corner, those past an end among them.
        times = (np.arange(len(steps)) + inside / lengths + 0.01 * np.arcsinh(along - inside)) / len(steps)
        if closed:
            turns = np.angle((weights * np.exp(2j * np.pi * times)).sum(axis=1)) / (2 * np.pi)
            return turns % 1 % 1  # a tiny negative angle rounds to 1 at first
        places = np.vecdot(weights, times)
        return expit(places) if self.cyclic else places


def fit_curve(
    X: Rows,
    hints: Hints,
    *,
    cyclic: bool,
    n_components: int | None,
    max_iter: int | None,
    tol: float | None,
    rng: np.random.Generator,
    path: np.ndarray | None,
) -> tuple[Curve, list[float], bool]:
    """Fit one curve to the non-negative table ``X``, which has at least four distinct rows.

    ``path`` is an order of the rows to try among the starts. Returns the curve, the evidence bound per row
    after each round of its fit, and whether that converged.
    """
    rows = _sample(hints, FITTED_ROWS, rng)
    rows = rows[_tame(X[rows])]
    table, hints = X[rows].astype(np.float64), hints[rows]
    profiles = is_sparse_table(table)
    view, weights = table, np.ones(table.shape[1])
    if profiles:
        totals = np.asarray(table.sum(axis=0)).ravel()
        weights = (totals > 0) / np.sqrt(np.where(totals > 0, totals, 1))
        view = _profiles(table) * weights
        view = view.tocsr() if sparse.issparse(view) else view
    components = fit_components(view, n_components or int(np.clip(len(rows) // 40, COMPONENTS, 50)), rng)
    scores = components.project(view)
    axes, offset = weights[:, None] * components.axes, components.mean @ components.axes
    if scores.shape[1] < 2:  # the rows lie on a straight line
        return (
            Curve(profiles, axes, offset, np.array([scores.min(axis=0), scores.max(axis=0)]), cyclic),
            [0.0],
            True,
        )

    voters = _sample(hints, VOTING_ROWS, rng)
    given = [] if path is None else [np.argsort(path)[rows[voters]]]
    seen = scores[voters, : n_components or COMPONENTS]
    places, width = _vote(table[voters], seen, Guide(hints[voters], cyclic), given, cyclic, rng)

    n_nodes = int(np.clip(2 / width, NODES, 8 * NODES)) // 8 * 8
    basis = smooth_basis(n_nodes, n_nodes // 2, REACH * NODES / n_nodes, cyclic)
    if len(voters) < len(rows):
        places = quantiles(places[_nearest(scores[:, : seen.shape[1]], seen)])
    places = Guide(hints, cyclic).mend(places)
    anchor = log_window(places, 1 / n_nodes, n_nodes, cyclic)
    fits = em_round(scores, np.exp(anchor)[None], basis, None, anchor)
    history, converged = [float(fits.gain[0])], False
    while len(history) < (max_iter or MAX_ITER) and not converged:
        fits = em_round(scores, fits.members, basis, fits.noise, anchor)
        converged = fits.gain[0] - history[-1] <= (TOL if tol is None else tol)
        history.append(float(fits.gain[0]))
    whiten = fits.whiten[0]
    return Curve(profiles, axes @ whiten, offset @ whiten, fits.nodes[0], cyclic), history, bool(converged)


def is_sparse_table(X: Rows) -> bool:
    """Whether ``X`` is mostly zeros, like species by site. Its rows are then compared by their profiles."""
    filled = X.count_nonzero() if sparse.issparse(X) else np.count_nonzero(X)
    return bool(X.shape[1] >= 10 and X.shape[0] * 1.5 < filled < X.shape[0] * X.shape[1] / 2)


def _profiles(X: Rows) -> Rows:
    totals = np.asarray(abs(X).sum(axis=1)).reshape(-1, 1)
    return X * (1 / np.where(totals > 0, totals, 1))


def _sample(hints: Hints, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to ``size`` row numbers. Some places are kept for hinted rows, however rare they are."""
    if len(hints) <= size:
        return np.arange(len(hints))
    draw = rng.random(len(hints))
    for marks in (hints.known, hints.start, hints.end):
        draw[rng.permutation(np.flatnonzero(marks))[: size // 10]] = -1
    return np.sort(np.argpartition(draw, size)[:size])


def _tame(X: Rows) -> np.ndarray:
    """The mask of rows that are not wild outliers."""
    X = X.astype(np.float64)
    squares = np.asarray((X * X).sum(axis=1)).ravel()
    centre = np.argmin(squares - 2 * (X @ np.asarray(X.mean(axis=0)).ravel()))
    overlap = X @ X[[centre]].T
    away = (
        squares + squares[centre] - 2 * (overlap.toarray() if sparse.issparse(overlap) else overlap).ravel()
    )
    tame = away <= WILD**2 * np.quantile(away, 0.9, method="lower")
    return tame if tame.sum() >= 4 else np.ones_like(tame)


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    blocks = row_blocks(len(points), len(others))
    return np.concatenate([cdist(points[block], others, "sqeuclidean").argmin(axis=1) for block in blocks])


def _vote(
    X: Rows, scores: np.ndarray, guide: Guide, given: list[np.ndarray], cyclic: bool, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """The rows' quantiles in the consensus order, and how far apart in it neighbours typically are."""
    left, lengths, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    scores = (left * lengths)[:, lengths > 1e-9 * lengths[0]]
    halfway = scores / np.sqrt(scores.std(axis=0))
    apart = cdist(halfway, halfway, "sqeuclidean")
    np.fill_diagonal(apart, np.inf)
    near = np.argpartition(apart, NEIGHBOURS - 1, axis=1)[:, : min(NEIGHBOURS, len(scores) // 3)]

    def stretch(places: np.ndarray) -> np.ndarray:
        return lags(places[..., near] - places[..., None], cyclic)

    def settle(places: np.ndarray, n_waves: int, n_rounds: int) -> tuple[np.ndarray, np.ndarray]:
        members, noise = np.exp(log_window(places, 0.04, NODES, cyclic)), None
        for _ in range(n_rounds):
            fits = em_round(scores, members, smooth_basis(NODES, n_waves, REACH, cyclic), noise)
            members, noise = fits.members, fits.noise
        return quantiles(mean_times(members, cyclic) + 1e-6 * places), fits.gain

    def judge(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places, votes = guide.judge(places)
        lag = stretch(places)
        spread = (np.log(lag.mean(axis=(1, 2))) + np.log((lag**2).mean(axis=(1, 2))) / 2) / 2
        return places, votes + GAIN_VOTE * np.arcsinh(
            2 * settle(places, STIFF_WAVES, 2)[1]
        ) - STRETCH_VOTE * spread

    starts = quantiles(np.array(given + first_orders(X, scores, cyclic, rng) + guide.first_orders(scores)))
    places, votes = judge(np.r_[settle(starts, WAVES, ROUNDS)[0], starts])
    best = np.argsort(-votes)[:4]
    starts = quantiles(np.array([rejoined(places[best[i % 4]], rng) for i in range(REJOINED)]))
    more_places, more_votes = judge(settle(starts, WAVES, ROUNDS)[0])
    agreed = _consensus(np.r_[places, more_places], softmax(np.r_[votes, more_votes]), cyclic)
    agreed = guide.judge(agreed[None])[0][0]
    return agreed, float(stretch(agreed).mean())


def _consensus(places: np.ndarray, weights: np.ndarray, cyclic: bool) -> np.ndarray:
    """The order that agrees best with the weighted (s, n) ``places``, whichever way each of them runs."""
    if not cyclic:
        return quantiles(np.linalg.svd((places - 0.5) * np.sqrt(weights)[:, None], full_matrices=False)[2][0])
    circles = np.exp(2j * np.pi * places) * np.sqrt(weights)[:, None]
    plane = np.linalg.svd(np.r_[circles.real, circles.imag], full_matrices=False)[2]
    return quantiles(np.arctan2(plane[0], plane[1]))
