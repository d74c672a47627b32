"""CSV and TSV."""

import csv
import io
import itertools
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

import pandas as pd

from skgmn._files.cells import looks_numeric
from skgmn._files.limits import MAX_TEXT_BYTES, check_cells, check_limit

ENDINGS = (".csv", ".tsv", ".tab", ".txt")

DELIMITERS = "\t;,|"
"""A file with none of these is parted at spaces."""

FORMULA = re.compile(r"\s*[-=+@].|[\t\r]", re.DOTALL)
"""How a cell begins that a spreadsheet would compute."""


def read_lines(path: Path, delimiter: str | None, encoding: str | None) -> tuple[list[list[str]], str]:
    """The cells of each line, and what parts them."""
    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes", path, "Save its numbers as .npy or .h5ad.")
    try:
        text = path.read_text(encoding or "utf-8").removeprefix("\ufeff")
    except (UnicodeError, LookupError):
        raise ValueError(
            f"{path} is not text in {encoding or 'UTF-8'}. Save it as 'CSV UTF-8', or name its encoding, "
            "as in encoding=cp1252 (Western Windows) or encoding=utf-16 (Excel's 'Unicode text')."
        ) from None
    delimiter = {"tab": "\t", "\\t": "\t"}.get(delimiter or "", delimiter)
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"delimiter= must be one character, or the word tab; got {delimiter!r}.")
    head = text[: 2**16]
    marks = [mark for mark in DELIMITERS if mark in head] or [" "]
    delimiter = delimiter or max(marks, key=lambda mark: _fitness(head, mark))
    check_cells(text.count(delimiter) + text.count("\n"), path)
    lines = _split(text, delimiter, strict=True)
    try:
        return list(lines), delimiter
    except csv.Error as error:
        raise ValueError(
            f"{path} cannot be read near line {lines.line_num} ({error}). Look for a stray quotation mark."
        ) from None


def _split(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _fitness(head: str, delimiter: str) -> tuple[int, int]:
    """How much of the text this mark leaves in numbers, and then how many lines it parts."""
    lines = list(itertools.islice(_split(head, delimiter), 50))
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
