"""Excel and OpenDocument workbooks: python-calamine reads them, and XlsxWriter writes."""

import datetime
import functools
import io
import itertools
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from skgmn._files.cells import as_typed, looks_numeric
from skgmn._files.errors import counted, decoding, listed, require
from skgmn._files.limits import check_limit
from skgmn._files.workbook_xml import NO_VALUE, RECOMPUTE, Place, read_markup

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

BINARY_ENDINGS = (".xlsb", ".xls")

SHEET_ROWS = 2**20
SHEET_COLUMNS = 2**14

TABLE = "table"
MATRIX = "matrix"
"""A sheet that skgmn writes beside its table. It repeats a part of that, and is read only if it is named."""

DAY = "yyyy-mm-dd"
MOMENT = "yyyy-mm-dd hh:mm:ss"
CLOCK = "[h]:mm:ss"


def read_rows(path: Path, sheet: str | None) -> tuple[list[list[Any]], list[str]]:
    """The cells of each line of a sheet, and notes. It need not be named if no other holds numbers."""
    calamine = require("python_calamine")
    with decoding(path, "a workbook", "Save it again as .xlsx."):
        markup = read_markup(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            names = [sheet] if sheet in book.sheet_names else visible
            filled = {name: cells for name in names if (cells := book.get_sheet_by_name(name)).height}
    if not filled:
        return [], []
    tables = [name for name, cells in filled.items() if _holds_numbers(cells)] or list(filled)
    tables = [TABLE] if tables == [TABLE, MATRIX] else tables
    if len(tables) > 1 or sheet not in (None, *tables):
        raise ValueError(f"{path} has the sheets {listed(filled, 12)}. Choose one with sheet=.")
    name = str(tables[0])
    rows = filled[name].to_python(skip_empty_area=False)
    notes = [f"Read the sheet {name!r}, since no other holds a table of its own."] * (len(filled) > 1)
    _mark_faults(rows, markup[name].faults)
    is_opendocument = path.suffix.lower() == ".ods"  # whose merged cells calamine does not read
    _unmerge(rows, markup[name].merged if is_opendocument else filled[name].merged_cell_ranges or [])
    if n_unknown := list(markup[name].faults.values()).count(NO_VALUE):
        notes.append(f"{counted(n_unknown, 'formula')} with no stored value: read as {NO_VALUE}. {RECOMPUTE}")
    return rows, notes


def _mark_faults(rows: list[list[Any]], faults: dict[Place, str]) -> None:
    """Put errors in as text, as a CSV file would have them. calamine gives blanks."""
    for (line, column), text in faults.items():
        rows.extend([] for _ in range(line + 1 - len(rows)))
        rows[line].extend([""] * (column + 1 - len(rows[line])))
        rows[line][column] = text


def _unmerge(rows: list[list[Any]], ranges: list[tuple[Place, Place]]) -> None:
    """Give each cell what it seems to hold. A header that is merged over several lines goes on its last."""
    first_data = next((line for line, row in enumerate(rows) if any(map(looks_numeric, row[1:]))), 0)
    header = range(0)
    groups: dict[int, str] = {}
    ranges = [
        (first, last) for first, last in ranges if first[0] < len(rows) and first[1] < len(rows[first[0]])
    ]
    for (top, left), (bottom, right) in sorted(ranges):
        value = rows[top][left]
        lines = range(top, min(bottom + 1, len(rows)))
        if top >= first_data:
            is_data = any(map(looks_numeric, rows[top]))  # or else a heading or a footnote
            for row in rows[lines.start : lines.stop]:
                columns = slice(left, right + 1 if is_data else left + 1)
                row[columns] = [value] * len(row[columns])
        elif sum(cell != "" for cell in rows[top]) > 1:  # no title
            header = lines if lines.stop > max(header.stop, top + 1) else header
            groups |= dict.fromkeys(range(left, right + 1), as_typed(value)) if right > left else {}
    if header:
        _join_header(rows, header, groups)


def _join_header(rows: list[list[Any]], header: range, groups: dict[int, str]) -> None:
    """Each column's lowest label, after its group's if it is a number or does not stand alone."""
    labels = [
        next((as_typed(cell) for cell in reversed(cells) if cell != ""), "")
        for cells in itertools.zip_longest(*rows[header.start : header.stop], fillvalue="")
    ]
    uses = Counter(labels)
    for column, label in enumerate(labels):
        if groups.get(column, label) != label and (uses[label] > 1 or looks_numeric(label) or not label):
            labels[column] = f"{groups[column]} {label}".strip()
    rows[header.start : header.stop] = [*([] for _ in header[1:]), labels]


def _holds_numbers(sheet: Any) -> bool:
    return sum(any(map(looks_numeric, row)) for row in sheet.to_python(nrows=100)) > 1


def check_fits(n_rows: int, n_columns: int) -> None:
    check_limit(n_rows + 1, SHEET_ROWS, "rows", "The workbook", "Write a CSV.")
    check_limit(n_columns, SHEET_COLUMNS, "columns", "The workbook", "Write a CSV.")


def _date_format(cell: Any) -> str | None:
    fraction = ".000" if getattr(cell, "microsecond", 0) or getattr(cell, "microseconds", 0) else ""
    if isinstance(cell, datetime.time | datetime.timedelta):
        return CLOCK + fraction
    if not isinstance(cell, datetime.date) or cell.year < 1900:  # Excel has no earlier dates
        return None
    if getattr(cell, "microsecond", 0) % 1000:  # nor any finer times
        return None
    return (
        MOMENT + fraction if isinstance(cell, datetime.datetime) and cell.time() != datetime.time() else DAY
    )


def write_workbook(
    path: Path, table: pd.DataFrame, summary: list[str], matrix: pd.DataFrame | None = None
) -> None:
    """A sheet for each. Text is never a formula or a link."""
    check_fits(*table.shape)
    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
    }
    packed = io.BytesIO()  # on a full disk, XlsxWriter would leave its own file open
    with require("xlsxwriter").Workbook(packed, options) as book:
        _add_table(book, TABLE, table)
        notes = book.add_worksheet("summary")
        for line, text in enumerate(summary):
            notes.write_string(line, 0, text)
        if matrix is not None:
            _add_table(book, MATRIX, matrix)
    path.write_bytes(packed.getbuffer())


def _add_table(book: Any, name: str, table: pd.DataFrame) -> None:
    sheet = book.add_worksheet(name)
    bold = book.add_format({"bold": True})
    style = functools.cache(lambda form: book.add_format({"num_format": form}))
    sheet.freeze_panes(1, 1)
    for column, (label, dtype) in enumerate(table.dtypes.items()):
        sheet.set_column(column, column, 22 if dtype.kind in "MO" else 11)
        sheet.write_string(0, column, str(label), bold)
    for line, cells in enumerate(table.itertuples(index=False, name=None), 1):
        for column, cell in enumerate(cells):
            if pd.isna(cell):
                continue
            if form := _date_format(cell):
                sheet.write_datetime(line, column, cell, style(form))
            elif pd.api.types.is_bool(cell):
                sheet.write_boolean(line, column, bool(cell))
            elif pd.api.types.is_number(cell):
                sheet.write_number(line, column, cell)
            else:
                sheet.write_string(line, column, str(cell))
