"""Let the queries speak: a random walk among them, then class means that move towards them."""

import numpy as np
from scipy import sparse, special

from skgmn._fewshot.steps import Step
from skgmn._geometry.neighbours import nearest_rows

# Chosen on miniImageNet's validation classes, over even, uneven and one-class batches of 5 to 500 queries.
NEIGHBOURS = 10
WALK_STEPS = 3
ROUNDS = 5

ONWARD = 0.7
"""The chance that the walk goes on, rather than back to its query."""

QUERIES_PER_CLASS = 20
"""With fewer, a query's neighbours are often of other classes, and the walk shrinks in proportion."""

QUERY_WEIGHT = 0.08
"""What a query counts for in a class's mean, beside a support row. Its label is only a guess."""

SHARE_WEIGHT, SHARE_PRIOR = 0.2, 5.0
"""The power of the estimated class shares, which at 1 would feed on themselves, and their pseudo-count."""

DOUBT = 0.2
"""The means move towards the very rows that they score. This power of the gain in certainty is taken back."""

ONE_CLUSTER = 5.0
"""Queries that share an offset this many times the variance between their classes are one cluster cut up."""


def adapt(queries: np.ndarray, means: np.ndarray, counts: np.ndarray, step: Step) -> np.ndarray:
    """The (n_queries, n_classes) log-probabilities of standardised states, each helped by the others."""
    walked = walk(queries, min(1.0, (len(queries) - 1) / (QUERIES_PER_CLASS * len(means))))
    scores = unmoved = step.log_likelihood(walked, means, counts)
    for _ in range(ROUNDS):
        members = special.softmax(scores, axis=1)
        sizes = members.sum(axis=0)
        weights = counts + QUERY_WEIGHT * sizes
        moved = (counts[:, None] * means + QUERY_WEIGHT * members.T @ walked) / weights[:, None]
        scores = step.log_likelihood(walked, moved, weights) + SHARE_WEIGHT * np.log(sizes + SHARE_PRIOR)
    gain = step.pull(weights).sum() / step.pull(counts).sum()
    adapted = special.log_softmax(scores / gain**DOUBT, axis=1)
    return special.log_softmax(unmoved, axis=1) if _one_cluster(queries, np.exp(adapted)) else adapted


def _one_cluster(queries: np.ndarray, members: np.ndarray) -> bool:
    """Whether the queries look like a single class, into which every class's mean would be drawn."""
    offset = queries.mean(axis=0)
    between = ((members.T @ (queries - offset)) ** 2).sum(axis=1) / (members.sum(axis=0) + 1e-12)
    return bool(offset @ offset >= ONE_CLUSTER * between.sum() / len(queries))


def walk(states: np.ndarray, reach: float) -> np.ndarray:
    """The expected state after a short walk between neighbours, whose ``reach`` runs from 0 to 1."""
    n = len(states)
    if n < 2:
        return states
    neighbours = nearest_rows(states, max(1, round(NEIGHBOURS * reach)), np.random.default_rng(0))[0]
    starts = np.repeat(np.arange(n), neighbours.shape[1])
    links = sparse.csr_array((np.ones(len(starts)), (starts, neighbours.ravel())), shape=(n, n))
    links = links + links.T
    moves = sparse.diags_array(ONWARD * reach / links.sum(axis=1)) @ links
    walked = states
    for _ in range(WALK_STEPS):
        walked = (1 - ONWARD * reach) * states + moves @ walked
    return walked
