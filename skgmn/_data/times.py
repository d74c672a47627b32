"""Times as users have them: numbers, dates or categories, and exact or as ranges. Inside they are ranks."""

import dataclasses
import datetime
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from skgmn._common.messages import InputError
from skgmn._data.columns import as_column, is_missing, unmasked

INSET = 0.25
"""A range stops this far short of its ends' ranks, so that 1200 to 1300 comes before 1300 to 1400."""

OUTSET = 0.375
"""Among ranges, an exact time reaches this far, so that it ties with a range that begins or ends on it."""

FOLDED_DIGITS = 9
"""Times that agree to so many digits of the period are one phase, whatever the division's rounding."""


class RankedTimes(NamedTuple):
    """Each row's time lies within ``slack`` of its rank in ``middles``, which is NaN where unknown.

    ``levels`` holds the time that each whole rank stands for. An open end reaches the rank beyond them.
    ``period`` is in the `Units` of the levels, and 1 where there are none.
    """

    middles: np.ndarray
    slack: np.ndarray
    levels: np.ndarray
    period: float | None = None


def rank_times(times: Any, n_rows: int, period: Any = None) -> RankedTimes:
    """Check ``times``, which has one column or two, and counts modulo the ``period`` if there is one."""
    turn = None if period is None else 1.0
    if times is None:
        return RankedTimes(np.full(n_rows, np.nan), np.broadcast_to(0.0, n_rows), np.zeros(0), turn)
    if np.shape(times) == (n_rows, 2):
        ranks, levels = time_levels(_stacked(times), 2 * n_rows)
        ends = ranks.reshape(2, n_rows)
    else:
        ranks, levels = time_levels(times, n_rows)
        ends = np.broadcast_to(ranks, (2, n_rows))
    if period is not None and len(levels):
        ends, levels, period = _folded(ends, levels, period)
    else:
        period = turn
    if np.array_equal(ends[0], ends[1], equal_nan=True):
        return RankedTimes(ends[0].copy(), np.broadcast_to(0.0, n_rows), levels, period)
    _refuse_reversed(ends, levels)
    earliest = np.nan_to_num(ends[0], nan=-1)
    latest = np.nan_to_num(ends[1], nan=len(levels))
    known = ~np.isnan(ends).all(axis=0)
    slack = np.where(latest > earliest, (latest - earliest) / 2 - INSET, OUTSET) * known
    return RankedTimes(np.where(known, (earliest + latest) / 2, np.nan), slack, levels, period)


def _stacked(ranges: Any) -> Any:
    """The first column, and then the second. Those of a DataFrame keep their type."""
    if hasattr(ranges, "iloc"):
        return ranges.set_axis([0, 1], axis=1).melt()["value"]
    return unmasked(ranges).ravel(order="F")


def _refuse_reversed(ends: np.ndarray, levels: np.ndarray) -> None:
    rows = np.flatnonzero(ends[0] > ends[1])
    if len(rows):
        earliest, latest = levels[ends[:, rows[0]].astype(np.int64)]
        raise InputError(
            "`times` contradicts itself at {}: the earliest time, {}, is after the latest, {}. "
            "Give the earliest first, and negate times that count backwards, as BP does.",
            rows,
            earliest,
            latest,
        )


