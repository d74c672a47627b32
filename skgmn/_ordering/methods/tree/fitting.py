"""A fitted tree, on which any row can be placed, and how it is fitted to a sample of the rows."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.special import softmax

from skgmn._common.settings import Settings
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows, row_blocks
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.polyline import project
from skgmn._ordering.branches import Branches, ancestry, tips_of
from skgmn._ordering.methods.snapshots import embed, holds_abundances, profiles, sample_rows, tame_rows
from skgmn._ordering.methods.tree.model import Mixture, em_round
from skgmn._ordering.methods.tree.named import named_means, names_of_tips
from skgmn._ordering.methods.tree.search import Shape, find_shapes
from skgmn._ordering.methods.tree.skeleton import Skeleton
from skgmn._ordering.methods.tree.tuning import TUNING, TreeTuning


class Places(NamedTuple):
    """Each row's distance from the root, its standard error, its likeliest segment, and its branch."""

    distances: np.ndarray
    errors: np.ndarray
    segments: np.ndarray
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

    def locate(self, X: Rows) -> Places:
        """Each row's place, which depends on that row alone."""
        width = max(16 * len(self.distances), 0 if sparse.issparse(X) else X.shape[1])
        parts = [
            self._locate(profiles(X[block].astype(np.float64), self.power) @ self.axes - self.offset)
            for block in row_blocks(X.shape[0], width)
        ]
        distances, errors, segments, labels, fates = map(np.concatenate, zip(*parts, strict=True))
        return Places(distances, errors, segments, Branches(labels, self.parents, fates))

    def _locate(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        skeleton = self.skeleton
        shares, misses = project(points, skeleton.origins, skeleton.moves)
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

        # Of the branches that span a row's distance, it takes that on whose way it most likely lies.
        ways = ancestry(self.parents)
        deaths = np.full(len(self.parents), np.inf)
        deaths[self.parents[1:]] = self.births[1:]
        spanning = (self.births <= distances[:, None]) & (distances[:, None] < deaths)
        labels = np.where(spanning, weights @ (ways | ways.T)[self.labels], -1).argmax(axis=1)
        return distances, errors, misses.argmin(axis=1), labels, weights @ self.fates[self.labels]


@dataclasses.dataclass
class TreeFit:
    """A ``tree``, its ``rivals`` from other starts and how far each ``trails`` it, and how the fit went.

    ``rows`` are those that it was fitted to, and ``points`` their components. ``clearance`` is that of its
    second clearest tip among those with enough rows, or 0.
    """

    tree: Tree
    rivals: list[Tree]
    trails: np.ndarray
    rows: np.ndarray
    points: np.ndarray
    clearance: float
    tip_names: np.ndarray | None
    history: list[float]
    converged: bool


def fit_tree(X: Rows, hints: Hints, settings: Settings, tuning: TreeTuning = TUNING) -> TreeFit:
    """Fit one tree to the canonical table ``X``, which has four distinct rows or more, and a marked start."""
    rng = settings.rng("tree")
    rows = sample_rows(hints, tuning.fitted_rows, rng)
    tame = tame_rows(X[rows], tuning.wild)
    tame |= hints.tips[rows] >= 0
    rows = rows[tame if hints.start[rows[tame]].any() else tame | hints.start[rows]]
    table = X[rows]
    hints = hints[rows]
    power = tuning.profile_power if holds_abundances(table) else None
    points, axes, offset = _components(
        table, power, settings.get("n_components", tuning.components), tuning, rng
    )

    some = sample_rows(hints, tuning.searched_rows, rng)
    shapes = find_shapes(points[some], hints[some], tuning, rng)
    history: list[float]
    mixture = Mixture.on(_merge_forks(shapes[0], tuning), shapes[0].mixture.noise, tuning)
    history = []
    converged = False
    while len(history) < settings.get("max_iter", tuning.max_iter) and not converged:
        mixture = em_round(points, hints.start, mixture, tuning)
        converged = mixture.fit - (history or [-np.inf])[-1] <= settings.get("tol", tuning.tolerance)
        history.append(mixture.fit)

    trees = [
        _tree(found, points[some], hints.start[some], power, axes, offset)
        for found in [mixture, *(shape.mixture for shape in shapes[1:])]
    ]
    trails = np.array([shapes[0].merit - shape.merit for shape in shapes[1:]])
    clearance = float(np.sort(np.r_[0, 0, shapes[0].clearances[shapes[0].sizes >= tuning.fork_rows]])[-2])
    names = None
    if len(hints.tip_names):
        means = named_means(points, hints) @ mixture.whiten
        names = hints.tip_names[names_of_tips(trees[0].skeleton, means)]
    return TreeFit(trees[0], trees[1:], trails, rows, points, clearance, names, history, converged)


def unconnected_groups(points: np.ndarray, n_neighbours: int, rng: np.random.Generator) -> np.ndarray:
    """The sizes of the groups, largest first, in which no row has a near neighbour in another."""
    near = nearest_rows(points, n_neighbours, rng)[0]
    pairs = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()
    graph = sparse.csr_array((np.ones(near.size), pairs), shape=(len(near),) * 2)
    return np.sort(np.bincount(csgraph.connected_components(graph, directed=False)[1]))[::-1]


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


def _merge_forks(shape: Shape, tuning: TreeTuning) -> Skeleton:
    """Make one fork of two that the noise hides the way between."""
    skeleton = shape.mixture.skeleton
    along = skeleton.mapped(shape.mixture.whiten).distances()
    between = [nodes for nodes, parent, is_tip in skeleton.stretches() if parent >= 0 and not is_tip]
    short = [nodes for nodes in between if along[nodes[-1]] - along[nodes[0]] < tuning.slight]
    return skeleton.without([node for nodes in short for node in nodes[1:]])


def _tree(
    mixture: Mixture,
    points: np.ndarray,
    start: np.ndarray,
    power: float | None,
    axes: np.ndarray,
    offset: np.ndarray,
) -> Tree:
    """Name the branches of ``mixture``. Where the root itself forks, the rows about it are one."""
    whiten = mixture.whiten
    distances = mixture.skeleton.distances()
    stretches = mixture.skeleton.stretches()
    skeleton = mixture.skeleton.mapped(whiten)
    arms = [stretch.nodes for stretch in stretches if stretch.parent < 0]
    shift = int(len(arms) > 1)
    parents = np.array([-1] * shift + [stretch.parent + shift for stretch in stretches])
    births = np.array([0.0] * shift + [distances[stretch.nodes[0]] for stretch in stretches])
    labels = np.empty(len(distances) - 1, np.int64)
    for number, stretch in enumerate(stretches, shift):
        labels[np.array(stretch.nodes[1:]) - 1] = number
    births[0] = -np.finfo(float).max

    # At each fork, rows go each way in proportion to the rows beyond.
    ways = ancestry(parents)
    tips = tips_of(parents)
    beyond = np.bincount(labels, mixture.weights[1:], len(parents)) @ ways
    turns = np.r_[1, beyond[1:] / np.bincount(parents[1:], beyond[1:])[parents[1:]]]
    fates = ways[tips].T * np.exp(ways[tips] @ np.log(turns))
    fates /= fates.sum(axis=1, keepdims=True)

    tree = Tree(power, axes @ whiten, offset @ whiten, skeleton, distances, labels, parents, births, fates)
    if shift:
        marked, errors = tree._locate(points[start] @ whiten)[:2]
        reach = max(np.quantile(marked, 0.9), errors.mean())
        births[parents == 0] = min(reach, min(distances[nodes[-1]] for nodes in arms) / 2)
    return tree
