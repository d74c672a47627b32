"""A column of times, as numbers or as dates in any country's spelling."""

import datetime
import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skgmn._common.messages import warn
from skgmn._files.cells import as_number, is_missing
from skgmn._files.durations import as_seconds

SHORT_YEAR = re.compile(r"(\d\d?[-./ ](?:\d\d?|[^\W\d]{3,9})[-./ ]|[^\W\d]{3,9} \d\d?,? )(\d\d(?:[ ,T].*)?)")
"""The day and the month, and then a year of two digits with whatever follows it."""


def as_times(column: pd.Series, date_format: str | None = None, durations: bool = False) -> pd.Series:
    """A column as numbers or dates, with gaps where it is blank. An ordered categorical stays as it is.

    Clock times and durations become seconds, unless ``durations`` are asked for.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.dtype.ordered:
            return column
        column = column.astype(object)
    if column.dtype.kind == "M" or (column.dtype.kind in "iuf" and date_format is None):
        return column
    known = column[column.notna() & ~column.map(is_missing)]
    if known.empty:
        raise ValueError(f"Column {column.name!r} holds no times. Fill in those that you know.")
    numbers = known.map(lambda cell: as_number(cell, "."))
    if date_format is None and numbers.notna().all():
        return numbers.astype(float).reindex(column.index)
    if date_format is None and (seconds := known.map(as_seconds)).notna().all():
        seconds = seconds.astype(float).reindex(column.index)
        return pd.to_timedelta(seconds, unit="s").dt.round("us") if durations else seconds
    is_date = known.map(lambda cell: isinstance(cell, datetime.date)).astype(bool)
    dates = [pd.to_datetime(known[is_date]), _parsed(known[~is_date].astype(str).str.strip(), date_format)]
    return pd.concat([part for part in dates if len(part)]).reindex(column.index).rename(column.name)


def _parsed(texts: pd.Series, date_format: str | None) -> pd.Series:
    if texts.empty:
        return texts
    forms = [date_format] if date_format else _date_formats(texts.iloc[0])
    readings = [_read_as(texts, form) for form in forms]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        if date_format is None:  # a column that is nearer to numbers than to dates is faulted as numbers
            readings.insert(0, texts.map(lambda text: as_number(text, ".")))
        faults = (texts[reading.isna()] for reading in readings)
        odd = min((fault for fault in faults if len(fault)), key=len).iloc[0]
        raise ValueError(
            f"Column {texts.name!r} holds {odd!r}, but times must be all numbers, or all dates of one form. "
            "Correct it, or give the form, as in date_format='%d/%m/%Y'."
        )
    if (differs := whole[0] != whole[-1]).any():
        example = forms[-1] if forms[-1].startswith("%d") else forms[0]
        raise ValueError(
            f"In column {texts.name!r}, {texts[differs].iloc[0]!r} may have the day or the month first. "
            f"Say which, as in date_format={example!r}."
        )
    return _with_centuries(whole[0]) if "%y" in forms[0] else whole[0]


def _read_as(texts: pd.Series, form: str) -> pd.Series:
    """A time that falls on a whole second may be written without its fraction."""
    whole = form.replace("%S.%f", "%S")
    forms = dict.fromkeys([whole, whole.replace("%S", "%S.%f")])
    first, *others = (pd.to_datetime(texts, format=one, errors="coerce", utc=True) for one in forms)
    return (first.combine_first(others[0]) if others else first).dt.tz_localize(None)


def _with_centuries(dates: pd.Series) -> pd.Series:
    """Years of two digits, as the shortest run of years that does not end in the future."""
    digits = np.unique(dates.dt.year % 100)
    last = digits[np.diff(digits, append=digits[0] + 100).argmax()]
    latest = datetime.date.today().year + 1
    end = latest - (latest - last) % 100
    placed = dates.map(
        lambda date: date + pd.DateOffset(years=int(end - (end - date.year) % 100 - date.year))
    )
    years = " to ".join(dict.fromkeys(map(str, (placed.min().year, end))))
    warn(
        f"Column {dates.name!r} has years of two digits, taken as {years}. "
        "For another century, write them with four."
    )
    return placed


def _date_formats(text: str) -> list[str]:
    """The forms that a date may have: one if its year comes first."""
    if re.match(r"\d{4}(-|$)", text):
        return ["ISO8601"]
    if re.match(r"\d{4}:\d\d:\d\d ", text):  # as in EXIF
        return ["%Y:%m:%d %H:%M:%S"]
    if short := SHORT_YEAR.fullmatch(text):
        return [form.replace("%Y", "%y") for form in _date_formats(f"{short[1]}20{short[2]}")]
    with warnings.catch_warnings(action="ignore"):  # of the very ambiguity that the caller looks for
        form = guess_datetime_format(text, dayfirst=not text[:4].isdigit()) or "ISO8601"
    if numeric := re.match(r"%[dm]([-./ ])%[dm]", form):
        mark = numeric[1]
        forms = [f"%d{mark}%m{form[5:]}", f"%m{mark}%d{form[5:]}"]
        return forms[:1] if mark == "." else forms  # no country puts the month first between points
    if re.search("%[bB]", form):  # "May" is both the long and the short name
        return [form.replace("%B", "%b"), form.replace("%b", "%B")]
    return [form]
