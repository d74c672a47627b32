"""What curves and trees do first: sample the rows, leave out wild ones, and find components."""

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances

from skgmn._data.counts import are_counts, profiles
from skgmn._data.hints import Hints
from skgmn._data.table import identify
from skgmn._data.validation import Rows, as_dense, row_blocks
from skgmn._geometry.components import fit_components

FEWEST_ROWS = 4
"""Fewer distinct rows hold no curve."""

MIDDLE = 0.2
"""Marked rows that lie this much later than they might are in the middle of a curve, and at no end."""


def too_few(table: Rows) -> bool:
    """Whether there are too few distinct rows for a curve. The first thousand nearly always settle it."""
    return all(identify(rows).max() + 1 < FEWEST_ROWS for rows in (table[:1000], table))


def column_totals(X: Rows) -> np.ndarray:
    """The sum of each column, to divide by: infinite for an empty one, which thus drops out."""
    totals = np.asarray(X.sum(axis=0), np.float64).ravel()
    return np.where(totals > 0, totals, np.inf)


def holds_abundances(X: Rows) -> bool:
    """Whether ``X`` is like species by site: mostly zeros, or counts in any unit with some zeros.

    The rows of such a table differ in size, and are best compared by their shares.
    """
    filled = np.median(np.asarray((X > 0).sum(axis=1)))
    if X.shape[1] < 10 or X.min() < 0 or not 1 < filled < 0.9 * X.shape[1]:  # no shares, or hardly a zero
        return False
    if filled < X.shape[1] / 2:
        return True
    units = as_dense(X).astype(np.float64)
    units /= units[units > 0].min()
    return np.allclose(units, units.round(), rtol=0, atol=0.01) and are_counts(units.round())


def project_profiles(X: Rows, power: float | None, axes: np.ndarray) -> np.ndarray:
    """The `profiles` along some ``axes``, in float64 and a block at a time."""
    blocks = row_blocks(X.shape[0], axes.shape[1] if sparse.issparse(X) else X.shape[1])
    return np.concatenate([profiles(X[block].astype(np.float64), power) @ axes for block in blocks])


def weighted_profiles(X: Rows, power: float | None, rarity_power: float) -> tuple[Rows, np.ndarray]:
    """The `profiles`, with more weight on rare columns, and the weight of each column."""
    if power is None:
        return X, np.ones(X.shape[1])
    weights = column_totals(X.astype(np.float64)) ** -rarity_power
    X = profiles(X, power) * weights
    return X.tocsr() if sparse.issparse(X) else X, weights


def embed(
    X: Rows, power: float | None, n_components: int, rarity_power: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The principal scores of the rows, and the axes and offset that give them."""
    X, weights = weighted_profiles(X, power, rarity_power)
    components = fit_components(X, n_components, rng)
    return components.project(X), weights[:, None] * components.axes, components.mean @ components.axes


def sample_rows(hints: Hints, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to ``size`` row numbers. Some places are kept for hinted rows, however rare they are."""
    if len(hints) <= size:
        return np.arange(len(hints))
    draw = rng.random(len(hints))
    for marks in (~np.isnan(hints.any_times), hints.start, hints.end):
        draw[rng.permutation(np.flatnonzero(marks))[: size // 10]] = -1
    for tip in range(len(hints.tip_names)):
        named = rng.permutation(np.flatnonzero(hints.tips == tip))
        draw[named[: 1 + size // 10 // len(hints.tip_names)]] = -2
    return np.sort(np.argpartition(draw, size)[:size])


def in_the_middle(position: float, share: float) -> bool:
    """Whether a ``share`` of the rows, with this median ``position``, lies too late to begin a curve."""
    return position > MIDDLE + share / 2


def tame_rows(X: Rows, wild: float) -> np.ndarray:
    """The mask of rows that are not wild outliers. Those pull the mean away, but not the row nearest it."""
    centre = euclidean_distances(X, np.asarray(X.mean(axis=0)).reshape(1, -1)).argmin()
    away = euclidean_distances(X, X[[centre]]).ravel()
    tame = away <= wild * np.quantile(away, 0.9, method="lower")
    return tame if tame.sum() >= FEWEST_ROWS else np.ones_like(tame)
