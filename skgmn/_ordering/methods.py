"""The one place where a method is chosen."""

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

MEMORY = 1.2
"""Snapshots in true order lie no farther apart at lag 2 than at lag 1: below this ratio of squares."""


METHODS: dict[str, type[Chain]] = {"path": PathChain, "curve": CurveChain, "paper": PaperChain}


def fit_chain(method: str, batch: Batch, settings: Settings, run: Run) -> Fit:
    """Fit the chain of ``method``; for ``"auto"``, of whichever of path and curve suits the rows."""
    if method in ("auto", "curve") and _too_few(batch):
        method = "path"
    if method != "auto":
        return METHODS[method].fit(batch, settings, run)
    own = rank_each(batch, settings, run)
    if not _snapshots(batch, own):
        return PathChain.fit(batch, settings, run, own)
    path = own[0].ranked[0] if len(own) == 1 else None
    return CurveChain.fit(batch, settings, run, path, [found.cloud for found in own])


def _too_few(batch: Batch) -> bool:
    """Whether there are too few distinct rows for a curve. The first thousand nearly always settle it."""
    return all(identify(rows).max() + 1 < FEWEST_ROWS for rows in (batch.table[:1000], batch.table))


def _snapshots(batch: Batch, own: list[CandidateOrders]) -> bool:
    if not all(dictated(found.hints) for found in own):
        return prefers_curve(batch, own)
    paths = [found.cloud.points[found.ranked[0]] for found in own]
    one, two = (np.concatenate([((p[lag:] - p[:-lag]) ** 2).sum(axis=1) for p in paths]) for lag in (1, 2))
    return len(two) >= FEWEST_ROWS and bool(np.median(two) < MEMORY * np.median(one))
