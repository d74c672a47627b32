"""The order found, bent to the places that a user corrected in the report."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from skgmn._common.messages import warn
from skgmn._common.topology import Topology, even_times, topology_of
from skgmn._data.hints import check_hints
from skgmn._ordering.hints.constraints import obeys
from skgmn.cli._ordering import Ordering

LOOK_AHEAD = 8
"""A stretch's direction is read from steps of one part in this many, which noise does not turn round."""


def corrected(model: Ordering, corrections: pd.DataFrame, hints: dict[str, Any]) -> Ordering:
    """Fixed rows get the order of their places.

    Every other row stays between the same two fixed rows, and is ordered there by the model.
    """
    if corrections["place"].isna().all():
        return model
    if model.is_tree:
        if corrections["fixed"].any():
            raise ValueError("A tree has no stretches to keep. With these corrections, give --method curve.")
        return model
    topology = topology_of(model.cyclic)
    rows = _completed(corrections, model.order_, hints["times"])
    order = _arranged(model.order_, rows, topology)
    labels = rows["label"].to_numpy()
    sequences = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    confidence = _confidence(model, sequences, rows["joined"].to_numpy(), topology)
    sequences = [members for members in sequences if labels[members[0]] >= 0]
    position, interval = _placed(model, sequences, topology)
    agreement = _agreement(model, sequences, topology)
    if not topology.closed:
        _warn_of_overruled(model, hints, sequences)
    return dataclasses.replace(
        model,
        order_=order,
        labels_=labels,
        confidence_=confidence,
        position_=position,
        position_interval_=interval,
        progress_=_progress(model, sequences),
        reliability_=min(model.reliability_, agreement),
        reliabilities=np.where(labels < 0, np.nan, np.minimum(model.reliabilities, agreement)),
    )


def _completed(corrections: pd.DataFrame, found: np.ndarray, times: Any) -> pd.DataFrame:
    """A row that the table does not place goes beside its neighbour in the order found."""
    rows = corrections.assign(sequence=corrections["sequence"].fillna(0).where(corrections["place"].notna()))
    rows = rows.iloc[found].copy()
    before = rows["place"].ffill().bfill()
    after = rows["place"].bfill().ffill()
    rows["place"] = rows["place"].fillna(before + np.sign(after - before) / 2)
    rows["sequence"] = rows["sequence"].ffill().bfill()
    is_stray = rows["sequence"] < 0
    rows["label"] = rows["sequence"].mask(is_stray).rank(method="dense").fillna(0).astype(int) - 1
    rows = rows.assign(stray=is_stray, later=~rows["first"]).sort_values(["stray", "label", "later", "place"])
    begins = rows["fixed"] | rows["fixed"].shift(fill_value=True) | (rows["label"].diff() != 0)
    rows["stretch"] = begins.cumsum()
    rows["dated"] = False if times is None else pd.DataFrame(times).notna().any(axis=1)
    counts = (
        rows.assign(typed=rows["time"] != "").groupby("label")[["dated", "typed", "fixed"]].transform("sum")
    )
    rows["directed"] = (counts["typed"] > 0) & (counts["dated"] > 1) & (counts["fixed"] == 0)  # by new dates
    return rows.sort_index()


def _arranged(found: np.ndarray, rows: pd.DataFrame, topology: Topology) -> np.ndarray:
    """Cut the order found wherever it leaves a stretch, and lay the pieces as the user saw them."""
    stretch = rows["stretch"].to_numpy()
    place = rows["place"].to_numpy()
    first = rows["first"].to_numpy()
    directed = rows["directed"].to_numpy()
    sizes = rows.groupby("label")["label"].transform("size").to_numpy()
    pieces = []
    for piece in np.split(found, np.flatnonzero(np.diff(stretch[found])) + 1):
        is_loop = topology.closed and len(piece) == sizes[piece[0]]
        is_held = directed[piece[0]] or (first[piece[0]] and not is_loop)
        if not is_held and _runs_backwards(place[piece], is_loop):
            piece = piece[::-1]
        if is_loop and not is_held:
            piece = np.roll(piece, -place[piece].argmin())
        pieces.append(piece)
    pieces.sort(key=lambda piece: (stretch[piece[0]], not first[piece].any(), place[piece].mean()))
    order = np.concatenate(pieces)
    return order[np.lexsort((~first[order], stretch[order]))]


