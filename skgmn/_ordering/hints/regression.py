"""A Gaussian process from a row's position and components to its time.

Its covariance is a sum of five kernels and noise, whose weights maximise the evidence. So it leans on the
order where that predicts the dates, and on the components where it does not.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import euclidean_distances

SLOW = 0.3
"""The rate at which the kernel on positions fades: by two thirds from one end to the other."""

FAST = 4.0
"""The narrow kernel on the components fades so much faster than the broad one, and sees clusters."""

PRIOR_ROWS = 0.5
"""Each kernel's weight is pulled towards an equal share, with the strength of this many rows."""

ROUNDS = 12
"""Of the weights' fixed-point update. More change no date."""

DAMPING = 0.7
"""The power of each update. Undamped, kernels that explain the same thing take turns."""

LEAST_NOISE = 1e-6
"""Of the times' variance, so that exact dates stay solvable."""

WEIGHED_ROWS = 250
"""So many dated rows settle the weights."""


class Features(NamedTuple):
    """Rows' positions as one or two ``places`` of variance 1, and ``points`` that lie about 1 apart."""

    places: np.ndarray
    points: np.ndarray

    def only(self, rows: np.ndarray | slice) -> "Features":
        return Features(self.places[rows], self.points[rows])


def _kernels(these: Features, those: Features, slow: float, fast: float) -> np.ndarray:
    """Linear and Brownian in the position; linear, broad and narrow in the components."""
    squares = euclidean_distances(these.points, those.points, squared=True)
    return np.array(
        [
            these.places @ those.places.T / these.places.shape[1],
            np.exp(-slow * cdist(these.places, those.places)),
            2 * these.points @ those.points.T,
            np.exp(-squares),
            np.exp(-fast * squares),
        ]
    )


@dataclasses.dataclass
class GaussianProcess:
    """Dated rows' ``places``, ``points``, standard ``targets`` (m, k) and each one's ``blur``, a variance.

    ``weights`` holds that of each kernel, and then that of the noise.
    """

    places: np.ndarray
    points: np.ndarray
    targets: np.ndarray
    blur: np.ndarray
    weights: np.ndarray
    slow: float = SLOW
    fast: float = FAST

    @classmethod
    def fit(cls, features: Features, targets: np.ndarray, blur: np.ndarray) -> "GaussianProcess":
        """Balance what each kernel explains against the degrees of freedom that it takes, as MacKay does."""
        some = slice(None, None, 1 + (len(targets) - 1) // WEIGHED_ROWS)
        sample = features.only(some)
        kernels = np.r_[_kernels(sample, sample, SLOW, FAST), np.eye(len(sample.points))[None]]
        fixed = 1 + np.diag(blur[some] + LEAST_NOISE)
        weights = np.full(len(kernels), 1 / len(kernels))
        for _ in range(ROUNDS):
            precision = np.linalg.inv(np.tensordot(weights, kernels, 1) + fixed)
            pulls = precision @ targets[some]
            explained = weights * np.tensordot(kernels, pulls @ pulls.T) / targets.shape[1]
            freedom = weights * (np.tensordot(kernels, precision) + PRIOR_ROWS * len(kernels))
            weights *= ((explained.clip(0) + PRIOR_ROWS) / freedom) ** DAMPING
        weights[-1] += LEAST_NOISE
        return cls(*features, targets, blur, weights)

    def precision(self) -> np.ndarray:
        """The inverse covariance of the targets, which `predict` and `held_out` need."""
        covariance = self._with(Features(self.places, self.points))
        return np.linalg.inv(covariance + np.diag(self.blur + self.weights[-1]))

    def predict(self, features: Features, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (n, k) expected targets, and the (n,) standard deviations."""
        cross = self._with(features)
        gains = cross @ precision
        return gains @ self.targets, self._deviations(features, np.vecdot(gains, cross))

    def held_out(self, features: Features, together: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`predict` for the dated rows with these ``features``, each without those left out ``together``."""
        precision = self.precision()
        cross = self._with(features)
        gains = cross @ precision
        gains -= np.linalg.solve(precision * together, (gains * together).T).T @ precision
        return gains @ self.targets, self._deviations(features, np.vecdot(gains, cross))

    def _with(self, features: Features) -> np.ndarray:
        kernels = _kernels(features, Features(self.places, self.points), self.slow, self.fast)
        return 1 + np.tensordot(self.weights[:-1], kernels, 1)

    def _deviations(self, features: Features, explained: np.ndarray) -> np.ndarray:
        ones = np.ones(len(explained))
        own = [(features.places**2).mean(axis=1), ones, 2 * (features.points**2).sum(axis=1), ones, ones]
        return np.sqrt((1 + self.weights[:-1] @ own - explained).clip(0) + self.weights[-1])
