"""Filling gaps: a row is taken for a mix of its nearest rows, in the shares that suit what was measured."""

import dataclasses
from itertools import product

import numpy as np
from scipy import sparse

from skgmn._data.validation import Rows, has_gaps, row_blocks

MOST_REFERENCES = 2000
"""The rows among which neighbours are sought."""

SPARE_VALUES = 2**17
"""A table without gaps keeps only about this many values, in case later rows have some."""

FEWEST_REFERENCES = 32
"""However wide the table, so many rows are kept."""

NEIGHBOURS = (4, 12, 40)
"""A smooth path is best filled from few rows, and noisy snapshots from many."""

RIDGES = (0.003, 0.1, 1.0, 10.0)
"""A smooth path is best fitted closely, and noisy snapshots loosely."""

ROUNDS = 5

PROBES = 100
"""Neighbours and ridge are chosen on this many rows."""

HIDDEN = 0.1
"""The share of those rows' values that is hidden, and guessed."""


@dataclasses.dataclass
class Filler:
    """Complete ``references``, of which ``n_neighbours`` fill a row. A table of ``counts`` gets counts."""

    references: np.ndarray
    counts: bool
    n_neighbours: int = 12
    ridge: float = 0.1

    def fill(self, X: np.ndarray) -> np.ndarray:
        """A float64 copy of ``X`` with a guess for each NaN, which depends on that row alone."""
        filled = X.astype(np.float64)
        missing = np.isnan(X)
        rows = np.flatnonzero(missing.any(axis=1))
        guesses = _guess(filled[rows], self.references.astype(np.float64), self.n_neighbours, [self.ridge])[0]
        filled[missing] = (np.rint(guesses) if self.counts else guesses)[missing[rows]]
        return filled


def fit_filler(X: Rows) -> Filler:
    """Choose references whatever the rows' order. If ``X`` has gaps, fill theirs from each other."""
    if sparse.issparse(X):  # it has no gaps, and later ones get the mean
        return Filler(X.mean(axis=0, dtype=np.float64)[None], False)
    gaps = has_gaps(X)
    most = (
        MOST_REFERENCES if gaps else np.clip(SPARE_VALUES // X.shape[1], FEWEST_REFERENCES, MOST_REFERENCES)
    )
    rows = spread_sample(X, int(most))
    counts = bool(np.all(np.isnan(rows) | ((rows >= 0) & (rows == np.rint(rows)))))
    if not gaps:
        return Filler(rows, counts)
    rows = rows.astype(np.float64)
    missing = np.isnan(rows)
    means = np.nansum(rows, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    low, high = np.nan_to_num([np.fmin.reduce(rows), np.fmax.reduce(rows)])
    filler = Filler(np.where(missing, means.clip(low, high), rows), counts)
    gappy = np.flatnonzero(missing.any(axis=1))
    for number in range(ROUNDS if len(rows) > 1 else 0):
        if number == ROUNDS // 2:
            filler.n_neighbours, filler.ridge = _choose(rows, filler.references)
        guesses = _guess(rows[gappy], filler.references, filler.n_neighbours, [filler.ridge], gappy)[0]
        filler.references[missing] = guesses[missing[gappy]]
    return filler


def spread_sample(X: np.ndarray, size: int) -> np.ndarray:
    """At most ``size`` rows, evenly spaced in the order of a fixed projection."""
    direction = np.random.default_rng(0).random(X.shape[1])
    low = np.fmin.reduce(X).astype(np.float64)
    with np.errstate(over="ignore"):  # an infinite key still sorts
        keys = np.concatenate(
            [np.vecdot(np.fmax(X[block] - low, 0), direction) for block in row_blocks(*X.shape)]
        )
    return X[np.argsort(keys)[np.linspace(0, len(X) - 1, min(size, len(X))).astype(int)]]


def _choose(rows: np.ndarray, references: np.ndarray) -> tuple[int, float]:
    """The neighbours and ridge that best restore hidden values."""
    probes = np.arange(0, len(rows), 1 + len(rows) // PROBES)
    draws = np.random.default_rng(0).random(rows[probes].shape) + np.isnan(rows[probes])
    hidden = (draws < HIDDEN) | (draws == draws.min(axis=1, keepdims=True))
    shown = np.where(hidden, np.nan, rows[probes])
    guesses = np.concatenate([_guess(shown, references, k, list(RIDGES), probes) for k in NEIGHBOURS])
    errors = np.abs(guesses[:, hidden] - rows[probes][hidden]).sum(axis=1)
    return list(product(NEIGHBOURS, RIDGES))[errors.argmin()]


def _guess(
    rows: np.ndarray, references: np.ndarray, k: int, ridges: list[float], selves: np.ndarray | None = None
) -> np.ndarray:
    """Under each ridge, ``rows`` as regressed on their ``k`` nearest references other than ``selves``."""
    low = references.min(axis=0)
    high = references.max(axis=0)
    centre = np.median(references, axis=0)
    span = (high - low).max() or 1.0
    points = (references - centre) / span
    k = min(k, len(references) - (selves is not None))
    powers = np.c_[points**2, -2 * points].T
    guesses = np.empty((len(ridges), *rows.shape))
    for block in row_blocks(len(rows), len(points) + 4 * k * max(k, rows.shape[1])):
        measured = ~np.isnan(rows[block])
        values = np.nan_to_num((rows[block] - centre) / span)
        squares = np.c_[measured, values] @ powers
        if selves is not None:
            squares[np.arange(len(squares)), selves[block]] = np.inf
        near = points[np.argpartition(squares, k - 1, axis=1)[:, :k]]
        mean = near.mean(axis=1, keepdims=True)
        near -= mean
        seen = near * measured[:, None]
        gram = seen @ seen.mT
        moments = seen @ (values[:, None] - mean).mT
        unit = (np.linalg.trace(gram) / k + 1e-200)[:, None, None] * np.eye(k)
        for guess, ridge in zip(guesses, ridges, strict=True):
            guess[block] = (mean + np.linalg.solve(gram + ridge * unit, moments).mT @ near)[:, 0]
    return (centre + span * guesses).clip(low, high)
