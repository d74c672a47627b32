"""The one place where hints have the last word on an order.

A method may use hints to guide its search. Whatever it found is then a `Draft`, which `settle` bends to the
rough dates and the constraints, and `finish` also turns the right way round.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows
from skgmn._ordering.hints.constraints import both_ways, for_shape, impose, obeys
from skgmn._ordering.hints.direction import ascends
from skgmn._ordering.hints.rough_dates import rejoin_by_dates, weigh_dates
from skgmn._ordering.sequence import SequenceOrder

Prefer = Callable[[Sequence[np.ndarray]], np.ndarray]
"""From an order and its reverse, to how much each is preferred."""

INDIFFERENT = 1e-9
"""A smaller preference for one direction is rounding."""


class Draft(NamedTuple):
    """One sequence as a method finds it: ``keys`` to sort the rows by.

    Snapshots give the ``variances`` of their keys, and move one by one. A path gives the ``points`` between
    which its links are measured, and moves in stretches. A ``directed`` draft is never reversed.
    """

    keys: np.ndarray
    variances: np.ndarray | None = None
    points: np.ndarray | None = None
    directed: bool = False

    @classmethod
    def of_path(cls, order: np.ndarray, points: np.ndarray) -> "Draft":
        return cls(np.argsort(order), points=points)


def settle(draft: Draft, hints: Hints, topology: Topology) -> np.ndarray:
    """The order that is nearest to the ``draft``, weighs its rough dates and obeys its other hints."""
    keys = draft.keys
    if draft.variances is not None:
        keys = weigh_dates(keys, draft.variances, hints, topology)
    order = np.argsort(keys, kind="stable")
    if draft.points is not None:
        order = rejoin_by_dates(order, draft.points, hints, topology)
    return impose(order, for_shape(hints, topology), topology, may_turn=not draft.directed)


def finish(
    draft: Draft,
    hints: Hints,
    topology: Topology,
    rows: Rows,
    rate: Callable[[np.ndarray], SequenceOrder],
    prefer: Prefer,
) -> SequenceOrder:
    """`settle` the draft, ``rate`` it, and decide what the hints leave open.

    A loop is then cut at its weakest link. The order runs as ``prefer`` says or, failing that, ascends.
    """
    rated = rate(settle(draft, hints, topology))
    hints = for_shape(hints, topology)
    if topology.closed and not hints.placing:
        shift = -1 - rated.confidence.argmin()
        rated = replace(rated, order=np.roll(rated.order, shift), confidence=np.roll(rated.confidence, shift))
    ways = both_ways(rated.order, hints, topology)
    if len(hints) < 2 or hints.leaning or not obeys(ways[1], hints):
        return rated
    lead = float(np.subtract(*prefer(ways)))
    if lead > INDIFFERENT or (lead >= -INDIFFERENT and ascends(rows, ways[:1])):
        return rated
    leaving = rated.confidence[np.argsort(rated.order)]
    return replace(rated, order=ways[1], confidence=np.roll(leaving[ways[1]], -1))
