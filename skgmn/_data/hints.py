"""What a user knows about the order, checked and in one form."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from skgmn._data.tips import NO_TIP, encode_tips
from skgmn._data.validation import as_array

SHARED = ("levels", "tip_names")
"""The fields of `Hints` that have no entry per row."""


@dataclasses.dataclass(frozen=True)
class Hints:
    """An entry per row. A hint that was not given is neutral: zeros, NaN or ``False``.

    ``sequences`` holds codes 0, 1, ... in sorted label order, and ``times`` ranks that bind. Ranks that
    are only evidence are ``dates`` instead. ``levels`` has no entry per row: it holds the time that
    each rank stands for. Likewise ``tips`` holds each row's number among the ``tip_names``, or `NO_TIP`.
    """

    sequences: np.ndarray
    times: np.ndarray
    start: np.ndarray
    end: np.ndarray
    dates: np.ndarray
    levels: np.ndarray
    tips: np.ndarray
    tip_names: np.ndarray

    @classmethod
    def none(cls, n_rows: int) -> "Hints":
        """No knowledge of ``n_rows`` rows of one sequence."""
        return check_hints(n_rows)

    def __len__(self) -> int:
        return len(self.sequences)

    def __getitem__(self, rows: np.ndarray | slice) -> "Hints":
        return dataclasses.replace(self, **{k: v[rows] for k, v in vars(self).items() if k not in SHARED})

    def names(self) -> frozenset[str]:
        """The hints that say something."""
        given = {
            "sequences": self.sequences.any(),
            "times": self.timed,
            "rough times": self.dated,
            "start": self.start.any(),
            "end": self.end.any(),
            "tips": (self.tips != NO_TIP).any(),
        }
        return frozenset(name for name, says in given.items() if says)

    @property
    def known(self) -> np.ndarray:
        """The mask of rows with a known time."""
        return ~np.isnan(self.times)

    @property
    def timed(self) -> bool:
        """Whether two rows have different known times."""
        return _differ(self.times)

    @property
    def dated(self) -> bool:
        """Whether two rows have different rough dates."""
        return _differ(self.dates)

    @property
    def any_times(self) -> np.ndarray:
        """Each row's time, whether it binds or not."""
        return np.fmin(self.times, self.dates)

    @property
    def binding(self) -> bool:
        """Whether the hints of one sequence rule out any order."""
        return self.timed or bool(self.start.any() or self.end.any())

    def members(self) -> list[np.ndarray]:
        """The ascending row numbers of each sequence, in sorted label order."""
        rows = np.argsort(self.sequences, kind="stable")
        return np.split(rows, np.flatnonzero(np.diff(self.sequences[rows])) + 1)


def _differ(times: np.ndarray) -> bool:
    return bool(np.fmin.reduce(times, initial=np.inf) < np.fmax.reduce(times, initial=-np.inf))


def aligned_hints(X: Any, **hints: Any) -> dict[str, Any]:
    """Each of the hints, `aligned`."""
    return {name: aligned(hint, X, name) for name, hint in hints.items()}


