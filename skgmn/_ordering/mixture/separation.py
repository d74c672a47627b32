"""Telling mixed sequences apart, by cutting the shortest tree through their rows.

A link's cost is the log of its length over the partial correlation across it. Given all other rows, only true
neighbours correlate, so a gap in one scene is costly even where it is hardly longer than a step. As in
Felzenszwalb and Huttenlocher's segmentation of images, pieces grow along their cheapest links, and a link is
cut where it costs clearly more than the costliest ones within the pieces on its two sides.
"""

import dataclasses

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import depth_first_order, minimum_spanning_tree
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from skgmn._data.validation import Rows
from skgmn._geometry.cloud import partial_correlations
from skgmn._geometry.components import fit_components
from skgmn._geometry.vectors import TINY, typical

STRAY = -1

FEWEST_ROWS = 5
"""A piece with fewer rows is no sequence: they are strays."""

RIDGE, FLOOR = 0.4, 0.02
"""The noise allowed for, in squared distances to a row's nearest rows; and the correlation that is chance."""

COSTLIEST = 3
"""A piece is judged by the mean of so many links, so that one stray within it does not hide a gap."""

MARGIN, DOUBT = 0.6, 3.0
"""A cut exceeds those links by the first, plus the second over the root of the smaller piece's rows.

Chosen with `RIDGE` on mixtures of real clips, against single clips, motion and noisy tables.
"""

EXEMPLARS, POOL, COMPONENTS = 2500, 12_000, 64
"""The most rows in the tree. Of more, they are spread evenly over a random pool, in so many components."""


@dataclasses.dataclass
class Tree:
    """A spanning tree in depth-first order, which lists the ``rows``.

    Link ``e`` joins place ``e + 1`` to place ``parents[e]``. The places from ``e + 1`` up to ``stops[e]`` lie
    beyond it.
    """

    rows: np.ndarray
    parents: np.ndarray
    stops: np.ndarray
    costs: np.ndarray

    @classmethod
    def through(cls, table: Rows) -> "Tree":
        n = table.shape[0]
        apart = euclidean_distances(table).astype(np.float64)
        apart = (apart + 1e-7 * typical(apart)) / typical(apart)  # to scipy, a length of zero is no link
        rows, parents = depth_first_order(minimum_spanning_tree(np.triu(apart, 1)), 0, directed=False)
        apart, parents = apart[np.ix_(rows, rows)], np.argsort(rows)[parents[rows[1:]]]
        stops = np.arange(1, n + 1)
        for place in range(n - 1, 0, -1):
            stops[parents[place - 1]] = max(stops[parents[place - 1]], stops[place])
        spacing = np.sort(apart, axis=1)[:, 1:3].mean(axis=1)
        affinity = partial_correlations(np.exp(-(apart**2)) + np.diag(RIDGE * spacing**2 + 1e-10))
        before = np.maximum.accumulate(affinity, axis=1)
        after = np.c_[np.maximum.accumulate(affinity[:, ::-1], axis=1)[:, ::-1], np.zeros(n)]
        across = [max(before[a:b, a - 1].max(), after[a:b, b].max(), 0) for a, b in enumerate(stops[1:], 1)]
        lengths = apart[np.arange(1, n), parents]
        return cls(rows, parents, stops[1:], np.log(lengths / (np.array(across) + FLOOR) + TINY))

    def pieces(self, cuts: np.ndarray) -> np.ndarray:
        """The piece of each place, when the links of the mask ``cuts`` are taken out."""
        pieces = np.zeros(len(self.rows), np.int64)
        for number, link in enumerate(np.flatnonzero(cuts), 1):
            pieces[link + 1 : self.stops[link]] = number
        return pieces

    def gaps(self) -> np.ndarray:
        """The mask of links to cut."""
        pieces, cuts = DisjointSet(range(len(self.rows))), np.ones(len(self.costs), bool)
        costliest: list[list[float]] = [[] for _ in self.rows]
        n_cuts = len(self.rows)
        while cuts.sum() < n_cuts:  # a piece that has grown may take a link that it refused
            n_cuts = cuts.sum()
            for link in np.flatnonzero(cuts)[np.argsort(self.costs[cuts], kind="stable")].tolist():
                sides, cost = (pieces[link + 1], pieces[int(self.parents[link])]), float(self.costs[link])
                if _evidence(cost, [(pieces.subset_size(side), costliest[side]) for side in sides]) <= 0:
                    pieces.merge(*sides)
                    joined = [cost, *costliest[sides[0]], *costliest[sides[1]]]
                    costliest[pieces[link + 1]], cuts[link] = sorted(joined)[-COSTLIEST:], False
        return cuts

    def coherent(self, cuts: np.ndarray) -> np.ndarray:
        """Whether each piece's links cost clearly less than its cuts. Those of a heap of strays do not."""
        pieces, n_pieces = self.pieces(cuts), cuts.sum() + 1
        ends, cheapest = np.c_[pieces[1:], pieces[self.parents]], np.full(n_pieces, np.inf)
        np.minimum.at(cheapest, ends[cuts], self.costs[cuts, None])
        within = ends[~cuts, 0]
        return np.bincount(within, self.costs[~cuts] + MARGIN - cheapest[within], n_pieces) <= 0

    def best_cut(self) -> tuple[float, np.ndarray]:
        """The evidence for the likeliest cut, however weak, and the mask of the rows beyond it."""
        beyond = self.stops - np.arange(1, len(self.rows))
        smaller = np.minimum(beyond, len(self.rows) - beyond)
        usual = np.sort(self.costs)[-COSTLIEST - 1 :][:COSTLIEST].mean()
        evidence = self.costs - usual - DOUBT / np.sqrt(smaller) - 100 * (smaller < FEWEST_ROWS)
        link = evidence.argmax()
        return evidence[link], np.isin(np.arange(len(self.rows)), self.rows[link + 1 : self.stops[link]])


