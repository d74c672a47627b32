"""The path method: each row follows from those before it."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np

from skgmn._common.device import on_device
from skgmn._common.progress import progress
from skgmn._common.settings import Run, Settings
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._ordering.confidence import link_confidence
from skgmn._ordering.constraints import allowed_ways, dictated
from skgmn._ordering.direction import align, concordance, settle
from skgmn._ordering.path import steering
from skgmn._ordering.path.linear import Survey, default_components, survey
from skgmn._ordering.placing import Anchors
from skgmn._ordering.result import Fit, Ordered
from skgmn._transition.evaluation import Reader
from skgmn._transition.fitting import LARGE, ROUGH, SMALL, Teacher
from skgmn._transition.step import StepTransition

ROUNDS, TOLERANCE = 7, 0.01
"""With several sequences, the rough rounds end when one changes no more than this share of the links."""

GUESSED_COMPONENTS = 16
"""Where several orders are guesses, weaker components teach the network their mistakes."""

POSITION_NATS = 0.25
"""What agreement with the fitted positions is worth per link, beside a network that saw one sequence."""


def survey_all(batch: Batch, settings: Settings, run: Run) -> list[Survey]:
    """Order each sequence by itself."""
    inner = run.within(len(batch.spans))
    tasks = [(batch.table[span], batch.hints[span], settings, inner) for span in batch.spans]
    return run.map(survey, tasks, "sequences")


@dataclasses.dataclass
class PathChain:
    """A transition with momentum, and the fitted sequences.

    A network that saw ``several`` sequences steers the search. One that saw a single sequence would only
    repeat it, so it just chooses among the orders that the batch itself leaves open. It knows which way
    time runs if it saw several sequences or was ``timed``.
    """

    transition: StepTransition
    settings: Settings
    several: bool
    timed: bool
    anchors: Anchors | None = None

    @classmethod
    def fit(cls, batch: Batch, settings: Settings, run: Run, surveys: list[Survey] | None = None) -> Fit:
        """Train on each sequence's own best order, improved by the others', and order under the result."""
        surveys, cyclic = surveys or survey_all(batch, settings, run), settings.cyclic
        several, timed = sum(len(s.cloud) > 1 for s in surveys) > 1, any(s.hints.timed for s in surveys)
        guessing = several and not all(dictated(found.hints) for found in surveys)
        k = min(default_components(len(batch.hints)), GUESSED_COMPONENTS if guessing else len(batch.hints))
        teacher, orders = Teacher(batch.table, settings, k, run), _first_orders(batch, surveys, settings)
        longest = max(surveys, key=lambda found: len(found.cloud))
        history = _rough_rounds(batch, surveys, orders, teacher) if guessing else []
        transition = teacher.teach(batch.join(orders), LARGE if several or timed else SMALL)
        chain = cls(transition, settings, several, timed)
        ordered = chain._order(batch, surveys, run)
        trained_on, orders = orders, [found.order for found in ordered]
        points = Reader(transition, batch.table).embedded()
        chain.anchors = Anchors.of(points, batch.positions(orders, cyclic), batch.join(orders), cyclic)
        if not several:  # the anchors may now have a say in the direction
            ordered = chain._order(batch, surveys, run)
        if not several and longest.history:
            return Fit("path", chain, ordered, longest.history, longest.converged)
        history.append(_objective(Reader(transition, batch.table), batch, orders, cyclic))
        converged = len(history) < settings.get("max_iter", ROUNDS) or _settled(trained_on, orders, settings)
        return Fit("path", chain, ordered, history, converged)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        return self._order(batch, survey_all(batch, self.settings, run), run)

    def place(self, rows: Rows) -> np.ndarray:
        assert self.anchors is not None
        return self.anchors.place(Reader(self.transition, rows).embedded())

    def _order(self, batch: Batch, surveys: list[Survey], run: Run) -> list[Ordered]:
        return run.map(self._order_one, _tasks(self.transition, batch, surveys, run), "ordering")

    def _order_one(self, reader: Reader, found: Survey) -> Ordered:
        order = (steering.search if self.several else steering.choose)(reader, found)
        trust = partial(link_confidence, found.cloud, found.hints, found.proposals)
        return settle(
            order, reader.X, found.hints, self.settings.cyclic, trust, partial(self._prefer, reader)
        )

    def _prefer(self, reader: Reader, ways: Sequence[np.ndarray]) -> np.ndarray:
        nats, cyclic = np.zeros(2), self.settings.cyclic
        if self.several or self.timed:
            nats += steering.totals(reader, ways, cyclic) / len(ways[0])
        if not self.several and self.anchors is not None:
            nats += POSITION_NATS * concordance(lambda rows: self.place(reader.X[rows]), cyclic, ways)
        return nats


def _tasks(transition: StepTransition, batch: Batch, surveys: list[Survey], run: Run) -> list[tuple]:
    transition = on_device(transition, run.device)
    return [
        (Reader(transition, batch.table[s]), found) for s, found in zip(batch.spans, surveys, strict=True)
    ]


def _first_orders(batch: Batch, surveys: list[Survey], settings: Settings) -> list[np.ndarray]:
    """Each sequence's own best order, all running the same way."""
    ways = [allowed_ways(found.ranked[0], found.hints, settings.cyclic) for found in surveys]
    orders, fixed = batch.join([way[0] for way in ways]), np.array([len(way) == 1 for way in ways])
    joined = align(batch.table, orders, fixed, settings.cyclic, settings.seed)
    return [order - span.start for order, span in zip(joined, batch.spans, strict=True)]


def _rough_rounds(
    batch: Batch, surveys: list[Survey], orders: list[np.ndarray], teacher: Teacher
) -> list[float]:
    """Improve ``orders`` in place, under fresh networks too weak to learn a minority's mistakes."""
    settings, run, history = teacher.settings, teacher.run, []
    for _ in progress(range(settings.get("max_iter", ROUNDS) - 1), "rounds", run.verbose):
        transition = teacher.teach(batch.join(orders), ROUGH)
        before = list(orders)
        tasks = [
            (*task, order)
            for task, order in zip(_tasks(transition, batch, surveys, run), before, strict=True)
        ]
        orders[:] = run.map(steering.revise, tasks, "ordering")
        history.append(_objective(Reader(transition, batch.table), batch, orders, settings.cyclic))
        if _settled(before, orders, settings) or (len(history) > 2 and history[-1] <= history[-3]):
            break
    return history


def _objective(reader: Reader, batch: Batch, orders: list[np.ndarray], cyclic: bool) -> float:
    """The mean log-likelihood of a transition, in the canonical table's units."""
    n_links = len(batch.hints) - len(orders) * (not cyclic)
    return float(reader.totals(batch.join(orders), cyclic).sum() / max(n_links, 1))


def _settled(before: list[np.ndarray], after: list[np.ndarray], settings: Settings) -> bool:
    """Whether few enough links changed. Those of a sequence that turned round all did."""
    kept = np.concatenate(
        [np.diff(np.argsort(b)[a]) % len(a) == 1 for a, b in zip(before, after, strict=True)]
    )
    return bool((~kept).sum() <= settings.get("tol", TOLERANCE) * len(kept))
