"""Other plausible orders of a path: cut it at its most doubtful joins, and rejoin the stretches."""

from collections.abc import Iterator

import numpy as np

from skgmn._common.topology import Topology
from skgmn._geometry.vectors import TINY, distances, typical

MOST_CUTS = 24
"""A path with more false joins than this is lost anyway."""

TRUST, NOISE = 0.4, 0.35
"""In logs of a distance: what a link gains for each nat against its being a jump, and each draw's noise."""


def rejoinings(
    points: np.ndarray,
    order: np.ndarray,
    jump_odds: np.ndarray,
    topology: Topology,
    n_orders: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Orders that join the nearest free ends first, under noise in the log of each distance.

    A link of ``order`` counts as the shorter, the lower its log odds of being a jump in time.
    """
    if topology.closed:  # the loop is opened at its most doubtful link
        shift = -1 - jump_odds.argmax()
        order = np.roll(order, shift)
        jump_odds = np.roll(jump_odds, shift)[:-1]
    cuts = np.sort(np.argsort(-jump_odds, kind="stable")[: min(MOST_CUTS, 1 + len(order) // 4)])
    pieces = np.split(order, cuts + 1)
    ends = points[
        [row for piece in pieces for row in (piece[0], piece[-1])]
    ]  # piece i has ends 2i and 2i + 1
    apart = distances(ends - ends.mean(axis=0))
    own = np.arange(1, len(ends) - 1, 2)
    costs = np.log(apart + 0.1 * typical(apart[own, own + 1]) + TINY)
    costs[own, own + 1] += TRUST * jump_odds[cuts]
    a, b = np.triu_indices(len(ends), 1)
    draws = costs[a, b] + NOISE * rng.normal(size=(n_orders, len(a)))
    lineups = [_join_greedily(a[by].tolist(), b[by].tolist(), len(ends)) for by in draws.argsort(axis=1)]
    return (np.concatenate([pieces[end // 2][:: -1 if end % 2 else 1] for end in ends]) for ends in lineups)


def _join_greedily(a: list[int], b: list[int], n_ends: int) -> list[int]:
    """Take each pair of free ends that closes no loop. Returns the end by which each piece is entered."""
    far = [end ^ 1 for end in range(n_ends)]
    joined: dict[int, int] = {}
    for one, other in zip(a, b, strict=True):
        if len(joined) == n_ends - 2:
            break
        if one not in joined and other not in joined and far[one] != other:
            joined[one] = other
            joined[other] = one
            left = far[one]
            right = far[other]
            far[left] = right
            far[right] = left
    lineup = [min(set(range(n_ends)) - set(joined))]
    while lineup[-1] ^ 1 in joined:
        lineup.append(joined[lineup[-1] ^ 1])
    return lineup
