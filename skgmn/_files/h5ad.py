"""AnnData files: choosing the rows to order, and writing the results back."""

import dataclasses
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.errors import decoding, listed, require
from skgmn._files.limits import MAX_ARRAY_BYTES, check_limit
from skgmn._files.samples import Samples

FEW_GENES = 50
"""With no more columns than this, scanpy uses them in place of their principal components."""

CORRECTED = re.compile("harmony|scvi|scanvi|scanorama|mnn|combat|integrat|correct|scpoli|liger", re.I)
"""In the key of an embedding that is free of batch effects."""

UNFIT_NAME = re.compile(r"[/\0]|^(\.?|_index)$")
"""What HDF5 would read as a path, and what anndata reserves."""


@dataclasses.dataclass
class Representation:
    """The rows of an AnnData that are to be ordered."""

    data: Any
    labels: list[str]
    place: str
    cautions: list[str] = dataclasses.field(default_factory=list)


def read_h5ad(path: Path, use_rep: str | None = None, layer: str | None = None) -> Samples:
    anndata = require("anndata")
    import h5py

    with decoding(path, "an AnnData", "Write it again with write_h5ad."):
        sizes: list[int] = []
        with h5py.File(path, "r") as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
        check_limit(sum(sizes), MAX_ARRAY_BYTES, "bytes of arrays", "it", "Keep only the layers needed")
        adata = anndata.read_h5ad(path)
    return as_samples(path, adata, use_rep, layer)


def as_samples(path: Path, adata: Any, use_rep: str | None, layer: str | None) -> Samples:
    rows = representation(adata, use_rep, layer)
    offer = " For its raw, give use_rep=raw." * (adata.raw is not None and not (use_rep or layer))
    return Samples(
        path,
        "cells",
        list(map(str, adata.obs_names)),
        rows.data,
        rows.labels,
        adata.obs.reset_index(drop=True).rename(columns=str),
        np.arange(adata.n_obs),
        [f"Took the rows from the file's {rows.place}.{offer * (rows.place != 'raw.X')}", *rows.cautions],
        rows.cautions,
        adata=adata,
        place=rows.place,
    )


def representation(adata: Any, use_rep: str | None, layer: str | None) -> Representation:
    if layer is not None:
        if use_rep is not None or layer not in adata.layers:
            raise ValueError(f"layer= must be one of {list(adata.layers)}, without use_rep=; got {layer!r}.")
        return Representation(adata.layers[layer], list(map(str, adata.var_names)), f"layers[{layer!r}]")
    key = use_rep or _default_key(adata)
    if key in adata.obsm and key != "X":
        data = adata.obsm[key]
        data = data.to_numpy() if isinstance(data, pd.DataFrame) else data
        rows = Representation(data, [f"{key} {n + 1}" for n in range(data.shape[1])], f"obsm[{key!r}]")
    elif key == "X" and adata.X is not None:
        rows = Representation(adata.X, list(map(str, adata.var_names)), "X")
    elif key in ("raw", "raw.X") and adata.raw is not None:
        rows = Representation(adata.raw.X, list(map(str, adata.raw.var_names)), "raw.X")
    else:
        held = ["X"] * (adata.X is not None) + ["raw"] * (adata.raw is not None) + list(adata.obsm)
        layers = f" Or give layer=, one of {list(adata.layers)}." * bool(adata.layers)
        raise ValueError(f"use_rep= must be one of {held}; got {key!r}.{layers}")
    corrected = [other for other in adata.obsm if CORRECTED.search(other)]
    if corrected and use_rep is None and key not in corrected:
        rows.cautions.append(
            f"Ordered by {rows.place}, though obsm also has {listed(corrected)}. "
            f"If that is corrected for batches, give use_rep={corrected[0]!r}."
        )
    return rows


def _default_key(adata: Any) -> str:
    """The embedding from which scanpy built its graph, or else the one that it would choose."""
    graph = adata.uns.get("neighbors")
    used: Any = graph.get("params", {}).get("use_rep") if hasattr(graph, "get") else None
    used = np.ravel(used)[0] if np.size(used) == 1 else None  # older files hold it in an array
    if isinstance(used, str) and used in adata.obsm:
        return str(used)
    if "X_pca" in adata.obsm and (adata.n_vars > FEW_GENES or adata.X is None):
        return "X_pca"
    return "raw" if adata.X is None and adata.raw is not None else "X"


def variable_genes(adata: Any, place: str) -> np.ndarray | None:
    """The mask that ``highly_variable`` gives the columns at ``place``. A gap, as a merge leaves, is no."""
    marks = adata.var.get("highly_variable")
    if place == "raw.X":
        marks = adata.raw.var.get("highly_variable")
    if marks is None:
        return None
    return np.array([str(mark).lower() in ("true", "1", "1.0") for mark in marks])


