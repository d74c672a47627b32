"""Saying "none of these": a threshold on ``score_samples``, set on held-out rows of the known classes."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import ClassifierMixin

from skgmn._common.sklearn_private import Interval
from skgmn._data.labels import distinct_rows_by_class
from skgmn._data.validation import Rows, is_auto

REJECT_CONSTRAINTS: dict[str, Any] = {
    "reject": [None, Interval(Real, 0, 1, closed="neither")],
    "unknown_label": [None, str, Real],
}

N_FOLDS = 10
"""Each class is held out in so many parts."""

ENOUGH = 2000
"""No more are held out once so many rows have a score."""


def held_out_scores(
    X: Rows, codes: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """``score(kept, held)`` over folds of row numbers. Every class keeps a row, and copies count once."""
    groups = distinct_rows_by_class(X, codes)
    rows = np.concatenate(groups)
    folds = np.concatenate([np.arange(len(g)) % N_FOLDS if len(g) > 1 else [-1] for g in groups])
    if folds.max() < 0:
        raise ValueError(
            "reject is set on held-out rows of the known classes, but there is 1 sample of each. Give some "
            "class two different rows or more, or set your own threshold on score_samples."
        )
    scores: list[float] = []
    for fold in range(folds.max() + 1):
        if len(scores) < ENOUGH:
            scores.extend(score(rows[folds != fold], rows[folds == fold]))
    return np.sort(scores)


def threshold(scores: np.ndarray, share: float) -> float:
    """The value that a new score falls below with chance ``share``.

    It falls below the k-th lowest of n with chance k / (n + 1). Below the lowest, the tail is a Gaussian's.
    """
    beyond = min(0.0, ndtri(share) - ndtri(1 / (len(scores) + 1)))
    return float(np.quantile(scores, share, method="weibull") + beyond * scores.std(ddof=1))


class RejectMixin(ClassifierMixin):
    """What a classifier derives from its ``predict_log_proba`` and ``score_samples``."""

    classes_: np.ndarray
    reject: float | None
    unknown_label: Any
    _known_scores: np.ndarray | None

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, given that the row is of one of them.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries, n_classes)
            The columns follow ``classes_``, and each row sums to one.
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row, or ``unknown_label`` for one that ``reject`` turns away.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)

        Returns
        -------
        ndarray of shape (n_queries,)
        """
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        if self.reject is None:
            return self.classes_[likeliest]
        self._validate_params()
        if self._known_scores is None:
            raise ValueError("reject is set, but this model was fitted without it. Fit it again.")
        strange = self.score_samples(X) < threshold(self._known_scores, self.reject)
        return self._labels()[np.where(strange, -1, likeliest)]

    def _calibrate(
        self, X: Rows, codes: np.ndarray, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> None:
        self._known_scores = None
        if self.reject is not None:
            self._labels()
            self._known_scores = held_out_scores(X, codes, score)

    def _labels(self) -> np.ndarray:
        """The classes and then the unknown label, in a type that changes none of them."""
        classes = self.classes_.tolist()
        label = self.unknown_label
        if is_auto(label):
            label = "unknown" if isinstance(classes[0], str) else -1
        if label in classes:
            raise ValueError(f"unknown_label={label!r} is one of the classes. Set it to another value.")
        alike = isinstance(label, str) == isinstance(classes[0], str)
        return np.array([*classes, label], None if alike else object)
