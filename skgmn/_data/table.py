"""The canonical form of a table, in which shuffling, units, offsets and copies make no difference."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from skgmn._common.topology import Topology
from skgmn._data.hints import Hints
from skgmn._data.tips import NO_TIP
from skgmn._data.validation import BLOCK, Rows, as_dense, row_blocks

LARGEST: dict[type, float] = {np.float32: 1e15, np.float64: 1e100}
"""Scaled values stay below this, so that their squares fit the type."""

WILD = 1000
"""A value is wild beyond this many times the range of the rest."""

TAMED = 100
"""For ordering, it is brought in to this many times that range."""


@dataclasses.dataclass
class Scaling:
    """Keep the ``columns`` that varied, subtract ``low`` from them and divide by ``span``.

    Where some values were ``wild``, the span leaves them out, and float32 tables are clipped to it: rounding
    would otherwise erase the differences between all other rows.
    """

    columns: np.ndarray
    low: np.ndarray
    span: float
    wild: bool = False

    @classmethod
    def fit(cls, X: Rows, rescale: bool) -> "Scaling":
        """Without ``rescale``, only the constant columns go."""
        low, high = (np.asarray(as_dense(extreme(axis=0)), np.float64).ravel() for extreme in (X.min, X.max))
        columns = np.flatnonzero(high > low)
        if not rescale or not len(columns):
            return cls(columns, np.zeros(len(columns)), 1.0)
        with np.errstate(over="ignore"):
            span = float((high - low).max())
        if not np.finfo(float).tiny < span < np.inf:
            raise ValueError("The range of X is beyond what float64 can divide by. Rescale X.")
        if sparse.issparse(X):  # a shift would fill in the zeros
            low = np.where((low > 0) | (high < 0), low, 0)
        elif span / WILD > np.ptp(_trimmed(X[:: 1 + X.size // BLOCK]), axis=0).max():
            inner = _trimmed(X)
            if 0 < (reach := np.ptp(inner, axis=0).max()) < span / WILD:
                low = np.maximum(low, inner[0] - TAMED * reach)
                high = np.minimum(high, inner[1] + TAMED * reach)
                return cls(columns, low[columns], float((high - low).max()), wild=True)
        return cls(columns, low[columns], span)

    def apply(self, X: Rows, dtype: type = np.float64) -> Rows:
        """A scaled copy of ``X``, computed in float64. A sparse table stays sparse."""
        if sparse.issparse(X):
            shift = sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(self.low[None])
            table = sparse.csr_array(X[:, self.columns].astype(np.float64) - shift)
            table.data = self._divide(table.data, dtype)
            return table.astype(dtype)
        scaled: np.ndarray = np.empty((len(X), len(self.columns)), dtype)
        for block in row_blocks(*X.shape):
            kept = X[block] if len(self.columns) == X.shape[1] else X[block].take(self.columns, axis=1)
            with np.errstate(over="ignore"):
                scaled[block] = self._divide(kept - self.low, dtype)
        return scaled

    def _divide(self, values: np.ndarray, dtype: type) -> np.ndarray:
        if self.wild and dtype is np.float32:
            values = values.clip(0, self.span)
        if values.size and max(values.max(), -values.min()) / LARGEST[dtype] > self.span:
            raise ValueError(
                f"X holds values over {LARGEST[dtype]:g} times the scale that the model works on. "
                "Rescale X, in the same way for fit and for later calls."
            )
        values /= self.span
        return values


def _trimmed(X: np.ndarray) -> np.ndarray:
    """The least and greatest value of each column, without its most extreme fiftieth at either end."""
    trim = max(len(X) // 50, int(len(X) > 4))
    ends = [trim, len(X) - 1 - trim]
    return np.partition(X, ends, axis=0)[ends].astype(np.float64)


def identify(table: Rows) -> np.ndarray:
    """Number the distinct rows of a float32 table in an order that depends on their values alone.

    Rows sort by an exact integer projection, which a last-digit change barely moves, and are told
    apart by a 64-bit hash of their bits.
    """
    n, d = table.shape
    rng = np.random.default_rng(0)
    direction = rng.integers(1, 2**12, d)
    mixer = rng.integers(0, 2**63, d).astype(np.uint64) * np.uint64(2) + np.uint64(1)

    def whole(values: np.ndarray) -> np.ndarray:
        return np.clip(values * 2.0**24, -(2.0**30), 2.0**30).astype(np.int64)

    def bits(values: np.ndarray) -> np.ndarray:
        word = (values + np.float32(0)).view(np.uint32).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        return word ^ (word >> np.uint64(29))

    keys = np.zeros(n, np.int64)
    hashes = np.zeros(n, np.uint64)
    if sparse.issparse(table):
        owners = np.repeat(np.arange(n), np.diff(table.indptr))
        np.add.at(keys, owners, whole(table.data) * direction[table.indices])
        np.add.at(hashes, owners, bits(table.data) * mixer[table.indices])
    else:
        for block in row_blocks(n, d):
            keys[block] = whole(table[block]) @ direction
            hashes[block] = bits(table[block]) @ mixer
    return _group(keys, hashes)[0]


def distinct_rows(X: Rows) -> tuple[np.ndarray, np.ndarray]:
    """One row of each value, in an order that depends on the values alone, and each row's number in that."""
    return np.unique(
        identify(Scaling.fit(X, True).apply(X, np.float32)), return_index=True, return_inverse=True
    )[1:]


