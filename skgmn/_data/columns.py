"""Arguments that have an entry per row: their alignment with the rows, their shape and their gaps."""

from typing import Any

import numpy as np

from skgmn._common.messages import warn
from skgmn._data.validation import as_array


def aligned_hints(X: Any, **hints: Any) -> dict[str, Any]:
    """Each of the hints, `aligned`."""
    return {name: aligned(hint, X, name) for name, hint in hints.items()}


def aligned(hint: Any, X: Any, name: str) -> Any:
    """A Series or DataFrame in the order of the DataFrame ``X``, by their labels. All else passes through."""
    if not (hasattr(hint, "iloc") and hasattr(X, "iloc")) or hint.index.equals(X.index):
        return hint
    own = hint.index.to_flat_index()
    wanted = X.index.to_flat_index()
    if len(own) == len(wanted):
        moved = own.to_numpy(object, na_value=None) != wanted.to_numpy(object, na_value=None)
        if not own[moved].isin(wanted).any():  # no label names another row
            return hint
    if own.dtype.kind in "iu" or wanted.dtype.kind in "iu":
        if len(own) == len(wanted) and own.isin(wanted).all():
            warn(
                f"{name} has the index of X in another order. Integer labels may be mere row numbers, so it "
                f"is read by position. To align it, pass {name}.loc[X.index]; if not, {name}.to_numpy()."
            )
        return hint
    unknown = own[~own.isin(wanted)]
    if own.has_duplicates or (len(unknown) and not wanted.isin(own).all()):
        fault = f"repeats {own[own.duplicated()][0]!r}" if own.has_duplicates else f"has {unknown[0]!r}"
        raise ValueError(
            f"{name} cannot be aligned with X, whose labels differ: its index {fault}. Correct them and "
            f"pass {name}.reindex(X.index), or pass {name}.to_numpy() if it is in the order of the rows."
        )
    return hint.set_axis(own).reindex(wanted)


def as_column(values: Any, n_rows: int, name: str) -> np.ndarray:
    """The (n_rows,) array of an argument."""
    column = unmasked(values)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must have one entry per row, which makes length {n_rows}, but has shape {column.shape}."
        )
    return column.reshape(n_rows)


def unmasked(values: Any) -> np.ndarray:
    """An array in which masked entries are missing."""
    if np.ma.isMaskedArray(values) and values.mask.any():
        return np.where(values.mask, np.array(None), values.data.astype(object))
    return as_array(values)


def is_missing(values: np.ndarray) -> np.ndarray:
    """The mask of NaN, NaT, ``None`` and ``pd.NA``."""
    if values.dtype != object:
        return values != values
    # pd.NA answers a comparison with itself, not with a truth value
    return np.array(
        [v is None or not isinstance(same := v == v, bool | np.bool_) or not same for v in values], bool
    )
