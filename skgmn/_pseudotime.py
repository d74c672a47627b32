"""Ordering an AnnData, by scanpy's conventions."""

from typing import Any

import numpy as np
import pandas as pd

from skgmn._common.messages import warn
from skgmn._data.advice import differ_in_depth
from skgmn._data.chunks import is_chunked
from skgmn._data.counts import are_counts, sample_by_total
from skgmn._data.preparation import Prepared, Recipe, has_one_component, prepare_cells
from skgmn._files.backed import backed_rows
from skgmn._files.cells import matches
from skgmn._files.dates import as_times
from skgmn._files.errors import listed
from skgmn._files.h5ad import FEW_GENES, as_labels, representation, variable_genes
from skgmn._ordering.estimator import GenerativeMarkovOrderer

OBS_KEYS = {"position": "pseudotime"} | {
    name: name for name in ("low", "high", "sequence", "branch", "time", "time_low", "time_high")
}
"""The ending of the ``obs`` column for each result."""


def pseudotime(
    adata: Any,
    *,
    start: Any = None,
    end: Any = None,
    times: Any = None,
    sequences: Any = None,
    use_rep: str | None = None,
    layer: str | None = None,
    prepare: str = "auto",
    key_added: str = "skgmn",
    copy: bool = False,
    **params: Any,
) -> Any:
    """Order the cells of an AnnData, and store the result where scanpy's plots look for it.

    Parameters
    ----------
    adata : anndata.AnnData
        If it is backed, or ``X`` is a Dask array, the cells are read a chunk at a time.
    start, end : (column, value), str or boolean array-like, default=None
        The root cells, or the last. ``("cell_type", "HSC")`` marks those with that value, or any of a list
        of values. A string names a boolean column of ``obs``, or one cell.
    times, sequences : str or array-like, default=None
        The hints of ``GenerativeMarkovOrderer.fit``, or their columns in ``obs``.
    use_rep : str, default=None
        ``"X"``, ``"raw"`` or a key of ``obsm``. By default the one that ``scanpy.pp.neighbors`` was given, or
        else ``"X_pca"`` if that exists and there are over 50 genes.
    layer : str, default=None
        A layer to use in place of ``X``.
    prepare : {"auto", "none", "counts", "standardize"}, default="auto"
        ``"auto"`` scales raw counts to the median total and takes their log. All but ``"none"`` keep the
        genes that ``var["highly_variable"]`` marks, or else the 2,000 that vary most. ``X`` is not changed.
    key_added : str, default="skgmn"
        The start of each key below.
    copy : bool, default=False
        Return a copy with the results, and leave ``adata`` as it is.
    **params
        For `GenerativeMarkovOrderer`. As in scanpy, ``random_state`` is 0 by default.

    Returns
    -------
    AnnData if ``copy``, else None
        ``obs["skgmn_pseudotime"]`` runs from 0 to 1, and ``"skgmn_low"`` and ``"skgmn_high"`` bound its 90%
        interval. With ``start`` there are ``obs["skgmn_branch"]`` and ``obsm["skgmn_fate_proba"]``; with
        several sequences, ``obs["skgmn_sequence"]``; with ``times``, ``obs["skgmn_time"]``,
        ``"skgmn_time_low"`` and ``"skgmn_time_high"``. ``uns["skgmn"]`` holds ``method``, ``reliability``,
        ``branch_parents``, ``tips`` (the branch of each column of the fates) and ``params``.
    """
    if not hasattr(adata, "obs_names"):
        raise TypeError(
            f"adata must be an AnnData, not {type(adata).__name__}. For arrays, use GenerativeMarkovOrderer."
        )
    model = GenerativeMarkovOrderer(**{"random_state": 0, **params})
    hints = {
        "start": _marks(adata.obs, start, "start"),
        "end": _marks(adata.obs, end, "end"),
        "times": as_times(_column(adata.obs, times, "times")) if isinstance(times, str) else times,
        "sequences": _column(adata.obs, sequences, "sequences") if isinstance(sequences, str) else sequences,
    }
    hints = {name: _by_cell(hint, adata.obs_names) for name, hint in hints.items()}
    rows = representation(adata, use_rep, layer)
    if adata.isbacked and copy:
        raise ValueError("copy=True cannot copy a backed AnnData. Leave it out: the file is not written to.")
    for caution in rows.cautions:
        warn(caution)
    X = rows.data
    if adata.isbacked and rows.place in ("X", "raw.X"):
        X = backed_rows(adata) if rows.place == "X" else X[:]
    prepared = prepare_rows(adata, X, rows.labels, rows.place, prepare, model.get_params())
    model.set_params(**prepared.params).fit(prepared.rows, **hints)
    results = row_results(model, prepared.rows, hints, cells=True)
    adata = adata.copy() if copy else adata
    annotate(
        adata, model, results, key_added, {"use_rep": rows.place, "prepared": prepared.done or "nothing"}
    )
    return adata if copy else None


