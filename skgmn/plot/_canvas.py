"""What all pictures need: axes, and checked arguments."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skgmn._analysis.annotations import Annotations, is_anndata
from skgmn._data.period import is_cyclic
from skgmn._data.validation import as_array
from skgmn._ordering.branches import places_before

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def new_axes(ax: "Axes | None", size: tuple[float, float] | None = None) -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot  # on first use, since it chooses a backend

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def check_order(order: Any, n_rows: int) -> np.ndarray:
    rows = as_array(order)
    integers = rows.ndim == 1 and rows.size and rows.dtype.kind in "iu"
    if not integers or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(
            f"order must hold row numbers from 0 to {n_rows - 1}, as order_ does. "
            "To draw positions, pass np.argsort(position)."
        )
    return rows


def check_given(order: Any, lineage: Any = None, layer: str | None = None) -> None:
    """What rows that are no AnnData need."""
    if order is None or lineage is not None or layer is not None:
        raise TypeError(
            "Only an AnnData has a lineage, a layer and an order of its own. For other rows give order."
        )


def fitted_orderer(model: Any, key: str = "skgmn") -> Any:
    """``model``, the last step of a pipeline, or the order that an AnnData holds under ``key``."""
    if is_anndata(model):
        return Annotations(model, key)
    while isinstance(model, Pipeline):
        model = model[-1]
    if not hasattr(model, "cyclic"):
        raise TypeError(
            f"model must be a fitted GenerativeMarkovOrderer, not {type(model).__name__}. "
            "Of a grid search, pass best_estimator_."
        )
    if hasattr(model, "fit"):  # or else a plain record of an order
        check_is_fitted(model)
    return model


def links(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each place in ``order_``, the place that its link enters, and its confidence, or NaN."""
    labels = model.labels_[model.order_]
    branches = model.branch_[model.order_]
    following = np.full(len(labels), -1)
    for places in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1):
        tails, heads = np.unique(
            places_before(branches[places], model.branch_parents_)[1:], return_index=True
        )
        following[places[tails]] = places[heads + 1]
        following[places[-1]] = places[0] if is_cyclic(model) and len(places) > 1 else -1
    return following, np.where((following < 0) | (labels < 0), np.nan, model.confidence_)
