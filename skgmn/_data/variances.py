"""The variances of a table's columns, and whether a few of them drown the rest."""

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from skgmn._data.validation import Rows

SWAMPING_COLUMNS = 3
"""Columns are standardised where about this few hold the variance."""

SWAMPING_RATIO = 20
"""Those few must also have this many times the median spread."""


def column_variances(table: Rows) -> np.ndarray:
    """The float64 variance of each column."""
    if sparse.issparse(table) and table.shape[1]:
        return mean_variance_axis(table.astype(np.float64), axis=0)[1]
    return table.var(axis=0, dtype=np.float64) if table.shape[1] else np.zeros(0)


def swamped(variances: np.ndarray) -> bool:
    """Whether the columns look to be in different units."""
    if variances.sum() ** 2 >= SWAMPING_COLUMNS * (variances**2).sum():
        return False
    return bool(variances.max() > SWAMPING_RATIO**2 * np.quantile(variances, 0.5, method="lower"))
