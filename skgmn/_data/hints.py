"""What a user knows about the order, checked and in one form."""

import dataclasses
from typing import Any

import numpy as np

from skgmn._common.messages import InputError, warn
from skgmn._data.columns import as_column, is_missing, unmasked
from skgmn._data.times import Units, rank_times
from skgmn._data.tips import NO_TIP, encode_tips
from skgmn._data.validation import as_array

SHARED = ("levels", "period", "tip_names")
"""The fields of `Hints` that have no entry per row."""


@dataclasses.dataclass(frozen=True)
class Hints:
    """An entry per row. A hint that was not given is neutral: zeros, NaN or ``False``.

    ``sequences`` holds codes 0, 1, ... in sorted label order, and ``times`` ranks that bind. Ranks that
    are only evidence are ``dates`` instead. ``levels`` has no entry per row: it holds the time that
    each rank stands for. Likewise ``tips`` holds each row's number among the ``tip_names``, or `NO_TIP`.

    A time lies within ``slack`` of its rank. One row precedes another if they share their sequence and their
    code in ``groups``, and its latest time is below the other's earliest. Group 0 is that of no label.
    With a ``period``, the levels count modulo it.
    """

    sequences: np.ndarray
    times: np.ndarray
    start: np.ndarray
    end: np.ndarray
    dates: np.ndarray
    slack: np.ndarray
    groups: np.ndarray
    levels: np.ndarray
    period: float | None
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
            "ranges": self.slack.any(),
            "time_groups": self.groups.any(),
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
        """Whether two rows of one group have different known times."""
        return self._differ(self.times)

    @property
    def dated(self) -> bool:
        """Whether two rows of one group have different rough dates."""
        return self._differ(self.dates)

    @property
    def leaning(self) -> bool:
        """Whether the times favour one direction even where they allow both, as overlapping ranges do."""
        return self.dated or (self.timed and bool(self.slack.any()))

    @property
    def any_times(self) -> np.ndarray:
        """Each row's time, whether it binds or not."""
        return np.fmin(self.times, self.dates)

    @property
    def binding(self) -> bool:
        """Whether the hints of one sequence rule out any order."""
        return self.timed or bool(self.start.any() or self.end.any())

    @property
    def placing(self) -> bool:
        """Whether the hints of one sequence say anything of where a row belongs, strictly or roughly."""
        return self.binding or self.dated

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The earliest and the latest rank of the times that bind."""
        return self.times - self.slack, self.times + self.slack

    @property
    def scales(self) -> np.ndarray:
        """A code that is equal for rows whose times compare: those of one sequence and group."""
        return self.sequences * (self.groups.max(initial=0) + 1) + self.groups

    def may_lead(self) -> np.ndarray:
        """The mask of rows that no time puts after another row."""
        earliest, latest = self.bounds
        return ~(earliest > _least(latest, self.scales))

    def may_trail(self) -> np.ndarray:
        """The mask of rows that no time puts before another row."""
        earliest, latest = self.bounds
        return ~(latest < -_least(-earliest, self.scales))

    def time_quantiles(self) -> np.ndarray:
        """The (n, 2) quantiles of each row's earliest and latest time, among the times that it compares to.

        They are NaN where the time is unknown, or differs from no other.
        """
        times = self.any_times
        scales = self.scales
        rows = np.flatnonzero(~np.isnan(times) & (_least(times, scales) < -_least(-times, scales)))
        _, codes, counts = np.unique(scales[rows], return_inverse=True, return_counts=True)
        keys = codes * (len(self.levels) + 2) + times[rows]  # each scale has a stretch of keys to itself
        ends = keys[:, None] + self.slack[rows, None] * [-1, 1]
        keys.sort()
        places = (np.searchsorted(keys, ends, "left") + np.searchsorted(keys, ends, "right")) / 2
        quantiles = np.full((len(self), 2), np.nan)
        quantiles[rows] = (places - (counts.cumsum() - counts)[codes, None]) / counts[codes, None]
        return quantiles

    def time_ranges(self) -> np.ndarray:
        """The (n, 2) earliest and latest times as the numbers of their `Units`. NaN is unknown, or open."""
        numbers = np.r_[Units.of(self.levels)[1], np.nan]  # the ranks beyond either end both read the NaN
        ends = np.rint(self.any_times[:, None] + self.slack[:, None] * [-1, 1])
        ranges = numbers[np.nan_to_num(ends, nan=-1).astype(np.int64)]
        return np.where(np.isinf(ranges), np.nan, ranges)

    def phases(self) -> np.ndarray:
        """Each row's time in turns of the period, from 0 to 1. NaN if unknown, or of a labelled group."""
        if self.period is None:
            return np.full(len(self), np.nan)
        return np.where(self.groups == 0, self.time_ranges().mean(axis=1) / self.period % 1, np.nan)

    def _differ(self, times: np.ndarray) -> bool:
        if self.groups.any():
            return bool((times > _least(times, self.groups)).any())
        return bool(np.fmin.reduce(times, initial=np.inf) < np.fmax.reduce(times, initial=-np.inf))

    def members(self) -> list[np.ndarray]:
        """The ascending row numbers of each sequence, in sorted label order."""
        rows = np.argsort(self.sequences, kind="stable")
        return np.split(rows, np.flatnonzero(np.diff(self.sequences[rows])) + 1)


