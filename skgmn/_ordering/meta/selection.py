"""Telling paths from noisy snapshots, for ``method="auto"``."""

import numpy as np
from sklearn.metrics import euclidean_distances

from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.methods.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.trust.weights import WEIGHTS, log_odds

SURELY_SNAPSHOTS = -3.0
"""Below these odds, a longer search for a path does not change the choice."""

PATCHED_ROWS = 1000
"""Beyond so many rows, some neighbourhoods are looked at before any whole path."""

N_PATCHES = 4

PATCH_ROWS = 250

PATCH_ODDS = -0.5
"""One patch with higher odds than this is reason enough to look for the whole path."""

MEMORY = 1.2
"""Snapshots in true order lie no farther apart at lag 2 than at lag 1: below this ratio of squares."""

CLIP = 50
"""Sequences of up to this many rows that keep to themselves are clips: no one curve passes through them all.

Longer ones are taken for batches of snapshots, whose offsets the curve's noise can absorb.
"""

APART = 2.0
"""What longer sequences add to the odds of a path by differing in shape."""

RECEDES_BY_CHANCE = 0.8
"""A short path through noise recedes about this often over two links."""

RATED = 100
"""About so many sequences give the mean odds of any number."""

COMPARED_ROWS = 1000
"""The rows on which it is counted whether sequences keep to themselves."""

SURPRISE = 4.0
"""The standard deviations by which that count must exceed chance."""


def path_odds(own: CandidateOrders) -> float:
    """The log odds that the best path through one sequence is a better order than a curve's."""
    return float(log_odds(own.evidence.features, WEIGHTS["path over curve"]))


def surely_snapshots(first: CandidateOrders) -> bool:
    """Whether the first path through one sequence already shows it to be snapshots."""
    return path_odds(first) < SURELY_SNAPSHOTS


def patches_are_snapshots(rows: Rows, settings: Settings) -> bool:
    """Whether many rows are snapshots wherever one looks. A patch keeps a path, where thinning would not."""
    n = rows.shape[0]
    if n <= PATCHED_ROWS:
        return False
    for centre in settings.rng("patches").integers(n, size=N_PATCHES):
        away = euclidean_distances(rows[[centre]], rows, squared=True)[0]
        patch = rows[np.sort(np.argpartition(away, PATCH_ROWS)[:PATCH_ROWS])]
        first = rank_orders(patch, Hints.none(PATCH_ROWS), settings, Run(), give_up=lambda _: True)
        if path_odds(first) > PATCH_ODDS:
            return False
    return True


def pooled_odds(table: Rows, sequences: np.ndarray, own: list[CandidateOrders]) -> float:
    """`path_odds` for any number of sequences. ``table`` holds them all, and has at least four rows."""
    paths = [found.cloud.points[found.ranked[0]] for found in own]
    if all(dictated(found.hints) for found in own):
        return np.inf if _remember(paths) else -np.inf
    if len(own) == 1:
        return path_odds(own[0])
    lengths = [len(path) for path in paths]
    short = np.median(np.repeat(lengths, lengths)) <= CLIP  # of a typical row's sequence
    apart = _keep_apart(table, sequences, centred=not short)
    rated = [found for found in own if len(found.cloud) > 3]
    if not rated or (apart and short):
        return np.inf
    rated = rated[:: 1 + len(rated) // RATED]
    odds = np.average([path_odds(found) for found in rated], weights=[len(found.cloud) for found in rated])
    if short:  # each alone says little, but together they can recede far more often than by chance
        return max(odds, (np.concatenate([_recedes(path) for path in paths]) - RECEDES_BY_CHANCE).sum())
    return odds + APART * apart


def _remember(paths: list[np.ndarray]) -> bool:
    """Whether rows in their true order lie farther apart at lag 2 than at lag 1, as snapshots do not."""
    one, two = (np.concatenate([((p[lag:] - p[:-lag]) ** 2).sum(axis=1) for p in paths]) for lag in (1, 2))
    return bool(len(two) <= 3 or np.median(two) >= MEMORY * np.median(one))


def _recedes(path: np.ndarray) -> np.ndarray:
    """For each two links: are their far ends farther apart than either link is long?"""
    one, two = (np.linalg.norm(path[lag:] - path[:-lag], axis=1) for lag in (1, 2))
    return two > np.maximum(one[:-1], one[1:])


def _keep_apart(table: Rows, sequences: np.ndarray, centred: bool) -> bool:
    """Whether a row's nearest row is in its own sequence, far more often than if all sampled one curve.

    With ``centred``, each sequence's mean is removed first, and long sequences are thinned.
    """
    some = slice(None, None, 1 + len(sequences) // COMPARED_ROWS) if centred else slice(COMPARED_ROWS)
    labels = sequences[some]
    distances = euclidean_distances(table[some], squared=True)
    if centred:
        same = labels[:, None] == labels
        centring = np.eye(len(labels)) - same / same.sum(axis=1)
        gram = -centring @ distances @ centring
        distances = gram.diagonal() - 2 * gram
    np.fill_diagonal(distances, np.inf)
    chance = (np.bincount(labels)[labels] - 1).sum() / (len(labels) - 1)
    return bool((labels[distances.argmin(axis=1)] == labels).sum() > chance + SURPRISE * np.sqrt(chance))
