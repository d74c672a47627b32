"""Rows as noisy points of one smooth curve, fitted by variational EM from many starts at once.

Each row belongs to one of a few evenly timed nodes. The nodes have a Gaussian-process prior, and the noise
has a full covariance. That covariance absorbs what varies without regard to time, such as a cell's size or
the branch that it took, so the curve need not follow the direction in which the rows spread most.
"""

import dataclasses
import functools

import numpy as np

from skgmn._common.topology import Topology, even_times

NODES = 32
"""Nodes of a curve, unless the rows are precise enough to need more."""

REACH = 10
"""The number of nodes over which the prior's correlation fades."""

ROUGH_SHARE = 0.1
"""The share of the curve's variance that is a random walk. It lets the curve jump between stages."""

PRIOR_ROWS = 10
"""The noise is pulled towards a sphere with the weight of this many rows, so few rows cannot flatten it."""

LEAST_SIGNAL = 0.05
"""The prior gives the curve at least this share of any direction's variance, so that it can grow there."""

LEAST_NOISE = 1e-6
"""The noise keeps this share of any direction's variance, so that exact data stays finite."""

REACHES = (0.1, 0.2, 0.4, 0.8)
"""The smoothness among which `series_evidence` chooses, as shares of the whole time."""

NOISE_SHARES = (0.003, 0.03, 0.2, 1.0)
"""The noise among which it chooses, against the signal: a coarse grid over all that occurs."""

SERIES_COMPONENTS = np.array([3, 4, 6, 8, 12])
"""`series_evidence` averages over these numbers of components, as no one number suits every table."""


@dataclasses.dataclass(frozen=True)
class Fits:
    """A batch of ``s`` curves with ``g`` nodes, through ``n`` rows of ``k`` components.

    ``members`` (s, n, g) holds the probability of each node for each row. ``whiten`` (s, k, k) maps rows to
    where the noise is a unit sphere, and ``nodes`` (s, g, k) lie there. ``noise`` (s, k, k) is the covariance
    of the standardised residuals. ``gain`` (s,) is the evidence bound in nats per row, above one Gaussian's.
    """

    members: np.ndarray
    whiten: np.ndarray
    nodes: np.ndarray
    noise: np.ndarray
    gain: np.ndarray


def log_window(places: np.ndarray, width: float, n_nodes: int, topology: Topology) -> np.ndarray:
    """Log-probabilities (..., n, g) that put each row within about ``width`` of its place."""
    logits = -0.5 * (topology.apart(places[..., None] - even_times(n_nodes)) / width) ** 2
    return logits - np.log(np.exp(logits).sum(axis=-1, keepdims=True))


@functools.lru_cache(maxsize=32)
def smooth_basis(n_nodes: int, n_waves: int, topology: Topology) -> np.ndarray:
    """The (g, ``n_waves``) leading factors of a Matérn prior on the nodes."""
    apart = topology.chords(even_times(n_nodes)) * (np.pi / 2) ** topology.closed * n_nodes / REACH
    smooth = (1 + np.sqrt(3) * apart) * np.exp(-np.sqrt(3) * apart)
    kernel = (1 - ROUGH_SHARE) * smooth + ROUGH_SHARE * np.exp(-apart / 1.5)
    kernel += kernel.mean() - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None]
    values, vectors = np.linalg.eigh(kernel / kernel.diagonal().mean())
    return vectors[:, -n_waves:] * np.sqrt(values[-n_waves:])


