"""Tables that are read a chunk of rows at a time, on whatever Dask scheduler or cluster is current."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skgmn._common.device import require_memory


def is_chunked(X: Any) -> bool:
    """Whether ``X`` is a Dask array. Dask itself is imported only for one."""
    return hasattr(X, "to_delayed") and hasattr(X, "numblocks")


def map_chunks(function: Callable[..., Any], X: Any, *shared: Any) -> list[Any]:
    """``function(rows, first, *shared)`` for each chunk of ``rows``, which begins at row ``first``."""
    import dask

    count_rows(X)
    X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    firsts = np.cumsum([0, *X.chunks[0]])
    sent = [dask.delayed(value, traverse=False) for value in shared]
    chunks = zip(X.to_delayed().ravel(), firsts.tolist(), X.chunks[0], strict=False)
    return list(dask.compute(*(dask.delayed(function)(rows, first, *sent) for rows, first, n in chunks if n)))


def count_rows(X: Any) -> int:
    if np.isnan(X.shape).any():
        raise ValueError("The chunks of X have unknown sizes. Call X.compute_chunk_sizes() first.")
    return int(X.shape[0])


def take_rows(X: Any, numbers: np.ndarray) -> Any:
    """The rows with these ascending ``numbers``, in memory."""
    parts = map_chunks(_own_rows, X, numbers)
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _own_rows(rows: Any, first: int, numbers: np.ndarray) -> Any:
    own = numbers[slice(*np.searchsorted(numbers, [first, first + rows.shape[0]]))] - first
    return sparse.csr_array(rows)[own] if sparse.issparse(rows) else np.asarray(rows)[own]


def read_whole(X: Any, job: str, way_out: str, bytes_per_row: float = 0) -> Any:
    """All of ``X`` in memory, unless it and a scaled copy, with more for each row, cannot fit there."""
    n = count_rows(X)
    values = float(np.prod(X.shape))
    if sparse.issparse(X._meta):
        first = X.blocks[0].compute()
        values = 2 * n * first.nnz / max(first.shape[0], 1)  # an index for each
    require_memory(values * (X.dtype.itemsize + 8) + n * bytes_per_row, job, way_out)
    return X.compute()
