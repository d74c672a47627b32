"""Copies of a row: which version is the best, and their place behind it."""

import numpy as np

from skgmn._data.table import Dataset


def duplicates_of(data: Dataset, worse: np.ndarray | None) -> np.ndarray:
    """For each input row, the number of its best version, or -1 if it is that itself.

    Of rows that are equally good the first counts as the best. ``worse`` marks the near copies.
    """
    duplicate_of = np.full(len(data.owner), -1)
    if len(data.content) < len(data.owner):
        ranked = np.arange(len(data.owner)) if worse is None else np.argsort(worse, kind="stable")
        best = ranked[np.unique(data.owner[ranked], return_index=True)[1]]
        duplicate_of = best[data.owner]
        duplicate_of[best] = -1
    return duplicate_of


def best_first(order: np.ndarray, data: Dataset, worse: np.ndarray | None) -> np.ndarray:
    """The ``order`` with near copies behind their best version, unless ``start`` or ``end`` marks one."""
    if worse is None:
        return order
    given = data.given
    runs = np.cumsum(np.diff(data.owner[order], prepend=-1) != 0)
    marks = given.end.astype(int) - given.start
    return order[np.lexsort((worse[order], marks[order], runs))]
