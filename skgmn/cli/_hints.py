"""From flags that name rows and columns to the hints of ``fit``."""

import unicodedata
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.cells import as_times, is_missing, matches
from skgmn._files.errors import listed
from skgmn._files.table import Layout, read_sheet


def hint_columns(flags: SimpleNamespace) -> list[str]:
    """The columns that the flags may name. They are no measurements."""
    marks = [*(flags.start or []), *(flags.end or [])]
    marked = [mark.partition("=")[0] for mark in marks if "=" in mark]
    return [label for label in (flags.times, flags.sequences, *marked) if label]


def gather(
    flags: SimpleNamespace, names: list[str], places: np.ndarray, known: pd.DataFrame
) -> dict[str, Any]:
    """The four hints. ``known`` has a row for each name, and ``places`` is that row's place in the input."""
    known = known.reset_index(drop=True)
    if flags.hints:
        further = _read_hints(flags.hints, names, flags)
        known = pd.concat([known.drop(columns=further.columns, errors="ignore"), further], axis=1)
    sequences = flags.sequences or ("series" if flags.series == "all" and "series" in known else None)
    return {
        "sequences": _labels(_column(known, sequences, "--sequences"), names) if sequences else None,
        "times": as_times(_column(known, flags.times, "--times"), flags.date_format) if flags.times else None,
        "start": _marks(flags.start, names, places, known, "--start"),
        "end": _marks(flags.end, names, places, known, "--end"),
    }


def _read_hints(path: Path, names: list[str], flags: SimpleNamespace) -> pd.DataFrame:
    """The table's columns after the first, with a row for each of ``names``."""
    sheet = read_sheet(
        path, Layout(encoding=flags.encoding, decimal=flags.decimal, hints=hint_columns(flags))
    )
    table = sheet.frame()
    lookup = _lookup(names)
    rows = [lookup.get(_normal(key), []) for key in table.iloc[:, 0]]
    seen: set[int] = set()
    for line, key, found in zip(sheet.lines, table.iloc[:, 0], rows, strict=True):
        if len(found) != 1 or found[0] in seen:
            fault = "is given twice or fits several rows" if found else f"is none of {listed(names, 3)}"
            raise ValueError(f"Line {line} of {path} starts with {str(key)!r}, which {fault}. Correct it.")
        seen.add(found[0])
    return table.iloc[:, 1:].set_axis([found[0] for found in rows]).reindex(range(len(names)))


def _normal(name: Any) -> str:
    """macOS stores the accents of a file's name apart from their letters."""
    return unicodedata.normalize("NFC", str(name).strip())


def _lookup(names: list[str]) -> dict[str, list[int]]:
    """The rows that each name stands for. A file also answers to its name without folder or ending."""
    exact: dict[str, list[int]] = {}
    short: dict[str, list[int]] = {}
    for row, name in enumerate(map(_normal, names)):
        exact.setdefault(name, []).append(row)
        for form in {PurePosixPath(name).name, PurePosixPath(name).stem}:
            short.setdefault(form, []).append(row)
    return short | exact


def _column(known: pd.DataFrame, label: str, flag: str) -> pd.Series:
    if label not in known:
        held = (
            f"There are {listed(known.columns, 12)}."
            if known.shape[1]
            else "Give a table of it with --hints."
        )
        raise ValueError(f"{flag} names the column {label!r}, which the input does not have. {held}")
    return known[label]


def _labels(column: pd.Series, names: list[str]) -> np.ndarray:
    values = column.astype(object)
    if (blank := (values.isna() | values.map(is_missing)).to_numpy(bool)).any():
        raise ValueError(f"{names[blank.argmax()]!r} has no {column.name!r}. Give every row its sequence.")
    values = values.infer_objects()
    return values.to_numpy() if values.dtype.kind in "iuf" else values.to_numpy(str)


def _marks(
    marks: list[str] | None, names: list[str], places: np.ndarray, known: pd.DataFrame, flag: str
) -> np.ndarray | None:
    if not marks:
        return None
    mask = np.zeros(len(names), bool)
    lookup = _lookup(names)
    for mark in marks:
        label, equals, value = mark.partition("=")
        if _normal(mark) in lookup:
            mask[lookup[_normal(mark)]] = True
        elif label and equals:
            mask |= matches(_column(known, label, flag), value)
        elif mark.isdecimal() and int(mark) in places:
            mask |= places == int(mark)
        elif Path(mark).is_file() and _normal(Path(mark).name) in lookup:
            mask[lookup[_normal(Path(mark).name)]] = True
        else:
            raise ValueError(
                f"{flag} {mark!r} is none of {listed(names, 3)}. "
                "Give a name, a row number from 0, or COLUMN=VALUE."
            )
    return mask
