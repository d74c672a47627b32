"""Fitting a forest to a sample of the rows, and the one tree that stands for it."""

import dataclasses
import itertools

import numpy as np
from scipy.stats import rankdata

from skgmn._common.settings import Settings
from skgmn._data.hints import Hints
from skgmn._data.tips import NO_TIP
from skgmn._data.validation import Rows
from skgmn._ordering.branches import ancestry
from skgmn._ordering.methods.snapshots import embed, holds_abundances, sample_rows, tame_rows
from skgmn._ordering.methods.tree.consensus import agreed_tips, agreed_tree
from skgmn._ordering.methods.tree.forest import Forest
from skgmn._ordering.methods.tree.search import clear_tree, cluster, cluster_counts, tree_to
from skgmn._ordering.methods.tree.tree import Tree
from skgmn._ordering.methods.tree.tuning import TUNING, TreeTuning


@dataclasses.dataclass
class TreeFit:
    """A ``forest``, the ``main`` tree whose branches it shows, and how the fit of that went.

    ``rows`` are those that it was fitted to, ``points`` their components, and ``ends`` those of its tips.
    """

    forest: Forest
    main: Tree
    rows: np.ndarray
    points: np.ndarray
    ends: np.ndarray
    tip_names: np.ndarray | None
    history: list[float]
    converged: bool


def fit_tree(X: Rows, hints: Hints, settings: Settings, tuning: TreeTuning = TUNING) -> TreeFit:
    """Fit the canonical table ``X``, which has a marked start."""
    rng = settings.rng("tree")
    rows = sample_rows(hints, tuning.fitted_rows, rng)
    tame = tame_rows(X[rows], tuning.wild) | (hints.tips[rows] != NO_TIP)
    rows = rows[tame if hints.start[rows[tame]].any() else tame | hints.start[rows]]
    table = X[rows]
    hints = hints[rows]
    power = tuning.profile_power if holds_abundances(table) else None
    n_components = settings.get("n_components", tuning.components)
    points, axes, offset = _components(table, power, n_components, tuning, rng)

    clusterings = [
        cluster(points, hints.start, size, tuning, rng) for size in cluster_counts(len(points), tuning)
    ]
    named = np.unique(hints.tips[hints.tips != NO_TIP])
    if len(named):
        ends = np.array([points[hints.tips == tip].mean(axis=0) for tip in named])
    else:
        ends = agreed_tips([clear_tree(points, one, tuning) for one in clusterings], points, tuning)
    trees = _following_times([tree_to(ends, points, one, tuning) for one in clusterings], points, hints)

    main, history, converged = _refined(agreed_tree(trees, points), points, settings, tuning)
    distances = np.mean([tree.measure(points)[0] for tree in trees], axis=0)
    forest = Forest(power, axes, offset, trees, main.parents, _births(main, points, distances, hints.start))
    names = hints.tip_names[named] if len(named) else None
    return TreeFit(forest, main, rows, points, ends, names, history, converged)


def _components(
    table: Rows, power: float | None, n_components: int, tuning: TreeTuning, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `embed`, with each component shrunk as in probabilistic PCA, and a total variance of 1."""
    scores, axes, offset = embed(table, power, n_components + 1, tuning.rarity_power, rng)
    if not scores.shape[1]:  # the rows differ in their totals alone
        return np.zeros((len(scores), 1)), np.zeros((len(axes), 1)), np.zeros(1)
    variances = scores.var(axis=0)
    kept = slice(n_components)
    signal = np.maximum(variances[kept] - variances[n_components:].sum(), 1e-6 * variances[0])
    scales = np.sqrt(signal / variances[kept] / signal.sum())
    return scores[:, kept] * scales, axes[:, kept] * scales, offset[kept] * scales


def _following_times(trees: list[Tree], points: np.ndarray, hints: Hints) -> list[Tree]:
    """The half of the trees that best follow the known times, or all if there are none."""
    times = hints.time_quantiles().mean(axis=1)
    known = ~np.isnan(times)
    if not known.any():
        return trees
    ranks = rankdata([tree.measure(points[known])[0] for tree in trees], axis=1)
    fits = ranks @ (times[known] - 0.5)
    return list(itertools.compress(trees, fits >= np.median(fits) - 1e-9))


def _refined(
    tree: Tree, points: np.ndarray, settings: Settings, tuning: TreeTuning
) -> tuple[Tree, list[float], bool]:
    """Move the nodes to the rows nearest them, in rounds. Also the log-likelihoods, and if those settled."""
    rows = points @ tree.axes
    skeleton = tree.skeleton
    history = [-np.inf]
    converged = False
    while len(history) <= settings.get("max_iter", tuning.max_iter) and not converged:
        ends, shares, misses = skeleton.nearest(rows)
        skeleton = skeleton.moved_to(rows, ends, shares)
        history.append(float(-(misses**2).mean() / 2))
        converged = history[-1] - history[-2] <= settings.get("tol", tuning.tolerance)
    return Tree.of(skeleton, tree.axes, points), history[1:], converged


def _births(tree: Tree, points: np.ndarray, distances: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Where each branch of ``tree`` begins, among the forest's ``distances``.

    A fork lies where it best parts the rows before it from those beyond. Where the root itself forks, it
    does so after nine in ten of the marked rows.
    """
    labels = tree.nearest_branches(points)
    ways = ancestry(tree.parents)
    births = tree.births.copy()
    for parent in np.unique(tree.parents[1:]):
        rows = np.flatnonzero(ways[labels, parent] & (distances >= births[parent]))
        rows = rows[np.argsort(distances[rows], kind="stable")]
        lead = np.cumsum(np.where(labels[rows] == parent, 1, -1))
        fork = births[parent]
        if len(rows):
            fork = distances[rows[lead.argmax() :][:2]].mean()
        if parent not in tree.labels:
            fork = np.quantile(distances[start], 0.9)
        births[tree.parents == parent] = fork
    return births
