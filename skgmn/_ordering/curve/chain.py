"""The curve method: rows are noisy snapshots of a smooth process, and their order is their projection's."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._data.hints import Hints
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.components import supported_components
from skgmn._ordering.confidence import link_confidence
from skgmn._ordering.constraints import agreement, both_ways, for_shape
from skgmn._ordering.curve.fitting import Curve, fit_curve
from skgmn._ordering.curve.hints import dated_keys
from skgmn._ordering.curve.tuning import TUNING, CurveTuning
from skgmn._ordering.direction import ascends, orient
from skgmn._ordering.result import Fit, Ordered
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
        path: np.ndarray | None = None,
        clouds: Sequence[Cloud] = (),
        tuning: CurveTuning = TUNING,
    ) -> Fit:
        """``path`` is an order to try among the starts. ``clouds`` only saves computing them again."""
        topology = topology_of(settings.cyclic)
        curve, history, converged = fit_curve(batch.table, batch.hints, settings, path, tuning)
        places = curve.project(batch.table)
        sign = _sign(batch, places, topology)
        weighed = dated_keys(sign * places, curve.nodes, batch.hints, topology)
        ordered = _order(batch, weighed, settings, run, clouds)
        orders = [found.order for found in ordered]
        fitter = TransitionFitter(batch.table, settings, supported_components(len(places)), run)
        transition = fitter.fit(batch.join(orders), SMALL, curve=True)
        positions = batch.positions(orders, topology)
        origin = float(sign * places[positions.argmin()]) if topology.closed else 0.0
        keys = (sign * places - origin) % 1 if topology.closed else sign * places
        chain = cls(transition, settings, curve, sign, origin, np.sort(keys), np.sort(positions))
        return Fit("curve", chain, ordered, history, converged, as_shares=curve.power is not None)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        keys, topology = self.sign * self.curve.project(batch.table), topology_of(self.settings.cyclic)
        return _order(batch, dated_keys(keys, self.curve.nodes, batch.hints, topology), self.settings, run)

    def place(self, rows: Rows) -> np.ndarray:
        keys = self.sign * self.curve.project(rows) - self.origin
        if not self.settings.cyclic:
            return np.interp(keys, self.keys, self.positions)
        keys = (keys + 1e-12) % 1 - 1e-12  # rounding must not send the first row to the far end
        return np.interp(keys, np.r_[self.keys, 1], np.r_[self.positions, 1])


def _sign(batch: Batch, places: np.ndarray, topology: Topology) -> int:
    """Whether time runs with the curve or against it: by the hints, or else by the fixed rule."""
    orders, lead = [np.argsort(places[span], kind="stable") for span in batch.spans], 0.0
    for span, order in zip(batch.spans, orders, strict=True):
        hints = for_shape(batch.hints[span], topology)
        forward, backward = both_ways(order, hints, topology)
        lead += agreement(forward, hints) - agreement(backward, hints)
    return 1 if lead > 1e-9 or (lead >= -1e-9 and ascends(batch.table, batch.join(orders))) else -1


def _order(
    batch: Batch, keys: np.ndarray, settings: Settings, run: Run, clouds: Sequence[Cloud] = ()
) -> list[Ordered]:
    """Sort each sequence by its keys."""
    parts = zip_longest(batch.spans, clouds)
    tasks = [(batch.table[span], batch.hints[span], keys[span], settings, cloud) for span, cloud in parts]
    return run.map(_order_one, tasks, "ordering")


def _order_one(
    rows: Rows, hints: Hints, keys: np.ndarray, settings: Settings, cloud: Cloud | None
) -> Ordered:
    def rising(ways: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([np.mean(np.diff(keys[way]) > 0) for way in ways])

    topology = topology_of(settings.cyclic)
    cloud = cloud or Cloud.of(rows, settings.n_components, settings.seed)
    trust = partial(link_confidence, cloud, topology, hints, ())
    return orient(np.argsort(keys, kind="stable"), rows, hints, topology, trust, rising)
