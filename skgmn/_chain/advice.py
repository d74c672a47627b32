"""Warnings about tables whose distances would not mean what the user thinks."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from skgmn._chain.table import Batch
from skgmn._common.validation import BLOCK, Rows

SAMPLE_ROWS = 300

SWAMPING = ((0.9, 20.0), (0.3, 300.0))
"""A column swamps the rest if it has this share of the variance, and this many times a typical spread."""

DEPTH_NOISE = 0.45
"""The median log ratio of totals between rows of like shares. Totals that vary tenfold give about 0.6."""


def warn_of_units(X: Rows, batch: Batch, columns: np.ndarray) -> None:
    """Name the step to put in front, where one column swamps the rest or the rows are raw counts."""
    n, d = batch.table.shape
    if n < 10 or d < 2:
        return
    some = np.linspace(0, n - 1, min(n, SAMPLE_ROWS, max(10, BLOCK // d))).astype(int)
    spreads = _spreads(batch.table[some].astype(np.float64))
    widest = spreads.argmax()
    others = np.delete(spreads, widest)
    others = others[others > 0]
    if len(others) and any(
        spreads[widest] ** 2 > share * (spreads**2).sum() and spreads[widest] > ratio * np.median(others)
        for share, ratio in SWAMPING
    ):
        cause = f"Column {columns[widest]} of X varies so much more than the rest that it swamps them"
        _warn(cause, "sklearn.preprocessing.StandardScaler")
    elif d >= 10 and _raw_counts(X[np.unique(batch.owner, return_index=True)[1][some]].astype(np.float64)):
        cause = "X looks like raw counts whose row totals differ widely, which may decide the order"
        _warn(cause, "sklearn.preprocessing.Normalizer(norm='l1') and then a square root or a log (log1p)")


def _warn(cause: str, step: str) -> None:
    warnings.warn(f"{cause}. Unless that is meant, put {step} in front.", UserWarning, stacklevel=5)


def _spreads(rows: Rows) -> np.ndarray:
    """Each column's spread; in a dense table, one that a wild row does not move."""
    if sparse.issparse(rows):
        return np.sqrt(np.maximum((rows**2).mean(axis=0) - rows.mean(axis=0) ** 2, 0))
    ranked, trim = np.sort(rows, axis=0), max(1, len(rows) // 20)
    return ranked[-1 - trim] - ranked[trim]


def _raw_counts(rows: Rows) -> bool:
    """Whether these are counts whose totals are unrelated to their shares, unlike an image's brightness."""
    values = rows.data if sparse.issparse(rows) else rows
    if not values.size or values.min() < 0 or not 2 < values.max() < 2**53 or (values % 1).any():
        return False
    distances = euclidean_distances(normalize(rows, "l1") ** 0.5)
    np.fill_diagonal(distances, np.inf)
    totals = np.log1p(rows.sum(axis=1))
    return bool(np.median(np.abs(totals - totals[distances.argmin(axis=1)])) > DEPTH_NOISE)
