"""The path method: each row follows from those before it."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np

from skgmn._chain import steering
from skgmn._chain.anchors import Anchors
from skgmn._chain.confidence import link_confidence
from skgmn._chain.constraints import both_ways, dictated, obeys
from skgmn._chain.direction import Prefer, align, concordance, settle
from skgmn._chain.learning import LARGE, SMALL, learn
from skgmn._chain.likelihood import Reader
from skgmn._chain.linear import Survey, shared_links, survey
from skgmn._chain.settings import Fit, Ordered, Run, Settings
from skgmn._chain.table import Batch
from skgmn._common.device import on_device
from skgmn._common.state import stored
from skgmn._common.validation import Rows
from skgmn._transition.step import StepTransition

ROUNDS, TOLERANCE = 5, 0.01
"""With several sequences, training ends when a round changes no more than this share of the links."""

POSITION_NATS = 0.25
"""What agreement with the fitted positions is worth per link, beside a network that saw one sequence."""


def survey_all(batch: Batch, settings: Settings, run: Run) -> list[Survey]:
    """Order each sequence by itself."""
    inner = run.within(len(batch.spans))
    return run.map(
        survey, [(batch.table[s], batch.hints[s], settings, inner) for s in batch.spans], "sequences"
    )


@stored("path chain")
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
        """Alternate between training on the current orders and ordering under the result."""
        surveys, cyclic = surveys or survey_all(batch, settings, run), settings.cyclic
        several, timed = sum(len(s.cloud) > 1 for s in surveys) > 1, any(s.hints.timed for s in surveys)
        orders = _first_orders(batch, surveys, settings)
        history, converged = (
            ([], True) if several else (surveys[0].history, all(s.converged for s in surveys))
        )
        for _ in range(settings.get("max_iter", ROUNDS)):
            transition = learn(
                batch.table, batch.join(orders), settings, LARGE if several or timed else SMALL, run
            )
            chain = cls(transition, settings, several, timed)
            ordered = chain._order(batch, surveys, run)
            changed = _share_changed(orders, [found.order for found in ordered])
            orders = [found.order for found in ordered]
            if several or not history:
                total = chain._reader(batch.table, run).totals(batch.join(orders), cyclic).sum()
                history.append(total / max(len(batch.hints) - len(orders) * (not cyclic), 1))
            if not several or (converged := changed <= settings.get("tol", TOLERANCE)):
                break
        points = Reader(transition, batch.table).embedded()
        chain.anchors = Anchors.of(points, batch.positions(orders, cyclic), batch.join(orders), cyclic)
        return Fit(
            "path", chain, ordered if several else chain._order(batch, surveys, run), history, converged
        )

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        return self._order(batch, survey_all(batch, self.settings, run), run)

    def place(self, rows: Rows) -> np.ndarray:
        assert self.anchors is not None
        return self.anchors.place(Reader(self.transition, rows).embedded())

    def _reader(self, rows: Rows, run: Run) -> Reader:
        return Reader(on_device(self.transition, run.device), rows)

    def _order(self, batch: Batch, surveys: list[Survey], run: Run) -> list[Ordered]:
        transition = on_device(self.transition, run.device)
        tasks = [
            (Reader(transition, batch.table[span]), s) for span, s in zip(batch.spans, surveys, strict=True)
        ]
        return run.map(self._order_one, tasks, "ordering")

    def _order_one(self, reader: Reader, found: Survey) -> Ordered:
        order = (steering.search if self.several else steering.choose)(reader, found)
        trust = partial(link_confidence, found.cloud, found.hints, found.proposals)
        return settle(order, reader.X, found.hints, self.settings.cyclic, trust, self._prefer(reader))

    def _prefer(self, reader: Reader) -> Prefer:
        cyclic = self.settings.cyclic

        def prefer(ways: Sequence[np.ndarray]) -> np.ndarray:
            nats = np.zeros(2)
            if self.several or self.timed:
                nats += reader.totals(ways, cyclic, outside_weight=steering.outside_weight(reader)) / len(
                    ways[0]
                )
            if not self.several and self.anchors is not None:
                nats += POSITION_NATS * concordance(lambda rows: self.place(reader.X[rows]), cyclic)(ways)
            return nats

        return prefer


def _first_orders(batch: Batch, surveys: list[Survey], settings: Settings) -> list[np.ndarray]:
    """Each sequence's own best order, all running the same way."""
    cyclic, orders, fixed = settings.cyclic, [], []
    for found in surveys:
        ways = [way for way in both_ways(found.ranked[0], found.hints, cyclic) if obeys(way, found.hints)]
        orders.append(ways[0])
        fixed.append(len(ways) == 1 or (len(ways[0]) > 1 and dictated(found.hints)))
    joined = align(batch.table, batch.join(orders), np.array(fixed), cyclic, settings.seed)
    return [order - span.start for order, span in zip(joined, batch.spans, strict=True)]


def _share_changed(before: list[np.ndarray], after: list[np.ndarray]) -> float:
    kept = [shared_links(a, b, False)[:-1] for a, b in zip(before, after, strict=True)]
    return float((~np.concatenate(kept)).sum() / max(sum(map(len, kept)), 1))
