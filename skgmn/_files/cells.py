"""The text of a table's cells as numbers or labels, however the user's country spells them."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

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

CODE = re.compile(r"\+[\d ]{7,}|\d+E\d+")
"""A phone number, or a well such as 2E2. Programs write a sign before an exponent."""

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


def as_typed(cell: Any) -> str:
    """A cell as text. A workbook holds 7 as a float."""
    if cell is None:
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def spelt_as_labels(cells: Iterable[Any]) -> bool:
    """Whether a column would lose something as numbers, as 1.10 does beside 1.2, or a phone number."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str) and looks_numeric(cell)}
    if any(CODE.fullmatch(text) for text in texts):
        return True
    decimals = [found[1] for text in texts if (found := re.fullmatch(r"\d+[.,](\d{1,2})", text))]
    return len(set(map(len, decimals))) > 1 and any(digits[1:] == "0" for digits in decimals)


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
    """The rows that have this value, as text or else as a number. There must be one."""
    codes, distinct = pd.factorize(column.astype(object))
    text = str(value).strip()
    number = as_number(text, ".")
    same = [as_typed(cell) == text or str(cell) == text for cell in distinct]
    if not any(same) and number is not None and not spelt_as_labels(distinct):
        same = [number in (cell, as_number(cell, "."), as_number(cell, ",")) for cell in distinct]
    if not any(same):
        raise ValueError(
            f"No row has {text!r} in column {column.name!r}, which holds {listed(distinct, 12)}."
        )
    return np.isin(codes, np.flatnonzero(same))
