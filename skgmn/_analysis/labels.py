"""How much of an order, or of its branches, a label explains."""

from typing import Any, NamedTuple

import numpy as np

from skgmn._common.topology import topology_of
from skgmn._data.columns import as_column, is_missing
from skgmn._data.period import is_cyclic


class Explained(NamedTuple):
    """Shares from 0 to 1, less what as many labels would explain by chance.

    Two batches that lie one after the other explain 0.75 of the ``order`` of a line, and 0.41 of a loop's.
    """

    order: float
    branches: float


def explained_by(labels: Any, model: Any) -> Explained:
    """What ``labels``, one for each fitted row, explain. Rows without one are left out."""
    labels = as_column(labels, len(model.order_), "labels")
    known = ~is_missing(labels)
    codes = np.unique(labels[known].astype(str), return_inverse=True)[1]
    places = topology_of(is_cyclic(model)).encode(model.position_[known])
    branches = [model.branch_[known] == branch for branch in range(len(model.branch_parents_))]
    return Explained(_share(codes, [places.real, places.imag]), _share(codes, branches))


def _share(codes: np.ndarray, columns: list[np.ndarray]) -> float:
    """The adjusted share of the columns' variance that lies between the groups."""
    counts = np.bincount(codes)
    if not 1 < len(counts) < len(codes):
        return 0.0
    total = sum(column.var(ddof=1) for column in columns)
    within = sum(((column - (np.bincount(codes, column) / counts)[codes]) ** 2).sum() for column in columns)
    return float(max(1 - within / (len(codes) - len(counts)) / total, 0)) if total else 0.0
