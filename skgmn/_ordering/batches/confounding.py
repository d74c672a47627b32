"""Whether the rows show how the batches stand to each other in time, and what to say if they do not."""

import dataclasses

import numpy as np

from skgmn._common.messages import warn
from skgmn._common.topology import Topology
from skgmn._data.batches import Batches
from skgmn._data.hints import Hints
from skgmn._ordering.batches.fitting import BatchFit
from skgmn._ordering.batches.matching import COMPONENTS
from skgmn._ordering.result import Result

APART = 0.2
"""Batches that only meet at their ends, or cross, mingle this much."""

OVERLAPPING = 0.4
"""Batches that share two fifths of their stretches mingle this much."""

ALIKE = 0.9
"""Batches that mingle so well along a bent route cover the same stretch of it."""

STRAIGHT = 0.8
"""A route with this share of its variance along one line has too little shape to tell its stretches apart."""

LARGE = 0.5
"""Offsets along a route matter from this share of the rows' own variance along it."""

SUSPECT = 20.0
"""Offsets are seldom by chance so many times larger in variance along the route than across it."""

VAGUE = 0.1
"""Offsets with this share of a straight route's variance leave open where on it a shorter batch belongs."""

SHORTER = 0.6
"""A batch is shorter than another if it has this share of its spread."""

STAGES = 8
"""A route's shape is that of the means of so many stretches."""


class ConfoundedBatchesWarning(UserWarning):
    """What differs between the batches may be time itself."""


def doubted(result: Result, found: BatchFit, hints: Hints, topology: Topology) -> Result:
    """The ``result``, trusting no pair of rows whose order rests on a guess about their batches."""
    batches = found.batches
    names = found.correction.names
    if len(names) < 2:
        return result
    _warn_of_single_times(batches, hints)
    support = np.interp(found.mingling, [APART, OVERLAPPING], [0, 1])
    reason = f"The rows of batch {names[support.argmin()].item()!r} hardly overlap with the others"
    if not topology.closed and _offsets_look_like_time(found, result.progress[found.rows]):
        support[:] = 0
        reason = "The batches differ in the way that early and late rows do"
    support[found.dated] = 1
    if support.min() < 0.5:
        warn(
            f"{reason}, so batch and time cannot be told apart, and the order across batches is a guess. "
            "If the batches are stages, leave batches out, and pass the stages as times with "
            "strict_times=False.",
            ConfoundedBatchesWarning,
        )
    shares = np.array([len(rows) for rows in batches.members().values()]) / len(hints)
    sound = float(shares @ np.maximum(np.minimum.outer(support, support), np.eye(len(names))) @ shares)
    if sound > 1 - 1e-9:
        return result
    sides = np.array([-1, 1])
    reach = topology.wrap(sides * (result.intervals - result.positions[:, None])) + 1 - sound
    return dataclasses.replace(
        result,
        reliabilities=sound * result.reliabilities,
        intervals=topology.bounded(result.positions, sides * reach),
    )


def _warn_of_single_times(batches: Batches, hints: Hints) -> None:
    known = ~np.isnan(hints.any_times)
    if (hints.timed or hints.dated) and known.mean() > 0.5:
        pairs = np.unique(np.c_[batches.codes, hints.any_times][known], axis=0)
        if len(pairs) == len(np.unique(pairs[:, 0])):
            warn(
                "Each batch has a single time, so taking out the batches takes out what changes between "
                "those times too. Leave batches out.",
                ConfoundedBatchesWarning,
            )


def _offsets_look_like_time(found: BatchFit, progress: np.ndarray) -> bool:
    """Whether the offsets lie along the route, and its shape does not show that they are right."""
    correction = found.correction
    points = correction.points - correction.points.mean(axis=0)
    if len(points) < 2 * STAGES:
        return False
    stages = np.array([points[rows].mean(axis=0) for rows in np.array_split(np.argsort(progress), STAGES)])
    _, lengths, directions = np.linalg.svd(stages, full_matrices=False)
    straight = lengths[0] ** 2 > STRAIGHT * (lengths**2).sum()
    if not straight and found.mingling.min() > ALIKE:
        return False
    ways = directions[: 1 if straight else 2]
    offsets = correction.projection.down(correction.offsets)[correction.labels]
    others = np.linalg.svd(points - points @ ways.T @ ways, full_matrices=False)[2]
    across = (offsets @ others[: min(COMPONENTS, len(others) - len(ways))].T).var(axis=0)
    along = (offsets @ ways.T).var(axis=0).sum()
    route = (points @ ways.T).var(axis=0).sum()
    typical = np.median(across) if len(across) else 0.0
    vague = not len(across) or typical > VAGUE * route
    if straight and vague and _differ_in_length(points @ ways[0], correction.labels):
        return True  # the shorter batch fits anywhere, and lies where it came, give or take a typical offset
    return bool(along > max(LARGE * route, SUSPECT * typical))


def _differ_in_length(places: np.ndarray, labels: np.ndarray) -> bool:
    spreads = [places[labels == label].std() for label in np.flatnonzero(np.bincount(labels) >= 2 * STAGES)]
    return len(spreads) > 1 and min(spreads) < SHORTER * max(spreads)
