"""Telling mixed sequences apart, by cutting the cheapest path through their rows.

A link's cost is the log of its length over its rows' partial correlation. Given all other rows, only true
neighbours correlate, so a gap in one scene is costly even where it is hardly longer than a step. As in
Felzenszwalb and Huttenlocher's segmentation of images, pieces grow along their cheapest links, and a link is
cut where it costs clearly more than the costliest ones within the pieces on its two sides.
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, cut_tree, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from skgmn._data.validation import Rows
from skgmn._geometry.cloud import partial_correlations
from skgmn._geometry.components import fit_components
from skgmn._geometry.vectors import typical
from skgmn._ordering.meta.clearance import gaps_between
from skgmn._search.symmetric import shortest_path

STRAY = -1

FEWEST_ROWS = 5
"""A piece with fewer rows is strays."""

HEAP = 12
"""So is one with fewer than this, if they are all unlike."""

RIDGE = 0.3
"""The noise allowed for, in squared distances to a row's nearest rows."""

FLOOR = 0.02
"""The partial correlation that is chance."""

FROZEN = 0.01
"""Rows within this share of a typical distance count as one. A heap of them would split each correlation."""

ACROSS = 0.25
"""This share of a link's cost is that of the cheapest pair across it: a path may just be wrongly joined."""

COSTLIEST = 3
"""A piece is judged by the mean of so many links, so that one stray within it does not hide a gap."""

MARGIN = 1.0
"""A cut exceeds those links by this much, as chosen on mixtures of real clips against single sets."""

DOUBT = 3.0
"""It also exceeds them by this, over the root of the smaller piece's rows."""

EXEMPLARS = 2500
"""The most rows on the path."""

POOL = 12_000
"""Of more, they are spread evenly over a random pool of so many."""

COMPONENTS = 64
"""The principal components in which they are spread."""


def separate(table: Rows, n_sequences: int | None, seed: int) -> np.ndarray:
    """The sequence of each of the distinct rows of ``table``, counted from 0 with the longest first.

    With ``n_sequences`` there are that many. With ``None`` there are as many as the rows show, and some rows
    may be `STRAY`.
    """
    parts = _parts(table, np.arange(table.shape[0]), seed)
    if n_sequences is not None:
        parts = _exactly(table, parts, n_sequences, seed)
    elif len(parts) > 1:
        parts = _without_slight_gaps(table, parts)
    return _labels(sorted(parts, key=lambda rows: (-len(rows), rows.min())), table.shape[0])


def _without_slight_gaps(table: Rows, parts: list[np.ndarray]) -> list[np.ndarray]:
    """Join parts that lie a mere step apart, as the calm and the busy stretches of one clip do."""
    wholes = DisjointSet(range(len(parts)))
    gaps = gaps_between(table, parts)
    for part in np.flatnonzero(gaps.slight).tolist():
        wholes.merge(part, int(gaps.nearest[part]))
    return [np.concatenate([parts[part] for part in sorted(whole)]) for whole in wholes.subsets()]


def _labels(parts: list[np.ndarray], n_rows: int) -> np.ndarray:
    labels = np.full(n_rows, STRAY)
    for label, rows in enumerate(parts):
        labels[rows] = label
    return labels


def _parts(table: Rows, rows: np.ndarray, seed: int, sifted: bool = False) -> list[np.ndarray]:
    """The sequences among ``rows``. Each piece is looked at again, as it would be alone."""
    if len(rows) <= FEWEST_ROWS:
        return [rows]
    places, costs = _path_through(table[rows], seed)
    cuts = _gaps(costs)
    pieces = np.r_[0, np.cumsum(cuts)][places]
    sizes = np.bincount(pieces, minlength=cuts.sum() + 1)
    kept = (sizes >= min(sizes.max(), HEAP)) | ((sizes >= FEWEST_ROWS) & _coherent(costs, cuts))
    if kept.sum() == 1 and sizes.max() > 0.9 * len(rows):  # but for strays, it was just seen alone
        return [rows[kept[pieces]]]
    if not (kept.all() or sifted):  # the path may have left a sequence only to visit a stray
        return _parts(table, rows[kept[pieces]], seed, sifted=True)
    return [part for piece in np.flatnonzero(kept) for part in _parts(table, rows[pieces == piece], seed)]


def _gaps(costs: np.ndarray) -> np.ndarray:
    """The mask of the links of a path to cut."""
    pieces = DisjointSet(range(len(costs) + 1))
    cuts = np.ones(len(costs), bool)
    costliest: list[list[float]] = [[] for _ in pieces]
    n_cuts = len(pieces)
    while cuts.sum() < n_cuts:  # a piece that has grown may take a link that it refused
        n_cuts = cuts.sum()
        for link in np.flatnonzero(cuts)[np.argsort(costs[cuts], kind="stable")].tolist():
            sides = (pieces[link], pieces[link + 1])
            cost = float(costs[link])
            if not _is_gap(cost, [(pieces.subset_size(side), costliest[side]) for side in sides]):
                pieces.merge(*sides)
                joined = [cost, *costliest[sides[0]], *costliest[sides[1]]]
                costliest[pieces[link]] = sorted(joined)[-COSTLIEST:]
                cuts[link] = False
    return cuts


def _is_gap(cost: float, sides: list[tuple[int, list[float]]]) -> bool:
    """Whether to cut a link between two pieces, each given by its size and its costliest links."""
    sides = sorted((size, links) for size, links in sides if size >= FEWEST_ROWS)
    excess = [cost - sum(links) / len(links) for _, links in sides]
    if not sides or excess[-1] < 0:  # no more than a step of the larger piece: the smaller is a pause in it
        return False
    # The larger piece has more say in favour of a cut: the smaller may be a heap of strays.
    weighted = sum(size * value for (size, _), value in zip(sides, excess, strict=True)) / sum(
        s for s, _ in sides
    )
    return max(sum(excess) / len(excess), weighted) > MARGIN + DOUBT / sides[0][0] ** 0.5


