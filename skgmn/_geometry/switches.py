"""Columns that switch between a few levels: flags, valves and dummies.

One switch can outweigh every step, and so hide how the rows on its two sides join. It is better to order by
the other columns, and to keep the switches as a check.
"""

import numpy as np

from skgmn._data.validation import BLOCK, Rows, as_dense

SAMPLE_ROWS = 400

ROWS_PER_LEVEL = 8
"""A column with more levels than this allows is a measurement."""

LEAST_JUMP = 0.25
"""A switch of less than this share of the distance between nearest rows hides nothing."""

RARELY = 0.25
"""The share of the switches in a random order up to which an order explains them."""


def switching_columns(rows: Rows, spacing: float) -> np.ndarray:
    """The mask of columns that switch by more than rows step, if some other column is a measurement."""
    n, d = rows.shape
    some = as_dense(rows[:: 1 + n // min(SAMPLE_ROWS, max(ROWS_PER_LEVEL, BLOCK // max(d, 1)))])
    spans = np.ptp(some, axis=0)
    switching = np.zeros(d, bool)
    wide = np.flatnonzero(spans > LEAST_JUMP * spacing)
    most = max(1, len(some) // ROWS_PER_LEVEL - 1)
    jumps = np.count_nonzero(np.diff(np.sort(some[:, wide], axis=0), axis=0), axis=0)
    switching[wide] = (jumps <= most) & (spans[wide] > jumps * LEAST_JUMP * spacing)
    if switching.any():
        switching &= (np.count_nonzero(np.diff(np.sort(some, axis=0), axis=0), axis=0) > 2 * most).any()
    return switching


def switch_rarely(switches: Rows, order: np.ndarray) -> bool:
    """Whether these columns switch far less often along ``order`` than along a random one."""
    shuffled = np.random.default_rng(0).permutation(order)
    along, by_chance = ((switches[rows[1:]] != switches[rows[:-1]]).sum() for rows in (order, shuffled))
    return bool(along <= max(RARELY * by_chance, switches.shape[1]))