def aligned(hint: Any, X: Any, name: str) -> Any:
    """A Series in the order of the rows of the DataFrame ``X``, by their labels. All else passes through."""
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
            warnings.warn(
                f"{name} has the index of X in another order. Integer labels may be mere row numbers, so it "
                f"is read by position. To align it, pass {name}.loc[X.index]; if not, {name}.to_numpy().",
                UserWarning,
                stacklevel=2,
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


def check_hints(
    n_rows: int,
    *,
    sequences: Any = None,
    times: Any = None,
    start: Any = None,
    end: Any = None,
    tips: Any = None,
    strict_times: bool = True,
    labelled: bool = True,
) -> Hints:
    """Check the hints against each other. Marks that the times rule out are cleared.

    Unless the rows are ``labelled`` with their sequences yet, that is left to `check_ends`.
    """
    unknown = np.full(n_rows, np.nan)
    ranks, levels = (unknown, np.zeros(0)) if times is None else time_levels(times, n_rows)
    marks = _mask(start, n_rows, "start"), _mask(end, n_rows, "end")
    codes = np.zeros(n_rows, np.int64) if sequences is None else encode_sequences(sequences, n_rows)
    binding, rough = (ranks, unknown) if strict_times else (unknown, ranks)
    hints = Hints(codes, binding, *marks, rough, levels, *_tips(tips, marks[0]))
    return check_ends(hints, sequences) if labelled else hints


def check_ends(hints: Hints, sequences: Any) -> Hints:
    """Check and clear, in place, the marks of each sequence. ``sequences`` names them in a message."""
    if hints.start.any() or hints.end.any():
        for rows in hints.members():
            where = "" if sequences is None else f" in sequence {as_array(sequences).ravel()[rows[0]]}"
            hints.start[rows], hints.end[rows] = _checked_ends(hints[rows], where)
    return hints


def _checked_ends(hints: Hints, where: str) -> tuple[np.ndarray, np.ndarray]:
    """The marked rows of one sequence that its times allow to come first, and last."""
    start = hints.start
    end = hints.end
    if hints.timed:
        late = hints.times > np.nanmin(hints.times)
        early = hints.times < np.nanmax(hints.times)
        start = start & ~late
        end = end & ~early
    if hints.start.any() and not start.any():
        raise ValueError(
            f"start contradicts times{where}: another row has an earlier time than every marked one. "
            "Correct one of them, or leave it out."
        )
    if hints.end.any() and not end.any():
        raise ValueError(
            f"end contradicts times{where}: another row has a later time than every marked one. "
            "Correct one of them, or leave it out."
        )
    if len(hints) > 1 and (start & end).any() and (start | end).sum() == 1:
        raise ValueError(
            f"start contradicts end{where}: one row cannot come both first and last. "
            "For a loop, pass cyclic=True and start alone."
        )
    return start, end


def encode_sequences(sequences: Any, n_rows: int) -> np.ndarray:
    """Labels as codes 0, 1, ... in sorted label order."""
    labels = _column(sequences, n_rows, "sequences")
    missing = _missing(labels)
    if missing.any():
        raise ValueError(f"sequences has no label at row {missing.argmax()}. Give every row one.")
    try:
        return np.unique(labels, return_inverse=True)[1].astype(np.int64)
    except TypeError:
        raise TypeError("sequences mixes labels that cannot be sorted. Use one type for all.") from None


def time_levels(times: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The rank of each row's time, with NaN where unknown, and the time that each rank stands for."""
    if hasattr(getattr(times, "dtype", None), "categories"):
        codes = np.asarray(getattr(times, "cat", times).codes)
        categories = np.asarray(times.dtype.categories)
        if times.dtype.ordered:
            ranks, levels = time_levels(np.where(codes < 0, np.nan, codes), n_rows)
            return ranks, categories[levels.astype(np.int64)]
        if any(isinstance(category, str) for category in categories):
            raise TypeError("times is a categorical of text with no order. Give it one, with ordered=True.")
    values = _column(times, n_rows, "times")
    known = ~_missing(values)
    values = values[known]
    if values.dtype.kind in "SUc" or (values.dtype == object and any(isinstance(v, str) for v in values)):
        raise TypeError(
            "times must hold numbers, dates or an ordered categorical, with NaN where unknown. "
            "Text has no reliable order."
        )
    ranks = np.full(n_rows, np.nan)
    try:
        levels, ranks[known] = np.unique(values, return_inverse=True)
    except TypeError:
        raise TypeError("times mixes values that cannot be compared. Use one type for all.") from None
    return ranks, levels


def _tips(tips: Any, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if tips is None:
        return np.full(len(start), NO_TIP, np.int8), np.zeros(0)
    names = _column(tips, len(start), "tips")
    return encode_tips(names, _missing(names), start)


def _mask(marks: Any, n_rows: int, name: str) -> np.ndarray:
    if marks is None:
        return np.zeros(n_rows, bool)
    values = _unmasked(marks)
    if values.dtype == object and values.ndim == 1:  # a nullable column: a missing entry marks nothing
        values = np.array([False if gap else v for v, gap in zip(values, _missing(values), strict=True)])
    if values.dtype != bool or values.ndim == 0:
        row = values if values.ndim == 0 and values.dtype.kind in "iu" else "row"
        raise TypeError(
            f"{name} must be a boolean mask with an entry per row, such as "
            f"{name}=np.arange(len(X)) == {row}. A row number would name another row in each fold."
        )
    return _column(values, n_rows, name).copy()


def _column(values: Any, n_rows: int, name: str) -> np.ndarray:
    column = _unmasked(values)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must have one entry per row, which makes length {n_rows}, but has shape {column.shape}."
        )
    return column.reshape(n_rows)


def _unmasked(values: Any) -> np.ndarray:
    """An array in which masked entries are missing."""
    if np.ma.isMaskedArray(values) and values.mask.any():
        return np.where(values.mask, np.array(None), values.data.astype(object))
    return as_array(values)


def _missing(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values != values
    # pd.NA answers a comparison with itself, not with a truth value
    return np.array(
        [v is None or not isinstance(same := v == v, bool | np.bool_) or not same for v in values], bool
    )
