"""The one validation layer: whatever users hold becomes a table of numbers, or a clear error."""

import warnings
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state, gen_batches
from sklearn.utils.validation import validate_data

Rows: TypeAlias = Any
"""A 2-D numpy array or a CSR matrix."""

BLOCK = 2**22
"""Entries of a table to work on at once: large enough for BLAS, small beside the table."""


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Slices that cut ``n_rows`` rows into blocks of about `BLOCK` entries."""
    return list(gen_batches(n_rows, max(1, BLOCK // max(1, width)))) if n_rows else []


def check_rows(
    estimator: BaseEstimator | None,
    X: Any,
    *,
    reset: bool = False,
    name: str = "X",
    min_rows: int = 1,
    gaps: bool = False,
) -> Rows:
    """``X`` as a finite 2-D array or CSR matrix of numbers, with frames flattened.

    The result keeps its dtype and may share memory with ``X``: never write to it. ``reset`` records
    the width and column names on ``estimator``; otherwise they are checked against it. With ``gaps``, a
    dense table may hold NaN.
    """
    X = as_frames(X, name)
    if isinstance(X, np.ndarray) and X.ndim > 2:
        X = X.reshape(len(X), int(np.prod(X.shape[1:])))
    columns = getattr(X, "columns", None)
    rows = check_array(
        _numeric_columns(X, name) if hasattr(X, "iloc") and X.ndim == 2 else X,
        accept_sparse="csr",
        ensure_all_finite=False,
        ensure_min_samples=min_rows,
        estimator=estimator,
        input_name=name,
    )
    if rows.dtype.kind == "O":  # a list that holds None
        rows = rows.astype(np.float64)
    if rows.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {rows.dtype} values. Convert them to numbers first.")
    if sparse.issparse(rows):
        rows = sparse.csr_array(rows)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
    _refuse_missing(rows, name, columns, gaps)
    if estimator is not None:
        validate_data(estimator, rows if columns is None else X, reset=reset, skip_check_array=True)
    return rows


def has_gaps(rows: Rows) -> bool:
    """Whether a checked table holds NaN."""
    return rows.dtype.kind == "f" and not sparse.issparse(rows) and bool(np.isnan(rows.min()))


def as_dense(rows: Rows) -> np.ndarray:
    """An array as it is, and a sparse one filled in."""
    return rows.toarray() if sparse.issparse(rows) else rows


def as_frames(X: Any, name: str = "X") -> Any:
    """Turn tensors, and lists of equally shaped rows or frames, into one array. The rest passes through."""
    if isinstance(X, torch.Tensor):
        return _from_torch(X)
    if hasattr(X, "obs_names"):
        raise TypeError(f"{name} is an AnnData. Order it with skgmn.pseudotime, or pass its matrix.")
    if np.ma.is_masked(X):
        return X.astype(np.float64).filled(np.nan)
    if hasattr(X, "iloc") and X.ndim == 1 and X.dtype == object:  # a pandas column of frames
        X = list(X)
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype == object:
        X = list(X)
    if not isinstance(X, list | tuple) or not X:
        return X
    frames = [_from_torch(item) if isinstance(item, torch.Tensor) else np.asarray(item) for item in X]
    for index, frame in enumerate(frames):
        if frame.shape != frames[0].shape:
            raise ValueError(
                f"{name}[{index}] has shape {frame.shape}, but {name}[0] has shape {frames[0].shape}. "
                "Give all rows one size; ImageEncoder resizes images."
            )
    if frames[0].ndim == 0 and not np.issubdtype(frames[0].dtype, np.number):
        raise TypeError(
            f"{name} is a list of {type(X[0]).__name__}, not of rows of numbers. "
            "ImageEncoder turns image files into rows."
        )
    return np.stack(frames)


def as_array(values: Any) -> np.ndarray:
    """``np.asarray``, which also reads a tensor on any device."""
    return np.asarray(_from_torch(values) if isinstance(values, torch.Tensor) else values)


def _from_torch(tensor: torch.Tensor) -> Rows:
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    coo = tensor.to_sparse_coo().coalesce()
    return sparse.coo_array((coo.values().numpy(), tuple(coo.indices().numpy())), shape=tuple(coo.shape))


def _numeric_columns(frame: Any, name: str) -> Any:
    """A DataFrame whose every column scikit-learn can read as numbers, with ``pd.NA`` as NaN."""
    loose = [i for i, dtype in enumerate(frame.dtypes) if getattr(dtype, "kind", "O") not in "biuf"]
    if loose:
        frame = frame.copy(deep=False)
    for i in loose:
        column = frame.iloc[:, i]
        values = column.astype(object).where(column.notna(), np.nan)
        if not all(isinstance(value, int | float | np.number | np.bool_) for value in values):
            raise ValueError(
                f"Column {frame.columns[i]!r} of {name} holds text or other values that are not numbers "
                f"(dtype {column.dtype}). Drop it or encode it."
            )
        frame.isetitem(i, values.astype(np.float64))
    return frame


def _refuse_missing(rows: Rows, name: str, columns: Any, gaps: bool) -> None:
    if rows.dtype.kind != "f":
        return
    dense = isinstance(rows, np.ndarray)
    for block in row_blocks(*rows.shape) if dense else [slice(0, rows.shape[0])]:
        part = rows[block]
        if np.isfinite(part if dense else part.data).all():
            continue
        if gaps and dense:
            if (empty := np.isnan(part).all(axis=1)).any():
                raise ValueError(
                    f"Row {block.start + empty.argmax()} of {name} is all NaN: with nothing measured, it has "
                    "no place. Drop it."
                )
            if not np.isinf(part).any():
                continue
            part = np.where(np.isnan(part), 0, part)
        entries = sparse.coo_array(part.astype(np.float64))
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        row = block.start + int(entries.row[first])
        column = int(entries.col[first])
        what = "NaN" if np.isnan(entries.data[first]) else "infinity"
        way_out = "Drop such rows, or fill them with an imputer such as sklearn.impute.SimpleImputer."
        if gaps:
            way_out = "Drop such rows, or mark what was not measured as NaN in a dense table."
        raise ValueError(
            f"{name} contains {what}, first at row {row}, column "
            f"{column if columns is None else repr(columns[column])}. {way_out}"
        )


def check_unit_interval(rows: Rows, name: str = "X", unit: float = 1) -> None:
    """Refuse values that a Bernoulli head cannot have produced."""
    low, high = (np.nanmin(rows), np.nanmax(rows)) if has_gaps(rows) else (rows.min(), rows.max())
    if low < 0 or high > unit:
        raise ValueError(
            f"distribution='bernoulli' needs values in 0..{unit:g}, but {name} runs from {low:g} to "
            f"{high:g}. Scale the values, or use another distribution."
        )


def check_permutation(order: Any, n_rows: int) -> np.ndarray:
    """``order`` as an array that names each of ``n_rows`` rows once."""
    places = as_array(order)
    if (
        places.dtype.kind not in "iu"
        or places.ndim != 1
        or not np.array_equal(np.sort(places), np.arange(n_rows))
    ):
        raise ValueError(f"order must be a permutation: each of the integers 0..{n_rows - 1}, once.")
    return places.astype(np.int64)


def as_last_rows(x: Any, n_features: int) -> Any:
    """One row or frame as a table of one row. Several rows pass through."""
    if hasattr(x, "to_frame"):
        return x.to_frame().T
    x = as_frames(x, "x")
    if sparse.issparse(x) and x.ndim == 1:
        return x.reshape((1, -1))
    if isinstance(x, np.ndarray) and (x.ndim < 2 or x.size == n_features):
        return x.reshape(-1, 1) if n_features == 1 else x.reshape(1, -1)
    return x


def check_layer_sizes(sizes: Any) -> tuple[int, ...]:
    """``hidden_layer_sizes`` as a tuple; one integer means one layer."""
    listed = np.atleast_1d(sizes)
    if listed.ndim != 1 or (listed.size and (listed.dtype.kind not in "iu" or listed.min() < 1)):
        raise ValueError(f"hidden_layer_sizes must be 'auto' or positive integers, got {sizes!r}.")
    return tuple(int(size) for size in listed)


def is_auto(value: Any) -> bool:
    """Whether a parameter was left at ``"auto"``."""
    return isinstance(value, str) and value == "auto"


def auto(value: Any, default: Any) -> Any:
    """A parameter's value, with ``default`` standing in for ``"auto"``."""
    return default if is_auto(value) else value


def warn_unused(estimator: BaseEstimator, names: tuple[str, ...], reason: str) -> None:
    """Warn of each of these parameters that is not at ``"auto"``."""
    for name in names:
        if not is_auto(getattr(estimator, name)):
            warnings.warn(f"{name} is set but unused {reason}.", UserWarning, stacklevel=4)


def draw_seed(random_state: Any) -> int:
    """One seed from ``random_state``. ``None`` takes fresh entropy and leaves numpy's global state alone."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))