def _least(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, the least value that is not NaN among the rows of its code."""
    if codes.max(initial=0) > len(codes):
        codes = np.unique(codes, return_inverse=True)[1]
    least = np.full(codes.max(initial=0) + 1, np.nan)
    np.fmin.at(least, codes, values)
    return least[codes]


def check_hints(
    n_rows: int,
    *,
    sequences: Any = None,
    times: Any = None,
    time_groups: Any = None,
    start: Any = None,
    end: Any = None,
    tips: Any = None,
    period: Any = None,
    strict_times: bool = True,
    labelled: bool = True,
) -> Hints:
    """Check the hints against each other. Marks that the times rule out are cleared.

    Unless the rows are ``labelled`` with their sequences yet, that is left to `check_ends`.
    """
    ranked = rank_times(times, n_rows, period)
    unknown = np.full(n_rows, np.nan)
    starts = _mask(start, n_rows, "start")
    tip_codes, tip_names = _tips(tips, starts)
    hints = Hints(
        sequences=np.zeros(n_rows, np.int64) if sequences is None else encode_sequences(sequences, n_rows),
        times=ranked.middles if strict_times else unknown,
        dates=unknown if strict_times else ranked.middles,
        slack=ranked.slack,
        groups=_time_groups(time_groups, times, ranked.middles),
        levels=ranked.levels,
        period=ranked.period,
        start=starts,
        end=_mask(end, n_rows, "end"),
        tips=tip_codes,
        tip_names=tip_names,
    )
    if hints.period is not None and hints.groups.any():
        warn(
            "With a period, the times of all time_groups are taken to begin at the same point of the loop. "
            "If their clocks are set differently, that bends the order: give the times of one group only."
        )
    return check_ends(hints, sequences) if labelled else hints


def check_ends(hints: Hints, sequences: Any) -> Hints:
    """Check and clear, in place, the marks of each sequence. ``sequences`` names them in a message."""
    if hints.start.any() or hints.end.any():
        for rows in hints.members():
            where = "" if sequences is None else f" in sequence {as_array(sequences).ravel()[rows[0]]}"
            hints.start[rows], hints.end[rows] = _checked_ends(hints[rows], rows, where)
    return hints


def _checked_ends(hints: Hints, rows: np.ndarray, where: str) -> tuple[np.ndarray, np.ndarray]:
    """The marked ones of a sequence's ``rows`` that its times allow to come first, and last."""
    start = hints.start & hints.may_lead()
    end = hints.end & hints.may_trail()
    earliest, latest = hints.bounds
    for name, marks, kept, reach in (
        ("start", hints.start, start, latest),
        ("end", hints.end, end, -earliest),
    ):
        if marks.any() and not kept.any():
            rival = np.nanargmin(np.where(hints.groups == hints.groups[marks.argmax()], reach, np.nan))
            raise InputError(
                f"`{name}` contradicts `times`{{}}: `{name}` marks {{}}, but {{}} has {{}} time. "
                "Correct one of them, or leave it out.",
                where,
                rows[marks],
                rows[[rival]],
                "an earlier" if name == "start" else "a later",
            )
    if len(hints) > 1 and (start & end).any() and (start | end).sum() == 1:
        raise InputError(
            "`start` contradicts `end`{}: {} cannot come both first and last. "
            "For a loop, pass cyclic=True and `start` alone.",
            where,
            rows[start],
        )
    return start, end


def encode_sequences(sequences: Any, n_rows: int) -> np.ndarray:
    """Labels as codes 0, 1, ... in sorted label order."""
    labels = as_column(sequences, n_rows, "sequences")
    missing = is_missing(labels)
    if missing.any():
        raise ValueError(f"sequences has no label at row {missing.argmax()}. Give every row one.")
    return _codes(labels, "sequences")


def _codes(labels: np.ndarray, name: str) -> np.ndarray:
    try:
        return np.unique(labels, return_inverse=True)[1].astype(np.int64)
    except TypeError:
        raise TypeError(f"{name} mixes labels that cannot be sorted. Use one type for all.") from None


def _time_groups(time_groups: Any, times: Any, ranks: np.ndarray) -> np.ndarray:
    """Codes from 1 for the labelled rows that have a time, and else 0. One group alone is no group."""
    none = np.broadcast_to(np.int64(0), len(ranks))
    if time_groups is None:
        return none
    labels = as_column(time_groups, len(ranks), "time_groups")
    if times is None:
        raise ValueError(
            "time_groups says which times compare, but there are no times. To put one row before "
            "another, give both one label, and the times 0 and 1."
        )
    known = ~np.isnan(ranks)
    labelled = known & ~is_missing(labels)
    codes = none.copy()
    codes[labelled] = 1 + _codes(labels[labelled], "time_groups")
    return codes if len(np.unique(codes[known])) > 1 else none


def _tips(tips: Any, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if tips is None:
        return np.full(len(start), NO_TIP, np.int8), np.zeros(0)
    names = as_column(tips, len(start), "tips")
    return encode_tips(names, is_missing(names), start)


def _mask(marks: Any, n_rows: int, name: str) -> np.ndarray:
    if marks is None:
        return np.zeros(n_rows, bool)
    values = unmasked(marks)
    if values.dtype == object and values.ndim == 1:  # a nullable column: a missing entry marks nothing
        values = np.array([False if gap else v for v, gap in zip(values, is_missing(values), strict=True)])
    if values.dtype != bool or values.ndim == 0:
        row = values if values.ndim == 0 and values.dtype.kind in "iu" else "row"
        raise TypeError(
            f"{name} must be a boolean mask with an entry per row, such as "
            f"{name}=np.arange(len(X)) == {row}. A row number would name another row in each fold."
        )
    return as_column(values, n_rows, name).copy()
