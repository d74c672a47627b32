"""How likely each link is to join true neighbours, and the other orders that its doubts make plausible."""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit

from skgmn._common.topology import Topology, even_times
from skgmn._data.hints import Hints
from skgmn._geometry.cloud import Cloud, Stream
from skgmn._ordering.hints.constraints import dictated, impose, keep_times, restricts
from skgmn._ordering.sequence import N_PLAUSIBLE, SequenceOrder
from skgmn._ordering.trust import weights
from skgmn._ordering.trust.evidence import WINDOW, Evidence, log_odds, weigh_links
from skgmn._ordering.trust.joins import rejoinings

GAP = np.log(5.0)
"""A link this much longer than those about it, in logs, is as likely a gap as a step, however straight."""

STRAY_LINK = 0.01
"""The share of its confidence that a link to a stray keeps."""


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
    n_links = topology.n_links(len(order))
    confidence = np.zeros(n)
    if n <= 2 + topology.closed or dictated(hints):
        confidence[:n_links] = 1
        return SequenceOrder(order, confidence)
    features, whitened = evidence or weigh_links(cloud, topology, order)
    confidence[:n_links] = expit(log_odds(features, weights.TRUE_LINK)) * expit(4 * (GAP - features["leap"]))
    confidence[:n_links] *= np.where(cloud.strays[np.array(topology.links(order))].any(axis=0), STRAY_LINK, 1)
    if not n_orders:
        return SequenceOrder(order, confidence)
    rng = cloud.rng(Stream.PLAUSIBLE_ORDERS)
    spread = np.empty((n_orders, n), np.float32)
    jump_odds = log_odds(features, weights.JUMP)
    others = rejoinings(whitened, order, jump_odds, topology, n_orders, rng)
    for quantiles, other in zip(spread, others, strict=True):
        quantiles[impose(other, hints, topology, cloud.points) if restricts(hints, topology) else other] = (
            even_times(n)
        )
    # Where few links are true, rows are shuffled among those about them.
    sure = uniform_filter1d(np.resize(confidence[:n_links], n), WINDOW // 2, mode=topology.padding)
    shuffle = np.empty(n, np.float32)
    shuffle[order] = (1 - sure) / (sure + 1 / n) / n
    shuffle[cloud.strays] = 1 / 3
    spread += shuffle * rng.standard_normal(spread.shape, np.float32)
    spread = keep_times(spread, hints) if hints.timed and not topology.closed else spread
    signs = {"whole rival": float(features["whole rival"]), "worst join": float(jump_odds.max())}
    return SequenceOrder(order, confidence, spread, calibration="path", signs=signs)
