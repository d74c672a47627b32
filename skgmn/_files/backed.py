"""The ``X`` of an AnnData that stays on disk, as a Dask array."""

from typing import Any

import numpy as np
from scipy import sparse

CHUNK_ROWS = 5000


def backed_rows(adata: Any) -> Any:
    """Each chunk opens the file for itself, on any worker. A view, or columns, are read into memory."""
    layout = getattr(adata.X, "format", "dense")
    if adata.is_view or layout == "csc":
        return adata.to_memory().X
    try:
        import dask.array as da
    except ImportError as error:
        raise ImportError("A backed AnnData is read with Dask: pip install 'dask[array]'") from error
    empty = np.empty((0, 0), adata.X.dtype)
    chunks = da.core.normalize_chunks((CHUNK_ROWS, -1), adata.shape)
    meta = empty if layout == "dense" else sparse.csr_array(empty)
    return da.map_blocks(
        _read_chunk, path=str(adata.filename.resolve()), chunks=chunks, dtype=empty.dtype, meta=meta
    )


def _read_chunk(path: str, block_info: Any) -> Any:
    """anndata 0.12's own lazy reader calls a private method that scipy 1.17 lacks."""
    import h5py

    (first, last), (_, width) = block_info[None]["array-location"]
    with h5py.File(path, "r") as file:
        if isinstance(X := file["X"], h5py.Dataset):
            return X[first:last]
        ends = X["indptr"][first : last + 1]
        entries = X["data"][ends[0] : ends[-1]], X["indices"][ends[0] : ends[-1]], ends - ends[0]
    return sparse.csr_array(entries, shape=(last - first, width))
