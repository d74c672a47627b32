"""The one place where a method is chosen."""

import warnings
from functools import partial

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.table import Batch, identify
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.meta import selection
from skgmn._ordering.methods.curve.chain import FEWEST_ROWS, CurveChain
from skgmn._ordering.methods.curve.fitting import fit_curve
from skgmn._ordering.methods.paper import PaperChain
from skgmn._ordering.methods.path.chain import PathChain, rank_each
from skgmn._ordering.methods.path.ranking import rank_orders
from skgmn._ordering.methods.tree.chain import TreeChain, check_tree, forking_tree
from skgmn._ordering.result import Fit, Method

MIDDLE = 0.2
"""Rows marked ``start`` that lie this much later than they might are in the middle of a curve."""

METHODS: dict[str, Method] = {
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
    """Spend no more on either method than it takes to choose between them."""
    lone = len(batch.spans) == 1 and not dictated(batch.hints)
    own = []
    odds = -np.inf
    if not lone:
        own = rank_each(batch, settings, run)
    elif not selection.patches_are_hopeless(batch.table, settings):
        own = [rank_orders(batch.table, batch.hints, settings, run, hopeless=selection.hopeless)]
    if own:
        odds = selection.pooled_odds(batch.table, batch.hints.sequences, own)
    if odds > (selection.SURE if lone else 0):
        return PathChain.fit(batch, settings, run, own)
    if odds < 0 and may_fork and (tree := forking_tree(batch, settings)):
        return TreeChain.fit(batch, settings, run, tree)
    found = fit_curve(batch.table, batch.hints, settings, own[0].ranked[0] if len(own) == 1 else None)
    if lone and odds > selection.HOPELESS and selection.path_beats_curve(own[0], found, batch.table):
        return PathChain.fit(batch, settings, run, own)
    return CurveChain.fit(batch, settings, run, found, [one.cloud for one in own])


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
