"""What rough dates do to an order.

A snapshot's place is itself rough, and moves towards its date. On a path one date says little, but the mean
over a stretch says much. So a path is cut wherever it may be wrongly joined, and whole stretches move or turn
round where the dates gain more than the joins lose.
"""

from functools import cache
from itertools import combinations

import numpy as np

from skgmn._common.topology import Topology, quantiles
from skgmn._data.hints import Hints
from skgmn._geometry.vectors import TINY, distances, typical

MOST_WEIGHT = 0.9
"""A date never counts for all, so that a row's own place orders those of one date."""

FEWEST_DATES = 10
"""From fewer dates, their scatter cannot be told."""

CUTS = 10
"""Cuts of each kind in one round: at the longest links, and where the dates jump."""

ROUNDS = 8
"""Of cutting and rejoining. Most paths need one or two."""

JOIN_NATS = 4.0
"""What a join costs, for each e-fold of its length."""

MOVE_NATS = 6.0
"""What the best of many moves gains by chance."""


def weigh_dates(keys: np.ndarray, variances: np.ndarray, hints: Hints, topology: Topology) -> np.ndarray:
    """Move each row's key towards its rough date, by the inverse of their ``variances``.

    The less of the dates the keys explain, the more their own variance is taken to be understated.
    """
    if not hints.dated:
        return keys
    dates = _on_one_scale(keys, hints)
    rows = np.flatnonzero(~np.isnan(dates))
    if len(rows) < FEWEST_DATES:
        return keys
    misses, explained = _misses(keys[rows], dates[rows], topology)
    weights = variances[rows] / (explained * np.mean(misses**2) + 1e-100)
    moved = keys.copy()
    moved[rows] += misses * np.minimum(weights, MOST_WEIGHT)
    return topology.wrap(moved)


def _on_one_scale(keys: np.ndarray, hints: Hints) -> np.ndarray:
    """The dates' quantiles. Those of a group are spread over the places that ``keys`` gives its rows."""
    dates = hints.time_quantiles().mean(axis=1)
    if not hints.groups.any():
        return dates
    rows = np.flatnonzero(~np.isnan(dates))
    places = quantiles(keys)[rows]
    if places @ (dates[rows] - 0.5) < 0:
        places = 1 - places
    _, groups, sizes = np.unique(hints.groups[rows], return_inverse=True, return_counts=True)
    slots = (sizes.cumsum() - sizes)[groups] + dates[rows] * sizes[groups] - 0.5
    dates[rows] = np.interp(slots, np.arange(len(rows)), places[np.lexsort((places, groups))])
    return dates


def _misses(keys: np.ndarray, dates: np.ndarray, topology: Topology) -> tuple[np.ndarray, float]:
    """How far beyond its key each row's date puts it, by regression, and the share of the dates explained."""
    if topology.closed:
        turns = np.exp(2j * np.pi * (dates - keys))
        return np.angle(turns * turns.sum().conjugate()) / (2 * np.pi), abs(turns.mean()) ** 2
    keys = keys - keys.mean()
    dates = dates - dates.mean()
    if keys @ dates <= 1e-12:
        return np.zeros(len(keys)), 0.0
    return dates * (keys @ keys) / (keys @ dates) - keys, (keys @ dates) ** 2 / (
        keys @ keys * (dates @ dates)
    )


def rejoin_by_dates(order: np.ndarray, points: np.ndarray, hints: Hints, topology: Topology) -> np.ndarray:
    """``order``, or a rejoining of it that suits the rough dates clearly better, in either direction."""
    if not hints.dated or len(order) < 4:
        return order
    times = _on_one_scale(np.argsort(order), hints)
    known = ~np.isnan(times)
    dates = np.zeros(len(order), complex if topology.closed else float)
    dates[known] = topology.encode(times[known])
    dates /= np.linalg.norm(dates)
    for _ in range(ROUNDS):
        better = _best_rejoining(order, points, dates, known, topology)
        if np.array_equal(better, order):
            break
        order = better
    return order


