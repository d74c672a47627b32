"""Warnings about tables whose distances would not mean what the user thinks."""

import warnings

import numpy as np
from scipy import sparse

from skgmn._common.validation import Rows

SAMPLE_ENTRIES = 2**22

SWAMPING = 30.0
"""A column swamps the rest when its spread is this many times that of all others together."""

UNEVEN_TOTALS = 4.0
"""Between the rows at the 5th and 95th percentile of raw counts; totals spread tenfold give about 8."""

DEPTH_SHARE = 0.5
"""Counts are ruled by their depth when the totals alone explain this share of their variance."""


def warn_of_units(X: Rows) -> None:
    """Name the step to put in front, where one column swamps the rest or rows are raw counts."""
    if min(X.shape) < 2:
        return
    rows = X[:: max(1, min(X.shape[0] // 50, X.size // SAMPLE_ENTRIES))].astype(np.float64)
    rows = sparse.csr_array(rows) if sparse.issparse(rows) else rows
    with np.errstate(all="ignore"):
        variances = _variances(rows)
        largest = variances.argmax()
        if 0 < SWAMPING**2 * np.delete(variances, largest).sum() < variances[largest]:
            _warn(
                f"Column {largest} of X varies far more than all others together, and alone decides the order",
                "sklearn.preprocessing.StandardScaler",
            )
        elif _raw_counts(rows, variances):
            _warn(
                "X looks like raw counts whose row totals differ widely, which would order the rows by total",
                "sklearn.preprocessing.Normalizer(norm='l1') and then a square root or log1p",
            )


def _warn(cause: str, step: str) -> None:
    warnings.warn(f"{cause}. Unless that is meant, put {step} in front.", UserWarning, stacklevel=5)


def _variances(rows: Rows) -> np.ndarray:
    if sparse.issparse(rows):
        return np.maximum((rows**2).mean(axis=0) - rows.mean(axis=0) ** 2, 0)
    return (rows - rows[0]).var(axis=0)


def _raw_counts(rows: Rows, variances: np.ndarray) -> bool:
    values = rows.data if sparse.issparse(rows) else rows
    if min(rows.shape) < 10 or not values.size or values.min() < 0 or values.max() < 2 or (values % 1).any():
        return False
    totals = rows.sum(axis=1)
    low, high = np.quantile(totals, [0.05, 0.95])
    return bool(high > UNEVEN_TOTALS * low)
