"""An order as an AnnData holds it: writing the keys, and reading them back for trends and pictures."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from skgmn._common.messages import warn
from skgmn._data.period import is_cyclic
from skgmn._data.preparation import prepare_cells
from skgmn._data.validation import as_dense
from skgmn._files.backed import backed_rows
from skgmn._files.errors import listed
from skgmn._files.h5ad import UNFIT_NAME, Representation, as_labels, representation
from skgmn._ordering.branches import ancestry, tips_of

OBS_KEYS = {"position": "pseudotime"} | {
    name: name
    for name in (
        "progress",
        "low",
        "high",
        "confidence",
        "sequence",
        "branch",
        "time",
        "time_low",
        "time_high",
    )
}
"""The ending of the ``obs`` column for each result but the fates."""

READ_CELLS = 20_000
"""So many cells of a backed AnnData are read for a trend or a picture, at even steps along the order."""


def is_anndata(value: Any) -> bool:
    return hasattr(value, "obs_names")


def read_cells(adata: Any, use_rep: str | None, layer: str | None) -> Representation:
    """The rows at that place. Those of a backed ``X`` stay in their file."""
    rows = representation(adata, use_rep, layer)
    for caution in rows.cautions:
        warn(caution)
    if adata.isbacked and rows.place in ("X", "raw.X"):
        rows.data = backed_rows(adata) if rows.place == "X" else rows.data[:]
    return rows


def place_in(adata: Any, place: str) -> tuple[str | None, str | None]:
    """The ``use_rep`` and ``layer`` that lead to a `Representation`'s ``place``, or else to ``X``."""
    for name in adata.layers:
        if place == f"layers[{name!r}]":
            return None, name
    for name in adata.obsm:
        if place == f"obsm[{name!r}]":
            return name, None
    return "raw" if place == "raw.X" and adata.raw is not None else "X", None


def annotate(adata: Any, model: Any, results: pd.DataFrame, key: str, about: dict[str, str]) -> None:
    """Store the results, in place of any under the same key. Each tip's fate is the column ``fate_NAME``."""
    if adata.is_view:  # writing to obs makes a view real, with a warning, but deleting from it does not
        adata.obs[f"{key}_pseudotime"] = 0.0
    earlier = adata.uns.get(key)
    for ending in [
        *OBS_KEYS.values(),
        *_fate_endings(earlier.get("tip_names", ()) if isinstance(earlier, dict) else ()),
    ]:
        adata.uns.pop(f"{key}_{ending}_colors", None)
        if f"{key}_{ending}" in adata.obs:
            del adata.obs[f"{key}_{ending}"]
    adata.obsm.pop(f"{key}_fate_proba", None)

    fates = [f"fate_{name}" for name in model.tip_names_]
    endings = OBS_KEYS | (
        dict(zip(fates, _fate_endings(model.tip_names_), strict=True)) if len(fates) > 1 else {}
    )
    for name, ending in endings.items():
        if (result := results.get(name)) is not None:  # HDF5 has no dates, so they too become labels
            adata.obs[f"{key}_{ending}"] = (
                result.to_numpy() if result.dtype.kind == "f" else as_labels(result)
            )
    if "branch" in results:
        adata.obsm[f"{key}_fate_proba"] = results.reindex(columns=fates, fill_value=1.0).to_numpy()
    params = {
        name: value if isinstance(value, str | int | float) else repr(value)
        for name, value in model.get_params().items()
    }
    adata.uns[key] = {
        "method": model.method_,
        "reliability": float(model.reliability_),
        "cyclic": is_cyclic(model),
        "branch_parents": np.asarray(model.branch_parents_),
        "tips": tips_of(model.branch_parents_),
        "tip_names": np.array([str(name) for name in model.tip_names_], object),
        "params": params | about,
    }


def _fate_endings(names: Any) -> list[str]:
    """HDF5 would read the slash in a name such as NK/T as a path."""
    return [UNFIT_NAME.sub("_", f"fate_{name}") for name in names]


