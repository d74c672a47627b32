"""Several trees through the same rows, whose answers are averaged.

One spanning tree turns on close calls between links. The mean of several is steadier, and where they differ,
a row's distance is doubtful and its fate open.
"""

import dataclasses

import numpy as np

from skgmn._data.validation import Rows
from skgmn._ordering.branches import ancestry, tips_of
from skgmn._ordering.methods.snapshots import project_profiles
from skgmn._ordering.methods.tree.tree import Places, Tree, likeliest_branch, locate_in_blocks


@dataclasses.dataclass
class Forest:
    """``trees`` that all lead from the same root to the same tips.

    They read the components ``x @ axes - offset`` of a row x. ``power``, ``parents`` and ``births`` are as in
    a `Tree`, and describe the branches that the user sees.
    """

    power: float | None
    axes: np.ndarray
    offset: np.ndarray
    trees: list[Tree]
    parents: np.ndarray
    births: np.ndarray

    def locate(self, X: Rows) -> Places:
        """Each row's place, which depends on that row alone."""
        return self.place(self.project(X))

    def project(self, X: Rows) -> np.ndarray:
        """The components of the rows."""
        return project_profiles(X, self.power, self.axes) - self.offset

    def place(self, points: np.ndarray) -> Places:
        """`locate`, from the components."""
        n_nodes = max(len(tree.distances) for tree in self.trees)
        return locate_in_blocks(points, None, n_nodes, self._place, self.parents)

    def _place(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        each = np.empty((len(self.trees), len(points)))
        variances = np.zeros(len(points))
        fates = np.zeros((len(points), self.trees[0].fates.shape[1]))
        for number, tree in enumerate(self.trees):
            each[number], errors, weights = tree.measure(points)
            variances += errors**2 / len(self.trees)
            fates += weights @ tree.fates[tree.labels] / len(self.trees)
        distances = each.mean(axis=0)
        errors = np.sqrt(variances + each.var(axis=0))
        on_way = fates @ ancestry(self.parents)[tips_of(self.parents)]
        return distances, errors, likeliest_branch(on_way, distances, self.parents, self.births), fates
