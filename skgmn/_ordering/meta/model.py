"""From the user's rows to a fitted model, and what that model makes of later rows.

Data goes one way: check the request, map to coordinates, adjust batches, scale, order and assess, then date
and score.
"""

import dataclasses
from typing import Any

import numpy as np
import torch

from skgmn._common.device import evaluation_device, on_device
from skgmn._common.messages import warn
from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._data.advice import warn_of_units
from skgmn._data.batches import Batches
from skgmn._data.hints import Hints
from skgmn._data.preparation import Recipe
from skgmn._data.table import Dataset, Scaling
from skgmn._data.validation import Rows, check_unit_interval, has_gaps
from skgmn._geometry.novelty import Novelty
from skgmn._geometry.pictures import Shape, are_frames
from skgmn._ordering.batches.confounding import doubted
from skgmn._ordering.batches.correction import Correction
from skgmn._ordering.batches.fitting import BatchFit, fit_batches
from skgmn._ordering.branches import Branches, links_along
from skgmn._ordering.dynamics import Dynamics
from skgmn._ordering.hints.dating import Dating
from skgmn._ordering.hints.stored_dating import TimeRegression
from skgmn._ordering.meta.auto import AUTO, narrowed
from skgmn._ordering.meta.duplicates import best_first, duplicates_of
from skgmn._ordering.meta.methods import METHODS, fit_method
from skgmn._ordering.meta.mixture import MixtureChain, fit_mixture, with_sequences
from skgmn._ordering.meta.older import trail_from_anchors
from skgmn._ordering.methods.curve.chain import CurveChain
from skgmn._ordering.methods.method import Method
from skgmn._ordering.methods.path.chain import PATH
from skgmn._ordering.result import Chain, Result
from skgmn._ordering.space import EUCLIDEAN, Mapped, Space, fit_space
from skgmn._transition.evaluation import Links, links_of
from skgmn._transition.trail import Trail


@dataclasses.dataclass(frozen=True)
class Request:
    """The orderer's parameters, for one fit."""

    method: Method
    metric: Any
    n_sequences: int | str
    settings: Settings
    run: Run

    def features(self, hints: Hints, batches: Batches | None, gaps: bool) -> frozenset[str]:
        """Those of `methods.method.FEATURES` that are asked for."""
        asked = {
            "batches": batches is not None,
            "cyclic": self.settings.cyclic,
            "n_sequences": self.n_sequences != 1,
            "gaps": gaps,
            "metric": self.metric not in ("auto", *EUCLIDEAN),
            "student": self.settings.distribution == "student",
        }
        return hints.names() | {name for name, wanted in asked.items() if wanted}


@dataclasses.dataclass
class Model:
    """The name of the ``method`` used, the way from rows to its table, and its ``chain``.

    The ``trail`` is there for samples and forecasts, and so only where the space leads back to rows.
    """

    method: str
    space: Space
    scaling: Scaling
    chain: Chain
    trail: Trail | None = None
    correction: Correction | None = None
    novelty: Novelty | None = None
    recipe: Recipe | None = None  # what was done to the rows before the fit, by `pseudotime` or the command

    @property
    def declared(self) -> Method:
        return METHODS[self.method]

    @property
    def topology(self) -> Topology:
        return topology_of(self.chain.settings.cyclic)

    def holds_snapshots(self, sequence: int) -> bool:
        """Whether a sequence's rows are snapshots. In a mixture, each sequence has its own method."""
        if isinstance(self.chain, MixtureChain):
            chains = self.chain.chains
            return sequence < len(chains) and isinstance(chains[sequence], CurveChain)
        return self.declared.snapshots

    def check(self, rows: Rows, name: str = "X") -> Rows:
        """Refuse values that the chain has no density for, and warn of counts that it knows only as logs."""
        if self.recipe is not None:
            self.recipe.warn_if_unprepared(rows, name)
        if self.chain.settings.distribution == "bernoulli":
            check_unit_interval(rows, name, self.scaling.span)
        return rows

    def map(self, rows: Rows, run: Run, batches: Batches | None = None, to_order: bool = False) -> Mapped:
        """The rows in the model's space, without the offsets of their batches."""
        mapped = self.space.map(rows, run, to_order)
        return mapped if self.correction is None else self.correction.adjust(mapped, batches)

    def unmap(self, values: np.ndarray, past: Rows, run: Run) -> np.ndarray:
        """Rows in the user's columns for ``values`` that were drawn after the rows ``past``."""
        if self.correction is not None:
            values = self.correction.restore(values, self.space.map(past[-1:], run).table)
        return self.space.unmap(values, past, run)

    def table(self, rows: Rows, run: Run, batches: Batches | None = None) -> Rows:
        """The rows as the chain reads them."""
        return self.scaling.apply(self.map(rows, run, batches).table, np.float32)

    def order(
        self, mapped: Mapped, hints: Hints, n_sequences: int | str, run: Run
    ) -> tuple[np.ndarray, np.ndarray]:
        """The permutation, and each row's sequence."""
        data = Dataset.of(self.scaling.apply(mapped.table, np.float32), hints)
        if n_sequences != 1:
            data = with_sequences(data, n_sequences, self.chain.settings.seed, self.chain)
        order = data.expand([found.order for found in self.chain.order(data, run)])
        return best_first(order, data, mapped.worse), data.given.sequences

    def date(self, dating: Dating | TimeRegression, table: Rows) -> list[np.ndarray]:
        """The time of each scaled row, its interval, and how strange the row is."""
        strangeness = np.zeros(table.shape[0]) if self.novelty is None else self.novelty.strangeness(table)
        return [*dating.predict(table, self.chain, strangeness), strangeness]

    def dynamics(self, device: torch.device) -> Dynamics:
        transition = on_device(self.chain.transition, device)
        branches = self._branches if self.declared.branching else None
        return Dynamics(transition, self.scaling, self.topology, self._trail_near, branches)

    def _trail_near(self, row: np.ndarray) -> Trail | None:
        return self.trail or trail_from_anchors(self.chain, row)

    def _branches(self, table: Rows) -> Branches:
        return self.chain.locate(table).branches


