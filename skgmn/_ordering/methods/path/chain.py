"""The path method: each row follows from those before it."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from skgmn._common.device import on_device
from skgmn._common.progress import progress
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._data.table import Dataset
from skgmn._data.validation import Rows
from skgmn._geometry.arc_length import progress_of_paths
from skgmn._geometry.components import supported_components
from skgmn._ordering.hints.apply import Draft, finish
from skgmn._ordering.hints.constraints import allowed_ways, dictated
from skgmn._ordering.hints.direction import align, concordance
from skgmn._ordering.hints.phase import set_by_times
from skgmn._ordering.methods.anchors import Anchors
from skgmn._ordering.methods.method import COMMON_HINTS, Method
from skgmn._ordering.methods.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.methods.path.steering import SteeredSearch
from skgmn._ordering.methods.path.tuning import TUNING, PathTuning, among_many
from skgmn._ordering.result import Location, Result
from skgmn._ordering.sequence import SequenceOrder
from skgmn._transition.evaluation import Likelihood
from skgmn._transition.fitting import LARGE, ROUGH, SMALL, TransitionFitter
from skgmn._transition.step import StepTransition

GROUP_ROWS = 1000
"""Sequences that begin within so many rows are steered side by side."""


def rank_each(
    data: Dataset, settings: Settings, run: Run, tuning: PathTuning = TUNING, many: bool | None = None
) -> list[CandidateOrders]:
    """Order each sequence by itself. Whether they are ``many`` is counted, unless that is given."""
    inner = run.within(len(data.spans))
    tunings = _tunings(data, tuning, _are_many(data, tuning) if many is None else many)
    tasks = [
        (data.table[span], data.hints[span], settings, inner, own)
        for span, own in zip(data.spans, tunings, strict=True)
    ]
    return run.on_rows(data.usual_length).map(rank_orders, tasks, "sequences")


@dataclasses.dataclass
class PathChain:
    """A transition with momentum, and the fitted sequences.

    A network that saw ``several`` sequences steers the search; one that saw a single sequence would only
    repeat it. It knows which way time runs if it saw several sequences or was ``timed``. If it saw
    ``many`` of them, short ones need only a brief search.
    """

    transition: StepTransition
    settings: Settings
    several: bool
    timed: bool
    anchors: Anchors | None = None
    many: bool = False

    @classmethod
    def fit(
        cls,
        data: Dataset,
        settings: Settings,
        run: Run,
        own: Sequence[CandidateOrders] = (),
        tuning: PathTuning = TUNING,
    ) -> Result:
        """Train on each sequence's ``own`` best order, improved by the others', and order under that."""
        own = own or rank_each(data, settings, run, tuning)
        topology = topology_of(settings.cyclic)
        several = sum(len(s.cloud) > 1 for s in own) > 1
        timed = any(s.hints.timed for s in own)
        if many := _are_many(data, tuning):
            tuning = dataclasses.replace(tuning, rough_rounds=tuning.rounds_among_many)
        guessing = several and not all(dictated(found.hints) for found in own)
        n = len(data.hints)
        k = min(supported_components(n), tuning.guessed_components if guessing else n)
        fitter = TransitionFitter(data.table, settings, k, run)
        orders = _first_orders(data, own, settings.seed)
        history = _rough_rounds(data, own, orders, fitter, tuning) if guessing else []
        chain = cls(
            fitter.fit(data.join(orders), LARGE if several or timed else SMALL),
            settings,
            several,
            timed,
            many=many,
        )
        ordered = chain._order_all(data, own, run, tuning)
        trained_on = orders
        orders = [found.order for found in ordered]
        likelihood = Likelihood(chain.transition, data.table)
        joined = data.join(orders)
        positions = data.positions(orders, topology)
        along = set_by_times(progress_of_paths(fitter.points, joined, topology), joined, data.hints)
        chain.anchors = Anchors.of(likelihood.embedded(), positions, along, joined, topology)
        longest = max(own, key=lambda found: len(found.cloud))
        if not several and longest.history:
            return Result.of(
                PATH.name, chain, data, ordered, longest.history, longest.converged, progress=along
            )
        history.append(_objective(likelihood, joined, topology))
        converged = len(history) < settings.get("max_iter", tuning.rough_rounds)
        converged |= _changed_share(trained_on, orders) <= settings.get("tol", tuning.changed_share)
        return Result.of(PATH.name, chain, data, ordered, history, converged, progress=along)

    def order(self, data: Dataset, run: Run) -> list[SequenceOrder]:
        return self._order_all(data, rank_each(data, self.settings, run, many=self.many), run, TUNING)

    def locate(self, rows: Rows) -> Location:
        assert self.anchors is not None
        return self.anchors.locate(Likelihood(self.transition, rows).embedded())

    def _order_all(
        self, data: Dataset, own: Sequence[CandidateOrders], run: Run, tuning: PathTuning
    ) -> list[SequenceOrder]:
        searches = _searches(self.transition, data, own, run, _tunings(data, tuning, self.many))
        tasks = [(search,) for _, search in searches]
        groups = run.on_rows(data.usual_length).map(self._order_group, tasks, "ordering")
        return list(itertools.chain(*groups))

    def _order_group(self, steered: SteeredSearch) -> list[SequenceOrder]:
        orders = steered.search() if self.several else [own.ranked[0] for own in steered.own]
        if self.several:  # most will be asked for, and are cheaper together
            steered.totals({i: [order, order[::-1]] for i, order in enumerate(orders) if len(order) > 1})
        return [self._orient(steered, i, order) for i, order in enumerate(orders)]

    def _orient(self, steered: SteeredSearch, i: int, order: np.ndarray) -> SequenceOrder:
        own = steered.own[i]
        rows = steered.part(i).X

        def prefer(ways: Sequence[np.ndarray]) -> np.ndarray:
            nats = (
                steered.totals({i: list(ways)})[i] / len(order) if self.several or self.timed else np.zeros(2)
            )
            if self.several or self.anchors is None:
                return nats
            rising = concordance(lambda some: self.locate(rows[some]).positions, own.topology, ways)
            return nats + steered.tunings[i].position_nats * rising

        return finish(Draft.of_path(order, own.cloud.points), own.hints, own.topology, rows, own.rate, prefer)


PATH = Method(
    "path", PathChain.fit, COMMON_HINTS | {"batches", "cyclic", "n_sequences", "gaps", "metric", "student"}
)


def _are_many(data: Dataset, tuning: PathTuning) -> bool:
    return sum(span.stop - span.start > 2 for span in data.spans) >= tuning.many_sequences


def _tunings(data: Dataset, tuning: PathTuning, many: bool) -> list[PathTuning]:
    return [among_many(tuning, span.stop - span.start) if many else tuning for span in data.spans]


def _searches(
    transition: StepTransition,
    data: Dataset,
    own: Sequence[CandidateOrders],
    run: Run,
    tunings: list[PathTuning],
) -> list[tuple[slice, SteeredSearch]]:
    """Groups of consecutive sequences, each with its search."""
    transition = on_device(transition, run.device)
    spans = data.spans
    firsts = np.unique([span.start // GROUP_ROWS for span in spans], return_index=True)[1]
    groups = [slice(*ends) for ends in itertools.pairwise([*firsts, len(spans)])]
    tables = (data.table[spans[group.start].start : spans[group.stop - 1].stop] for group in groups)
    return [
        (group, SteeredSearch(Likelihood(transition, table), own[group], tunings[group]))
        for group, table in zip(groups, tables, strict=True)
    ]


def _first_orders(data: Dataset, own: Sequence[CandidateOrders], seed: int) -> list[np.ndarray]:
    """Each sequence's own best order, all running the same way."""
    ways = [allowed_ways(found.ranked[0], found.hints, found.topology) for found in own]
    orders = data.join([way[0] for way in ways])
    fixed = np.array([len(way) == 1 for way in ways])
    joined = align(data.table, orders, fixed, own[0].topology, seed)
    return [order - span.start for order, span in zip(joined, data.spans, strict=True)]


