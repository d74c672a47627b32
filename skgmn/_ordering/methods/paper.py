"""The paper's method: train by its Algorithm 2, and order by its Algorithm 1."""

import contextlib
import dataclasses
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skgmn._common.device import at_rest, on_device
from skgmn._common.settings import Run, Settings
from skgmn._common.threads import torch_threads
from skgmn._common.topology import Topology, topology_of
from skgmn._data.hints import Hints
from skgmn._data.table import Dataset, Scaling
from skgmn._data.validation import Rows
from skgmn._geometry.arc_length import progress_of_paths
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.components import STEP_COMPONENTS, Components, fit_components
from skgmn._ordering.hints.apply import Draft, finish
from skgmn._ordering.hints.constraints import for_shape, impose
from skgmn._ordering.hints.direction import concordance
from skgmn._ordering.hints.phase import set_by_times
from skgmn._ordering.methods.anchors import Anchors
from skgmn._ordering.methods.method import COMMON_HINTS, Method
from skgmn._ordering.result import Location, Result
from skgmn._ordering.sequence import SequenceOrder
from skgmn._ordering.trust.confidence import rate_links
from skgmn._search.greedy import greedy_order
from skgmn._transition.episodes import DROPOUT, LEARNING_RATE, Schedule, new_network, train_episodes
from skgmn._transition.evaluation import Likelihood
from skgmn._transition.variational import VariationalTransition

WIDE = 256
"""Layers of this width train faster on several threads."""


@dataclasses.dataclass(frozen=True)
class PaperTuning:
    """The paper's schedule, and when to stop."""

    batch_size: int = 500
    batch_steps: int = 10
    episodes: int = 100
    whole_rows: int = 2000  # Algorithm 1 orders this many rows at once, or batch_size if that is more
    patience: int = 10  # training on one batch ends when its order has stood for so many steps,
    tolerance: float = 1e-4  # and the bound rose by no more than this
    largest: float = 10.0  # a table with larger values is centred, and divided by its spread


TUNING = PaperTuning()


