"""The ``period`` of a loop."""

import datetime
from typing import Any

import numpy as np


def check_period(period: Any) -> Any:
    """``None``, a positive number, or a positive duration, which comes back as numpy's."""
    if isinstance(period, datetime.timedelta):
        period = np.timedelta64(period)
    if period is None:
        return None
    if isinstance(period, int | float | np.number) and np.isfinite(period) and period > 0 * period:
        return period
    raise ValueError(f"period must be a positive number or duration, got {period!r}.")


def is_cyclic(orderer: Any) -> bool:
    """Whether an orderer's parameters put the rows on a loop."""
    return bool(orderer.cyclic) or getattr(orderer, "period", None) is not None
