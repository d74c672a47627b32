"""A transition too small to memorise an order: momentum, one scatter matrix and heavy tails."""

import dataclasses

import numpy as np
from scipy import linalg

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._geometry.cloud import Cloud
from skgmn._geometry.components import supported_components
from skgmn._geometry.neighbours import nearest_rows
from skgmn._geometry.vectors import TINY, distances, fit_momentum, products, typical
from skgmn._ordering.hints.constraints import rules_of
from skgmn._ordering.methods.path.tuning import PathTuning
from skgmn._search.momentum import Costs, anneal

SAMPLE_STEPS = 50_000
"""Enough to estimate a scatter matrix."""


@dataclasses.dataclass
class Candidate:
    """An order, the linear transition fitted to it, and its loss per row and component."""

    order: np.ndarray
    loss: float
    momentum: float
    uneven: bool
    scatter: np.ndarray


class LinearTransition:
    """Fits itself to orders of one cloud, and anneals orders under the fit."""

    def __init__(self, cloud: Cloud, topology: Topology, hints: Hints, tuning: PathTuning) -> None:
        self.topology = topology
        self.tuning = tuning
        self.rules = rules_of(hints, topology)
        self.points = np.ascontiguousarray(cloud.points[:, : supported_components(len(cloud))])
        gaps = np.linalg.norm(self.points[:, None] - self.points[cloud.near[0][:, :1]], axis=-1)
        self.floor = tuning.floor * typical(gaps)
        # A first row is not free: it pays for its isolation. Otherwise a clip that ends where it began
        # would be joined up there, and cut at its fastest motion.
        self.ends = cloud.near[1][:, 1] / cloud.spacing + tuning.floor
        # Few components beside the rows leave the partial correlations noisy.
        weight = tuning.affinity_weight * min(1, 2 * cloud.points.shape[1] / len(cloud))
        self.links = -weight * np.mean(cloud.affinities, axis=0) if cloud.dense else np.zeros((0, 0))
        self.apart = distances(self.points) if cloud.dense else self.links

    def fit(self, order: np.ndarray, first_momentum: int = 0) -> Candidate:
        """Choose the momentum, the spacing of times and the scatter that suit ``order`` best."""
        k = self.points.shape[1]
        momenta = np.array(self.tuning.momenta[first_momentum:])
        moves = self.topology.steps(self.points, order)
        lengths = np.linalg.norm(moves, axis=1)
        before = np.roll(moves, 1, axis=0)
        reach = np.hypot(lengths, self.floor)
        before[0] *= self.topology.closed
        some = slice(None, None, 1 + len(moves) // SAMPLE_STEPS)
        fits = []
        for uneven, past in enumerate([before, before * (reach / np.roll(reach, 1))[:, None]]):
            residuals = moves[some] - momenta[:, None, None] * past[some]
            residuals /= np.sqrt(np.vecdot(residuals, residuals) + TINY)[..., None]
            scatters = k * residuals.mT @ residuals / residuals.shape[1] + self.tuning.ridge * np.eye(k)
            # Under uneven times a step's direction follows the Poisson kernel, whose constant is 1 - m².
            volumes = np.linalg.slogdet(scatters)[1] / 2 - uneven * np.log1p(-(momenta**2))
            best, loss, _ = fit_momentum(products(moves, past), momenta, self.floor, volumes / k)
            fits.append((loss, momenta[best], uneven, scatters[best]))
        loss, momentum, uneven, scatter = min(fits, key=lambda fit: fit[0])
        # A path that makes p passes over the same ground has p choices at each row, and so gains up to
        # log p nats a row by chance. Its length grows with p, so the length pays that back.
        loss += np.log(lengths.sum() + TINY) / k
        if not self.topology.closed:
            loss += np.log(self.ends[order[[0, -1]]]).mean() / len(moves)
        if self.links.size:
            loss += self.links[self.topology.links(order)].mean()
        return Candidate(order, float(loss), float(momentum), bool(uneven), scatter)

    def improve(self, start: Candidate, n_moves: int, rng: np.random.Generator) -> Candidate:
        """Anneal under the transition of ``start``, and fit a new one."""
        factor = np.linalg.cholesky(start.scatter)
        points = linalg.solve_triangular(factor, self.points.T, lower=True, check_finite=False).T
        near, gaps = nearest_rows(points, 10, rng)
        floor = (self.tuning.floor * typical(gaps[:, 0])) ** 2
        links = self.links
        if links.size:  # the loss's term for the length, about that of ``start``
            stride = self.apart[self.topology.links(start.order)].mean() + TINY
            links = links + self.apart / (stride * points.shape[1])
        costs = Costs(points, start.momentum, floor, 1.0, links, self.ends, start.uneven)
        heat = self.tuning.heat / points.shape[1]
        cyclic = self.topology.closed
        order, _ = anneal(
            costs, near, start.order, cyclic=cyclic, heat=heat, n_moves=n_moves, rng=rng, rules=self.rules
        )
        return self.fit(order)
