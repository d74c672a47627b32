"""Tables like a given one, but with no order."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from skgmn._data.validation import Rows, as_dense, row_blocks

Resample = Callable[[np.random.Generator], Rows]

ROUNDS = 4
"""Of matching the values and then the covariance."""

MOST_ENTRIES = 2**24
"""The size up to which a sparse table may be filled in."""


def independent(table: Rows) -> Resample:
    """Each column shuffled by itself."""
    return partial(_shuffled_sparse, table.tocsc()) if sparse.issparse(table) else partial(_shuffled, table)


def _shuffled(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaps stay where they are: rows with many would otherwise be an order that no shuffle has."""
    columns = rng.permuted(table.T, axis=1)
    measured = ~np.isnan(table.T)
    if not measured.all():
        values = columns[~np.isnan(columns)]
        columns = np.full(columns.shape, np.nan)
        columns[measured] = values
    return columns.T


def _shuffled_sparse(table: Rows, rng: np.random.Generator) -> Rows:
    blocks = row_blocks(table.shape[1], table.shape[0])
    return sparse.hstack([sparse.csr_array(_shuffled(table[:, b].toarray(), rng)) for b in blocks], "csr")


def correlated(table: Rows) -> Resample:
    """Tables with the data's covariance and its first component, and nearly each column's values.

    As with the iterated surrogates of time series, two steps alternate: deal each column's own values by
    rank, and take the nearest table that has that covariance and component. Counts stay non-negative.
    """
    if sparse.issparse(table) and table.shape[0] * table.shape[1] > MOST_ENTRIES:
        raise ValueError(
            f"null='correlated' fills in a sparse table, and this one has over {MOST_ENTRIES} entries. "
            "Select columns first, or use null='independent'."
        )
    table = as_dense(table)
    if np.isnan(table).any():
        raise ValueError("null='correlated' needs a table with no NaN. Impute first, or use 'independent'.")
    mean = table.mean(axis=0)
    values = np.sort(table - mean, axis=0)
    own, lengths, axes = np.linalg.svd(table - mean, full_matrices=False)
    trend = own[:, :1]
    straight = own[:, :1] * lengths[0] @ axes[:1]
    loadings = (lengths[:, None] * axes)[1 : len(table) - 1]

    def nearest(scores: np.ndarray) -> np.ndarray:
        scores = scores - scores.mean(axis=0) - trend @ (trend.T @ scores)
        left, _, right = np.linalg.svd(scores, full_matrices=False)
        return straight + left @ right @ loadings

    def resample(rng: np.random.Generator) -> np.ndarray:
        drawn = nearest(rng.normal(size=(len(table), len(loadings))))
        for _ in range(ROUNDS):
            np.put_along_axis(drawn, np.argsort(drawn, axis=0), values, axis=0)
            drawn = nearest(drawn @ loadings.T)
        return (mean + drawn).clip(0 if table.min() >= 0 else -np.inf)

    return resample


NULLS = {"independent": independent, "correlated": correlated}
