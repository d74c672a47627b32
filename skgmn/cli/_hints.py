"""From flags that name rows and columns to the hints of ``fit``.

A new flag that names a column is listed in `label_hints` or `number_hints`, and gets a line in `gather`.
"""

import itertools
import os
import unicodedata
from pathlib import Path, PurePosixPath
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.cells import as_typed, is_missing, matches
from skgmn._files.errors import counted, listed
from skgmn._files.samples import Layout, Samples
from skgmn._files.sheet import read_sheet
from skgmn._files.source import Frames
from skgmn.cli import _times


def label_hints(flags: SimpleNamespace) -> list[str]:
    """The columns of labels that the flags may name. They are no measurements, and are kept as typed."""
    marks = [*(flags.start or []), *(flags.end or []), *(flags.tip or [])]
    marked = [mark.partition("=")[0] for mark in marks if "=" in mark]
    return [label for label in (flags.sequences, flags.batches, flags.time_groups, *marked) if label]


def number_hints(flags: SimpleNamespace) -> list[str]:
    """The columns of numbers or dates that the flags name. They are no measurements either."""
    return [flags.times, *itertools.chain(*_times.column_pairs(flags.times))] if flags.times else []


def read_facts(flags: SimpleNamespace, source: Frames | Samples, file_options: dict[str, Any]) -> "RowFacts":
    """The input's columns, and those of ``--hints``, whose table ``file_options`` describe."""
    rows = RowFacts(source)
    if flags.hints:
        options = {"encoding": flags.encoding, "decimal": flags.decimal, "missing": flags.missing or ()}
        layout = Layout(
            **options | file_options, label_hints=label_hints(flags), number_hints=number_hints(flags)
        )
        rows.add_table(flags.hints, layout)
    return rows


def gather(flags: SimpleNamespace, rows: "RowFacts") -> dict[str, Any]:
    """The hints, with an entry for each row."""
    source = rows.source
    sequences = flags.sequences or getattr(source, "sequence_column", None)
    has_subfolders = isinstance(source, Frames) and len(set(source.columns.get("folder", []))) > 1
    if has_subfolders and not (sequences or flags.batches or flags.reference):
        source.notes.append(
            "Subfolders were read as one set. To order each by itself, give --sequences folder."
        )
    return {
        "sequences": rows.labels(sequences, "--sequences") if sequences else None,
        "times": _times.read(flags, *rows.time_columns(flags.times)) if flags.times else None,
        "time_groups": rows.groups(flags.time_groups, "--time-groups") if flags.time_groups else None,
        "batches": rows.labels(flags.batches, "--batches") if flags.batches else None,
        "tips": rows.tips(flags.tip) if flags.tip else None,
        "start": rows.marks(flags.start, "--start") if flags.start else None,
        "end": rows.marks(flags.end, "--end") if flags.end else None,
    }


def of_rows(hints: dict[str, Any], kept: np.ndarray) -> dict[str, Any]:
    """The hints of the pictures that could be read."""
    taken = {}
    for name, hint in hints.items():
        if isinstance(hint, pd.Series | pd.DataFrame):
            taken[name] = hint.iloc[kept].reset_index(drop=True)
        else:
            taken[name] = None if hint is None else hint[kept]
        if name in ("start", "end") and hint is not None and not taken[name].any():
            raise ValueError(f"--{name} names only pictures that cannot be read. Name another.")
    if hints["tips"] is not None and (lost := set(hints["tips"]) - {None, *taken["tips"]}):
        raise ValueError(f"--tip {min(lost)!r} names only rows that were left out. Name another.")
    return taken