def fit_model(
    rows: Rows, shape: Shape, hints: Hints, request: Request, batches: Batches | None = None
) -> tuple[Model, Result]:
    """Fit checked ``rows``, each of which had this ``shape``."""
    features = request.features(hints, batches, has_gaps(rows))
    request = dataclasses.replace(request, method=narrowed(request.method, features))
    request.method.check(features, request.metric)
    settings = _complete(request, rows, features)
    space, mapped = fit_space(_metric(request, settings, shape), rows, shape, request.run)
    unadjusted = mapped.table
    offsets = None if batches is None else _fit_offsets(space, mapped, shape, batches, hints)
    correction = None if offsets is None else offsets.correction
    if correction is not None:
        mapped = correction.adjust(mapped, batches)
    # A table's likelihood is of its cells as given, so a wild one must be tamed even if it was mended.
    scaling = request.method.scaling(mapped.values if len(shape) < 2 else mapped.table, settings)
    data = Dataset.of(scaling.apply(mapped.table, np.float32), hints)

    # Overlaps are those of steps along a way, and leave no choice.
    method = PATH if request.method is AUTO and space.name == "overlap" else request.method
    settings = settings.in_units_of(scaling.span)
    if request.n_sequences == 1:
        result = fit_method(method, features, data, settings, request.run)
    else:
        result = fit_mixture(method, features, request.n_sequences, data, settings, request.run)
    if space.metric is None and not (correction and correction.projection.reduced):
        warn_of_units(unadjusted, data, scaling.columns, result.as_shares)

    model = Model(result.method, space, scaling, result.chain, correction=correction)
    if offsets is not None:
        result = doubted(result, offsets, hints, model.topology)
    result.order = best_first(result.order, data, mapped.worse)
    result.duplicate_of = duplicates_of(data, mapped.worse)
    result.dating = Dating.fit(data, result.sequences, result.chain, result.as_shares, settings.rng("dating"))
    model.novelty = Novelty.fit(data.table, result.as_shares, settings.rng("novelty"))
    if space.leads_back:
        frames = space.metric is None and are_frames(shape)
        pixels = frames or settings.distribution == "bernoulli"
        model.trail = Trail.of(data.table, _links(model, data, result), pixels, settings.rng("trail"))
    del data
    dynamics = model.dynamics(evaluation_device(request.run.device))
    result.log_likelihood = dynamics.log_likelihood(mapped, result.order, result.sequences)[0]
    return model, result


def _metric(request: Request, settings: Settings, shape: Shape) -> Any:
    """The metric asked for, unless the rows must stay as they are."""
    if settings.distribution == "bernoulli" or "metric" not in request.method.supports:
        return "euclidean"
    # A column that marks one branch would be mended as if it were noise, and a stray as a wild cell.
    several_ways = request.method.branching or request.n_sequences != 1
    return "euclidean" if several_ways and request.metric == "auto" and len(shape) < 2 else request.metric


def _links(model: Model, data: Dataset, result: Result) -> Links:
    """The transitions of the result's order, among the distinct rows."""
    first = np.unique(data.owner[result.order], return_index=True)[1]
    rows = result.order[np.sort(first)]
    orders = np.split(data.owner[rows], np.flatnonzero(np.diff(result.sequences[rows])) + 1)
    if model.declared.branching:
        return links_along(orders, result.branches.only(result.order[first]))
    return links_of(orders, model.topology)


def _fit_offsets(space: Space, mapped: Mapped, shape: Shape, batches: Batches, hints: Hints) -> BatchFit:
    if space.name == "overlap":
        raise ValueError(
            "batches cannot be combined with photos that are matched by their overlap, which no camera's "
            "offset disturbs. Leave batches out, or pass metric='euclidean' to compare pixels."
        )
    return fit_batches(mapped.table, batches, hints, images=len(shape) > 1)


def _complete(request: Request, rows: Rows, features: frozenset[str]) -> Settings:
    """The settings with a distribution that suits the rows. Those that the method ignores are warned of."""
    method = request.method
    settings = method.complete(request.settings, rows)
    if request.settings.distribution == "bernoulli":
        check_unit_interval(rows)
        if "batches" in features:
            raise ValueError(
                "distribution='bernoulli' models values from 0 to 1, and cannot be combined with batches, "
                "whose offsets take them out of that range. Drop one of the two."
            )
        if "metric" in features:
            raise ValueError(
                "distribution='bernoulli' models the columns of X themselves, and cannot be combined with "
                f"metric={request.metric!r}. Drop one of the two."
            )
    for name in method.unused(settings):
        if getattr(settings, name) is not None:
            warn(
                f"{name} is set but unused with method={method.name!r} "
                f"and distribution={settings.distribution!r}."
            )
    return settings