def _coherent(costs: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Whether each piece's links cost clearly less than its cuts. Those of a heap of strays do not."""
    ends = np.r_[np.inf, costs[cuts], np.inf]
    within = np.cumsum(cuts)[~cuts]
    cheaper = np.minimum(ends[:-1], ends[1:])
    return np.bincount(within, costs[~cuts] + MARGIN - cheaper[within], len(cheaper)) <= 0


def _exactly(table: Rows, parts: list[np.ndarray], n_parts: int, seed: int) -> list[np.ndarray]:
    """Join the nearest parts, or cut at the likeliest gaps. Then give each stray to the nearest part."""
    if sum(map(len, parts)) < n_parts:
        parts = [np.arange(table.shape[0])]
    if len(parts) > n_parts:
        parts = _joined(table, parts, n_parts)
    cuts = [_best_cut(table[rows], seed) for rows in parts if len(parts) < n_parts]
    while len(parts) < n_parts:
        best = int(np.argmax([evidence for evidence, _ in cuts]))
        rows = parts.pop(best)
        beyond = cuts.pop(best)[1]
        parts += [rows[beyond], rows[~beyond]]
        cuts += [_best_cut(table[rows], seed) for rows in parts[-2:] if len(parts) < n_parts]
    labels = _labels(parts, table.shape[0])
    strays = np.flatnonzero(labels == STRAY)
    kept = np.flatnonzero(labels != STRAY)
    if len(strays):
        labels[strays] = labels[kept[pairwise_distances_argmin(table[strays], table[kept])]]
    return [np.flatnonzero(labels == label) for label in range(n_parts)]


def _best_cut(table: Rows, seed: int) -> tuple[float, np.ndarray]:
    """The evidence for the likeliest cut, however weak, and the mask of the rows beyond it."""
    if table.shape[0] < 2:
        return -np.inf, np.zeros(1, bool)
    places, costs = _path_through(table, seed)
    smaller = np.minimum(np.arange(len(costs)), np.arange(len(costs))[::-1]) + 1
    usual = np.sort(costs)[-COSTLIEST - 1 :][:COSTLIEST].mean()
    evidence = costs - usual - DOUBT / np.sqrt(smaller) - 100 * (smaller < FEWEST_ROWS)
    return evidence.max(), places > evidence.argmax()


def _joined(table: Rows, parts: list[np.ndarray], n_parts: int) -> list[np.ndarray]:
    """Single linkage of the parts."""
    some = [rows[:: 1 + len(rows) * len(parts) // EXEMPLARS] for rows in parts]
    apart = euclidean_distances(table[np.concatenate(some)])
    firsts = np.cumsum([0, *map(len, some[:-1])])
    gaps = np.minimum.reduceat(np.minimum.reduceat(apart, firsts), firsts, axis=1)
    groups = cut_tree(linkage(squareform(gaps, checks=False), "single"), n_parts)[:, 0]
    return [np.concatenate([parts[i] for i in np.flatnonzero(groups == group)]) for group in range(n_parts)]


def _path_through(table: Rows, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place on a cheap path, and the costs of its links. Many rows share an exemplar's place."""
    rng = np.random.default_rng(seed)
    owners = np.arange(table.shape[0])
    if len(owners) > EXEMPLARS:
        points = fit_components(table, COMPONENTS, rng).project(table)
        pool = np.sort(rng.permutation(owners)[:POOL])
        chosen = pool[_farthest_first(points[pool], EXEMPLARS)]
        table = table[chosen]
        owners = pairwise_distances_argmin(points, points[chosen])
        owners[chosen] = np.arange(EXEMPLARS)
    apart = euclidean_distances(table).astype(np.float64)
    apart = (apart + apart.T) / (2 * typical(apart))
    distinct, copied = np.unique((apart < FROZEN).argmax(axis=1), return_inverse=True)
    if len(distinct) >= 4 * FEWEST_ROWS:
        apart = apart[np.ix_(distinct, distinct)]
        owners = copied[owners]
    spacing = np.sort(apart, axis=1)[:, 1:3].mean(axis=1)
    affinity = partial_correlations(np.exp(-(apart**2)) + np.diag(RIDGE * spacing**2 + 1e-10))
    costs = np.log((apart + 1e-9) / (np.maximum(affinity, 0) + FLOOR))
    order = shortest_path(costs, cyclic=False, rng=rng, effort=0.3)
    return np.argsort(order)[owners], _link_costs(costs[np.ix_(order, order)])


def _link_costs(costs: np.ndarray) -> np.ndarray:
    """Of the path that visits the rows of this matrix in turn."""
    across = np.minimum.accumulate(np.minimum.accumulate(costs[:, ::-1], axis=1)[:, ::-1], axis=0)
    return (1 - ACROSS) * costs.diagonal(1) + ACROSS * across.diagonal(1)


def _farthest_first(points: np.ndarray, count: int) -> np.ndarray:
    """Rows that are each the farthest from those before. A random sample would leave gaps of its own."""
    squares = np.vecdot(points, points)
    away = np.full(len(points), np.inf)
    chosen = [0]
    for _ in range(count - 1):
        away = np.minimum(away, squares - points @ (2 * points[chosen[-1]]) + squares[chosen[-1]])
        away[chosen[-1]] = -np.inf
        chosen.append(int(away.argmax()))
    return np.array(chosen)
