"""Annealing under costs that look two rows back, or that depend on direction.

The order is a ring whose position 0 never moves; an open path holds a dummy row there. A move cuts
two to four links, and puts the pieces between the cuts back in another order or direction.
"""

from typing import NamedTuple

import numpy as np

from skgmn._search.jit import inlined, lean_helper, lean_kernel, plain, wide
from skgmn._search.links import squared_distance

WORK = 10**6
"""Moves in one call of the kernel: a fraction of a second."""

SHIFTS_PER_MOVE = 20
"""Rows that can be shifted in the time it takes to judge one move."""

# Each line lists the pieces between the cuts in their new order, from 1; a minus reverses one.
JOINS = np.array([[-1, 0, 0], [2, 1, 0], [2, -1, 0], [-2, 1, 0], [-1, -2, 0], [3, 2, 1]])
FIRST_JOIN = np.array([0, 1, 5, 6])
"""The joins of ``p`` pieces are the lines from ``FIRST_JOIN[p - 1]`` up to ``FIRST_JOIN[p]``."""


class Costs(NamedTuple):
    """What an order costs.

    Each row pays ``weight`` times the log length of the step that leaves it, less ``momentum`` times
    the step that enters it, averaged over both directions. ``floor`` is added to squared lengths.
    ``links``, unless empty, adds ``links[a, b]`` for going from row ``a`` to row ``b``. Each end of a
    path adds ``weight / 2`` times the log of its row's entry in ``ends``, unless that is empty. With
    ``uneven`` times, only a step's direction carries over: the entering step is scaled to the leaving one.
    """

    points: np.ndarray
    momentum: float
    floor: float
    weight: float = 1.0
    links: np.ndarray = np.zeros((0, 0))
    ends: np.ndarray = np.zeros(0)
    uneven: bool = False


class Rules(NamedTuple):
    """No row comes after one of its group whose ``earliest`` time is above its own ``latest``; NaN is free.

    Only rows so marked may be ``first`` or ``last``.
    """

    earliest: np.ndarray
    latest: np.ndarray
    groups: np.ndarray
    first: np.ndarray
    last: np.ndarray


class _Ring(NamedTuple):
    """The row at each position, and what is cached about it."""

    rows: np.ndarray
    place: np.ndarray  # the position of each row
    gap: np.ndarray  # the squared length of the link that leaves each position
    bend: np.ndarray  # what each position pays
    skew: np.ndarray  # how much more the links before each position would cost backwards


class _Move(NamedTuple):
    """Room to describe one move."""

    cuts: np.ndarray  # ascending positions, whose outgoing links are cut
    heads: np.ndarray  # the old position of the row that each piece now begins with
    tails: np.ndarray  # and ends with
    gaps: np.ndarray  # the squared length of the new link after each piece
    rows: np.ndarray  # the rows between the first and last cut, in their new order
    reached: np.ndarray  # for each group, the greatest earliest time among those rows so far


def anneal(
    costs: Costs,
    near: np.ndarray,
    order: np.ndarray,
    *,
    cyclic: bool,
    heat: float,
    n_moves: int,
    rng: np.random.Generator,
    rules: Rules | None = None,
) -> tuple[np.ndarray, float]:
    """Cool ``order`` from ``heat`` to zero, trying links between each row and those ``near`` it.

    Returns the new order and the change in cost. ``order`` must obey the ``rules``, as the result does.
    """
    n = len(order)
    if n < 3:
        return order, 0.0
    costs = Costs(
        plain(costs.points, np.float32),
        float(costs.momentum),
        float(costs.floor),
        float(costs.weight),
        np.pad(plain(costs.links, np.float64), (0, 1)) if costs.links.size else np.zeros((0, 0)),
        costs.ends.astype(np.float64) if costs.ends.size else np.ones(n),
        bool(costs.uneven),
    )
    given = rules or np.zeros((5, 0))
    types = np.float64, np.float64, np.int64, np.bool_, np.bool_
    rules = Rules(*(plain(part, kind) for part, kind in zip(given, types, strict=True)))
    ring = (np.array(order) if cyclic else np.r_[n, order]).astype(np.int64)
    m = len(ring)
    near = plain(near, np.int32)
    cached = _Ring(ring, np.empty(m, np.int64), np.empty(m), np.empty(m), np.zeros(m))
    cuts, heads, tails = np.empty((3, 5), np.int64)
    room = _Move(
        cuts, heads, tails, np.empty(4), np.empty(m, np.int64), np.empty(rules.groups.max(initial=0) + 1)
    )
    work = max(WORK, 4 * n)
    bounds = np.r_[0:n_moves:work, n_moves]
    heats = heat * (1 - bounds / max(n_moves, 1))
    change = 0.0
    for moves, hot, cold in zip(np.diff(bounds), heats, heats[1:], strict=False):
        change += _cool(costs, rules, near, cached, room, moves, hot, cold, int(rng.integers(1, 2**63)))
    return (ring if cyclic else ring[1:]), change


