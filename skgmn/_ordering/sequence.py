"""The order of one sequence, with what says how sure it is."""

import dataclasses
from collections.abc import Iterable

import numpy as np

N_PLAUSIBLE = 19
"""The true order falls within the range of this many others like it nine times in ten."""

GUESS = 0.8
"""A join is a guess unless this share of the plausible orders have it."""


@dataclasses.dataclass
class Breaks:
    """The links of a path that may be no plain step, each by its two ``rows`` (k, 2).

    ``kept`` holds the share of the plausible orders that have the link, and ``lost`` about how many rows are
    missing there if it is right.
    """

    rows: np.ndarray
    kept: np.ndarray
    lost: np.ndarray

    @classmethod
    def joined(cls, parts: Iterable["Breaks"] = ()) -> "Breaks":
        parts = [cls(np.zeros((0, 2), np.int64), np.zeros(0), np.zeros(0)), *parts]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))

    def renumbered(self, numbers: np.ndarray) -> "Breaks":
        return dataclasses.replace(self, rows=numbers[self.rows])


@dataclasses.dataclass
class SequenceOrder:
    """One sequence's order, and the confidence in the link that leaves each of its places.

    ``spread`` (s, n) holds each row's quantile in s other plausible orders, which run either way; with
    none, no other order is plausible.
    """

    order: np.ndarray
    confidence: np.ndarray
    spread: np.ndarray | None = None
    calibration: str = "curve"  # whose fitted numbers turn the spread into a reliability and intervals
    signs: dict[str, float] = dataclasses.field(default_factory=dict)  # what else that reliability reads
    breaks: Breaks = dataclasses.field(default_factory=Breaks.joined)
