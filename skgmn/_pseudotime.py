"""Ordering an AnnData, by scanpy's conventions."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skgmn._analysis.annotations import annotate, is_anndata, place_in, read_cells
from skgmn._common.messages import warn
from skgmn._data.advice import differ_in_depth
from skgmn._data.chunks import is_chunked
from skgmn._data.counts import are_counts, sample_by_total
from skgmn._data.preparation import Prepared, Recipe, prepare_cells
from skgmn._data.validation import Rows, as_dense
from skgmn._files.cell_hints import cell_hints
from skgmn._files.errors import listed
from skgmn._files.h5ad import Representation, variable_genes
from skgmn._ordering.estimator import GenerativeMarkovOrderer


def pseudotime(
    adata: Any,
    *,
    start: Any = None,
    end: Any = None,
    tips: Any = None,
    times: Any = None,
    time_groups: Any = None,
    sequences: Any = None,
    batches: Any = None,
    period: Any = None,
    reference: Any = None,
    use_rep: str | None = None,
    layer: str | None = None,
    prepare: str = "auto",
    key_added: str = "skgmn",
    copy: bool = False,
    return_model: bool = False,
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
    tips : (column, values), str or array-like, default=None
        The end states. ``("cell_type", ["Alpha", "Beta"])`` gives a tree with those two tips. A string names
        a column of ``obs`` that is missing for all other cells.
    times, time_groups, sequences, batches : str or array-like, default=None
        The hints of ``GenerativeMarkovOrderer.fit``, or their columns in ``obs``.
    period : number or duration, default=None
        The cells lie on a loop, and ``times`` count modulo this.
    reference : GenerativeMarkovOrderer, default=None
        A model from ``return_model=True`` or `load`, on which each cell is placed without a fit. Genes are
        matched by name, and prepared as the model's were. Of the hints, only ``batches`` can be given.
    use_rep : str, default=None
        ``"X"`` or a key of ``obsm``. By default ``"X_pca"`` if that exists and there are over 50 genes.
        For a model that is to be a ``reference``, give ``"X"``: other cells have other components.
    layer : str, default=None
        A layer to use in place of ``X``.
    prepare : {"auto", "none", "counts", "standardize"}, default="auto"
        ``"auto"`` scales raw counts to the median total and takes their log. All but ``"none"`` keep the
        genes that ``var["highly_variable"]`` marks, or else the 2,000 that vary most. ``X`` is not changed.
    key_added : str, default="skgmn"
        The start of each key below.
    copy : bool, default=False
        Return a copy with the results, and leave ``adata`` as it is.
    return_model : bool, default=False
        Return the fitted orderer, which `save` stores together with how the cells were prepared.
    **params
        For `GenerativeMarkovOrderer`. As in scanpy, ``random_state`` is 0 by default.

    Returns
    -------
    None, or the AnnData if ``copy``, or the model if ``return_model``, or both in that order
        ``obs["skgmn_pseudotime"]`` is the position and ``"skgmn_progress"`` the progress, both from 0 to 1.
        After a fit, ``"skgmn_low"`` and ``"skgmn_high"`` bound the position's 90% interval, and
        ``"skgmn_confidence"`` is that in the link to the next cell. With ``start`` there are
        ``obs["skgmn_branch"]``, ``obsm["skgmn_fate_proba"]`` and, on a tree, ``obs["skgmn_fate_NAME"]`` for
        each tip; with several sequences, ``obs["skgmn_sequence"]``; with ``times``, ``obs["skgmn_time"]``,
        ``"skgmn_time_low"`` and ``"skgmn_time_high"``. ``uns["skgmn"]`` holds ``method``, ``reliability``,
        ``branch_parents``, ``params``, and for each column of the fates its branch in ``tips`` and its name
        in ``tip_names``.
    """
    if not is_anndata(adata):
        raise TypeError(
            f"adata must be an AnnData, not {type(adata).__name__}. For arrays, use GenerativeMarkovOrderer."
        )
    if adata.isbacked and copy:
        raise ValueError("copy=True cannot copy a backed AnnData. Leave it out: the file is not written to.")
    hints = cell_hints(
        adata.obs,
        period is not None,
        start=start,
        end=end,
        tips=tips,
        times=times,
        time_groups=time_groups,
        sequences=sequences,
        batches=batches,
    )
    if reference is None:
        model = GenerativeMarkovOrderer(**{"random_state": 0, "period": period, **params})
        rows = read_cells(adata, use_rep, layer)
        prepared = prepare_rows(adata, rows.data, rows.labels, rows.place, prepare, model.get_params())
        keep_recipe(model.fit(prepared.rows, **hints), prepared.recipe)
        results = row_results(model, prepared.rows, hints, cells=True)
    else:
        model = reference
        _check_reference(
            model, hints | params | {"period": period, "prepare": None if prepare == "auto" else prepare}
        )
        rows = read_cells(adata, *_same_place(adata, model._model.recipe, use_rep, layer))
        prepared = Prepared(_as_the_reference(model, rows), rows.labels, "as the reference")
        results = placed(model, prepared.rows, hints["batches"])
    adata = adata.copy() if copy else adata
    about = {"use_rep": rows.place, "prepared": prepared.done or "nothing"}
    annotate(adata, model, results, key_added, about)
    if return_model:
        return (adata, model) if copy else model
    return adata if copy else None


