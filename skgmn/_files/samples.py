"""What the readers of tables, arrays and cells return, and what the user may tell them."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from skgmn._files.errors import counted, listed


@dataclasses.dataclass(frozen=True)
class Layout:
    """What the user says of a table. `skgmn.read` describes each field."""

    sheet: str | None = None
    header: int | None = None
    names: str | None = None
    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    transpose: bool = False
    missing: Sequence[str] = ()
    blanks: str = "missing"
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    label_hints: Sequence[str] = ()
    """Columns that, if the table has them, are no measurements, and are kept as typed."""
    number_hints: Sequence[str] = ()
    """Likewise, but their numbers are read as numbers."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.blanks not in ("missing", "zero"):
            raise ValueError("decimal= must be '.' or ',', and blanks= must be 'missing' or 'zero'.")
        if both := [label for label in self.columns if label in self.ignore]:
            raise ValueError(f"columns= and ignore= both name {listed(both)}. Leave it out of one.")

    @property
    def given(self) -> list[str]:
        """The fields that differ from their defaults."""
        return [
            field.name
            for field in dataclasses.fields(self)
            if getattr(self, field.name) not in (field.default, [])
        ]

    @property
    def named(self) -> list[str]:
        """Every column of which the user has said something."""
        names = [] if self.names is None else [self.names]
        return [*names, *self.columns, *self.ignore, *self.label_hints, *self.number_hints]

    def unassigned(self, labels: list[str], path: Path) -> list[int]:
        """The other columns. Those that were named must exist, but a hint may come from elsewhere."""
        taken = set(self.named)
        if absent := sorted(taken - {*labels, *self.label_hints, *self.number_hints}):
            raise ValueError(f"{path} has no column {absent[0]!r}. It has {listed(labels, 12)}.")
        return [column for column, label in enumerate(labels) if label not in taken]


@dataclasses.dataclass
class Samples:
    """Rows of numbers, and all else that the file says of each."""

    path: Path
    kind: Literal["text", "workbook", "array", "cells"]
    names: list[str]
    data: Any
    feature_names: list[str]
    columns: pd.DataFrame
    """The file's own columns, indexed by each row's place in it. They include rows that ``data`` lacks."""
    places: np.ndarray
    """The place in the file of each row of ``data``."""
    notes: list[str] = dataclasses.field(default_factory=list)
    cautions: list[str] = dataclasses.field(default_factory=list)
    """Those of the notes that a program, which may never read them, gets as warnings too."""
    left_out: dict[int, str] = dataclasses.field(default_factory=dict)
    """The name of each row that ``data`` lacks, by its place."""
    earlier_results: list[str] = dataclasses.field(default_factory=list)
    """The columns that a former run of the command wrote."""
    parts: list[Path] = dataclasses.field(default_factory=list)
    """The files that were read, where they are several."""
    adata: Any = None
    place: str = "X"
    """Where ``data`` lies in ``adata``."""

    def settle_blanks(self, blanks: str) -> None:
        """Say what NaN in ``data`` means, and make it 0 if that is asked."""
        is_blank = np.isnan(self.data)
        if not is_blank.any():
            return
        found = counted(int(is_blank.sum()), "blank cell")
        if blanks == "zero":
            self.data[is_blank] = 0
            self.notes.append(f"{found}: taken as zeros.")
        else:
            self.cautions.append(f"{found}: taken as not measured. If they are zeros, give blanks=zero.")
            self.notes.append(self.cautions[-1])
