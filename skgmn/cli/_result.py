"""A result as its user reads it."""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skgmn._data.preparation import Prepared
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli import _summary
from skgmn.cli._corrections import Corrections
from skgmn.cli._ordering import Ordering
from skgmn.cli._outputs import with_unreadable
from skgmn.cli._table import column_order, ordered_matrix, result_table
from skgmn.cli._verdicts import VERDICTS, Verdict, verdict_on
from skgmn.plot._canvas import links


class Join(NamedTuple):
    where: str
    rows: tuple[int, int]
    confidence: float
    place: int


@dataclasses.dataclass
class Placement:
    """Rows with a position each: all that the files are written from."""

    source: Frames | Samples
    prepared: Prepared
    orderer: Any
    """As it was fitted."""
    hints: dict[str, Any]
    rows: pd.DataFrame
    """The results for each row of ``source``."""
    order: np.ndarray
    """The rows to write."""
    left_out: dict[int, str]
    """The name of each row of the input that ``source`` lacks, by its place."""
    notes: list[str]

    @property
    def X(self) -> Any:
        return self.prepared.rows

    @property
    def feature_names(self) -> list[str]:
        return self.prepared.labels

    @property
    def noun(self) -> str:
        if isinstance(self.source, Frames):
            return "picture"
        return "row" if self.source.adata is None else "cell"

    @property
    def reliability(self) -> float:
        return float(self.orderer.reliability_)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The darkest and the brightest value of the shrunk frames."""
        return float(self.X.min()), float(self.X.max())

    @cached_property
    def table(self) -> pd.DataFrame:
        """One line for each row, in order. Rows that took no part come last, with no position."""
        table = result_table(self.source, self.rows, self.order, self.left_out, self.hints["times"])
        if isinstance(self.source, Frames):
            return with_unreadable(table, self.source)
        if self._holds_own_distances and set(self.feature_names) <= set(table):
            labels = np.array(self.feature_names, object)[self.order]
            return table[[*table.columns.drop(labels), *labels]]
        return table

    def matrix(self) -> pd.DataFrame | None:
        """A table's measurements, with rows and columns in order."""
        source = self.source
        if isinstance(source, Frames) or source.adata is not None:
            return None
        if self._holds_own_distances:
            return ordered_matrix(source, self.order, self.order)
        return ordered_matrix(source, self.order, column_order(source.data[self.order], self.orderer))

    def summary(self) -> list[str]:
        return self.notes

    @property
    def _holds_own_distances(self) -> bool:
        return False


@dataclasses.dataclass
class Outcome(Placement):
    """An order that was fitted to these rows, and how far to believe it."""

    model: Ordering
    corrections: Corrections

    @cached_property
    def joins(self) -> list[Join]:
        """The links, the least sure first. One between two copies is no join."""
        order = self.model.order_
        following, confidence = links(self.model)
        places = np.argsort(confidence, kind="stable")[: np.count_nonzero(~np.isnan(confidence))]
        best = self.model.best[order]
        places = places[best[places] != best[following[places]]]
        labels = self.model.labels_[order]
        firsts = dict(zip(*np.unique(labels, return_index=True), strict=True))
        where = "sequence {}, after place {}" if len(firsts) > 1 else "after place {1}"
        return [
            Join(
                where.format(labels[place], place - firsts[labels[place]]),
                (order[place], order[following[place]]),
                float(confidence[place]),
                place,
            )
            for place in places.tolist()
        ]

    @cached_property
    def guesses(self) -> list[int]:
        """The places of the joins that decide the whole order and are guesses, unless the user made them."""
        joined = self.corrections.of(self.source)["joined"].to_numpy()[self.model.order_]
        return [place for place in self.model.places_of(self.model.guesses) if not joined[place]]

    @cached_property
    def gaps(self) -> dict[int, int]:
        """About how many rows seem to be missing after a place."""
        return {place: self.model.gaps[pair] for place, pair in self.model.places_of(self.model.gaps).items()}

    @property
    def reliability(self) -> float:
        return float(self.model.reliability_)

    @property
    def verdict(self) -> Verdict:
        """An order that rests on a guess does not get the best words."""
        verdict = verdict_on(self.model.reliability_)
        return VERDICTS[1] if self.guesses and verdict == VERDICTS[0] else verdict

    def findings(self) -> list[str]:
        return _summary.findings(self)

    def on_joins(self) -> str:
        return _summary.on_joins(self)

    def summary(self) -> list[str]:
        return [
            self.verdict.sentence,
            *self.findings(),
            self.on_joins(),
            *_summary.joins_to_check(self),
            *_summary.worth_dating(self),
            *self.notes,
        ]

    @property
    def _holds_own_distances(self) -> bool:
        return self.model.metric == "precomputed"
