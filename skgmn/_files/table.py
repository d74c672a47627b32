"""From a sheet to samples: their names, and the rows and columns that are measurements."""

import re
from pathlib import Path

import numpy as np

from skgmn._files import delimited, totals, workbook
from skgmn._files.cells import as_typed
from skgmn._files.errors import counted, listed
from skgmn._files.identifiers import are_distinct, earlier_results, identifier_columns
from skgmn._files.samples import Layout, Samples
from skgmn._files.sheet import Sheet, read_sheet
from skgmn._files.source import numbered
from skgmn._files.workbook_xml import NO_VALUE, RECOMPUTE

ACCOUNTANTS_MINUS = re.compile(r"\([\d.,]+\)|[\d.,]+-")
"""Negative in a ledger, but doubtful or open-ended in other tables."""

DATE = re.compile(r"\d{1,4}([-./])\d\d?\1\d{2,4}\b")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in workbook.ENDINGS or delimited.is_delimited(path)


def read_table(path: Path, layout: Layout) -> Samples:
    sheet = read_sheet(path, layout)
    numbers = sheet.numbers
    for first in (0, 1):  # with or without a column of names
        numbers[:, first:] = _mirrored(numbers[:, first:])
    row_labels = [
        _first_text(cells, is_text) for cells, is_text in zip(sheet.cells, sheet.is_text, strict=True)
    ]
    is_summary = totals.rows_named_as_summaries(row_labels)
    body = ~np.isnan(numbers).all(axis=1) & ~is_summary
    features, name_column, identifiers = _roles(sheet, body, layout, path)
    places = _measured_rows(sheet, features, row_labels, is_summary, path)
    typed = [*identifiers, *sheet.where(layout.label_hints), *([] if name_column is None else [name_column])]
    frame = sheet.frame([*features, *sheet.where(layout.number_hints)], typed)
    names = numbered("row", len(numbers))
    if name_column is not None:
        names = [
            as_typed(cell) or name for cell, name in zip(sheet.cells[:, name_column], names, strict=True)
        ]
    left_out = {row: names[row] for row in np.setdiff1d(np.arange(len(names)), places).tolist()}
    names = [names[row] for row in places]
    if sorted(names) == sorted(sheet.labels[column] for column in features):
        features = sheet.where(names)  # a matrix of distances, whose columns may stand in another order
    elif not layout.columns:
        features = _without_totals(sheet, places, features)
    samples = Samples(
        path,
        "text" if delimited.is_delimited(path) else "workbook",
        names,
        numbers[places][:, features],
        [sheet.labels[column] for column in features],
        frame,
        places,
        sheet.notes,
        left_out=left_out,
        earlier_results=earlier_results(sheet.labels),
    )
    if path.suffix.lower() in workbook.BINARY_ENDINGS and np.isnan(samples.data).any():
        samples.notes.append(
            "In this format an error such as #DIV/0! reads as a blank. In .xlsx it is named."
        )
    samples.settle_blanks(layout.blanks)
    return samples


def _first_text(cells: np.ndarray, is_text: np.ndarray) -> str:
    return as_typed(cells[is_text.argmax()]) if is_text.any() else ""


