"""What calamine does not tell of a workbook: its size before it is loaded, and which cells hold errors."""

import dataclasses
import itertools
import re
import zipfile
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat

from skgmn._files.limits import MAX_TEXT_BYTES, check_cells, check_limit

Place: TypeAlias = tuple[int, int]
"""A row and a column, from 0."""

NO_VALUE = "#NO VALUE"
"""Stands for a formula that was never computed."""

RECOMPUTE = "Open the workbook in a spreadsheet program, recalculate it, and save it."

XLSX_CELL = re.compile(rb'<(?:\w+:)?c ([^>]*?\br="([A-Z]{1,3})(\d+)"[^>/]*)>(.*?)</(?:\w+:)?c>', re.DOTALL)
"""A cell that holds something. One that is only formatted closes its own tag."""

XLSX_FORMULA = re.compile(rb"<(?:\w+:)?f[ />]")
XLSX_VALUE = re.compile(rb"<(?:\w+:)?v(?: [^>]*)?>([^<]+)<")


@dataclasses.dataclass
class SheetMarkup:
    faults: dict[Place, str] = dataclasses.field(default_factory=dict)
    """Errors such as #DIV/0!, and `NO_VALUE`."""
    merged: list[tuple[Place, Place]] = dataclasses.field(default_factory=list)
    """The first and last cell of each merged range, where calamine cannot give them."""


def read_markup(path: Path) -> defaultdict[str, SheetMarkup]:
    """By sheet. Refuses a huge one, for which calamine would take the memory, and abort if it could not."""
    markup = defaultdict[str, SheetMarkup](SheetMarkup)
    if not zipfile.is_zipfile(path):
        return markup
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        unpacked = sum(part.file_size for part in parts)
        check_limit(unpacked, 4 * MAX_TEXT_BYTES, "bytes unpacked", "it", "Split it")
        if "content.xml" in archive.namelist():
            with archive.open("content.xml") as content:
                _OdsScanner(markup).scan(content)
        elif "xl/workbook.xml" in archive.namelist():
            is_stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")))
            names = _sheet_names(archive)
            for part in (part.filename for part in parts if "worksheets/" in part.filename):
                name = names.get(PurePosixPath(part).name, part)
                markup[name].faults = _xlsx_faults(archive.read(part), is_stale)
    return markup


def _sheet_names(archive: zipfile.ZipFile) -> dict[str, str]:
    """By the name of each sheet's file."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): PurePosixPath(link.get("Target", "")).name for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    return {
        files.get(value, ""): sheet.get("name", "")
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id")
    }


def _xlsx_faults(xml: bytes, is_stale: bool) -> dict[Place, str]:
    """A program that cannot compute formulas stores nothing or 0 for each, and marks the book as stale."""
    faults = {}
    zeros = []
    letters = {b"A"}
    height = 0
    for cell in XLSX_CELL.finditer(xml):
        attributes, column, line, content = cell.groups()
        letters.add(column)
        height = max(height, int(line))
        is_error = b't="e"' in attributes
        if is_error or XLSX_FORMULA.search(content):
            place = (int(line) - 1, _column_number(column) - 1)
            stored = XLSX_VALUE.search(content)
            if stored and is_error:
                faults[place] = stored[1].decode()
            elif stored and stored[1] == b"0":
                zeros.append(place)
            elif stored or b't="str"' in attributes:  # text, which may be empty
                is_stale &= not stored
            else:
                faults[place] = NO_VALUE
    check_cells(height * max(map(_column_number, letters)), "a sheet")
    return faults | dict.fromkeys(zeros if is_stale else [], NO_VALUE)


def _column_number(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**power for power, code in enumerate(letters[::-1]))


class _OdsScanner:
    """Follows the rows and cells of an OpenDocument file, any of which may claim to repeat."""

    def __init__(self, markup: defaultdict[str, SheetMarkup]) -> None:
        self.markup = markup
        self.sheet = SheetMarkup()
        self.rows = range(0)
        self.columns = range(0)
        self.width = 0
        self.n_cells = 0
        self.n_earlier_cells = 0

    def scan(self, content: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._enter
        parser.ParseFile(content)

    def _enter(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self.sheet = self.markup[attributes.get("table:name", "")]
            self.rows = range(0)
            self.width = 0
            self.n_earlier_cells = self.n_cells  # all sheets are loaded at once
        elif tag == "table:table-row":
            self.rows = _following(self.rows, attributes.get("table:number-rows-repeated"))
            self.columns = range(0)
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self.columns = _following(self.columns, attributes.get("table:number-columns-repeated"))
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                self._note_cell(attributes)

    def _note_cell(self, attributes: dict[str, str]) -> None:
        self.width = max(self.width, self.columns.stop)
        self.n_cells = self.n_earlier_cells + self.rows.stop * self.width
        check_cells(self.n_cells, "it")
        if attributes.get("calcext:value-type") == "error":
            self.sheet.faults |= dict.fromkeys(itertools.product(self.rows, self.columns), "#ERROR")
        elif "table:formula" in attributes and "office:value-type" not in attributes:
            self.sheet.faults |= dict.fromkeys(itertools.product(self.rows, self.columns), NO_VALUE)
        first = (self.rows.start, self.columns.start)
        last = (
            first[0] + int(attributes.get("table:number-rows-spanned", 1)) - 1,
            first[1] + int(attributes.get("table:number-columns-spanned", 1)) - 1,
        )
        if last != first:
            self.sheet.merged.append((first, last))


def _following(previous: range, repeated: str | None) -> range:
    return range(previous.stop, previous.stop + max(1, int(repeated or 1)))