def as_labels(values: pd.Series) -> pd.Categorical:
    """Categories of plain text, which scanpy colours apart and any anndata writes."""
    codes, distinct = pd.factorize(values, sort=values.dtype != object)
    return pd.Categorical.from_codes(codes, _plain_index(distinct))


def check_key(key: str) -> None:
    if UNFIT_NAME.search(key):
        raise ValueError(f"key_added={key!r} cannot be stored in an .h5ad file. Give a name with no slash.")


class CellWriter:
    """Writes samples as an AnnData with more keys. Make one before the fit: what must fail does so then."""

    def __init__(self, samples: Samples) -> None:
        self.original = samples.path if _can_be_extended(samples) else None
        self.adata = samples.adata if samples.adata is not None else _as_anndata(samples)
        if self.original is None:
            import h5py

            for frame in (self.adata.obs, self.adata.var, *([self.adata.raw.var] if self.adata.raw else [])):
                _make_storable(frame)
            with (
                decoding(samples.path, "an AnnData that can be written again", "Write a .csv."),
                h5py.File("trial", "w", driver="core", backing_store=False) as trial,
                _nullable_text(),
            ):
                require("anndata").io.write_elem(trial, "cells", self.adata[:1].copy())

    def write(self, path: Path, key: str) -> None:
        """``adata`` must differ from the input only in the keys that begin with ``key``."""
        with _nullable_text():
            if self.original is None:
                self.adata.write_h5ad(path, convert_strings_to_categoricals=False, compression="gzip")
            else:
                shutil.copyfile(self.original, path)
                self._extend(path, key)

    def _extend(self, path: Path, key: str) -> None:
        """A copy of the file keeps its compression, and all that this anndata would not write."""
        import h5py

        with h5py.File(path, "r+") as file:
            for name in ("obs", "obsm", "uns"):
                held = getattr(self.adata, name)
                if name not in file:
                    require("anndata").io.write_elem(file, name, {})
                for label in [label for label in file[name] if _is_result(label, key)]:
                    del file[name][label]
                for label in [label for label in held if _is_result(label, key)]:
                    require("anndata").io.write_elem(file[name], label, _unlabelled(held[label]))
            file["obs"].attrs["column-order"] = np.array(list(self.adata.obs), h5py.string_dtype())


def _is_result(label: str, key: str) -> bool:
    return label == key or label.startswith(f"{key}_")


def _unlabelled(value: Any) -> Any:
    if not isinstance(value, pd.Series):
        return value
    return value.to_numpy() if isinstance(value.dtype, np.dtype) else value.array


def _can_be_extended(samples: Samples) -> bool:
    """Whether the input is a file in the layout that anndata has written since 0.8."""
    if samples.adata is None or samples.parts:
        return False
    import h5py

    with h5py.File(samples.path, "r") as file:
        return "obs" in file and file["obs"].attrs.get("encoding-version") == "0.2.0"


def _as_anndata(samples: Samples) -> Any:
    others = samples.columns.loc[samples.places].drop(columns=samples.feature_names)
    others = others.drop(columns=samples.earlier_results, errors="ignore").infer_objects()
    for label in others.columns[[dtype.kind not in "biuf" for dtype in others.dtypes]]:
        others[label] = as_labels(others[label].map(str, na_action="ignore"))
    var = pd.DataFrame(index=samples.feature_names)
    return require("anndata").AnnData(samples.data, obs=others.set_axis(samples.names), var=var)


def _make_storable(frame: pd.DataFrame) -> None:
    """Rename what anndata refuses, and hold text as objects, since pandas 3's own type needs a setting."""
    labels: list[str] = []
    for label in map(str, frame.columns):
        if UNFIT_NAME.search(label):
            label = re.sub(r"[/\0]", "_", label) if label not in ("", ".", "_index") else f"{label}_"
            while label in labels or label in frame.columns:
                label += "_"
        labels.append(label)
    frame.columns = labels
    frame.index = _plain_index(frame.index)
    for label, column in frame.items():
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        if is_category and pd.api.types.is_string_dtype(column.cat.categories):
            frame[label] = column.cat.rename_categories(_plain_index(column.cat.categories))
        elif not is_category and column.dtype.kind == "O":
            frame[label] = as_labels(column)


def _plain_index(values: Any) -> pd.Index:
    return pd.Index([str(value).replace("\0", "") for value in values], dtype=object)


def _nullable_text() -> Any:
    """Text that the input held as nullable stays so."""
    return require("anndata").settings.override(allow_write_nullable_strings=True)
