"""Ordering one sequence by itself, under a transition too small to memorise an order.

That transition is linear: momentum, one scatter matrix and heavy tails. Rounds alternate between
fitting it to each candidate order and annealing the order under it, and drop the worse candidates.
"""

import dataclasses

import numpy as np
from scipy import linalg

from skgmn._common.settings import Run, Settings
from skgmn._common.topology import Topology, topology_of
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.components import supported_components
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.vectors import TINY, fit_momentum, products, typical, unit
from skgmn._ordering.constraints import dictated, for_shape, impose, restricts, rules_of
from skgmn._ordering.path.proposals import propose
from skgmn._ordering.path.tuning import TUNING, PathTuning
from skgmn._search.momentum import Costs, anneal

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
class CandidateOrders:
    """All that one sequence says about its own order. ``ranked`` holds distinct orders, best first."""

    cloud: Cloud
    topology: Topology
    hints: Hints
    proposals: list[np.ndarray]
    ranked: list[np.ndarray]
    history: list[float]
    converged: bool = True


class LinearTransition:
    """Fits itself to orders of one cloud, and anneals orders under the fit."""

    def __init__(self, cloud: Cloud, topology: Topology, hints: Hints, tuning: PathTuning) -> None:
        self.topology, self.tuning, self.rules = topology, tuning, rules_of(hints, topology)
        self.points = np.ascontiguousarray(cloud.points[:, : supported_components(len(cloud))])
        gaps = np.linalg.norm(self.points[:, None] - self.points[cloud.near[0][:, :1]], axis=-1)
        self.floor = tuning.floor * typical(gaps)
        # A first row is not free: it pays for its isolation. Otherwise a clip that ends where it began
        # would be joined up there, and cut at its fastest motion.
        self.ends = cloud.near[1][:, 1] / cloud.spacing + tuning.floor
        # Few components beside the rows leave the partial correlations noisy.
        weight = tuning.affinity_weight * min(1, 2 * cloud.points.shape[1] / len(cloud))
        self.links = -weight * np.mean(cloud.affinities, axis=0) if cloud.dense else np.zeros((0, 0))

    def fit(self, order: np.ndarray, first_momentum: int = 0) -> Candidate:
        """Choose the momentum and scatter that suit ``order`` best."""
        k, momenta = self.points.shape[1], np.array(self.tuning.momenta[first_momentum:])
        moves = self.topology.steps(self.points, order)
        before = np.roll(moves, 1, axis=0)
        before[0] *= self.topology.closed
        some, inner = slice(None, None, 1 + len(moves) // SAMPLE_STEPS), products(moves, before)
        directions = [unit(moves[some] - momentum * before[some]) for momentum in momenta]
        scatters = np.array([k * d.T @ d / len(d) for d in directions]) + self.tuning.ridge * np.eye(k)
        best, loss, _ = fit_momentum(inner, momenta, self.floor, np.linalg.slogdet(scatters)[1] / (2 * k))
        # A path that makes p passes over the same ground has p choices at each row, and so gains up to
        # log p nats a row by chance. Its length grows with p, so the length pays that back.
        loss += np.log(np.sqrt(inner[0]).sum() + TINY) / k
        if not self.topology.closed:
            loss += np.log(self.ends[order[[0, -1]]]).mean() / len(moves)
        if self.links.size:
            loss += self.links[self.topology.links(order)].mean()
        return Candidate(order, float(loss), float(momenta[best]), scatters[best])

    def improve(self, start: Candidate, n_moves: int, rng: np.random.Generator) -> Candidate:
        """Anneal under the transition of ``start``, and fit a new one."""
        factor = np.linalg.cholesky(start.scatter)
        points = linalg.solve_triangular(factor, self.points.T, lower=True, check_finite=False).T
        near, gaps = nearest_rows(points, 10, rng)
        floor = (self.tuning.floor * typical(gaps[:, 0])) ** 2
        costs = Costs(points, start.momentum, floor, 1.0, self.links, self.ends)
        heat, cyclic = self.tuning.heat / points.shape[1], self.topology.closed
        order, _ = anneal(
            costs, near, start.order, cyclic=cyclic, heat=heat, n_moves=n_moves, rng=rng, rules=self.rules
        )
        return self.fit(order)


def rank_orders(
    rows: Rows, hints: Hints, settings: Settings, run: Run, tuning: PathTuning = TUNING
) -> CandidateOrders:
    """Order one sequence from its own rows and hints. The direction is left open where the hints leave it."""
    topology, n = topology_of(settings.cyclic), len(hints)
    hints, cloud = for_shape(hints, topology), Cloud.of(rows, settings.n_components, settings.seed)
    if n < 3 or dictated(hints):
        order = impose(np.argsort(hints.times, kind="stable"), hints, topology)
        return CandidateOrders(cloud, topology, hints, [order], [order], [])
    proposals = starts = propose(cloud, topology, tuning, run)
    if restricts(hints, topology):
        starts = [impose(order, hints, topology, cloud.points) for order in proposals]
    linear = LinearTransition(cloud, topology, hints, tuning)
    pool = _ranked([linear.fit(order) for order in starts], topology)
    history, converged, tol = [], True, settings.get("tol", tuning.tolerance)
    n_rounds = settings.get("max_iter", tuning.rounds if n <= tuning.annealed_rows else 1)
    for number in range(n_rounds if n > 3 else 0):
        width = tuning.candidates[min(number, len(tuning.candidates) - 1)]
        active = pool[: np.clip(tuning.annealed_rows // n, 1, width)]
        n_moves = min(tuning.moves_per_row * n, tuning.most_moves) // max(len(active), width // 2)
        if number == 0:  # a wrong order hides its own momentum, so every second one is made to try it
            active[1::2] = [linear.fit(start.order, -2) for start in active[1::2]]
        tasks = [(start, n_moves, cloud.rng(3, number, i)) for i, start in enumerate(active)]
        improved, best = run.map(linear.improve, tasks, f"annealing, round {number + 1}"), pool[0]
        better = [min(pair, key=lambda one: one.loss) for pair in zip(pool, improved, strict=False)]
        pool = _ranked(better + pool[len(better) :], topology)
        history.append(-pool[0].loss)
        stalled = best.loss - pool[0].loss <= tol
        if converged := stalled and (number + 1 >= len(tuning.candidates) or len(active) == 1):
            break
        converged = stalled and bool(topology.shared_links(best.order, improved[0].order).all())
    return CandidateOrders(cloud, topology, hints, proposals, [c.order for c in pool], history, converged)


def _ranked(candidates: list[Candidate], topology: Topology) -> list[Candidate]:
    """Best first, and each order once."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda candidate: candidate.loss):
        if not any(topology.shared_links(candidate.order, other.order).all() for other in kept):
            kept.append(candidate)
    return kept
