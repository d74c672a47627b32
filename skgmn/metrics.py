"""Scores that compare an order with known times."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import kendalltau
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from skgmn._data.hints import check_hints
from skgmn._data.period import is_cyclic
from skgmn._data.times import rank_times
from skgmn._data.validation import as_array

__all__ = ["adjacency_score", "kendall_score", "kendall_scorer"]


def kendall_score(
    times: ArrayLike,
    *,
    order: ArrayLike | None = None,
    position: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    cyclic: bool = False,
    signed: bool = False,
) -> float:
    """Kendall's τ-b between the rows' places and their true times.

    Parameters
    ----------
    times : array-like of shape (n_rows,)
        Each row's true time: numbers, dates or an ordered categorical. Rows without one are skipped.
    order : array-like of shape (n_rows,), optional
        A permutation of the rows, such as ``order_``. Give this or ``position``.
    position : array-like of shape (n_rows,) or (n_rows, 1), optional
        Each row's place, such as ``position_``. Places may tie.
    sequences : array-like of shape (n_rows,), optional
        Labels. The score is the mean over the sequences that have two different times.
    cyclic : bool, default=False
        Each sequence is a loop, and is scored at its best rotation.
    signed : bool, default=False
        Whether direction counts. A reversed line then scores -1. A reversed loop scores about 0,
        since its best rotation puts half the pairs right.

    Returns
    -------
    float
        1 for the true order and about 0 for a random one. Tied times keep it below 1 unless their
        places tie too.

    Examples
    --------
    >>> from skgmn.metrics import kendall_score
    >>> kendall_score([30, 10, 20], order=[1, 2, 0])
    1.0
    >>> kendall_score([30, 10, 20], position=[0.0, 1.0, 0.5], signed=True)
    -1.0
    """
    scores = []
    for ranks, places in _sequences(times, order, position, sequences):
        ways = (ranks,) if signed else (ranks, -ranks)
        scores.append(max(_tau(way, _best_rotation(way, places) if cyclic else places) for way in ways))
    return float(np.mean(scores))


def adjacency_score(
    times: ArrayLike,
    *,
    order: ArrayLike | None = None,
    position: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    cyclic: bool = False,
    signed: bool = False,
) -> float:
    """The share of an order's links that join true neighbours.

    A link is true when no other row of its sequence has a time strictly between those of its two rows.
    Unlike `kendall_score`, this forgives a long stretch that is misplaced or turned round as a whole.

    Parameters
    ----------
    times : array-like of shape (n_rows,)
        Each row's true time: numbers, dates or an ordered categorical. Rows without one are skipped.
    order : array-like of shape (n_rows,), optional
        A permutation of the rows, such as ``order_``. Give this or ``position``.
    position : array-like of shape (n_rows,) or (n_rows, 1), optional
        Each row's place, such as ``position_``. Rows with one place are linked in a scrambled order.
    sequences : array-like of shape (n_rows,), optional
        Labels. Links are pooled over the sequences that have two different times.
    cyclic : bool, default=False
        Each sequence is a loop: its closing link counts, and its last time is next to its first.
    signed : bool, default=False
        Whether a link that runs back in time is false.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> from skgmn.metrics import adjacency_score
    >>> adjacency_score([0, 1, 2, 3, 4], order=[0, 1, 4, 3, 2])
    0.75
    """
    links = []
    for ranks, places in _sequences(times, order, position, sequences):
        scramble = np.random.default_rng(0).permutation(len(ranks))  # ties must not gain from sorted input
        visited = ranks[np.lexsort((scramble, places))]
        steps = (np.roll(visited, -1) - visited) % (ranks.max() + 1) if cyclic else np.diff(visited)
        back = ranks.max() if cyclic else -1
        links.append(np.isin(steps, (0, 1) if signed else (0, 1, back)))
    return float(np.concatenate(links).mean())


class _KendallScorer:
    """`kendall_score` of an orderer's ``transform``, for ``scoring=``. Pass the true times as ``y``.

    It scores an orderer, or a pipeline that ends with one, under any ``output``, and takes ``cyclic``
    and ``period`` from it: times count modulo the period. With metadata routing on, it asks for ``sequences``
    and ``batches``. Direction does not count.

    Examples
    --------
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skgmn import GenerativeMarkovOrderer
    >>> from skgmn.metrics import kendall_scorer
    >>> grid = {"method": ["path", "curve"]}
    >>> search = GridSearchCV(GenerativeMarkovOrderer(), grid, scoring=kendall_scorer)
    """

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sequences: ArrayLike | None = None,
        batches: ArrayLike | None = None,
    ) -> float:
        if y is None:
            raise ValueError(
                "kendall_scorer needs the true times. Pass them as y, as in search.fit(X, times)."
            )
        while isinstance(estimator, Pipeline) or hasattr(estimator, "best_estimator_"):
            if isinstance(estimator, Pipeline):
                for _, step in estimator.steps[:-1]:
                    X = X if step is None or step == "passthrough" else step.transform(X)
                estimator = estimator[-1]
            else:
                estimator = estimator.best_estimator_
        if not hasattr(estimator, "cyclic"):
            raise TypeError(
                "kendall_scorer scores a GenerativeMarkovOrderer, or a pipeline that ends with one, "
                f"but got {type(estimator).__name__}."
            )
        hints = {"sequences": sequences} | ({} if batches is None else {"batches": batches})
        result = np.asarray(estimator.transform(X, **hints))
        if (period := getattr(estimator, "period", None)) is not None:
            y = rank_times(y, len(result), period).middles
        order, position = (result, None) if result.ndim == 1 else (None, result)
        return kendall_score(
            y, order=order, position=position, sequences=sequences, cyclic=is_cyclic(estimator)
        )

    def get_metadata_routing(self) -> MetadataRequest:
        """The request for ``sequences`` and ``batches``."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sequences", alias=True)
        request.score.add_request(param="batches", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "kendall_scorer"

    def __reduce__(self) -> str:
        return "kendall_scorer"


kendall_scorer = _KendallScorer()


def _sequences(
    times: Any, order: Any, position: Any, sequences: Any
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each sequence that can be scored, the ranks 0, 1, ... of its known times, and their places."""
    places = _places(order, position)
    hints = check_hints(len(places), sequences=sequences, times=times)
    rows = np.flatnonzero(hints.known)
    scored = False
    for members in hints[rows].members():
        levels, ranks = np.unique(hints.times[rows[members]], return_inverse=True)
        if len(levels) > 1:
            scored = True
            yield ranks, places[rows[members]]
    if not scored:
        raise ValueError(
            "times must hold two different known times within one sequence, or no order is wrong."
        )


def _places(order: Any, position: Any) -> np.ndarray:
    if (order is None) == (position is None):
        raise ValueError("Give exactly one of order (a permutation) and position (each row's place).")
    if order is not None:
        order = as_array(order)
        if order.ndim != 1 or order.dtype.kind not in "iu" or (np.sort(order) != np.arange(len(order))).any():
            raise ValueError(
                "order must hold each row number from 0 to n - 1 once, as integers. "
                "Pass each row's place as position instead."
            )
        return np.argsort(order)
    places = as_array(position)
    if places.ndim == 2 and places.shape[1] == 1:
        places = places[:, 0]
    if places.ndim != 1 or places.dtype.kind not in "iuf" or not np.isfinite(places).all():
        raise ValueError("position must hold one finite number for each row, in shape (n,) or (n, 1).")
    return places


def _tau(ranks: np.ndarray, places: np.ndarray) -> float:
    if places.min() == places.max():
        return 0.0
    # Rounding makes a perfect order score exactly 1. The method only spares an exact p-value.
    method = "asymptotic" if len(ranks) > 2 else "exact"
    return round(float(kendalltau(ranks, places, method=method).statistic), 14)


def _best_rotation(ranks: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The places, with the loop cut where τ is highest.

    Moving the first row to the end turns round every pair that it is in, which gains the rows of an earlier
    time and loses those of a later one. A running sum therefore scores all cuts.
    """
    ordered = np.sort(ranks)
    gain = np.searchsorted(ordered, ranks, "left") + np.searchsorted(ordered, ranks, "right") - len(ranks)
    levels, slots = np.unique(places, return_inverse=True)
    moved = np.argmax(np.cumsum(np.bincount(slots, weights=gain))) + 1
    return (slots - moved) % len(levels)
