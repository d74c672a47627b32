"""Ordering more rows than fit in memory: fit a curve or a tree to a sample, and place the rest by chunks."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from skgmn._common.topology import Topology, topology_of
from skgmn._data.chunks import count_rows, map_chunks, read_whole, take_rows
from skgmn._data.hints import Hints
from skgmn._data.validation import draw_seed, row_blocks
from skgmn._ordering.hints.constraints import for_shape, impose
from skgmn._ordering.methods.snapshots import sample_rows

if TYPE_CHECKING:
    from skgmn._ordering.estimator import GenerativeMarkovOrderer

Orderer = TypeVar("Orderer", bound="GenerativeMarkovOrderer")

SAMPLE_ROWS, SAMPLE_VALUES, FEWEST_ROWS = 20_000, 2**26, 3000
"""The sample has the first many rows, or fewer if they would hold more values than the second."""

PATH_BYTES = 1200
"""What a path's search holds for each row, besides the row itself."""

BY_CHUNKS = "Only method='curve' and method='tree' work a chunk at a time, on one sequence or given ones."


def fit_in_chunks(model: Orderer, X: Any, given: dict[str, Any]) -> Orderer:
    """Fit ``model`` to the Dask array ``X``. Few rows, and rows that are no snapshots, are read whole."""
    n = count_rows(X)
    size = _sample_size(X)
    given = {name: hint.compute() if hasattr(hint, "compute") else hint for name, hint in given.items()}
    hints = model._check_hints(X, given)
    whole = model.metric in ("precomputed", "overlap") or model.n_sequences != 1
    if n > size and model.method in ("auto", "curve", "tree") and not whole:
        rows = sample_rows(hints, size, np.random.default_rng(draw_seed(model.random_state)))
        model.fit(take_rows(X, rows), **{name: _of_rows(hint, rows) for name, hint in given.items()})
        if model.method_ != "path":
            _place_all(model, X, hints)
            return model
    job = f"Ordering {n:,} rows {'as a path' if model.method in ('auto', 'path') else 'all at once'}"
    return model.fit(read_whole(X, job, BY_CHUNKS, PATH_BYTES), **given)


def place_in_chunks(model: "GenerativeMarkovOrderer", X: Any) -> np.ndarray:
    """Each row's position on the fitted sequences."""
    return np.concatenate([part[0] for part in map_chunks(_place_chunk, X, model, False)])


def order_in_chunks(model: "GenerativeMarkovOrderer", X: Any, given: dict[str, Any]) -> np.ndarray:
    """The permutation of ``X``, from each row's position where the method has no need of the others."""
    if model.method_ not in ("curve", "tree") or model.n_sequences != 1 or count_rows(X) <= _sample_size(X):
        return model.transform(read_whole(X, "Ordering X all at once", BY_CHUNKS, PATH_BYTES), **given)
    return _sort(place_in_chunks(model, X), model._check_hints(X, given), model)[0]


def date_in_chunks(model: "GenerativeMarkovOrderer", X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each row's time, and its interval."""
    times, intervals = zip(*map_chunks(_date_chunk, X, model), strict=True)
    return np.concatenate(times), np.concatenate(intervals)


def _date_chunk(rows: Any, first: int, model: "GenerativeMarkovOrderer") -> tuple[np.ndarray, np.ndarray]:
    return model.predict_times(rows, return_interval=True)


def _sample_size(X: Any) -> int:
    return int(np.clip(SAMPLE_VALUES // max(np.prod(X.shape[1:]), 1), FEWEST_ROWS, SAMPLE_ROWS))


def _of_rows(hint: Any, rows: np.ndarray) -> Any:
    if hint is None:
        return None
    return getattr(hint, "iloc", hint)[rows] if hasattr(hint, "shape") else [hint[row] for row in rows]


def _place_chunk(rows: Any, first: int, model: "GenerativeMarkovOrderer", branches: bool) -> tuple[Any, ...]:
    """The rows' positions and, if wanted, their branches and fates, in small types."""
    try:
        table = model._scaled(rows)
    except ValueError as error:
        raise ValueError(f"In the chunk that begins at row {first}: {error}") from None
    if not branches:
        return (model._chain.place(table),)
    positions, found = model._chain.locate(table)  # type: ignore[attr-defined]
    return positions, found.labels.astype(np.int16), found.fates.astype(np.float32)


def _place_all(model: "GenerativeMarkovOrderer", X: Any, hints: Hints) -> None:
    """Replace what ``model`` says of each row of the sample by the same for all rows.

    A row takes the interval and the confidence of the sample's row next to it on its branch. The confidence
    falls in proportion as there are more rows to mistake for a neighbour.
    """
    n = len(hints)
    m = len(model.order_)
    topology = topology_of(model.cyclic)
    by_key = np.argsort(keys := 2 * model.branch_ + model.position_)
    keys = keys[by_key]
    confidence = model.confidence_[np.argsort(model.order_)][by_key] * m / n
    sides = np.array([-1, 1])
    reach = sides * topology.wrap(sides * (model.position_interval_ - model.position_[:, None]))[by_key]
    per_link = model.log_likelihood_ / max(_count_links(model.labels_, topology), 1)

    columns = list(zip(*map_chunks(_place_chunk, X, model, model.method_ == "tree"), strict=True))
    if len(columns) > 1:
        model.fate_proba_ = np.concatenate(columns.pop())
        model.branch_ = np.concatenate(columns.pop(), dtype=np.int64)
    else:
        model.fate_proba_ = np.ones((n, 1), np.float32)
        model.branch_ = np.zeros(n, np.int64)
    model.order_, model.position_ = _sort(np.concatenate(columns.pop()), hints, model)
    model.labels_ = hints.sequences
    model.log_likelihood_ = per_link * _count_links(hints.sequences, topology)

    model.confidence_ = np.empty(n)
    model.position_interval_ = np.empty((n, 2))
    for block in row_blocks(n, 16):
        rows = model.order_[block]
        positions = model.position_[rows]
        beside = np.searchsorted(keys, 2 * model.branch_[rows] + positions).clip(max=m - 1)
        model.confidence_[block] = confidence[beside]
        model.position_interval_[rows] = topology.bounded(positions, reach[beside])
    if not topology.closed:
        model.confidence_[np.bincount(hints.sequences).cumsum() - 1] = 0
    model._longest = int(np.bincount(hints.sequences).max()) if hints.sequences.any() else None


def _count_links(sequences: np.ndarray, topology: Topology) -> int:
    return sum(topology.n_links(size) for size in np.bincount(sequences).tolist())


def _sort(
    places: np.ndarray, hints: Hints, model: "GenerativeMarkovOrderer"
) -> tuple[np.ndarray, np.ndarray]:
    """The order of rows at these ``places``, which then become their positions. Equal places share one."""
    topology = topology_of(model.cyclic)
    order = np.lexsort((places, hints.sequences))
    for rows in np.split(order, np.bincount(hints.sequences).cumsum()[:-1]):
        own = for_shape(hints[rows], topology)
        rows[:] = rows[impose(np.arange(len(rows)), own, topology, may_turn=False)]
        del own
        places[rows] = topology.positions(np.r_[0, np.cumsum(np.diff(places[rows]) != 0)])
    return order, places
