"""Where a table starts among a sheet's lines, and whether its first line is a header."""

from pathlib import Path

import numpy as np

from skgmn._files.cells import as_number, is_missing, looks_numeric

TITLE_LINES = 50
"""The header is sought among this many lines."""

CHANCE_RUN = 6
"""So many numbers seldom rise or fall throughout by chance."""

MOSTLY = 0.8
"""The share of fractional values below that sets a line of whole numbers apart."""

FAR_OUT = 10
"""A number is unlike its column if it lies this many times the column's range outside."""


def find_header(grid: np.ndarray, lines: np.ndarray, header: int | None, path: Path) -> tuple[int, bool]:
    """The table's first row, and whether that is a header. Titles fill fewer cells than it does."""
    if header:
        if header not in lines:
            raise ValueError(f"Line {header} of {path} is empty, so it is no header. header= counts from 1.")
        return int(np.searchsorted(lines, header)), True
    filled = [row[row != ""] for row in grid[:TITLE_LINES]]
    widths = np.array([len(row) for row in filled])
    wordy = [not any(map(looks_numeric, row)) for row in filled]
    # A header may leave its corner blank. A row of data, in a triangle of distances, may be short.
    begun = widths + (grid[: len(widths), 0] == "") > np.median(widths[len(widths) // 2 :]) / 2
    top = int((begun | np.array([holds_only_numbers(row) for row in filled])).argmax())
    if header == 0:
        return top, False
    while top + 2 < len(filled) and wordy[top + 1] and widths[top + 1] > widths[top]:
        top += 1
    return top, _is_header(grid[top], grid[top + 1 : top + TITLE_LINES])


def holds_only_numbers(cells: np.ndarray) -> bool:
    return len(cells) > 0 and all(map(looks_numeric, cells))


def _is_header(row: np.ndarray, below: np.ndarray) -> bool:
    """Whether words stand over numbers, or numbers label the columns, as years and wavelengths do."""
    is_symmetric = len(row) > 2 and list(row[1:TITLE_LINES]) == list(below[:, 0])
    if is_symmetric:  # distances, or their labels
        return as_number(row[0], ".") != 0
    numeric = np.array([any(map(looks_numeric, column)) for column in below.T], bool)
    if not numeric.any() or any(not looks_numeric(c) and not is_missing(c) for c in row[numeric]):
        return True
    if row[0] == "" and (below[:, 0] != "").all() and (row[1:] != "").all():
        return True
    numeric &= np.array([looks_numeric(cell) for cell in row])
    return _are_labels(_values(row[numeric]), _values(below[:, numeric]))


def _are_labels(first: np.ndarray, below: np.ndarray) -> bool:
    """Whether a line of distinct numbers is of another kind than the lines below it."""
    if len(first) < 2 or len(set(first)) < len(first):
        return False
    if _is_monotonic(first) and not any(map(_is_monotonic, below[:5])):
        counts_up = (first == np.arange(len(first))).all()
        if counts_up or len(first) >= CHANCE_RUN or (len(first) > 3 and _steps_evenly(first)):
            return True
    if len(first) < 4 or len(below) < 5 or np.isnan(below).all(axis=0).any():
        return False
    if not (first % 1).any() and (below[~np.isnan(below)] % 1 != 0).mean() > MOSTLY:
        return len(first) >= CHANCE_RUN or _is_monotonic(first)
    low = np.nanmin(below, axis=0)
    high = np.nanmax(below, axis=0)
    is_far = np.maximum(first - high, low - first) > FAR_OUT * (high - low)
    return bool(is_far.all()) and _is_monotonic(first)


def _values(cells: np.ndarray) -> np.ndarray:
    def value(cell: object) -> float | None:
        number = as_number(cell, ".")
        return as_number(cell, ",") if number is None else number

    return np.array([value(cell) for cell in cells.flat], float).reshape(cells.shape)


def _is_monotonic(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _steps_evenly(values: np.ndarray) -> bool:
    return bool(np.allclose(np.diff(values), values[1] - values[0]))
