"""Making the order of one sequence obey its hints."""

import dataclasses
from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._search.momentum import Rules

MOST_CUTS = 32
"""The places at which a loop is tried, where many of its rows may come first."""


def for_shape(hints: Hints, topology: Topology) -> Hints:
    """A loop with no ``start`` begins at its earliest known time."""
    if not topology.closed or hints.start.any() or not hints.known.any():
        return hints
    earliest = hints.known & hints.may_lead()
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
    first = hints.start | ~hints.start.any()
    last = hints.end | ~hints.end.any()
    return Rules(*hints.bounds, hints.groups, first, last)


def dictated(hints: Hints) -> bool:
    """Whether the times leave only one order."""
    if not hints.known.all() or (hints.groups != hints.groups[:1]).any():
        return False
    earliest, latest = (np.sort(bound) for bound in hints.bounds)
    return bool((latest[:-1] < earliest[1:]).all())


def obeys(order: np.ndarray, hints: Hints) -> bool:
    """Whether ``order`` breaks no hint."""
    return bool(
        (hints.start[order[0]] or not hints.start.any())
        and (hints.end[order[-1]] or not hints.end.any())
        and _keeps_times(order, hints)
    )


def _keeps_times(order: np.ndarray, hints: Hints) -> bool:
    _, earliest, latest = _by_group(order[hints.known[order]], hints)
    return bool((np.maximum.accumulate(earliest) <= latest).all())


def _by_group(rows: np.ndarray, hints: Hints) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slots of timed ``rows``, group by group, and their bounds, lifted above those of earlier groups."""
    slots = np.argsort(hints.groups[rows], kind="stable")
    rows = rows[slots]
    middles = hints.times[rows] + hints.groups[rows] * (len(hints.levels) + 2)
    return slots, middles - hints.slack[rows], middles + hints.slack[rows]


def _dealt(rows: np.ndarray, hints: Hints) -> np.ndarray:
    """The permutation of timed ``rows`` that deals each group its own slots again, in time order.

    Each slot stands for a time, and a row takes the nearest that its range allows. The slots' times suit the
    ranges wherever that is possible, so rows that keep their times stay where they are.
    """
    slots, earliest, latest = _by_group(rows, hints)
    floor = np.maximum.accumulate(earliest)
    ceiling = np.minimum.accumulate(latest[::-1])[::-1]
    times = np.sort((earliest + latest) / 2).clip(np.minimum(floor, ceiling), np.maximum(floor, ceiling))
    dealt = np.empty_like(slots)
    dealt[slots] = slots[np.argsort(times.clip(earliest, latest), kind="stable")]
    return dealt


def keep_times(spread: np.ndarray, hints: Hints) -> np.ndarray:
    """In each of the (s, n) ``spread``, deal the rows of known time their own places again, in time order."""
    known = np.flatnonzero(hints.known)
    for places in spread:
        rows = known[np.argsort(places[known], kind="stable")]
        places[rows[_dealt(rows, hints)]] = places[rows]
    return spread


def both_ways(order: np.ndarray, hints: Hints, topology: Topology) -> list[np.ndarray]:
    """``order`` and its reverse; a loop is cut where the hints say."""
    ways = [order, order[::-1]]
    if not topology.closed:
        return ways
    return [way if restricts(hints, topology) and obeys(way, hints) else _cut(way, hints) for way in ways]


def allowed_ways(order: np.ndarray, hints: Hints, topology: Topology) -> list[np.ndarray]:
    """Those of `both_ways` that obey the hints. Rough dates and ranges choose between two."""
    ways = [way for way in both_ways(order, hints, topology) if obeys(way, hints)]
    return sorted(ways, key=lambda way: -agreement(way, hints))[:1] if hints.leaning else ways


def _cut(loop: np.ndarray, hints: Hints) -> np.ndarray:
    """Begin at the marked row that follows the longest unmarked stretch, or finish at the one before it."""
    marks = np.flatnonzero((hints.start if hints.start.any() else hints.end)[loop])
    if not len(marks):
        return np.roll(loop, -_wrap_point(hints.time_quantiles().mean(axis=1)[loop])) if hints.dated else loop
    if hints.timed and (hints.slack.any() or hints.groups.any()):  # rows that may lead lie all round it
        return _cut_by_times(loop, hints, marks)
    widest = np.diff(marks, prepend=marks[-1] - len(loop)).argmax()
    return np.roll(loop, -marks[widest] if hints.start.any() else -marks[widest - 1] - 1)


def _cut_by_times(loop: np.ndarray, hints: Hints, marks: np.ndarray) -> np.ndarray:
    """Begin at the one of the ``marks``, or finish at it, that suits the times best."""
    cuts = marks[:: 1 + len(marks) // MOST_CUTS] + (not hints.start.any())
    return max((np.roll(loop, -cut) for cut in cuts), key=lambda way: _merit(way, hints))


def _merit(order: np.ndarray, hints: Hints) -> tuple[bool, float]:
    return obeys(order, hints), agreement(order, hints)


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
        # Ranges that each span the middles of all the others differ only in those.
        votes += _rise(place, hints) or _rise(place, dataclasses.replace(hints, slack=0 * hints.slack))
    return float(votes)


def _rise(place: np.ndarray, hints: Hints) -> float:
    return float(np.nansum(place * (hints.time_quantiles().sum(axis=1) - 1)))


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
    if not hints.placing:
        return order
    ways = both_ways(order, hints, topology) if may_turn else [order]
    order = max(ways, key=lambda way: _merit(way, hints))
    if obeys(order, hints):
        return order
    slots = np.flatnonzero(hints.known[order])
    if not _keeps_times(order, hints):
        dealt = _dealt(order[slots], hints)
        if points is None:
            order = order.copy()
            order[slots] = order[slots[dealt]]
        else:
            order = _sort_stretches(order, slots, dealt, points)
    return _fix_ends(order, hints, points)


def _sort_stretches(
    order: np.ndarray, slots: np.ndarray, dealt: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Cut at the longest link between each two timed rows, line up the pieces as ``dealt``, and turn each."""
    lengths = np.linalg.norm(np.diff(points[order], axis=0), axis=1)[slots[0] : slots[-1]]
    between = np.repeat(np.arange(len(slots) - 1), np.diff(slots))
    cuts = slots[0] + 1 + np.lexsort((lengths, between))[slots[1:] - slots[0] - 1]
    bounds = np.c_[np.r_[0, cuts], np.r_[cuts, len(order)] - 1][dealt]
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
