"""The tree method: noisy snapshots of a process that branches, in order of distance from its root."""

import dataclasses

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import LINE
from skgmn._data.table import Dataset
from skgmn._data.tips import NO_TIP
from skgmn._data.validation import Rows
from skgmn._geometry.components import supported_components
from skgmn._geometry.neighbours import nearest_rows
from skgmn._ordering.branches import links_along, places_before
from skgmn._ordering.hints.apply import Draft, settle
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.methods.method import COMMON_HINTS, Method
from skgmn._ordering.methods.tree import trust
from skgmn._ordering.methods.tree.fitting import TreeFit, fit_tree
from skgmn._ordering.methods.tree.forest import Forest
from skgmn._ordering.methods.tree.tree import Places, Tree
from skgmn._ordering.methods.tree.tuning import TUNING, TreeTuning
from skgmn._ordering.result import Location, Result
from skgmn._ordering.sequence import SequenceOrder
from skgmn._transition.evaluation import Links
from skgmn._transition.fitting import SMALL, TransitionFitter
from skgmn._transition.step import BranchingTransition, StepTransition


@dataclasses.dataclass
class TreeChain:
    """A forest, or the single tree of a model in format 2, and a transition that follows it.

    ``distances`` and ``positions``, both ascending, turn a distance from the root into a position.
    """

    transition: StepTransition
    settings: Settings
    tree: Forest | Tree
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
        _check_names(data)
        found = found or fit_tree(data.table, data.hints, settings, tuning)
        _warn_of_groups(_unconnected_groups(found.points, tuning.neighbours, settings.rng("groups")))
        forest = found.forest
        points = forest.project(data.table)
        places = forest.place(points)
        ordered = _order(data, places)
        plausible = trust.plausible_distances(forest, points, settings.rng("spread"))
        del points
        for one, span in zip(ordered, data.spans, strict=True):
            one.spread = trust.spread(plausible[:, span], data.hints[span])
        orders = [one.order for one in ordered]
        links = links_along(data.join(orders), places.branches)
        transition = _fit_transition(data, links, found, settings, run)
        positions = np.sort(data.positions(orders, LINE))
        chain = cls(transition, settings, forest, np.sort(places.distances), positions)
        result = Result.of(
            TREE.name,
            chain,
            data,
            ordered,
            found.history,
            found.converged,
            progress=chain._progress(places.distances),
            as_shares=forest.power is not None,
            branches=places.branches,
        )
        reliabilities = np.array([trust.reliability(one) for one in ordered])
        return dataclasses.replace(result, reliabilities=reliabilities, tip_names=found.tip_names)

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


def _check_names(data: Dataset) -> None:
    given = data.given.tips
    if len(rows := np.flatnonzero((given != NO_TIP) & (given != data.hints.tips[data.owner]))):
        name = data.given.tip_names.tolist()[given[rows[0]]]
        raise ValueError(f"tips names a row {name!r}, and a copy of it otherwise. Leave one of the two out.")


def _unconnected_groups(points: np.ndarray, n_neighbours: int, rng: np.random.Generator) -> np.ndarray:
    """The sizes of the groups, largest first, in which no row has a near neighbour in another."""
    near = nearest_rows(points, n_neighbours, rng)[0]
    pairs = np.repeat(np.arange(len(near)), near.shape[1]), near.ravel()
    graph = sparse.csr_array((np.ones(near.size), pairs), shape=(len(near),) * 2)
    return np.sort(np.bincount(csgraph.connected_components(graph, directed=False)[1]))[::-1]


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
        entering = trust.link_confidence(
            places.distances[span][order], places.errors[span][order], branches.only(order)
        )
        confidence = np.zeros(len(order))
        np.maximum.at(confidence, before[1:], 1 if dictated(hints) else entering[1:])
        ordered.append(SequenceOrder(order, confidence))
    return ordered


def _fit_transition(
    data: Dataset, links: Links, found: TreeFit, settings: Settings, run: Run
) -> StepTransition:
    """Trace the main tree among the transition's components, and fit the steps along it."""
    n = data.table.shape[0]
    fitter = TransitionFitter(data.table, settings, supported_components(n), run)
    ends, shares, _ = found.main.skeleton.nearest(found.points @ found.main.axes)
    skeleton = found.main.skeleton.moved_to(fitter.points[found.rows], ends, shares)
    knots = np.stack([skeleton.origins, skeleton.nodes[1:]], axis=1).reshape(-1, skeleton.nodes.shape[1])
    steps = np.bincount(ends - 1, minlength=len(skeleton.moves)) * n / len(found.rows) / len(data.spans)
    return fitter.fit_links(links, SMALL, knots, 1 / np.maximum(steps, 1), BranchingTransition)
