"""Columns of numbers that are no measurements: identifiers, and the results of a former run."""

import re

import numpy as np

from skgmn._files.cells import CODE, spelt_as_labels
from skgmn._files.sheet import Sheet

ID_WORDS = frozenset({"id", "ids", "uid", "uuid", "identifier", "barcode", "accession"})
"""A label with one of these words heads identifiers, however often they repeat."""

THINGS = frozenset(
    {"sample", "site", "grave", "context", "plot", "specimen", "subject", "patient", "participant", "donor"}
    | {
        "animal",
        "individual",
        "batch",
        "replicate",
        "station",
        "record",
        "row",
        "name",
        "label",
        "code",
        "key",
    }
)
"""A label that is one of these, with or without one of the words below, says which it was."""

NUMBER_WORDS = frozenset({"no", "nr", "num", "number", "index", "idx", "#", "nº", "n°", "№"})
"""A label that ends in one of these may also head a count or a score, whose values repeat."""

DISTINCT = 0.8
"""The share of a column's values that must differ if they are to name the rows. The rest are slips."""

FEWEST_SERIALS = 10
"""So many rows seldom fill a range of whole numbers by chance."""

RESULTS = ["name", "row", "position", "low", "high", "confidence"]
"""The columns with which the table of an order begins."""

PLACED = ["name", "row", "position", "progress"]
"""Those of rows that were placed on a reference."""

LAST_RESULT = "duplicate_of"
"""The input's own columns come after this one, which the tables of 0.2 lack."""


def earlier_results(labels: list[str]) -> list[str]:
    """If the command wrote this table, its own columns after the names."""
    is_order = labels[: len(RESULTS)] == RESULTS
    if (is_order or labels[: len(PLACED)] == PLACED) and {"progress", LAST_RESULT} <= set(labels):
        own = labels[1 : labels.index(LAST_RESULT) + 1]
        return [label for label in own if label not in ("sequence", "branch")]  # which may serve as hints
    if not is_order:
        return []
    dated = ["time", "time_low", "time_high"]
    return RESULTS[1:] + dated * (set(dated) <= set(labels))


def identifier_columns(
    sheet: Sheet, body: np.ndarray, candidates: list[int], numeric: list[int]
) -> list[int]:
    """Those ``candidates`` that label the rows in ``body``. ``numeric`` lists all columns of numbers."""
    block = sheet.numbers[body][:, numeric]
    if np.array_equal(block, block.T):  # distances
        return []
    is_output = bool(earlier_results(sheet.labels))
    found = []
    for column in candidates:
        label = sheet.labels[column]
        cells = sheet.cells[body, column]
        values = sheet.numbers[body, column]
        values = values[~np.isnan(values)]
        is_whole = not (values % 1).any()
        if (is_output and re.fullmatch("(sequence|branch)(_input)*", label)) or _are_codes(cells):
            found.append(column)
        elif _is_so_named(label, cells, values):
            found += [column] * (is_whole or spelt_as_labels(cells) or column == 0)
        elif is_whole and are_distinct(cells):
            is_first = column == (candidates[0] if is_output else 0)
            if _counts_rows(values) or (is_first and _stands_out(cells, values, block)):
                found.append(column)
    return found if len(found) < len(numeric) else []


def are_distinct(cells: np.ndarray) -> bool:
    return len(set(cells)) >= DISTINCT * len(cells)


def _are_codes(cells: np.ndarray) -> bool:
    return all(CODE.fullmatch(str(cell).strip()) for cell in cells if cell != "") and are_distinct(cells)


def _is_so_named(label: str, cells: np.ndarray, values: np.ndarray) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).lower()
    words = re.findall(r"n[º°]|[#№]|[^\W_]+", spaced)
    if len(words) == 1 and (joined := re.fullmatch(r"(.+?)(id|no|nr|num|number)", words[0])):
        words = list(joined.groups()) if joined[1] in THINGS else words
    if not words or "per" in words:
        return False
    if ID_WORDS & {words[0], words[-1]}:
        return True
    if are_distinct(cells):
        is_whole = not (values % 1).any()  # "NO" and "Shannon index" are measured
        return words[-1] in THINGS or (is_whole and (words[-1] in NUMBER_WORDS or words[0] == "unnamed"))
    # In a table of word counts, "site" is a measurement, and has zeros.
    return words[0] in THINGS and set(words[1:]) <= NUMBER_WORDS and bool(values.all())


def _counts_rows(values: np.ndarray) -> bool:
    """Whether these are the numbers from 0 or 1 up, in any order."""
    serials = np.arange(len(values)) + min(values.min(), 1)
    return len(values) >= FEWEST_SERIALS and values.min() >= 0 and np.array_equal(np.sort(values), serials)


def _stands_out(cells: np.ndarray, values: np.ndarray, block: np.ndarray) -> bool:
    """Whether a first column of whole numbers is like 1, 2, 3a, or unlike all the others in ``block``."""
    n_distinct = len(set(cells))
    fills_its_range = np.ptp(values) + 1 <= len(set(values)) / DISTINCT
    if n_distinct < len(cells):
        return len(cells) >= FEWEST_SERIALS and fills_its_range and block.shape[1] > 2
    if len(values) < len(cells) or (np.diff(values) == 1).all():
        return True
    others = block[:, 1:]
    has_like = ((others % 1 == 0).all(0) & (np.diff(np.sort(others, 0), axis=0) > 0).all(0)).any()
    return block.shape[1] > 2 and (np.ptp(values) == len(values) - 1 or not has_like)