def _roles(
    sheet: Sheet, body: np.ndarray, layout: Layout, path: Path
) -> tuple[list[int], int | None, list[int]]:
    """The columns to order by, the column of names, and the columns of identifiers."""
    free = layout.unassigned(sheet.labels, path)
    chosen = sheet.where(layout.columns)
    notes = [] if chosen else sheet.notes
    named = None if layout.names is None else sheet.labels.index(layout.names)
    if results := sheet.where(earlier_results(sheet.labels)):
        notes.append("This table was ordered before. Its positions and other results were not used.")
        named = 0 if named is None else named
        free = [column for column in free if column not in (0, *results)]
    n_numbers = (~np.isnan(sheet.numbers[body])).sum(0)
    n_texts = sheet.is_text[body].sum(0)
    for column in np.flatnonzero(n_texts):  # so that they are refused by name, and not passed over
        n_signed = sum(bool(ACCOUNTANTS_MINUS.fullmatch(str(cell))) for cell in sheet.cells[body, column])
        n_numbers[column] += n_signed
        n_texts[column] -= n_signed
    numeric = [column for column in free if n_numbers[column] > n_texts[column]]
    wordy = [column for column in free if n_texts[column] and n_texts[column] >= n_numbers[column]]
    identifiers = identifier_columns(sheet, body, numeric, numeric + chosen)
    features = chosen or [column for column in numeric if column not in identifiers]
    if not features and (sheet.cells == NO_VALUE).any():
        raise ValueError(f"{path} holds formulas with no stored value. {RECOMPUTE}")
    if not features:
        raise ValueError(
            f"{path} has no column of numbers to order by, among {listed(sheet.labels)}. "
            "Check delimiter=, decimal= and header=."
        )
    if named is None:
        texts = [column for column in wordy if isinstance(sheet.cells[body, column][0], str)]
        texts.sort(key=lambda column: bool(DATE.match(sheet.cells[body, column][0])))
        named = next((c for c in texts + identifiers if are_distinct(sheet.cells[body, c])), None)
    if identifiers:
        labels = listed([sheet.labels[column] for column in identifiers])
        notes.append(f"Took {labels} as labels of the rows. To order by that, list all columns=.")
    if unused := [sheet.labels[column] for column in wordy if column != named]:
        notes.append(f"Columns of text, kept but not used: {listed(unused)}.")
    return features, named, identifiers


def _measured_rows(
    sheet: Sheet, features: list[int], row_labels: list[str], is_summary: np.ndarray, path: Path
) -> np.ndarray:
    is_empty = np.isnan(sheet.numbers[:, features]).all(axis=1) & ~is_summary
    if is_empty.any():
        lines = sheet.lines[is_empty]
        sheet.notes.append(f"Left out {counted(len(lines), 'row')} with no numbers, from line {lines[0]} on.")
    places = np.flatnonzero(~is_empty & ~is_summary)
    if not len(places):
        raise ValueError(f"{path} has no numbers in {listed([sheet.labels[c] for c in features])}.")
    is_total = totals.rows_of_totals(sheet.numbers[places][:, features], [row_labels[row] for row in places])
    if len(lines := np.sort(np.r_[sheet.lines[is_summary], sheet.lines[places[is_total]]])):
        where = ", ".join(map(str, lines[:10])) + ", …" * (len(lines) > 10)
        sheet.notes.append(f"Left out {counted(len(lines), 'row')} of totals or means, on line {where}.")
    places = places[~is_total]
    _refuse_text(sheet, places, features, path)
    return places


def _without_totals(sheet: Sheet, places: np.ndarray, features: list[int]) -> list[int]:
    labels = [sheet.labels[column] for column in features]
    found = totals.columns_of_totals(sheet.numbers[places][:, features], labels)
    if found:
        sheet.notes.append(
            f"Left out {listed([labels[column] for column in found])} as the rows' totals. "
            "To order by that, list all columns=."
        )
    return np.delete(features, found).tolist()


def _refuse_text(sheet: Sheet, places: np.ndarray, features: list[int], path: Path) -> None:
    if (found := np.argwhere(sheet.is_text[places][:, features])).size:
        row = places[found[0][0]]
        column = features[found[0][1]]
        if sheet.cells[row, column] == NO_VALUE:
            raise ValueError(
                f"Line {sheet.lines[row]} of {path} has a formula with no stored value in column "
                f"{sheet.labels[column]!r}. {RECOMPUTE}"
            )
        raise ValueError(
            f"Line {sheet.lines[row]} of {path} has {str(sheet.cells[row, column])!r} among the numbers of "
            f"column {sheet.labels[column]!r}. Correct it, list it under missing=, or leave the column out "
            "with ignore=."
        )


def _mirrored(data: np.ndarray) -> np.ndarray:
    """Complete a matrix of distances of which only one triangle is filled."""
    if len(data) == data.shape[1] > 2 and not np.nan_to_num(np.diag(data)).any():
        blank = np.isnan(data)
        if (blank ^ blank.T)[np.triu_indices(len(data), 1)].all():
            return np.nan_to_num(data) + np.nan_to_num(data).T
    return data
