"""Hints that are given as columns and values of an AnnData's ``obs``."""

from typing import Any

import numpy as np
import pandas as pd

from skgmn._files.cells import matches
from skgmn._files.errors import listed
from skgmn._files.time_ranges import read_times


def cell_hints(obs: pd.DataFrame, periodic: bool, **given: Any) -> dict[str, Any]:
    """The orderer's hints, each with an entry per cell."""
    hints = {}
    for name, hint in given.items():
        if name in ("start", "end"):
            hint = _marks(obs, hint, name)
        elif name == "tips" and _is_column_and_values(hint):
            hint = _tips(obs, *hint)
        elif isinstance(hint, str):
            hint = obs_column(obs, hint, name)
            hint = read_times(hint, periodic=periodic) if name == "times" else hint
        hints[name] = _by_cell(hint, obs.index)
    return hints


def obs_column(obs: pd.DataFrame, label: str, name: str) -> pd.Series:
    if label not in obs:
        raise ValueError(f"{name} names the column {label!r}, but obs has only {listed(obs.columns, 12)}.")
    return obs[label]


def _is_column_and_values(hint: Any) -> bool:
    return isinstance(hint, tuple | list) and len(hint) == 2 and isinstance(hint[0], str)


def _listed_values(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [values]


def _marks(obs: pd.DataFrame, marks: Any, name: str) -> Any:
    if isinstance(marks, str):
        return obs.index == marks if marks in obs.index and marks not in obs else obs_column(obs, marks, name)
    if _is_column_and_values(marks):
        column = obs_column(obs, marks[0], name)
        return np.any([matches(column, value) for value in _listed_values(marks[1])], axis=0)
    return marks


def _tips(obs: pd.DataFrame, label: str, values: Any) -> np.ndarray:
    names = np.full(len(obs), None)
    for value in _listed_values(values):
        names[matches(obs_column(obs, label, "tips"), value)] = str(value)
    return names


def _by_cell(hint: Any, cells: pd.Index) -> Any:
    """A Series that is labelled by these cells, in their order."""
    if isinstance(hint, pd.Series) and hint.index.is_unique and cells.isin(hint.index).all():
        return hint.loc[cells]
    return hint
