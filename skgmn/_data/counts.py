"""Tables that say how much there is of each kind of thing: telling them, and taking their shares."""

from typing import Any

import numpy as np
from scipy import sparse

SAMPLE_ROWS = 500

WHOLES = (1, 100, 1e6)
"""What the rows of shares, percentages and parts per million sum to."""

WIDE = 30
"""A table of this many columns is seldom one of separate instruments, each in its own unit."""

LARGEST_LOG = 25
"""No logged count is larger: this is 33 million in base 2."""

FEWEST_ZEROS = 0.02
"""The share of a table's cells that must be zero for its kinds to count as often absent."""

SIZE_SHARE = 0.5
"""The share of the logs' variance that the rows' sizes must explain, where no kind is often absent."""

LEAST_LOG_SPREAD = 0.2
"""A column whose log varies less is a steady reading, such as a pressure."""


def are_counts(X: Any) -> bool:
    """Whether a dense or sparse table holds counts or shares, unlike readings that happen to be whole.

    Counts may be fractional, as after a correction for ambient RNA. Logs, and tables of 0 and 1, are none.
    """
    rows = sample_by_total(X)
    values = rows.data if sparse.issparse(rows) else np.nan_to_num(rows)
    if rows.shape[1] < 3 or (values < 0).any() or np.isin(values, (0, 1)).all():
        return False
    totals = row_totals(rows)
    if any(np.allclose(totals, whole, rtol=0.02) for whole in WHOLES):
        return True
    if (values % 1).any():
        return bool(values.max() > LARGEST_LOG) and _are_often_absent(rows)
    return rows.shape[1] >= WIDE or _are_often_absent(rows) or _follow_size(rows)


def shares(X: Any, power: float = 1.0, dtype: Any = np.float64) -> Any:
    """Each row over its total, to a power. NaN stays NaN, an empty row zero, and a sparse table sparse."""
    totals = row_totals(X)
    totals = np.where(totals > 0, totals, 1).astype(dtype)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=dtype, copy=True)
        X.sum_duplicates()
        X.data /= np.repeat(totals, np.diff(X.indptr))
    else:
        X = np.divide(X, totals[:, None], dtype=dtype)
    return X if power == 1 else X**power


def profiles(X: Any, power: float | None, dtype: Any = np.float64) -> Any:
    """The `shares` of each row's positive values, to a ``power``; with none, the rows as they are."""
    return X if power is None else shares(X * (X > 0), power, dtype)


def row_totals(X: Any) -> np.ndarray:
    """Of what was measured."""
    if sparse.issparse(X):
        return np.asarray(X.sum(axis=1, dtype=np.float64)).ravel()
    return np.asarray(np.nansum(X, axis=1, dtype=np.float64))


def sample_by_total(X: Any) -> Any:
    """A large table's rows at even steps along their totals, so that shuffling changes nothing."""
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    if X.shape[0] > SAMPLE_ROWS:
        X = X[np.argsort(row_totals(X))[np.linspace(0, X.shape[0] - 1, SAMPLE_ROWS).astype(int)]]
    return X.astype(np.float64)


def _are_often_absent(rows: Any) -> bool:
    """Of things counted, most are absent from some rows."""
    absent = 1 - (rows != 0).sum(axis=0) / rows.shape[0]  # a blank is no zero
    return bool((absent > 0).mean() > 0.5 and absent.mean() >= FEWEST_ZEROS)


def _follow_size(rows: Any) -> bool:
    """Whether all columns rise and fall with the sample's size."""
    logs = np.log1p(np.nan_to_num(rows.toarray() if sparse.issparse(rows) else rows))
    together = logs.mean(axis=1).var() > SIZE_SHARE * logs.var(axis=0).mean()
    return bool(together and logs.std(axis=0).min() > LEAST_LOG_SPREAD)