def _rough_rounds(
    data: Dataset,
    own: Sequence[CandidateOrders],
    orders: list[np.ndarray],
    fitter: TransitionFitter,
    tuning: PathTuning,
) -> list[float]:
    """Improve ``orders`` in place, under fresh networks too weak to learn a minority's mistakes."""
    settings = fitter.settings
    run = fitter.run.on_rows(data.usual_length)
    history = []
    tunings = _tunings(data, tuning, _are_many(data, tuning))
    for _ in progress(range(settings.get("max_iter", tuning.rough_rounds) - 1), "rounds", run.verbose):
        transition = fitter.fit(data.join(orders), ROUGH)
        before = list(orders)
        tasks = [(search, before[group]) for group, search in _searches(transition, data, own, run, tunings)]
        orders[:] = itertools.chain(*run.map(SteeredSearch.revise, tasks, "ordering"))
        history.append(_objective(Likelihood(transition, data.table), data.join(orders), own[0].topology))
        stalled = len(history) > 2 and history[-1] <= history[-3]
        if stalled or _changed_share(before, orders) <= settings.get("tol", tuning.changed_share):
            break
    return history


def _objective(likelihood: Likelihood, orders: list[np.ndarray], topology: Topology) -> float:
    """The mean log-likelihood of a transition, in the canonical table's units."""
    n_links = sum(topology.n_links(len(order)) for order in orders)
    return float(likelihood.totals(orders, topology).sum() / max(n_links, 1))


def _changed_share(before: list[np.ndarray], after: list[np.ndarray]) -> float:
    """The share of the links that changed. Those of a sequence that turned round all did."""
    changed = np.concatenate(
        [np.diff(np.argsort(b)[a]) % len(a) != 1 for a, b in zip(before, after, strict=True)]
    )
    return float(changed.sum() / max(len(changed), 1))