def keep_recipe(model: GenerativeMarkovOrderer, recipe: Recipe | None) -> None:
    """Have a fitted model keep how its rows were prepared, also in a file, until it is fitted again."""
    model._model.recipe = recipe


def _check_reference(model: Any, options: dict[str, Any]) -> None:
    if not isinstance(model, GenerativeMarkovOrderer):
        raise TypeError(
            f"reference must be a fitted GenerativeMarkovOrderer, not {type(model).__name__}. "
            "Get one from pseudotime(adata, return_model=True), or from skgmn.load."
        )
    check_is_fitted(model)
    if unused := [name for name, value in options.items() if value is not None and name != "batches"]:
        raise ValueError(f"With reference nothing is fitted, so leave out {listed(unused)}.")


def _same_place(
    adata: Any, recipe: Recipe | None, use_rep: str | None, layer: str | None
) -> tuple[str | None, str | None]:
    """``use_rep`` and ``layer``, which default to where the reference's rows lay, or else to ``X``."""
    place = "X" if recipe is None else recipe.place
    if use_rep or layer:
        return use_rep, layer
    if place.startswith("obsm"):
        raise ValueError(
            f"The reference was fitted to {place}, and an embedding that is computed anew has other axes. "
            "Fit it again with use_rep='X' or, if these cells are in that very embedding, give it as use_rep."
        )
    return place_in(adata, place)


def _as_the_reference(model: GenerativeMarkovOrderer, rows: Representation) -> Any:
    if (recipe := model._model.recipe) is not None:
        return recipe.apply(rows.data, rows.labels)
    if hasattr(model, "feature_names_in_"):
        genes = list(model.feature_names_in_)
        X = Recipe(genes).apply(rows.data, rows.labels)
        return X if is_chunked(X) else pd.DataFrame(as_dense(X), columns=genes)
    warn("The reference does not name its columns, so the genes were taken as they stand.")
    return rows.data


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
    recipe = dataclasses.replace(Recipe.of_cells(X, labels, how, genes), place=place)
    return Prepared(rows, recipe.labels, done, recipe=recipe)


def _may_be_counts(X: Any) -> bool:
    if is_chunked(X) or min(X.shape) < 10:
        return False
    some = sample_by_total(X)
    return some.min() >= 0 and some.max() > 1 and not are_counts(some) and differ_in_depth(some)


def placement(model: Any) -> dict[str, np.ndarray]:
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
    results = pd.DataFrame(placement(model) | {"progress": model.progress_} if cells else placement(model))
    if hints["sequences"] is not None or model.n_sequences != 1:
        results["sequence"] = model.labels_
    if len(model.branch_parents_) > 1 or rooted:
        results = results.assign(**_lineages(model, model.branch_, model.fate_proba_))
    return results.assign(**_dates(model, X, hints.get("batches")))


def placed(model: GenerativeMarkovOrderer, X: Any, batches: Any) -> pd.DataFrame:
    """What a fitted orderer says of new, prepared rows, each by itself."""
    chain = model._model.chain

    def locate(table: Rows) -> list[np.ndarray]:
        found = chain.locate(table)
        return [found.positions, found.progress, found.branches.labels, found.branches.fates]

    position, progress, branch, fates = model._measure(X, batches, locate)
    results = pd.DataFrame({"position": position, "progress": progress})
    if len(model.branch_parents_) > 1:
        results = results.assign(**_lineages(model, branch, fates))
    return results.assign(**_dates(model, X, batches))


def _lineages(model: GenerativeMarkovOrderer, branch: np.ndarray, fates: np.ndarray) -> dict[str, np.ndarray]:
    return {"branch": branch} | {f"fate_{n}": p for n, p in zip(model.tip_names_, fates.T, strict=True)}


def _dates(model: GenerativeMarkovOrderer, X: Any, batches: Any) -> dict[str, Any]:
    if model._dating is None:
        return {}
    times, interval = model.predict_times(X, batches=batches, return_interval=True)
    return dict(zip(("time", "time_low", "time_high"), (times, *np.asarray(interval).T), strict=True))