def _folded(ends: np.ndarray, levels: np.ndarray, period: Any) -> tuple[np.ndarray, np.ndarray, float]:
    """The (2, n) ranks, the levels and the period, once each range begins within the first period.

    Dates count from 1970, and become durations. A range of a whole period or more says nothing.
    """
    levels = _typed(levels)
    length = _typed(np.array([period]))
    if levels.dtype.kind in "Mm" and length.dtype.kind == "m":
        levels = levels - np.datetime64(0, "D") if levels.dtype.kind == "M" else levels
        common = np.result_type(levels, length, "timedelta64[s]")
        levels = levels.astype(common)
        length = length.astype(common)
    elif not (levels.dtype.kind in "biuf" and length.dtype.kind in "iuf"):
        raise TypeError(
            f"period={period!r} does not suit these times. Numbers need a number, and dates or durations "
            "a duration, such as np.timedelta64(24, 'h')."
        )
    units, numbers = Units.of(levels)
    period = float(Units.of(length)[1][0])
    values = np.where(np.isnan(ends), np.nan, numbers[np.nan_to_num(ends).astype(np.int64)])
    values[np.isinf(values)] = np.nan
    values[:, values[1] - values[0] >= period] = np.nan
    values = np.round(values % period, FOLDED_DIGITS - int(np.log10(period))) % period
    values[1, values[1] < values[0]] += period
    ranks, numbers = time_levels(values.ravel(), values.size)
    return ranks.reshape(ends.shape), units.restore(numbers), period


def time_levels(times: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The rank of each row's time, with NaN where unknown, and the time that each rank stands for."""
    if hasattr(getattr(times, "dtype", None), "categories"):
        codes = np.asarray(getattr(times, "cat", times).codes)
        categories = np.asarray(times.dtype.categories)
        if times.dtype.ordered:
            ranks, levels = time_levels(np.where(codes < 0, np.nan, codes), n_rows)
            return ranks, categories[levels.astype(np.int64)]
        if any(isinstance(category, str) for category in categories):
            raise TypeError("times is a categorical of text with no order. Give it one, with ordered=True.")
    values = as_column(times, n_rows, "times")
    known = ~is_missing(values)
    values = values[known]
    if values.dtype.kind in "SUc" or (values.dtype == object and any(isinstance(v, str) for v in values)):
        raise TypeError(
            "times must hold numbers, dates or an ordered categorical, with NaN where unknown. "
            "Text has no reliable order."
        )
    ranks = np.full(n_rows, np.nan)
    try:
        levels, ranks[known] = np.unique(values, return_inverse=True)
    except TypeError:
        raise TypeError("times mixes values that cannot be compared. Use one type for all.") from None
    return ranks, levels


@dataclasses.dataclass
class Units:
    """What numbers stand for: themselves, ticks of a date or duration ``dtype``, or ranks among ``names``."""

    dtype: str
    names: np.ndarray | None = None

    @classmethod
    def of(cls, levels: np.ndarray) -> tuple["Units", np.ndarray]:
        """The units of these times, and the times as numbers."""
        levels = _typed(levels)
        if levels.dtype.kind in "biufMm":
            numbers = (levels.astype(np.int64) if levels.dtype.kind in "Mm" else levels).astype(np.float64)
            return cls(str(levels.dtype) if levels.dtype.kind in "Mm" else "float64"), numbers
        return cls("object", np.array([str(level) for level in levels])), np.arange(len(levels), dtype=float)

    def restore(self, numbers: np.ndarray) -> np.ndarray:
        """Times of these units. NaN becomes NaT, or ``None`` among names."""
        known = ~np.isnan(numbers)
        whole = np.rint(np.nan_to_num(numbers)).clip(-9e18, 9e18).astype(np.int64)
        if self.names is not None:
            return np.where(known, self.names.astype(object).take(whole, mode="clip"), np.array(None))
        if self.dtype == "float64":
            return numbers
        return np.where(known, whole.astype(self.dtype), np.array("NaT", self.dtype))


def _typed(levels: np.ndarray) -> np.ndarray:
    """Python's numbers, dates and durations in numpy's types."""
    if levels.dtype != object:
        return levels
    if all(isinstance(level, datetime.timedelta | np.timedelta64) for level in levels):
        return levels.astype("timedelta64[us]")
    if all(isinstance(level, Number) for level in levels):
        return levels.astype(np.float64)
    if all(isinstance(level, datetime.date | np.datetime64) for level in levels):
        return np.array([_in_utc(level) for level in levels], "datetime64")
    return levels


def _in_utc(date: Any) -> Any:
    return date.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(date, "tzinfo", None) else date
