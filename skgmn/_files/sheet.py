"""From the lines of a file to a sheet: the labels of its header, and the cells below them."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files import delimited, workbook
from skgmn._files.cells import as_number, as_typed, decimal_mark, is_missing, spelt_as_labels
from skgmn._files.errors import counted
from skgmn._files.header import find_header, holds_only_numbers
from skgmn._files.limits import check_cells
from skgmn._files.samples import Layout


@dataclasses.dataclass
class Sheet:
    """The cells below the header."""

    labels: list[str]
    cells: np.ndarray
    numbers: np.ndarray
    """NaN where a cell is blank or text."""
    is_text: np.ndarray
    lines: np.ndarray
    """Each row's line in the file, from 1."""
    notes: list[str]

    def frame(self, numeric: Sequence[int], typed: Sequence[int]) -> pd.DataFrame:
        """Every cell. A column that is not listed gets numbers, unless they are spelt as labels are."""
        with np.errstate(invalid="ignore"):  # numpy reports each comparison of a NaN
            values = np.frompyfunc(_as_value, 2, 1)(self.cells, self.numbers)
        for column in set(range(len(self.labels))) - set(numeric):
            cells = self.cells[:, column]
            if column not in typed and not spelt_as_labels(cells):
                continue
            texts = list(map(as_typed, cells))
            if texts != list(map(as_typed, values[:, column])):
                values[:, column] = [text or None for text in texts]
        return pd.DataFrame(values, columns=self.labels, dtype=object)

    def where(self, labels: Sequence[str]) -> list[int]:
        """The columns of those labels that the sheet has."""
        columns = {label: column for column, label in enumerate(self.labels)}
        return [columns[label] for label in dict.fromkeys(labels) if label in columns]


def read_sheet(path: Path, layout: Layout, starts_with_names: bool = False) -> Sheet:
    rows: list[list[Any]]
    if path.suffix.lower() in workbook.ENDINGS:
        rows, notes = workbook.read_rows(path, layout.sheet)
        delimiter = None
    else:
        rows, delimiter = delimited.read_rows(path, layout.delimiter, layout.encoding)
        notes = delimited.settle_comments(rows, delimiter, layout.header)
    grid, lines = _grid(rows, path)
    top, has_header = find_header(grid, lines, layout.header, path)
    if top:
        notes.append(f"Skipped {counted(top, 'line')} above the table, which starts on line {lines[top]}.")
    if layout.header is None and not has_header:
        notes.append(f"Took line {lines[top]} as data. If it is the header, give header={lines[top]}.")
    elif layout.header is None and holds_only_numbers(grid[top, 1:]):
        notes.append(f"Took the numbers on line {lines[top]} as the header. If they are data, give header=0.")
    above = grid[top - 1] if top and lines[top - 1] == lines[top] - 1 else None
    grid = grid[top:]
    lines = lines[top:]
    if has_header and delimiter:
        _align_header(grid, [len(rows[line - 1]) for line in lines], lines, path)
    if has_header and above is not None:
        _inherit_labels(grid, above)
    grid = grid[:, (grid != "").any(0)]
    if layout.transpose:
        grid = grid.T
        lines = np.arange(1, len(grid) + 1)
    labels = _distinct_labels(grid[0] if has_header else [""] * grid.shape[1])
    # The mark of a comment is no part of the first label, unless the user spells it so.
    labels[0] = next((name for name in layout.named if name.lstrip("# ") == labels[0]), labels[0])
    grid = grid[int(has_header) :]
    lines = lines[int(has_header) :]
    # Labels, such as context 1.234, have no say in the decimal mark.
    is_label = np.isin(labels, [layout.names or "", *layout.label_hints])
    is_label[0] |= starts_with_names
    decimal = layout.decimal or decimal_mark(pd.unique(grid[:, ~is_label].ravel()), delimiter, path)
    return Sheet(labels, grid, *_numbers(grid, decimal, layout.missing), lines, notes)


def _numbers(grid: np.ndarray, decimal: str, missing: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value, and whether it is text."""
    codes, distinct = pd.factorize(grid.ravel(), use_na_sentinel=False)
    values = np.array([as_number(cell, decimal) for cell in distinct], float)
    blank = np.array([is_missing(cell, missing) for cell in distinct], bool)
    for mark in missing:  # a code such as -999
        blank |= values == as_number(mark, decimal)
    values[blank] = np.nan
    codes = codes.reshape(grid.shape)
    return values[codes], (np.isnan(values) & ~blank)[codes]


def _grid(rows: list[list[Any]], path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The rows that hold anything, as a rectangle, and their line numbers."""
    lines = [line for line, row in enumerate(rows, 1) if any(str(cell).strip() for cell in row)]
    if not lines:
        raise ValueError(f"{path} is empty.")
    width = max(len(rows[line - 1]) for line in lines)
    check_cells(len(lines) * width, path)
    grid = np.full((len(lines), width), "", object)
    for row, line in enumerate(lines):
        grid[row, : len(rows[line - 1])] = rows[line - 1]
    return grid, np.array(lines)


def _inherit_labels(grid: np.ndarray, above: np.ndarray) -> None:
    """In a header of two lines, a column outside every group has its label on the upper one."""
    lacks_label = (grid[0] == "") & (grid != "").any(axis=0)
    if (above[grid[0] != ""] != "").any():  # a title stands over no group
        grid[0, lacks_label] = above[lacks_label]


def _align_header(grid: np.ndarray, lengths: list[int], lines: np.ndarray, path: Path) -> None:
    """Refuse a line whose cells would land in the wrong columns. R leaves the row names out of its header."""
    if set(lengths[1:]) == {lengths[0] + 1} and (grid[1:, lengths[0]] != "").any():
        if lengths[0] == 1 and holds_only_numbers(grid[1:, 1]):
            raise ValueError(
                f"{path} has one label over two columns. For decimal commas, give delimiter=';'."
            )
        grid[0, : lengths[0] + 1] = ["", *grid[0, : lengths[0]]]
    elif (beyond := (grid[:, lengths[0] :] != "").any(1)).any():
        row = beyond.argmax()
        raise ValueError(
            f"Line {lines[row]} of {path} has {lengths[row]} cells, but the header on line {lines[0]} has "
            f"{lengths[0]}. Correct it, or give header= or delimiter=."
        )


def _distinct_labels(header: Sequence[Any] | np.ndarray) -> list[str]:
    labels = []
    seen = Counter[str]()
    for place, cell in enumerate(header):
        label = as_typed(cell) or f"column_{place + 1}"
        while seen[label]:
            seen[label] += 1
            label = f"{label}_{seen[label]}"
        seen[label] += 1
        labels.append(label)
    return labels


def _as_value(cell: Any, number: float) -> Any:
    if number != number or isinstance(cell, bool):
        return None if cell == "" else cell
    if isinstance(cell, str) and cell.endswith(("%", "e", "E")):  # a percentage, "true" or "FALSE"
        return cell
    return int(number) if number % 1 == 0 and abs(number) < 2**53 else number
