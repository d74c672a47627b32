"""Ordering one sequence by itself, under a transition too small to memorise an order.

That transition is linear: momentum, one scatter matrix and heavy tails. Rounds alternate between
fitting it to each candidate order and annealing the order under it, and drop the worse candidates.
"""

import dataclasses

import numpy as np
from scipy import linalg

from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows
from skgmn._geometry.vectors import TINY, steps, typical, unit
from skgmn._ordering.constraints import dictated, for_shape, impose, rules_of, steer
from skgmn._ordering.path.proposals import Cloud, neighbours, propose
from skgmn._search.momentum import Costs, anneal

MOST_COMPONENTS = 30
"""More let the noise in weak components outvote the motion in strong ones."""

ROWS_PER_COMPONENT = 3
"""With fewer, the scatter matrix fits any order."""

MOMENTA = np.array([0.0, 0.3, 0.6, 0.8, 0.95])

RIDGE = 0.003
"""Added to a scatter matrix whose eigenvalues average one."""

FLOOR = 0.1
"""A residual counts as no shorter than this share of the distance between nearest rows."""

AFFINITY_WEIGHT = 0.5
"""Partial correlations see all components, and so find the thread through still stretches of a video.

They weigh less where the components are few beside the rows, which leaves them noisy.
"""

HEAT = 1.5
"""The starting temperature, in nats. Hotter runs forget the proposal and need far more moves."""

MOVES_PER_ROW = 400
"""In one round, shared among the candidates."""

MOST_MOVES = 4_000_000
"""In one round, however long the sequence."""

CANDIDATES = (8, 4, 2)
"""How many orders each round anneals. Later rounds keep the last number."""

ANNEALED_ROWS = 20_000
"""Long sequences get fewer candidates: a round anneals about this many rows. Longer ones get one round."""

ROUNDS, TOLERANCE = 6, 1e-3

CLOSE = 0.004
"""Orders within this loss of the best are as good as the linear transition can tell."""

SAMPLE_STEPS = 50_000
"""Enough to estimate a scatter matrix."""


@dataclasses.dataclass
class Candidate:
    """An order, the linear transition fitted to it, and its loss per row and component."""

    order: np.ndarray
    loss: float
    momentum: float
    scatter: np.ndarray


@dataclasses.dataclass
class Survey:
    """All that one sequence says about its own order. ``ranked`` holds distinct orders, best first."""

    cloud: Cloud
    hints: Hints
    proposals: list[np.ndarray]
    ranked: list[np.ndarray]
    losses: np.ndarray
    history: list[float]
    converged: bool = True

    @property
    def finalists(self) -> list[np.ndarray]:
        return self.ranked[: np.searchsorted(self.losses, self.losses[0] + CLOSE, "right")]


