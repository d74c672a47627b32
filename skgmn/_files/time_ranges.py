"""Times that are known only within limits, as people type them: 1375-1475, after 1200, c. 500 BC."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skgmn._common.messages import warn
from skgmn._files.cells import as_number, decimal_mark, is_missing, looks_numeric
from skgmn._files.dates import as_times
from skgmn._files.durations import as_seconds

ABOUT = re.compile(r"(?<![\w.])(?:circa|about|around|approx|ca|c)(?:\. ?| |(?=\d))(?=[-\d]|a\.?d)|[~≈] ?|\?$")

AFTER = re.compile(
    r"(?:not before|after|post-?|since|from|t\.?p\.?q\.?|>=?|≥) ?(.+)"
    r"|(.+?) ?(?:\+|-|\.\.|(?:or|and) later|onwards?)"
)

BEFORE = re.compile(
    r"(?:not after|before|pre-?|ante|until|up to|by|t\.?a\.?q\.?|<=?|≤|\.\.) ?(.+)|(.+?) (?:or|and) earlier"
)

LINK = re.compile(r" (?:to|and|until|-) | ?\.\.+ ?|(?<=[\w.]) ?[-/] ?")
"""What may stand between the ends of a range. Dates have some of these within them too."""

MARGIN = re.compile(r"(.+?) ?(?:±|\+/?-) ?([\d.,]+)(.*)")

ERA = r"(?:cal\.? ?)?(b\.? ?c\.?(?:e\.?)?|a\.? ?d\.?|c\.?e\.?|b\.?p\.?)"

CENTURY = r"(st|nd|rd|th)(?: ?(?:century|centuries|cent\.?|c\.?))?"

YEAR = re.compile(rf"(?:{ERA} ?|[zc]t ?)?(-?[\d.,' ]*\d)(?:{CENTURY})? ?(?:{ERA})?")
"""A number or a century, with any era before or after it. ZT and CT count a laboratory's hours."""

ERAS = {"bc": "BC", "bce": "BC", "ad": "AD", "ce": "AD", "bp": "BP", "": ""}

MONTH = re.compile(r"\d{4}[-/](0?[1-9]|1[0-2])|(0?[1-9]|1[0-2])(/\d\d|-19|-20)\d\d")

STAMP = re.compile(r"\d{8}-\d{4}(\d\d)?")
"""A day and a time of day, as in the name of a file."""

DATE = re.compile(r"\d{1,4}([-./])(\d\d?|[^\W\d]{3,9})\1\d{1,4}\b.*|.*\b[^\W\d]{3,9},? \d.*")


class Year(NamedTuple):
    """One end of a range of numbers, as it was typed."""

    digits: str
    era: str
    is_century: bool

    @classmethod
    def of(cls, text: str) -> "Year | None":
        found = YEAR.fullmatch(text)
        if not found or not looks_numeric(found[2].lstrip("0") or "0"):
            return None
        era = ERAS[re.sub(r"\W", "", found[1] or found[4] or "")]
        return cls(re.sub(r"^0+(?=\d)", "", found[2]), era, bool(found[3]))

    def limits(self, decimal: str) -> tuple[float, float]:
        number = as_number(self.digits, decimal)
        if number is None:
            raise ValueError(f"has another decimal mark than the others, which have {decimal!r}. Correct it.")
        low, high = (100 * (number - 1), 100 * number) if self.is_century else (number, number)
        return (-high, -low) if self.era in ("BC", "BP") else (low, high)


@dataclasses.dataclass
class Limits:
    """The text of a cell's ``first`` and ``last`` time. None is an open end."""

    first: str | None
    last: str | None
    margin: str = "0"
    is_rough: bool = False

    @classmethod
    def of(cls, cell: Any) -> "Limits":
        text = _plain(cell)
        exact = ABOUT.sub("", text).strip()
        is_rough = exact != text
        if found := MARGIN.fullmatch(exact):
            return cls(found[1] + found[3], found[1] + found[3], found[2])
        if ends := _split(re.sub("^(from|between) ", "", exact)):
            return cls(*ends, is_rough=is_rough)
        if found := AFTER.fullmatch(exact):
            return cls(found[1] or found[2], None)
        if found := BEFORE.fullmatch(exact):
            return cls(None, found[1] or found[2])
        return cls(exact, exact, is_rough=is_rough)

    @property
    def ends(self) -> list[str]:
        return [end for end in (self.first, self.last) if end is not None]


