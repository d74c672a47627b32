"""An order as its user reads it: a table, and a few plain sentences."""

import dataclasses
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skgmn._files.errors import counted
from skgmn._files.samples import Samples
from skgmn._files.source import Frames
from skgmn.cli._corrections import Corrections
from skgmn.cli._outputs import with_unreadable
from skgmn.cli._verdicts import Verdict, verdict_on
from skgmn.plot._canvas import links

METHODS = {
    "path": "as a path, in which each follows from the one before",
    "curve": "along a curve, as noisy samples of a smooth change",
    "tree": "as a tree that grows from the start",
    "paper": "by the method of the Generative Markov Networks paper",
}

DOUBTFUL = 0.5
"""A join is to be checked if it is more likely wrong than right."""

STEPS_OF_TIME = {"D": 100, "s": 100, "ms": 100, "us": 0}
"""The units to which dates are rounded, and how many of each the dates must span."""

DECIMALS = {"position": 6, "low": 6, "high": 6, "confidence": 3}


class Join(NamedTuple):
    where: str
    rows: tuple[int, int]
    confidence: float


@dataclasses.dataclass
class Outcome:
    source: Frames | Samples
    X: Any
    feature_names: list[str]
    prepared: str | None
    model: Any
    hints: dict[str, Any]
    rows: pd.DataFrame
    """The results for each row of ``X``."""
    corrections: Corrections
    notes: list[str] = dataclasses.field(default_factory=list)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One line for each row, in the order found. Rows that took no part come last, with no position."""
        source = self.source
        order = self.model.order_
        places, own, left_out = self._input_rows()
        found = self.rows.round(DECIMALS).set_axis(places)
        found = found.astype({name: "Int64" for name in ("sequence", "branch") if name in found})
        for name in found.filter(regex="^time"):
            found[name] = _rounded_times(found[name], self.hints["times"])
        found = found.reindex([*places[order], *own.index.difference(places)])
        names = dict(zip(places, source.names, strict=True)) | left_out
        found.insert(0, "name", [names[place] for place in found.index])
        found.insert(1, "row", found.index)
        if self.model.metric == "precomputed" and set(self.feature_names) <= set(own):
            others = own.columns.drop(self.feature_names)
            own = own[[*others, *np.array(self.feature_names, object)[order]]]
        if "name" in own and own["name"][places].astype(str).tolist() == source.names:
            own = own.drop(columns="name")
        renamed = {label: _free(label, {*found, *own}) for label in own if label in found}
        table = pd.concat([found, own.loc[found.index].rename(columns=renamed)], axis=1)
        return with_unreadable(table, source) if isinstance(source, Frames) else table

    def _input_rows(self) -> tuple[np.ndarray, pd.DataFrame, dict[int, str]]:
        """Each fitted row's place in the input, the input's columns by place, and the other rows' names."""
        source = self.source
        if isinstance(source, Samples):
            return source.places, source.columns.drop(columns=source.earlier_results), source.left_out
        own = pd.DataFrame(source.columns, index=source.kept).convert_dtypes()
        dropped = self.corrections.table["name"][~self.corrections.kept]
        return source.kept, own.reindex(own.index.union(dropped.index)), dropped.to_dict()

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The darkest and the brightest value of the shrunk frames."""
        return float(self.X.min()), float(self.X.max())

    @cached_property
    def joins(self) -> list[Join]:
        """The links, the least sure first."""
        order = self.model.order_
        following, confidence = links(self.model)
        places = np.argsort(confidence, kind="stable")[: np.count_nonzero(~np.isnan(confidence))]
        labels = self.model.labels_[order]
        firsts = dict(zip(*np.unique(labels, return_index=True), strict=True))
        where = "sequence {}, after place {}" if len(firsts) > 1 else "after place {1}"
        return [
            Join(
                where.format(labels[p], p - firsts[labels[p]]), (order[p], order[following[p]]), confidence[p]
            )
            for p in places.tolist()
        ]

    @property
    def noun(self) -> str:
        if isinstance(self.source, Frames):
            return "picture"
        return "row" if self.source.adata is None else "cell"

    @property
    def verdict(self) -> Verdict:
        return verdict_on(self.model.reliability_)

    def findings(self) -> list[str]:
        model = self.model
        n = len(self.model.order_)
        metric = {"euclidean": "", "precomputed": ", from the distances given"}.get(
            model.metric_, f", compared by {model.metric_}"
        )
        lines = [
            f"Reliability: {model.reliability_:.2f}, where 1 is the true order and 0 is chance.",
            f"{counted(n, self.noun)} ordered {METHODS[model.method_]}{metric} (method: {model.method_}).",
        ]
        if "sequence" in self.rows:
            sizes = np.bincount(model.labels_[model.labels_ >= 0])
            strays = int((model.labels_ < 0).sum())
            lengths = ", ".join(map(str, sizes[:10])) + ", …" * (len(sizes) > 10)
            lines.append(
                f"{counted(len(sizes), 'sequence')}, of {lengths} {self.noun}s"
                + (f", and {counted(strays, 'stray')}." if strays else ".")
            )
        if model.method_ == "tree":
            tips = counted(model.fate_proba_.shape[1], "tip")
            lines.append(f"The tree has {tips}, and {len(model.branch_parents_)} branches in all.")
        lines += self.corrections.summary()
        is_directed = any(self.hints[name] is not None for name in ("start", "end", "times"))
        if not (is_directed or self.corrections.has_places):
            lines.append(
                "It may run backwards: --reverse turns it, and --start, --end or --times fixes the direction."
            )
        return lines

    def on_joins(self) -> str:
        doubtful = len([join for join in self.joins if join.confidence < DOUBTFUL])
        if not self.joins or 2 * doubtful > len(self.joins):
            width = np.median((self.rows["high"] - self.rows["low"]).where(lambda w: w >= 0, lambda w: w + 1))
            return (
                f"Close neighbours are not told apart. A typical {self.noun}'s 90% interval spans "
                f"{width:.0%} of the order."
            )
        if not doubtful:
            return f"No join stands out as wrong: the weakest is {self.joins[0].confidence:.0%} sure."
        mixed = isinstance(self.source, Frames) and "sequence" not in self.rows
        advice = " If several clips are mixed, give --n-sequences auto." * mixed
        return f"{counted(doubtful, 'join')} of {len(self.joins):,} in doubt.{advice}"

    def summary(self) -> list[str]:
        doubtful = [join for join in self.joins if join.confidence < DOUBTFUL]
        names = self.source.names
        pairs = [
            f"  check {names[join.rows[0]]} to {names[join.rows[1]]}, "
            f"{join.where}: {join.confidence:.0%} sure"
            for join in (doubtful[:5] if 2 * len(doubtful) <= len(self.joins) else [])
        ]
        return [self.verdict.sentence, *self.findings(), self.on_joins(), *pairs, *self.notes]


def _free(label: str, taken: set[str]) -> str:
    while label in taken:
        label += "_input"
    return label


def _rounded_times(estimates: pd.Series, given: pd.Series) -> pd.Series:
    """Estimates to about a thousandth of the span of the times given, and fine enough to tell those apart."""
    known = given.dropna()
    if estimates.dtype.kind == "M":
        for unit, fewest in STEPS_OF_TIME.items():
            is_fine = known.max() - known.min() > pd.Timedelta(fewest, unit)
            if is_fine and (known.dt.round(unit) == known).all():
                return estimates.dt.round(unit)
        return estimates
    if estimates.dtype.kind != "f":
        return estimates
    values = np.unique(known.astype(float))
    step = min(np.ptp(values) / 1000, np.diff(values).min())
    return estimates.round(max(0, -int(np.floor(np.log10(step)))))
