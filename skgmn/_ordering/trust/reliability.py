"""From the spread of plausible orders to one reliability, and an interval for each row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, logit

from skgmn._common.topology import Topology, even_times
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.trust.weights import WEIGHTS, log_odds

PAIRS = 4000
"""Pairs of rows that estimate an agreement to within about a hundredth."""


def deviations(found: SequenceOrder, topology: Topology) -> np.ndarray:
    """How far each plausible order moves each row (s, n), once it is turned to suit the order found."""
    n = len(found.order)
    own = np.empty(n, np.float32)
    own[found.order] = even_times(n)
    if found.spread is None:
        return np.zeros((1, n), np.float32)
    return np.array([topology.moved(own, other) for other in found.spread], np.float32)


def agreement(order: np.ndarray, moved: np.ndarray, topology: Topology) -> float:
    """The mean Kendall τ between ``order`` and the orders that have ``moved`` its rows."""
    n = len(order)
    a, b = (
        np.triu_indices(n, 1)
        if n * (n - 1) <= 2 * PAIRS
        else np.sort(np.random.default_rng(0).integers(n, size=(2, PAIRS)), axis=0)
    )
    a, b = np.array([a, b])[:, a < b]
    if not len(a):
        return 1.0
    early, late = (topology.wrap((places + 0.5) / n + moved[:, order[places]]) for places in (a, b))
    return float(np.abs(np.sign(late - early).mean(axis=1)).mean())


def signs_of_trust(found: SequenceOrder, moved: np.ndarray, topology: Topology) -> dict[str, Any]:
    """What the reliability reads. A method's plausible orders share some of its mistakes, so it is fitted."""
    agreed = np.clip(agreement(found.order, moved, topology), 0.001, 0.999)
    return {"constant": 1.0, "agreement": logit(agreed)} | found.signs


def intervals(positions: np.ndarray, moved: np.ndarray, topology: Topology, method: str) -> np.ndarray:
    """The (n, 2) intervals about ``positions``: the range of the plausible ones, which is then widened."""
    reach = np.c_[moved.min(axis=0, initial=0), moved.max(axis=0, initial=0)].astype(np.float64)
    reach = reach + WEIGHTS["widening"][method] * np.abs(reach).mean() * np.array([-1, 1])
    return topology.bounded(positions, reach)


def assess(
    ordered: Sequence[SequenceOrder], positions: np.ndarray, spans: list[slice], topology: Topology
) -> tuple[np.ndarray, np.ndarray]:
    """Each sequence's reliability, NaN for a single row; and the interval of each of ``positions``."""
    reliabilities = []
    bounds = np.empty((len(positions), 2))
    for found, span in zip(ordered, spans, strict=True):
        moved = deviations(found, topology)
        bounds[span] = intervals(positions[span], moved, topology, found.calibration)
        reliabilities.append(_reliability(found, moved, topology))
    return np.array(reliabilities), bounds


def _reliability(found: SequenceOrder, moved: np.ndarray, topology: Topology) -> float:
    if len(found.order) < 2:
        return np.nan
    if found.spread is None:
        return 1.0
    return expit(
        log_odds(signs_of_trust(found, moved, topology), WEIGHTS[f"{found.calibration} reliability"])
    )
