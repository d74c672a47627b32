"""One tree of straight segments, and where rows lie on it."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skgmn._data.counts import profiles
from skgmn._data.validation import Rows, row_blocks
from skgmn._geometry.polyline import project
from skgmn._ordering.branches import Branches, ancestry, tips_of
from skgmn._ordering.methods.tree.skeleton import Skeleton


class Places(NamedTuple):
    """Each row's distance from the root, its standard error, and its branch."""

    distances: np.ndarray
    errors: np.ndarray
    branches: Branches


@dataclasses.dataclass
class Tree:
    """A ``skeleton`` where the noise is a unit sphere, and each node's ``distances`` from the root.

    A row x lies there at ``x @ axes - offset``. Unless ``power`` is ``None``, x is first divided by its sum
    and raised to that power. ``labels`` holds each segment's branch. Each branch has an entry in ``parents``,
    the distance at which it begins in ``births``, and in ``fates`` the share of its rows bound for each tip.
    """

    power: float | None
    axes: np.ndarray
    offset: np.ndarray
    skeleton: Skeleton
    distances: np.ndarray
    labels: np.ndarray
    parents: np.ndarray
    births: np.ndarray
    fates: np.ndarray

    @classmethod
    def of(cls, skeleton: Skeleton, whiten: np.ndarray, points: np.ndarray) -> "Tree":
        """Name the branches of a ``skeleton`` through ``points @ whiten``. The points' mean distance is 1.

        Tips come last, in the order of their nodes. Where the root itself forks, it is a branch of no length.
        """
        stretches = skeleton.stretches()
        stretches.sort(key=lambda stretch: stretch.is_tip * stretch.nodes[-1])
        shift = int((skeleton.parents == 0).sum() > 1)
        labels = np.zeros(len(skeleton.nodes), np.int64)
        for number, stretch in enumerate(stretches, shift):
            labels[stretch.nodes[1:]] = number
        forks = np.array([0] * shift + [stretch.nodes[0] for stretch in stretches])
        parents = np.r_[-1, labels[forks[1:]]]

        ends = skeleton.nearest(points @ whiten)[0]
        distances = skeleton.distances()
        distances /= distances[ends].mean() + 1e-12
        births = np.r_[-np.finfo(float).max, distances[forks[1:]]]
        fates = _fates(parents, 0.5 + np.bincount(labels[ends], minlength=len(parents)))
        return cls(
            None, whiten, np.zeros(len(whiten)), skeleton, distances, labels[1:], parents, births, fates
        )

    def locate(self, X: Rows) -> Places:
        """Each row's place, which depends on that row alone."""
        return locate_in_blocks(X, self.power, len(self.distances), self._locate, self.parents)

    def nearest_branches(self, rows: np.ndarray) -> np.ndarray:
        return self.labels[self.skeleton.nearest(rows @ self.axes - self.offset)[0] - 1]

    def measure(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's distance from the root, its standard error, and its probability of each segment."""
        skeleton = self.skeleton
        shares, misses = project(rows @ self.axes - self.offset, skeleton.origins, skeleton.moves)
        misses -= misses.min(axis=1, keepdims=True)
        weights = softmax(-misses.clip(max=80) / 2, axis=1)  # the limit avoids slow subnormal numbers

        # Rows may lie beyond a tip or behind the root. Elsewhere a slope parts those that share a corner.
        n_children = np.bincount(skeleton.parents[1:], minlength=len(self.distances))
        first = (skeleton.parents[1:] == 0) & (n_children[0] == 1)
        inside = shares.clip(np.where(first, -np.inf, 0), np.where(n_children[1:], 1, np.inf))
        begin = self.distances[skeleton.parents[1:]]
        lengths = self.distances[1:] - begin
        times = begin + lengths * (inside + (shares - inside).clip(-1, 1) / 1000)
        distances = np.vecdot(weights, times)
        spread = np.vecdot(weights, (times - distances[:, None]) ** 2)
        errors = np.sqrt(np.maximum(spread, weights @ (lengths / (skeleton.lengths + 1e-12)) ** 2))
        return distances, errors, weights

    def _locate(self, rows: Rows) -> tuple[np.ndarray, ...]:
        distances, errors, weights = self.measure(rows)
        ways = ancestry(self.parents)
        labels = likeliest_branch(
            weights @ (ways | ways.T)[self.labels], distances, self.parents, self.births
        )
        return distances, errors, labels, weights @ self.fates[self.labels]


def locate_in_blocks(
    X: Rows,
    power: float | None,
    n_nodes: int,
    locate: Callable[[Rows], tuple[np.ndarray, ...]],
    parents: np.ndarray,
) -> Places:
    """Join the distances, errors, labels and fates that ``locate`` gives for each block of profiles."""
    width = max(16 * n_nodes, 0 if sparse.issparse(X) else X.shape[1])
    parts = [locate(profiles(X[block].astype(np.float64), power)) for block in row_blocks(X.shape[0], width)]
    distances, errors, labels, fates = map(np.concatenate, zip(*parts, strict=True))
    return Places(distances, errors, Branches(labels, parents, fates))


def likeliest_branch(
    on_way: np.ndarray, distances: np.ndarray, parents: np.ndarray, births: np.ndarray
) -> np.ndarray:
    """Of the branches that span each row's distance, that on whose way it most likely lies."""
    deaths = np.full(len(parents), np.inf)
    deaths[parents[1:]] = births[1:]
    spanning = (births <= distances[:, None]) & (distances[:, None] < deaths)
    return np.where(spanning, on_way, -1).argmax(axis=1)


def _fates(parents: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Where a walk from each branch ends, if at each fork it turns in proportion to the rows beyond."""
    ways = ancestry(parents)
    tips = tips_of(parents)
    beyond = sizes @ ways
    turns = np.r_[1, beyond[1:] / np.bincount(parents[1:], beyond[1:])[parents[1:]]]
    fates = ways[tips].T * np.exp(ways[tips] @ np.log(turns))
    return fates / fates.sum(axis=1, keepdims=True)
