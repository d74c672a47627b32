"""How far along a route each of its points lies."""

from collections.abc import Sequence

import numpy as np

from skgmn._common.topology import Topology
from skgmn._geometry.neighbours import nearest_among
from skgmn._geometry.vectors import TINY

LEAST_STEP = 0.1
"""A step keeps this share of its length, however much of it is noise, so that distinct rows stay distinct."""

SAME_ROUTE = 0.5
"""Rows follow a route if they typically lie within this share of their own spread from it."""

FEWEST_ON_ELLIPSE = 8

ELLIPSE_ROUNDS = 20
"""Of fitting an ellipse to the phases, and the phases to the ellipse."""

ELLIPTIC = 0.75
"""A loop is an ellipse if that explains this share of its variance,"""

TURNING_BACK = 0.05
"""and no step goes back by this share of a turn."""


def arc_lengths(points: np.ndarray, topology: Topology, noise: float = 0.0) -> np.ndarray:
    """The distance from the first point to each, and on a loop back to the first.

    ``noise`` is the squared length that a step has when nothing moves.
    """
    squares = (topology.steps(points, np.arange(len(points))) ** 2).sum(axis=1)
    return np.r_[0, np.cumsum(np.sqrt(np.maximum(squares - noise, LEAST_STEP**2 * squares)))]


def shares_of_length(points: np.ndarray, topology: Topology, noise: float = 0.0) -> np.ndarray:
    """`arc_lengths` over the whole length. Round an ellipse, whose pace varies, it is the angle instead."""
    lengths = arc_lengths(points, topology, noise)
    shares = lengths / (lengths[-1] or 1)
    if not topology.closed or len(points) < FEWEST_ON_ELLIPSE:
        return shares
    phases = shares[:-1]
    for _ in range(ELLIPSE_ROUNDS):
        waves = np.c_[np.ones(len(points)), np.cos(2 * np.pi * phases), np.sin(2 * np.pi * phases)]
        ellipse = np.linalg.lstsq(waves, points)[0]
        cosines, sines = np.linalg.lstsq(ellipse[1:].T, (points - ellipse[0]).T)[0]
        phases = topology.decode(cosines + 1j * sines)
    turns = np.unwrap(np.r_[phases, phases[0]], period=1) - phases[0]
    once_round = round(turns[-1]) == 1 and np.diff(turns).min() > -TURNING_BACK
    explained = 1 - (points - waves @ ellipse).var(axis=0).sum() / (points.var(axis=0).sum() + TINY)
    return np.sort(turns).clip(0, 1) if once_round and explained > ELLIPTIC else shares


def progress_of_paths(points: np.ndarray, orders: Sequence[np.ndarray], topology: Topology) -> np.ndarray:
    """Each point's place in 0..1, by the length of its path up to there.

    Paths that follow the route of the longest are laid beside it. Others begin at 0.
    """
    progress = np.zeros(len(points))
    noise = _step_noise([topology.steps(points, order) for order in orders])
    lengths = [arc_lengths(points[order], topology, noise) for order in orders]
    longest = int(np.argmax([length[-1] for length in lengths]))
    if not lengths[longest][-1]:
        return progress
    for order, length in zip(orders, lengths, strict=True):
        if topology.closed:
            progress[order] = shares_of_length(points[order], topology, noise)[: len(order)]
        else:
            progress[order] = length / lengths[longest][-1]
    if len(orders) > 1:
        route = orders[longest]
        beside = route[nearest_among(points[route], points, 1)[:, 0]]
        misses = ((points - points[beside]) ** 2).sum(axis=1) - noise
        for order in (*orders[:longest], *orders[longest + 1 :]):
            if np.median(misses[order]) <= SAME_ROUTE**2 * points[order].var(axis=0).sum():
                progress[order] = _laid_beside(progress[order], progress[beside[order]], topology)
    return topology.wrap(progress) if topology.closed else (progress - progress.min()) / np.ptp(progress)


def in_step(progress: np.ndarray, topology: Topology) -> np.ndarray:
    """The ``progress`` of rows in order, dealt out again so that it never turns back.

    Hints move rows from the places that their values alone give them.
    """
    n = len(progress)
    ascending = np.sort(progress)
    if not topology.closed:
        return ascending if progress[: n // 2].sum() <= progress[n - n // 2 :].sum() else ascending[::-1]
    places = np.arange(0, n, 1 + n // 10_000)
    ranks = np.searchsorted(ascending, progress[places])
    pulls = {way: topology.encode((ranks - way * places) / n).sum() for way in (1, -1)}
    way = max(pulls, key=lambda way: abs(pulls[way]))
    return ascending[(way * np.arange(n) + round(n * np.angle(pulls[way]) / (2 * np.pi))) % n]


def _step_noise(steps: Sequence[np.ndarray]) -> float:
    """Noise pulls two steps in a row in opposite directions, which shows best where both are short."""
    before = np.concatenate([own[:-1] for own in steps])
    after = np.concatenate([own[1:] for own in steps])
    if not len(before):
        return 0.0
    sizes = (before**2 + after**2).sum(axis=1)
    return max(-2 * float(np.vecdot(before, after)[sizes <= np.median(sizes)].mean()), 0.0)


def _laid_beside(own: np.ndarray, beside: np.ndarray, topology: Topology) -> np.ndarray:
    """A path's ``own`` progress, moved and stretched to match that of the nearest points of another."""
    if topology.closed:
        return own + topology.decode(topology.encode(beside - own).sum())
    within = (beside > 0) & (beside < 1)  # points past an end are all nearest to it
    if within.sum() < 2 or not np.ptp(own[within]):
        return own + beside[0] - own[0]
    stretch, shift = np.polyfit(own[within], beside[within], 1)
    return shift + stretch * own if stretch > 0 else own
