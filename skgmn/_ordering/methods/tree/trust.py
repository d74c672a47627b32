"""How sure a tree's links and its order are."""

import numpy as np
from scipy.special import expit, logit

from skgmn._common.topology import LINE, quantiles
from skgmn._data.hints import Hints
from skgmn._ordering.branches import Branches, ancestry, places_before, tips_of
from skgmn._ordering.hints.apply import Draft, settle
from skgmn._ordering.methods.tree.forest import Forest
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.trust.reliability import agreement, deviations

RELIABILITY = {"constant": -1.02, "agreement": 1.48}
"""What each of `signs` adds to the log odds of τ, as ``python benchmarks/trees.py calibrate`` prints them."""


def link_confidence(distances: np.ndarray, errors: np.ndarray, branches: Branches) -> np.ndarray:
    """For rows in order, the probability that the link into each joins true neighbours.

    Both rows must lie on that way, and any other row of it within √π errors of theirs is as likely.
    """
    ways = ancestry(branches.parents)
    before = places_before(branches.labels, branches.parents)
    rivals = np.empty(len(distances))
    reach = np.sqrt(np.pi) / 2 * errors
    for branch, way in enumerate(ways):
        own = branches.labels == branch
        others = np.sort(distances[(way | ways[:, branch])[branches.labels]])
        ends = np.searchsorted(others, [distances[own] - reach[own], distances[own] + reach[own]], "right")
        rivals[own] = np.maximum(ends[1] - ends[0], 1)
    ahead = np.vecdot(branches.fates, ways[tips_of(branches.parents)].T[branches.labels])
    return np.minimum(ahead * ahead[before] / np.maximum(rivals, rivals[before]), 1)


def plausible_distances(forest: Forest, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draws (s, n) of each point's distance: on each of the trees, give or take its own error there."""
    each = (tree.locate(points) for tree in forest.trees)
    return np.array([rng.normal(places.distances, places.errors) for places in each])


def spread(distances: np.ndarray, hints: Hints) -> np.ndarray:
    """Each row's quantile under each draw of one sequence's ``distances``, once that obeys the hints."""
    orders = [settle(Draft(draw, directed=True), hints, LINE) for draw in distances]
    return quantiles(np.argsort(orders, axis=1))


def signs(found: SequenceOrder) -> dict[str, float]:
    """What the reliability reads. The trees share some of their mistakes, so its weights are fitted."""
    agreed = agreement(found.order, deviations(found, LINE), LINE)
    return {"constant": 1.0, "agreement": logit(np.clip(agreed, 0.001, 0.999))}


def reliability(found: SequenceOrder) -> float:
    """An estimate of the order's τ. It is NaN for a single row."""
    if len(found.order) < 2:
        return np.nan
    return float(expit(sum(RELIABILITY[name] * value for name, value in signs(found).items())))
