"""``--reverse``: the same order, read from its other end."""

import copy
from typing import Any

import numpy as np

from skgmn._data.period import is_cyclic

TREES_HAVE_NO_REVERSE = (
    "A tree has several ends, so --reverse cannot turn it. Give --method curve, or leave it out."
)


def reversed_view(model: Any) -> Any:
    """A copy for tables and plots to show, with each sequence turned. It is not for placing new rows."""
    if model.method_ == "tree":
        raise ValueError(TREES_HAVE_NO_REVERSE)
    order = model.order_.copy()
    confidence = model.confidence_.copy()
    position = model.position_.copy()
    interval = model.position_interval_.copy()
    labels = model.labels_[order]
    for places in np.split(np.arange(len(order)), np.flatnonzero(np.diff(labels)) + 1):
        if labels[places[0]] < 0 or len(places) == 1:  # strays have no direction
            continue
        rows = order[places]
        last = position[rows].max() if is_cyclic(model) else 1
        order[places] = rows[::-1]
        confidence[places] = np.roll(confidence[places][::-1], -1)  # a link belongs to the row that it leaves
        position[rows] = last - position[rows]
        turned = last - interval[rows, ::-1]
        is_whole = np.diff(interval[rows]) >= 1
        interval[rows] = np.where(is_whole, interval[rows], turned % 1) if is_cyclic(model) else turned
    view = copy.copy(model)
    vars(view).update(order_=order, confidence_=confidence, position_=position, position_interval_=interval)
    view.progress_ = (1 - model.progress_) % 1 if is_cyclic(model) else 1 - model.progress_
    return view
