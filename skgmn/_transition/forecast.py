"""The expected next rows, by regression on the stretches of a trail that are most like the given past.

Each of several steps ahead is regressed directly on the last rows, so errors do not feed on themselves. The
forecast is a weighted mean of autoregressions of each component and of kernel ridge regressions on all
components, in which each counts by how well it predicts stretches that it was not fitted on.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from skgmn._geometry.vectors import TINY
from skgmn._transition.trail import Trail

N_LAGS = 10
"""Rows of the past that are read. On real sequences five forecast worse, and three much worse."""

HORIZON = 10
"""Steps predicted at once. A longer forecast goes on from its own rows."""

LAG_SHARE = 0.4
"""At most this share of a short sequence is read, which leaves it several stretches to learn from."""

HORIZON_SHARE = 0.2
"""And this share is predicted at once: no stretch teaches what follows the rows that near an end."""

N_ANALOGUES = 400
"""Stretches that are regressed on. The time of a forecast grows as the cube of this."""

N_FOLDS = 5
"""Runs of consecutive stretches, each left out in turn. Single stretches overlap too much to test on."""

RIDGES = 10.0 ** np.arange(-7, 3)
"""From motion without noise to noise without motion, for a kernel whose diagonal is about 1."""

LAG_DECAY = 0.7
"""In the kernels each step counts this much less than the one after it."""

PLACE_WEIGHT = 0.5
"""And the place this much less than the last step: a drifting sequence seldom returns to a place."""

RIDGE_SHARPNESS = 30
"""A ridge's weight falls as this power of its held-out squared error: 2% more error halves it."""

FAMILY_SHARPNESS = 2
"""The same among kinds of regression. They err differently, so all count unless one is far better."""

REMAINDER_RIDGE = 0.1
"""The remainder's two coefficients rest on a few steps, and are shrunk by this share."""

REMAINDER_LIMITS = ((-1.0, -0.5), (0.0, 0.9))
"""The least and the greatest of those two. Between them the remainder cannot grow without bound."""


class Prediction(NamedTuple):
    """The (horizon, k) ``moves`` from the last row, and the held-out squared ``errors`` at each step."""

    moves: np.ndarray
    errors: np.ndarray


def forecast(trail: Trail, past: np.ndarray, n_steps: int) -> np.ndarray:
    """The ``n_steps`` scaled rows after ``past``. No column leaves its range by more than its width."""
    low, high = trail.bounds(past)
    width = high - low
    points, remainders = trail.split(past)
    rows = trail.restore(_continue_points(trail, points, n_steps)) + _continue_remainder(remainders, n_steps)
    return rows.clip(low - width, high + width)


def _continue_points(trail: Trail, past: np.ndarray, n_steps: int) -> np.ndarray:
    if not trail.moves:
        return np.repeat(past[-1:], n_steps, axis=0)
    histories = trail.histories(round(HORIZON / HORIZON_SHARE))
    depths = (histories >= 0).sum(axis=1)
    length = min(2 * np.median(depths), depths.max())  # of a typical sequence
    horizon = int(np.clip(length * HORIZON_SHARE, 1, HORIZON))
    most_lags = int(np.clip(length * LAG_SHARE, 1, N_LAGS))
    reach = 3 * np.abs(np.r_[trail.points, past]).max(axis=0)  # the range, and its width on either side
    path = list(past)
    while len(path) < len(past) + n_steps:
        n_lags = min(most_lags, len(path))
        recent = np.array(path[-n_lags:])[::-1]
        stretches = histories[histories[:, n_lags + horizon - 1] >= 0, : n_lags + horizon]
        moves = _predict(trail.points, stretches, recent)
        path.extend((recent[0] + moves).clip(-reach, reach))
    return np.array(path)[len(past) : len(past) + n_steps]


def _predict(points: np.ndarray, stretches: np.ndarray, recent: np.ndarray) -> np.ndarray:
    """The moves after the ``recent`` points. Those, and the numbers in ``stretches``, run back in time."""
    horizon = stretches.shape[1] - len(recent)
    to_recent = cdist(points, recent, "sqeuclidean")
    distances = to_recent[stretches[:, horizon:], np.arange(len(recent))].sum(axis=1)
    analogues = points[stretches[np.sort(np.argsort(distances, kind="stable")[:N_ANALOGUES])]]
    windows = np.concatenate([analogues[:, horizon:], recent[None]])
    features = np.concatenate([windows[:, :1], -np.diff(windows, axis=1)], axis=1)  # the place, then steps
    moves = analogues[:, horizon - 1 :: -1] - analogues[:, horizon, None]
    folds = np.array_split(np.arange(len(moves)), min(N_FOLDS, len(moves)))
    families = [_autoregress(features, moves, folds)]
    families += [_kernel_ridge(kernel, moves, folds) for kernel in _kernels(features)]
    return _blend(families, FAMILY_SHARPNESS).moves


