"""The paper's method: train by its Algorithm 2, and order by its Algorithm 1."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skgmn._common.device import at_rest, on_device
from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._data.table import Batch
from skgmn._data.validation import Rows
from skgmn._geometry.components import Components, fit_components
from skgmn._ordering.confidence import link_confidence
from skgmn._ordering.constraints import for_shape, impose
from skgmn._ordering.direction import concordance, settle
from skgmn._ordering.path.linear import MOST_COMPONENTS
from skgmn._ordering.path.proposals import Cloud
from skgmn._ordering.placing import Anchors
from skgmn._ordering.result import Fit, Ordered
from skgmn._search.greedy import greedy_order
from skgmn._transition.episodes import DROPOUT, LEARNING_RATE, Schedule, new_network, train_episodes
from skgmn._transition.evaluation import Reader
from skgmn._transition.variational import VariationalTransition

BATCH_SIZE, BATCH_STEPS, EPISODES = 500, 10, 100

WHOLE_ROWS = 2000
"""Algorithm 1 orders up to this many rows at once, or ``batch_size`` if that is more."""

PATIENCE, TOLERANCE = 10, 1e-4
"""Training on one batch ends when its order has stood for so many steps, and the bound barely rose."""


@dataclasses.dataclass
class PaperChain:
    """The paper's network, and the fitted sequences as principal ``components``."""

    transition: VariationalTransition
    settings: Settings
    directed: bool
    components: Components
    anchors: Anchors | None = None

    @classmethod
    def fit(cls, batch: Batch, settings: Settings, run: Run) -> Fit:
        rng, groups, d = settings.rng("paper"), batch.hints.members(), batch.table.shape[1]
        hidden = settings.get("hidden_layer_sizes", (int(np.clip(8 * d, 32, 512)),))
        sigma = None if settings.distribution == "bernoulli" else settings.get("sigma", _spread(batch.table))
        latent_dim = settings.get("latent_dim", max(1, min(hidden, default=0) // 4))
        network = new_network(d, hidden, latent_dim, settings.get("dropout", DROPOUT), sigma, rng)
        arranger = _Arranger(batch.hints, settings)
        history = train_episodes(
            network,
            batch.table,
            groups,
            _schedule(settings, groups),
            learning_rate=settings.get("learning_rate", LEARNING_RATE),
            device=run.device,
            rng=rng,
            cyclic=settings.cyclic,
            arrange=arranger,
            stop=arranger.settled,
            verbose=run.verbose,
        )
        directed = sum(len(rows) > 1 for rows in groups) > 1 or batch.hints.timed
        components = fit_components(batch.table, MOST_COMPONENTS, rng)
        chain = cls(at_rest(network), settings, directed, components)
        found = chain._search(batch, run)
        orders = [ordered.order for ordered in chain._settle(batch, found, run)]
        positions = batch.positions(orders, settings.cyclic)
        chain.anchors = Anchors.of(
            components.project(batch.table), positions, batch.join(orders), settings.cyclic
        )
        return Fit("paper", chain, chain._settle(batch, found, run), history or [0.0], not arranger.changing)

    def order(self, batch: Batch, run: Run) -> list[Ordered]:
        return self._settle(batch, self._search(batch, run), run)

    def place(self, rows: Rows) -> np.ndarray:
        assert self.anchors is not None
        return self.anchors.place(self.components.project(rows))

    def _search(self, batch: Batch, run: Run) -> list[np.ndarray]:
        network = on_device(self.transition, run.device)
        tasks = [(Reader(network, batch.table[span]), batch.hints[span]) for span in batch.spans]
        return run.map(self._search_one, tasks, "ordering")

    def _search_one(self, reader: Reader, hints: Hints) -> np.ndarray:
        """Algorithm 1 on the whole sequence; on a long one, on a block of similar rows at a time."""
        cyclic, size = self.settings.cyclic, self.settings.get("batch_size", BATCH_SIZE)
        if len(hints) <= max(WHOLE_ROWS, size):
            return _greedy(-reader.pairwise(reader), for_shape(hints, cyclic), cyclic, None)
        parts: list[np.ndarray] = []
        for block in _blocks(self.components.project(reader.X), np.arange(len(hints)), size):
            rows = np.r_[parts[-1][-1], block] if parts else block  # a block goes on from the one before
            part = Reader(reader.transition, reader.X[rows])
            order = greedy_order(-part.pairwise(part), starts=np.zeros(1, int) if parts else None)
            parts.append(rows[order[bool(parts) :]])
        return np.concatenate(parts)

    def _settle(self, batch: Batch, orders: list[np.ndarray], run: Run) -> list[Ordered]:
        tasks = [
            (batch.table[span], batch.hints[span], o) for span, o in zip(batch.spans, orders, strict=True)
        ]
        return run.map(self._settle_one, tasks, "rating links")

    def _settle_one(self, rows: Rows, hints: Hints, order: np.ndarray) -> Ordered:
        cyclic = self.settings.cyclic
        trust = partial(link_confidence, Cloud.of(rows, None, cyclic, self.settings.seed), hints, ())
        prefer = (
            None
            if self.anchors is None
            else partial(concordance, lambda some: self.place(rows[some]), cyclic)
        )
        return settle(order, rows, hints, cyclic, trust, _as_found if self.directed else prefer)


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
    size, longest = settings.get("batch_size", BATCH_SIZE), max(map(len, groups))
    one_batch = len(groups) == 1 and longest <= size
    enough = sum(-(-len(rows) // size) for rows in groups)
    return Schedule(
        size,
        settings.get("batch_overlap", size // 10),
        settings.get("batch_steps", 1 if one_batch else BATCH_STEPS),
        settings.get("max_iter", max(EPISODES, enough)),
    )


def _greedy(costs: np.ndarray, hints: Hints, cyclic: bool, incumbent: np.ndarray | None) -> np.ndarray:
    starts = np.flatnonzero(hints.start) if hints.start.any() else None
    return impose(greedy_order(costs, cyclic=cyclic, incumbent=incumbent, starts=starts), hints, cyclic)


def _blocks(points: np.ndarray, rows: np.ndarray, size: int) -> list[np.ndarray]:
    """Halve ``rows`` along their widest component until each part fits ``size``."""
    if len(rows) <= size:
        return [rows]
    rows = rows[np.argsort(points[rows, points[rows].var(axis=0).argmax()], kind="stable")]
    return [block for half in np.array_split(rows, 2) for block in _blocks(points, half, size)]


class _Arranger:
    """Algorithm 1 under the hints, keeping track of how long the order of one batch has stood."""

    def __init__(self, hints: Hints, settings: Settings) -> None:
        self.hints, self.settings = hints, settings
        self.costs: list[float] = []  # at each step since the order last changed
        self.changing = False

    def __call__(self, rows: np.ndarray, costs: np.ndarray, last: np.ndarray | None) -> np.ndarray:
        cyclic = self.settings.cyclic
        order = _greedy(costs, for_shape(self.hints[rows], cyclic), cyclic, last)
        self.changing = last is None or not np.array_equal(order, last)
        if self.changing or len(rows) < len(self.hints):
            self.costs.clear()
        self.costs.append(float(costs[order[:-1], order[1:]].mean()))
        return order

    def settled(self) -> bool:
        if len(self.costs) < 2 * PATIENCE:
            return False
        earlier, later = np.reshape(self.costs[-2 * PATIENCE :], (2, PATIENCE)).mean(axis=1)
        return bool(earlier - later <= self.settings.get("tol", TOLERANCE))
