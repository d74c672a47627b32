"""Clock times and durations as people type them."""

import re
from typing import Any

import pandas as pd

SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), 86_400),
    **dict.fromkeys(("w", "wk", "week"), 7 * 86_400),
    **dict.fromkeys(("y", "yr", "year"), 31_556_952),
}
"""In each unit. A year is the calendar's mean. There is no "m", which may be minutes or months."""

AMOUNT = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(SECONDS)})(?:(?<=\w\w)s)?", re.IGNORECASE)

CLOCK = re.compile(r"(?:(\d+) days?,? )?(\d+):([0-5]\d)(?::(\d\d(?:\.\d+)?))?")

HALF_DAY = re.compile(r"(0?[1-9]|1[0-2])((?::\d\d){0,2}) ?([ap])\.?m\.?", re.IGNORECASE)


def as_amount(text: str) -> tuple[float, str] | None:
    """The number and the unit of a duration such as 24h."""
    found = AMOUNT.fullmatch(text.strip())
    return (float(found[1]), found[2].lower()) if found else None


def as_seconds(cell: Any) -> float | None:
    """Those of a duration, or since midnight. None if the cell is neither."""
    text = " ".join(str(cell).split())
    if found := HALF_DAY.fullmatch(text):
        hour = int(found[1]) % 12 + 12 * (found[3] in "pP")
        text = f"{hour}{found[2] or ':00'}"
    if found := CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
        return ((24 * days + hours) * 60 + minutes) * 60 + seconds
    amount = as_amount(text)
    return amount[0] * SECONDS[amount[1]] if amount else None


def as_clock(duration: pd.Timedelta) -> str:
    """Any days, and then hours, minutes and seconds, as `as_seconds` reads them."""
    minutes, seconds = divmod(round(abs(duration.total_seconds()), 6), 60)
    hours, minutes = divmod(int(minutes), 60)
    days, hours = divmod(hours, 24)
    lead = "-" * (duration.total_seconds() < 0) + f"{days} days " * (days > 0)
    return f"{lead}{hours:02}:{minutes:02}:{seconds:09.6f}".rstrip("0").rstrip(".")
