"""One model of snapshots and their dates, which lets the dates show which direction in the data is time.

A row's time is ``rho`` times its place in an order that was found without dates, plus a Gaussian process on
its components and its place. That order is the vote's or one of its rivals, and ``rho`` runs from 0 to nearly
1. Each such hypothesis is weighed by how well it predicts the dates. So dates that agree with the order leave
it alone, and those that contradict it hand over to a rival, or to a regression on the components.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from skgmn._common.topology import Topology, even_times, quantiles
from skgmn._data.hints import Hints
from skgmn._geometry.vectors import TINY
from skgmn._ordering.hints.kernels import by_likeness, by_place, standardised

CORRELATIONS = np.array([0.0, 0.6, 0.85, 0.95, 0.99])
"""The values of ``rho``, which are equally likely before the dates are seen."""

OWN_SHARE = 0.2
"""The share of what the order misses that is a row's own, and says nothing of other rows."""

ROUGH_SHARES = (0.2, 0.8, 0.98)
"""The same for rough dates, whose own errors may be nearly all that the order misses."""

OPPOSED = -0.5
"""Orders that correlate less than this with the best one are its reverse, and would only cancel it."""

MOST_DATES = 500
"""More hardly change the weights, and the curve that follows is fitted to all."""

RUN = 10
"""Where there are more, they are drawn so many of a group at a time."""


