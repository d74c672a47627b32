"""The one place where a method is chosen."""

import warnings
from functools import partial

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.table import Batch, identify
from skgmn._ordering.constraints import dictated
from skgmn._ordering.curve.chain import FEWEST_ROWS, CurveChain
from skgmn._ordering.paper import PaperChain
from skgmn._ordering.path.chain import PathChain, rank_each
from skgmn._ordering.path.linear import CandidateOrders
from skgmn._ordering.result import Chain, Fit
from skgmn._ordering.selection import prefers_curve
from skgmn._ordering.tree.chain import TreeChain, check_tree, forking_tree

MEMORY = 1.2
"""Snapshots in true order lie no farther apart at lag 2 than at lag 1: below this ratio of squares."""

MIDDLE = 0.2
"""Rows marked ``start`` that lie this much later than they might are in the middle of a curve."""

METHODS: dict[str, type[Chain]] = {
    "path": PathChain,
    "curve": CurveChain,
    "tree": TreeChain,
    "paper": PaperChain,
}


def fit_chain(method: str, batch: Batch, settings: Settings, run: Run, may_fork: bool = True) -> Fit:
    """Fit the chain of ``method``; for ``"auto"``, of whichever of path, curve and tree suits the rows."""
    if method == "tree":
        check_tree(batch.hints, settings)
    if method in ("auto", "curve", "tree") and _too_few(batch):
        method = "path"
    fit = (partial(_choose, may_fork) if method == "auto" else METHODS[method].fit)(batch, settings, run)
    if fit.method == "curve" and not settings.cyclic and batch.hints.start.any():
        _warn_of_middle(fit.chain.place(batch.table[batch.hints.start]), batch.hints.start.mean())
    return fit


def _choose(may_fork: bool, batch: Batch, settings: Settings, run: Run) -> Fit:
    own = rank_each(batch, settings, run)
    if not _snapshots(batch, own):
        return PathChain.fit(batch, settings, run, own)
    if may_fork and (tree := forking_tree(batch, settings)):
        return TreeChain.fit(batch, settings, run, tree)
    path = own[0].ranked[0] if len(own) == 1 else None
    return CurveChain.fit(batch, settings, run, path, [found.cloud for found in own])


def _warn_of_middle(marked: np.ndarray, share: float) -> None:
    if (middle := np.median(marked)) > MIDDLE + share / 2:
        warnings.warn(
            f"The rows marked start lie in the middle of the curve, at position {middle:.2f}, so the order "
            "cannot begin with them all. If the process grows both ways from them, use method='tree'.",
            UserWarning,
            stacklevel=5,
        )


def _too_few(batch: Batch) -> bool:
    """Whether there are too few distinct rows for a curve. The first thousand nearly always settle it."""
    return all(identify(rows).max() + 1 < FEWEST_ROWS for rows in (batch.table[:1000], batch.table))


def _snapshots(batch: Batch, own: list[CandidateOrders]) -> bool:
    if not all(dictated(found.hints) for found in own):
        return prefers_curve(batch, own)
    paths = [found.cloud.points[found.ranked[0]] for found in own]
    one, two = (np.concatenate([((p[lag:] - p[:-lag]) ** 2).sum(axis=1) for p in paths]) for lag in (1, 2))
    return len(two) >= FEWEST_ROWS and bool(np.median(two) < MEMORY * np.median(one))
