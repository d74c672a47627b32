"""What a competent user does to a table before ordering it."""

import dataclasses
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from skgmn._common.messages import warn
from skgmn._data.chunks import count_rows, is_chunked, read_whole, take_rows
from skgmn._data.counts import WIDE, are_counts, row_totals, sample_by_total, shares

PREPARATIONS = ("auto", "none", "counts", "standardize")

UNITS_APART = 5.0
"""Columns are in different units if the widest spread is this many times that at the lower quartile.

Among many genes or wavelengths some always vary far more than others, so wide tables need a larger ratio.
"""

N_GENES = 2000

GENE_ROWS = 3000
"""Of a table in chunks, this many rows choose the genes."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How some rows were prepared, so that others can be alike. Saved files hold these fields by name."""

    labels: list[str]
    """Of the columns kept."""
    roots: bool = False
    """Whether each row became the square roots of its shares."""
    total: float | None = None
    """That to which each cell was scaled before the log."""
    centre: np.ndarray | None = None
    spread: np.ndarray | None = None
    place: str = "X"
    """Where in an AnnData the rows lay."""
    shape: tuple[int, int, int] | None = None
    """That to which pictures were shrunk."""

    @classmethod
    def of_table(cls, X: np.ndarray, labels: list[str], how: str) -> "Recipe":
        """What `prepare_table` does."""
        if _checked(how) == "auto":
            how = "counts" if are_counts(X) else "standardize" if _differ_in_units(X) else "none"
        if how != "standardize":
            return cls(labels, roots=how == "counts")
        centre, spread = _moments(X)
        return cls(labels, centre=centre, spread=np.where(spread > 0, spread, 1))

    @classmethod
    def of_cells(cls, X: Any, labels: list[str], how: str, genes: np.ndarray) -> "Recipe":
        """What `prepare_cells` does, where it keeps these ``genes``."""
        kept = [labels[gene] for gene in genes]
        if how != "standardize":
            return cls(kept, total=_total(_sample(X), how))
        X = (read_whole(X, "prepare='standardize'", "Choose another.") if is_chunked(X) else X)[:, genes]
        return cls.of_table(X.toarray() if sparse.issparse(X) else X, kept, how)

    @property
    def words(self) -> str | None:
        """What is done to a table."""
        if self.roots:
            return "Counts or shares: took the square root of each row's shares."
        return None if self.spread is None else "Columns in different units: scaled each to the same spread."

    def apply(self, X: Any, labels: list[str]) -> Any:
        """Prepare other rows, whose columns are matched by their ``labels``. A Dask array stays one."""
        columns = _find(self.labels, labels)
        some = _sample(X)
        if self.total is not None and not are_counts(some):
            warn("The reference was made from raw counts, and these values do not look like such counts.")
        elif self.total is None and not self.roots and _are_gene_counts(some):
            warn("These values look like raw counts, and the reference took its own as they were.")
        prepare = partial(self._prepare, columns)
        if not is_chunked(X):
            return prepare(X)
        chunks = X.chunks[0], (len(columns),)
        return X.rechunk({1: -1}).map_blocks(prepare, chunks=chunks, meta=prepare(some)[:0])

    def warn_if_unprepared(self, X: Any, name: str) -> None:
        """No cell's log can exceed that of the total, but for rounding."""
        if self.total is not None and X.max() > 1.001 * np.log1p(self.total):
            warn(
                f"{name} seems to hold raw counts, but the model was fitted to their scaled logs. "
                "To place cells, use skgmn.pseudotime(adata, reference=model), which prepares them alike."
            )

    def _prepare(self, columns: np.ndarray, X: Any) -> Any:
        return self.rescale(_prepare_chunk(self.total, columns, X))

    def rescale(self, X: Any) -> Any:
        """The roots or the standardised values of the columns kept."""
        if self.roots:
            _refuse_negatives(X)
            return shares(X, 0.5)
        if self.spread is None:
            return X
        return ((X.toarray() if sparse.issparse(X) else X) - self.centre) / self.spread


@dataclasses.dataclass
class Prepared:
    rows: Any
    labels: list[str]
    """Of the columns."""
    done: str | None = None
    """In words."""
    params: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The orderer's parameters that these rows call for."""
    recipe: Recipe | None = None


def prepare_table(X: np.ndarray, how: str = "auto") -> tuple[np.ndarray, str | None]:
    """The table to order, and in words what was done to it. NaN stays NaN."""
    recipe = Recipe.of_table(X, [], how)
    return recipe.rescale(X), recipe.words


def prepare_cells(X: Any, how: str = "auto", variable: Any = None) -> tuple[Any, np.ndarray, str | None]:
    """Expression as scanpy's users prepare it, the genes kept, and in words what was done.

    ``variable`` marks the genes to keep. Otherwise they are the `N_GENES` that vary most.
    """
    if is_chunked(X):
        return _prepare_chunks(X, how, variable)
    done = []
    X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
    if _checked(how) == "none":
        return X, np.arange(X.shape[1]), None
    if total := _total(X, how):
        X = _log_counts(X, total)
        done.append("Raw counts: scaled each cell to the median total, and took log(1 + x).")
    genes = np.arange(X.shape[1])
    if variable is not None and np.any(variable):
        genes = np.flatnonzero(variable)
    elif len(genes) > N_GENES:
        genes = most_variable(X, N_GENES)
    if len(genes) < X.shape[1]:
        done.append(f"Used the {len(genes):,} most variable of {X.shape[1]:,} genes.")
        X = X[:, genes]
    if how == "standardize":
        X, said = prepare_table(X.toarray() if sparse.issparse(X) else X, how)
        done.append(str(said))
    return X, genes, " ".join(done) or None


