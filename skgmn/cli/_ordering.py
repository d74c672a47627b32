"""The command's own record of an order, which it may turn or correct while the orderer stays as fitted."""

import dataclasses
from typing import Any, Self

import numpy as np

from skgmn._analysis.joins import guessed_joins, likely_gaps
from skgmn._data.period import is_cyclic
from skgmn._ordering.meta.methods import METHODS
from skgmn.cli._versions import best_versions

TREES_HAVE_NO_REVERSE = (
    "A tree has several ends, so --reverse cannot turn it. Give --method curve, or leave it out."
)

Pair = frozenset[int]
"""The two rows of a link, whichever way it runs. A copy counts as its best version."""


@dataclasses.dataclass(frozen=True, eq=False)
class Ordering:
    """Fields that the orderer has too keep its names, so that the plots take either."""

    order_: np.ndarray
    labels_: np.ndarray
    position_: np.ndarray
    progress_: np.ndarray
    position_interval_: np.ndarray
    confidence_: np.ndarray
    reliability_: float
    duplicate_of_: np.ndarray
    branch_: np.ndarray
    branch_parents_: np.ndarray
    fate_proba_: np.ndarray
    tip_names_: np.ndarray
    method_: str
    metric_: str
    metric: str
    strict_times: bool
    cyclic: bool
    reliabilities: np.ndarray
    """That of each row's sequence, and NaN for a stray."""
    guesses: set[Pair]
    gaps: dict[Pair, int]
    """About how many rows were lost at a link."""

    @classmethod
    def of(cls, orderer: Any, duplicate_of: np.ndarray) -> Self:
        best = best_versions(duplicate_of)[orderer.order_]
        own = {
            "duplicate_of_": duplicate_of,
            "cyclic": is_cyclic(orderer),
            "reliabilities": np.r_[orderer.sequence_reliability_, np.nan][orderer.labels_],
            "guesses": {_pair(best, place) for place in guessed_joins(orderer)},
            "gaps": {_pair(best, gap.place): gap.n_lost for gap in likely_gaps(orderer)},
        }
        shared = [field.name for field in dataclasses.fields(cls) if field.name not in own]
        return cls(**{name: getattr(orderer, name) for name in shared}, **own)

    @property
    def is_tree(self) -> bool:
        return len(self.branch_parents_) > 1

    @property
    def is_path(self) -> bool:
        """Whether each row follows from the one before, unlike snapshots."""
        return not METHODS[self.method_].snapshots

    @property
    def best(self) -> np.ndarray:
        """Each row's best version, which is itself unless it is a copy."""
        return best_versions(self.duplicate_of_)

    def places_of(self, pairs: Any) -> dict[int, Pair]:
        """Those of the ``pairs`` that are links of this order, by the place that each leaves."""
        best = self.best[self.order_]
        places = np.flatnonzero(np.isin(best[:-1], [row for pair in pairs for row in pair])).tolist()
        labels = self.labels_[self.order_]
        linked = {place: _pair(best, place) for place in places if labels[place] == labels[place + 1]}
        return {place: pair for place, pair in linked.items() if pair in pairs}

    def with_best_first(self, held: np.ndarray | None = None) -> Self:
        """Each copy behind the best version beside it. Rows in the mask ``held`` keep their places."""
        order = self.order_
        begins = (np.diff(self.best[order], prepend=-1) != 0) | (np.diff(self.labels_[order], prepend=0) != 0)
        if held is not None:
            begins |= held[order] | np.roll(held[order], 1)
        places = np.lexsort((self.duplicate_of_[order] >= 0, begins.cumsum()))
        return dataclasses.replace(self, order_=order[places])

    def reversed(self) -> Self:
        """Each sequence from its other end. A copy still follows its best version."""
        if self.is_tree:
            raise ValueError(TREES_HAVE_NO_REVERSE)
        order = self.order_.copy()
        confidence = self.confidence_.copy()
        position = self.position_.copy()
        interval = self.position_interval_.copy()
        labels = self.labels_[order]
        for places in np.split(np.arange(len(order)), np.flatnonzero(np.diff(labels)) + 1):
            if labels[places[0]] < 0 or len(places) == 1:  # strays have no direction
                continue
            rows = order[places]
            last = position[rows].max() if self.cyclic else 1
            order[places] = rows[::-1]
            confidence[places] = np.roll(confidence[places][::-1], -1)  # a link is its first row's
            position[rows] = last - position[rows]
            turned = last - interval[rows, ::-1]
            is_whole = np.diff(interval[rows]) >= 1
            interval[rows] = np.where(is_whole, interval[rows], turned % 1) if self.cyclic else turned
        return dataclasses.replace(
            self,
            order_=order,
            confidence_=confidence,
            position_=position,
            position_interval_=interval,
            progress_=(1 - self.progress_) % 1 if self.cyclic else 1 - self.progress_,
        ).with_best_first()


def _pair(rows: np.ndarray, place: int) -> Pair:
    return frozenset(rows[place : place + 2].tolist())