def _runs_backwards(places: np.ndarray, is_loop: bool) -> bool:
    lag = 1 + len(places) // LOOK_AHEAD
    steps = places[lag:] - places[:-lag]
    return bool((np.sin(2 * np.pi * steps / len(places)) if is_loop else steps).sum() < 0)


def _confidence(
    model: Ordering, sequences: list[np.ndarray], joined: np.ndarray, topology: Topology
) -> np.ndarray:
    """A link keeps the model's confidence. One that the model lacks has none, unless the user made it."""
    found = model.order_
    following = np.full(len(found), -1)
    for members in np.split(found, np.flatnonzero(np.diff(model.labels_[found])) + 1):
        tails, heads = topology.links(members)
        following[tails] = heads
    own = model.confidence_[np.argsort(found)]
    leaving = np.zeros(len(found))
    for members in sequences:
        tails, heads = topology.links(members)
        cases = [joined[tails], following[tails] == heads, following[heads] == tails]
        leaving[tails] = np.select(cases, [1, own[tails], own[heads]])
    return leaving[np.concatenate(sequences)]


def _placed(
    model: Ordering, sequences: list[np.ndarray], topology: Topology
) -> tuple[np.ndarray, np.ndarray]:
    """The new positions, each with an interval that reaches as far as the row's old one."""
    position = model.position_.copy()
    interval = model.position_interval_.copy()
    for members in sequences:
        old = model.position_[members]
        low, high = model.position_interval_[members].T
        reach = np.c_[-topology.wrap(old - low), topology.wrap(high - old)]
        reach[high - low >= 1] = -1, 1
        steps = np.diff(old)
        if len(steps):
            is_turned = np.r_[steps, steps[-1]] < 0
            reach[is_turned] = -reach[is_turned, ::-1]
        position[members] = topology.positions(np.r_[0, np.cumsum(steps != 0)])
        interval[members] = topology.bounded(position[members], reach)
    return position, interval


def _progress(model: Ordering, sequences: list[np.ndarray]) -> np.ndarray:
    """Each sequence keeps its stretch of the scale. A step keeps its length, unless its link is new."""
    progress = model.progress_.copy()
    ranks = np.argsort(model.order_)
    for members in sequences:
        old = model.progress_[members]
        strides = np.diff(ranks[members])
        if (strides != 1).any():
            steps = np.abs(np.diff(old))
            is_kept = np.abs(strides) == 1
            steps[~is_kept] = np.median(steps[is_kept]) if is_kept.any() else 1
            along = np.r_[0, steps.cumsum()]
            progress[members] = old.min() + np.ptp(old) * along / (along[-1] or 1)
    return progress


def _agreement(model: Ordering, sequences: list[np.ndarray], topology: Topology) -> float:
    """|Kendall τ| with the order found. The model's rating vouches for no more of a corrected order."""
    taus = []
    for members in sequences:
        old = model.position_[members]
        new = even_times(len(members))
        if np.ptp(old):
            taus.append(abs(kendalltau(new, new + topology.moved(new, old))[0]))
    return float(np.mean(taus)) if taus else 1.0


def _warn_of_overruled(model: Ordering, hints: dict[str, Any], sequences: list[np.ndarray]) -> None:
    given = {name: hints.get(name) for name in ("times", "time_groups", "start", "end")}
    if any(hint is not None for hint in given.values()):
        checked = check_hints(len(model.order_), **given, strict_times=model.strict_times, labelled=False)
        if not all(obeys(np.arange(len(members)), checked[members]) for members in sequences):
            warn("The corrected order goes against the times, --start or --end. The corrections were kept.")
