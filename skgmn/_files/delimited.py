"""CSV and TSV."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

import pandas as pd

from skgmn._files.cells import looks_numeric
from skgmn._files.errors import counted, decoding
from skgmn._files.limits import MAX_TEXT_BYTES, check_cells, check_limit

ENDINGS = (".csv", ".tsv", ".tab", ".txt")

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

MOST_COMMENTS = 2000
"""Instruments write hundreds of lines above their data."""

SNIFFED_LINES = 50

SNIFFED_LETTERS = 4000
"""Of each line, so that a long header does not hide the lines below it."""

DELIMITERS = "\t;,|"
"""A file with none of these is parted at spaces."""

FORMULA = re.compile(r"\s*[-=+@].|[\t\r]", re.DOTALL)
"""How a cell begins that a spreadsheet would compute."""


def is_delimited(path: Path) -> bool:
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower() in ENDINGS


def read_rows(path: Path, delimiter: str | None, encoding: str | None) -> tuple[list[list[str]], str]:
    """The cells of each line, and what parts them."""
    content = _read_bytes(path)
    try:
        text = io.TextIOWrapper(content, encoding or "utf-8").read().removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise ValueError(
            f"{path} is not text in {encoding or 'UTF-8'}. Save it as 'CSV UTF-8', or name its encoding, "
            "as in encoding=cp1252 (Western Windows) or encoding=utf-16 (Excel's 'Unicode text')."
        ) from None
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter or "", delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"delimiter= must be one character, or the word tab; got {delimiter!r}.")
    delimiter = delimiter or _sniffed(text)
    check_cells(text.count(delimiter) + text.count("\n"), path)
    lines = _split(text, delimiter, strict=True)
    try:
        return list(lines), delimiter
    except csv.Error as error:
        raise ValueError(
            f"{path} cannot be read near line {lines.line_num} ({error}). Look for a stray quotation mark."
        ) from None


def read_texts(path: Path) -> pd.DataFrame:
    """A plain table under one line of labels, such as a report saves, with every cell as text."""
    try:
        table = pd.read_csv(
            path, sep=None, engine="python", dtype=str, keep_default_na=False, encoding="utf-8-sig"
        )
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read as a table ({error}). Save it as 'CSV UTF-8'.") from None
    return table.fillna("")


def settle_comments(rows: list[list[str]], delimiter: str, header: int | None) -> list[str]:
    """Empty the lines at the top that start with #, unless the last is the header. Returns notes."""
    filled = [line for line, row in enumerate(rows[:MOST_COMMENTS]) if any(row)]
    comments = list(itertools.takewhile(lambda line: rows[line][0].startswith("#"), filled))
    if not comments or comments == filled:
        return []
    below = _cells(rows[filled[len(comments)]])
    if any(len(_cells(rows[line])) == len(below) and _is_data(rows[line]) for line in comments[1:-1]):
        return []  # the rows' names start with #
    line = header - 1 if header and header - 1 in comments else comments[-1]
    first, *rest = rows[line]
    label = first.lstrip("# ")
    if label:
        rows[line] = [label, *rest]
    elif delimiter == " " and len(_cells(rest)) >= len(below):  # else # labels a column of numbers
        rows[line] = rest
    if header:
        return []
    fits = len(_cells(rows[line])) == len(below) or (
        delimiter != " " and len(rows[line]) > len(below) / 2 + 1
    )
    if header is None and fits and any(map(looks_numeric, below[1:] or below)):
        comments.pop()
    for line in comments:
        rows[line] = []
    return [f"Skipped {counted(len(comments), 'line')} of comments."] if comments else []


def _cells(row: list[str]) -> list[str]:
    """Without the blank that a space at the end of a line leaves."""
    return row[:-1] if row[-1:] == [""] else row


def _is_data(row: list[str]) -> bool:
    return len(row) > 1 and all(map(looks_numeric, _cells(row)[1:]))


def _read_bytes(path: Path) -> io.BytesIO:
    way_out = "Save its numbers as .npy or .h5ad."
    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes", path, way_out)
    content = io.BytesIO()
    with (
        decoding(path, "a table", "Save it again."),
        OPENERS.get(path.suffix.lower(), open)(path, "rb") as file,
    ):
        while content.tell() <= MAX_TEXT_BYTES and (block := file.read(2**20)):
            content.write(block)
    check_limit(content.tell(), MAX_TEXT_BYTES, "bytes or more when unpacked", path, way_out)
    content.seek(0)
    return content


def _sniffed(text: str) -> str:
    found = [line[0][:SNIFFED_LETTERS] for line in itertools.islice(re.finditer(".+", text), MOST_COMMENTS)]
    lines = ([line for line in found if not line.startswith("#")] or found)[:SNIFFED_LINES]
    marks = [mark for mark in DELIMITERS if any(mark in line for line in lines)] or [" "]
    best = max(marks, key=lambda mark: _fitness(lines, mark))
    n_in_numbers, n_parted = _fitness(lines, best)
    is_stray = n_parted <= 2 < len(lines) - n_parted  # as a comma in a title is
    return " " if is_stray and _fitness(lines, " ")[0] > n_in_numbers else best


def _split(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fitness(head: list[str], delimiter: str) -> tuple[int, int]:
    """How much of the text this mark leaves in numbers, and then how many lines it parts."""
    lines = [next(_split(line, delimiter)) for line in head]
    in_numbers = sum(len(cell) + 1 for line in lines for cell in line if looks_numeric(cell))
    return in_numbers, sum(len(line) > 1 for line in lines)


def write_delimited(file: TextIO, table: pd.DataFrame, delimiter: str = ",") -> None:
    """Write a table. Text that a spreadsheet would compute gets an apostrophe in front."""
    safe = table.rename(columns=_as_text)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            cells = [_as_text(cell) for cell in table.iloc[:, place]]
            safe.isetitem(place, pd.Series(cells, table.index, dtype=object))
    # csv quotes only the line ends that it writes, so it is given both, and each row then loses one.
    rows = SimpleNamespace(write=lambda row: file.write(row.removesuffix("\r\n") + "\n"), __iter__=None)
    safe.to_csv(rows, sep=delimiter, index=False, lineterminator="\r\n")


def _as_text(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and FORMULA.match(cell) and not looks_numeric(cell) else cell
