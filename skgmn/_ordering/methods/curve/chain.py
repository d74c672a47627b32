"""The curve method: rows are noisy snapshots of a smooth process, and their order is their projection's."""

import dataclasses
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, quantiles, topology_of
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset
from skgmn._data.validation import Rows
from skgmn._geometry.cloud import DENSE_ROWS, Cloud
from skgmn._geometry.components import supported_components
from skgmn._geometry.vectors import TINY
from skgmn._ordering.branches import Branches
from skgmn._ordering.hints.apply import Draft, finish
from skgmn._ordering.hints.constraints import agreement, both_ways, dictated, for_shape, keep_times
from skgmn._ordering.hints.direction import ascends
from skgmn._ordering.hints.phase import set_by_times
from skgmn._ordering.methods.curve.fitting import Curve, CurveFit, fit_curve
from skgmn._ordering.methods.curve.tuning import TUNING, CurveTuning
from skgmn._ordering.methods.method import COMMON_HINTS, Method
from skgmn._ordering.methods.snapshots import in_the_middle
from skgmn._ordering.result import Location, Result
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.trust.confidence import rate_links
from skgmn._transition.fitting import SMALL, TransitionFitter
from skgmn._transition.step import StepTransition


@dataclasses.dataclass
class CurveChain:
    """A curve, and a transition that follows it.

    A row's key is its place on the curve times ``sign``, so that keys rise with time; on a loop they
    count from ``origin``. ``keys`` ascend, and are turned into ``positions`` and ``progress``.
    """

    transition: StepTransition
    settings: Settings
    curve: Curve
    sign: int
    origin: float
    keys: np.ndarray
    positions: np.ndarray
    progress: np.ndarray

    @classmethod
    def fit(
        cls,
        data: Dataset,
        settings: Settings,
        run: Run,
        found: CurveFit | None = None,
        clouds: Sequence[Cloud] = (),
        tuning: CurveTuning = TUNING,
    ) -> Result:
        """The curve already ``found`` and the sequences' ``clouds`` only save computing them again."""
        found = found or fit_curve(data.table, data.hints, settings, None, tuning)
        topology = topology_of(settings.cyclic)
        curve = found.curve
        places = found.curve.project(data.table)
        sign = _sign(data, places, topology)
        ordered = _order(data, sign * places, curve, settings, run, clouds)
        for one, span in zip(ordered, data.spans, strict=True):
            if not dictated(data.hints[span]):
                one.spread = _spread(found, places[span], sign, one.order, data.hints[span], topology)
        orders = [one.order for one in ordered]
        fitter = TransitionFitter(data.table, settings, supported_components(len(places)), run)
        transition = fitter.fit(data.join(orders), SMALL, curve=True)
        positions = data.positions(orders, topology)
        origin = float(sign * places[positions.argmin()]) if topology.closed else 0.0
        keys = (sign * places - origin) % 1 if topology.closed else sign * places
        progress = _progress(sign * found.length_at(places), keys, topology)
        progress = set_by_times(progress, [np.argsort(keys)], data.hints)
        first = progress[keys.argmin()]
        rising = first + np.sort(topology.wrap(progress - first))
        chain = cls(transition, settings, curve, sign, origin, np.sort(keys), np.sort(positions), rising)
        if not topology.closed and data.hints.start.any():
            _warn_of_middle(chain.locate(data.table[data.hints.start]).positions, data.hints.start.mean())
        as_shares = curve.power is not None
        return Result.of(
            CURVE.name,
            chain,
            data,
            ordered,
            found.history,
            found.converged,
            progress=progress,
            as_shares=as_shares,
        )

    def order(self, data: Dataset, run: Run) -> list[SequenceOrder]:
        return _order(data, self.sign * self.curve.project(data.table), self.curve, self.settings, run)

    def locate(self, rows: Rows) -> Location:
        keys = self.sign * self.curve.project(rows) - self.origin
        if self.settings.cyclic:
            keys = (keys + 1e-12) % 1 - 1e-12  # rounding must not send the first row to the far end
            positions = np.interp(keys, np.r_[self.keys, 1], np.r_[self.positions, 1])
            progress = np.interp(keys, np.r_[self.keys, 1], np.r_[self.progress, self.progress[0] + 1]) % 1
        else:
            positions = np.interp(keys, self.keys, self.positions)
            progress = np.interp(keys, self.keys, self.progress)
        variances = np.full(len(keys), self.curve.variance)
        return Location(positions, progress, Branches.single(len(keys)), keys, variances)


