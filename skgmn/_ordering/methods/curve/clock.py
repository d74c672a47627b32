"""A loop with a known period: each column is a cosine of the phase, and the curve an ellipse.

A free curve has to space its nodes evenly among the rows, and with few rows it follows their noise. An
ellipse has two degrees of freedom, and its angle is the phase however unevenly the rows were sampled.
"""

import numpy as np

from skgmn._common.topology import LOOP, even_times
from skgmn._geometry.vectors import TINY
from skgmn._ordering.methods.curve.model import NODES, Fits, em_round, log_window, smooth_basis

N_PHASES = 48
"""Nodes of the ellipse."""

ROUNDS = 30
"""Of EM. Phases that began evenly spaced need about so many to draw together."""

WINDOW = 0.04
"""The share of the period by which a first guess, or a known time, may miss a row's phase."""

NO_ELLIPSE = 0.75
"""A free curve that gains so many more nats for each row shows that the columns are no cosines."""

WARP = 0.033
"""Columns that are only roughly cosines warp the ellipse's phases by about this share of the period."""

ROUGH = 0.15
"""They are so if the ellipse leaves this share of the leading components' variance."""

LEADING = 4
"""Components in which that is measured: those of the first two harmonics."""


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


def node_phases(scores: np.ndarray, ellipse: Fits, known: np.ndarray) -> np.ndarray:
    """The phase of each node, from 0 at the first to 1 at the first again.

    Most studies sample evenly. A crowding so slight that the ellipse's own warp explains it is evened out,
    unless ``known`` phases are there to set the clock.
    """
    nodes = np.linspace(0, 1, N_PHASES + 1)
    if not np.isnan(known).all():
        return nodes
    turns = LOOP.encode(LOOP.decode(ellipse.members[0] @ LOOP.encode(nodes[:-1])))
    waves = np.c_[np.ones(len(turns)), turns.real, turns.imag]
    leading = scores[:, :LEADING]
    misfit = ((leading - waves @ np.linalg.lstsq(waves, leading)[0]) ** 2).sum() / (leading**2).sum()
    # The first two harmonics of the share of the rows that lie before each node, less its phase.
    harmonics = np.array([[1], [2]])
    moments = (turns**-harmonics).mean(axis=1, keepdims=True)
    crowding = ((LOOP.encode(harmonics * nodes) * moments).imag / (np.pi * harmonics)).sum(axis=0)
    share = np.clip(2 - np.abs(crowding).mean() / (WARP * min(misfit / ROUGH, 1) + TINY), 0, 1)
    return np.maximum.accumulate(nodes + share * (crowding - crowding[0])).clip(0, 1)


def _turned(phases: np.ndarray, known: np.ndarray, dated: np.ndarray) -> np.ndarray:
    """The ``phases``, mirrored and turned to agree best with those that are ``known``."""
    pulls = {way: LOOP.encode(known[dated] - way * phases[dated]).sum() for way in (1, -1)}
    way = max(pulls, key=lambda way: abs(pulls[way]))
    return LOOP.wrap(way * phases + LOOP.decode(pulls[way]))
