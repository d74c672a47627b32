"""Ordering sequences under a network that has seen several."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from skgmn._geometry.cloud import Stream
from skgmn._ordering.hints.constraints import allowed_ways, dictated, impose, rules_of
from skgmn._ordering.methods.path.ranking import CandidateOrders
from skgmn._ordering.methods.path.tuning import PathTuning
from skgmn._search.directed import cheap_links, directed_path
from skgmn._search.momentum import Costs, anneal
from skgmn._transition.evaluation import Likelihood

Pool = list[np.ndarray]
"""Orders of one sequence."""


@dataclasses.dataclass
class SteeredSearch:
    """The network's ``likelihood`` on the rows of some sequences, and each one's ``own`` orders and tuning.

    They are searched side by side, since a call of the network costs more than a short order in it.
    """

    likelihood: Likelihood
    own: Sequence[CandidateOrders]
    tunings: Sequence[PathTuning]

    def __post_init__(self) -> None:
        self._firsts = np.cumsum([0, *(len(own.cloud) for own in self.own)])
        self._known: list[dict[bytes, float]] = [{} for _ in self.own]
        d, k = self.likelihood.transition.axes.shape
        self._outside_weight = min(1.0, self.tunings[0].outside_dimensions / max(d - k, 1))

    def part(self, i: int) -> Likelihood:
        """The likelihood on the rows of sequence ``i``."""
        rows = slice(*self._firsts[i : i + 2])
        return Likelihood(self.likelihood.transition, self.likelihood.X[rows])

    def totals(self, pools: dict[int, Pool]) -> dict[int, np.ndarray]:
        """The log-likelihood of each order in ``pools``, with the part outside the components tempered."""
        new = [(i, order) for i in pools for order in pools[i] if order.tobytes() not in self._known[i]]
        if new:
            orders = [order + self._firsts[i] for i, order in new]
            topology = self.own[0].topology
            values = self.likelihood.totals(orders, topology, True, outside_weight=self._outside_weight)
            for (i, order), value in zip(new, values, strict=True):
                self._known[i][order.tobytes()] = value
        return {i: np.array([self._known[i][order.tobytes()] for order in pools[i]]) for i in pools}

    def revise(self, orders: Sequence[np.ndarray]) -> list[np.ndarray]:
        """For each sequence, the likeliest of its one of ``orders``, its own best and the network's path."""
        pools = [self._starts(i)[0] + self._ways(i, [order]) for i, order in enumerate(orders)]
        return [pool[0] for pool in self._likeliest(pools)]

    def search(self) -> list[np.ndarray]:
        """The likeliest orders that annealing finds from each sequence's own best and the network's path."""
        pools, links = map(list, zip(*map(self._starts, range(len(self.own))), strict=True))
        rngs = {
            i: own.cloud.rng(Stream.STEERED_ANNEALING)
            for i, own in enumerate(self.own)
            if links[i] is not None
        }
        for weight in self.tunings[0].bend_weights if rngs else ():
            pools = self._likeliest(pools)
            for i, rng in rngs.items():
                starts = pools[i][: self.tunings[i].steered_starts]
                pools[i] = starts + self._annealed(i, starts, links[i], weight, rng)
        return [pool[0] for pool in self._likeliest(pools)]

    def _annealed(
        self, i: int, starts: Pool, links: np.ndarray, weight: float, rng: np.random.Generator
    ) -> Pool:
        own = self.own[i]
        part = self.part(i)
        near = cheap_links(links)
        points, momentum = part.transition.bending(part.rows(slice(None)))
        # No residual counts as shorter than the scatter along one component.
        costs = Costs(points.cpu().numpy(), momentum, 1.0, weight * points.shape[1], links)
        rules = rules_of(own.hints, own.topology)
        cyclic = own.topology.closed
        n_moves = self.tunings[i].steered_moves_per_row * len(own.cloud)
        return [
            anneal(costs, near, start, cyclic=cyclic, heat=1, n_moves=n_moves, rng=rng, rules=rules)[0]
            for start in starts
        ]

    def _starts(self, i: int) -> tuple[Pool, np.ndarray | None]:
        """Orders to start from, and the one-row form's cost of every link if there is a search to steer."""
        own = self.own[i]
        tuning = self.tunings[i]
        pool = self._ways(i, own.ranked[: tuning.steered_starts])
        if not 2 < len(own.cloud) <= tuning.steered_rows or dictated(own.hints):
            return pool, None
        part = self.part(i)
        links = -part.pairwise(part, outside_weight=self._outside_weight)
        path = directed_path(
            links,
            cyclic=own.topology.closed,
            rng=own.cloud.rng(Stream.STEERED_PATH),
            thorough=tuning.thorough,
        )
        return pool + self._ways(i, [impose(path, own.hints, own.topology, own.cloud.points)]), links

    def _ways(self, i: int, orders: Pool) -> Pool:
        return [
            way for order in orders for way in allowed_ways(order, self.own[i].hints, self.own[i].topology)
        ]

    def _likeliest(self, pools: list[Pool]) -> list[Pool]:
        """The distinct orders of each sequence, likeliest first."""
        pools = [list({order.tobytes(): order for order in pool}.values()) for pool in pools]
        for i, totals in self.totals({i: pool for i, pool in enumerate(pools) if len(pool) > 1}).items():
            pools[i] = [pools[i][place] for place in np.argsort(-totals, kind="stable")]
        return pools