CURVE = Method(
    "curve",
    CurveChain.fit,
    COMMON_HINTS | {"batches", "cyclic", "n_sequences", "gaps", "metric", "student"},
    snapshots=True,
)


def _progress(lengths: np.ndarray, keys: np.ndarray, topology: Topology) -> np.ndarray:
    """``lengths`` along the curve, counted from the row with the least key. On a line, the last has 1."""
    progress = topology.wrap(lengths - lengths[keys.argmin()])
    return progress if topology.closed else progress / (progress.max() or 1)


def _warn_of_middle(marked: np.ndarray, share: float) -> None:
    middle = float(np.median(marked))
    if in_the_middle(middle, share):
        warn(
            f"The rows marked start lie in the middle of the curve, at position {middle:.2f}, so the order "
            "cannot begin with them all. If the process grows both ways from them, use method='tree'."
        )


def _sign(data: Dataset, places: np.ndarray, topology: Topology) -> int:
    """Whether time runs with the curve or against it: by the hints, or else by the fixed rule."""
    orders = [np.argsort(places[span], kind="stable") for span in data.spans]
    lead = 0.0
    for span, order in zip(data.spans, orders, strict=True):
        hints = for_shape(data.hints[span], topology)
        forward, backward = both_ways(order, hints, topology)
        lead += agreement(forward, hints) - agreement(backward, hints)
    return 1 if lead > 1e-9 or (lead >= -1e-9 and ascends(data.table, data.join(orders))) else -1


def _spread(
    found: CurveFit, places: np.ndarray, sign: int, order: np.ndarray, hints: Hints, topology: Topology
) -> np.ndarray:
    """Plausible quantiles of one sequence's rows, which keep its known times."""
    spread = topology.wrap(sign * found.spread(places, sign * quantiles(np.argsort(order))))
    return keep_times(spread, hints) if hints.timed and not topology.closed else spread


def _order(
    data: Dataset, keys: np.ndarray, curve: Curve, settings: Settings, run: Run, clouds: Sequence[Cloud] = ()
) -> list[SequenceOrder]:
    """Sort each sequence by its keys."""
    parts = zip_longest(data.spans, clouds)
    tasks = [
        (data.table[span], data.hints[span], keys[span], curve, settings, cloud) for span, cloud in parts
    ]
    return run.on_rows(data.usual_length).map(_order_one, tasks, "ordering")


def _order_one(
    rows: Rows, hints: Hints, keys: np.ndarray, curve: Curve, settings: Settings, cloud: Cloud | None
) -> SequenceOrder:
    def rising(ways: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([np.mean(np.diff(keys[way]) > 0) for way in ways])

    def rate(order: np.ndarray) -> SequenceOrder:
        if len(order) <= DENSE_ROWS or dictated(hints):
            known = cloud or Cloud.of(rows, settings.n_components, settings.seed)
            return rate_links(known, topology, hints, order, n_orders=0)
        # Among so many rows, only the noise along the curve matters. It is one unit of the curve's length.
        blur = len(order) / (np.linalg.norm(np.diff(curve.nodes, axis=0), axis=1).sum() + TINY)
        gaps = topology.apart(topology.steps(keys, order)).clip(0, 1)
        return SequenceOrder(order, np.r_[(1 - gaps) / np.hypot(1, np.sqrt(np.pi) * blur), 0][: len(order)])

    topology = topology_of(settings.cyclic)
    return finish(Draft(keys, np.full(len(keys), curve.variance)), hints, topology, rows, rate, rising)
