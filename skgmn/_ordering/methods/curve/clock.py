"""A loop with a known period: each column is a cosine of the phase, and the curve an ellipse.

A free curve has to space its nodes evenly among the rows, and with few rows it follows their noise. An
ellipse has two degrees of freedom, and its angle is the phase however unevenly the rows were sampled.
"""

import numpy as np

from skgmn._common.topology import LOOP, even_times
from skgmn._ordering.methods.curve.model import NODES, Fits, em_round, log_window, smooth_basis

N_PHASES = 48
"""Nodes of the ellipse."""

ROUNDS = 30
"""Of EM. Phases that began evenly spaced need about so many to draw together."""

WINDOW = 0.04
"""The share of the period by which a first guess, or a known time, may miss a row's phase."""

NO_ELLIPSE = 0.75
"""A free curve that gains so many more nats for each row shows that the columns are no cosines."""


def fit_ellipse(scores: np.ndarray, phases: np.ndarray, known: np.ndarray) -> Fits | None:
    """The ellipse near a first guess of the ``phases``; ``None`` if the rows clearly lie on none.

    ``known`` holds the phases that times give, and NaN elsewhere.
    """
    dated = ~np.isnan(known)
    log_prior = np.full((len(scores), N_PHASES), -np.log(N_PHASES))
    if len(np.unique(known[dated])) > 2:
        phases = _turned(phases, known, dated)
        log_prior[dated] = log_window(known[dated], WINDOW, N_PHASES, LOOP)
    else:
        dated[:] = False
    members = np.exp(log_window(np.where(dated, known, phases), WINDOW, N_PHASES, LOOP))[None]
    turns = LOOP.encode(even_times(N_PHASES))
    basis = np.c_[turns.real, turns.imag]
    fits = em_round(scores, members, basis, None, log_prior)
    for _ in range(ROUNDS):
        fits = em_round(scores, fits.members, basis, fits.noise, log_prior)
    near = np.exp(log_window(phases, 1 / NODES, NODES, LOOP))[None]
    free = em_round(scores, near, smooth_basis(NODES, NODES // 2, LOOP))
    blind = em_round(scores, fits.members, basis, fits.noise)
    return None if free.gain[0] > blind.gain[0] + NO_ELLIPSE and not dated.all() else fits


def _turned(phases: np.ndarray, known: np.ndarray, dated: np.ndarray) -> np.ndarray:
    """The ``phases``, mirrored and turned to agree best with those that are ``known``."""
    pulls = {way: LOOP.encode(known[dated] - way * phases[dated]).sum() for way in (1, -1)}
    way = max(pulls, key=lambda way: abs(pulls[way]))
    return LOOP.wrap(way * phases + LOOP.decode(pulls[way]))
