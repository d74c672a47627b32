"""Ordering more rows than fit in memory: fit a curve or a tree to a sample, and place the rest by chunks."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from skgmn._common.settings import Run
from skgmn._common.topology import Topology
from skgmn._data.batches import Batches
from skgmn._data.chunks import count_rows, map_chunks, read_whole, take_rows
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows, check_rows, row_blocks
from skgmn._geometry.arc_length import in_step
from skgmn._geometry.landmarks import even_sample
from skgmn._ordering.batches.correction import Correction
from skgmn._ordering.branches import Branches
from skgmn._ordering.hints.apply import Draft, settle
from skgmn._ordering.meta.model import Model, Request, fit_model
from skgmn._ordering.methods.snapshots import sample_rows
from skgmn._ordering.result import Result

Measure = Callable[[Rows], Sequence[np.ndarray]]
"""From rows as the chain reads them, to arrays with an entry for each."""

SAMPLE_ROWS = 20_000
"""More rows than this hardly move a curve or a tree."""

SAMPLE_VALUES = 2**26
"""A sample of wide rows is cut down to so many values,"""

FEWEST_ROWS = 3000
"""but never to fewer rows than this."""

PATH_BYTES = 1200
"""What a path's search holds for each row, besides the row itself."""

WHOLE_METRICS = ("precomputed", "overlap")
"""These compare each row with the others, and cannot be fitted to a sample."""

BY_CHUNKS = "Only method='curve' and method='tree' work a chunk at a time, on one sequence or given ones."


def fit_in_chunks(X: Any, hints: Hints, request: Request, batches: Batches | None) -> tuple[Model, Result]:
    """`fit_model` for a Dask array. Few rows, and rows that are no snapshots, are read whole."""
    n = count_rows(X)
    separable = request.metric not in WHOLE_METRICS and request.n_sequences == 1
    if n > _sample_size(X) and request.method.snapshots and separable:
        some = sample_rows(hints, _sample_size(X), request.settings.rng("sample"))
        sample = _checked_sample(X, some)
        model, result = fit_model(sample, X.shape[1:], hints[some], request, batches and batches[some])
        del sample
        if model.declared.snapshots:
            if model.correction is not None and batches is not None:  # the sample may lack a small one
                model.correction = _with_unseen(model, model.correction, X, batches, request.run)
            return model, _extended(result, model, X, hints, batches, request.run)
    rows = read_whole(X, f"Ordering {n:,} rows all at once", BY_CHUNKS, PATH_BYTES)
    return fit_model(_checked(rows), X.shape[1:], hints, request, batches)


def can_order_in_chunks(model: Model, X: Any) -> bool:
    return model.declared.snapshots and count_rows(X) > _sample_size(X)


def read_to_order(X: Any) -> Any:
    return read_whole(X, "Ordering X all at once", BY_CHUNKS, PATH_BYTES)


def order_in_chunks(model: Model, X: Any, hints: Hints, batches: Batches | None, run: Run) -> np.ndarray:
    """The permutation of ``X``, from each row's own place."""
    draft = _locate(model, X, hints, batches, run)[0]
    return _sorted(draft, hints, model.topology)[0]


def measure_in_chunks(
    model: Model, X: Any, batches: Batches | None, run: Run, measure: Measure
) -> list[np.ndarray]:
    """The arrays that ``measure`` gives for the table of each chunk, joined."""
    if model.correction is not None and batches is not None:
        model = dataclasses.replace(model, correction=_with_unseen(model, model.correction, X, batches, run))
    columns = list(zip(*map_chunks(_measure_chunk, X, model, batches, run, measure), strict=True))
    return [np.concatenate(columns.pop(0)) for _ in range(len(columns))]  # each frees its parts


