"""The tables that both subcommands write."""

import gzip
import io
import sys
from pathlib import Path

import pandas as pd

from skgmn._files.delimited import write_delimited
from skgmn._files.durations import as_clock
from skgmn._files.source import Frames
from skgmn._files.workbook import write_workbook
from skgmn.cli._targets import STANDARD_OUTPUT


def with_unreadable(table: pd.DataFrame, frames: Frames) -> pd.DataFrame:
    """The table, and a line for each picture that was left out, with the cause."""
    if not frames.unreadable:
        return table
    whole = {label: "Int64" for label, dtype in table.dtypes.items() if dtype.kind in "iu"}
    left_out = pd.DataFrame(sorted(frames.unreadable.items()), columns=["name", "unreadable"])
    return pd.concat([table.astype(whole), left_out], ignore_index=True)


def write_table(
    path: Path, kind: str, table: pd.DataFrame, summary: list[str], matrix: pd.DataFrame | None = None
) -> None:
    if kind == "workbook":
        write_workbook(path, table, summary, matrix)
        return
    name = path.name.lower()
    opener = gzip.open if name.endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        write_delimited(file, _with_clocks(table), "\t" if name.endswith((".tsv", ".tsv.gz")) else ",")


def print_table(outputs: list[str] | None, table: pd.DataFrame) -> None:
    """CSV on standard output, unless it goes elsewhere."""
    if not outputs or STANDARD_OUTPUT in outputs:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_delimited(sys.stdout, _with_clocks(table))
        sys.stdout.flush()


def _with_clocks(table: pd.DataFrame) -> pd.DataFrame:
    durations = table.select_dtypes("timedelta")
    return table.assign(**{label: durations[label].map(as_clock, na_action="ignore") for label in durations})