def _evidence(cost: float, sides: list[tuple[int, list[float]]]) -> float:
    """Positive for a cut between two pieces, each given by its size and its costliest links."""
    sides = sorted((size, links) for size, links in sides if size >= FEWEST_ROWS)
    if not sides:
        return 0.0
    excess = [cost - sum(links) / len(links) for _, links in sides]
    if excess[-1] < 0:  # no more than a step of the larger piece: the smaller is a pause in it
        return excess[-1]
    return sum(excess) / len(excess) - MARGIN - DOUBT / sides[0][0] ** 0.5


def separate(table: Rows, n_sequences: int | None, seed: int) -> np.ndarray:
    """The sequence of each of the distinct rows of ``table``, counted from 0 with the longest first.

    With ``n_sequences`` there are that many. With ``None`` there are as many as the rows show, and some rows
    may be `STRAY`.
    """
    parts = _parts(table, np.arange(table.shape[0]), seed)
    if n_sequences is not None:
        parts = _exactly(table, parts, n_sequences, seed)
    labels = np.full(table.shape[0], STRAY)
    for label, rows in enumerate(sorted(parts, key=lambda rows: (-len(rows), rows.min()))):
        labels[rows] = label
    return labels


def _parts(table: Rows, rows: np.ndarray, seed: int) -> list[np.ndarray]:
    """The sequences among ``rows``. Each piece is looked at again, as it would be alone."""
    if len(rows) <= FEWEST_ROWS:
        return [rows]
    tree, owners = _tree_of(table[rows], seed)
    cuts = tree.gaps()
    pieces = tree.pieces(cuts)[np.argsort(tree.rows)][owners]
    sizes = np.bincount(pieces)
    kept = (sizes >= FEWEST_ROWS) & ((sizes == sizes.max()) | tree.coherent(cuts))
    parts = [rows[pieces == piece] for piece in np.flatnonzero(kept)]
    if len(parts) == 1 and len(parts[0]) > 0.9 * len(rows):  # but for strays, it was just seen alone
        return parts
    return [part for piece in parts for part in _parts(table, piece, seed)]


