"""Making the order of one sequence obey its hints."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._search.momentum import Rules


def for_shape(hints: Hints, topology: Topology) -> Hints:
    """A loop with no ``start`` begins at its earliest known time."""
    if not topology.closed or hints.start.any() or not hints.known.any():
        return hints
    earliest = hints.times == np.nanmin(hints.times)
    if (earliest & hints.end).any() and (earliest | hints.end).sum() == 1:
        return hints
    return dataclasses.replace(hints, start=earliest)


def restricts(hints: Hints, topology: Topology) -> bool:
    """Whether the hints restrict the search. One mark on a loop only says where to cut it."""
    if topology.closed:
        return hints.timed or bool(hints.start.any() and hints.end.any())
    return hints.binding


def rules_of(hints: Hints, topology: Topology) -> Rules | None:
    """The hints as the annealer reads them."""
    if not restricts(hints, topology):
        return None
    return Rules(hints.times, hints.start | ~hints.start.any(), hints.end | ~hints.end.any())


def dictated(hints: Hints) -> bool:
    """Whether the times leave only one order."""
    return bool(hints.known.all()) and len(np.unique(hints.times)) == len(hints)


def obeys(order: np.ndarray, hints: Hints) -> bool:
    """Whether ``order`` breaks no hint."""
    return bool(
        (hints.start[order[0]] or not hints.start.any())
        and (hints.end[order[-1]] or not hints.end.any())
        and _keeps_times(order, hints)
    )


def _keeps_times(order: np.ndarray, hints: Hints) -> bool:
    times = hints.times[order]
    return bool((np.diff(times[~np.isnan(times)]) >= 0).all())


def keep_times(spread: np.ndarray, times: np.ndarray) -> np.ndarray:
    """In each of the (s, n) ``spread``, deal the rows of known time their own places again, in time order."""
    known = np.flatnonzero(~np.isnan(times))
    for places in spread:
        places[known[np.lexsort((places[known], times[known]))]] = np.sort(places[known])
    return spread


def both_ways(order: np.ndarray, hints: Hints, topology: Topology) -> list[np.ndarray]:
    """``order`` and its reverse; a loop is cut where the hints say."""
    ways = [order, order[::-1]]
    if not topology.closed:
        return ways
    return [way if restricts(hints, topology) and obeys(way, hints) else _cut(way, hints) for way in ways]


def allowed_ways(order: np.ndarray, hints: Hints, topology: Topology) -> list[np.ndarray]:
    """Those of `both_ways` that obey the hints. Rough dates choose between two."""
    ways = [way for way in both_ways(order, hints, topology) if obeys(way, hints)]
    return sorted(ways, key=lambda way: -agreement(way, hints))[:1] if hints.dated else ways


def _cut(loop: np.ndarray, hints: Hints) -> np.ndarray:
    """Begin at the marked row that follows the longest unmarked stretch, or finish at the one before it."""
    marks = np.flatnonzero((hints.start if hints.start.any() else hints.end)[loop])
    if not len(marks):
        return np.roll(loop, -_wrap_point(hints.dates[loop])) if hints.dated else loop
    widest = np.diff(marks, prepend=marks[-1] - len(loop)).argmax()
    return np.roll(loop, -marks[widest] if hints.start.any() else -marks[widest - 1] - 1)


def _wrap_point(dates: np.ndarray) -> int:
    """The place in a loop from which its dates rise most steadily: midway between two dated rows."""
    places = np.flatnonzero(~np.isnan(dates))
    ranks = rankdata(dates[places])
    last = np.cumsum(ranks - ranks.mean()).argmax()
    return (places[last] + np.r_[places, places[0] + len(dates)][last + 1] + 1) // 2


def agreement(order: np.ndarray, hints: Hints) -> float:
    """Positive where ``order`` runs the way that the hints say, and negative where it runs against them."""
    place = np.argsort(order) / max(len(order) - 1, 1) - 0.5
    votes = place[hints.end].sum() - place[hints.start].sum()
    if hints.timed or hints.dated:
        known = ~np.isnan(hints.any_times)
        times = hints.any_times[known]
        ranks = np.searchsorted(np.sort(times), times) + np.searchsorted(np.sort(times), times, "right")
        votes += place[known] @ (ranks / len(times) - 1)
    return float(votes)


def impose(
    order: np.ndarray,
    hints: Hints,
    topology: Topology,
    points: np.ndarray | None = None,
    may_turn: bool = True,
) -> np.ndarray:
    """The nearest order that obeys the hints. It may be nearest to the reverse, if that ``may_turn``.

    Given the rows' ``points``, whole stretches move, and keep their short links. Otherwise only the rows
    that the hints name move, as suits an order whose links mean little.
    """
    if not (hints.binding or hints.dated):
        return order
    ways = both_ways(order, hints, topology) if may_turn else [order]
    order = max(ways, key=lambda way: (obeys(way, hints), agreement(way, hints)))
    if obeys(order, hints):
        return order
    slots = np.flatnonzero(hints.known[order])
    times = hints.times[order[slots]]
    if (np.diff(times) < 0).any():
        if points is None:
            order = order.copy()
            order[slots] = order[slots[np.argsort(times, kind="stable")]]
        else:
            order = _sort_stretches(order, slots, times, points)
    return _fix_ends(order, hints, points)


def _sort_stretches(
    order: np.ndarray, slots: np.ndarray, times: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Cut at the longest link between each two timed rows, sort the pieces, and turn each to fit."""
    lengths = np.linalg.norm(np.diff(points[order], axis=0), axis=1)[slots[0] : slots[-1]]
    between = np.repeat(np.arange(len(slots) - 1), np.diff(slots))
    cuts = slots[0] + 1 + np.lexsort((lengths, between))[slots[1:] - slots[0] - 1]
    bounds = np.c_[np.r_[0, cuts], np.r_[cuts, len(order)] - 1][np.argsort(times, kind="stable")]
    ends = points[order[bounds]]  # by piece: its first row, then its last
    joins = np.linalg.norm(ends[:-1, ::-1, None] - ends[1:, None], axis=-1).tolist()
    kept = 0.0
    turned = 0.0
    choices = []
    for (kept_kept, kept_turned), (turned_kept, turned_turned) in joins:  # Viterbi's recursion
        into = (kept + kept_kept, turned + turned_kept), (kept + kept_turned, turned + turned_turned)
        choices.append((into[0][1] < into[0][0], into[1][1] < into[1][0]))
        kept = min(into[0])
        turned = min(into[1])
    turns = [turned < kept]
    for choice in reversed(choices):
        turns.append(choice[turns[-1]])
    pieces = zip(bounds.tolist(), reversed(turns), strict=True)
    return np.concatenate([order[a : b + 1][:: -1 if turn else 1] for (a, b), turn in pieces])


