"""Order noisy snapshots of a smooth process: many rough orders vote, and one curve follows the vote."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from skgmn._common.settings import Settings
from skgmn._common.topology import LINE, Topology, quantiles, topology_of
from skgmn._data.counts import profiles
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows, row_blocks
from skgmn._geometry.arc_length import shares_of_length
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.neighbours import nearest_among
from skgmn._geometry.noise import weak_signal
from skgmn._geometry.polyline import project
from skgmn._geometry.switches import switch_rarely, switching_columns
from skgmn._geometry.vectors import TINY
from skgmn._ordering.hints.posterior import follow_dates
from skgmn._ordering.methods.curve.clock import fit_clock
from skgmn._ordering.methods.curve.hints import HintEvidence, mend
from skgmn._ordering.methods.curve.model import NODES, em_round, log_window, smooth_basis
from skgmn._ordering.methods.curve.starts import winding_orders
from skgmn._ordering.methods.curve.tuning import TUNING, CurveTuning
from skgmn._ordering.methods.curve.vote import vote
from skgmn._ordering.methods.snapshots import (
    embed,
    holds_abundances,
    sample_rows,
    tame_rows,
    weighted_profiles,
)
from skgmn._ordering.sequence import N_PLAUSIBLE, SequenceOrder

SAME_LINE = 0.9
"""Two components that correlate so well measure the same thing."""


@dataclasses.dataclass
class Curve:
    """A polyline through evenly timed ``nodes`` (g, k), in a space where the noise is a unit sphere.

    A row x lies there at ``x @ axes - offset``. Unless ``power`` is ``None``, x is first divided by its sum
    and raised to that power.
    """

    power: float | None
    axes: np.ndarray
    offset: np.ndarray
    nodes: np.ndarray
    cyclic: bool
    overshoot: float = 0.01  # in segments, for each e-fold by which a row lies beyond its segment

    @property
    def variance(self) -> float:
        """That of a row's place: the noise of a typical component, over the curve's speed.

        The noise along the curve itself would understate it, since the curve was chosen to make that small.
        """
        if not self.axes.shape[1]:
            return 1.0
        precisions, directions = np.linalg.eigh(self.axes.T @ self.axes)
        noise = 1 / np.maximum(precisions, TINY)
        nodes = self.nodes @ directions * np.sqrt(noise)
        stride = max(len(nodes) // 4, 1)  # shorter steps follow the noise
        step = np.median(np.linalg.norm(nodes[stride:] - nodes[:-stride], axis=1)) / stride
        return float(np.median(noise) / ((step * (len(nodes) - 1)) ** 2 + TINY))

    def project(self, X: Rows) -> np.ndarray:
        """Each row's expected place: about 0 to 1 along a line, and in [0, 1) on a loop."""
        places = np.empty(X.shape[0])
        width = max(16 * len(self.nodes), 0 if sparse.issparse(X) else X.shape[1])
        for block in row_blocks(X.shape[0], width):
            rows = profiles(X[block].astype(np.float64), self.power)
            places[block] = self._place(rows @ self.axes - self.offset)
        return places

    def _place(self, points: np.ndarray) -> np.ndarray:
        topology = topology_of(self.cyclic and len(self.nodes) > 2)
        steps = topology.steps(self.nodes, np.arange(len(self.nodes)))
        shares, misses = project(points, self.nodes[: len(steps)], steps)
        inside = shares.clip(0, 1)
        # The slope beyond a segment parts rows that share their nearest corner, those past an end among them.
        beyond = self.overshoot * np.arcsinh((shares - inside) * np.linalg.norm(steps, axis=1))
        times = (np.arange(len(steps)) + inside + beyond) / len(steps)
        places = topology.decode((softmax(-misses / 2, axis=1) * topology.encode(times)).sum(axis=1))
        return expit(places) if self.cyclic != topology.closed else places


