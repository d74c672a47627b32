"""Ordering one sequence under a network that has seen several."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from skgmn._ordering.constraints import allowed_ways, dictated, impose, rules_of
from skgmn._ordering.path.ranking import CandidateOrders
from skgmn._ordering.path.tuning import PathTuning
from skgmn._search.directed import cheap_links, directed_path
from skgmn._search.momentum import Costs, anneal
from skgmn._transition.evaluation import Likelihood


@dataclasses.dataclass
class SteeredSearch:
    """The network's ``likelihood`` on the rows of one sequence, and that sequence's ``own`` orders."""

    likelihood: Likelihood
    own: CandidateOrders
    tuning: PathTuning

    def totals(self, orders: Sequence[np.ndarray]) -> np.ndarray:
        """The log-likelihood of each order, with the part outside the components tempered."""
        return self.likelihood.totals(orders, self.own.topology, outside_weight=self._outside_weight())

    def revise(self, order: np.ndarray) -> np.ndarray:
        """The likeliest of ``order``, the sequence's own best, and the network's path."""
        return self._likeliest(self._starts()[0] + self._ways([order]))[0]

    def search(self) -> np.ndarray:
        """The likeliest order that annealing finds from the sequence's own best and the network's path."""
        (pool, links), own = self._starts(), self.own
        if links is not None:
            points, momentum = self.likelihood.transition.bending(self.likelihood.rows(slice(None)))
            near, rules, rng = cheap_links(links), rules_of(own.hints, own.topology), own.cloud.rng(5)
            n_moves, cyclic = self.tuning.steered_moves_per_row * len(own.cloud), own.topology.closed
            for weight in self.tuning.bend_weights:
                # No residual counts as shorter than the scatter along one component.
                costs = Costs(points.cpu().numpy(), momentum, 1.0, weight * points.shape[1], links)
                pool = self._likeliest(pool)[: self.tuning.steered_starts]
                pool += [
                    anneal(costs, near, start, cyclic=cyclic, heat=1, n_moves=n_moves, rng=rng, rules=rules)[
                        0
                    ]
                    for start in pool
                ]
        return self._likeliest(pool)[0]

    def _starts(self) -> tuple[list[np.ndarray], np.ndarray | None]:
        """Orders to start from, and the one-row form's cost of every link if there is a search to steer."""
        own, pool = self.own, self._ways(self.own.ranked[: self.tuning.steered_starts])
        if not 2 < len(own.cloud) <= self.tuning.steered_rows or dictated(own.hints):
            return pool, None
        links = -self.likelihood.pairwise(self.likelihood, outside_weight=self._outside_weight())
        path = directed_path(links, cyclic=own.topology.closed, rng=own.cloud.rng(4))
        return pool + self._ways([impose(path, own.hints, own.topology, own.cloud.points)]), links

    def _ways(self, orders: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [way for order in orders for way in allowed_ways(order, self.own.hints, self.own.topology)]

    def _likeliest(self, orders: list[np.ndarray]) -> list[np.ndarray]:
        """The distinct ``orders``, likeliest first."""
        distinct = list({order.tobytes(): order for order in orders}.values())
        if len(distinct) == 1:
            return distinct
        return [distinct[i] for i in np.argsort(-self.totals(distinct), kind="stable")]

    def _outside_weight(self) -> float:
        d, k = self.likelihood.transition.axes.shape
        return min(1.0, self.tuning.outside_dimensions / max(d - k, 1))
