"""Class labels, and the rows of each class."""

from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import type_of_target

from skgmn._data.table import Scaling, identify
from skgmn._data.validation import Rows


def check_labels(estimator: BaseEstimator, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes in ``y``, and each row's index among them."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None. "
            "Give one label per row."
        )
    classes, codes = encode_labels(y)
    if len(codes) != n_rows:
        raise ValueError(f"y has {len(codes)} labels, but X has {n_rows} rows. Give one label per row.")
    return classes, codes


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """`check_labels`, where there are no rows to match."""
    if isinstance(y, torch.Tensor):
        y = y.detach().cpu().numpy()
    if hasattr(y, "isna") and (missing := np.asarray(y.isna())).any():  # conversion would hide pd.NA
        _refuse_missing(missing)
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f":
        _refuse_missing(~np.isfinite(labels))
    elif labels.dtype.kind == "O":
        _refuse_missing(np.array([label is None or label != label for label in labels]))
        if len({isinstance(label, str) for label in labels}) > 1:
            raise TypeError("y mixes strings with other values. Give all labels one type.")
    kind = type_of_target(labels, input_name="y")  # check_classification_targets warns of one row per class
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. y must hold classes, as integers or strings.")
    return np.unique(labels, return_inverse=True)


def _refuse_missing(missing: np.ndarray) -> None:
    if missing.any():
        raise ValueError(
            f"y contains NaN, infinity or a missing label, first at row {np.nonzero(missing)[0][0]}. "
            "Drop such rows."
        )


def rows_by_class(codes: np.ndarray) -> list[np.ndarray]:
    """The row numbers of each class, in the order of the classes."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def distinct_rows_by_class(X: Rows, codes: np.ndarray) -> list[np.ndarray]:
    """`rows_by_class` without copies, in an order that depends on the rows' values alone."""
    content = identify(Scaling.fit(X, rescale=True).apply(X, np.float32))
    return [rows[np.unique(content[rows], return_index=True)[1]] for rows in rows_by_class(codes)]
