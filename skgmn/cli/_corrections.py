"""``--corrections``: the table that a report saves, and the hints in it.

Dropped rows, first rows, dates and cuts go into the fit. The places do not, since most of them only repeat
the order that was found, and would make it look certain. `_corrected` imposes them afterwards.
"""

import dataclasses
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.delimited import read_texts
from skgmn._files.errors import counted, listed
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli import _times

NUMBERS = ("row", "sequence", "place")
MARKS = ("fixed", "joined", "first", "drop")
COLUMNS = ("name", *NUMBERS, *MARKS, "time")

TRUTHS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False, "": False}


@dataclasses.dataclass
class Corrections:
    table: pd.DataFrame
    """The `COLUMNS` for every row, indexed by its place in the input."""

    @classmethod
    def read(cls, path: Path | None, source: Frames | Samples) -> "Corrections":
        """With no ``path``, nothing is corrected."""
        places = input_places(source)
        table = pd.DataFrame({"name": source.names, "row": places}, places)
        table = table.assign(sequence=np.nan, place=np.nan, **dict.fromkeys(MARKS, False), time="")
        if path is not None:
            lines = _read_lines(path)
            rows = _rows_named(lines, table["name"], path)
            for label in COLUMNS[2:]:
                table.loc[rows, label] = lines[label].to_numpy()
        return cls(table)

    def of(self, source: Frames | Samples) -> pd.DataFrame:
        """A line for each row that ``source`` still holds, numbered as the model's are."""
        return self.table.loc[input_places(source)].reset_index(drop=True)

    @property
    def kept(self) -> np.ndarray:
        return ~self.table["drop"].to_numpy()

    @property
    def has_places(self) -> bool:
        return bool(self.table["place"].notna().any())

    def amend(self, hints: dict[str, Any], flags: SimpleNamespace) -> dict[str, Any]:
        """The hints of the flags, overruled by those in the table."""
        table = self.table
        hints = dict(hints)
        sequences = table["sequence"]
        if flags.n_sequences == "1" and sequences[self.kept].notna().all():
            hints["sequences"] = sequences.to_numpy() if sequences[self.kept].nunique() > 1 else None
        first = table["first"].to_numpy() & self.kept
        marked = _mask(hints["start"], len(table)) & ~sequences.isin(sequences[first]).to_numpy()
        ends = {"start": first | marked, "end": _mask(hints["end"], len(table)) & ~first}
        for name, mask in ends.items():
            hints[name] = mask if (mask & self.kept).any() else None
        if (table["time"] != "").any():
            typed = _times.read(flags, table["time"].reset_index(drop=True))
            hints["times"] = typed if hints["times"] is None else _overlaid(hints["times"], typed)
        return hints

    def summary(self) -> list[str]:
        table = self.table
        counts = {
            "join": table["joined"].sum(),
            "fixed place": table["fixed"].sum(),
            "first row": table["first"].sum(),
            "dropped row": table["drop"].sum(),
            "date": (table["time"] != "").sum(),
        }
        parts = [counted(int(n), noun) for noun, n in counts.items() if n]
        if (n_sequences := table["sequence"][table["sequence"] >= 0].nunique()) > 1:
            parts.append(counted(n_sequences, "sequence"))
        if self.has_places:
            parts.append("the direction")
        lines = [f"Kept your corrections: {', '.join(parts)}."] if parts else []
        if table["fixed"].any():
            lines.append("Only you can vouch for the stretches that you fixed: they do not raise the rating.")
        return lines


def input_places(source: Frames | Samples) -> np.ndarray:
    """Each row's place in the input."""
    return source.kept if isinstance(source, Frames) else source.places


def _read_lines(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise ValueError(
            f"--corrections {path} is no file. Move it here from the folder where your browser saves."
        )
    lines = read_texts(path)
    if "name" not in lines or not set(lines) <= set(COLUMNS):
        raise ValueError(
            f"{path} has the columns {listed(lines.columns)}. Corrections have 'name', and any of "
            f"{listed(COLUMNS[1:], len(COLUMNS))}."
        )
    lines = lines.reindex(columns=COLUMNS, fill_value="").astype(object)
    for label in (*NUMBERS, *MARKS):
        cells = lines[label].map(str.strip)
        values = cells.map(str.lower).map(TRUTHS) if label in MARKS else pd.to_numeric(cells, errors="coerce")
        if len(odd := cells[(cells != "") & ~np.isfinite(values.astype(float))]):
            wanted = "yes" if label in MARKS else "a number"
            raise ValueError(f"{path} has {odd.iloc[0]!r} under {label!r}. Write {wanted}, or nothing.")
        lines[label] = values.astype(bool if label in MARKS else float)
    lines["time"] = [cell.strip().removeprefix("'") for cell in lines["time"]]
    return lines


def _rows_named(lines: pd.DataFrame, names: pd.Series, path: Path) -> list[int]:
    """The place in the input of each line's row. Its number only tells apart rows of one name."""
    by_name: dict[str, set[int]] = {}
    for row, name in names.items():
        by_name.setdefault(_plain(name), set()).add(row)
    rows = []
    for name, number in zip(lines["name"], lines["row"], strict=True):
        namesakes = by_name.get(_plain(name), set())
        if number not in namesakes and len(namesakes) != 1:
            fault = "several rows have that name" if namesakes else "the input has no row of that name"
            raise ValueError(f"{path} corrects {name!r}, but {fault}. Give the input that the report showed.")
        rows.append(int(number) if number in namesakes else min(namesakes))
    if (twice := pd.Index(rows).duplicated()).any():
        raise ValueError(f"{path} has several lines for {lines['name'][twice].iloc[0]!r}. Keep one.")
    return rows


def _plain(name: str) -> str:
    """Without what saving may change: white space, and the apostrophe that keeps a formula text."""
    return " ".join(name.lstrip("'").split())


def _mask(marks: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.zeros(n_rows, bool) if marks is None else marks


def _overlaid(given: pd.Series | pd.DataFrame, typed: pd.Series | pd.DataFrame) -> pd.Series | pd.DataFrame:
    """The times of ``--times``, with those that were typed into the report in their place."""
    old, new = (
        pd.DataFrame(times).iloc[:, [0, -1]].set_axis(["from", "to"], axis=1) for times in (given, typed)
    )
    kinds = {dtype.kind.translate(str.maketrans("iu", "ff")) for dtype in (*old.dtypes, *new.dtypes)}
    if len(kinds) > 1:
        raise ValueError(
            "The dates in the corrections do not compare with those of --times. "
            "Give numbers in both, or dates in both."
        )
    both = new.where(new.notna().any(axis=1), old, axis=0)
    return both["from"] if given.ndim == typed.ndim == 1 else both
