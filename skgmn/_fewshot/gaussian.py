"""How far a step within a class goes: the density over states, and its fit to rows the network never saw."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from scipy import optimize, special

N_HELD_OUT = 100
"""Held-out episodes to fit a step on. They settle its three numbers to a few percent."""

EPISODE_WAYS = 5
"""The most classes in such an episode, as in the usual benchmarks."""

EPISODE_SHOTS = 5
"""The most support rows of a class. Episodes of one row and of this many tell the correlation."""

EPISODE_QUERIES = 10
"""The most queries of a class. More say less than another episode would."""

PRIOR = np.array([np.log(10.0), np.log(10.0), 0.0])
"""The log precisions and the logit of the correlation, where no row can be held out."""

PRIOR_SPREAD = 1.5
"""Their prior standard deviation, which keeps them finite when held-out classes never overlap."""


@dataclasses.dataclass
class GaussianStep:
    """A Gaussian step between states, with one precision for the point and one for the forecast.

    After one row of a class the next is expected at ``correlation`` times its state. More rows
    pull the expectation towards their mean, as in any exchangeable Gaussian process.

    Each column multiplies the odds of that correlation by its ``relative_spread`` between classes. So one
    row is believed only where classes differ most, and with more rows all columns come to count alike.
    """

    n_components: int
    point_precision: float
    forecast_precision: float
    correlation: float
    relative_spread: np.ndarray | float

    def standardise(self, states: np.ndarray) -> np.ndarray:
        """``states`` in units where a step has unit variance."""
        is_point = np.arange(states.shape[-1]) < self.n_components
        return states * np.sqrt(np.where(is_point, self.point_precision, self.forecast_precision))

    def shrinkage(self, counts: np.ndarray) -> np.ndarray:
        """The share of the mean of ``counts`` states at which the next is expected, with columns last."""
        between = counts[..., None] * self.correlation * self.relative_spread
        return between / (between + 1 - self.correlation)

    def log_likelihood(self, queries: np.ndarray, means: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(n_queries, n_classes) log densities of standardised states, over those in a class with no rows."""
        expected = self.shrinkage(counts) * means
        return queries @ expected.T - (expected**2).sum(axis=1) / 2


@dataclasses.dataclass
class Episode:
    """Held-out ``queries`` of classes ``truth``, and each class's mean state over ``counts`` rows."""

    queries: np.ndarray
    truth: np.ndarray
    means: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(
        cls, queries: np.ndarray, truth: np.ndarray, chains: np.ndarray, support: Sequence[np.ndarray]
    ) -> Self:
        """The episode whose classes pool the ``chains`` of the row numbers in ``support``."""
        means = np.array([chains[rows].mean(axis=0) for rows in support])
        return cls(queries, truth, means, np.array([len(rows) for rows in support]))


def draw_episodes(
    groups: Sequence[np.ndarray], n_episodes: int, max_shots: int, rng: np.random.Generator
) -> Iterator[tuple[list[np.ndarray], np.ndarray, np.ndarray]]:
    """Each class's support rows, the query rows, and their classes. Half the episodes have one shot."""
    groups = [rows for rows in groups if len(rows) > 1]
    n_episodes = min(n_episodes, 2 + sum(map(len, groups)) // EPISODE_WAYS)  # more would repeat the same rows
    for episode in range(n_episodes if len(groups) > 1 else 0):
        n_shots = max_shots if episode % 2 else 1
        support = []
        queries = []
        for which in rng.permutation(len(groups))[:EPISODE_WAYS]:
            rows = rng.choice(
                groups[which], min(len(groups[which]), n_shots + EPISODE_QUERIES), replace=False
            )
            cut = min(n_shots, len(rows) - 1)
            support.append(rows[:cut])
            queries.append(rows[cut:])
        yield support, np.concatenate(queries), np.repeat(np.arange(len(queries)), [len(q) for q in queries])


def fit_step(
    episodes: Sequence[Episode],
    n_components: int,
    relative_spread: np.ndarray,
    n_rows: int,
    trust: float | None,
) -> GaussianStep:
    """The step under which ``episodes``, drawn from ``n_rows`` rows, make their true classes likeliest.

    ``trust`` fixes the ratio of the forecast's precision to the point's.
    """

    def step_at(free: np.ndarray) -> GaussianStep:
        point, forecast = np.exp(free[:2])
        forecast = forecast if trust is None else trust * point
        correlation = float(special.expit(free[2]))
        return GaussianStep(n_components, float(point), float(forecast), correlation, relative_spread)

    if not episodes:
        return step_at(PRIOR)
    sizes = np.array([len(episode.truth) for episode in episodes])
    present = np.arange(sizes.max()) < sizes[:, None]
    queries = np.zeros((*present.shape, len(relative_spread)))
    queries[present] = np.vstack([episode.queries for episode in episodes])
    means = np.array([episode.means for episode in episodes])
    counts = np.array([episode.counts for episode in episodes])
    truth = np.concatenate([episode.truth for episode in episodes])

    def loss(free: np.ndarray) -> float:
        step = step_at(free)
        expected = step.shrinkage(counts) * means
        slopes = expected * step.standardise(np.ones(len(relative_spread))) ** 2
        logits = (queries @ slopes.mT - np.vecdot(slopes, expected)[:, None] / 2)[present]
        surprise = -special.log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()
        return n_rows * surprise + ((free - PRIOR) ** 2).sum() / (2 * PRIOR_SPREAD**2)

    bounds = optimize.Bounds(PRIOR - 6 * PRIOR_SPREAD, PRIOR + 6 * PRIOR_SPREAD)
    return step_at(optimize.minimize(loss, PRIOR, method="L-BFGS-B", bounds=bounds, tol=1e-6).x)
