"""The ``batches`` hint."""

import dataclasses
from typing import Any

import numpy as np

from skgmn._data.columns import as_column, is_missing


@dataclasses.dataclass(frozen=True)
class Batches:
    """Each row's number among the ``names``. Those are text, by which later calls know a fitted batch."""

    codes: np.ndarray
    names: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> "Batches":
        return Batches(self.codes[rows], self.names)

    def members(self) -> dict[str, np.ndarray]:
        """The ascending row numbers of each batch that has any."""
        rows = np.argsort(self.codes, kind="stable")
        parts = np.split(rows, np.bincount(self.codes, minlength=len(self.names)).cumsum()[:-1])
        return {str(name): part for name, part in zip(self.names, parts, strict=True) if len(part)}


def check_batches(batches: Any, n_rows: int) -> Batches | None:
    """A label for each row, of any one type."""
    if batches is None:
        return None
    labels = as_column(batches, n_rows, "batches")
    missing = is_missing(labels)
    if missing.any():
        raise ValueError(f"batches has no label at row {missing.argmax()}. Give every row one.")
    try:
        names, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        raise TypeError("batches mixes labels that cannot be sorted. Use one type for all.") from None
    return Batches(codes.astype(np.min_scalar_type(-len(names))), np.array([_name(name) for name in names]))


def _name(label: Any) -> str:
    """The same for 1 and 1.0, as a column of a table may be read as either."""
    return str(int(label)) if isinstance(label, float | np.floating) and label % 1 == 0 else str(label)
