"""The order of one sequence, with what says how sure it is."""

import dataclasses

import numpy as np

N_PLAUSIBLE = 19
"""The true order falls within the range of this many others like it nine times in ten."""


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