class RowFacts:
    """The name of each row and the columns that describe it, for flags to refer to."""

    def __init__(self, source: Frames | Samples) -> None:
        self.source = source
        self.names = source.names
        if isinstance(source, Frames):
            self.places = np.arange(len(self.names))
            self.columns = pd.DataFrame(source.columns, index=self.places)
            left_out = list(source.unreadable)
        else:
            self.places = source.places
            self.columns = source.columns.loc[source.places].reset_index(drop=True)
            left_out = list(source.left_out.values())
        self._rows_by_name = _by_name(self.names)
        self._left_out = _by_name(left_out)

    def add_table(self, path: Path, layout: Layout) -> None:
        """Take the columns of a table whose first holds names. They replace any of the same label."""
        sheet = read_sheet(path, layout, starts_with_names=True)
        table = sheet.frame(sheet.where(layout.number_hints), sheet.where(layout.label_hints))
        entries: dict[int, int] = {}
        for entry, key in enumerate(map(as_typed, sheet.cells[:, 0])):
            found = self._find(key, path.parent)
            if not found and _normal(key) in self._left_out:
                continue
            if len(found) != 1 or found[0] in entries:
                fault = (
                    "is given twice or fits several rows" if found else f"is none of {listed(self.names, 3)}"
                )
                raise ValueError(
                    f"Line {sheet.lines[entry]} of {path} starts with {key!r}, which {fault}. Correct it."
                )
            entries[found[0]] = entry
        further = table.iloc[list(entries.values()), 1:].set_axis(list(entries)).reindex(self.columns.index)
        further = further.mask(further.isin(layout.missing))
        self.columns = pd.concat(
            [self.columns.drop(columns=further.columns, errors="ignore"), further], axis=1
        )

    def column(self, label: str, flag: str) -> pd.Series:
        if label in self.columns:
            return self.columns[label]
        held = f"There are {listed(self.columns.columns, 12)}."
        way_out = held if self.columns.shape[1] else "Give a table of it with --hints."
        raise ValueError(f"{flag} names the column {label!r}, which the input does not have. {way_out}")

    def time_columns(self, text: str) -> list[pd.Series]:
        """The column of this label, or else the two of FROM..TO."""
        readings = [(text,), *_times.column_pairs(text)]
        labels = max(readings, key=lambda labels: np.mean([label in self.columns for label in labels]))
        return [self.column(label, "--times") for label in labels]

    def groups(self, label: str, flag: str) -> np.ndarray:
        """A column of labels as text, with None for a blank. Those that seem to be slips are noted."""
        codes, cells = pd.factorize(self.column(label, flag).astype(object))
        texts = [None if is_missing(cell) else " ".join(_normal(as_typed(cell)).split()) for cell in cells]
        spellings: dict[str, str] = {}
        for text in filter(None, texts):
            first = spellings.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
            if first != text:
                self.source.notes.append(
                    f"Warning: {flag} takes {first!r} and {text!r} as different. "
                    "If they are one, spell them alike."
                )
                break
        return np.array([*texts, None], object)[codes]

    def tips(self, marks: list[str]) -> np.ndarray:
        """The VALUE of each COLUMN=VALUE on its rows. Any other mark is its own name."""
        tips = np.full(len(self.names), None)
        for mark in marks:
            name = mark.partition("=")[2].strip() or mark
            rows = self.marks([mark], "--tip")
            if (taken := rows & pd.notna(tips) & (tips != name)).any():
                row = taken.argmax()
                raise ValueError(
                    f"--tip makes {self.names[row]!r} both {tips[row]!r} and {name!r}. A row has one tip."
                )
            tips[rows] = name
        return tips

    def labels(self, label: str, flag: str) -> np.ndarray:
        """A column in which no row may be blank."""
        texts = self.groups(label, flag)
        if (blank := pd.isna(texts)).any():
            raise ValueError(
                f"{self.names[blank.argmax()]!r} has no {label!r}. {flag} needs one for every row."
            )
        values = self.columns[label].astype(object).infer_objects()
        return values.to_numpy() if values.dtype.kind in "iuf" else texts.astype(str)

    def marks(self, marks: list[str], flag: str) -> np.ndarray:
        """The mask of rows that any of these names, paths, row numbers or COLUMN=VALUE stand for."""
        mask = np.zeros(len(self.names), bool)
        for mark in marks:
            label, equals, value = mark.partition("=")
            if found := self._find(mark, Path()):
                mask[found] = True
                if len(found) > 1:
                    names = listed([self.names[row] for row in found], 3)
                    self.source.notes.append(f"{flag} {mark!r} marks {counted(len(found), 'row')}: {names}.")
            elif _normal(mark) in self._left_out:
                raise ValueError(f"{flag} {mark!r} was left out, so it has no place. Name another.")
            elif label and equals:
                mask |= matches(self.column(label, flag), value)
            elif mark.isdecimal() and int(mark) in self.places:
                mask |= self.places == int(mark)
            else:
                raise ValueError(
                    f"{flag} {mark!r} is none of {listed(self.names, 3)}. "
                    "Give a name, a row number from 0, or COLUMN=VALUE."
                )
        return mask

    def _find(self, key: str, base: Path) -> list[int]:
        """The rows of this name, or else the file at this path from ``base``."""
        if found := self._rows_by_name.get(_normal(key)):
            return found
        files = getattr(self.source, "files", None)
        if not os.path.isfile(base / key):
            return []
        if not files:
            return self._rows_by_name.get(_normal(Path(key).name), [])
        namesakes = self._rows_by_name.get(_normal(Path(key).stem), [])
        return [row for row in namesakes if files[row].samefile(base / key)]


def _normal(name: str) -> str:
    """macOS stores the accents of a file's name apart from their letters."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace").strip())


def _by_name(names: list[str]) -> dict[str, list[int]]:
    """The rows that each name stands for. A file also answers to its name without folder or ending."""
    exact: dict[str, list[int]] = {}
    short: dict[str, list[int]] = {}
    for row, name in enumerate(map(_normal, names)):
        exact.setdefault(name, []).append(row)
        for form in {PurePosixPath(name).name, PurePosixPath(name).stem}:
            short.setdefault(form, []).append(row)
    return short | exact