def prepare_rows(
    adata: Any, X: Any, labels: list[str], place: str, how: str, params: dict[str, Any]
) -> Prepared:
    """`prepare_cells`, except that an embedding, or rows for a metric of the user's, are left alone."""
    is_embedding = place.startswith("obsm")
    if how == "auto" and (is_embedding or params["metric"] not in ("auto", "euclidean")):
        how = "none"
    if how == "auto" and _may_be_counts(X):
        warn(
            f"The cells' totals in {place} differ widely, but its values cannot be told from logs, and were "
            "taken as they are. If they are counts, give prepare='counts'."
        )
    rows, genes, done = prepare_cells(X, how, None if is_embedding else variable_genes(adata, place))
    recipe = Recipe.of_cells(X, labels, how, genes)
    prepared = Prepared(rows, recipe.labels, done, recipe=recipe)
    is_open = how != "none" and params["n_components"] == "auto" and params["method"] in ("auto", "curve")
    if is_open and len(genes) > FEW_GENES and has_one_component(rows):
        # A curve would follow the noise in the rest. The second component shows how large that noise is.
        prepared.params = {"n_components": 2}
        prepared.done = f"{done or ''} Only one principal component stands above the noise: kept two.".strip()
    return prepared


def _may_be_counts(X: Any) -> bool:
    if is_chunked(X) or min(X.shape) < 10:
        return False
    some = sample_by_total(X)
    return some.min() >= 0 and some.max() > 1 and not are_counts(some) and differ_in_depth(some)


def placement(model: GenerativeMarkovOrderer) -> dict[str, np.ndarray]:
    """The results that depend on the order's direction, in the rows' own order."""
    return {
        "position": model.position_,
        "low": model.position_interval_[:, 0],
        "high": model.position_interval_[:, 1],
        "confidence": model.confidence_[np.argsort(model.order_)],
    }


def row_results(model: GenerativeMarkovOrderer, X: Any, hints: dict[str, Any], cells: bool) -> pd.DataFrame:
    """What a fitted orderer says of each row, in the rows' own order.

    ``cells`` with a root get a branch even if they do not fork, so that a script can rely on it.
    """
    rooted = cells and hints["start"] is not None
    results = pd.DataFrame(placement(model))
    if hints["sequences"] is not None or model.n_sequences != 1:
        results["sequence"] = model.labels_
    if model.method_ == "tree" or rooted:
        results["branch"] = model.branch_
    if hints["times"] is not None and pd.Series(hints["times"]).groupby(model.labels_).nunique().max() > 1:
        results["time"], interval = model.predict_times(X, return_interval=True)
        results["time_low"], results["time_high"] = np.asarray(interval).T
    return results


def annotate(adata: Any, model: Any, results: pd.DataFrame, key: str, about: dict[str, str]) -> None:
    """Store the results, in place of any under the same key."""
    if adata.is_view:  # writing to obs makes a view real, with a warning, but deleting from it does not
        adata.obs[f"{key}_pseudotime"] = 0.0
    for name, ending in OBS_KEYS.items():
        adata.uns.pop(f"{key}_{ending}_colors", None)
        if (result := results.get(name)) is not None:  # HDF5 has no dates, so they too become labels
            adata.obs[f"{key}_{ending}"] = (
                result.to_numpy() if result.dtype.kind == "f" else as_labels(result)
            )
        elif f"{key}_{ending}" in adata.obs:
            del adata.obs[f"{key}_{ending}"]
    adata.obsm.pop(f"{key}_fate_proba", None)
    if "branch" in results:
        adata.obsm[f"{key}_fate_proba"] = model.fate_proba_
    parents = np.asarray(model.branch_parents_)
    params = {
        name: value if isinstance(value, str | int | float) else repr(value)
        for name, value in model.get_params().items()
    }
    adata.uns[key] = {
        "method": model.method_,
        "reliability": float(model.reliability_),
        "branch_parents": parents,
        "tips": np.setdiff1d(np.arange(len(parents)), parents),
        "params": params | about,
    }


def _column(obs: pd.DataFrame, label: str, name: str) -> pd.Series:
    if label not in obs:
        raise ValueError(f"{name} names the column {label!r}, but obs has only {listed(obs.columns, 12)}.")
    return obs[label]


def _marks(obs: pd.DataFrame, marks: Any, name: str) -> Any:
    if isinstance(marks, str):
        return obs.index == marks if marks in obs.index and marks not in obs else _column(obs, marks, name)
    if isinstance(marks, tuple | list) and len(marks) == 2 and isinstance(marks[0], str):
        values = marks[1] if pd.api.types.is_list_like(marks[1]) else [marks[1]]
        return np.any([matches(_column(obs, marks[0], name), value) for value in values], axis=0)
    return marks


def _by_cell(hint: Any, cells: pd.Index) -> Any:
    """A Series that is labelled by these cells, in their order."""
    if isinstance(hint, pd.Series) and hint.index.is_unique and cells.isin(hint.index).all():
        return hint.loc[cells]
    return hint
