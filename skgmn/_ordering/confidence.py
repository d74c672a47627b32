"""How likely each link is to join true neighbours: a logistic model on the shape of the path about it."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import rank_filter, uniform_filter1d
from scipy.special import expit

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._geometry.cloud import Cloud
from skgmn._ordering.constraints import dictated

WEIGHTS = {
    "constant": -0.57,
    "sharper turn": 2.58,
    "milder turn": -3.29,
    "straightness": 1.88,
    "longer": -2.27,
    "shorter": -2.18,
    "nearer rows": -0.34,
    "room": 6.89,
    "agreement": 0.67,
    "overall agreement": 1.04,
}
"""The log odds that each feature adds. ``benchmarks/confidence.py --calibrate`` fits and prints them."""

JUMP = 5.0
"""A link this many times longer than all about it is as likely a gap as a step, however straight."""

WINDOW = 9
"""The links about a link."""


def link_confidence(
    cloud: Cloud, topology: Topology, hints: Hints, proposals: Sequence[np.ndarray], order: np.ndarray
) -> np.ndarray:
    """The probability for the link that leaves each place of ``order``. An open path's last entry is 0."""
    n_links = topology.n_links(len(order))
    confidence = np.zeros(len(order))
    if len(order) <= 2 + topology.closed or dictated(hints):
        confidence[:n_links] = 1
        return confidence
    features, jump = link_features(cloud, topology, proposals, order)
    log_odds = sum(weight * features[name] for name, weight in WEIGHTS.items())
    confidence[:n_links] = expit(log_odds) / (1 + (jump / JUMP) ** 4)
    return confidence


def link_features(
    cloud: Cloud, topology: Topology, proposals: Sequence[np.ndarray], order: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The features in `WEIGHTS` of each link, and its length over the second longest about it.

    None depends on direction. Without ``proposals``, a link between near neighbours counts as agreed.
    """
    n_links, mode = topology.n_links(len(order)), "wrap" if topology.closed else "mirror"
    tails, heads = topology.links(order)
    moves, slack = cloud.points[heads] - cloud.points[tails], 1e-3 * cloud.spacing
    lengths = np.linalg.norm(moves, axis=1) + slack
    around = np.pad(np.arange(n_links), 1, "wrap" if topology.closed else "reflect")
    earlier, later = around[:-2], around[2:]
    turns = np.array([np.vecdot(moves, moves[side]) / (lengths * lengths[side]) for side in (earlier, later)])
    chord = np.linalg.norm(moves[earlier] + moves + moves[later], axis=1) + slack
    excess = np.log(lengths / np.sqrt(lengths[earlier] * lengths[later]))
    distances = cloud.near[1]
    nearer = np.max(
        [(distances[end] < (lengths - 2 * slack)[:, None]).sum(axis=1) for end in (tails, heads)], 0
    )
    reach = distances[:, :6][:, -1] + slack
    agreed = np.mean([topology.shared_links(order, other) for other in proposals] or [nearer < 2], 0)
    features = {
        "constant": 1.0,
        "sharper turn": turns.min(axis=0),
        "milder turn": turns.max(axis=0),
        "straightness": uniform_filter1d(
            np.log(chord / (lengths[earlier] + lengths + lengths[later])), WINDOW, mode=mode
        ),
        "longer": np.maximum(excess, 0),
        "shorter": np.maximum(-excess, 0),
        "nearer rows": np.log1p(nearer),
        "room": min(np.median(np.log(np.sqrt(reach[tails] * reach[heads]) / lengths)), np.log(3)),
        "agreement": agreed,
        "overall agreement": agreed.mean(),
    }
    others = np.arange(WINDOW) != WINDOW // 2
    jump = lengths / rank_filter(lengths, -2, footprint=others, mode=mode)
    return {name: np.broadcast_to(value, n_links) for name, value in features.items()}, jump