def em_round(
    scores: np.ndarray,
    members: np.ndarray,
    basis: np.ndarray,
    noise: np.ndarray | None = None,
    log_prior: np.ndarray | None = None,
) -> Fits:
    """Fit curves and noise to ``members``, then share the rows among the nodes afresh.

    ``scores`` (n, k) are centred and uncorrelated. ``noise`` is that of the round before, if there was one.
    ``log_prior`` weighs each row's nodes, which are otherwise equally likely.
    """
    n, k = scores.shape
    variance = scores.var(axis=0)
    rows = scores / np.sqrt(variance)
    eye = np.eye(k)

    # Rotate the waves to be orthogonal over the rows. With the noise's own axes, all weights then decouple.
    counts = members.sum(axis=1)
    waves = basis - (counts @ basis / n)[:, None]
    energy, rotation = np.linalg.eigh(waves.mT @ (waves * counts[..., None]))
    energy = np.maximum(energy, 0)[..., None]
    waves = waves @ rotation
    moments = waves.mT @ (members.mT @ rows)

    updates = 1
    if noise is None:
        noise = eye - moments.mT @ (moments / (energy + 1)) / n
        updates = 2
    for _ in range(updates):
        sphere = (noise.diagonal(axis1=1, axis2=2) @ variance / k)[:, None, None] * eye / variance
        level, axes = np.linalg.eigh((n * noise + PRIOR_ROWS * sphere) / (n + PRIOR_ROWS))
        level = np.maximum(level, LEAST_NOISE)[:, None]
        signal = np.maximum(1 - level, LEAST_SIGNAL)
        turned = moments @ axes
        doubt = 1 / (energy / level + 1 / signal)
        weights = doubt * turned / level
        change = weights.mT @ (energy * weights - 2 * turned)
        change = (change + change.mT) / 2 + eye * (energy * doubt).sum(axis=1)[:, None]
        noise = eye + axes @ change @ axes.mT / n

    whiten = axes / np.sqrt(level)
    nodes = waves @ (weights / np.sqrt(level))
    white = rows @ whiten
    logits = white @ nodes.mT
    logits -= (
        0.5 * ((nodes**2).sum(axis=2) + np.vecdot(waves**2, (doubt / level).sum(axis=2)[:, None]))[:, None]
    )
    logits += -np.log(len(basis)) if log_prior is None else log_prior
    peak = logits.max(axis=2, keepdims=True)
    members = np.exp(np.maximum(logits - peak, -50))  # the floor avoids slow subnormal numbers
    total = members.sum(axis=2, keepdims=True)

    fit = (np.log(total) + peak).mean(axis=(1, 2)) + 0.5 * (1 - 1 / level - np.log(level)).sum(axis=(1, 2))
    cost = 0.5 * ((doubt + weights**2) / signal - 1 - np.log(doubt / signal)).sum(axis=(1, 2))
    return Fits(members / total, whiten / np.sqrt(variance)[:, None], nodes, noise, fit - cost / n)


@functools.lru_cache(maxsize=32)
def _series_priors(n: int, topology: Topology) -> tuple[np.ndarray, np.ndarray]:
    """The precisions of noisy Matérn series of unknown mean, and their inverses' log-determinants."""
    apart = np.sqrt(5) * topology.chords(even_times(n)) / np.array(REACHES)[:, None, None]
    smooth = (1 + apart + apart**2 / 3) * np.exp(-apart) + 1e3
    covariances = np.concatenate([smooth + share * np.eye(n) for share in NOISE_SHARES])
    return np.linalg.inv(covariances), np.linalg.slogdet(covariances)[1]


def series_evidence(scores: np.ndarray, orders: np.ndarray, topology: Topology) -> np.ndarray:
    """How well each of the (s, n) ``orders`` reads as a smooth series with evenly spaced rows.

    This is the exact Gaussian-process likelihood per row, at the best covariance among the components.
    Knowing the spacing makes it the sharper judge of a short time course, where each row is needed.
    """
    n = len(scores)
    series = scores[:, : min(n // 2, SERIES_COMPONENTS[-1])][orders]
    precisions, volumes = _series_priors(n, topology)
    roots = np.linalg.cholesky(series.mT @ (precisions[:, None] @ series)).diagonal(axis1=2, axis2=3)
    nested = -np.cumsum((n - 1) * np.log(roots) + volumes[:, None, None] / 2, axis=2).min(axis=0) / n
    counts = np.minimum(SERIES_COMPONENTS, series.shape[2])
    return (nested[:, counts - 1] / np.sqrt(counts)).mean(axis=1)
