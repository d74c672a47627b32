"""Excel and OpenDocument workbooks: python-calamine reads them, and XlsxWriter writes."""

import datetime
import io
import re
import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from skgmn._files.cells import looks_numeric
from skgmn._files.errors import decoding, listed, require
from skgmn._files.limits import MAX_TEXT_BYTES, check_cells, check_limit

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

SHEET_ROWS, SHEET_COLUMNS = 2**20, 2**14

CELL_PLACE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>/]*>')
"""A cell that holds something. One that is only formatted closes its own tag."""


def read_sheet(path: Path, sheet: str | None) -> tuple[list[list[Any]], list[str]]:
    """The cells of each line of a sheet, and notes. It need not be named if no other holds numbers."""
    calamine = require("python_calamine")
    with decoding(path, "a workbook", "Save it again as .xlsx."):
        if zipfile.is_zipfile(path):
            _check_size(path)
        with calamine.CalamineWorkbook.from_path(path) as book:
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            names = [sheet] if sheet in book.sheet_names else visible
            filled = {name: cells for name in names if (cells := book.get_sheet_by_name(name)).height}
            tables = [name for name, cells in filled.items() if _holds_numbers(cells)] or list(filled)
            if len(tables) == 1 and sheet in (None, *tables):
                notes = [f"Read the sheet {tables[0]!r}, since no other holds a table."] * (len(filled) > 1)
                return filled[tables[0]].to_python(skip_empty_area=False), notes
    if not filled:
        return [], []
    raise ValueError(f"{path} has the sheets {listed(filled, 12)}. Choose one with sheet=.")


def _holds_numbers(sheet: Any) -> bool:
    return sum(any(map(looks_numeric, row)) for row in sheet.to_python(nrows=100)) > 1


def _check_size(path: Path) -> None:
    """calamine takes memory for the whole rectangle that a sheet's cells span, and aborts if it cannot."""
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        unpacked = sum(part.file_size for part in parts)
        check_limit(unpacked, 4 * MAX_TEXT_BYTES, "bytes unpacked", "it", "Split it")
        for part in (part for part in parts if "worksheets/" in part.filename):
            letters = {b""}
            height = 0
            for place in CELL_PLACE.finditer(archive.read(part)):
                letters.add(place[1])
                height = max(height, int(place[2]))
            width = max(sum((code - 64) * 26**i for i, code in enumerate(name[::-1])) for name in letters)
            check_cells(height * width, "a sheet")


def write_workbook(path: Path, table: pd.DataFrame, summary: list[str]) -> None:
    """The table on one sheet and the summary on another. Text is never a formula or a link."""
    check_limit(len(table) + 1, SHEET_ROWS, "rows", "The workbook", "Write a CSV.")
    check_limit(table.shape[1], SHEET_COLUMNS, "columns", "The workbook", "Write a CSV.")
    options = {
        "constant_memory": True,
        "tmpdir": path.parent,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
    }
    packed = io.BytesIO()  # on a full disk, XlsxWriter would leave its own file open
    with require("xlsxwriter").Workbook(packed, options) as book:
        sheet = book.add_worksheet("table")
        bold = book.add_format({"bold": True})
        day, moment, clock = (
            book.add_format({"num_format": form})
            for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "[h]:mm:ss")
        )
        sheet.freeze_panes(1, 1)
        for column, label in enumerate(table.columns):
            sheet.set_column(column, column, 19 if table.dtypes.iloc[column].kind in "MO" else 11)
            sheet.write_string(0, column, str(label), bold)
        for line, cells in enumerate(table.itertuples(index=False, name=None), 1):
            for column, cell in enumerate(cells):
                if pd.isna(cell):
                    continue
                if isinstance(cell, datetime.time | datetime.timedelta):
                    sheet.write_datetime(line, column, cell, clock)
                elif isinstance(cell, datetime.date) and cell.year >= 1900:  # Excel has no earlier dates
                    timed = isinstance(cell, datetime.datetime) and cell.time() != datetime.time()
                    sheet.write_datetime(line, column, cell, moment if timed else day)
                elif pd.api.types.is_bool(cell):
                    sheet.write_boolean(line, column, bool(cell))
                elif pd.api.types.is_number(cell):
                    sheet.write_number(line, column, cell)
                else:
                    sheet.write_string(line, column, str(cell))
        notes = book.add_worksheet("summary")
        for line, text in enumerate(summary):
            notes.write_string(line, 0, text)
    path.write_bytes(packed.getbuffer())