@dataclasses.dataclass
class PaperChain:
    """The paper's network, and the fitted sequences as principal ``components``.

    ``directed`` lets the network's direction stand. Only a file of format 1 can say otherwise.
    """

    transition: VariationalTransition
    settings: Settings
    directed: bool
    components: Components
    anchors: Anchors | None = None

    @classmethod
    def fit(cls, data: Dataset, settings: Settings, run: Run) -> Result:
        rng = settings.rng("paper")
        groups = data.hints.members()
        d = data.table.shape[1]
        hidden = settings.get("hidden_layer_sizes", (int(np.clip(8 * d, 32, 512)),))
        sigma = None if settings.distribution == "bernoulli" else settings.get("sigma", _spread(data.table))
        latent_dim = settings.get("latent_dim", max(1, min(hidden, default=0) // 4))
        network = new_network(d, hidden, latent_dim, settings.get("dropout", DROPOUT), sigma, rng)
        arranger = _Arranger(data, settings)
        schedule = _schedule(settings, groups)
        with torch_threads() if max(hidden, default=0) >= WIDE else contextlib.nullcontext():
            history = train_episodes(
                network,
                data.table,
                groups,
                schedule,
                learning_rate=settings.get("learning_rate", LEARNING_RATE),
                device=run.device,
                rng=rng,
                cyclic=settings.cyclic,
                arrange=arranger,
                stop=arranger.converged,
                verbose=run.verbose,
            )
        components = fit_components(data.table, STEP_COMPONENTS, rng)
        chain = cls(at_rest(network), settings, True, components)
        ordered = chain._order(data, run, [arranger.orders.get(span.start) for span in data.spans])
        orders = [found.order for found in ordered]
        topology = topology_of(settings.cyclic)
        positions = data.positions(orders, topology)
        points = components.project(data.table)
        joined = data.join(orders)
        along = set_by_times(progress_of_paths(points, joined, topology), joined, data.hints)
        chain.anchors = Anchors.of(points, positions, along, joined, topology)
        if min(map(len, groups)) <= _most_rows(settings):  # where sequences share rows, places are ambiguous
            ordered = chain.order(data, run)
        converged = arranger.n_stood > schedule.batch_steps  # the last episode, and the check that follows it
        return Result.of(PAPER.name, chain, data, ordered, history or [0.0], converged, progress=along)

    def order(self, data: Dataset, run: Run) -> list[SequenceOrder]:
        """The order of the rows' fitted positions competes, so the rows of `fit` get its order again."""
        places = self.locate(data.table).positions
        return self._order(data, run, [np.argsort(places[span], kind="stable") for span in data.spans])

    def _order(self, data: Dataset, run: Run, incumbents: Sequence[np.ndarray | None]) -> list[SequenceOrder]:
        network = on_device(self.transition, run.device)
        tasks = [
            (Likelihood(network, data.table[span]), data.hints[span], incumbent)
            for span, incumbent in zip(data.spans, incumbents, strict=True)
        ]
        return run.on_rows(data.usual_length).map(self._order_one, tasks, "ordering")

    def locate(self, rows: Rows) -> Location:
        assert self.anchors is not None
        return self.anchors.locate(self.components.project(rows))

    def _order_one(self, likelihood: Likelihood, hints: Hints, incumbent: np.ndarray | None) -> SequenceOrder:
        rows = likelihood.X
        topology = topology_of(self.settings.cyclic)
        cloud = Cloud.of(rows, None, self.settings.seed)
        rate = partial(rate_links, cloud, topology, hints)
        prefer = partial(concordance, lambda some: self.locate(rows[some]).positions, topology)
        order = self._search(likelihood, hints, topology, incumbent)
        if topology.closed and not hints.placing:
            order = np.roll(order, -order.argmin())  # so that one loop is always cut at one link
        draft = Draft.of_path(order, cloud.points)
        return finish(draft, hints, topology, rows, rate, _as_found if self.directed else prefer)

    def _search(
        self, likelihood: Likelihood, hints: Hints, topology: Topology, incumbent: np.ndarray | None
    ) -> np.ndarray:
        """Algorithm 1 on the whole sequence; on a long one, on a block of similar rows at a time."""
        size = self.settings.get("batch_size", TUNING.batch_size)
        if len(hints) <= _most_rows(self.settings):
            return _greedy(-likelihood.pairwise(likelihood), hints, topology, incumbent)
        parts: list[np.ndarray] = []
        for block in _blocks(self.components.project(likelihood.X), np.arange(len(hints)), size):
            rows = np.r_[parts[-1][-1], block] if parts else block  # a block goes on from the one before
            part = Likelihood(likelihood.transition, likelihood.X[rows])
            order = greedy_order(-part.pairwise(part), starts=np.zeros(1, int) if parts else None)
            parts.append(rows[order[bool(parts) :]])
        return np.concatenate(parts)


def _with_distribution(settings: Settings, rows: Rows) -> Settings:
    """``"auto"`` is a Bernoulli head for pixels and other values in 0..1."""
    if settings.distribution != "auto":
        return settings
    pixels = rows.dtype == np.uint8 and settings.sigma is None
    bits = pixels or (rows.min() >= 0 and rows.max() <= 1)
    return dataclasses.replace(settings, distribution="bernoulli" if bits else "gaussian")


def _scaling(rows: Rows, settings: Settings) -> Scaling:
    """Bytes become pixels in 0..1. Other rows stay as they are, unless they would overflow the network."""
    plain = Scaling.fit(rows, rescale=False)
    peak = max(float(rows.max()), -float(rows.min()))
    if rows.dtype == np.uint8 and peak > 1:
        return dataclasses.replace(plain, span=255.0)
    if peak <= TUNING.largest or not len(plain.columns):
        return plain
    shrunk = dataclasses.replace(plain, span=peak).apply(rows)
    centre = plain.low if sparse.issparse(rows) else peak * shrunk.mean(axis=0)
    return Scaling(plain.columns, centre, peak * _spread(shrunk))


def _unused(settings: Settings) -> tuple[str, ...]:
    return ("n_components", "sigma") if settings.distribution == "bernoulli" else ("n_components",)


PAPER = Method(
    "paper",
    PaperChain.fit,
    COMMON_HINTS | {"cyclic", "n_sequences"},
    refusals={
        "gaps": "takes no NaN. Use another method, or put an imputer in front.",
        "metric": "models the columns of X themselves, and cannot be combined with metric={metric!r}. "
        "Drop one of the two.",
        "student": "has no Student-t head. Use distribution='gaussian' or 'bernoulli'.",
    },
    unused=_unused,
    complete=_with_distribution,
    scaling=_scaling,
)


def _most_rows(settings: Settings) -> int:
    """The longest sequence that Algorithm 1 orders at once."""
    return max(TUNING.whole_rows, settings.get("batch_size", TUNING.batch_size))


def _as_found(ways: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([1, 0])


def _spread(table: Rows) -> float:
    """The root mean variance of the columns."""
    if not table.shape[1]:
        return 1.0
    variances = mean_variance_axis(table, 0)[1] if sparse.issparse(table) else table.var(axis=0, dtype=float)
    return float(np.sqrt(variances.mean())) or 1.0


def _schedule(settings: Settings, groups: list[np.ndarray]) -> Schedule:
    """By default one step an episode on a set that fits one batch, and otherwise enough to see every row."""
    size = settings.get("batch_size", TUNING.batch_size)
    longest = max(map(len, groups))
    one_batch = len(groups) == 1 and longest <= size
    enough = sum(-(-len(rows) // size) for rows in groups)
    return Schedule(
        size,
        settings.get("batch_overlap", size // 10),
        settings.get("batch_steps", 1 if one_batch else TUNING.batch_steps),
        settings.get("max_iter", max(TUNING.episodes, enough)),
    )


def _greedy(costs: np.ndarray, hints: Hints, topology: Topology, incumbent: np.ndarray | None) -> np.ndarray:
    hints = for_shape(hints, topology)
    starts = np.flatnonzero(hints.start) if hints.start.any() else None
    return impose(
        greedy_order(costs, cyclic=topology.closed, incumbent=incumbent, starts=starts), hints, topology
    )


def _blocks(points: np.ndarray, rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Halve ``rows`` along their widest component until each part fits ``size``."""
    if len(rows) <= size:
        return [rows]
    rows = rows[np.argsort(points[rows, points[rows].var(axis=0).argmax()], kind="stable")]
    return [block for half in np.array_split(rows, 2) for block in _blocks(points, half, size)]


class _Arranger:
    """Algorithm 1 under the hints, keeping track of how long the order of one batch has stood."""

    def __init__(self, data: Dataset, settings: Settings) -> None:
        self.hints = data.hints
        self.settings = settings
        self.lengths = {span.start: span.stop - span.start for span in data.spans}
        self.orders: dict[int, np.ndarray] = {}  # the last of each whole sequence, by its first row
        self.costs: list[float] = []  # at each step since the order last changed
        self.n_stood = math.inf  # steps since then

    def __call__(self, rows: np.ndarray, costs: np.ndarray, last: np.ndarray | None) -> np.ndarray:
        whole = self.lengths.get(rows[0]) == len(rows)
        last = self.orders.get(rows[0]) if whole else last
        order = _greedy(costs, self.hints[rows], topology_of(self.settings.cyclic), last)
        if whole:
            self.orders[rows[0]] = order
        self.n_stood = self.n_stood + 1 if last is not None and np.array_equal(order, last) else 0
        if not self.n_stood or len(rows) < len(self.hints):
            self.costs.clear()
        self.costs.append(float(costs[order[:-1], order[1:]].mean()))
        return order

    def converged(self) -> bool:
        if len(self.costs) < 2 * TUNING.patience:
            return False
        earlier, later = np.reshape(self.costs[-2 * TUNING.patience :], (2, TUNING.patience)).mean(axis=1)
        return bool(earlier - later <= self.settings.get("tol", TUNING.tolerance))
