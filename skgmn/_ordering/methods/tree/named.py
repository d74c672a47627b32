"""The shape of a tree whose tips the user has named."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from skgmn._data.hints import Hints
from skgmn._ordering.branches import ancestry, tips_of
from skgmn._ordering.methods.tree.skeleton import Skeleton


def named_means(points: np.ndarray, hints: Hints) -> np.ndarray:
    return np.array([points[hints.tips == tip].mean(axis=0) for tip in range(len(hints.tip_names))])


def leading_to(skeleton: Skeleton, means: np.ndarray, whiten: np.ndarray) -> Skeleton:
    """The ways from the root to each of the ``means``, which become the tips."""
    nearest = cdist(means @ whiten, skeleton.nodes @ whiten).argmin(axis=1)
    grown = Skeleton(np.r_[skeleton.nodes, means], np.r_[skeleton.parents, nearest])
    needed = ancestry(grown.parents)[-len(means) :].any(axis=0)
    return grown.without(np.flatnonzero(~needed).tolist())


def names_of_tips(skeleton: Skeleton, means: np.ndarray) -> np.ndarray:
    """For each tip, in the order of its branch, the number of the mean that it stands for."""
    ends = [stretch.nodes[-1] for stretch in skeleton.stretches() if stretch.is_tip]
    assert len(ends) == len(tips_of(skeleton.parents))
    return linear_sum_assignment(cdist(skeleton.nodes[ends], means, "sqeuclidean"))[1]
