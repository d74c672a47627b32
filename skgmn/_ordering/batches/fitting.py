"""Find the offsets of batches: the broadest stays where it is, and the others join it one by one."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeCV

from skgmn._common.topology import even_times, topology_of
from skgmn._data.batches import Batches
from skgmn._data.hints import Hints
from skgmn._data.table import distinct_rows
from skgmn._data.validation import Rows
from skgmn._geometry.landmarks import even_sample
from skgmn._ordering.batches.correction import KEPT_ROWS, CentredBatch, Correction, Projection
from skgmn._ordering.batches.matching import SETTLED, Placement, Placer, thinned
from skgmn._ordering.methods.curve.model import NODES, smooth_basis
from skgmn._ordering.methods.curve.tuning import TUNING
from skgmn._ordering.methods.snapshots import embed, holds_abundances

COMPONENTS = 50
"""So many are left for what the batches share. Each batch adds one for its offset, up to as many again."""

PENALTIES = np.logspace(-1, 3, 9)
"""Of the regression on known times. Each component takes its own."""


class BatchFit(NamedTuple):
    """A ``correction`` of these ``batches``, the ``rows`` that are its points, and evidence on each batch.

    That is its ``mingling`` with the others, and the numbers of those ``dated`` on most of their rows.
    """

    correction: Correction
    batches: Batches
    rows: np.ndarray
    mingling: np.ndarray
    dated: list[int]


def fit_batches(table: Rows, batches: Batches, hints: Hints, images: bool) -> BatchFit:
    """The rows of ``table`` are ``images``, or else may be counts."""
    members = batches.members()
    if len(members) == len(hints) > 1:
        raise ValueError(
            "batches gives each row a label of its own, so nothing would be left to order. "
            "Label what rows share, such as a donor or a camera."
        )
    projection = _fit_projection(table, len(members), images)
    centred = [CentredBatch.of(table, rows, projection) for rows in members.values()]
    first = int(np.argmax([_breadth(batch.points) for batch in centred]))
    differences = np.array([batch.mean - centred[first].mean for batch in centred])
    by_times = _shifts_by_times(centred, hints, first)
    matches = _match_all(centred, first, projection.down(differences), table.shape[1], by_times)
    shifts = np.array([found.shift for found in matches])

    labels = np.repeat(np.arange(len(centred)), [len(batch.rows) for batch in centred])
    kept = even_sample(labels, max(KEPT_ROWS, len(centred)), np.random.default_rng(0))
    points = np.concatenate([batch.points for batch in centred])[kept] + shifts[labels[kept]]
    offsets = differences - projection.up(shifts)
    names = np.array(list(members))
    correction = Correction(projection, centred[first].mean, names, offsets, points, labels[kept])
    rows = np.concatenate([batch.rows for batch in centred])[kept]
    mingling = np.array([found.mingling for found in matches])
    return BatchFit(correction, batches, rows, mingling, list(by_times))


def _fit_projection(table: Rows, n_batches: int, images: bool) -> Projection:
    rng = np.random.default_rng(0)
    rows = distinct_rows(table)[0]
    some = table[rows[np.sort(rng.permutation(len(rows))[:KEPT_ROWS])]]
    power = TUNING.profile_power if not images and holds_abundances(some) else None
    unit = 1.0 if power is not None else float(abs(some).max()) or 1.0
    some = some.astype(np.float64) / unit
    _, axes, offset = embed(some, power, COMPONENTS + min(n_batches, COMPONENTS), TUNING.rarity_power, rng)
    if not axes.shape[1]:  # all rows are alike
        axes = np.eye(table.shape[1], 1)
        offset = np.zeros(1)
    return Projection(power, axes, unit, offset, reduced=power is not None or sparse.issparse(table))


def _breadth(points: np.ndarray) -> float:
    """The variance of the points, less what few owe to chance."""
    return float(points.var(axis=0).sum() * (1 - len(points) ** -0.5))


def _match_all(
    centred: list[CentredBatch],
    first: int,
    differences: np.ndarray,
    n_columns: int,
    by_times: dict[int, np.ndarray],
) -> list[Placement]:
    """Match each batch with the ``first``. Those that it hardly covers then try the others, best first."""
    points = [thinned(batch.points, KEPT_ROWS) for batch in centred]
    placer = Placer.of(points, n_columns)

    def placed(number: int, reference: np.ndarray) -> Placement:
        return placer.match(reference, points[number], differences[number], by_times.get(number))

    still = Placement(np.zeros_like(differences[first]), 1.0)
    matches = [still if number == first else placed(number, points[first]) for number in range(len(points))]
    joined = [points[first]]
    for number in sorted(set(range(len(points))) - {first}, key=lambda number: -matches[number].mingling):
        if len(joined) > 1 and matches[number].mingling < SETTLED:
            again = placed(number, thinned(np.concatenate(joined), KEPT_ROWS))
            matches[number] = max(matches[number], again, key=lambda found: found.mingling)
        joined.append(points[number] + matches[number].shift)
    return matches


def _shifts_by_times(centred: list[CentredBatch], hints: Hints, first: int) -> dict[int, np.ndarray]:
    """For each batch with times on most rows, how far those put its mean from that of the ``first``.

    How rows change with time is learnt within the batches, where offsets cannot mislead.
    """
    cyclic = hints.period is not None
    times = hints.phases() if cyclic else hints.time_quantiles().mean(axis=1)
    known = [~np.isnan(times[batch.rows]) for batch in centred]
    dated = [number for number, mask in enumerate(known) if mask.mean() > 0.5]
    if first not in dated or len(dated) < 2 or (not cyclic and hints.scales.any()):
        return {}
    basis = smooth_basis(NODES, NODES // 2, topology_of(cyclic))
    period = 1 if cyclic else None
    waves = np.column_stack([np.interp(times, even_times(NODES), wave, period=period) for wave in basis.T])
    causes = [waves[centred[number].rows[known[number]]] for number in dated]
    effects = [centred[number].points[known[number]] for number in dated]
    regression = RidgeCV(PENALTIES, fit_intercept=False, alpha_per_target=True)
    regression.fit(_centred(causes), _centred(effects))
    means = {
        number: regression.coef_ @ cause.mean(axis=0) - effect.mean(axis=0)
        for number, cause, effect in zip(dated, causes, effects, strict=True)
    }
    return {number: mean - means[first] for number, mean in means.items()}


def _centred(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate([part - part.mean(axis=0) for part in parts])
