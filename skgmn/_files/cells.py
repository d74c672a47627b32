"""The text of a table's cells as numbers and dates, however the user's country spells them."""

import datetime
import re
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from skgmn._files.errors import listed

MISSING = frozenset({"", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-", "–", "—", ".", "?"})
TRUTH = {"true": 1, "false": 0}

EXACT_DIGITS = 15
"""A longer run of digits is a label, and a float would round it."""

GAPS = " '’\u00a0\u202f\u2009"


def _spelling(mark: str, group: str) -> re.Pattern[str]:
    gap = f"[{group}{GAPS}]"
    whole = rf"0|[1-9]\d{{0,{EXACT_DIGITS - 1}}}|[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}"
    body = rf"(?:(?:{whole})(?:[{mark}]\d*)?|\d*[{mark}]\d+)"
    return re.compile(rf"([-+−]?{body}(?:[eE][-+]?\d+)?)[{GAPS}]?%?", re.ASCII)


SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
"""A number under each decimal mark. Digits with a leading zero, such as 007, are a label."""

PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(group + GAPS)})
    for mark, group in ((".", ","), (",", "."))
}


def is_missing(cell: Any, marks: Collection[str] = ()) -> bool:
    return isinstance(cell, str) and (cell.strip().lower() in MISSING or cell.strip() in marks)


def as_number(cell: Any, decimal: str) -> float | None:
    """The cell's value, or None if it is no number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, int | float) else None
    if found := SPELLINGS[decimal].fullmatch(cell.strip()):
        return float(found[1].translate(PLAIN[decimal]))
    return TRUTH.get(cell.strip().lower())


def looks_numeric(cell: Any) -> bool:
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None


def decimal_mark(cells: Iterable[Any], delimiter: str | None, subject: object) -> str:
    """The mark that the cells themselves show, as 0,5 and 1,234.5 do and 1,234 does not."""
    votes = {".": 0, ",": 0}
    unclear = []
    plain = False
    for cell in cells:
        if not isinstance(cell, str):
            continue
        point = as_number(cell, ".")
        comma = as_number(cell, ",") if "," in cell or "." in cell else None
        if point is not None and comma is not None:
            unclear.append(cell)
        elif comma is not None:
            votes[","] += 1
        elif point is not None:
            votes["."] += "." in cell or "," in cell
            plain = True
        if max(votes.values()) > 1000:
            break
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    # Where 1.234 stands among whole numbers, or between semicolons, the point may well group thousands.
    doubt_points = delimiter == ";" or (plain and delimiter == "\t")
    if doubtful := [cell for cell in unclear if "," in cell or doubt_points]:
        raise ValueError(
            f"In {subject}, {doubtful[0]!r} may be {as_number(doubtful[0], '.'):g} or "
            f"{as_number(doubtful[0], ','):g}. Give the decimal mark: decimal=',' or decimal='.'."
        )
    return "."


def matches(column: pd.Series, value: Any) -> np.ndarray:
    """The rows that have this value, as text or as a number. There must be one."""
    codes, distinct = pd.factorize(column.astype(object))
    text = str(value).strip()
    number = as_number(text, ".")
    same = [str(cell).strip() == text or (number is not None and cell == number) for cell in distinct]
    if not any(same):
        raise ValueError(
            f"No row has {text!r} in column {column.name!r}, which holds {listed(distinct, 12)}."
        )
    return np.isin(codes, np.flatnonzero(same))


def as_times(column: pd.Series, date_format: str | None = None) -> pd.Series:
    """A column as numbers or dates, with gaps where it is blank. An ordered categorical stays as it is."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.dtype.ordered:
            return column
        column = column.astype(object)
    if column.dtype.kind in "iufM" and date_format is None:
        return column
    known = column[column.notna() & ~column.map(is_missing)]
    if known.empty:
        raise ValueError(f"Column {column.name!r} holds no times. Fill in those that you know.")
    numbers = known.map(lambda cell: as_number(cell, "."))
    if numbers.notna().all() and date_format is None:
        return numbers.astype(float).reindex(column.index)
    is_date = known.map(lambda cell: isinstance(cell, datetime.date)).astype(bool)
    dates = [pd.to_datetime(known[is_date]), _parsed(known[~is_date].astype(str).str.strip(), date_format)]
    return pd.concat([part for part in dates if len(part)]).reindex(column.index).rename(column.name)


def _parsed(texts: pd.Series, date_format: str | None) -> pd.Series:
    if texts.empty:
        return texts
    readings = [
        pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)
        for form in ([date_format] if date_format else _date_formats(texts.iloc[0]))
    ]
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
        raise ValueError(
            f"In column {texts.name!r}, {texts[differs].iloc[0]!r} may have the day or the month first. "
            "Say which, as in date_format='%d/%m/%Y'."
        )
    return whole[0]


def _date_formats(text: str) -> list[str]:
    """The forms that a date may have: one if its year comes first."""
    if re.match(r"\d{4}(-|$)", text):
        return ["ISO8601"]
    if short := re.fullmatch(r"\d\d?([-./])\d\d?\1(\d\d)?\d\d", text):
        forms = [short[1].join([*pair, "%Y" if short[2] else "%y"]) for pair in (("%d", "%m"), ("%m", "%d"))]
        return forms[:1] if short[1] == "." else forms  # no country puts the month first between points
    with warnings.catch_warnings(action="ignore"):  # of the very ambiguity that the caller looks for
        forms = [guess_datetime_format(text, dayfirst=first) for first in (False, not text[:4].isdigit())]
    return [form for form in forms if form] or ["ISO8601"]
