"""The path method: each row follows from those before it."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from skgmn._common.device import on_device
from skgmn._common.progress import progress
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._geometry.components import supported_components
from skgmn._ordering.constraints import allowed_ways, dictated
from skgmn._ordering.direction import align, concordance, orient
from skgmn._ordering.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.path.steering import SteeredSearch
from skgmn._ordering.path.tuning import TUNING, PathTuning
from skgmn._ordering.placing import Anchors
from skgmn._ordering.result import Fit, Ordered
from skgmn._ordering.rough_dates import rejoin_by_dates
from skgmn._transition.evaluation import Likelihood
from skgmn._transition.fitting import LARGE, ROUGH, SMALL, TransitionFitter
from skgmn._transition.step import StepTransition


def rank_each(
    batch: Batch, settings: Settings, run: Run, tuning: PathTuning = TUNING
) -> list[CandidateOrders]:
    """Order each sequence by itself."""
    inner = run.within(len(batch.spans))
    tasks = [(batch.table[span], batch.hints[span], settings, inner, tuning) for span in batch.spans]
    return run.map(rank_orders, tasks, "sequences")


@dataclasses.dataclass
class PathChain:
    """A transition with momentum, and the fitted sequences.

    A network that saw ``several`` sequences steers the search; one that saw a single sequence would only
    repeat it. It knows which way time runs if it saw several sequences or was ``timed``.
    """

    transition: StepTransition
    settings: Settings
    several: bool
    timed: bool
    anchors: Anchors | None = None

    @classmethod
    def fit(
        cls,
        batch: Batch,
        settings: Settings,
        run: Run,
        own: Sequence[CandidateOrders] = (),
        tuning: PathTuning = TUNING,
    ) -> Fit:
        """Train on each sequence's ``own`` best order, improved by the others', and order under that."""
        own, topology = own or rank_each(batch, settings, run, tuning), topology_of(settings.cyclic)
        several, timed = sum(len(s.cloud) > 1 for s in own) > 1, any(s.hints.timed for s in own)
        guessing, n = several and not all(dictated(found.hints) for found in own), len(batch.hints)
        k = min(supported_components(n), tuning.guessed_components if guessing else n)
        fitter, orders = (
            TransitionFitter(batch.table, settings, k, run),
            _first_orders(batch, own, settings.seed),
        )
        history = _rough_rounds(batch, own, orders, fitter, tuning) if guessing else []
        chain = cls(
            fitter.fit(batch.join(orders), LARGE if several or timed else SMALL), settings, several, timed
        )
        ordered = run.map(chain._order_one, _searches(chain.transition, batch, own, run, tuning), "ordering")
        trained_on, orders = orders, [found.order for found in ordered]
        likelihood, joined = Likelihood(chain.transition, batch.table), batch.join(orders)
        chain.anchors = Anchors.of(likelihood.embedded(), batch.positions(orders, topology), joined, topology)
        longest = max(own, key=lambda found: len(found.cloud))
        if not several and longest.history:
            return Fit("path", chain, ordered, longest.history, longest.converged)
        history.append(_objective(likelihood, joined, topology))
        converged = len(history) < settings.get("max_iter", tuning.rough_rounds)
        converged |= _changed_share(trained_on, orders) <= settings.get("tol", tuning.changed_share)
        return Fit("path", chain, ordered, history, converged)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        own = rank_each(batch, self.settings, run)
        return run.map(self._order_one, _searches(self.transition, batch, own, run, TUNING), "ordering")

    def place(self, rows: Rows) -> np.ndarray:
        assert self.anchors is not None
        return self.anchors.place(Likelihood(self.transition, rows).embedded())

    def _order_one(self, steered: SteeredSearch) -> Ordered:
        own, rows = steered.own, steered.likelihood.X

        def prefer(ways: Sequence[np.ndarray]) -> np.ndarray:
            nats = steered.totals(ways) / len(ways[0]) if self.several or self.timed else np.zeros(2)
            if self.several or self.anchors is None:
                return nats
            rising = concordance(lambda some: self.place(rows[some]), own.topology, ways)
            return nats + steered.tuning.position_nats * rising

        order = steered.search() if self.several else own.ranked[0]
        order = rejoin_by_dates(order, own.cloud.points, own.hints, own.topology)
        return orient(order, rows, own.hints, own.topology, own.rate, prefer)


def _searches(
    transition: StepTransition, batch: Batch, own: Sequence[CandidateOrders], run: Run, tuning: PathTuning
) -> list[tuple[SteeredSearch]]:
    transition = on_device(transition, run.device)
    parts = zip(batch.spans, own, strict=True)
    return [(SteeredSearch(Likelihood(transition, batch.table[span]), one, tuning),) for span, one in parts]


def _first_orders(batch: Batch, own: Sequence[CandidateOrders], seed: int) -> list[np.ndarray]:
    """Each sequence's own best order, all running the same way."""
    ways = [allowed_ways(found.ranked[0], found.hints, found.topology) for found in own]
    orders, fixed = batch.join([way[0] for way in ways]), np.array([len(way) == 1 for way in ways])
    joined = align(batch.table, orders, fixed, own[0].topology, seed)
    return [order - span.start for order, span in zip(joined, batch.spans, strict=True)]


def _rough_rounds(
    batch: Batch,
    own: Sequence[CandidateOrders],
    orders: list[np.ndarray],
    fitter: TransitionFitter,
    tuning: PathTuning,
) -> list[float]:
    """Improve ``orders`` in place, under fresh networks too weak to learn a minority's mistakes."""
    settings, run, history = fitter.settings, fitter.run, []
    for _ in progress(range(settings.get("max_iter", tuning.rough_rounds) - 1), "rounds", run.verbose):
        transition, before = fitter.fit(batch.join(orders), ROUGH), list(orders)
        tasks = zip(_searches(transition, batch, own, run, tuning), before, strict=True)
        orders[:] = run.map(SteeredSearch.revise, [(*task, order) for task, order in tasks], "ordering")
        history.append(_objective(Likelihood(transition, batch.table), batch.join(orders), own[0].topology))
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
