"""Ordering one sequence under the fitted transition."""

from collections.abc import Sequence

import numpy as np

from skgmn._ordering.constraints import allowed_ways, dictated, impose, rules_of
from skgmn._ordering.path.linear import Survey
from skgmn._search.directed import cheap_links, directed_path
from skgmn._search.momentum import Costs, anneal
from skgmn._transition.evaluation import Reader

STEERED_ROWS = 1000
"""Up to here the network scores every pair of rows. Beyond, it only chooses among the survey's orders."""

OUTSIDE_DIMENSIONS = 3
"""The columns outside the components are far from independent, and weigh as much as this many."""

N_STARTS, MOVES_PER_ROW, HEAT = 3, 150, 1.0

BEND_WEIGHTS = (0.5, 1.0)
"""In each pass of annealing, what the linear momentum counts for beside the network's one-row form."""

BEND_FLOOR = 1.0
"""No residual counts as shorter than the scatter along one component."""


def totals(reader: Reader, orders: Sequence[np.ndarray], cyclic: bool) -> np.ndarray:
    """The log-likelihood of each order, with the part outside the components tempered."""
    return reader.totals(orders, cyclic, outside_weight=_outside_weight(reader))


def choose(reader: Reader, survey: Survey) -> np.ndarray:
    """The likeliest of the survey's finalists, run either way."""
    finalists = survey.finalists
    return finalists[0] if len(finalists) == 1 else _likeliest(reader, _ways(finalists, survey), survey)[0]


def revise(reader: Reader, survey: Survey, order: np.ndarray) -> np.ndarray:
    """The likeliest of ``order``, the survey's best, and the network's own path."""
    return _likeliest(reader, _pool(reader, survey)[0] + _ways([order], survey), survey)[0]


def search(reader: Reader, survey: Survey) -> np.ndarray:
    """The likeliest order that annealing finds from the survey's best and the network's own path."""
    (pool, links), cloud = _pool(reader, survey), survey.cloud
    if links is not None:
        points, momentum = reader.transition.bending(reader.rows(slice(None)))
        near, rules, rng = cheap_links(links), rules_of(survey.hints, cloud.cyclic), cloud.rng(5)
        n_moves = MOVES_PER_ROW * len(cloud)
        for weight in BEND_WEIGHTS:
            costs = Costs(points.cpu().numpy(), momentum, BEND_FLOOR, weight * points.shape[1], links)
            pool = _likeliest(reader, pool, survey)[:N_STARTS]
            pool += [
                anneal(
                    costs, near, start, cyclic=cloud.cyclic, heat=HEAT, n_moves=n_moves, rng=rng, rules=rules
                )[0]
                for start in pool
            ]
    return _likeliest(reader, pool, survey)[0]


def _pool(reader: Reader, survey: Survey) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Orders to start from, and the one-row form's cost of every link where there is a search to steer."""
    hints, cloud, pool = survey.hints, survey.cloud, _ways(survey.ranked[:N_STARTS], survey)
    if not 2 < len(cloud) <= STEERED_ROWS or dictated(hints):
        return pool, None
    links = -reader.pairwise(reader, outside_weight=_outside_weight(reader))
    own = directed_path(links, cyclic=cloud.cyclic, rng=cloud.rng(4))
    return pool + _ways([impose(own, hints, cloud.cyclic, cloud.points)], survey), links


def _ways(orders: Sequence[np.ndarray], survey: Survey) -> list[np.ndarray]:
    return [way for order in orders for way in allowed_ways(order, survey.hints, survey.cloud.cyclic)]


def _likeliest(reader: Reader, orders: list[np.ndarray], survey: Survey) -> list[np.ndarray]:
    """The distinct ``orders``, likeliest first."""
    distinct = list({order.tobytes(): order for order in orders}.values())
    if len(distinct) == 1:
        return distinct
    return [distinct[i] for i in np.argsort(-totals(reader, distinct, survey.cloud.cyclic), kind="stable")]


def _outside_weight(reader: Reader) -> float:
    d, k = reader.transition.axes.shape
    return min(1.0, OUTSIDE_DIMENSIONS / max(d - k, 1))
