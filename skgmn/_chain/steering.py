"""Ordering one sequence under the fitted transition."""

import numpy as np

from skgmn._chain.constraints import both_ways, dictated, impose, obeys, rules_of
from skgmn._chain.likelihood import Reader
from skgmn._chain.linear import Survey
from skgmn._search.directed import cheap_links, directed_path
from skgmn._search.momentum import Costs, anneal

STEERED_ROWS = 1000
"""Up to here the network scores every pair of rows. Beyond, it only chooses among the survey's orders."""

OUTSIDE_DIMENSIONS = 10
"""Columns outside the components are far from independent, and weigh as much as this many."""

N_STARTS, MOVES_PER_ROW, HEAT = 3, 150, 1.0

BEND_WEIGHTS = (0.5, 1.0)
"""How much the linear transition's momentum counts in annealing, beside the network's one-row form."""

BEND_FLOOR = 1.0


def outside_weight(reader: Reader) -> float:
    d, k = reader.transition.axes.shape
    return min(1.0, OUTSIDE_DIMENSIONS / max(d - k, 1))


def likeliest(reader: Reader, orders: list[np.ndarray], cyclic: bool) -> list[np.ndarray]:
    """The distinct ``orders``, likeliest first."""
    distinct = list({order.tobytes(): order for order in orders}.values())
    if len(distinct) == 1:
        return distinct
    totals = reader.totals(distinct, cyclic, outside_weight=outside_weight(reader))
    return [distinct[i] for i in np.argsort(-totals, kind="stable")]


def choose(reader: Reader, survey: Survey) -> np.ndarray:
    """The likeliest of the survey's finalists, run either way."""
    finalists = survey.finalists
    if len(finalists) == 1:
        return finalists[0]
    return likeliest(reader, _allowed_ways(finalists, survey), survey.cloud.cyclic)[0]


def search(reader: Reader, survey: Survey) -> np.ndarray:
    """The likeliest of the survey's orders and of those that the network finds from them."""
    hints, cloud = survey.hints, survey.cloud
    n, cyclic, rng = len(cloud), cloud.cyclic, cloud.rng(4)
    pool = _allowed_ways(survey.ranked[:N_STARTS], survey)
    if not 2 < n <= STEERED_ROWS or dictated(hints):
        return likeliest(reader, pool, cyclic)[0]
    links = -reader.pairwise(reader, outside_weight=outside_weight(reader))
    pool.append(impose(directed_path(links, cyclic=cyclic, rng=rng), hints, cyclic, cloud.points))
    points, momentum = reader.transition.bending(reader.rows(slice(None)))
    near, rules = cheap_links(links), rules_of(hints, cyclic)
    for weight in BEND_WEIGHTS:
        costs = Costs(points.cpu().numpy(), momentum, BEND_FLOOR, weight * points.shape[1], links)
        pool = likeliest(reader, pool, cyclic)[:N_STARTS]
        pool += [
            anneal(
                costs, near, start, cyclic=cyclic, heat=HEAT, n_moves=MOVES_PER_ROW * n, rng=rng, rules=rules
            )[0]
            for start in pool
        ]
    return likeliest(reader, pool, cyclic)[0]


def _allowed_ways(orders: list[np.ndarray], survey: Survey) -> list[np.ndarray]:
    hints, cyclic = survey.hints, survey.cloud.cyclic
    return [way for order in orders for way in both_ways(order, hints, cyclic) if obeys(way, hints)]