def _group(*keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct tuples of ``keys`` in sorted order, and give the first row of each."""
    rows = np.lexsort(keys[::-1])
    fresh = np.r_[True, np.any([key[rows[1:]] != key[rows[:-1]] for key in keys], axis=0)]
    numbers = np.empty(len(rows), np.int64)
    numbers[rows] = np.cumsum(fresh) - 1
    return numbers, rows[fresh]


@dataclasses.dataclass
class Dataset:
    """The distinct rows of each sequence, scaled and in canonical order.

    Copies count as one row unless the hints tell them apart. ``owner`` maps each input row to its row
    here, and ``content`` is equal for rows of one sequence that have equal values.
    """

    table: Rows
    hints: Hints
    spans: list[slice]
    owner: np.ndarray
    content: np.ndarray
    given: Hints

    @classmethod
    def of(cls, table: Rows, hints: Hints) -> "Dataset":
        """From a scaled float32 ``table``."""
        content, _ = _group(hints.sequences, identify(table))
        owner, first = _group(content, *_partings(content, hints))
        m = len(first)
        dated = _extreme_copies(owner, hints, 1)
        start, end = (np.bincount(owner, marks, m) > 0 for marks in (hints.start, hints.end))
        tips = np.full(m, NO_TIP, hints.tips.dtype)
        np.maximum.at(tips, owner, hints.tips)
        merged = dataclasses.replace(hints[dated], start=start, end=end, tips=tips)
        spans = [slice(rows[0], rows[-1] + 1) for rows in merged.members()]
        return cls(table[first], merged, spans, owner, content[first], hints)

    @property
    def usual_length(self) -> float:
        """The length of the sequence that a row is in, on average."""
        lengths = np.array([span.stop - span.start for span in self.spans], float)
        return float(lengths @ lengths / lengths.sum())

    def only(self, span: slice) -> "Dataset":
        """One sequence, by itself."""
        m = span.stop - span.start
        hints = dataclasses.replace(self.hints[span], sequences=np.zeros(m, np.int64))
        rows = {"table": self.table[span], "content": self.content[span], "owner": np.arange(m)}
        return dataclasses.replace(self, hints=hints, given=hints, spans=[slice(0, m)], **rows)

    def take(self, rows: np.ndarray) -> "Dataset":
        """These input rows, as one sequence."""
        hints = dataclasses.replace(self.given[rows], sequences=np.zeros(len(rows), np.int64))
        return Dataset.of(self.table[self.owner[rows]], hints)

    def join(self, orders: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Orders within each sequence, as row numbers of the whole table."""
        return [span.start + order for span, order in zip(self.spans, orders, strict=True)]

    def expand(self, orders: Sequence[np.ndarray]) -> np.ndarray:
        """The permutation of the input rows, given an order within each sequence."""
        joined = np.concatenate(self.join(orders))
        rank = np.argsort(joined)[self.owner]
        opens = np.isin(self.owner, joined[[span.start for span in self.spans]]) & self.given.start
        closes = np.isin(self.owner, joined[[span.stop - 1 for span in self.spans]]) & self.given.end
        return np.lexsort((closes.astype(int) - opens, rank))

    def link_values(
        self, permutation: np.ndarray, orders: Sequence[np.ndarray], values: Sequence[np.ndarray]
    ) -> np.ndarray:
        """Spread values for the links of ``orders`` over their `expand`.

        A link between copies takes the higher of the values on either side of them.
        """
        leaving, within = np.empty((2, len(self.content)))
        for rows, part in zip(self.join(orders), values, strict=True):
            leaving[rows] = part
            within[rows] = np.maximum(part, np.roll(part, 1))
        owners = self.owner[permutation]
        return np.where(np.diff(owners, append=-1) == 0, within[owners], leaving[owners])

    def positions(self, orders: Sequence[np.ndarray], topology: Topology) -> np.ndarray:
        """Each distinct row's rank in its sequence, scaled to 0..1. Adjacent copies share one."""
        positions = np.empty(len(self.content))
        for rows in self.join(orders):
            positions[rows] = topology.positions(np.r_[0, np.cumsum(np.diff(self.content[rows]) != 0)])
        return positions


def _extreme_copies(content: np.ndarray, hints: Hints, sign: int) -> np.ndarray:
    """For each value of ``content``, its row of the earliest time, or the latest if ``sign`` is -1."""
    rows = np.lexsort((hints.slack, hints.groups, sign * hints.any_times, content))  # NaN sorts last
    return rows[np.diff(content[rows], prepend=-1) > 0]


def _partings(content: np.ndarray, hints: Hints) -> list[np.ndarray]:
    """Keys that differ between copies of a row where the hints may part them.

    A copy with no time goes with the earliest timed one, or with the latest if it is marked ``end``.
    Where a row has one copy marked ``start`` and another ``end``, or a marked copy that the time of
    another would hold back, the marked copy stands alone.
    """
    m = content.max() + 1
    own = np.arange(len(content))
    earliest, latest = (_extreme_copies(content, hints, sign)[content] for sign in (1, -1))
    lenders = np.where(hints.known, own, np.where(hints.end, latest, earliest))
    borrowed = hints[lenders]
    starts, ends = (np.bincount(content, marks, m)[content] for marks in (hints.start, hints.end))
    torn = (starts > 0) & (ends > 0) & (np.bincount(content)[content] > 1)
    held = (hints.start & ~borrowed.may_lead()) | (hints.end & ~borrowed.may_trail())
    alone = held | (torn & (hints.start | hints.end) & _scarce(hints, content))
    role = np.where(alone, 1 + np.argsort(np.lexsort((hints.end, hints.start))), 0)
    taken = hints[np.where(alone, own, lenders)]
    return [*(np.where(taken.known, key, -1) for key in (taken.times, taken.slack, taken.groups)), role]


def _scarce(hints: Hints, content: np.ndarray) -> np.ndarray:
    """The rows of sequences whose marked rows are all copies of one row."""
    marked = hints.start | hints.end
    _, first = np.unique(content[marked], return_index=True)
    counts = np.bincount(hints.sequences[marked][first], minlength=hints.sequences.max() + 1)
    return counts[hints.sequences] == 1
