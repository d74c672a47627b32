"""What each ``-o`` asks for, and the tables that both subcommands write."""

import io
import os
import sys
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from skgmn._files import video
from skgmn._files.delimited import write_delimited
from skgmn._files.errors import require
from skgmn._files.workbook import write_workbook

KINDS = {
    **dict.fromkeys((".csv", ".tsv"), "text"),
    ".xlsx": "workbook",
    ".h5ad": "h5ad",
    **dict.fromkeys((".tif", ".tiff"), "stack"),
    **dict.fromkeys(video.CODECS, "video"),
}

LIBRARIES = {"workbook": "xlsxwriter", "h5ad": "anndata", "video": "av"}

STANDARD_OUTPUT = "-"


def plan(outputs: list[str] | None, report: Path | None, allowed: Collection[str]) -> dict[Path, str]:
    """The kind of each file or folder to write. Whatever it needs is imported now, before any long work."""
    targets = [(Path(name), _kind(name, allowed)) for name in outputs or [] if name != STANDARD_OUTPUT]
    targets += [(report, "report")] if report else []
    if len({path.resolve() for path, _ in targets}) < len(targets):
        raise ValueError("Two outputs have the same name. Give each its own.")
    for _, kind in targets:
        if kind in LIBRARIES:
            require(LIBRARIES[kind])
    return dict(targets)


def _kind(name: str, allowed: Collection[str]) -> str:
    ending = Path(name).suffix.lower()
    is_folder = name.endswith(("/", os.sep)) or not ending or (ending not in KINDS and Path(name).is_dir())
    kind = "folder" if is_folder else KINDS.get(ending)
    if kind is None or kind not in allowed or not name:
        endings = ", ".join(ending for ending, kind in KINDS.items() if kind in allowed)
        folder = ", or with / for a folder" * ("folder" in allowed)
        raise ValueError(
            f"This input cannot be written as {name!r}. End the name with one of {endings}{folder}."
        )
    return kind


def write_table(path: Path, kind: str, table: pd.DataFrame, summary: list[str]) -> None:
    if kind == "workbook":
        write_workbook(path, table, summary)
        return
    with path.open("w", encoding="utf-8", newline="") as file:
        write_delimited(file, table, "\t" if path.suffix.lower() == ".tsv" else ",")


def print_table(outputs: list[str] | None, table: pd.DataFrame) -> None:
    """CSV on standard output, unless it goes elsewhere."""
    if not outputs or STANDARD_OUTPUT in outputs:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        write_delimited(sys.stdout, table)
        sys.stdout.flush()