def _sample_size(X: Any) -> int:
    return int(np.clip(SAMPLE_VALUES // max(np.prod(X.shape[1:]), 1), FEWEST_ROWS, SAMPLE_ROWS))


def _checked(rows: Any) -> Rows:
    return check_rows(None, rows, gaps=True)


def _checked_sample(X: Any, some: np.ndarray) -> Rows:
    try:
        return _checked(take_rows(X, some))
    except ValueError:
        map_chunks(_check_chunk, X)  # which names the row by its place in X, and not in the sample
        raise


def _check_chunk(rows: Any, first: int) -> None:
    with _naming_chunk(first):
        _checked(rows)


@contextlib.contextmanager
def _naming_chunk(first: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the chunk that begins at row {first}: {error}") from None


def _with_unseen(model: Model, correction: Correction, X: Any, batches: Batches, run: Run) -> Correction:
    """With offsets for unseen batches from a sample of each, so that all chunks get the same."""
    unseen = np.flatnonzero(~np.isin(batches.names, correction.names)[batches.codes])
    if not len(unseen):
        return correction
    size = max(_sample_size(X), len(batches.names))
    some = unseen[even_sample(batches.codes[unseen], size, model.chain.settings.rng("batches"))]
    return correction.including(model.space.map(_checked_sample(X, some), run).table, batches[some])


def _measure_chunk(
    rows: Any, first: int, model: Model, batches: Batches | None, run: Run, measure: Measure
) -> Sequence[np.ndarray]:
    own = batches and batches[first : first + rows.shape[0]]
    with _naming_chunk(first):
        return measure(model.table(model.check(_checked(rows)), run, own))


def _locate(
    model: Model, X: Any, hints: Hints, batches: Batches | None, run: Run
) -> tuple[Draft, np.ndarray, np.ndarray, np.ndarray]:
    """The draft of all rows, their progress, branches and fates. Small types keep millions in memory."""
    n_variances = None if hints.dated else 0

    def measure(table: Rows) -> list[np.ndarray]:
        found = model.chain.locate(table)
        assert found.keys is not None
        assert found.variances is not None
        labels, _, fates = found.branches
        return [
            found.keys,
            found.variances[:n_variances].astype("f4"),
            found.progress.astype("f4"),
            labels.astype("i2"),
            fates.astype("f4"),
        ]

    keys, variances, progress, labels, fates = measure_in_chunks(model, X, batches, run, measure)
    return Draft(keys, variances if len(variances) else None, directed=True), progress, labels, fates


def _sorted(draft: Draft, hints: Hints, topology: Topology) -> tuple[np.ndarray, np.ndarray]:
    """The order of each sequence in turn, and the rows' positions. Equal keys share one."""
    order = np.argsort(hints.sequences, kind="stable")
    positions = draft.keys  # overwritten a sequence at a time, to spare memory
    for rows in np.split(order, np.bincount(hints.sequences).cumsum()[:-1]):
        own = slice(None) if len(rows) == len(order) else rows
        variances = None if draft.variances is None else draft.variances[own]
        rows[:] = rows[
            settle(draft._replace(keys=draft.keys[own], variances=variances), hints[own], topology)
        ]
        positions[rows] = topology.positions(np.r_[0, np.cumsum(np.diff(draft.keys[rows]) != 0)])
    return order, positions


def _extended(
    sample: Result, model: Model, X: Any, hints: Hints, batches: Batches | None, run: Run
) -> Result:
    """The result for all rows, from that of the ``sample``."""
    topology = model.topology
    draft, progress, labels, fates = _locate(model, X, hints, batches, run)
    order, positions = _sorted(draft, hints, topology)
    for rows in np.split(order, np.bincount(hints.sequences).cumsum()[:-1]):
        progress[rows] = in_step(progress[rows], topology)
    branches = Branches(labels.astype(np.int64), sample.branches.parents, fates)
    confidence, intervals = _borrowed_trust(sample, order, positions, branches.labels, topology)
    if not topology.closed:
        confidence[np.bincount(hints.sequences).cumsum() - 1] = 0
    reliabilities = np.full(hints.sequences.max() + 1, np.nan)
    reliabilities[np.unique(sample.sequences)] = sample.reliabilities
    per_link = sample.log_likelihood / max(_count_links(sample.sequences, topology), 1)
    return dataclasses.replace(
        sample,
        order=order,
        confidence=confidence,
        sequences=hints.sequences,
        strays=np.zeros(len(order), bool),
        duplicate_of=np.full(len(order), -1),
        positions=positions,
        progress=progress,
        intervals=intervals,
        branches=branches,
        reliabilities=reliabilities,
        log_likelihood=per_link * _count_links(hints.sequences, topology),
    )


def _borrowed_trust(
    sample: Result, order: np.ndarray, positions: np.ndarray, labels: np.ndarray, topology: Topology
) -> tuple[np.ndarray, np.ndarray]:
    """The confidence and the interval of the sample's row next to each row on its branch.

    The confidence falls in proportion as there are more rows to mistake for a neighbour.
    """
    keys = 2 * sample.branches.labels + sample.positions
    by_key = np.argsort(keys)
    thinned = sample.confidence[np.argsort(sample.order)] * len(keys) / len(order)
    sides = np.array([-1, 1])
    reach = sides * topology.wrap(sides * (sample.intervals - sample.positions[:, None]))
    confidence = np.empty(len(order))
    intervals = np.empty((len(order), 2))
    for block in row_blocks(len(order), 16):
        rows = order[block]
        places = np.searchsorted(keys[by_key], 2 * labels[rows] + positions[rows])
        beside = by_key[places.clip(max=len(keys) - 1)]
        confidence[block] = thinned[beside]
        intervals[rows] = topology.bounded(positions[rows], reach[beside])
    return confidence, intervals


def _count_links(sequences: np.ndarray, topology: Topology) -> int:
    return sum(topology.n_links(size) for size in np.bincount(sequences).tolist() if size)
