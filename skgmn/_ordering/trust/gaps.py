"""Where a path seems to have lost rows, and about how many."""

import numpy as np

from skgmn._common.topology import Topology
from skgmn._geometry.vectors import TINY

LEAP = np.log(1.5)
"""Only a link this much longer than those about it, in logs, can be a gap."""

MOST_GAPS = 100

DEPTH = 30
"""The longest lag at which rows beside a gap are compared."""

FEWEST_LOST = 2
"""One missing row cannot be told from a change of pace."""


def count_lost(
    points: np.ndarray, order: np.ndarray, leaps: np.ndarray, topology: Topology
) -> tuple[np.ndarray, np.ndarray]:
    """The places that gaps follow, and the rows lost in each.

    The count is that of the steps in which the rows on either side come as far as the link is long. Where
    they never do, it is as many as it would take at their mean pace.
    """
    n = len(order)
    places = np.argsort(-leaps, kind="stable")[: min(MOST_GAPS, (leaps > LEAP).sum())]
    lags = np.arange(1, min(DEPTH, n // 2) + 1)

    def rows_at(at: np.ndarray) -> np.ndarray:
        return points[order[at % n if topology.closed else at.clip(0, n - 1)]]

    lengths = np.linalg.norm(rows_at(places + 1) - rows_at(places), axis=1)
    before = rows_at(places[:, None] - lags) - rows_at(places)[:, None]
    after = rows_at(places[:, None] + 1 + lags) - rows_at(places + 1)[:, None]
    covered = np.maximum.accumulate(np.linalg.norm([before, after], axis=-1).mean(axis=0), axis=1)
    n_steps = 0.5 + (covered < lengths[:, None]).sum(axis=1)
    beyond = (covered.argmax(axis=1) + 1) * lengths / (covered[:, -1] + TINY)
    lost = np.rint(np.where(lengths > covered[:, -1], beyond, n_steps) - 1).clip(max=n)
    return places[lost >= FEWEST_LOST], lost[lost >= FEWEST_LOST]