def _fix_ends(order: np.ndarray, hints: Hints, points: np.ndarray | None) -> np.ndarray:
    """Bring a ``start`` row to the front and another, marked ``end``, to the back."""
    starts = order[hints.start[order]][:2]
    ends = order[hints.end[order]][::-1][:2]
    pairs = [(a, b) for a in starts.tolist() or [-1] for b in ends.tolist() or [-1]]
    first, last = next((pair for pair in pairs if pair[0] != pair[1]), (pairs[0][0], -1))
    if first >= 0:
        order = _lead_with(order, first, points, lambda way: _keeps_times(way, hints))
    if last >= 0:
        order = _lead_with(
            order[::-1], last, points, lambda way: _keeps_times(way[::-1], hints) and first in (-1, way[-1])
        )
        order = order[::-1]
    return order


def _lead_with(
    order: np.ndarray, row: int, points: np.ndarray | None, allowed: Callable[[np.ndarray], bool]
) -> np.ndarray:
    at = int(np.flatnonzero(order == row)[0])
    sides = order[:at][::-1], order[at + 1 :]
    alone = np.r_[row, order[:at], order[at + 1 :]]
    if points is None:
        return alone
    ways = [np.r_[row, a, b[::step]] for a, b in (sides, sides[::-1]) for step in (1, -1)]
    ways = [alone, *filter(allowed, ways)]
    return min(ways, key=lambda way: np.linalg.norm(np.diff(points[way], axis=0), axis=1).sum())