def _exactly(table: Rows, parts: list[np.ndarray], n_parts: int, seed: int) -> list[np.ndarray]:
    """Give each stray to the nearest part. Then join the nearest parts, or cut at the likeliest gaps."""
    labels = np.full(table.shape[0], STRAY)
    for label, rows in enumerate(parts):
        labels[rows] = label
    strays, kept = np.flatnonzero(labels == STRAY), np.flatnonzero(labels != STRAY)
    if len(strays):
        labels[strays] = labels[kept[pairwise_distances_argmin(table[strays], table[kept])]]
    parts = [np.flatnonzero(labels == label) for label in range(len(parts))]
    if len(parts) > n_parts:
        return _joined(table, labels, n_parts, seed)
    cuts = [_best_cut(table, rows, seed) for rows in parts] if len(parts) < n_parts else []
    while len(parts) < n_parts:
        best = int(np.argmax([evidence for evidence, _ in cuts]))
        rows, beyond = parts.pop(best), cuts.pop(best)[1]
        parts += [rows[beyond], rows[~beyond]]
        cuts += [_best_cut(table, rows, seed) for rows in parts[-2:]]
    return parts


def _best_cut(table: Rows, rows: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    if len(rows) < 2:
        return -np.inf, np.zeros(1, bool)
    tree, owners = _tree_of(table[rows], seed)
    evidence, beyond = tree.best_cut()
    return evidence, beyond[owners]


def _joined(table: Rows, labels: np.ndarray, n_parts: int, seed: int) -> list[np.ndarray]:
    """Join parts until ``n_parts`` are left: first those whose gap is least like a cut."""
    tree, owners = _tree_of(table, seed)
    at = np.empty(len(tree.rows), np.int64)
    at[np.argsort(tree.rows)[owners]] = labels
    tails, heads, sizes = at[1:], at[tree.parents], np.bincount(labels)
    within = [np.sort(tree.costs[(tails == p) & (heads == p)])[-COSTLIEST:] for p in range(len(sizes))]
    links = np.flatnonzero(tails != heads)
    evidence = [
        _evidence(
            tree.costs[e], [(sizes[p], list(within[p])) for p in (tails[e], heads[e]) if len(within[p])]
        )
        for e in links
    ]
    pairs = [(tails[e], heads[e]) for e in links[np.argsort(evidence, kind="stable")]]
    pairs += zip(
        at[np.argsort(tree.rows)[owners]], labels, strict=True
    )  # parts too small to have an exemplar
    groups = DisjointSet(range(len(sizes)))
    for pair in pairs:
        if groups.n_subsets == n_parts:
            break
        groups.merge(*pair)
    return [np.flatnonzero(np.isin(labels, list(group))) for group in groups.subsets()]


def _tree_of(table: Rows, seed: int) -> tuple[Tree, np.ndarray]:
    """The tree through the rows, or through exemplars of them, and the one that stands for each row."""
    n = table.shape[0]
    if n <= EXEMPLARS:
        return Tree.through(table), np.arange(n)
    rng = np.random.default_rng(seed)
    points = fit_components(table, COMPONENTS, rng).project(table)
    pool = np.sort(rng.permutation(n)[:POOL])
    chosen = pool[_farthest_first(points[pool], EXEMPLARS)]
    return Tree.through(table[chosen]), pairwise_distances_argmin(points, points[chosen])


def _farthest_first(points: np.ndarray, count: int) -> np.ndarray:
    """Rows that are each the farthest from those before. A random sample would leave gaps of its own."""
    squares, away, chosen = np.vecdot(points, points), np.full(len(points), np.inf), [0]
    for _ in range(count - 1):
        away = np.minimum(away, squares - points @ (2 * points[chosen[-1]]) + squares[chosen[-1]])
        away[chosen[-1]] = -np.inf
        chosen.append(int(away.argmax()))
    return np.array(chosen)