def read_times(
    first: pd.Series,
    last: pd.Series | None = None,
    *,
    date_format: str | None = None,
    decimal: str | None = None,
    periodic: bool = False,
) -> pd.Series | pd.DataFrame:
    """`as_times`, or two columns with the earliest and the latest time if there are ranges.

    Those are in the cells of ``first``, or reach from them to the cells of ``last``. If they are
    ``periodic``, clock times become durations, and a range such as 22-2 goes round.
    """
    if last is not None:
        both = pd.concat([first, last], ignore_index=True).rename(f"{first.name}..{last.name}")
        read = pd.DataFrame(read_times(both, date_format=date_format, decimal=decimal, periodic=periodic))
        return _ranges(read.iloc[: len(first), 0], read.iloc[len(first) :, -1], first.index)
    if first.dtype.kind in "iufMm" or getattr(first.dtype, "ordered", False):
        return as_times(first, date_format, durations=periodic)
    column = first.astype(object)
    if date_format:  # it may have a link of its own, as %d-%m has
        with contextlib.suppress(ValueError):
            return as_times(column, date_format)
    cells = {cell: Limits.of(cell) for cell in column.dropna().unique() if not is_missing(cell)}
    is_year = [Year.of(end) is not None for limits in cells.values() for end in limits.ends]
    is_exact = all(limits.ends == [_plain(cell)] * 2 for cell, limits in cells.items())
    if is_exact and (not any(is_year) or all(map(_is_number_or_date, cells))) and not _may_be_years(cells):
        return as_times(column, date_format, durations=periodic)
    if any(is_year) and not date_format:
        numbers = _as_numbers(cells, f"Column {column.name!r}", decimal, periodic)
        ends = [column.map({cell: pair[side] for cell, pair in numbers.items()}) for side in (0, 1)]
        times = pd.concat(ends).astype(float)
    else:
        _refuse_margins(cells, column.name)
        ends = [column.map({c: getattr(cells[c], side) for c in cells}) for side in ("first", "last")]
        texts = pd.concat(ends, ignore_index=True).astype(object).map(str.upper, na_action="ignore")
        times = as_times(texts, date_format, durations=periodic)
    if rough := [cell for cell, limits in cells.items() if limits.is_rough]:
        warn(
            f"Column {column.name!r} has rough times, such as {rough[0]!r}, which were taken as exact. "
            "For more leeway, write a wider range."
        )
    ranges = _ranges(times.iloc[: len(column)], times.iloc[len(column) :], column.index)
    return ranges["earliest"].rename(column.name) if ranges["earliest"].equals(ranges["latest"]) else ranges


