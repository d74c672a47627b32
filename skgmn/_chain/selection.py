"""Telling paths from noisy snapshots, for ``method="auto"``."""

import numpy as np

from skgmn._chain.linear import Survey
from skgmn._chain.table import Batch


def prefers_curve(batch: Batch, surveys: list[Survey]) -> bool:
    """Whether noise outweighs the step, so that the surveyed paths only thread the noise.

    ``batch.table`` is the canonical table, with at least four rows. Each survey belongs to one sequence:
    ``ranked[0]`` is its best path, and ``cloud.points`` holds its rows as principal components. Sequences
    whose times dictate their whole order never come here.
    """
    lags = [
        np.concatenate(
            [((p[k:] - p[:-k]) ** 2).sum(axis=1) for p in (s.cloud.points[s.ranked[0]] for s in surveys)]
        )
        for k in (1, 4)
    ]
    return len(lags[1]) > 3 and bool(np.median(lags[1]) < 2.6 * np.median(lags[0]))
