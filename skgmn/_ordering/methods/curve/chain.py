"""The curve method: rows are noisy snapshots of a smooth process, and their order is their projection's."""

import dataclasses
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, quantiles, topology_of
from skgmn._data.hints import Hints
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._geometry.cloud import DENSE_ROWS, Cloud
from skgmn._geometry.components import supported_components
from skgmn._geometry.vectors import TINY
from skgmn._ordering.hints.constraints import agreement, both_ways, dictated, for_shape, keep_times
from skgmn._ordering.hints.direction import ascends, orient
from skgmn._ordering.methods.curve.fitting import Curve, CurveFit, fit_curve
from skgmn._ordering.methods.curve.hints import dated_keys
from skgmn._ordering.methods.curve.tuning import TUNING, CurveTuning
from skgmn._ordering.result import Fit, Ordered
from skgmn._ordering.trust.confidence import rate_links
from skgmn._transition.fitting import SMALL, TransitionFitter
from skgmn._transition.step import StepTransition

FEWEST_ROWS = 4
"""Fewer distinct rows are their own curve, which is the path."""


@dataclasses.dataclass
class CurveChain:
    """A curve, and a transition that follows it.

    A row's key is its place on the curve times ``sign``, so that keys rise with time; on a loop they
    count from ``origin``. ``keys`` and ``positions``, both ascending, turn a key into a position.
    """

    transition: StepTransition
    settings: Settings
    curve: Curve
    sign: int
    origin: float
    keys: np.ndarray
    positions: np.ndarray

    @classmethod
    def fit(
        cls,
        batch: Batch,
        settings: Settings,
        run: Run,
        found: CurveFit | None = None,
        clouds: Sequence[Cloud] = (),
        tuning: CurveTuning = TUNING,
    ) -> Fit:
        """The curve already ``found`` and the sequences' ``clouds`` only save computing them again."""
        found = found or fit_curve(batch.table, batch.hints, settings, None, tuning)
        topology = topology_of(settings.cyclic)
        curve = found.curve
        places = found.curve.project(batch.table)
        sign = _sign(batch, places, topology)
        ordered = _order(batch, sign * places, curve, settings, run, clouds)
        for one, span in zip(ordered, batch.spans, strict=True):
            if not dictated(batch.hints[span]):
                one.spread = _spread(found, places[span], sign, one.order, batch.hints[span], topology)
        orders = [one.order for one in ordered]
        fitter = TransitionFitter(batch.table, settings, supported_components(len(places)), run)
        transition = fitter.fit(batch.join(orders), SMALL, curve=True)
        positions = batch.positions(orders, topology)
        origin = float(sign * places[positions.argmin()]) if topology.closed else 0.0
        keys = (sign * places - origin) % 1 if topology.closed else sign * places
        chain = cls(transition, settings, curve, sign, origin, np.sort(keys), np.sort(positions))
        return Fit("curve", chain, ordered, found.history, found.converged, as_shares=curve.power is not None)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        return _order(batch, self.sign * self.curve.project(batch.table), self.curve, self.settings, run)

    def place(self, rows: Rows) -> np.ndarray:
        keys = self.sign * self.curve.project(rows) - self.origin
        if not self.settings.cyclic:
            return np.interp(keys, self.keys, self.positions)
        keys = (keys + 1e-12) % 1 - 1e-12  # rounding must not send the first row to the far end
        return np.interp(keys, np.r_[self.keys, 1], np.r_[self.positions, 1])


def _sign(batch: Batch, places: np.ndarray, topology: Topology) -> int:
    """Whether time runs with the curve or against it: by the hints, or else by the fixed rule."""
    orders = [np.argsort(places[span], kind="stable") for span in batch.spans]
    lead = 0.0
    for span, order in zip(batch.spans, orders, strict=True):
        hints = for_shape(batch.hints[span], topology)
        forward, backward = both_ways(order, hints, topology)
        lead += agreement(forward, hints) - agreement(backward, hints)
    return 1 if lead > 1e-9 or (lead >= -1e-9 and ascends(batch.table, batch.join(orders))) else -1


def _spread(
    found: CurveFit, places: np.ndarray, sign: int, order: np.ndarray, hints: Hints, topology: Topology
) -> np.ndarray:
    """Plausible quantiles of one sequence's rows, which keep its known times."""
    spread = topology.wrap(sign * found.spread(places, sign * quantiles(np.argsort(order))))
    return keep_times(spread, hints.times) if hints.timed and not topology.closed else spread


def _order(
    batch: Batch, keys: np.ndarray, curve: Curve, settings: Settings, run: Run, clouds: Sequence[Cloud] = ()
) -> list[Ordered]:
    """Sort each sequence by its keys."""
    keys = dated_keys(keys, curve.nodes, batch.hints, topology_of(settings.cyclic))
    parts = zip_longest(batch.spans, clouds)
    tasks = [
        (batch.table[span], batch.hints[span], keys[span], curve, settings, cloud) for span, cloud in parts
    ]
    return run.map(_order_one, tasks, "ordering")


def _order_one(
    rows: Rows, hints: Hints, keys: np.ndarray, curve: Curve, settings: Settings, cloud: Cloud | None
) -> Ordered:
    def rising(ways: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([np.mean(np.diff(keys[way]) > 0) for way in ways])

    def rate(order: np.ndarray) -> Ordered:
        if len(order) <= DENSE_ROWS or dictated(hints):
            known = cloud or Cloud.of(rows, settings.n_components, settings.seed)
            return rate_links(known, topology, hints, order, n_orders=0)
        # Among so many rows, only the noise along the curve matters. It is one unit of the curve's length.
        blur = len(order) / (np.linalg.norm(np.diff(curve.nodes, axis=0), axis=1).sum() + TINY)
        gaps = topology.apart(topology.steps(keys, order)).clip(0, 1)
        return Ordered(order, np.r_[(1 - gaps) / np.hypot(1, np.sqrt(np.pi) * blur), 0][: len(order)])

    topology = topology_of(settings.cyclic)
    return orient(np.argsort(keys, kind="stable"), rows, hints, topology, rate, rising)