def _blend(predictions: list[Prediction], sharpness: float) -> Prediction:
    moves = np.array([prediction.moves for prediction in predictions])
    errors = np.array([prediction.errors for prediction in predictions]) + TINY
    weights = (errors.min(axis=0) / errors) ** sharpness
    weights /= weights.sum(axis=0)
    return Prediction(np.einsum("ph,phk->hk", weights, moves), errors.min(axis=0))


def _autoregress(features: np.ndarray, moves: np.ndarray, folds: list[np.ndarray]) -> Prediction:
    """Regress each component on its own past. The last of ``features`` is the one to predict from."""
    inputs = features.transpose(2, 0, 1)
    targets = moves.transpose(2, 0, 1)
    grams = np.array([inputs[:, fold].mT @ inputs[:, fold] for fold in folds])
    moments = np.array([inputs[:, fold].mT @ targets[:, fold] for fold in folds])
    errors = np.zeros(moves.shape[1])
    for fold, gram, moment in zip(folds, grams, moments, strict=True):
        slopes = _shrunk_slopes(grams.sum(axis=0) - gram, moments.sum(axis=0) - moment)
        errors += ((targets[:, fold] - inputs[:, fold] @ slopes) ** 2).sum(axis=(0, 1))
    slopes = _shrunk_slopes(grams.sum(axis=0), moments.sum(axis=0))
    return Prediction((inputs[:, -1:] @ slopes)[:, 0].T, errors)


def _shrunk_slopes(grams: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Each component's slopes, by a ridge that pulls about halfway to the slopes that suit them all."""
    shared = _ridge(grams.sum(axis=0), moments.sum(axis=0), RIDGES[0])
    return shared + _ridge(grams, moments - grams @ shared, 1.0)


def _ridge(gram: np.ndarray, moments: np.ndarray, share: float) -> np.ndarray:
    """Solve normal equations whose diagonal is raised by this ``share`` of itself."""
    return np.linalg.solve(gram + (share * gram + TINY) * np.eye(gram.shape[-1]), moments)


def _kernels(features: np.ndarray) -> Iterator[np.ndarray]:
    """A linear kernel, and the same plus a Gaussian one, by which the motion differs from place to place."""
    weights = np.r_[PLACE_WEIGHT, LAG_DECAY ** np.arange(features.shape[1] - 1)]
    sizes = np.sqrt((features**2).sum(axis=2).mean(axis=0)) + TINY
    inputs = (features * (weights / sizes)[:, None]).reshape(len(features), -1) / np.linalg.norm(weights)
    linear = inputs @ inputs.T
    yield linear
    squares = np.diag(linear)[:, None] + np.diag(linear) - 2 * linear
    yield linear + np.exp(-2 * squares / (squares.mean() + TINY))


def _kernel_ridge(kernel: np.ndarray, moves: np.ndarray, folds: list[np.ndarray]) -> Prediction:
    """The blend over `RIDGES`. The last row of ``kernel`` is the one to predict from."""
    values, vectors = np.linalg.eigh(kernel[:-1, :-1])
    targets = moves.reshape(len(moves), -1)
    turned = vectors.T @ targets
    predictions = []
    for ridge in RIDGES:
        scaled = vectors / (values + ridge)
        duals = scaled @ turned
        # A fold's held-out residuals are its duals, divided by its block of the inverse kernel.
        residuals = np.concatenate(
            [np.linalg.inv(scaled[fold] @ vectors[fold].T) @ duals[fold] for fold in folds]
        )
        errors = (residuals.reshape(moves.shape) ** 2).sum(axis=(0, 2))
        predictions.append(Prediction((kernel[-1, :-1] @ duals).reshape(moves.shape[1:]), errors))
    return _blend(predictions, RIDGE_SHARPNESS)


def _continue_remainder(past: np.ndarray, n_steps: int) -> np.ndarray:
    """What the components leave out fades, and keeps its momentum, as it did within ``past``."""
    steps = np.diff(past, axis=0, prepend=past[:1])
    inputs = np.stack([past[1:-1].ravel(), steps[1:-1].ravel()])
    slopes = _ridge(inputs @ inputs.T, inputs @ steps[2:].ravel(), REMAINDER_RIDGE)
    fading, momentum = slopes.clip(*REMAINDER_LIMITS)
    rows = np.empty((n_steps, past.shape[1]))
    row = past[-1]
    step = steps[-1]
    for i in range(n_steps):
        step = fading * row + momentum * step
        rows[i] = row = row + step
    return rows
