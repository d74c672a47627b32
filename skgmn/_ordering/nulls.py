"""Tables like a given one, but with no order. Each column keeps its own values."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from skgmn._data.validation import Rows, as_dense, row_blocks

Resample = Callable[[np.random.Generator], Rows]

ROUNDS = 4
"""Of matching the correlations and then the values. More bring the correlations little closer."""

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
        values, columns = columns[~np.isnan(columns)], np.full(columns.shape, np.nan)
        columns[measured] = values
    return columns.T


def _shuffled_sparse(table: Rows, rng: np.random.Generator) -> Rows:
    blocks = row_blocks(table.shape[1], table.shape[0])
    return sparse.hstack([sparse.csr_array(_shuffled(table[:, b].toarray(), rng)) for b in blocks], "csr")


def correlated(table: Rows) -> Resample:
    """Each column shuffled, such that the correlations among the columns stay nearly as they are.

    As with the iterated surrogates of time series, two steps alternate: take the nearest table that has the
    data's covariance, and then deal each column's own values to it by rank.
    """
    if sparse.issparse(table) and table.shape[0] * table.shape[1] > MOST_ENTRIES:
        raise ValueError(
            f"null='correlated' fills in a sparse table, and this one has over {MOST_ENTRIES} entries. "
            "Select columns first, or use null='independent'."
        )
    table = as_dense(table)
    if np.isnan(table).any():
        raise ValueError("null='correlated' needs a table with no NaN. Impute first, or use 'independent'.")
    values, centred = np.sort(table, axis=0), table - table.mean(axis=0)
    spread = centred.std(axis=0)
    _, lengths, axes = np.linalg.svd(centred / np.where(spread > 0, spread, 1), full_matrices=False)
    loadings = (lengths[:, None] * axes)[: len(table) - 1]

    def resample(rng: np.random.Generator) -> np.ndarray:
        scores, dealt = rng.normal(size=(len(table), len(loadings))), np.empty_like(table)
        for _ in range(ROUNDS):
            left, _, right = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
            np.put_along_axis(dealt, np.argsort(left @ right @ loadings, axis=0), values, axis=0)
            scores = (dealt - values.mean(axis=0)) / np.where(spread > 0, spread, 1) @ loadings.T
        return dealt

    return resample


NULLS = {"independent": independent, "correlated": correlated}
