"""Rows as noisy copies of the nodes of a stiff tree, fitted by EM.

The noise is Student-t, with one full covariance. That absorbs what varies all along the tree without regard
to time, such as a cell's size or its data, so that neither a bend nor a branch gains by following it.
"""

import dataclasses

import numpy as np

from skgmn._ordering.methods.tree.skeleton import Skeleton
from skgmn._ordering.methods.tree.tuning import TreeTuning


@dataclasses.dataclass(frozen=True)
class Mixture:
    """A ``skeleton``, the ``noise`` (k, k) about its nodes, and their ``weights``.

    ``doubts`` holds each node's expected squared error, after `whiten`. ``freedom`` is the number of values
    that the rows were free to set, and ``fit`` their log-likelihood per row before the last round.
    """

    skeleton: Skeleton
    noise: np.ndarray
    weights: np.ndarray
    doubts: np.ndarray
    freedom: float = 0.0
    fit: float = -np.inf

    @classmethod
    def on(cls, skeleton: Skeleton, noise: np.ndarray, tuning: TreeTuning) -> "Mixture":
        """Equally likely nodes at even steps along ``skeleton``."""
        skeleton = skeleton.respaced(max(tuning.spacing, skeleton.lengths.sum() / tuning.most_nodes))
        g = len(skeleton.nodes)
        return cls(skeleton, noise, np.full(g, 1 / g), np.zeros(g))

    @property
    def whiten(self) -> np.ndarray:
        return whitening(self.noise)


def whitening(noise: np.ndarray) -> np.ndarray:
    """The matrix that takes rows to where ``noise`` is a unit sphere."""
    levels, axes = np.linalg.eigh(noise)
    return axes / np.sqrt(levels)


def rounded(scatter: np.ndarray, share: float, tuning: TreeTuning) -> np.ndarray:
    """``scatter``, pulled towards a sphere by ``share``, plus the least noise."""
    level = share * scatter.diagonal().mean() + tuning.least_noise**2
    return (1 - share) * scatter + level * np.eye(len(scatter))


def em_round(points: np.ndarray, start: np.ndarray, mixture: Mixture, tuning: TreeTuning) -> Mixture:
    """Share the ``points`` among the nodes, then move the nodes. The rows marked ``start`` hold the root."""
    (n, k) = points.shape
    skeleton = mixture.skeleton
    whiten = mixture.whiten
    g = len(skeleton.nodes)
    levels = 1 / (whiten**2).sum(axis=0)

    rows = points @ whiten
    nodes = skeleton.nodes @ whiten
    members = nodes @ (-2 * rows.T)
    members += (np.vecdot(nodes, nodes) + mixture.doubts + tuning.tail)[:, None]
    members += np.vecdot(rows, rows) + tuning.least_noise**2 * (1 / levels).sum()
    precisions = (tuning.tail + k) / members
    members = np.exp(np.log(precisions) * ((tuning.tail + k) / 2)) * mixture.weights[:, None]
    densities = members.sum(axis=0) + 1e-300
    members /= densities
    pulls = members * precisions
    counts = pulls.sum(axis=1)
    sums = pulls @ points

    # A node between two others is drawn to their midpoint. Forks may make any angle.
    laplacian = skeleton.laplacian()
    width = levels.max() / tuning.spacing**2
    bends = laplacian[laplacian.diagonal() == 2]
    prior = tuning.stiffness * width**2 * bends.T @ bends + (tuning.tension * width + 1e-4) * laplacian
    hold = np.r_[min(start.sum(), n / g), np.zeros(g - 1)]
    covariance = np.linalg.inv(np.diag(counts + hold) + (n + tuning.stiff_rows) / g * prior)
    moved = covariance @ (sums + np.outer(hold, points[start].mean(axis=0)))

    freedom = covariance.diagonal() @ counts
    cross = sums.T @ moved
    scatter = (points.T * pulls.sum(axis=0)) @ points - cross - cross.T + (moved.T * counts) @ moved
    scatter /= counts.sum() * max(1 - freedom / n, 1 / 3)
    n_noisy = k - tuning.least_noise**2 * (1 / levels).sum()  # directions in which a node can follow noise
    return Mixture(
        Skeleton(moved, skeleton.parents),
        rounded(scatter, min(tuning.roundness + tuning.round_rows / (n + tuning.round_rows), 1), tuning),
        tuning.evenness / g + (1 - tuning.evenness) * members.mean(axis=1),
        n_noisy * np.minimum(covariance.diagonal(), 1),
        n_noisy * freedom,
        float(np.log(densities).mean() - np.log(levels).sum() / 2),
    )
