"""Telling paths from noisy snapshots, for ``method="auto"``."""

import numpy as np
from sklearn.metrics import euclidean_distances

from skgmn._common.settings import Run, Settings
from skgmn._data.hints import Hints
from skgmn._data.validation import Rows
from skgmn._ordering.hints.constraints import dictated
from skgmn._ordering.methods.path.ranking import CandidateOrders, rank_orders
from skgmn._ordering.trust import weights
from skgmn._ordering.trust.evidence import log_odds

SURELY_SNAPSHOTS = -3.5
"""Below these odds, a longer search for a path does not change the choice."""

PATCHED_ROWS = 2500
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

SEVERAL, APART = 0.75, 2.0
"""A path gains odds from several sequences, which mend each other, and more if long ones differ in shape."""

SHORT, SHORT_CHANCE = 12, 0.75
"""Sequences of fewer rows give no odds. A path through noise recedes less often than this over two links."""

STEADY = 0.95
"""Short sequences that recede this often are paths, though each alone is too short to show it."""

RATED = 100
"""About so many sequences give the mean odds of any number."""

COMPARED_ROWS, SURPRISE = 1000, 4.0
"""The rows on which that is counted, and the standard deviations by which the count must exceed chance."""


def path_odds(own: CandidateOrders) -> float:
    """The log odds that the best path through one sequence is a better order than a curve's."""
    return float(log_odds(own.evidence.features, weights.PATH_OVER_CURVE))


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
    if all(dictated(found.hints) for found in own):
        paths = [found.cloud.points[found.ranked[0]] for found in own]
        one, two = (
            np.concatenate([((p[lag:] - p[:-lag]) ** 2).sum(axis=1) for p in paths]) for lag in (1, 2)
        )
        return -np.inf if len(two) > 3 and np.median(two) < MEMORY * np.median(one) else np.inf
    lengths = [len(found.cloud) for found in own]
    length = np.median(np.repeat(lengths, lengths))  # that of a typical row's sequence
    apart = len(own) > 1 and _keep_apart(table, sequences, centred=length > CLIP)
    if apart and length <= CLIP:
        return np.inf
    if len(own) > 1 and length <= CLIP:
        receding = np.concatenate([_recedes(found.cloud.points[found.ranked[0]]) for found in own])
        if not len(receding) or receding.sum() > STEADY * (len(receding) + 1):
            return np.inf
        if length < SHORT:
            return float((receding - SHORT_CHANCE).sum())
    rated = [found for found in own if len(found.cloud) > 3]
    rated = rated[:: 1 + len(rated) // RATED]
    odds = np.average([path_odds(found) for found in rated], weights=[len(found.cloud) for found in rated])
    return float(odds + SEVERAL * (len(own) > 1) + APART * apart)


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
