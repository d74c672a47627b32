"""Which rows are most worth dating, and what each date would settle."""

import dataclasses
from collections.abc import Iterator, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_scalar, indexable
from sklearn.utils.validation import check_is_fitted

from skgmn._analysis.annotations import is_anndata, place_in, read_cells
from skgmn._common.threads import serial_if_small
from skgmn._common.topology import Topology
from skgmn._data.chunks import is_chunked, take_rows
from skgmn._ordering.estimator import GenerativeMarkovOrderer
from skgmn._ordering.hints.kernels import by_likeness, by_place, standardised
from skgmn._ordering.methods.curve.tuning import TUNING
from skgmn._ordering.methods.snapshots import embed, holds_abundances

CANDIDATES = 1000
"""So many snapshots, spread along the order, stand for any number."""

NOISE = 0.05
"""The variance of a snapshot's time that no other row shares, beside two kernels of variance 1."""

UNCHECKED = 3.0
"""A false join beyond the outermost dates goes unseen, and does this many times the harm of one between."""

SURE_JOIN = 0.8
"""A link with more confidence than this is not named as the reason for a date."""


@dataclasses.dataclass(frozen=True)
class Suggestion:
    """A ``row`` to date, and the rows that its date ``settles``, in their order.

    Those are the two rows of a doubtful ``"join"``, a ``"stretch"`` of a path, or the snapshots that are most
    ``"alike"`` with it. The ``gain`` compares only among the suggestions of one call.
    """

    row: int
    kind: Literal["join", "stretch", "alike"]
    settles: np.ndarray
    gain: float

    def reason(self, names: Sequence[Any]) -> str:
        """What the date would settle, as a phrase. ``names`` has an entry for each row."""
        first = names[self.settles[0]]
        last = names[self.settles[-1]]
        if self.kind == "join":
            return f"whether {first} and {last} are neighbours"
        if self.kind == "stretch":
            return f"the place and direction of the stretch from {first} to {last}"
        if len(self.settles) == 1:
            return "where this row belongs"
        return f"where the {len(self.settles):,} rows most like it belong"


def suggest(model: Any, X: Any, *, n_rows: int = 5) -> np.ndarray:
    """The rows whose times would help the order most. Find them out, and fit again with ``times``.

    On a path they lie on both sides of its doubtful joins, and in the stretches that those part. Among
    snapshots, each speaks for many rows that no dated row resembles.

    Parameters
    ----------
    model : fitted GenerativeMarkovOrderer, or a Pipeline that ends in one
    X : array-like or sparse matrix of shape (n_samples, ...), or AnnData
        The rows that it was fitted to, in the same order. For a model from `pseudotime`, its AnnData.
    n_rows : int, default=5

    Returns
    -------
    ndarray of shape (n_rows,)
        Row numbers, best first. Rows that had a time or a range in ``fit`` are left out, and so are strays.
        There are fewer if fewer remain.

    Examples
    --------
    >>> import numpy as np
    >>> import skgmn
    >>> t = np.arange(50)
    >>> X = np.c_[t, 20 * np.sin(t / 5)]
    >>> skgmn.suggest(skgmn.GenerativeMarkovOrderer().fit(X), X, n_rows=3).shape
    (3,)
    """
    return np.array([one.row for one in suggestions(model, X, n_rows=n_rows)], np.int64)


@serial_if_small
def suggestions(model: Any, X: Any, *, n_rows: int = 5) -> list[Suggestion]:
    """`suggest`, with what each row's date would settle."""
    check_scalar(n_rows, "n_rows", Integral, min_val=1)
    while isinstance(model, Pipeline):
        X = model[:-1].transform(X) if len(model) > 1 else X
        model = model[-1]
    if not isinstance(model, GenerativeMarkovOrderer):
        raise TypeError(f"suggest needs a fitted GenerativeMarkovOrderer, but got {type(model).__name__}.")
    check_is_fitted(model)
    if is_anndata(X) and (recipe := model._model.recipe) is not None:
        cells = read_cells(X, *place_in(X, recipe.place))
        X = recipe.apply(cells.data, cells.labels)
    n = X.shape[0] if hasattr(X, "shape") else len(X)
    if n != len(model.order_):
        raise ValueError(
            f"X has {n} rows, but the model was fitted to {len(model.order_)}. "
            "Pass the rows that fit was given, in the same order."
        )
    found = []
    for places in _doubtful_sequences(model)[:n_rows]:
        found += _levelled(list(islice(_ask(model, X, places), n_rows)), model._dated[model.order_[places]])
    return sorted(found, key=lambda one: -one.gain)[:n_rows]


def _doubtful_sequences(model: GenerativeMarkovOrderer) -> list[np.ndarray]:
    """The places in ``order_`` of each sequence that has undated rows, the one with most doubt first."""
    labels = model.labels_[model.order_]
    sequences = np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1)
    undated = ~model._dated[model.order_]
    doubts = _widths(model)[model.order_] * undated
    sequences = [places for places in sequences if labels[places[0]] >= 0 and undated[places].any()]
    return sorted(sequences, key=lambda places: -doubts[places].sum())


