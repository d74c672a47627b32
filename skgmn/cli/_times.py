"""``--times`` and ``--period``, whose units must suit each other."""

import re
from types import SimpleNamespace
from typing import TypeAlias

import numpy as np
import pandas as pd

from skgmn._files.cells import as_number
from skgmn._files.durations import SECONDS, as_amount
from skgmn._files.time_ranges import read_times

Times: TypeAlias = pd.Series | pd.DataFrame


def column_pairs(text: str) -> list[tuple[str, str]]:
    """Each way to read this as FROM..TO. Labels from R have such points of their own."""
    return [
        (text[: link.start()], text[link.start() + 2 :]) for link in re.finditer(r"(?<=.)(?=\.\..)", text)
    ]


def read(flags: SimpleNamespace, first: pd.Series, last: pd.Series | None = None) -> Times:
    """The times in one column, or from one to another."""
    periodic = flags.period is not None
    return read_times(first, last, date_format=flags.date_format, decimal=flags.decimal, periodic=periodic)


def parse_period(text: str) -> tuple[float, str | None]:
    """The length of ``--period``, and its unit if it has one."""
    length, unit = as_amount(text) or (as_number(text, "."), None)
    if length is None or length <= 0:
        raise ValueError(
            f"--period must be a positive number, or a duration such as 24h, not {text!r}. "
            "The units are s, min, h, d, w and y."
        )
    return length, unit


def period_for(text: str, times: Times | None, notes: list[str]) -> float | np.timedelta64:
    """The period as a number for times that are numbers, and as a duration for dates and clock times."""
    length, unit = parse_period(text)
    if times is None:
        return length
    known = pd.DataFrame(times).melt()["value"].dropna()
    if known.dtype.kind in "Mm":
        if unit is None:
            raise ValueError(
                f"The times are dates or clock times, so --period {text} needs a unit, as in 24h."
            )
        return np.timedelta64(round(1e6 * length * SECONDS[unit]), "us")
    if known.dtype.kind not in "iuf":
        raise ValueError("--period needs numbers, dates or clock times, but the times are named stages.")
    if known.nunique() > 1 and (known % length).nunique() == 1:
        raise ValueError(
            f"All times are whole periods of {length:g} apart, so they say nothing. "
            "Give --period in their unit."
        )
    if unit is not None:
        notes.append(f"The times are plain numbers: took them in the unit of --period {text}.")
    return length
