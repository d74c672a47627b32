"""The tree method: noisy snapshots of a process that branches, in order of distance from its root."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE, quantiles
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset
from skgmn._data.validation import Rows
from skgmn._geometry.components import supported_components
from skgmn._ordering.branches import Branches, ancestry, links_along, places_before
from skgmn._ordering.hints.apply import Draft, settle
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.methods.method import COMMON_HINTS, Method
from skgmn._ordering.methods.tree.fitting import Places, Tree, TreeFit, fit_tree, unconnected_groups
from skgmn._ordering.methods.tree.tuning import TUNING, TreeTuning
from skgmn._ordering.result import Location, Result
from skgmn._ordering.sequence import SequenceOrder
from skgmn._transition.fitting import SMALL, TransitionFitter
from skgmn._transition.step import BranchingTransition, StepTransition


def forking_tree(data: Dataset, settings: Settings, tuning: TreeTuning = TUNING) -> TreeFit | None:
    """The tree of these snapshots, if they have a marked start and clearly fork or grow both ways from it."""
    if not data.hints.start.any() or all(dictated(data.hints[s]) for s in data.spans):
        return None
    found = fit_tree(data.table, data.hints, settings, tuning)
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
        data: Dataset,
        settings: Settings,
        run: Run,
        found: TreeFit | None = None,
        tuning: TreeTuning = TUNING,
    ) -> Result:
        """``found`` only saves fitting the tree again."""
        found = found or fit_tree(data.table, data.hints, settings, tuning)
        _warn_of_groups(unconnected_groups(found.points, tuning.neighbours, settings.rng("groups")))
        places = found.tree.locate(data.table)
        ordered = _order(data, places)
        plausible = _plausible_distances(data.table, found, places, tuning, settings.rng("spread"))
        for one, span in zip(ordered, data.spans, strict=True):
            one.spread = _spread(plausible[:, span], data.hints[span])
        orders = [one.order for one in ordered]
        transition = _fit_transition(data, data.join(orders), found.tree, places, settings, run)
        positions = np.sort(data.positions(orders, LINE))
        chain = cls(transition, settings, found.tree, np.sort(places.distances), positions)
        as_shares = found.tree.power is not None
        result = Result.of(
            TREE.name,
            chain,
            data,
            ordered,
            found.history,
            found.converged,
            progress=chain._progress(places.distances),
            as_shares=as_shares,
            branches=places.branches,
        )
        return dataclasses.replace(result, tip_names=found.tip_names)

    def order(self, data: Dataset, run: Run) -> list[SequenceOrder]:
        return _order(data, self.tree.locate(data.table))

    def locate(self, rows: Rows) -> Location:
        places = self.tree.locate(rows)
        positions = np.interp(places.distances, self.distances, self.positions)
        progress = self._progress(places.distances)
        return Location(positions, progress, places.branches, places.distances, places.errors**2)

    def _progress(self, distances: np.ndarray) -> np.ndarray:
        return np.interp(distances, self.distances[[0, -1]], [0, 1])


TREE = Method(
    "tree",
    TreeChain.fit,
    COMMON_HINTS | {"tips", "batches", "gaps", "metric", "student"},
    refusals={
        "cyclic": "cannot be combined with cyclic=True or a period: a tree has no loop. Drop one.",
        "n_sequences": "cannot be combined with n_sequences: a tree is one process. "
        "Part the rows first, by labels_, and fit a tree to each part.",
    },
    needs={
        "start": "needs start, since the rows of a tree do not say which of its ends is the root. "
        "Mark one or more of the earliest rows: fit(X, start=mask)."
    },
    snapshots=True,
    branching=True,
)


def _warn_of_groups(sizes: np.ndarray) -> None:
    if len(sizes) > 1:
        shares = ", ".join(f"{share:.0%}" for share in sizes[:5] / sizes.sum()) + ", ..." * (len(sizes) > 5)
        warn(
            f"The rows fall into {len(sizes)} groups ({shares}) that no rows connect. The tree joins them "
            "where they are nearest, which is a guess. Leave out cell types that do not descend from start, "
            "or add rows of the stages between."
        )


def _order(data: Dataset, places: Places) -> list[SequenceOrder]:
    ordered = []
    for span in data.spans:
        hints = data.hints[span]
        branches = places.branches.only(span)
        order = settle(Draft(places.distances[span], places.errors[span] ** 2, directed=True), hints, LINE)
        before = places_before(branches.labels[order], branches.parents)
        entering = _confidence(
            places.distances[span][order], places.errors[span][order], branches.only(order)
        )
        confidence = np.zeros(len(order))
        np.maximum.at(confidence, before[1:], 1 if dictated(hints) else entering[1:])
        ordered.append(SequenceOrder(order, confidence))
    return ordered


def _confidence(distances: np.ndarray, errors: np.ndarray, branches: Branches) -> np.ndarray:
    """For rows in order, the probability that the link into each joins true neighbours.

    Both rows must lie on that way, and any other row of it within √π errors of theirs is as likely.
    """
    ways = ancestry(branches.parents)
    before = places_before(branches.labels, branches.parents)
    rivals = np.empty(len(distances))
    reach = np.sqrt(np.pi) / 2 * errors
    for branch, way in enumerate(ways):
        own = branches.labels == branch
        others = np.sort(distances[(way | ways[:, branch])[branches.labels]])
        ends = np.searchsorted(others, [distances[own] - reach[own], distances[own] + reach[own]], "right")
        rivals[own] = np.maximum(ends[1] - ends[0], 1)
    ahead = np.vecdot(
        branches.fates, ways[~np.isin(np.arange(len(ways)), branches.parents)].T[branches.labels]
    )
    return np.minimum(ahead * ahead[before] / np.maximum(rivals, rivals[before]), 1)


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
    return quantiles(
        np.array([np.argsort(settle(Draft(draw, directed=True), hints, LINE)) for draw in distances])
    )


def _fit_transition(
    data: Dataset, orders: Sequence[np.ndarray], tree: Tree, places: Places, settings: Settings, run: Run
) -> StepTransition:
    """Trace the tree among the transition's components, and fit the steps along it."""
    (n, _) = data.table.shape
    skeleton = tree.skeleton
    fitter = TransitionFitter(data.table, settings, supported_components(n), run)
    ends = np.c_[skeleton.parents[1:], np.arange(1, len(tree.distances))]
    begin, end = tree.distances[ends[places.segments]].T
    shares = ((places.distances - begin) / (end - begin + 1e-12)).clip(0, 1)
    pairs = np.repeat(np.arange(n), 2), ends[places.segments].ravel()
    members = sparse.csr_array((np.c_[1 - shares, shares].ravel(), pairs), shape=(n, len(tree.distances)))
    nodes = np.linalg.solve(members.T @ members + skeleton.laplacian(), members.T @ fitter.points)
    leads = len(orders) / np.maximum(np.bincount(places.segments, minlength=len(ends)), len(orders))
    links = links_along(orders, places.branches)
    return fitter.fit_links(links, SMALL, nodes[ends.ravel()], leads, BranchingTransition)
