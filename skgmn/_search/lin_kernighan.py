"""Chained Lin–Kernighan: deep chains of reversals, and double-bridge kicks out of their local optima.

All costs here are reduced by row potentials, which changes every tour's length by the same amount.
"""

from typing import NamedTuple

import numpy as np

from skgmn._search.jit import SEEDS, lean_helper, lean_kernel, next_seed, wide
from skgmn._search.links import Prices, link_costs, price
from skgmn._search.tour import Tour, exchange, locate, make_tour, visiting_order

DEPTH = 20
"""Reversals in one chain. In many dimensions most gains are found deep."""
BREADTH = (5, 3, 1)
"""Alternatives tried at a chain's first step, its second, and from then on."""
WALK = 10
"""Steps between neighbours that lead from one cut of a kick to the next."""
DRAWS = 6
"""A kick starts at the dearest link of this many rows: along a trajectory the cheap ones are right."""
PROGRESS = 2e-3
"""The mean gain of a round of kicks for which they go on, as a share of what the links cost above the
cheapest. The mean, because where the first gains are large the later ones come seldom, but do come."""
MAX_ROUNDS = 16
"""Only rows in clusters, or in two or three dimensions, use them all."""
ROWS_PER_ROUND = 50
"""A short tour is at its best after fewer."""
JOURNAL = 4096
"""Reversals that a kick and its repair may make. All are recorded, to be undone."""
WORK = 2**18
"""Steps of chains in one call of a kernel: a fraction of a second."""

HEAD, WAITING, WRITTEN, SPENT = range(4)


class Search(NamedTuple):
    potentials: np.ndarray  # (n,)
    near: np.ndarray  # (n, k): candidates, cheapest first
    near_costs: np.ndarray  # (n, k), infinite past the last candidate
    tolerance: float  # a smaller gain may be rounding
    queue: np.ndarray  # (n,): a ring of the rows from which to try a chain
    queued: np.ndarray  # (n,)
    counts: np.ndarray  # HEAD and WAITING of the queue, WRITTEN of the journal, SPENT of the work
    journal: np.ndarray  # (JOURNAL, 4): the rows of each reversal
    journal_costs: np.ndarray  # (JOURNAL, 2): the costs of the links that it removed
    # The chain being tried. It is not applied to the tour until it is known to gain.
    removed: np.ndarray  # (n, 2): links that it has cut
    ends: np.ndarray  # by level: the loose end,
    gains: np.ndarray  # the gain so far,
    joined: np.ndarray  # the candidate that the end joins,
    sides: np.ndarray  # the side on which that one is cut,
    spans: np.ndarray  # the number of rows that this reverses,
    tries: np.ndarray  # the alternatives that may still be tried,
    merits: np.ndarray  # and the merit of the last one


