"""How likely each link is to join true neighbours, and the other orders that its doubts make plausible."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from skgmn._common.topology import Topology, even_times
from skgmn._data.hints import Hints
from skgmn._geometry.cloud import Cloud, Stream
from skgmn._ordering.hints.constraints import dictated, impose, keep_times, restricts
from skgmn._ordering.sequence import GUESS, N_PLAUSIBLE, Breaks, SequenceOrder
from skgmn._ordering.trust.evidence import WINDOW, Evidence, weigh_links
from skgmn._ordering.trust.gaps import count_lost
from skgmn._ordering.trust.joins import Jumps, draw_rivals
from skgmn._ordering.trust.weights import WEIGHTS, log_odds

GAP = np.log(5.0)
"""A link this much longer than those about it, in logs, is as likely a gap as a step, however straight."""

STRAY_LINK = 0.01
"""The share of its confidence that a link to a stray keeps."""


def link_confidence(cloud: Cloud, topology: Topology, order: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The probability of each link, from the rows next to it."""
    confidence = expit(log_odds(evidence.features, WEIGHTS["true link"]))
    confidence *= expit(4 * (GAP - evidence.features["leap"]))
    return confidence * np.where(cloud.strays[np.array(topology.links(order))].any(axis=0), STRAY_LINK, 1)


def rate_links(
    cloud: Cloud,
    topology: Topology,
    hints: Hints,
    order: np.ndarray,
    evidence: Evidence | None = None,
    n_orders: int = N_PLAUSIBLE,
) -> SequenceOrder:
    """``order``, with its confidence and spread. The ``evidence`` of this order only saves work."""
    n = len(order)
    confidence = np.zeros(n)
    linked = confidence[: topology.n_links(n)]
    if n <= 2 + topology.closed or dictated(hints):
        linked[:] = 1
        return SequenceOrder(order, confidence)
    evidence = evidence or weigh_links(cloud, topology, order)
    linked[:] = link_confidence(cloud, topology, order, evidence)
    if not n_orders:
        return SequenceOrder(order, confidence)

    jumps = Jumps.of(cloud, topology, order, evidence, linked)
    rng = cloud.rng(Stream.PLAUSIBLE_ORDERS)
    others, cuts, signs = draw_rivals(order, jumps, topology, n_orders, rng)
    tails, heads = (rows[cuts] for rows in topology.links(order))
    kept = np.ones(len(linked))
    kept[cuts] = 0
    spread = np.empty((n_orders, n), np.float32)
    for quantiles, other in zip(spread, others, strict=True):
        if restricts(hints, topology):
            other = impose(other, hints, topology, cloud.points)
        quantiles[other] = even_times(n)
        kept[cuts] += (topology.apart(quantiles[tails] - quantiles[heads]) < 1.5 / n) / n_orders
    spread += _local_error(cloud, topology, order, linked) * rng.standard_normal(spread.shape, np.float32)
    if hints.timed and not topology.closed:
        spread = keep_times(spread, hints)

    np.minimum(linked, kept, out=linked, where=kept < GUESS)
    return SequenceOrder(
        order, confidence, spread, "path", signs, _breaks(cloud, topology, order, evidence, kept)
    )


def _local_error(cloud: Cloud, topology: Topology, order: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """How far each row's quantile may be off, since rows are shuffled where few links are true."""
    n = len(order)
    sure = uniform_filter1d(np.resize(confidence, n), WINDOW // 2, mode=topology.padding)
    error = np.empty(n, np.float32)
    error[order] = (1 - sure) / (sure + 1 / n) / n
    error[cloud.strays] = 1 / 3
    return error


def _breaks(
    cloud: Cloud, topology: Topology, order: np.ndarray, evidence: Evidence, kept: np.ndarray
) -> Breaks:
    lost = np.zeros(len(kept))
    gaps, counts = count_lost(cloud.points, order, evidence.features["leap"], topology)
    lost[gaps] = counts
    places = np.flatnonzero((lost > 0) | (kept < 1 - 1e-9))
    return Breaks(np.array([rows[places] for rows in topology.links(order)]).T, kept[places], lost[places])