def _prepare_chunks(X: Any, how: str, variable: Any) -> tuple[Any, np.ndarray, str | None]:
    """The same for a Dask array, which stays one. The median total and the genes come from a sample."""
    if how == "standardize":
        whole = read_whole(X, "prepare='standardize'", "Choose another, which works a chunk at a time.")
        return prepare_cells(whole, how, variable)
    if _checked(how) == "none":
        return X, np.arange(X.shape[1]), None
    some = _sample(X)
    like, genes, done = prepare_cells(some, how, variable)
    total = _total(some, how)
    chunks = X.chunks[0], (len(genes),)
    return (
        X.rechunk({1: -1}).map_blocks(partial(_prepare_chunk, total, genes), chunks=chunks, meta=like[:0]),
        genes,
        done,
    )


def _prepare_chunk(total: float | None, genes: np.ndarray, X: Any) -> Any:
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    return (X if total is None else _log_counts(X, total))[:, genes]


def _sample(X: Any) -> Any:
    """Some rows of a Dask array, or all of any other."""
    if not is_chunked(X):
        return X
    n = count_rows(X)
    return take_rows(X, np.sort(np.random.default_rng(0).choice(n, min(n, GENE_ROWS), replace=False)))


def _find(wanted: list[str], labels: list[str]) -> np.ndarray:
    """The number of each wanted column. Those that share a label are matched in turn."""
    columns = {key: column for column, key in enumerate(_numbered(labels))}
    keys = _numbered(wanted)
    if absent := [key[0] for key in keys if key not in columns]:
        raise ValueError(
            f"The reference has {len(wanted):,} columns, and these rows lack {len(absent):,} of them, "
            f"such as {absent[0]!r}. Add those, or make the reference from the columns that both have."
        )
    return np.array([columns[key] for key in keys])


def _numbered(labels: list[str]) -> list[tuple[str, int]]:
    seen = Counter[str]()
    keys = []
    for label in labels:
        seen[label] += 1
        keys.append((label, seen[label]))
    return keys


def _are_gene_counts(X: Any) -> bool:
    return X.shape[1] >= WIDE and are_counts(X)


def _total(X: Any, how: str) -> float | None:
    """The median total of the rows that hold anything, if they are to be taken as counts."""
    if how != "counts" and not (how == "auto" and are_counts(X)):
        return None
    totals = row_totals(X)
    return float(np.median(totals[totals > 0])) if (totals > 0).any() else 1.0


def _log_counts(X: Any, total: float) -> Any:
    _refuse_negatives(X)
    X = shares(X, dtype=np.float64 if X.dtype == np.float64 else np.float32)
    values = X.data if sparse.issparse(X) else X
    values *= total
    np.log1p(values, out=values)
    return X


def most_variable(X: Any, n_columns: int) -> np.ndarray:
    """The ascending numbers of the columns with the largest spread."""
    return np.sort(np.argsort(-_moments(X)[1], kind="stable")[:n_columns])


def are_distances(X: np.ndarray) -> bool:
    """Whether a table is square and symmetric, with a zero diagonal."""
    square = len(X) == X.shape[1] > 2
    return square and not np.diag(X).any() and X.min() >= 0 and np.allclose(X, X.T, rtol=1e-3)


def _checked(how: str) -> str:
    if how not in PREPARATIONS:
        raise ValueError(f"prepare= must be one of {', '.join(PREPARATIONS)}; got {how!r}.")
    return how


def _refuse_negatives(X: Any) -> None:
    if ((X.data if sparse.issparse(X) else X) < 0).any():
        raise ValueError("prepare=counts needs counts, but the table has negative values.")


def _moments(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, over what was measured."""
    if sparse.issparse(X):
        mean = X.mean(axis=0, dtype=np.float64)
        squares = X.astype(np.float32, copy=False).power(2)
        return mean, np.sqrt(np.maximum(squares.mean(axis=0, dtype=np.float64) - mean**2, 0))
    n = np.maximum((~np.isnan(X)).sum(0), 1)
    mean = np.nansum(X, axis=0, dtype=np.float64) / n
    spread = np.sqrt(np.nansum((X - mean) ** 2, axis=0) / n)
    return mean, np.where(spread > 1e-12 * np.abs(mean), spread, 0)


def _differ_in_units(X: np.ndarray) -> bool:
    """Columns that are mostly zero are narrow because they are rare, whatever their unit."""
    rows = sample_by_total(X)
    spreads = _moments(rows[:, (rows == 0).mean(0) < 0.5])[1]
    spreads = spreads[spreads > 0]
    if len(spreads) < 2:
        return False
    ratio = spreads.max() / np.quantile(spreads, 0.25, method="lower")
    return bool(ratio > max(UNITS_APART, rows.shape[1] / 3))