def _ranges(earliest: pd.Series, latest: pd.Series, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame({"earliest": earliest.set_axis(index), "latest": latest.set_axis(index)})


def _plain(cell: Any) -> str:
    text = np.format_float_positional(cell, trim="-") if isinstance(cell, float) else str(cell)
    return re.sub("[‐‑‒–—−]", "-", " ".join(text.lower().split())).replace("…", "..")


def _is_number_or_date(cell: Any) -> bool:
    text = str(cell).strip()
    return as_number(text, ".") is not None or bool(MONTH.fullmatch(text) or DATE.fullmatch(text))


def _may_be_years(cells: Iterable[Any]) -> bool:
    """Whether plain years stand beside months that could each be a range of years, as 1105-12 could."""
    texts = list(map(_plain, cells))
    others = [text for text in texts if not text.isdigit()]
    return 0 < len(others) < len(texts) and all(
        re.fullmatch(r"\d{4}[-/](0\d|1[0-2])", text) and text[2:4] < text[5:] for text in others
    )


def _split(text: str) -> tuple[str, str] | None:
    """The two ends, where a link parts two numbers, two clock times or two dates."""
    if MONTH.fullmatch(text) or STAMP.fullmatch(text) or Year.of(text):
        return None
    for link in LINK.finditer(text):
        ends = text[: link.start()], text[link.end() :]
        if all(map(Year.of, ends)) or all(as_seconds(end) is not None for end in ends):
            return ends
        if all(MONTH.fullmatch(end) or DATE.fullmatch(end) for end in ends):
            return ends
    return None


def _refuse_margins(cells: dict[Any, Limits], label: Any) -> None:
    for cell, limits in cells.items():
        if limits.margin != "0":
            raise ValueError(f"Column {label!r} holds {cell!r}, but ± goes only with numbers. Write a range.")


def _as_numbers(
    cells: dict[Any, Limits], subject: str, decimal: str | None, periodic: bool
) -> dict[Any, tuple[float, float]]:
    """The earliest and the latest number of each cell. Years BC and BP are negative."""
    years = {cell: [Year.of(end) for end in limits.ends] for cell, limits in cells.items()}
    typed = [year.digits for cell in cells if isinstance(cell, str) for year in years[cell] if year]
    decimal = decimal or decimal_mark(typed, None, subject[0].lower() + subject[1:])
    has_dashed_end = any(_plain(cell).endswith("-") for cell in cells)
    numbers = {}
    eras: dict[str, Any] = {}
    for cell, limits in cells.items():
        try:
            if has_dashed_end and re.fullmatch(r"- ?[\d.,]+", _plain(cell)):
                raise ValueError("may be negative, or open at its start. Write 'before', or 'BC'.")
            first, last = _completed(limits)
            numbers[cell] = _numbers(limits, first, last, decimal if isinstance(cell, str) else ".")
            if numbers[cell][0] > numbers[cell][1] and not periodic:
                raise ValueError(
                    "ends before it begins. Put the earliest first, and mark years that count backwards "
                    "with BC, BP or a minus."
                )
        except ValueError as fault:
            raise ValueError(f"{subject} holds {cell!r}, which {fault}") from None
        if not first.digits.startswith("-"):
            eras.setdefault(first.era, cell)
    _check_eras(eras, subject)
    return numbers


def _completed(limits: Limits) -> tuple[Year, Year]:
    """Both ends in full, as 500 BC and 400 BC for 500-400 BC, and 1375 and 1380 for 1375-80."""
    first = Year.of(limits.ends[0])
    last = Year.of(limits.ends[-1])
    if any(map(MONTH.fullmatch, limits.ends)):
        raise ValueError("may be a month or a range of years. Write both years in full, or the year alone.")
    if first is None or last is None:
        raise ValueError(
            "is no number, range or year such as 1375-1475, after 1200, 500 BC or 14th century. Correct it."
        )
    if first.era in ("BC", "BP") and not last.era:
        raise ValueError("does not say in which era it ends. Add that.")
    first = first._replace(era=first.era or last.era)
    last = last._replace(era=last.era or first.era)
    if re.fullmatch(r"\d{4} \d\d?", f"{first.digits} {last.digits}") and first.era == last.era:
        if first.era in ("BC", "BP"):
            raise ValueError("may have its last year cut short. Write both years in full, each with its era.")
        last = last._replace(digits=first.digits[: -len(last.digits)] + last.digits)
    return first, last


def _numbers(limits: Limits, first: Year, last: Year, decimal: str) -> tuple[float, float]:
    margin = Year(limits.margin, "", False).limits(decimal)[0]
    earliest = first.limits(decimal)[0] - margin
    latest = last.limits(decimal)[1] + margin
    return np.nan if limits.first is None else earliest, np.nan if limits.last is None else latest


def _check_eras(examples: dict[str, Any], subject: str) -> None:
    """``examples`` has a cell of each era in the column, and one under "" that names none."""
    if "BP" in examples and len(examples) > 1:
        other = next(cell for era, cell in examples.items() if era != "BP")
        raise ValueError(
            f"{subject} holds {examples['BP']!r} and {other!r}, but years BP compare with no others. "
            "Convert them, or mark all as BP."
        )
    if "BC" in examples and "" in examples:
        warn(
            f"{subject} has years BC and years with no era, such as {examples['']!r}, which were taken as AD."
        )
