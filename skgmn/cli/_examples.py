"""The labels that ``skgmn classify`` learns from: subfolders of examples, and tables of labelled photos."""

from pathlib import Path

import numpy as np
import pandas as pd

from skgmn._files.delimited import FORMULA, read_texts
from skgmn._files.errors import listed
from skgmn._files.folder import ImageFrames


def folder_classes(examples: ImageFrames) -> np.ndarray:
    """Each example's class, which is the name of its subfolder."""
    if loose := [name for name in examples.names if "/" not in name]:
        raise ValueError(
            f"{examples.path} holds {listed(loose, 2)} in no class. Put each class in a subfolder."
        )
    return np.array([name.partition("/")[0] for name in examples.names], object)


def check_classes(classes: np.ndarray, corrections: dict[int, str], unknown: str, source: Path) -> None:
    """Refuse too few classes, and a label for strangers that cannot serve."""
    if unknown in classes:
        raise ValueError(
            f"A class is named {unknown!r}, as strangers are. Give them another --unknown-label."
        )
    if len({*classes, *corrections.values()} - {unknown}) < 2:
        raise ValueError(f"{source} holds only the class {classes[0]!r}. Add a subfolder for another.")
    if not _names_a_folder(unknown):
        raise ValueError(f"--unknown-label must be able to name a folder, which {unknown!r} cannot.")


def read_corrections(paths: list[Path], photos: ImageFrames) -> dict[int, str]:
    """The label that these tables give to each photo, by its number. A later table overrules an earlier."""
    numbers = {name: number for number, name in enumerate(photos.names)}
    corrections: dict[int, str] = {}
    for path in paths:
        table = _read_labels(path, photos.names)
        table = table[~table["name"].isin(list(photos.unreadable))]
        if absent := [name for name in table["name"] if name not in numbers]:
            raise ValueError(
                f"{path} names {listed(absent, 3)}, which {photos.path} does not hold. "
                "Give each photo's path within that folder, as in the table that this command writes."
            )
        if len(twice := table["name"][table["name"].duplicated()]):
            raise ValueError(f"{path} gives several labels to {listed(twice.unique(), 3)}. Keep one.")
        if unfit := [label for label in table["label"].unique() if not _names_a_folder(label)]:
            raise ValueError(f"A label must be able to name a folder, and {path} has {listed(unfit, 3)}.")
        corrections |= dict(zip(table["name"].map(numbers), table["label"], strict=True))
    return corrections


def _read_labels(path: Path, known: list[str]) -> pd.DataFrame:
    """The distinct lines that have a label."""
    if not path.is_file():
        raise ValueError(f"--labels {path} is no file.")
    table = read_texts(path)
    if not {"name", "label"} <= set(table.columns):
        raise ValueError(
            f"{path} must have the columns 'name' and 'label', but it has {listed(table.columns)}."
        )
    names = table["name"].where(table["name"].isin(known), table["name"].map(_unescaped))
    labels = table["label"].map(_unescaped).map(str.strip)
    return pd.DataFrame({"name": names, "label": labels})[labels != ""].drop_duplicates()


def _unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from computing a cell."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell[1:]) else cell


def _names_a_folder(label: str) -> bool:
    return label not in ("", ".", "..") and not {"/", "\\", "\0"} & set(label)