class CurveFit(NamedTuple):
    """A curve, its evidence bound per row after each round, and whether that converged.

    ``shifts`` (s, m) holds how far each of s plausible orders moves the quantile of a row at each of the m
    ascending ``places``. ``lengths`` holds the share of the curve's length that lies before each node.
    """

    curve: Curve
    history: list[float]
    converged: bool
    places: np.ndarray = np.zeros(1)
    shifts: np.ndarray = np.zeros((1, 1))
    lengths: np.ndarray = np.array([0.0, 1.0])

    def length_at(self, places: np.ndarray) -> np.ndarray:
        """The share of the curve's length before each place. It goes on past the ends of a line."""
        inside = places.clip(0, 1)
        return np.interp(inside, np.linspace(0, 1, len(self.lengths)), self.lengths) + places - inside

    def spread(self, places: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Plausible quantiles of rows at these ``places``, whose ``own`` quantiles rise with them."""
        nearest = np.searchsorted((self.places[1:] + self.places[:-1]) / 2, places)
        return own.astype(np.float32) + self.shifts.astype(np.float32)[:, nearest]

    def ordered(self, X: Rows) -> SequenceOrder:
        """The rows by their places, with their spread, and with no regard to hints or links."""
        places = self.curve.project(X)
        return SequenceOrder(
            np.argsort(places), np.zeros(len(places)), self.spread(places, quantiles(places))
        )


def fit_curve(
    X: Rows,
    hints: Hints,
    settings: Settings,
    path: np.ndarray | None = None,
    tuning: CurveTuning = TUNING,
) -> CurveFit:
    """Fit one curve to the canonical table ``X``, which has at least four distinct rows.

    ``path`` is an order of the rows to try among the starts.
    """
    rng = settings.rng("curve")
    rows = sample_rows(hints, tuning.fitted_rows, rng)
    rows = rows[tame_rows(X[rows], tuning.wild)]
    table = X[rows]
    hints = hints[rows]
    places = None if path is None else np.argsort(path)[rows]
    power = tuning.profile_power if holds_abundances(table) else None
    if power is None and switching_columns(table, 0).any():
        switching = switching_columns(
            table, Cloud.of(table[:: 1 + len(rows) // 1000], None, settings.seed).spacing
        )
        if switching.any():
            found = _fit(
                table @ sparse.diags_array(1.0 - switching), hints, None, places, settings, tuning, rng
            )
            if switch_rarely(table[:, switching], np.argsort(found.curve.project(table))):
                return found
    return _fit(table, hints, power, places, settings, tuning, rng)


def _fit(
    table: Rows,
    hints: Hints,
    power: float | None,
    start: np.ndarray | None,
    settings: Settings,
    tuning: CurveTuning,
    rng: np.random.Generator,
) -> CurveFit:
    topology = topology_of(settings.cyclic)
    n_components = settings.get("n_components", tuning.most_components)
    scores, axes, offset = embed(table, power, n_components, tuning.rarity_power, rng)
    if scores.shape[1] < 2:  # the rows lie on a straight line
        return CurveFit(
            Curve(power, axes, offset, np.quantile(scores, [0, 1], axis=0), settings.cyclic), [0.0], True
        )
    seen = scores
    weighted = None if settings.cyclic else weighted_profiles(table, power, tuning.rarity_power)[0]
    if weighted is not None and (signal := weak_signal(weighted, scores)):
        # Among many components of noise, the vote would follow those. One shows how large the noise is.
        seen = scores[:, : signal.n_components + (signal.n_components > 1)]
        if not (hints.timed or hints.dated):  # dates may yet find time among the others
            if signal.n_components == 1:
                line = _straight(power, axes, offset, scores, signal.noise, rng)
                return line if power is None else _plainer(table, line, rng)
            scores, axes, offset = (part[..., : seen.shape[1]] for part in (scores, axes, offset))

    voters = sample_rows(hints, tuning.voting_rows, rng)
    if seen.shape[1] == 1:
        voted = quantiles(seen[voters, 0])
        lag = 1.0
        others = np.tile(voted, (N_PLAUSIBLE, 1))
    else:
        given = [key[voters] for key in winding_orders(seen, topology, tuning, rng)]
        given += [] if start is None else [start[voters]]
        evidence = HintEvidence(hints[voters], topology)
        rows = abs(table[voters]).astype(np.float64)
        voted, lag, others = vote(rows, seen[voters], evidence, given, power is not None, tuning, rng)
    places, others = follow_dates(voted, others, scores[voters], hints[voters], topology, rng)
    lag += 2 * topology.moved(voted, places).std()  # the places are no finer than what the dates changed
    if len(voters) < len(hints):
        leading = scores[:, : tuning.components]
        places = quantiles(places[nearest_among(leading[voters], leading, 1)[:, 0]])

    # Each row stays near its place in the vote. Left free, EM would go on to thread the clusters.
    n_nodes = 8 * int(np.clip(2 / lag, NODES, 8 * NODES) / 8)
    anchor = log_window(mend(places, hints, topology), 1 / n_nodes, n_nodes, topology)
    basis = smooth_basis(n_nodes, n_nodes // 2, topology)
    kept = slice(settings.n_components or max(tuning.components, len(hints) // tuning.rows_per_component))
    fits = em_round(scores[:, kept], np.exp(anchor)[None], basis, None, anchor)
    history = [float(fits.gain[0])]
    converged = False
    while len(history) < settings.get("max_iter", tuning.max_iter) and not converged:
        fits = em_round(scores[:, kept], fits.members, basis, fits.noise, anchor)
        history.append(float(fits.gain[0]))
        converged = history[-1] - history[-2] <= settings.get("tol", tuning.tolerance)
    lengths = shares_of_length(np.linalg.solve(fits.whiten[0].T, fits.nodes[0].T).T, topology)
    whiten = fits.whiten[0]
    curve = Curve(power, axes[:, kept] @ whiten, offset[kept] @ whiten, fits.nodes[0], settings.cyclic)
    points = scores[voters, kept] @ whiten
    if hints.period is not None:
        rows = profiles(table[voters], power)
        guess = np.interp(curve._place(points), np.linspace(0, 1, len(lengths)), lengths)
        if clock := fit_clock(rows, scores[voters, : tuning.components], guess, hints[voters].phases()):
            curve = Curve(power, clock.axes, clock.offset, clock.nodes, cyclic=True)
            points = rows @ clock.axes - clock.offset
            lengths = clock.phases
    return CurveFit(curve, history, converged, *_shifts(curve, points, others, topology, rng), lengths)


def _straight(
    power: float | None,
    axes: np.ndarray,
    offset: np.ndarray,
    scores: np.ndarray,
    noise: float,
    rng: np.random.Generator,
) -> CurveFit:
    """The line along the first component, where the others are ``noise`` that a curve could only follow."""
    points = scores[:, :1] / noise
    curve = Curve(power, axes[:, :1] / noise, offset[:1] / noise, np.quantile(points, [0, 1], axis=0), False)
    others = np.tile(quantiles(points[:, 0]), (N_PLAUSIBLE, 1))
    return CurveFit(curve, [0.0], True, *_shifts(curve, points, others, LINE, rng))


def _plainer(table: Rows, line: CurveFit, rng: np.random.Generator) -> CurveFit:
    """Shares add noise of their own. If the rows as they are show the same ``line``, theirs is the better."""
    scores, axes, offset = embed(table, None, 2, 0.0, rng)
    same = abs(np.corrcoef(scores[:, 0], line.curve.project(table))[0, 1]) > SAME_LINE
    signal = weak_signal(table, scores)
    return _straight(None, axes, offset, scores, signal.noise, rng) if same and signal else line


def _shifts(
    curve: Curve, points: np.ndarray, others: np.ndarray, topology: Topology, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The ascending places of ``points``, and their shifts: to one of the ``others``, and by fresh noise."""
    places = curve._place(points)
    by = np.argsort(places, kind="stable")
    own = quantiles(places)
    noisy = (curve._place(points + rng.normal(size=points.shape)) for _ in others)
    shifts = [
        topology.moved(own, other) + topology.moved(own, quantiles(again))
        for other, again in zip(others, noisy, strict=True)
    ]
    return places[by], np.array(shifts)[:, by]
