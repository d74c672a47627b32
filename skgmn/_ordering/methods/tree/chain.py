"""The tree method: noisy snapshots of a process that branches, in order of distance from its root."""

import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE, quantiles
from skgmn._data.hints import Hints
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._geometry.components import supported_components
from skgmn._ordering.branches import Branches, ancestry, links_along, places_before
from skgmn._ordering.hints.constraints import dictated, impose
from skgmn._ordering.hints.rough_dates import weigh_dates
from skgmn._ordering.methods.tree.fitting import Places, Tree, TreeFit, fit_tree, unconnected_groups
from skgmn._ordering.methods.tree.tuning import TUNING, TreeTuning
from skgmn._ordering.result import Fit, Ordered
from skgmn._transition.fitting import SMALL, TransitionFitter
from skgmn._transition.step import BranchingTransition, StepTransition


def check_tree(hints: Hints, settings: Settings) -> None:
    """Refuse what a tree cannot be."""
    if settings.cyclic:
        raise ValueError("method='tree' cannot be combined with cyclic=True: a tree has no loop. Drop one.")
    if not hints.start.any():
        raise ValueError(
            "method='tree' needs start, since the rows of a tree do not say which of its ends is the root. "
            "Mark one or more of the earliest rows: fit(X, start=mask)."
        )


def forking_tree(batch: Batch, settings: Settings, tuning: TreeTuning = TUNING) -> TreeFit | None:
    """The tree of these snapshots, if they have a marked start and clearly fork or grow both ways from it."""
    if settings.cyclic or not batch.hints.start.any() or all(dictated(batch.hints[s]) for s in batch.spans):
        return None
    found = fit_tree(batch.table, batch.hints, settings, tuning)
    return found if found.clearance > tuning.fork_clearance else None


@dataclasses.dataclass
class TreeChain:
    """A tree, and a transition that follows it.

    ``distances`` and ``positions``, both ascending, turn a distance from the root into a position.
    """

    transition: StepTransition
    settings: Settings
    tree: Tree
    distances: np.ndarray
    positions: np.ndarray

    @classmethod
    def fit(
        cls,
        batch: Batch,
        settings: Settings,
        run: Run,
        found: TreeFit | None = None,
        tuning: TreeTuning = TUNING,
    ) -> Fit:
        """``found`` only saves fitting the tree again."""
        found = found or fit_tree(batch.table, batch.hints, settings, tuning)
        _warn_of_groups(unconnected_groups(found.points, tuning.neighbours, settings.rng("groups")))
        places = found.tree.locate(batch.table)
        ordered = _order(batch, places)
        plausible = _plausible_distances(batch.table, found, places, tuning, settings.rng("spread"))
        for one, span in zip(ordered, batch.spans, strict=True):
            one.spread = _spread(plausible[:, span], batch.hints[span])
        orders = [one.order for one in ordered]
        transition = _fit_transition(batch, batch.join(orders), found.tree, places, settings, run)
        positions = np.sort(batch.positions(orders, LINE))
        chain = cls(transition, settings, found.tree, np.sort(places.distances), positions)
        as_shares = found.tree.power is not None
        return Fit("tree", chain, ordered, found.history, found.converged, as_shares, places.branches)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        return _order(batch, self.tree.locate(batch.table))

    def place(self, rows: Rows) -> np.ndarray:
        return self.locate(rows)[0]

    def branches(self, rows: Rows) -> Branches:
        return self.tree.locate(rows).branches

    def locate(self, rows: Rows) -> tuple[np.ndarray, Branches]:
        """`place` and `branches` in one pass."""
        places = self.tree.locate(rows)
        return np.interp(places.distances, self.distances, self.positions), places.branches


def _warn_of_groups(sizes: np.ndarray) -> None:
    if len(sizes) > 1:
        shares = ", ".join(f"{share:.0%}" for share in sizes[:5] / sizes.sum()) + ", ..." * (len(sizes) > 5)
        warnings.warn(
            f"The rows fall into {len(sizes)} groups ({shares}) that no rows connect. The tree joins them "
            "where they are nearest, which is a guess. Leave out cell types that do not descend from start, "
            "or add rows of the stages between.",
            UserWarning,
            stacklevel=6,
        )


