"""The columns of a table that the report shows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from skgmn._data.preparation import most_variable, prepare_cells
from skgmn._files.h5ad import variable_genes
from skgmn._files.samples import Samples
from skgmn.cli._result import Outcome

OVERVIEW_ROWS = 2000
OVERVIEW_COLUMNS = 60

MOST_VALUES = 500_000
"""So many numbers take about 3 MB of the page."""

HOVER_COLUMNS = 12
HOVER_LABELS = 2
MOST_LEVELS = 100
"""A column of text with more values than this names rows, and does not describe them."""


class Overview(NamedTuple):
    """The prepared ``values`` of some ``rows``, in order, in the columns that vary most."""

    rows: np.ndarray
    labels: list[str]
    values: np.ndarray


def overview_of(result: Outcome, source: Samples) -> Overview | None:
    if result.model.metric == "precomputed":
        return None
    rows = evenly(result.model.order_, OVERVIEW_ROWS)
    if _has_genes_besides(source):
        cells = source.adata.X[source.places[rows]]
        X, genes, _ = prepare_cells(cells, variable=variable_genes(source.adata, "X"))
        labels = list(source.adata.var_names[genes])
    else:
        X = result.X[rows]
        labels = result.feature_names
    columns = most_variable(X, OVERVIEW_COLUMNS)
    return Overview(rows, [labels[column] for column in columns], _dense(X[:, columns]))


def hover_values(source: Samples, overview: Overview, rows: np.ndarray) -> list[dict[str, Any]]:
    """The input's own values of these ``rows``, in the columns that follow the order most closely."""
    filled = pd.DataFrame(overview.values).ffill().bfill().fillna(0).to_numpy(float)
    smooth = uniform_filter1d(filled, 1 + len(filled) // 10, axis=0)
    best = np.argsort(-smooth.var(axis=0), kind="stable")[: min(HOVER_COLUMNS, MOST_VALUES // len(rows))]
    labels = [overview.labels[column] for column in sorted(best, key=lambda c: smooth[:, c].argmax())]
    if _has_genes_besides(source):
        known = list(source.adata.var_names)
        values = _dense(source.adata.X[:, list(map(known.index, labels))])[source.places[rows]]
    else:
        values = _dense(source.data[:, list(map(source.feature_names.index, labels))])[rows]
    return [
        {"label": label, "values": list(map(_rounded, column))}
        for label, column in zip(labels, values.T.tolist(), strict=True)
    ]


def hover_labels(source: Samples, rows: np.ndarray) -> list[dict[str, Any]]:
    """The first columns of text that describe these ``rows``, such as a cell's type."""
    found: list[dict[str, Any]] = []
    for label in source.columns.columns.difference(source.feature_names + source.earlier_results, sort=False):
        codes, levels = pd.factorize(source.columns[label].loc[source.places[rows]])
        if 1 < len(levels) <= min(MOST_LEVELS, len(rows) - 1) and isinstance(levels[0], str):
            found.append({"label": str(label), "codes": codes.tolist(), "levels": list(map(str, levels))})
    return found[:HOVER_LABELS]


def evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of the ``rows``, at even steps from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


def cell_text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.3g}" if -10 < value < 10 else f"{value:.6g}"
    return str(value).removesuffix(" 00:00:00")


def _rounded(value: float) -> float | None:
    if not np.isfinite(value):
        return None
    return int(value) if value % 1 == 0 else float(cell_text(value))


def _has_genes_besides(source: Samples) -> bool:
    """Whether the cells were ordered by an embedding. Genes say more to a reader than components do."""
    return source.place.startswith("obsm") and source.adata.X is not None


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else np.asarray(X)
