"""What several trees agree on: their tips, and their forks."""

import numpy as np

from skgmn._ordering.branches import ancestry, tips_of
from skgmn._ordering.methods.tree.search import outer_rows, rows_of_tips
from skgmn._ordering.methods.tree.tree import Tree
from skgmn._ordering.methods.tree.tuning import TreeTuning


def agreed_tips(trees: list[Tree], points: np.ndarray, tuning: TreeTuning) -> np.ndarray:
    """The mean point of each tip, taking first those whose rows are most often a tip's.

    A tip is kept if at least half of the trees have it on another way than each tip before it.
    """
    tips = [own for tree in trees for _, own in rows_of_tips(tree.skeleton, points @ tree.axes) if len(own)]
    members = np.array([np.bincount(outer_rows(own, tuning), minlength=len(points)) for own in tips])
    members = members / members.sum(axis=1, keepdims=True)
    votes = np.zeros((len(tips), len(tips)))
    for tree in trees:
        branches = (
            (members @ np.eye(len(tree.parents))[tree.nearest_branches(points)]).round(9).argmax(axis=1)
        )
        ways = ancestry(tree.parents)
        votes += ~(ways | ways.T)[np.ix_(branches, branches)]
    overlaps = np.sqrt(members) @ np.sqrt(members).sum(axis=0)
    kept: list[int] = []
    for tip in np.argsort(-overlaps.round(9), kind="stable"):
        if (2 * votes[tip, kept] >= len(trees)).all():
            kept.append(tip)
    return members[kept] @ points


def agreed_tree(trees: list[Tree], points: np.ndarray) -> Tree:
    """Of trees with the same tips, that whose fates are nearest the mean, with only the forks that most have.

    A fork is known by the tips beyond it, as a clade is in phylogenetics.
    """
    fates = np.array([tree.locate(points).branches.fates for tree in trees])
    tree = trees[((fates - fates.mean(axis=0)) ** 2).sum(axis=(1, 2)).round(9).argmin()]
    clades = [_clades(other) for other in trees]
    rare = [
        branch
        for branch, clade in enumerate(_clades(tree))
        if not all(clade) and 2 * sum(clade in others for others in clades) <= len(trees)
    ]
    gone = 1 + np.flatnonzero(np.isin(tree.labels, rare))
    return Tree.of(tree.skeleton.without(gone.tolist()), tree.axes, points)


def _clades(tree: Tree) -> list[list[bool]]:
    """For each branch, the mask of the tips beyond it."""
    return ancestry(tree.parents)[tips_of(tree.parents)].T.tolist()