@dataclasses.dataclass
class Annotations:
    """The order that ``adata`` holds under ``key``, with the attributes of the orderer that found it.

    Cells that have no position, such as those that were dropped, are left out of ``order_``.
    """

    adata: Any
    key: str

    def __post_init__(self) -> None:
        about = self.adata.uns.get(self.key)
        if about is None or f"{self.key}_pseudotime" not in self.adata.obs:
            raise ValueError(
                f"The AnnData holds no order under {self.key!r}. Run skgmn.pseudotime on it first, "
                "or give the key_added of that run as key."
            )
        self.reliability_ = about["reliability"]
        self.cyclic = bool(about.get("cyclic", about["params"]["cyclic"]))
        self.branch_parents_ = np.asarray(about["branch_parents"])
        self.tip_names_ = np.array([str(name) for name in about.get("tip_names", about["tips"])])
        self.position_ = self._numbers("pseudotime")
        self.progress_ = self._numbers("progress", self.position_)
        zeros = np.zeros(len(self.position_))
        self.labels_ = np.nan_to_num(self._numbers("sequence", zeros)).astype(int)
        self.branch_ = np.nan_to_num(self._numbers("branch", zeros)).astype(int)
        self.fate_proba_ = np.asarray(self.adata.obsm.get(f"{self.key}_fate_proba", 1 + zeros[:, None]))
        order = np.lexsort((self.position_, self.labels_, self.labels_ < 0))
        self.order_ = order[~np.isnan(self.position_[order])]

    @property
    def position_interval_(self) -> np.ndarray:
        return np.c_[self._numbers("low"), self._numbers("high")]

    @property
    def confidence_(self) -> np.ndarray:
        return self._numbers("confidence")[self.order_]

    def weights(self, lineage: Any) -> np.ndarray:
        """Each cell's probability of that tip if it lies on the way there, else 0. For ``None``, 1."""
        if lineage is None:
            return np.ones(len(self.position_))
        if str(lineage) not in self.tip_names_:
            raise ValueError(
                f"lineage must be one of {listed(self.tip_names_.tolist(), 12)}; got {lineage!r}."
            )
        column = self.tip_names_.tolist().index(str(lineage))
        way = ancestry(self.branch_parents_)[tips_of(self.branch_parents_)[column]]
        return np.nan_to_num(self.fate_proba_[:, column]) * way[self.branch_]

    def cells_of(self, lineage: Any) -> np.ndarray:
        """The numbers of a lineage's cells, in order."""
        cells = self.order_[self.weights(lineage)[self.order_] > 0]
        return cells[:: 1 + (len(cells) - 1) // READ_CELLS] if self.adata.isbacked else cells

    def expression(self, cells: np.ndarray, layer: str | None, how: str = "auto") -> tuple[Any, list[str]]:
        """All genes of these cells, with raw counts scaled and logged, and the genes' names."""
        ascending = np.sort(cells)  # a file is read in its own order
        rows = representation(self.adata, None if layer else "X", layer)
        X = (backed_rows(self.adata) if self.adata.isbacked and not layer else rows.data)[ascending]
        X = X.compute() if hasattr(X, "compute") else X
        X = prepare_cells(X, how, np.ones(len(rows.labels), bool))[0]
        return X[np.searchsorted(ascending, cells)], rows.labels

    def column(self, name: str, cells: np.ndarray) -> Any:
        """A column of ``obs``, or a gene's expression in these cells and NaN in the others."""
        if name in self.adata.obs:
            return self.adata.obs[name].array
        if name not in self.adata.var_names:
            raise ValueError(f"{name!r} is no gene, and obs has only {listed(self.adata.obs.columns, 12)}.")
        X, genes = self.expression(cells, None)
        values = np.full(self.adata.n_obs, np.nan)
        values[cells] = as_dense(X[:, [genes.index(name)]]).ravel()
        return values

    def _numbers(self, ending: str, default: np.ndarray | None = None) -> np.ndarray:
        if f"{self.key}_{ending}" in self.adata.obs:
            return self.adata.obs[f"{self.key}_{ending}"].astype(float).to_numpy()
        if default is None:
            raise ValueError(
                f"obs has no column '{self.key}_{ending}'. A fit writes it, and a reference does not."
            )
        return default
