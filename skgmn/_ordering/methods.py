"""The one place where a method is chosen."""

import numpy as np

from skgmn._common.settings import Run, Settings
from skgmn._data.table import Batch, identify
from skgmn._ordering.constraints import dictated
from skgmn._ordering.curve.chain import FEWEST_ROWS, CurveChain
from skgmn._ordering.paper import PaperChain
from skgmn._ordering.path.chain import PathChain, survey_all
from skgmn._ordering.path.linear import Survey
from skgmn._ordering.result import Fit
from skgmn._ordering.selection import prefers_curve

MEMORY = 1.2
"""Snapshots in true order lie no farther apart at lag 2 than at lag 1: below this ratio of squares."""


def fit_chain(method: str, batch: Batch, settings: Settings, run: Run) -> Fit:
    """Fit the chain of ``method``; for ``"auto"``, of whichever of path and curve suits the rows."""
    if method == "paper":
        return PaperChain.fit(batch, settings, run)
    if method == "path" or _too_few(batch):
        return PathChain.fit(batch, settings, run)
    if method == "curve":
        return CurveChain.fit(batch, settings, run)
    surveys = survey_all(batch, settings, run)
    if _snapshots(batch, surveys):
        return CurveChain.fit(batch, settings, run, surveys)
    return PathChain.fit(batch, settings, run, surveys)


def _too_few(batch: Batch) -> bool:
    """Whether there are too few distinct rows for a curve. The first thousand nearly always settle it."""
    return all(identify(rows).max() + 1 < FEWEST_ROWS for rows in (batch.table[:1000], batch.table))


def _snapshots(batch: Batch, surveys: list[Survey]) -> bool:
    if not all(dictated(found.hints) for found in surveys):
        return prefers_curve(batch, surveys)
    paths = [found.cloud.points[found.ranked[0]] for found in surveys]
    one, two = (np.concatenate([((p[lag:] - p[:-lag]) ** 2).sum(axis=1) for p in paths]) for lag in (1, 2))
    return len(two) >= FEWEST_ROWS and bool(np.median(two) < MEMORY * np.median(one))
