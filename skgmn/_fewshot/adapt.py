"""Let the queries speak: a random walk among them, then class means that move towards them."""

import dataclasses

import numpy as np
from scipy import sparse, special

from skgmn._fewshot.gaussian import GaussianStep
from skgmn._geometry.neighbours import nearest_rows


@dataclasses.dataclass(frozen=True)
class Adaptation:
    """Chosen on miniImageNet's validation classes: even, uneven and one-class batches of 5 to 500 queries."""

    n_neighbours: int = 10
    n_walk_steps: int = 3
    n_rounds: int = 5
    onward: float = 0.7
    """The chance that the walk goes on, rather than back to its query."""
    queries_per_class: int = 20
    """With fewer, a query's neighbours are often of other classes, and the walk shrinks in proportion."""
    query_weight: float = 0.08
    """What a query counts for in a class's mean, beside a support row. Its label is only a guess."""
    share_power: float = 0.2
    """The power of the estimated class shares, which at 1 would feed on themselves."""
    share_prior: float = 5.0
    """Their pseudo-count."""
    doubt: float = 0.2
    """The means move towards the rows that they score. This power of the gain in certainty is taken back."""
    one_cluster: float = 5.0
    """Queries that share an offset this many times the variance between their classes are one cluster."""


def adapt(
    queries: np.ndarray, means: np.ndarray, counts: np.ndarray, step: GaussianStep, rule: Adaptation
) -> np.ndarray:
    """The (n_queries, n_classes) log-probabilities of standardised states, each helped by the others."""
    walked = walk(queries, min(1.0, (len(queries) - 1) / (rule.queries_per_class * len(means))), rule)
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
    one_cluster = _one_cluster(queries, np.exp(adapted), rule.one_cluster)
    return special.log_softmax(unmoved, axis=1) if one_cluster else adapted


def _one_cluster(queries: np.ndarray, members: np.ndarray, ratio: float) -> bool:
    """Whether the queries look like a single class, into which every class's mean would be drawn."""
    offset = queries.mean(axis=0)
    between = ((members.T @ (queries - offset)) ** 2).sum(axis=1) / (members.sum(axis=0) + 1e-12)
    return bool(offset @ offset >= ratio * between.sum() / len(queries))


def walk(states: np.ndarray, reach: float, rule: Adaptation) -> np.ndarray:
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
