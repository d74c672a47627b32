"""Rows and columns that sum up the others."""

import re

import numpy as np
import pandas as pd

TOTAL = r"(grand |sub-?|row |column )?(totals?|sums?)|total[et]|totaal|summe|gesamt|σ|∑"

SUMMARY = re.compile(rf"({TOTAL}|means?|averages?|avg|mittelwert|moyenne)[.:]?", re.I)
"""A label that is enough by itself."""

STATISTIC = re.compile(r"(sd|sem?|std|st\.? ?dev|median|min(imum)?|max(imum)?|n|count|%)[.:]?", re.I)
"""Might be a sample's name, unless it stands with a summary at the foot, or the numbers agree."""

HINT_OF_TOTAL = re.compile(r"total|sums?(?![a-z])|gesamt|^(all|n)$", re.I)
"""A label that needs the numbers to agree."""

EXACT = 1e-3
"""The relative error that a sum may have."""

ROUNDED = 0.02
"""The same where a label says that it is a total, as of rounded percentages."""

FEWEST_ROWS = 6
"""Among fewer, one row may be the sum of the rest by chance, so only the last is tried."""

FEW_COLUMNS = 30
"""In a wider table, a total with no such label is sought only at either end."""


def rows_named_as_summaries(labels: list[str]) -> np.ndarray:
    """The mask of rows such as "Total" and "Mean"."""
    named = np.array([bool(SUMMARY.fullmatch(label)) for label in labels], bool)
    foot = len(labels)
    while foot and (named[foot - 1] or STATISTIC.fullmatch(labels[foot - 1])):
        foot -= 1
    named[foot:] = named[foot:].any()
    return named if 2 * named.sum() < len(labels) else np.zeros_like(named)


def rows_of_totals(data: np.ndarray, labels: list[str]) -> np.ndarray:
    """The mask of rows that sum up all others or, if their label hints at it, those since the last one."""
    found = _rows_of_statistics(data, labels)
    data = np.nan_to_num(data)
    first = 0
    for row in (row for row, label in enumerate(labels) if HINT_OF_TOTAL.search(label)):
        if row - first > 1 and _mostly_agree(data[row], data[first:row].sum(axis=0), ROUNDED, fewest=2):
            found[row] = True
            first = row + 1
    if min(len(data) - found.sum(), data.shape[1]) > 2:
        sums = data[~found].sum(axis=0)
        sought = slice(None) if len(data) >= FEWEST_ROWS else slice(-1, None)
        found[sought] |= _mostly_agree(data[sought], sums - data[sought], EXACT, fewest=3)
    return found if (~found).sum() > 1 else np.zeros_like(found)


def columns_of_totals(data: np.ndarray, labels: list[str]) -> list[int]:
    """The columns that sum a run of others, wherever they stand."""
    kept = list(range(len(labels)))
    hinted = [column for column in kept if HINT_OF_TOTAL.search(labels[column])]
    plain = kept[::-1] if len(kept) <= FEW_COLUMNS else [kept[-1], 0]
    some = np.nan_to_num(data[:: 1 + len(data) // 200])
    # A total over subtotals shows only once those are gone.
    for column in [*hinted[:FEW_COLUMNS], *hinted[:FEW_COLUMNS], *plain]:
        if column not in kept or len(kept) < 3:
            continue
        others = [other for other in kept if other != column]
        if re.fullmatch(TOTAL, labels[column], re.I):
            is_total = True
        elif column in hinted:
            is_total = _sums_a_run(some[:, column], some[:, others], ROUNDED, shortest=2)
        else:
            shortest = max(min(3, len(others)), len(others) // 2 + 1)
            is_total = _sums_a_run(some[:, column], some[:, others], EXACT, shortest)
        kept = others if is_total else kept
    return sorted(set(range(len(labels))) - set(kept))


def _rows_of_statistics(data: np.ndarray, labels: list[str]) -> np.ndarray:
    """The mask of rows that are labelled as a statistic of the others, and hold one."""
    found = np.array([bool(STATISTIC.fullmatch(label)) for label in labels], bool)
    if found.any():
        statistics = pd.DataFrame(data[~found]).agg(["min", "max", "median", "std", "sem", "count"])
        agree = _mostly_agree(data[found, None], statistics.to_numpy(float), ROUNDED, fewest=2)
        found[found] = agree.any(axis=1)
    return found


def _mostly_agree(totals: np.ndarray, sums: np.ndarray, tolerance: float, fewest: int) -> np.ndarray:
    """Whether most columns do. A depth or a date beside the counts has no total."""
    used = (totals != 0) | (sums != 0)
    n_agreeing = (used & np.isclose(totals, sums, rtol=tolerance, atol=0)).sum(axis=-1)
    return (n_agreeing >= fewest) & (2 * n_agreeing > used.sum(axis=-1))


def _sums_a_run(total: np.ndarray, others: np.ndarray, tolerance: float, shortest: int) -> bool:
    if len(total) < 3 or not total.any():
        return False
    running = np.cumsum(np.pad(others, ((0, 0), (1, 0))), axis=1)
    starts, ends = np.meshgrid(np.arange(min(others.shape[1], FEW_COLUMNS)), np.arange(running.shape[1]))
    is_long = ends - starts >= shortest
    starts = starts[is_long]
    ends = ends[is_long]
    for sums, wanted in zip(running, total, strict=True):
        agrees = np.isclose(
            wanted, sums[ends] - sums[starts], rtol=tolerance, atol=1e-12 * np.abs(sums).max()
        )
        starts = starts[agrees]
        ends = ends[agrees]
    return len(starts) > 0
