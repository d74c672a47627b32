"""The table that joins the results to the input, and the matrix that one publishes."""

from typing import Any

import numpy as np
import pandas as pd

from skgmn._analysis.trends import trends
from skgmn._data.counts import are_counts, shares
from skgmn._data.period import is_cyclic
from skgmn._files.samples import Samples
from skgmn._files.source import Frames

TIMES = ("time", "time_low", "time_high")

FIRST_COLUMNS = ("position", "low", "high", "confidence", "sequence", "branch", *TIMES, "progress")

STEPS_OF_TIME = {"D": 100, "s": 100, "ms": 100, "us": 0}
"""The units to which dates are rounded, and how many of each the dates must span."""

NAME_LABELS = ("name", "column_1")
"""A column of names under one of these would only repeat the first. The second stands for a blank corner."""

DECIMALS = 6

PROBABILITIES = {"confidence": 3, "sequence_reliability": 3}
"""Their decimals. Fates keep all, so that they sum to 1."""


def in_table_order(rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that 0.2 wrote keep their places, and the others follow."""
    first = [label for label in FIRST_COLUMNS if label in rows]
    return rows[[*first, *rows.columns.drop(first)]]


def result_table(
    source: Frames | Samples,
    rows: pd.DataFrame,
    order: np.ndarray,
    left_out: dict[int, str],
    given_times: Any,
) -> pd.DataFrame:
    """A line for each row of the input: those in ``order``, and then the rest.

    ``left_out`` names, by their places in the input, the rows that ``source`` lacks.
    """
    if isinstance(source, Samples):
        places = source.places
        own = source.columns.drop(columns=source.earlier_results)
    else:
        places = source.kept
        own = pd.DataFrame(source.columns, index=places).convert_dtypes()
        own = own.reindex(own.index.union(list(left_out)))
    decimals = {label: DECIMALS for label in rows.select_dtypes("floating") if label not in TIMES}
    found = rows.round(decimals | PROBABILITIES).set_axis(places)
    found = found.astype({label: "Int64" for label in ("sequence", "branch") if label in found})
    if given_times is None and "time" in found:  # the dates of a reference
        given_times = found[["time_low", "time_high"]]
        if found["time"].dtype.kind in "Mm":
            given_times = given_times.apply(lambda times: times.dt.round("s"))
    for label in found.filter(TIMES):
        found[label] = _rounded_times(found[label], given_times)
    lines = [*places[order], *own.index.difference(places[order])]
    found = found.iloc[order].reindex(lines).assign(duplicate_of=found["duplicate_of"])
    names = dict(zip(places, source.names, strict=True)) | left_out
    found.insert(0, "name", [names[place] for place in found.index])
    found.insert(1, "row", found.index)
    measured = source.feature_names if isinstance(source, Samples) else []
    for label in set(NAME_LABELS).intersection(own).difference(measured):
        if own[label][places].astype(str).tolist() == source.names:
            own = own.drop(columns=label)
    renamed = {label: _free(label, {*found, *own}) for label in own if label in found}
    return pd.concat([found, own.loc[found.index].rename(columns=renamed)], axis=1)


def ordered_matrix(source: Samples, order: np.ndarray, columns: np.ndarray) -> pd.DataFrame:
    """The measurements as they were read, after the rows' names."""
    matrix = pd.DataFrame(
        source.data[np.ix_(order, columns)], columns=np.array(source.feature_names)[columns]
    )
    matrix.insert(0, "name", np.array(source.names)[order], allow_duplicates=True)
    return matrix


def column_order(X: np.ndarray, orderer: Any) -> np.ndarray:
    """Of a table whose rows are in order: kinds by the mean place of their shares, readings by their peak."""
    cyclic = is_cyclic(orderer)
    places = np.arange(len(X)) / len(X)
    counts = np.nan_to_num(X)
    if len(X) > 2 and not (are_counts(X) or np.isin(counts, (0, 1)).all()):
        return trends(X, places, cyclic=cyclic).column_order
    portions = shares(counts)
    mass = portions.sum(axis=0)
    if cyclic:
        centres = np.angle(np.exp(2j * np.pi * places) @ portions) % (2 * np.pi)
    else:
        centres = places @ portions / np.where(mass > 0, mass, 1)
    return np.lexsort((centres, mass == 0))


def _free(label: str, taken: set[str]) -> str:
    while label in taken:
        label += "_input"
    return label


def _rounded_times(estimates: pd.Series, given: pd.Series | pd.DataFrame) -> pd.Series:
    """Estimates to about a thousandth of the span of the times given, and fine enough to tell those apart."""
    known = pd.DataFrame(given).set_axis(range(given.ndim), axis=1).melt()["value"].dropna()
    if estimates.dtype.kind in "Mm":
        for unit, fewest in STEPS_OF_TIME.items():
            is_fine = known.max() - known.min() > pd.Timedelta(fewest, unit)
            is_phase_in_days = unit == "D" and estimates.max() - estimates.min() <= pd.Timedelta(fewest, unit)
            if is_fine and not is_phase_in_days and (known.dt.round(unit) == known).all():
                return estimates.dt.round(unit)
        return estimates
    if estimates.dtype.kind != "f" or known.nunique() < 2:
        return estimates
    values = np.unique(known.astype(float))
    step = min(np.ptp(values) / 1000, np.diff(values).min())
    return estimates.round(max(0, -int(np.floor(np.log10(step)))))