@lean_helper
def _gap(costs: Costs, a: int, b: int) -> float:
    """The squared length of a link. For one to the dummy row, minus the square of what that end pays."""
    if max(a, b) == len(costs.points):
        return -(costs.ends[min(a, b)] ** 2)
    return np.float64(squared_distance(costs.points, a, b, np.float32(0)))


@lean_helper
def _bend(costs: Costs, a: int, c: int, ab: float, bc: float) -> float:
    """The fourth power of what the row between ``a`` and ``c`` pays, before its log is taken."""
    momentum = costs.momentum
    floor = costs.floor
    if ab < 0 or bc < 0:
        return 1.0 if ab < 0 and bc < 0 else (max(ab, bc) + floor) * -min(ab, bc)
    ac = squared_distance(costs.points, a, c, np.float32(0))
    if costs.uneven:
        turn = abs(1 + momentum * (momentum - (ac - ab - bc) / np.sqrt((ab + floor) * (bc + floor))))
        return (ab * turn + floor) * (bc * turn + floor)
    u = (1 + momentum) * ab
    v = (1 + momentum) * bc
    w = momentum * ac
    return (abs(v + momentum * u - w) + floor) * (abs(u + momentum * v - w) + floor)


@inlined
def _next(state: np.uint64) -> np.uint64:
    """Marsaglia's xorshift: a call into numpy's generator would cost as much as a move."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    return state ^ (state << np.uint64(17))


@inlined
def _pick(bits: np.uint64, shift: int, width: int, n: int) -> int:
    """A number below ``n``, from ``width`` of the bits."""
    return (wide((bits >> np.uint64(shift)) & np.uint64((1 << width) - 1)) * n) >> width


@lean_kernel
def _cool(
    costs: Costs,
    rules: Rules,
    near: np.ndarray,
    ring: _Ring,
    move: _Move,
    n_moves: int,
    hot: float,
    cold: float,
    seed: int,
) -> float:
    """Try moves at a heat that falls from ``hot`` to ``cold``, and return the change in cost."""
    m = len(ring.rows)
    has_dummy = len(ring.rows) > len(costs.points)
    _refresh(costs, ring, wide(0), m - 1)
    state = np.uint64(seed)
    total = 0.0
    spent = 0
    while spent < n_moves:
        spent += 1
        state, n_cuts = _draw_cuts(near, ring, move.cuts, state)
        if not n_cuts:
            continue
        old_bends, old_links = _cut_costs(costs, ring, move.cuts, n_cuts)
        state = _next(state)
        allowed = (hot + (cold - hot) * spent / n_moves) * -np.log((_pick(state, 8, 30, 2**30) + 1) / 2**30)
        limit = np.inf if costs.links.size else old_bends * np.exp(4 * allowed / costs.weight)
        for join in range(FIRST_JOIN[n_cuts - 2], FIRST_JOIN[n_cuts - 1]):
            new_links = _join(costs, ring, move, n_cuts, join)
            new_bends = _joined_bends(costs, ring, move, n_cuts)
            if new_bends >= limit:
                continue
            change = new_links - old_links + costs.weight * np.log(new_bends / old_bends) / 4
            if not change < allowed:
                continue
            count = wide(0)
            low = move.cuts[0]
            high = move.cuts[n_cuts - 1]
            for p in range(1, n_cuts):
                step = 1 if move.heads[p] <= move.tails[p] else -1
                for at in range(move.heads[p], move.tails[p] + step, step):
                    move.rows[count] = ring.rows[at]
                    count = count + 1
            spent += count // SHIFTS_PER_MOVE
            if _obeys(rules, move, count, has_dummy and low == 0, high == m - 1):
                for at in range(count):
                    ring.rows[low + 1 + at] = move.rows[at]
                _refresh(costs, ring, low, high)
                total += change
                break
    return total


@lean_helper
def _draw_cuts(near: np.ndarray, ring: _Ring, cuts: np.ndarray, state: np.uint64) -> tuple[np.uint64, int]:
    """Fill ``cuts``, and return the new state and their number: 0 if two coincide.

    The first cut favours a costly row. Each next one falls beside a neighbour of the row that the
    last set free; a third may instead fall just beside an earlier one, at an end, or anywhere.
    """
    n = near.shape[0]
    k = near.shape[1]
    m = len(ring.rows)
    state = _next(state)
    one = _pick(state, 0, 28, m)
    other = _pick(state, 28, 28, m)
    kind = _pick(state, 56, 4, 16)
    at = one if ring.bend[one] > ring.bend[other] else other
    row = ring.rows[at]
    cuts[0] = at - _pick(state, 60, 1, 2)
    n_cuts = 2 if kind < 3 else 3 if kind < 14 else 4
    for c in range(1, n_cuts):
        state = _next(state)
        if row == n or (c == 2 and n_cuts == 4):
            at = _pick(state, 32, 28, m)
        elif c == 2 and kind < 6:
            at = (cuts[_pick(state, 32, 1, 2)] + _pick(state, 40, 12, 6) - 2 + m) % m
        elif c == 2 and kind < 8 and m > n:
            at = 0
        else:
            at = ring.place[near[row, min(_pick(state, 32, 12, k), _pick(state, 44, 12, k))]]
        side = _pick(state, 0, 1, 2)
        cuts[c] = at - side
        at = at + 1 - 2 * side
        row = ring.rows[at if at < m else 0]
    for c in range(n_cuts):
        cut = cuts[c] if cuts[c] >= 0 else m - 1
        d = c
        while d > 0 and cuts[d - 1] >= cut:
            if cuts[d - 1] == cut:
                return state, 0
            cuts[d] = cuts[d - 1]
            d = d - 1
        cuts[d] = cut
    return state, n_cuts


@lean_helper
def _cut_costs(costs: Costs, ring: _Ring, cuts: np.ndarray, n_cuts: int) -> tuple[float, float]:
    """The product of the bends beside the cuts, each once, and the sum of the links that are cut."""
    m = len(ring.rows)
    bends = 1.0
    links = 0.0
    counted = cuts[n_cuts - 1] + 1 - m
    for c in range(n_cuts):
        cut = cuts[c]
        behind = cuts[c] + 1 if cuts[c] + 1 < m else 0
        bends *= ring.bend[behind] * (1.0 if cut == counted else ring.bend[cut])
        counted = cut + 1
        if costs.links.size:
            links += costs.links[ring.rows[cut], ring.rows[behind]]
    return bends, links


@lean_helper
def _join(costs: Costs, ring: _Ring, move: _Move, n_cuts: int, join: int) -> float:
    """Lay out the pieces, and return what the new links and the reversed pieces add to the link costs.

    Piece 0 is the outer one, which runs from the last cut round to the first.
    """
    cuts = move.cuts
    heads = move.heads
    tails = move.tails
    links = 0.0
    after = cuts[n_cuts - 1] + 1
    heads[0] = heads[n_cuts] = after if after < len(ring.rows) else 0
    tails[0] = cuts[0]
    for p in range(1, n_cuts):
        piece = JOINS[join, p - 1]
        left = cuts[abs(piece) - 1] + 1
        right = cuts[abs(piece)]
        heads[p], tails[p] = (left, right) if piece > 0 else (right, left)
        if piece < 0:
            links += ring.skew[right] - ring.skew[left]
    for p in range(n_cuts):
        a = ring.rows[tails[p]]
        b = ring.rows[heads[p + 1]]
        move.gaps[p] = _gap(costs, a, b)
        if costs.links.size:
            links += costs.links[a, b]
    return links


@lean_helper
def _joined_bends(costs: Costs, ring: _Ring, move: _Move, n_cuts: int) -> float:
    """The product of the bends at the ends of the pieces that `_join` laid out."""
    rows = ring.rows
    gap = ring.gap
    m = len(ring.rows)
    bends = 1.0
    for p in range(n_cuts):
        head = move.heads[p]
        tail = move.tails[p]
        last = p - 1 if p else n_cuts - 1
        before = rows[move.tails[last]]
        behind = rows[move.heads[p + 1]]
        if head == tail:
            bends *= _bend(costs, before, behind, move.gaps[last], move.gaps[p])
        elif p == 0 or head < tail:
            bends *= _bend(costs, before, rows[head + 1 if head + 1 < m else 0], move.gaps[last], gap[head])
            bends *= _bend(costs, rows[tail - 1], behind, gap[tail - 1], move.gaps[p])
        else:
            bends *= _bend(costs, before, rows[head - 1], move.gaps[last], gap[head - 1])
            bends *= _bend(costs, rows[tail + 1], behind, gap[tail], move.gaps[p])
    return bends


@lean_helper
def _refresh(costs: Costs, ring: _Ring, low: int, high: int) -> None:
    """Recompute what is cached, after the rows from position ``low + 1`` to ``high`` have moved."""
    rows, place, gap, bend, skew = ring
    m = len(rows)
    for at in range(low, high + 1):
        place[rows[at]] = at
        gap[at] = _gap(costs, rows[at], rows[at + 1 if at + 1 < m else 0])
    for step in range(low, high + 2):
        at = step if step < m else 0
        bend[at] = _bend(costs, rows[at - 1], rows[at + 1 if at + 1 < m else 0], gap[at - 1], gap[at])
    if costs.links.size:
        for at in range(low, m - 1):
            skew[at + 1] = (
                skew[at] + costs.links[rows[at + 1], rows[at]] - costs.links[rows[at], rows[at + 1]]
            )


@lean_helper
def _obeys(rules: Rules, move: _Move, count: int, at_first: bool, at_last: bool) -> bool:
    """Whether a stretch that obeyed the rules still does, with its rows as the move has them."""
    earliest, latest, groups, first, last = rules
    rows = move.rows
    if not len(groups):
        return True
    if (at_first and not first[rows[0]]) or (at_last and not last[rows[count - 1]]):
        return False
    for at in range(count):
        move.reached[groups[rows[at]]] = -np.inf
    for at in range(count):
        row = rows[at]
        if latest[row] < move.reached[groups[row]]:
            return False
        if earliest[row] > move.reached[groups[row]]:
            move.reached[groups[row]] = earliest[row]
    return True