def _order(batch: Batch, places: Places) -> list[Ordered]:
    ordered = []
    for span in batch.spans:
        hints = batch.hints[span]
        branches = places.branches.only(span)
        order = _sorted(weigh_dates(places.distances[span], places.errors[span] ** 2, hints, LINE), hints)
        before = places_before(branches.labels[order], branches.parents)
        entering = _confidence(
            places.distances[span][order], places.errors[span][order], branches.only(order)
        )
        confidence = np.zeros(len(order))
        np.maximum.at(confidence, before[1:], 1 if dictated(hints) else entering[1:])
        parents = np.empty_like(order)
        parents[order] = np.where(before < 0, -1, order[before])
        ordered.append(Ordered(order, confidence, parents=parents))
    return ordered


def _sorted(distances: np.ndarray, hints: Hints) -> np.ndarray:
    return impose(np.argsort(distances, kind="stable"), hints, LINE, may_turn=False)


def _confidence(distances: np.ndarray, errors: np.ndarray, branches: Branches) -> np.ndarray:
    """For rows in order, the probability that the link into each joins true neighbours.

    Both rows must lie on that way, and any other row of it within √π errors of theirs is as likely.
    """
    ways = ancestry(branches.parents)
    before = places_before(branches.labels, branches.parents)
    crowds = np.empty(len(distances))
    reach = np.sqrt(np.pi) / 2 * errors
    for branch, way in enumerate(ways):
        own = branches.labels == branch
        others = np.sort(distances[(way | ways[:, branch])[branches.labels]])
        ends = np.searchsorted(others, [distances[own] - reach[own], distances[own] + reach[own]], "right")
        crowds[own] = np.maximum(ends[1] - ends[0], 1)
    ahead = np.vecdot(
        branches.fates, ways[~np.isin(np.arange(len(ways)), branches.parents)].T[branches.labels]
    )
    return np.minimum(ahead * ahead[before] / np.maximum(crowds, crowds[before]), 1)


def _plausible_distances(
    table: Rows, found: TreeFit, places: Places, tuning: TreeTuning, rng: np.random.Generator
) -> np.ndarray:
    """Draws (s, n) of each row's distance: on the tree or a rival, and give or take the row's own error.

    A row outside the fitted sample moves to a rival as does the fitted row next to it on its branch.
    """
    keys = places.branches.labels + quantiles(places.distances)
    fitted = found.rows[np.argsort(keys[found.rows])]
    beside = np.searchsorted(keys[fitted], keys).clip(max=len(fitted) - 1)
    odds = softmax(-np.r_[0, found.trails] / tuning.temperature).cumsum()
    drawn = np.searchsorted(odds, (np.arange(tuning.n_plausible) + 0.5) / tuning.n_plausible)
    draws = places.distances + places.errors * rng.standard_normal((len(drawn), len(keys)))
    for number in np.setdiff1d(drawn, 0):
        moved = found.rivals[number - 1].locate(table[fitted]).distances - places.distances[fitted]
        draws[drawn == number] += moved[beside]
    return draws


def _spread(distances: np.ndarray, hints: Hints) -> np.ndarray:
    return quantiles(np.array([np.argsort(_sorted(draw, hints)) for draw in distances]))


def _fit_transition(
    batch: Batch, orders: Sequence[np.ndarray], tree: Tree, places: Places, settings: Settings, run: Run
) -> StepTransition:
    """Trace the tree among the transition's components, and fit the steps along it."""
    (n, _) = batch.table.shape
    skeleton = tree.skeleton
    fitter = TransitionFitter(batch.table, settings, supported_components(n), run)
    ends = np.c_[skeleton.parents[1:], np.arange(1, len(tree.distances))]
    begin, end = tree.distances[ends[places.segments]].T
    shares = ((places.distances - begin) / (end - begin + 1e-12)).clip(0, 1)
    pairs = np.repeat(np.arange(n), 2), ends[places.segments].ravel()
    members = sparse.csr_array((np.c_[1 - shares, shares].ravel(), pairs), shape=(n, len(tree.distances)))
    nodes = np.linalg.solve(members.T @ members + skeleton.laplacian(), members.T @ fitter.points)
    leads = len(orders) / np.maximum(np.bincount(places.segments, minlength=len(ends)), len(orders))
    links = links_along(orders, places.branches)
    return fitter.fit_links(links, SMALL, nodes[ends.ravel()], leads, BranchingTransition)