def _best_rejoining(
    order: np.ndarray, points: np.ndarray, dates: np.ndarray, known: np.ndarray, topology: Topology
) -> np.ndarray:
    """Climb by moves of runs of stretches. Stretch ``i`` is way ``2 * i``, or ``2 * i + 1`` if turned."""
    lengths = np.linalg.norm(np.diff(points[order], axis=0), axis=1)
    pieces = np.split(order, _cuts(lengths, dates[order], known[order]))
    ways = [piece[::step] for piece in pieces for step in (1, -1)]
    firsts = points[[way[0] for way in ways]]
    joins = np.log(distances(firsts)[np.arange(len(ways)) ^ 1] + typical(lengths) / 2)
    # Places count only the dated rows, or a path would gain by drawing a dated stretch out over its length.
    sizes = np.array([known[way].sum() for way in ways])
    n = known.sum()
    sums = np.array([dates[way].sum() for way in ways])
    own = np.array([dates[way] @ topology.encode(known[way].cumsum() / n).conj() for way in ways])
    spread = np.sqrt(n * (1 if topology.closed else 1 / 12))

    def nats(lineups: np.ndarray) -> np.ndarray:
        offsets = (np.cumsum(sizes[lineups], axis=1) - sizes[lineups]) / n
        moved = own[lineups] * topology.encode(-offsets) if topology.closed else offsets * sums[lineups]
        fit = np.minimum(np.abs((moved if topology.closed else moved + own[lineups]).sum(axis=1)) / spread, 1)
        links = joins[lineups, np.roll(lineups, -1, axis=1)][:, : topology.n_links(len(pieces))]
        return -(n - 2) / 2 * np.log1p(-0.98 * fit**2) - JOIN_NATS * links.sum(axis=1)

    lineup = 2 * np.arange(len(pieces))
    slots, turned = _moves(len(pieces))
    while (gains := nats(lineup[slots] ^ turned) - nats(lineup[None])).max() > MOVE_NATS:
        lineup = (lineup[slots] ^ turned)[gains.argmax()]
    return np.concatenate([ways[way] for way in lineup])


def _cuts(lengths: np.ndarray, dates: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The places after the longest links, and those that part the dates into the most even stretches."""
    bounds = [0, len(dates)]
    sums = np.r_[0, np.cumsum(dates)]
    counts = np.r_[0, np.cumsum(known)]
    places = np.arange(1, len(dates))
    nudge = 1 + 0.05 * lengths / (lengths.max() + TINY)
    for _ in range(min(CUTS, len(places))):
        at = np.searchsorted(bounds, places, "right")
        low = np.array(bounds)[at - 1]
        high = np.array(bounds)[at]
        left, right, whole = (
            np.abs(sums[b] - sums[a]) ** 2 / np.maximum(counts[b] - counts[a], 1)
            for a, b in ((low, places), (places, high), (low, high))
        )
        bounds = sorted({*bounds, int(places[((left + right - whole) * nudge).argmax()])})
    return np.union1d(bounds[1:-1], 1 + np.argsort(-lengths, kind="stable")[:CUTS]).astype(np.int64)


@cache
def _moves(n: int) -> tuple[np.ndarray, np.ndarray]:
    """For each move, the slot that each stretch comes from and whether it turns.

    A move turns a run round, or swaps two adjacent runs, of which one may turn.
    """
    slots = list(range(0, 2 * n, 2))

    def turn(run: list[int]) -> list[int]:
        return [slot + 1 for slot in run[::-1]]

    moves = [slots[:a] + turn(slots[a:b]) + slots[b:] for a, b in combinations(range(n + 1), 2)]
    for a, b, c in combinations(range(n + 1), 3):
        one = slots[a:b]
        other = slots[b:c]
        moves += [slots[:a] + run + slots[c:] for run in (other + one, turn(other) + one, other + turn(one))]
    return np.divmod(np.array(moves, np.int16), 2)
