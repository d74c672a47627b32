"""Cross-validate a classifier on its labelled rows, for its accuracy and its temperature."""

import numpy as np
from scipy import optimize, special
from sklearn.base import clone

from skgmn._data.labels import distinct_rows_by_class
from skgmn._fewshot.estimator import GMNClassifier

N_FOLDS = 5
"""Each class is left out a fifth at a time, or a row at a time if it has fewer."""

FEWEST = 6
"""Left-out rows that may set the temperature. Fewer would lower every probability, though all were right."""

ENOUGH = 200
"""Left-out rows that settle the accuracy to a few points. No more folds are run."""

MOST_UNLABELLED = 1000
"""Unlabelled rows that join each fold's queries. More would be slower, and change little."""

LOG_TEMPERATURE_RANGE = (-2.0, 5.0)
"""From several times as sure as before to no preference at all."""


def calibrate(model: GMNClassifier, X: np.ndarray, y: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Temper a ``model`` of the default method that was fitted to ``X`` and ``y``, in place.

    Returns whether each left-out row got its class. Copies count once, and a class's only row is never
    left out. So the result may be shorter than `FEWEST`, and then the model is unchanged.
    """
    codes = np.searchsorted(model.classes_, y)
    groups = distinct_rows_by_class(X, codes)
    rows = np.concatenate(groups)
    folds = np.concatenate([np.arange(len(group)) % N_FOLDS if len(group) > 1 else [-1] for group in groups])
    others = unlabelled[:: 1 + len(unlabelled) // MOST_UNLABELLED]
    truth: list[int] = []
    scores: list[np.ndarray] = []
    for fold in range(folds.max() + 1):
        if len(truth) >= ENOUGH:
            break
        kept = rows[folds != fold]
        held = rows[folds == fold]
        trial = clone(model).set_params(reject=None, verbose=0).fit(X[kept], codes[kept])
        truth.extend(codes[held])
        scores.extend(trial.predict_log_proba(np.r_[X[held], others])[: len(held)])
    if not truth:
        return np.zeros(0, bool)
    if len(truth) >= FEWEST:
        model._chains.temperature *= fit_temperature(np.array(scores), np.array(truth))
    return np.argmax(scores, axis=1) == truth


def fit_temperature(scores: np.ndarray, truth: np.ndarray) -> float:
    """The divisor of ``scores`` under which the classes ``truth`` are likeliest.

    As in Platt's scaling, n rows that are all right stand for a chance of (n + 1) / (n + 2), not for
    certainty. The doubt goes to each row's strongest rival.
    """
    rows = np.arange(len(truth))
    rivals = np.where(np.arange(scores.shape[1]) == truth[:, None], -np.inf, scores).argmax(axis=1)
    doubt = 1 / (len(truth) + 2)

    def surprise(log_temperature: float) -> float:
        log_proba = special.log_softmax(scores / np.exp(log_temperature), axis=1)
        return -((1 - doubt) * log_proba[rows, truth] + doubt * log_proba[rows, rivals]).mean()

    return float(np.exp(optimize.minimize_scalar(surprise, bounds=LOG_TEMPERATURE_RANGE).x))
