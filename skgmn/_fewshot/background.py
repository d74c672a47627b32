"""What a row of none of the known classes looks like: like the base classes, or unlike any row at all."""

import dataclasses
from typing import Self

import numpy as np
from scipy import special

from skgmn._fewshot.gaussian import GaussianStep

MOST_CLASSES = 512

WEIGHT = 0.75
"""The power of the base classes' likelihood. Chosen on miniImageNet's validation classes."""

REACH = 3.0
"""Rows up to this many standard deviations longer than the base rows, on a log scale, pass as ordinary."""


@dataclasses.dataclass
class Background:
    """The base classes' mean states and sizes, and the log length of their rows: its limit and spread."""

    means: np.ndarray
    counts: np.ndarray
    weight: float
    longest: float
    spread: float

    @classmethod
    def fit(cls, means: np.ndarray, counts: np.ndarray, points: np.ndarray) -> Self:
        lengths = _log_lengths(points)
        some = slice(None, None, -(-len(means) // MOST_CLASSES))
        spread = max(float(lengths.std()), 0.05)
        return cls(means[some], counts[some], WEIGHT, float(lengths.mean()) + REACH * spread, spread)

    def log_ratio(self, states: np.ndarray, step: GaussianStep) -> np.ndarray:
        """The evidence that each standardised state is of some other class."""
        ratios = step.log_likelihood(states, step.standardise(self.means), self.counts)
        alike = special.logsumexp(ratios, axis=1) - np.log(len(self.means))
        lengths = _log_lengths(states[:, : step.n_components] / np.sqrt(step.point_precision))
        return self.weight * alike + (np.maximum(lengths - self.longest, 0) / self.spread) ** 2 / 2


def _log_lengths(points: np.ndarray) -> np.ndarray:
    """Before they were brought near unit length, in units of the softness. Short rows all count alike."""
    return -np.log(np.maximum(1 - np.vecdot(points, points), 1e-12)) / 2
