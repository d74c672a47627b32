"""Learning, from the frames themselves, directions that do not count and that no tangent foresees.

A watermark, or the blocks that compression leaves on a still background, come and go along the same few
directions in all frames. Along the true order a frame jumps out along these and straight back.
"""

import numpy as np
import torch

from skgmn._geometry.damage.tangents import OPTICS, interior
from skgmn._geometry.paths import quick_path, squared_distances

FRAMES_PER_COMPONENT = 8
"""To find a first order, one component for so many frames is shrunk to the spread of the next."""

N_CANDIDATES = 12
"""The leading directions of the steps, among which those that do not count are sought."""

RETURNING = -0.15
"""Successive steps have a correlation of -0.5 along pure damage, and of 0 or more along motion."""

ROUNDS = 2


def learn_directions(frames: torch.Tensor, margin: int) -> torch.Tensor:
    """The (directions, channels, height, width) pictures that come and go. There may be none."""
    seen = interior(frames, margin, OPTICS.stride).flatten(1)
    seen = seen - seen.mean(dim=0)
    values, vectors = _leading(seen)
    view = vectors * values.clamp(max=values[len(frames) // FRAMES_PER_COMPONENT]).sqrt()
    for _ in range(ROUNDS):
        path = quick_path(squared_distances(view.cpu().numpy()))
        mixes = _returning_mixes(seen, path)
        directions = mixes @ seen
        view = seen - seen @ directions.T @ directions
        if not len(mixes):
            break
    return (mixes @ frames.flatten(1)).reshape(-1, *frames.shape[1:])


def _leading(rows: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The eigenvalues and eigenvectors of the rows' Gram matrix, largest first."""
    values, vectors = torch.linalg.eigh(rows @ rows.T)
    return values.flip(0).clamp(min=1e-12 * float(values[-1]) + 1e-20), vectors.flip(1)


def _returning_mixes(rows: torch.Tensor, path: np.ndarray) -> torch.Tensor:
    """Orthonormal directions in which the steps along ``path`` turn back, as mixes of the rows."""
    steps = rows[path].diff(dim=0)
    squares = (steps**2).sum(dim=1)
    weights = (squares + squares.median() + 1e-20).rsqrt()  # a few long steps must not decide
    values, vectors = _leading(weights[:, None] * steps)
    n_candidates = min(N_CANDIDATES, len(steps) // FRAMES_PER_COMPONENT)
    spreads = values[:n_candidates].sqrt()
    scores = vectors[:, :n_candidates] * spreads
    lagged = scores[1:].T @ scores[:-1]
    covariances, turn = torch.linalg.eigh((lagged + lagged.T) / 2)
    returning = covariances < RETURNING * ((scores @ turn) ** 2).sum(dim=0)
    of_steps = (weights[:, None] * vectors[:, :n_candidates] / spreads @ turn[:, returning]).T
    mixes = rows.new_zeros(len(of_steps), len(rows))
    mixes[:, path[1:]] += of_steps
    mixes[:, path[:-1]] -= of_steps
    return mixes
