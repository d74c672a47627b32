"""From the cells of a sheet to a table: its header, its names, and the columns that are measurements."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files import delimited, workbook
from skgmn._files.cells import as_number, decimal_mark, is_missing, looks_numeric
from skgmn._files.errors import counted, listed
from skgmn._files.limits import check_cells
from skgmn._files.source import Table, numbered

ENDINGS = (*delimited.ENDINGS, *workbook.ENDINGS)

TITLE_LINES = 50
"""The header is sought among this many lines."""

NUMBERING = re.compile(
    r"(.*[\W_])?(id|no|nr|number|index|name|code|sample|site|grave|context|plot|#)\.?", re.I
)
"""The label of a column whose whole numbers, if all different, name the rows."""


@dataclasses.dataclass(frozen=True)
class Layout:
    """What the user says of a table. `skgmn.read` describes each field."""

    sheet: str | None = None
    header: int | None = None
    names: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    transpose: bool = False
    missing: Sequence[str] = ()
    blanks: str = "missing"
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    hints: Sequence[str] = ()
    """Columns that, if the table has them, are no measurements."""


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

    def frame(self) -> pd.DataFrame:
        """Every cell, as a number where it is a plain one and otherwise as it was typed."""
        with np.errstate(invalid="ignore"):  # numpy reports each comparison of a NaN
            kept = np.frompyfunc(_kept, 2, 1)(self.cells, self.numbers)
        return pd.DataFrame(kept, columns=self.labels, dtype=object)

    def place(self, label: str, path: Path) -> int:
        if label not in self.labels:
            raise ValueError(f"{path} has no column {label!r}. It has {listed(self.labels, 12)}.")
        return self.labels.index(label)


def read_table(path: Path, layout: Layout) -> Table:
    sheet = read_sheet(path, layout)
    numbers = sheet.numbers
    notes = sheet.notes
    for first in (0, 1):  # with or without a column of names
        numbers[:, first:] = _mirrored(numbers[:, first:])
    features, name_column = _roles(sheet, layout, path)
    measured = ~np.isnan(numbers[:, features]).all(1)
    _refuse_text(sheet, features, measured, path)
    places = np.flatnonzero(measured)
    if not measured.all():
        lines = sheet.lines[~measured]
        notes.append(f"Left out {counted(len(lines), 'row')} with no numbers, from line {lines[0]} on.")
    if _last_is_total(numbers[places][:, features]):
        notes.append(f"Left out line {sheet.lines[places[-1]]}, which holds the columns' totals.")
        places = places[:-1]
    if not layout.columns and _last_is_total(numbers[places][:, features].T):
        notes.append(f"Left out column {sheet.labels[features.pop()]!r}, which holds the rows' totals.")
    frame = sheet.frame()
    names = numbered("row", len(numbers))
    if name_column is not None:
        names = [
            names[row] if cell is None else str(cell).strip()
            for row, cell in enumerate(frame.iloc[:, name_column])
        ]
    left_out = {row: names[row] for row in np.setdiff1d(np.arange(len(names)), places).tolist()}
    names = [names[row] for row in places]
    labels = [sheet.labels[column] for column in features]
    if sorted(names) == sorted(labels):  # a matrix of distances, whose columns may stand in another order
        features = [sheet.labels.index(name) for name in names]
        labels = names
    data = numbers[places][:, features]
    if n_blanks := int(np.isnan(data).sum()):
        taken = "zeros" if layout.blanks == "zero" else "not measured. If they are zeros, give blanks=zero"
        notes.append(f"{counted(n_blanks, 'blank cell')}: taken as {taken}.")
        data = np.nan_to_num(data) if layout.blanks == "zero" else data
    return Table(path, names, data, labels, frame, places, notes, left_out=left_out)


def read_sheet(path: Path, layout: Layout) -> Sheet:
    if layout.decimal not in (None, ".", ",") or layout.blanks not in ("missing", "zero"):
        raise ValueError("decimal= must be '.' or ',', and blanks= must be 'missing' or 'zero'.")
    rows: list[list[Any]]
    if path.suffix.lower() in workbook.ENDINGS:
        (rows, notes) = workbook.read_sheet(path, layout.sheet)
        delimiter = None
    else:
        (rows, delimiter) = delimited.read_lines(path, layout.delimiter, layout.encoding)
        notes = []
    grid, lines = _grid(rows, path)
    top, has_header = _header_row(grid, lines, layout.header, path)
    if top:
        notes.append(f"Skipped {counted(top, 'line')} above the table, which starts on line {lines[top]}.")
    grid = grid[top:]
    lines = lines[top:]
    if has_header and delimiter:
        grid = _under_header(grid, [len(rows[line - 1]) for line in lines], lines, path)
    grid = grid[:, (grid != "").any(0)]
    if layout.transpose:
        grid, lines = grid.T, np.arange(1, grid.shape[1] + 1)
    if has_header:
        labels = _labels(grid[0])
        grid = grid[1:]
        lines = lines[1:]
    else:
        labels = _labels([""] * grid.shape[1])
        if layout.header is None:
            notes.append(f"Took line {lines[0]} as data. If it is the header, give header={lines[0]}.")
    codes, distinct = pd.factorize(grid.ravel())
    decimal = layout.decimal or decimal_mark(distinct, delimiter, path)
    values = np.array([as_number(cell, decimal) for cell in distinct], float)
    blank = np.array([is_missing(cell, layout.missing) for cell in distinct], bool)
    for mark in layout.missing:  # a code such as -999
        blank |= values == as_number(mark, decimal)
    values[blank] = np.nan
    codes = codes.reshape(grid.shape)
    return Sheet(labels, grid, values[codes], (np.isnan(values) & ~blank)[codes], lines, notes)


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


def _header_row(grid: np.ndarray, lines: np.ndarray, header: int | None, path: Path) -> tuple[int, bool]:
    """The table's first row, and whether that is a header. Titles fill fewer cells than it does."""
    if header:
        if header not in lines:
            raise ValueError(f"Line {header} of {path} is empty, so it is no header. header= counts from 1.")
        return int(np.searchsorted(lines, header)), True
    filled = [[cell for cell in row if cell != ""] for row in grid[:TITLE_LINES]]
    widths = np.array([len(row) for row in filled])
    wordy = [not any(map(looks_numeric, row)) for row in filled]
    # A header may leave its corner blank. A row of data, in a triangle of distances, may be short.
    begun = widths + (grid[: len(widths), 0] == "") > np.median(widths[len(widths) // 2 :]) / 2
    top = int((begun | np.array([all(map(looks_numeric, row)) for row in filled])).argmax())
    if header == 0:
        return top, False
    while top + 2 < len(filled) and wordy[top + 1] and widths[top + 1] > widths[top]:
        top += 1
    return top, _is_header(grid[top], grid[top + 1 : top + TITLE_LINES])


def _is_header(row: np.ndarray, below: np.ndarray) -> bool:
    """Whether words stand over numbers, or rising numbers label the columns, as years and wavelengths do."""
    if len(row) > 2 and list(row[1:TITLE_LINES]) == list(
        below[:, 0]
    ):  # symmetric: distances, or their labels
        return as_number(row[0], ".") != 0
    numeric = np.array([any(map(looks_numeric, column)) for column in below.T], bool)
    if not numeric.any() or any(not looks_numeric(c) and not is_missing(c) for c in row[numeric]):
        return True

    def rises(cells: np.ndarray) -> bool:
        values = np.array([as_number(c, ".") or as_number(c, ",") for c in cells[numeric] if c != ""], float)
        return len(values) > 1 and bool((np.diff(values) > 0).all())

    counts_up = [str(cell) for cell in row] == [str(number) for number in range(len(row))]
    alone = rises(row) and not any(map(rises, below[:5]))
    blank_corner = row[0] == "" and (below[:, 0] != "").all() and (row[1:] != "").all()
    return blank_corner or (alone and (counts_up or numeric.sum() >= 6))


def _under_header(grid: np.ndarray, lengths: list[int], lines: np.ndarray, path: Path) -> np.ndarray:
    """Refuse a line whose cells would land in the wrong columns. R leaves the row names out of its header."""
    if set(lengths[1:]) == {lengths[0] + 1} and (grid[1:, lengths[0]] != "").any():
        if lengths[0] == 1 and all(map(looks_numeric, grid[1:, 1])):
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
    return grid


def _labels(header: Sequence[Any] | np.ndarray) -> list[str]:
    """A distinct label for each column."""
    labels = []
    seen = Counter[str]()
    for place, cell in enumerate(header):
        label = f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() or f"column_{place + 1}"
        while seen[label]:
            seen[label] += 1
            label = f"{label}_{seen[label]}"
        seen[label] += 1
        labels.append(label)
    return labels


def _kept(cell: Any, number: float) -> Any:
    if (
        number != number
        or isinstance(cell, bool)
        or (isinstance(cell, str) and cell.endswith(("%", "e", "E")))
    ):
        return None if cell == "" else cell
    return int(number) if number % 1 == 0 and abs(number) < 2**53 else number


def _roles(sheet: Sheet, layout: Layout, path: Path) -> tuple[list[int], int | None]:
    """The columns to order by, and the column of names."""
    has_number = ~np.isnan(sheet.numbers)
    body = has_number.any(1)
    n_numbers = has_number[body].sum(0)
    n_texts = sheet.is_text[body].sum(0)
    named = None if layout.names is None else sheet.place(layout.names, path)
    chosen = [sheet.place(label, path) for label in layout.columns]
    taken = {named, *chosen, *(sheet.place(label, path) for label in layout.ignore)}
    free = [column for column in range(len(sheet.labels)) if column not in taken]
    free = [column for column in free if sheet.labels[column] not in layout.hints]
    numeric = [column for column in free if n_numbers[column] > n_texts[column]]
    numberings = [column for column in numeric if _numbers_rows(sheet, body, column, numeric + chosen)]
    if len(numberings) < len(numeric + chosen):
        numeric = [column for column in numeric if column not in numberings]
    if (labels := [sheet.labels[column] for column in numberings if column not in numeric]) and not chosen:
        sheet.notes.append(
            f"Took {listed(labels)} as labels of the rows. To order by that, list all columns=."
        )
    wordy = [column for column in free if n_texts[column] and n_texts[column] >= n_numbers[column]]
    if named is None:
        texts = [column for column in wordy if isinstance(sheet.cells[body, column][0], str)]
        distinct = [column for column in texts if len(set(sheet.cells[body, column])) > 0.9 * body.sum()]
        named = next(iter(distinct + numberings), None)
    if not (chosen or numeric):
        raise ValueError(
            f"{path} has no column of numbers to order by, among {listed(sheet.labels)}. "
            "Check delimiter=, decimal= and header=."
        )
    if (unused := [sheet.labels[column] for column in wordy if column != named]) and not chosen:
        sheet.notes.append(f"Columns of text, kept but not used: {listed(unused)}.")
    return chosen or numeric, named


def _numbers_rows(sheet: Sheet, body: np.ndarray, column: int, numeric: list[int]) -> bool:
    """Whether a column holds labels such as 1, 2, 3a: all different, and so named or first and odd."""
    so_named = NUMBERING.fullmatch(sheet.labels[column])
    if column and not so_named:
        return False
    values = sheet.numbers[body & ~np.isnan(sheet.numbers[:, column]), column]
    if (values % 1).any() or len(set(sheet.cells[body, column])) < body.sum():
        return False
    block = sheet.numbers[body][:, numeric]
    if np.array_equal(block, block.T):
        return False
    if so_named or sheet.is_text[body, column].any() or (np.diff(values) == 1).all():
        return True
    alike = ((block[:, 1:] % 1 == 0).all(0) & (np.diff(np.sort(block[:, 1:], 0), axis=0) > 0).all(0)).any()
    return len(numeric) > 2 and (np.ptp(values) == len(values) - 1 or not alike)


def _refuse_text(sheet: Sheet, features: list[int], measured: np.ndarray, path: Path) -> None:
    if not measured.any():
        raise ValueError(f"{path} has no numbers in {listed([sheet.labels[c] for c in features])}.")
    if (found := np.argwhere(sheet.is_text[:, features] & measured[:, None])).size:
        row = found[0][0]
        column = features[found[0][1]]
        raise ValueError(
            f"Line {sheet.lines[row]} of {path} has {str(sheet.cells[row, column])!r} among the numbers of "
            f"column {sheet.labels[column]!r}. Correct it, list it under missing=, or leave the column out "
            "with ignore=."
        )


def _last_is_total(data: np.ndarray) -> bool:
    total = np.nan_to_num(data[-1])
    parts = np.nansum(data[:-1], axis=0)
    return min(data.shape) > 2 and total.any() and np.allclose(total, parts, rtol=1e-3, atol=0)


def _mirrored(data: np.ndarray) -> np.ndarray:
    """Complete a matrix of distances of which only one triangle is filled."""
    if len(data) == data.shape[1] > 2 and not np.nan_to_num(np.diag(data)).any():
        blank = np.isnan(data)
        if (blank ^ blank.T)[np.triu_indices(len(data), 1)].all():
            return np.nan_to_num(data) + np.nan_to_num(data).T
    return data