class _Dates(NamedTuple):
    """The dated ``rows``, a mask for each of the ``groups`` in which times compare, and their ``times``.

    Those are quantiles within the group, or else ``absolute`` phases. ``widths`` are those of their ranges.
    """

    rows: np.ndarray
    groups: np.ndarray
    times: np.ndarray
    widths: np.ndarray
    absolute: bool

    @classmethod
    def of(cls, hints: Hints, topology: Topology, rng: np.random.Generator) -> "_Dates":
        phases = hints.phases()
        if absolute := len(np.unique(phases[~np.isnan(phases)])) > 2:
            ranges = hints.time_ranges() / hints.period
            scales = np.zeros(len(hints), np.int64)
            ranges[np.isnan(phases)] = np.nan
        else:
            ranges = hints.time_quantiles()
            scales = hints.scales
        rows = np.flatnonzero(~np.isnan(ranges[:, 0]))
        if len(rows) > MOST_DATES:  # drawn in runs, so that no row is left alone in its group
            rows = rows[np.lexsort((rng.random(len(rows)), scales[rows]))]
            runs = rng.permutation(len(rows))[np.arange(len(rows)) // RUN]
            rows = np.sort(rows[np.argsort(runs, kind="stable")[:MOST_DATES]])
        times = ranges[rows].mean(axis=1)
        groups = scales[rows] == np.unique(scales[rows])[:, None]
        counts = np.array([len(np.unique(times[group])) for group in groups], np.int64)
        groups = groups[counts > 1 + topology.closed]
        kept = groups.any(axis=0)
        return cls(rows[kept], groups[:, kept], times[kept], np.ptp(ranges[rows], axis=1)[kept], absolute)


def follow_dates(
    places: np.ndarray,
    rivals: np.ndarray,
    scores: np.ndarray,
    hints: Hints,
    topology: Topology,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' quantiles, and as many plausible ones as there are ``rivals``, once the dates are weighed.

    ``places`` (n,) and ``rivals`` (s, n) are quantiles that were found without dates, and ``scores`` are the
    rows' components. The result runs with time.
    """
    dates = _Dates.of(hints, topology, rng)
    if not len(dates.rows):
        return places, rivals
    kernels = scores @ scores.T, by_likeness(scores), by_place(places, places, topology)
    kernel = np.mean([standardised(part)[dates.rows] for part in kernels], axis=0)
    grid = np.meshgrid(CORRELATIONS, ROUGH_SHARES if hints.dated else OWN_SHARE)
    rho, own_share = (values.ravel() for values in grid)
    shared = (1 - rho**2) * (1 - own_share)
    covariances = shared[:, None, None] * kernel[:, dates.rows]
    covariances += ((1 - rho**2) * own_share)[:, None, None] * np.eye(len(kernel))
    orders = np.r_[places[None], rivals]
    orders = np.r_[orders, 1 - orders]
    if topology.closed:
        means, misses, noise, log_odds = _on_a_loop(orders, dates, rho)
    else:
        means, misses, noise, log_odds = _on_a_line(orders, dates, rho, covariances)

    pulls = np.empty_like(misses)
    for level, root in enumerate(np.linalg.cholesky(covariances + noise)):
        white = solve_triangular(root, misses[level].T, lower=True)
        pulls[level] = shared[level] * solve_triangular(root.T, white).T
        volume = (1 + topology.closed) * np.log(root.diagonal()).sum()
        log_odds[level] -= (np.abs(white) ** 2).sum(axis=0) / 2 + volume
    weights = _weights(log_odds, means, rho, hints, topology)
    mean = rho @ weights @ means + np.tensordot(weights, pulls) @ kernel

    odds = weights.sum(axis=0)
    odds[:: len(rivals) + 1] *= TINY  # a plausible order is a rival, as it is without dates
    drawn = np.searchsorted(odds.cumsum() / odds.sum(), even_times(len(rivals)))
    given = weights[:, drawn] / weights[:, drawn].sum(axis=0)
    others = (rho @ given)[:, None] * means[drawn]
    others += np.einsum("ls,lsm->sm", given, pulls[:, drawn]) @ kernel
    return quantiles(topology.decode(mean)), quantiles(topology.decode(others))


def _on_a_line(
    orders: np.ndarray, dates: _Dates, rho: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The orders with variance 1, what each hypothesis misses of the dates, their noise, and its log odds.

    Only the dates' ranks count, and a group may cover any stretch of time. So each hypothesis shifts and
    shrinks a group's ranks to the stretch in which it expects those rows, and pays for the lost volume.
    """
    means = np.sqrt(12) * (orders - 0.5)
    sizes = dates.groups.sum(axis=1)
    group = dates.groups.argmax(axis=0)
    average = dates.groups.T / sizes
    same = group[:, None] == group

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (values @ average)[..., group]

    count = sizes[group]
    ranks = 0.5 + (dates.times - 0.5) * count / (count + 1)
    targets = centred(np.sqrt(12) * ranks)
    expected = rho[:, None, None] * centred(means[:, dates.rows])
    residual = centred(centred(covariances).mT).diagonal(axis1=1, axis2=2)[:, None] @ average
    stretch = np.sqrt((expected**2 @ average + residual) / (targets**2 @ average)).clip(max=1)
    # The true quantiles of a few rows scatter about their ranks. Each group's offset is as good as free.
    noise = same + np.diag(1 / (count + 2) + dates.widths**2)
    return means, stretch[..., group] * targets - expected, noise, np.log(stretch) @ (sizes - 1)


def _on_a_loop(orders: np.ndarray, dates: _Dates, rho: np.ndarray) -> tuple[np.ndarray, ...]:
    """As `_on_a_line`, for points on a circle. Each order is turned to suit the dates."""
    means = np.sqrt(2) * np.exp(2j * np.pi * orders)
    targets = np.sqrt(2) * np.exp(2j * np.pi * dates.times)
    expected = means[:, dates.rows]
    group = dates.groups.argmax(axis=0)

    def turns(these: np.ndarray, those: np.ndarray) -> np.ndarray:
        return (these.conj() * those) @ dates.groups.T

    if not dates.absolute:  # each group's ranks begin anywhere, and may cover any stretch
        offsets = turns(targets, expected[:: len(orders) // 2])
        targets = targets * np.exp(1j * np.angle(offsets[np.abs(offsets).sum(axis=1).argmax()]))[group]
    means = means * np.exp(1j * np.angle(turns(expected, targets).sum(axis=1, keepdims=True)))
    if not dates.absolute:
        for members in dates.groups:
            expected[:, members] = np.sqrt(2) * np.exp(2j * np.pi * quantiles(orders[:, dates.rows[members]]))
    expected = expected * np.exp(1j * np.angle(turns(expected, targets)))[:, group]
    noise = np.diag(np.pi**2 / 3 * dates.widths**2)
    misses = targets - rho[:, None, None] * expected
    return means, misses, noise, np.zeros(misses.shape[:2])


def _weights(
    log_odds: np.ndarray, means: np.ndarray, rho: np.ndarray, hints: Hints, topology: Topology
) -> np.ndarray:
    """The posterior of each correlation and order. The vote's order is as likely as all its rivals.

    Marked ends, and failing them the dates, choose one direction.
    """
    n_rivals = len(means) // 2 - 1
    log_odds[:, :: n_rivals + 1] += np.log(n_rivals)
    if not topology.closed:
        forward = means[:, hints.end].sum(axis=1) - means[:, hints.start].sum(axis=1)
        log_odds += np.sign(forward)
    best = means[(rho @ softmax(log_odds)).argmax()]
    if topology.closed:
        opposed = np.abs(means @ best) > np.abs(means @ best.conj()) - OPPOSED * np.vdot(best, best).real
    else:
        opposed = means @ best < OPPOSED * best @ best
    return softmax(np.where(opposed, -np.inf, log_odds))