def improve(
    prices: Prices,
    order: np.ndarray,
    potentials: np.ndarray,
    near: np.ndarray,
    near_costs: np.ndarray,
    kicks: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """A tour at least as short as ``order``, which holds the dummy if there is one.

    A descent comes first, then rounds of ``kicks`` kicks for as long as they pay.
    """
    n = len(order)
    following = np.roll(order, -1)
    costs = link_costs(prices, order, following)
    tour = make_tour(order, costs - potentials[order] - potentials[following])
    joined, sides, ends, spans, tries = np.zeros((5, DEPTH + 1), np.int64)
    search = Search(
        potentials=potentials,
        near=near.view(np.uint32),
        near_costs=near_costs,
        tolerance=1e-12 * float(np.abs(costs).max() + np.abs(potentials).max()),
        queue=np.roll(order, rng.integers(n)).astype(np.int32),  # along the tour, which suits the cache
        queued=np.ones(n, np.bool_),
        counts=np.array([0, n, 0, 0], np.int64),
        journal=np.empty((JOURNAL, 4), np.int64),
        journal_costs=np.empty((JOURNAL, 2)),
        removed=np.zeros((n, 2), np.bool_),
        ends=ends,
        gains=np.empty(DEPTH + 1),
        joined=joined,
        sides=sides,
        spans=spans,
        tries=tries,
        merits=np.empty(DEPTH + 1),
    )
    _run(prices, tour, search, np.empty(0, np.int64))
    order = visiting_order(tour)
    rows = order[order < prices.n]
    costs = link_costs(prices, rows[:-1], rows[1:])
    enough = PROGRESS * (costs - costs.min()).sum()
    credit = 0.0
    for _ in range(min(MAX_ROUNDS, 2 + n // ROWS_PER_ROUND)):
        credit += _run(prices, tour, search, rng.integers(1, SEEDS, size=kicks)) - enough
        if credit <= 0:
            break
    return visiting_order(tour)


def _run(prices: Prices, tour: Tour, search: Search, seeds: np.ndarray) -> float:
    """Descend, kick once per seed, and return the gain."""
    before = tour.lengths.sum()
    while len(seeds) or search.counts[WAITING]:
        seeds = seeds[_advance(prices, tour, search, seeds) :]
    return (before - tour.lengths.sum()) / 2


@lean_kernel
def _advance(prices: Prices, tour: Tour, search: Search, seeds: np.ndarray) -> int:
    """Go on with the first descent, then kick once per seed. Returns how many seeds were used."""
    counts = search.counts
    done = 0
    counts[SPENT] = 0
    while counts[SPENT] < WORK and (counts[WAITING] or done < len(seeds)):
        counts[WRITTEN] = 0
        gain = 0.0
        kicked = counts[WAITING] == 0
        if kicked:
            _kick(tour, search, seeds[done])
            done += 1
        # Kicks and chains only write their reversals down. Every call of `_apply` is compiled anew.
        n_kick = counts[WRITTEN]
        n_made = wide(0)
        row = wide(0)
        side = wide(0)
        while True:
            while n_made < counts[WRITTEN]:
                gain += _apply(prices, tour, search, n_made) * (n_made < n_kick)
                n_made += 1
            if side == 0:
                if not counts[WAITING] or (not kicked and (n_made or counts[SPENT] >= WORK)):
                    break
                row = wide(search.queue[counts[HEAD]])
                counts[HEAD] = (counts[HEAD] + 1) % len(search.queue)
                counts[WAITING] -= 1
                search.queued[row] = False
            undone = kicked and abs(gain) <= search.tolerance  # back at the optimum that was kicked
            if n_made + DEPTH <= JOURNAL and not undone:
                gain += _chain(prices, tour, search, row, side)
            side ^= 1
        if gain < 0:
            for i in range(counts[WRITTEN] - 1, -1, -1):
                rows = search.journal[i]
                costs = search.journal_costs[i]
                exchange(tour, rows[0], rows[2], rows[1], rows[3], costs[0], costs[1])
    return done


@lean_helper
def _reduced(prices: Prices, search: Search, a: int, b: int) -> float:
    return price(prices, a, b) - (search.potentials[a] + search.potentials[b])


@lean_helper
def _write(journal: np.ndarray, counts: np.ndarray, a: int, b: int, c: int, d: int) -> None:
    entry = counts[WRITTEN]
    journal[entry, 0] = a
    journal[entry, 1] = b
    journal[entry, 2] = c
    journal[entry, 3] = d
    counts[WRITTEN] += 1


@lean_helper
def _apply(prices: Prices, tour: Tour, search: Search, entry: int) -> float:
    """Make one reversal of the journal, wake its rows, and return its gain."""
    counts = search.counts
    journal = search.journal
    a = journal[entry, 0]
    b = journal[entry, 1]
    c = journal[entry, 2]
    d = journal[entry, 3]
    ac = _reduced(prices, search, a, c)
    bd = _reduced(prices, search, b, d)
    ab, cd = exchange(tour, a, b, c, d, ac, bd)
    search.journal_costs[entry, 0] = ab
    search.journal_costs[entry, 1] = cd
    counts[SPENT] += 4
    for row in (a, b, c, d):
        if not search.queued[row]:
            search.queued[row] = True
            search.queue[(counts[HEAD] + counts[WAITING]) % len(search.queue)] = row
            counts[WAITING] += 1
    return ab + cd - ac - bd


@lean_helper
def _chain(prices: Prices, tour: Tour, search: Search, anchor: int, side: int) -> float:
    """Cut the link on one side of ``anchor``, look for a chain that gains, and write it down.

    What is left is a path from a loose end to the anchor. A step joins the end to a candidate and cuts the
    link before that one, which reverses the head of the path. So a row's place follows from its first place
    and the lengths of the reversed heads, and the tour need not be touched.
    """
    links = tour.links
    lengths = tour.lengths
    removed = search.removed
    n = len(tour.slot)
    ends = search.ends
    gains = search.gains
    joined = search.joined
    sides = search.sides
    spans = search.spans
    first = wide(links[anchor, side])
    first_side = 1 if links[first, 1] == anchor else 0
    zero, ahead = locate(tour, first)
    backwards = 1 if ahead == first_side else 0
    removed[anchor, side] = removed[first, first_side] = True
    ends[0] = first
    gains[0] = lengths[anchor, side]
    search.tries[0] = BREADTH[0]
    search.merits[0] = np.inf
    best = search.tolerance
    best_depth = 0
    level = 0
    while level >= 0:
        end = ends[level]
        merit = -np.inf
        if level < DEPTH and search.tries[level] and not (best_depth and search.merits[level] < np.inf):
            search.counts[SPENT] += 1
            for i in range(search.near.shape[1]):
                row = wide(search.near[end, i])
                cost = search.near_costs[end, i]
                if gains[level] - cost <= (best if best_depth else 0.0):
                    break
                if row == anchor or max(lengths[row, 0], lengths[row, 1]) - cost <= merit:
                    continue
                if links[row, 0] == end or links[row, 1] == end:
                    continue
                place, ahead = locate(tour, row)
                place = zero - place if backwards else place - zero
                place += n if place < 0 else 0
                behind = ahead ^ 1 ^ backwards
                for earlier in range(level):
                    turned = place < spans[earlier]
                    place = spans[earlier] - 1 - place if turned else place
                    behind ^= turned
                if not removed[row, behind] and merit < lengths[row, behind] - cost < search.merits[level]:
                    merit = lengths[row, behind] - cost
                    joined[level] = row
                    sides[level] = behind
                    spans[level] = place
        forward = merit > -np.inf
        if not forward:
            level -= 1
            if level < 0:
                break
        row = joined[level]
        end = wide(links[row, sides[level]])
        removed[row, sides[level]] = removed[end, 1 if links[end, 1] == row else 0] = forward
        if forward:
            search.tries[level] -= 1
            search.merits[level] = merit
            level += 1
            ends[level] = end
            gains[level] = gains[level - 1] + merit
            search.tries[level] = BREADTH[min(level, len(BREADTH) - 1)]
            search.merits[level] = np.inf
            if gains[level] - max(search.near_costs[end, 0], search.near_costs[anchor, 0]) > best:
                closed = gains[level] - _reduced(prices, search, end, anchor)
                if closed > best:
                    best = closed
                    best_depth = level
    removed[anchor, side] = removed[first, first_side] = False
    for level in range(best_depth):
        _write(search.journal, search.counts, anchor, ends[level], ends[level + 1], joined[level])
    return best if best_depth else 0.0


@lean_helper
def _kick(tour: Tour, search: Search, seed: int) -> None:
    """Cut after four rows that a random walk visits, and turn ``A B C D`` into ``A D C B``."""
    n = len(tour.slot)
    found = 0
    # free while no chain is being tried
    rows = search.joined
    places = search.spans
    after = search.ends
    row = wide(0)
    dearest = -np.inf
    for _ in range(DRAWS):
        seed = next_seed(seed)
        ahead = locate(tour, seed % n)[1]
        if tour.lengths[seed % n, ahead] > dearest:
            row = seed % n
            dearest = tour.lengths[seed % n, ahead]
    for _ in range(16):  # a walk may be caught among a few rows
        place = locate(tour, row)[0]
        fresh = True
        for i in range(found):
            fresh &= places[i] != place
        if fresh:
            i = found
            while i and places[i - 1] > place:
                rows[i] = rows[i - 1]
                places[i] = places[i - 1]
                i -= 1
            rows[i] = row
            places[i] = place
            found += 1
            if found == 4:
                break
        for _ in range(WALK):
            seed = next_seed(seed)
            i = (seed >> 8) % (search.near.shape[1] + 2)  # an empty entry holds the row itself
            row = wide(tour.links[row, i] if i < 2 else search.near[row, i - 2])
    search.counts[SPENT] += 4
    if found < 4:
        return
    for i in range(4):
        after[i] = tour.links[rows[i], locate(tour, rows[i])[1]]
    _write(search.journal, search.counts, rows[0], after[0], rows[3], after[3])
    _write(search.journal, search.counts, rows[0], rows[3], after[2], rows[2])
    _write(search.journal, search.counts, rows[3], rows[2], after[1], rows[1])
    _write(search.journal, search.counts, rows[2], rows[1], after[0], after[3])
