"""The rivals of a path: cut it where it may jump in time, and join the stretches in other plausible ways."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from skgmn._common.topology import Topology
from skgmn._geometry.cloud import Cloud
from skgmn._ordering.trust.ends import CORNER, METRICS, Ends
from skgmn._ordering.trust.evidence import Evidence, Features
from skgmn._ordering.trust.weights import WEIGHTS, log_odds

EXAMINED = 40
"""Of a path too long for whole matrices, only so many links are examined: those of least confidence."""

MOST_CUTS = 16
"""A path with more false joins than this is lost anyway."""

LEAST_ODDS = -3.5
"""A link with lower log odds of being a jump is not cut."""

CLEAR_LEAD = 0.1
"""Two joins whose lengths differ by much less than this, in logs, are tied."""


@dataclasses.dataclass
class Jumps:
    """The ``features`` of the links of a path that were ``examined``, each by the place that it leaves."""

    ends: Ends
    examined: np.ndarray
    features: Features

    @classmethod
    def of(
        cls, cloud: Cloud, topology: Topology, order: np.ndarray, evidence: Evidence, confidence: np.ndarray
    ) -> "Jumps":
        examined = np.sort(np.argsort(confidence, kind="stable")[: None if cloud.dense else EXAMINED])
        ends = Ends(cloud, evidence.whitened, order, examined, topology)
        features = ends.measure(ends.windows(examined, -1), ends.windows(examined + 1, 1))
        features |= {name: one[examined] if np.ndim(one) else one for name, one in evidence.features.items()}
        return cls(ends, examined, features)

    @property
    def with_link_odds(self) -> Features:
        return self.features | {"link odds": log_odds(self.features, WEIGHTS["true link"])}

    @property
    def odds(self) -> np.ndarray:
        """The log odds that each examined link skips far ahead or back."""
        return log_odds(self.with_link_odds, WEIGHTS["jump"])


@dataclasses.dataclass
class Stretches:
    """A path in ``pieces``, and the ``features`` of the joins between the ``pairs`` of their ends.

    Piece i has the ends 2i and 2i + 1, and is left by the link at place ``cuts[i]``. No feature says which
    joins the search chose: its choice would only vouch for itself.
    """

    pieces: list[np.ndarray]
    cuts: np.ndarray
    pairs: tuple[np.ndarray, np.ndarray]
    features: Features

    @classmethod
    def of(cls, order: np.ndarray, jumps: Jumps, topology: Topology) -> "Stretches":
        n = len(order)
        odds = jumps.odds
        n_cuts = np.clip((odds > LEAST_ODDS).sum(), 1 + topology.closed, min(MOST_CUTS, 1 + n // 4))
        cuts = np.sort(jumps.examined[np.argsort(-odds, kind="stable")[:n_cuts]])
        lasts = cuts if topology.closed else np.r_[cuts, n - 1]
        firsts = np.r_[lasts[-1] + 1 - n, lasts[:-1] + 1]
        windows = jumps.ends.windows(np.c_[firsts, lasts].ravel(), np.tile([1, -1], len(firsts)))
        a, b = np.triu_indices(len(windows), 1)
        a, b = np.array([a, b])[:, a // 2 != b // 2]
        features = jumps.ends.measure(windows[a], windows[b])
        features["constant"] = np.ones(())
        features["cuts"] = np.log(len(firsts))
        features["lead"] = _lead(features["plain length"], a, b)
        pieces = [order[np.arange(first, last + 1)] for first, last in zip(firsts, lasts, strict=True)]
        return cls(pieces, cuts, (a, b), features)

    def rejoinings(self, n_orders: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Orders that take the likeliest joins first, under Gumbel noise, which draws each by its odds."""
        a, b = self.pairs
        draws = log_odds(self.features, WEIGHTS["join"]) + rng.gumbel(size=(n_orders, len(a)))
        for by in np.argsort(-draws, axis=1):
            entered = _join_greedily(a[by].tolist(), b[by].tolist(), 2 * len(self.pieces))
            yield np.concatenate([self.pieces[end // 2][:: -1 if end % 2 else 1] for end in entered])


@dataclasses.dataclass
class OtherCut:
    """A line taken for a loop, and cut instead at the ``place`` where the rows least face each other.

    Where a sequence has a gap and its true ends look alike, the search joins those and cuts at the gap.
    The link that it makes is short, but its two sides meet like mirror images.
    """

    place: int
    features: Features

    @classmethod
    def of(cls, n_rows: int, jumps: Jumps) -> "OtherCut":
        ends = jumps.ends
        closing = _facing(
            ends.measure(ends.windows(np.array([0]), 1), ends.windows(np.array([n_rows - 1]), -1))
        )
        inner = np.minimum(jumps.examined + 1, n_rows - 1 - jumps.examined) >= CORNER
        facing = np.where(inner, _facing(jumps.features), 1)
        features = {"constant": np.ones(()), "ends facing": closing[0], "link facing": facing.min()}
        features["usual facing"] = np.median(facing)
        return cls(int(jumps.examined[facing.argmin()]), features)

    @property
    def probability(self) -> float:
        """That this is the better order."""
        return float(expit(log_odds(self.features, WEIGHTS["other cut"])))

    def applied(self, order: np.ndarray) -> np.ndarray:
        return np.roll(order, -1 - self.place)


class Rivals(NamedTuple):
    """Plausible ``orders``, the places of the links that they may lack, and other signs of a wrong path."""

    orders: list[np.ndarray]
    cuts: np.ndarray
    signs: dict[str, float]


def draw_rivals(
    order: np.ndarray, jumps: Jumps, topology: Topology, n_orders: int, rng: np.random.Generator
) -> Rivals:
    stretches = Stretches.of(order, jumps, topology)
    signs = {name: float(value) for name, value in jumps.features.items() if not np.ndim(value)}
    if topology.closed:
        signs |= {"worst jump": float(expit(jumps.odds.max())), "other cut": 0.0}
        return Rivals(list(stretches.rejoinings(n_orders, rng)), stretches.cuts, signs)
    other = OtherCut.of(len(order), jumps)
    before = (jumps.examined + 1) / len(order)
    parted = 4 * before * (1 - before)  # the pairs of rows across each link, over the most there can be
    signs |= {"worst jump": float((expit(jumps.odds) * parted).max()), "other cut": other.probability}
    n_other = round(n_orders * other.probability)
    orders = [*stretches.rejoinings(n_orders - n_other, rng), *[other.applied(order)] * n_other]
    return Rivals(orders, np.union1d(stretches.cuts, [other.place]), signs)


def _facing(features: Features) -> np.ndarray:
    """How far two ends point at each other, from -1 to 1, however far apart they are."""
    return np.mean(
        [features[f"{metric} {sign}"] for metric in METRICS for sign in ("slope", "approach")], axis=0
    )


def _lead(lengths: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """By how much each join is shorter than all others at its ends, from -1 to 1. ``lengths`` are logs."""
    table = np.full((b.max() + 1,) * 2, np.inf)
    table[a, b] = table[b, a] = lengths
    best, second = np.sort(table, axis=1)[:, :2].T
    leads = [np.where(lengths == best[end], second[end], best[end]) - lengths for end in (a, b)]
    return np.tanh(np.minimum(*leads) / CLEAR_LEAD)


def _join_greedily(a: list[int], b: list[int], n_ends: int) -> list[int]:
    """Take each pair of free ends that closes no loop. Returns the end by which each piece is entered."""
    far = [end ^ 1 for end in range(n_ends)]
    joined: dict[int, int] = {}
    for one, other in zip(a, b, strict=True):
        if len(joined) == n_ends - 2:
            break
        if one not in joined and other not in joined and far[one] != other:
            joined[one] = other
            joined[other] = one
            left = far[one]
            right = far[other]
            far[left] = right
            far[right] = left
    lineup = [min(set(range(n_ends)) - set(joined))]
    while lineup[-1] ^ 1 in joined:
        lineup.append(joined[lineup[-1] ^ 1])
    return lineup
