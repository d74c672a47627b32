"""Ordering one sequence by itself: propose orders, then anneal the best in rounds and drop the worse."""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows
from skgmn._geometry.cloud import Cloud, Stream
from skgmn._geometry.switches import switch_rarely, switching_columns
from skgmn._ordering.hints.constraints import dictated, for_shape, impose, restricts
from skgmn._ordering.methods.path.linear import Candidate, LinearTransition
from skgmn._ordering.methods.path.proposals import propose
from skgmn._ordering.methods.path.tuning import TUNING, PathTuning
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.trust.confidence import rate_links
from skgmn._ordering.trust.evidence import Evidence, weigh_links


@dataclasses.dataclass
class CandidateOrders:
    """All that one sequence says about its own order. ``ranked`` holds distinct orders, best first."""

    cloud: Cloud
    topology: Topology
    hints: Hints
    proposals: list[np.ndarray]
    ranked: list[np.ndarray]
    history: list[float]
    converged: bool = True

    @cached_property
    def evidence(self) -> Evidence:
        """On the best order, which has at least three rows."""
        return weigh_links(self.cloud, self.topology, self.ranked[0])

    def rate(self, order: np.ndarray) -> SequenceOrder:
        """Any order of these rows, with its confidence and spread."""
        known = len(order) > 3 and np.array_equal(order, self.ranked[0])
        return rate_links(self.cloud, self.topology, self.hints, order, self.evidence if known else None)


def rank_orders(
    rows: Rows,
    hints: Hints,
    settings: Settings,
    run: Run,
    tuning: PathTuning = TUNING,
    give_up: Callable[[CandidateOrders], bool] | None = None,
) -> CandidateOrders:
    """Order one sequence from its own rows and hints. The direction is left open where the hints leave it.

    The search ends with its first path if ``give_up`` says so of it.
    """
    topology = topology_of(settings.cyclic)
    hints = for_shape(hints, topology)
    cloud = Cloud.of(rows, settings.n_components, settings.seed)
    if len(hints) < 3 or dictated(hints):
        order = impose(np.argsort(hints.times, kind="stable"), hints, topology)
        return CandidateOrders(cloud, topology, hints, [order], [order], [])
    rank = partial(_rank_without_strays, settings=settings, run=run, tuning=tuning, give_up=give_up)
    if (switching := switching_columns(rows, cloud.spacing)).any():
        smooth = rows[:, ~switching]
        found = rank(smooth, Cloud.of(smooth, settings.n_components, settings.seed), hints)
        if switch_rarely(rows[:, switching], found.ranked[0]):
            return found
    return rank(rows, cloud, hints)


def _rank_without_strays(
    rows: Rows, cloud: Cloud, hints: Hints, settings: Settings, **options: Any
) -> CandidateOrders:
    """Strays would draw the ends of the path to themselves. So they join its nearer end afterwards."""
    strays = np.flatnonzero(cloud.strays)
    kept = np.flatnonzero(~cloud.strays)
    if not len(strays):
        return _rank(cloud, hints, settings, **options)
    found = _rank(
        Cloud.of(rows[kept], settings.n_components, settings.seed), hints[kept], settings, **options
    )

    def whole(order: np.ndarray) -> np.ndarray:
        first, last = (
            np.linalg.norm(cloud.points[strays] - cloud.points[kept[order[end]]], axis=1) for end in (0, -1)
        )
        order = np.r_[strays[first < last], kept[order], strays[first >= last]]
        return impose(order, hints, found.topology, cloud.points)

    proposals, ranked = ([whole(order) for order in orders] for orders in (found.proposals, found.ranked))
    return dataclasses.replace(found, cloud=cloud, hints=hints, proposals=proposals, ranked=ranked)


def _rank(
    cloud: Cloud,
    hints: Hints,
    settings: Settings,
    run: Run,
    tuning: PathTuning,
    give_up: Callable[[CandidateOrders], bool] | None,
) -> CandidateOrders:
    topology = topology_of(settings.cyclic)
    n = len(hints)
    run = run.on_rows(n)
    proposals = propose(cloud, topology, tuning, 0)
    first = CandidateOrders(cloud, topology, hints, proposals, proposals[::-1], [])
    if give_up and not cloud.huge and give_up(first):  # a huge cloud gets no other proposal anyway
        return first
    kinds = [(cloud, topology, tuning, kind) for kind in range(1, 1 if cloud.huge else tuning.n_costs)]
    proposals = starts = [*proposals, *chain(*run.map(propose, kinds, "proposing"))]
    if restricts(hints, topology):
        starts = [impose(order, hints, topology, cloud.points) for order in proposals]
    linear = LinearTransition(cloud, topology, hints, tuning)
    pool = _ranked([linear.fit(order) for order in starts], topology)
    history = []
    converged = True
    tol = settings.get("tol", tuning.tolerance)
    n_rounds = settings.get("max_iter", tuning.rounds if n <= tuning.annealed_rows else 1)
    for number in range(n_rounds if n > 3 else 0):
        width = tuning.candidates[min(number, len(tuning.candidates) - 1)]
        active = pool[: np.clip(tuning.annealed_rows // n, 1, width)]
        n_moves = min(tuning.moves_per_row * n, tuning.most_moves) // max(len(active), width // 2)
        if number == 0:  # a wrong order hides its own momentum, so every second one is made to try it
            active[1::2] = [linear.fit(start.order, -2) for start in active[1::2]]
        tasks = [(start, n_moves, cloud.rng(Stream.ANNEALING, number, i)) for i, start in enumerate(active)]
        improved = run.map(linear.improve, tasks, f"annealing, round {number + 1}")
        best = pool[0]
        better = [min(pair, key=lambda one: one.loss) for pair in zip(pool, improved, strict=False)]
        pool = _ranked(better + pool[len(better) :], topology)
        history.append(-pool[0].loss)
        stalled = best.loss - pool[0].loss <= tol
        if converged := stalled and (number + 1 >= len(tuning.candidates) or len(active) == 1):
            break
        converged = stalled and bool(topology.shared_links(best.order, improved[0].order).all())
    return CandidateOrders(cloud, topology, hints, proposals, [c.order for c in pool], history, converged)


def _ranked(candidates: list[Candidate], topology: Topology) -> list[Candidate]:
    """Best first, and each order once."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.loss):
        if not any(topology.shared_links(candidate.order, other.order).all() for other in kept):
            kept.append(candidate)
    return kept
