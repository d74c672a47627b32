"""AnnData files."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.errors import decoding, require
from skgmn._files.limits import MAX_ARRAY_BYTES, check_limit
from skgmn._files.source import Table

FEW_GENES = 50
"""With no more columns than this, scanpy uses them in place of their principal components."""

PLAIN_TEXT = ("future.infer_string", False)
"""pandas 3 holds text in a type that anndata, once it is in a file, refuses to write again by default."""


def read_h5ad(path: Path, use_rep: str | None = None, layer: str | None = None) -> Table:
    anndata = require("anndata")
    import h5py

    with decoding(path, "an AnnData", "Write it again with write_h5ad."):
        sizes: list[int] = []
        with h5py.File(path, "r") as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        check_limit(sum(sizes), MAX_ARRAY_BYTES, "bytes of arrays", "it", "Keep only the layers needed")
        with pd.option_context(*PLAIN_TEXT):
            adata = anndata.read_h5ad(path)
    data, labels, key = representation(adata, use_rep, layer)
    columns = adata.obs.reset_index(drop=True)
    names = list(map(str, adata.obs_names))
    return Table(
        path,
        names,
        data,
        labels,
        columns,
        np.arange(adata.n_obs),
        [f"Took the rows from the file's {key}."],
        adata,
        key,
    )


def representation(adata: Any, use_rep: str | None, layer: str | None) -> tuple[Any, list[str], str]:
    """The rows to order, chosen as scanpy chooses them, with their columns' names and their place."""
    if layer is not None:
        if use_rep is not None or layer not in adata.layers:
            raise ValueError(f"layer= must be one of {list(adata.layers)}, without use_rep=; got {layer!r}.")
        return adata.layers[layer], list(map(str, adata.var_names)), f"layers[{layer!r}]"
    if use_rep is None:
        use_rep = "X_pca" if "X_pca" in adata.obsm and (adata.n_vars > FEW_GENES or adata.X is None) else "X"
    if use_rep == "X" and adata.X is not None:
        return adata.X, list(map(str, adata.var_names)), "X"
    if use_rep not in adata.obsm:
        held = ["X"] * (adata.X is not None) + list(adata.obsm)
        raise ValueError(f"use_rep= must be one of {held}; got {use_rep!r}.")
    data = adata.obsm[use_rep]
    data = data.to_numpy() if isinstance(data, pd.DataFrame) else data
    return data, [f"{use_rep} {column + 1}" for column in range(data.shape[1])], f"obsm[{use_rep!r}]"


def as_anndata(table: Table) -> Any:
    """The file's own AnnData, or a new one of a table's numbers and its other columns."""
    if table.adata is not None:
        return table.adata
    others = table.columns.loc[table.places].drop(columns=table.feature_names).infer_objects()
    for label in others.columns[[dtype.kind not in "biuf" for dtype in others.dtypes]]:
        others[label] = as_labels(others[label].map(str, na_action="ignore"))
    others.columns = [label.replace("/", "_") for label in others.columns]  # HDF5 reads a slash as a path
    with pd.option_context(*PLAIN_TEXT):
        obs = others.set_axis(table.names)
        var = pd.DataFrame(index=table.feature_names)
        return require("anndata").AnnData(table.data, obs=obs, var=var)


def as_labels(values: pd.Series) -> pd.Categorical:
    """Categories of plain text, which scanpy colours apart and any anndata writes."""
    codes, distinct = pd.factorize(values, sort=values.dtype != object)
    return pd.Categorical.from_codes(codes, pd.Index([str(value) for value in distinct], dtype=object))


def write_h5ad(path: Path, adata: Any) -> None:
    # Text that the input held as nullable stays so.
    with (
        require("anndata").settings.override(allow_write_nullable_strings=True),
        pd.option_context(*PLAIN_TEXT),
    ):
        adata.write_h5ad(path, convert_strings_to_categoricals=False)
