"""A loop with a known period: each column is a cosine of the phase, and the curve an ellipse.

A free curve has to space its nodes evenly among the rows, and with few rows it follows their noise. An
ellipse has two degrees of freedom, and its angle is the phase however unevenly the rows were sampled. Each
column has its own noise, so those that keep time best count most, and a few factors absorb what else the
columns share.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.utils.extmath import randomized_svd

from skgmn._common.topology import LOOP, even_times
from skgmn._data.validation import Rows, as_dense
from skgmn._data.variances import column_variances
from skgmn._geometry.vectors import TINY
from skgmn._ordering.methods.curve.model import log_window

N_PHASES = 48
"""Nodes of the ellipse."""

MOST_COLUMNS = 2000
"""Of a wider table, those that vary most."""

N_FACTORS = 4

ROUNDS = 25
"""Of EM. Phases that began evenly spaced need about so many to draw together."""

PRIOR_ROWS = 2
"""A column counts as all noise with the weight of this many rows."""

WINDOW = 0.04
"""The share of the period by which a first guess, or a known time, may miss a row's phase."""

NO_ELLIPSE = 3.5
"""An ellipse that leaves so many times the variance that a free curve does is the wrong shape."""

EVEN = 0.2
"""Phases whose mean is this short, as a vector, may have been sampled evenly, as in most studies."""

UNEVEN = 0.4
"""Those of which four in five fall in one half of the period have a mean this long."""

ROUGH = 0.15
"""An ellipse that leaves this share of the leading components' variance is rough."""

HARMONICS = 4
"""A rough clock has so many. Crowding up to this frequency is put down to them, and finer to replicates."""

N_LEADING = 4
"""A shape is judged on so many components: the two of an ellipse, and two for what bends it."""


class Clock(NamedTuple):
    """An ellipse through ``nodes`` (g, 2), where a row x lies at ``x @ axes - offset`` with unit noise.

    ``phases`` holds that of each node, from 0 at the first to 1 at the first again.
    """

    axes: np.ndarray
    offset: np.ndarray
    nodes: np.ndarray
    phases: np.ndarray


def fit_clock(table: Rows, scores: np.ndarray, guess: np.ndarray, known: np.ndarray) -> Clock | None:
    """The ellipse near a ``guess`` of the phases; ``None`` if the rows clearly lie on none.

    ``scores`` are components of the ``table``. ``known`` holds the phases that times give, and NaN elsewhere.
    """
    variances = column_variances(table)
    columns = np.sort(np.argsort(-variances, kind="stable")[: min(MOST_COLUMNS, np.count_nonzero(variances))])
    rows = as_dense(table[:, columns]).astype(np.float64)
    mean = rows.mean(axis=0)
    scale = np.sqrt(variances[columns] + 0.1 * np.median(variances[columns]))  # a rare column stays faint
    rows = (rows - mean) / scale

    dated = ~np.isnan(known)
    dated &= len(np.unique(known[dated])) > 2  # fewer times cannot tell which way the loop runs
    log_prior = np.zeros((len(rows), N_PHASES))
    log_prior[dated] = log_window(known[dated], WINDOW, N_PHASES, LOOP)
    first = np.where(dated, known, _turned(guess, known, dated))
    members = np.exp(log_window(first, WINDOW, N_PHASES, LOOP))
    for _ in range(ROUNDS):
        plane, nodes = _ellipse(rows, members)
        members = softmax(rows @ plane @ nodes.T - (nodes**2).sum(axis=1) / 2 + log_prior, axis=1)
    phases = LOOP.decode(members @ LOOP.encode(np.arange(N_PHASES) / N_PHASES))
    misfit = _misfit(scores, phases, 1)
    if misfit > NO_ELLIPSE * _misfit(scores, guess, HARMONICS):
        return None
    axes = np.zeros((table.shape[1], 2))
    axes[columns] = plane / scale[:, None]
    spacing = np.linspace(0, 1, N_PHASES + 1)
    return Clock(
        axes, mean @ axes[columns], nodes, spacing if dated.any() else _evened(spacing, phases, misfit)
    )


def _waves() -> np.ndarray:
    turns = LOOP.encode(even_times(N_PHASES))
    return np.c_[turns.real, turns.imag]


def _ellipse(rows: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (d, 2) map of centred rows to the plane in which the noise is round, and the nodes there."""
    n, d = rows.shape
    counts = members.sum(axis=0)
    waves = _waves() - counts @ _waves() / n
    expected = members @ waves
    moments = expected.T @ rows
    cosines = np.linalg.solve((waves.T * counts) @ waves + np.eye(2), moments)
    left = (rows**2).sum(axis=0) - (cosines * moments).sum(axis=0)
    noise = np.sqrt((left + PRIOR_ROWS) / (n + PRIOR_ROWS))
    _, lengths, factors = randomized_svd(
        (rows - expected @ cosines) / noise, N_FACTORS, n_iter=2, random_state=0
    )
    strengths = np.maximum(lengths**2 / (n + d), 1)  # independent noise gives a factor about n + d
    cosines /= noise
    weights = cosines - (cosines @ factors.T * (1 - 1 / strengths)) @ factors
    squares, turn = np.linalg.eigh(cosines @ weights.T)
    radii = np.sqrt(squares.clip(TINY))
    return (weights / noise).T @ turn / radii, waves @ turn * radii


def _misfit(scores: np.ndarray, phases: np.ndarray, n_harmonics: int) -> float:
    """The share of the leading components' variance that so many harmonics of the ``phases`` leave."""
    turns = LOOP.encode(phases[:, None] * np.arange(1, n_harmonics + 1))
    waves = np.c_[np.ones(len(phases)), turns.real, turns.imag]
    if len(phases) <= waves.shape[1] + 1:
        return 1.0
    leading = scores[:, :N_LEADING]
    left = leading - waves @ np.linalg.lstsq(waves, leading)[0]
    return float(left.var(axis=0, ddof=waves.shape[1]).sum() / leading.var(axis=0, ddof=1).sum())


def _evened(nodes: np.ndarray, phases: np.ndarray, misfit: float) -> np.ndarray:
    """The phases of the ``nodes``, without the broad crowding of rows that rough cosines cause."""
    turns = LOOP.encode(phases)
    share = min(misfit / ROUGH, 1) * np.interp(abs(turns.mean()), [EVEN, UNEVEN], [1, 0])
    # The Fourier series of the share of the rows that lie before each node, less its phase.
    harmonics = np.arange(1, HARMONICS + 1)[:, None]
    moments = (turns**-harmonics).mean(axis=1, keepdims=True)
    crowding = ((LOOP.encode(harmonics * nodes) * moments).imag / (np.pi * harmonics)).sum(axis=0)
    return np.sort(nodes + share * (crowding - crowding[0])).clip(0, 1)


def _turned(phases: np.ndarray, known: np.ndarray, dated: np.ndarray) -> np.ndarray:
    """The ``phases``, mirrored and turned to agree best with those that are ``known``."""
    pulls = {way: LOOP.encode(known[dated] - way * phases[dated]).sum() for way in (1, -1)}
    way = max(pulls, key=lambda way: abs(pulls[way]))
    return LOOP.wrap(way * phases + LOOP.decode(pulls[way]))