def default_components(n_rows: int) -> int:
    """How many components the steps of ``n_rows`` rows can support."""
    return min(MOST_COMPONENTS, max(2, n_rows // ROWS_PER_COMPONENT))


class Judge:
    """Fits the linear transition to orders of one cloud, and anneals orders under it."""

    def __init__(self, cloud: Cloud, hints: Hints) -> None:
        self.cloud, self.rules = cloud, rules_of(hints, cloud.cyclic)
        self.points = np.ascontiguousarray(cloud.points[:, : default_components(len(cloud))])
        gaps = np.linalg.norm(self.points[:, None] - self.points[cloud.near[0][:, :1]], axis=-1)
        self.floor = (FLOOR * typical(gaps)) ** 2
        # A first row is not free: it pays for its isolation. Otherwise a clip that ends where it began
        # would be joined up there, and cut at its fastest motion.
        self.ends = cloud.near[1][:, 1] / cloud.spacing + FLOOR
        weight = AFFINITY_WEIGHT * min(1, 2 * cloud.points.shape[1] / len(cloud))
        self.links = -weight * np.mean(cloud.affinities, axis=0) if cloud.dense else np.zeros((0, 0))

    def fit(self, order: np.ndarray, momenta: np.ndarray = MOMENTA) -> Candidate:
        """Choose the momentum and scatter that suit ``order`` best."""
        cyclic, k = self.cloud.cyclic, self.points.shape[1]
        moves = steps(self.points, order, cyclic)
        before = np.roll(moves, 1, axis=0)
        before[0] *= cyclic
        own, shared, past = (
            np.einsum("ij,ij->i", a, b) for a, b in ((moves,) * 2, (moves, before), (before,) * 2)
        )
        squares = np.abs(own - 2 * momenta[:, None] * shared + momenta[:, None] ** 2 * past)
        some = slice(None, None, 1 + len(moves) // SAMPLE_STEPS)
        directions = [unit(moves[some] - momentum * before[some]) for momentum in momenta]
        scatters = np.array([k * d.T @ d / len(d) for d in directions]) + RIDGE * np.eye(k)
        losses = np.log(squares + self.floor).mean(axis=1) / 2 + np.linalg.slogdet(scatters)[1] / (2 * k)
        best = losses.argmin()
        # A path that makes p passes over the same ground has p choices at each row, and so gains up to
        # log p nats a row by chance. Its length grows with p, so the length pays that back.
        loss = losses[best] + np.log(np.sqrt(own).sum() + TINY) / k
        if not cyclic:
            loss += np.log(self.ends[order[[0, -1]]]).mean() / len(moves)
        if self.links.size:
            loss += self.links[order, np.roll(order, -1)][: len(moves)].mean()
        return Candidate(order, float(loss), float(momenta[best]), scatters[best])

    def improve(self, start: Candidate, n_moves: int, rng: np.random.Generator) -> Candidate:
        """Anneal under the transition of ``start``, and fit a new one."""
        factor = np.linalg.cholesky(start.scatter)
        points = linalg.solve_triangular(factor, self.points.T, lower=True, check_finite=False).T
        near, gaps = neighbours(points, 10, rng)
        costs = Costs(points, start.momentum, (FLOOR * typical(gaps[:, 0])) ** 2, 1.0, self.links, self.ends)
        heat, cyclic = HEAT / points.shape[1], self.cloud.cyclic
        order, _ = anneal(
            costs, near, start.order, cyclic=cyclic, heat=heat, n_moves=n_moves, rng=rng, rules=self.rules
        )
        return self.fit(order)


def survey(rows: Rows, hints: Hints, settings: Settings, run: Run) -> Survey:
    """Order one sequence from its own rows and hints. The direction is left open where the hints leave it."""
    cyclic, n = settings.cyclic, len(hints)
    hints = for_shape(hints, cyclic)
    cloud = Cloud.of(rows, settings.n_components, cyclic, settings.seed)
    if n < 3 or dictated(hints):
        order = impose(np.argsort(hints.times, kind="stable"), hints, cyclic)
        return Survey(cloud, hints, [order], [order], np.zeros(1), [])
    proposals = propose(cloud, run)
    starts = (
        [impose(p, hints, cyclic, cloud.points) for p in proposals] if steer(hints, cyclic) else proposals
    )
    judge = Judge(cloud, hints)
    pool = _ranked([judge.fit(order) for order in starts], cyclic)
    history, converged, tol = [], True, settings.get("tol", TOLERANCE)
    for number in range(settings.get("max_iter", ROUNDS if n <= ANNEALED_ROWS else 1) if n > 3 else 0):
        width = CANDIDATES[min(number, len(CANDIDATES) - 1)]
        active = pool[: np.clip(ANNEALED_ROWS // n, 1, width)]
        n_moves = min(MOVES_PER_ROW * n, MOST_MOVES) // max(len(active), width // 2)
        if number == 0:  # a wrong order hides its own momentum, so every second one is made to try it
            active[1::2] = [judge.fit(start.order, MOMENTA[-2:]) for start in active[1::2]]
        tasks = [(start, n_moves, cloud.rng(3, number, i)) for i, start in enumerate(active)]
        improved, best = run.map(judge.improve, tasks, f"annealing, round {number + 1}"), pool[0]
        converged = bool(shared_links(best.order, improved[0].order, cyclic)[:-1].all())
        better = [
            min(pair, key=lambda candidate: candidate.loss) for pair in zip(pool, improved, strict=False)
        ]
        pool = _ranked(better + pool[len(better) :], cyclic)
        history.append(-pool[0].loss)
        converged &= best.loss - pool[0].loss <= tol
        if best.loss - pool[0].loss <= tol and (number + 1 >= len(CANDIDATES) or len(active) == 1):
            converged = True
            break
    losses = np.array([candidate.loss for candidate in pool])
    return Survey(cloud, hints, proposals, [c.order for c in pool], losses, history, converged)


def shared_links(order: np.ndarray, other: np.ndarray, cyclic: bool) -> np.ndarray:
    """Whether each link of ``order``, closing link included, is also a link of ``other``."""
    place = np.empty(len(other), np.int64)
    place[other] = np.arange(len(other))
    apart = np.abs(place[order] - place[np.roll(order, -1)])
    return (apart == 1) | (cyclic & (apart == len(order) - 1))


def _ranked(candidates: list[Candidate], cyclic: bool) -> list[Candidate]:
    """Best first, and each order once."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.loss):
        if not any(shared_links(candidate.order, other.order, cyclic)[:-1].all() for other in kept):
            kept.append(candidate)
    return kept