def _widths(model: GenerativeMarkovOrderer) -> np.ndarray:
    """The width of each row's interval, and at least one place."""
    low, high = model.position_interval_.T
    return np.where(low > high, 1 + high - low, high - low) + 1 / len(low)


def _levelled(found: list[Suggestion], dated: np.ndarray) -> list[Suggestion]:
    """One sequence's suggestions with falling gains. A first date says nothing without a second."""
    gains = np.minimum.accumulate([one.gain for one in found])
    if not dated.any():
        gains[:2] = gains[:2].mean()
    return [dataclasses.replace(one, gain=float(gain)) for one, gain in zip(found, gains, strict=True)]


def _ask(model: GenerativeMarkovOrderer, X: Any, places: np.ndarray) -> Iterator[Suggestion]:
    rows = model.order_[places]
    if not model._model.holds_snapshots(model.labels_[rows[0]]):
        model._check_rows(_take(X, rows[:1]))
        return _along_a_path(
            rows, model._dated[rows], model.confidence_[places], model.position_interval_[rows]
        )
    dated = model._dated[rows]
    some = np.sort(np.r_[_thinned(rows[dated], CANDIDATES // 2), _thinned(rows[~dated], CANDIDATES)])
    table = model._model.table(model._check_rows(_take(X, some)), model._run())
    power = TUNING.profile_power if holds_abundances(table) else None
    points = embed(table, power, TUNING.most_components, TUNING.rarity_power, np.random.default_rng(0))[0]
    by = np.argsort(model.position_[some], kind="stable")
    doubt = _widths(model)[rows].sum()
    some = some[by]
    return _among_snapshots(
        some, model._dated[some], points[by], model.position_[some], model._model.topology, doubt
    )


def _take(X: Any, rows: np.ndarray) -> Any:
    return take_rows(X, rows) if is_chunked(X) else _safe_indexing(indexable(X)[0], rows)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: 1 + len(rows) // (most + 1)]


def _among_snapshots(
    rows: np.ndarray,
    dated: np.ndarray,
    points: np.ndarray,
    positions: np.ndarray,
    topology: Topology,
    doubt: float,
) -> Iterator[Suggestion]:
    """In turn, the row whose time most lowers the summed variance of all times under a Gaussian process."""
    covariance = standardised(by_place(positions, positions, topology))
    if points.shape[1]:
        covariance += standardised(by_likeness(points))
    prior = covariance.copy()
    known = covariance[dated]
    covariance -= known.T @ np.linalg.solve(known[:, dated] + NOISE * np.eye(len(known)), known)
    asked = dated.copy()
    while not asked.all():
        gains = (covariance**2).mean(axis=0) / (covariance.diagonal() + NOISE)
        best = int(np.where(asked, -1, gains).argmax())
        alike = (prior[best] > prior[best, best] / 2) & ~dated
        asked[best] = alike[best] = True
        yield Suggestion(int(rows[best]), "alike", rows[alike], doubt * gains[best])
        covariance -= np.outer(covariance[best], covariance[best]) / (covariance[best, best] + NOISE)


def _along_a_path(
    rows: np.ndarray, dated: np.ndarray, confidence: np.ndarray, intervals: np.ndarray
) -> Iterator[Suggestion]:
    """In turn, the row whose time most narrows down where the path is falsely joined.

    Two dates show that a false join lies between them, and leave the rows between them in doubt. So the harm
    of a stretch between dates is its length, times the chance that it holds a false join.
    """
    n = len(rows)
    chances = _false_joins(confidence[:-1], intervals)
    before = np.r_[0, chances.cumsum()]
    places = np.arange(n)
    asked = dated.copy()

    def harm(first: np.ndarray, last: np.ndarray) -> np.ndarray:
        weight = np.where((first < 0) | (last == n), UNCHECKED, 1)
        return weight * (last - first - 1) * (before[last.clip(max=n - 1)] - before[first.clip(min=0)])

    while not asked.all():
        first = np.maximum.accumulate(np.where(asked, places, -1))
        last = np.minimum.accumulate(np.where(asked, places, n)[::-1])[::-1]
        gains = harm(first, last) - harm(first, places) - harm(places, last)
        best = int(np.where(asked, -np.inf, gains).argmax())
        asked[best] = True
        links = [link for link in (best - 1, best) if 0 <= link < n - 1 and confidence[link] < SURE_JOIN]
        if links:
            link = max(links, key=lambda link: chances[link])
            yield Suggestion(int(rows[best]), "join", rows[link : link + 2], gains[best])
        else:
            yield Suggestion(int(rows[best]), "stretch", rows[first[best] + 1 : last[best]], gains[best])


def _false_joins(confidence: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """How likely each link is to be a false join: it is doubted, and plausible orders part its rows."""
    parted = np.abs(np.diff(intervals, axis=0)).sum(axis=1) + 1 / len(intervals)
    return (1 - confidence + 1 / len(intervals)) * parted
