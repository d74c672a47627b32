"""How a transductive model of format 1 or 2 answers. No fit makes one."""

import dataclasses

import numpy as np
from scipy import sparse, special

from skgmn._fewshot.gaussian import GaussianStep
from skgmn._fewshot.transduction import is_one_cluster
from skgmn._geometry.neighbours import nearest_rows


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """The numbers that a stored model brings with it."""

    n_neighbours: int
    n_walk_steps: int
    n_rounds: int
    onward: float
    queries_per_class: int
    query_weight: float
    share_power: float
    share_prior: float
    doubt: float
    one_cluster: float


def adapt(
    queries: np.ndarray, means: np.ndarray, counts: np.ndarray, step: GaussianStep, rule: Adaptation
) -> np.ndarray:
    """The (n_queries, n_classes) log-probabilities of standardised states, each helped by the others."""
    walked = _walk(queries, min(1.0, (len(queries) - 1) / (rule.queries_per_class * len(means))), rule)
    scores = unmoved = step.log_likelihood(walked, means, counts)
    for _ in range(rule.n_rounds):
        members = special.softmax(scores, axis=1)
        sizes = members.sum(axis=0)
        weights = counts + rule.query_weight * sizes
        moved = (counts[:, None] * means + rule.query_weight * members.T @ walked) / weights[:, None]
        scores = step.log_likelihood(walked, moved, weights)
        scores += rule.share_power * np.log(sizes + rule.share_prior)
    gain = step.shrinkage(weights).sum() / step.shrinkage(counts).sum()
    adapted = special.log_softmax(scores / gain**rule.doubt, axis=1)
    one_cluster = is_one_cluster(queries, np.exp(adapted), rule.one_cluster)
    return special.log_softmax(unmoved, axis=1) if one_cluster else adapted


def _walk(states: np.ndarray, reach: float, rule: Adaptation) -> np.ndarray:
    """The expected state after a short walk between neighbours, whose ``reach`` runs from 0 to 1."""
    n = len(states)
    if n < 2:
        return states
    neighbours = nearest_rows(states, max(1, round(rule.n_neighbours * reach)), np.random.default_rng(0))[0]
    starts = np.repeat(np.arange(n), neighbours.shape[1])
    links = sparse.csr_array((np.ones(len(starts)), (starts, neighbours.ravel())), shape=(n, n))
    links = links + links.T
    moves = sparse.diags_array(rule.onward * reach / links.sum(axis=1)) @ links
    walked = states
    for _ in range(rule.n_walk_steps):
        walked = (1 - rule.onward * reach) * states + moves @ walked
    return walked
