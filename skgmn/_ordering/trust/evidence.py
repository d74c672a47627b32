"""What the rows about each link of an order say of it. No feature depends on direction or on units.

A search can bring any rows close to the next one. It cannot make them keep moving away, nor give each row
just two neighbours that matter. The features measure those two things, plainly and in the steps' own metric.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from skgmn._common.topology import Topology
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.components import supported_components
from skgmn._geometry.neighbours import nearest_among
from skgmn._geometry.vectors import unit, whiten

Features = dict[str, np.ndarray]

WINDOW = 11
"""The links about a link."""

PROBES = 300
"""The rows that are enough to describe a whole path."""

STEPS = 5000
"""The steps that are enough to estimate their scatter."""

SIZES = (15, 500)
"""The numbers of rows between which the weights were fitted."""


class Evidence(NamedTuple):
    """Features of each link, of those about it and of the whole path; and the rows in the steps' metric."""

    features: Features
    whitened: np.ndarray


def weigh_links(cloud: Cloud, topology: Topology, order: np.ndarray) -> Evidence:
    """The evidence on an order of at least three rows."""
    n = len(order)
    tails, heads = topology.links(order)
    place = np.empty(n, np.int32)
    place[order] = np.arange(n)
    some = slice(None, None, 1 + n // STEPS)
    strong = cloud.points[:, : 3 * supported_components(n)]
    moves = strong[heads[some]] - strong[tails[some]]
    whitened = whiten(cloud.points, moves[:, : max(2, n // 3)])
    one, two, three = _spans(cloud.points, order, topology, (1, 2, 3))
    four, five = _spans(whitened, order, topology, (4, 5))
    slack = 1e-3 * cloud.spacing
    lengths = np.log(one[1:-1] + slack)
    turns = (two**2 - one[:-1] ** 2 - one[1:] ** 2) / (2 * (one[:-1] + slack) * (one[1:] + slack))
    near, distances = cloud.near
    lags = topology.apart(place[near[:, :12]] - place[:, None], n)
    features = {
        "turn": np.minimum(turns[:-1], turns[1:]),
        "recedes": 1.0 * (three > np.maximum(two[:-1], two[1:])),
        "recedes far": 1.0 * (five > np.maximum(four[:-1], four[1:])),
        "leap": lengths - _ranked(lengths, 9, -3, topology),  # the two links of a stray both stand out
        "long": np.clip(lengths - np.quantile(lengths, 0.85), 0, 1),
        "rough": np.abs(np.diff(np.log(one + slack), 2)).clip(0, 6) / 2,
    }
    rivals = np.log(np.where(lags > 1, distances[:, :12], distances[:, :12][:, -1:]).min(axis=1) + slack)
    features["margin"] = np.tanh(rivals[tails] + rivals[heads] - 2 * lengths)  # how much farther rivals are
    features["long and bent"] = features["long"] * np.clip(1 - 2 * features["turn"], 0, 2)
    lag = np.log(lags[:, :4]).mean(axis=1)
    features["lag"] = np.minimum(lag[tails] + lag[heads], 8) / 2
    whole = {
        f"whole {name}": np.mean(features[name])
        for name in ("recedes", "recedes far", "lag", "margin", "rough")
    }
    nearby = {
        f"nearby {name}": uniform_filter1d(features[name], WINDOW, mode=topology.padding)
        for name in ("turn", "recedes far")
    }
    probes = order[np.linspace(0, n - 1, min(n, PROBES)).round().astype(int)]
    directions = unit(moves)
    whole["whole narrowness"] = np.linalg.norm(directions.T @ directions) / len(directions)
    whole |= {"constant": np.ones(()), "size": np.log(np.clip(n, *SIZES))}
    whole["few columns"] = 1 / cloud.points.shape[1]  # there only straightness tells a stroke from noise
    whole["few columns, straight"] = whole["few columns"] * np.mean(features["turn"])
    return Evidence(features | nearby | whole | _probe(cloud, whitened, place, probes, topology), whitened)


def _ranked(values: np.ndarray, width: int, rank: int, topology: Topology) -> np.ndarray:
    """The value of this rank in the window about each. scipy's rank filters misread short inputs."""
    padded = np.pad(values, width // 2, "wrap" if topology.closed else "reflect")
    return np.sort(sliding_window_view(padded, width), axis=1)[:, rank]


def _spans(
    points: np.ndarray, order: np.ndarray, topology: Topology, sizes: tuple[int, ...]
) -> list[np.ndarray]:
    """For each size, the distances across stretches of so many links, within the longest about a link."""
    reach = max(sizes) // 2
    n_links = topology.n_links(len(order))
    rows = np.pad(order, (reach, reach + topology.closed), "wrap" if topology.closed else "edge")
    path = points[rows[: n_links + 1 + 2 * reach]].astype(np.float32)
    offsets = (path[size:] - path[:-size] for size in sizes)
    return [np.sqrt(np.vecdot(offset, offset), dtype=np.float64) for offset in offsets]


def _probe(
    cloud: Cloud, whitened: np.ndarray, place: np.ndarray, probes: np.ndarray, topology: Topology
) -> Features:
    """Whether the probes' neighbours in the order are their only partners, and nearest when whitened."""
    n = len(place)
    linked = topology.apart(place[cloud.near[0][probes]] - place[probes, None], n) == 1
    partners = cloud.partners(probes)
    near = nearest_among(whitened, whitened[probes], min(n, 5))[:, 1:]
    lags = np.maximum(topology.apart(place[near] - place[probes, None], n), 1)
    return {
        "whole affinity": np.mean((partners * linked).sum(axis=1)),
        "whole rival": np.mean(np.where(linked, 0, partners).max(axis=1)),
        "whole whitened lag": np.mean(np.minimum(np.log(lags).mean(axis=1), 4)),
    }
